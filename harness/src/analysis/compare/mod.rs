//! Whether some runs are worse than others: in their findings, their times, their disruption and
//! the state that they left. docs/guides/compare.md states the method.

mod comparison;
mod decide;
mod mask;
mod measure;
mod pairing;
mod runs;
mod state;
mod statistics;
#[cfg(test)]
mod tests;

pub use comparison::{Comparison, Difference};
pub use mask::Mask;
pub use measure::Margins;
pub use pairing::{pairs, purpose};
pub use runs::compare_runs;
pub use state::{LastState, StateComparer};
