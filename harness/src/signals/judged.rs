//! The judge's progress, for the signals and waits that act on it.

use crate::{
    analysis::Reported,
    model::{ObjectRef, Time},
    rules::RuleName,
};

/// What the judge has concluded so far.
#[derive(Clone, Debug, Default)]
pub struct Judged {
    /// The time up to which the journal has been judged.
    pub until: Time,
    /// The findings that end a running step.
    pub halts: Vec<Reported>,
    pub timers: Vec<OpenTimer>,
}

/// A rule that does not hold for an object just now, and is still within its tolerance.
#[derive(Clone, Debug)]
pub struct OpenTimer {
    pub rule: RuleName,
    pub object: ObjectRef,
    pub opened: Time,
    /// When its tolerance runs out.
    pub deadline: Time,
}
