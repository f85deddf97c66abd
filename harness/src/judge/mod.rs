//! Entries and rules in, findings out. There is no I/O and no clock here, so a live run, a replay
//! and a capture are judged alike.

mod assertion;
mod bind;
mod binder;
mod context;
mod engine;
mod error;
mod finding;
mod freshness;
mod index;
mod lookup;
mod order;
mod partial;
mod projection;
mod rule_state;
mod sightings;
mod tracker;

pub use assertion::{Asserted, check_assertion, step_scope, untested};
pub use bind::select;
pub use binder::Binder;
pub use context::cel_value;
pub use engine::{Judge, blamed_objects};
pub use error::{InvalidRule, Undecided};
pub use finding::{Finding, RuleOutcome, RuleResult, Trigger};
pub use freshness::FreshnessBuffer;
pub use order::Sequencer;
