//! What a step's preflight finds when it is run ahead of the step's turn.

use crate::journal::{Missing, PreflightCheck};

/// One thing that a check found.
pub struct PreflightFinding {
    pub check: PreflightCheck,
    pub effect: PreflightEffect,
    pub missing: Missing,
}

/// What a finding would do to the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreflightEffect {
    Warns,
    /// It would stop the step, but the step allows its check.
    Allowed,
    /// The check could not look, so the step would be inconclusive.
    Unseen,
    Blocks,
}
