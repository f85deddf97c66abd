//! Entries and rules in, findings out. There is no I/O and no clock here, so a live run, a replay
//! and a capture are judged alike.

mod assertion;
mod bind;
mod engine;
mod finding;
mod gate;
mod ledger;
mod lens;
mod order;
mod partial;
mod setting;
mod track;

pub use assertion::{Asserted, check_assertion, step_scope};
pub use bind::select;
pub use engine::Judge;
pub use finding::{Finding, Outcome, RuleResult, Trigger};
pub use gate::Gate;
pub use order::Sequencer;
