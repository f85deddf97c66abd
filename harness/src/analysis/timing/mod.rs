//! Where an upgrade's time went: how long each object was being worked on, and which of them the
//! upgrade was waiting for.

mod activity;
mod critical_path;
mod entry;
mod operators;
#[cfg(test)]
mod tests;
mod work_log;

pub use entry::{Timing, Whole, WorkPeriod};
pub use work_log::{Ongoing, WorkLog};
