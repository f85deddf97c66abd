//! What stands in the way of an upgrade, and what preflight knows when it looks for that.

use crate::{
    journal::{Missing, PreflightCheck as Check, Unseen},
    model::{ObjectRef, Release, Version},
    run::Goal,
};

/// One thing that a preflight check found.
#[derive(Clone, Debug)]
pub struct Concern {
    pub check: Check,
    pub weight: Weight,
    pub missing: Missing,
}

/// What a concern means for the step, unless the step allows its check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weight {
    Warns,
    /// It stops the step unless it clears within minutes, as such things often do.
    BlocksForNow,
    Blocks,
    /// The check could not look, so the step is inconclusive.
    Unseen(Unseen),
}

impl Weight {
    pub fn blocks_if(blocks: bool) -> Self {
        if blocks { Self::Blocks } else { Self::Warns }
    }
}

impl Concern {
    /// The concern of a check on `at` that could not look.
    pub fn unseen(check: Check, at: &ObjectRef, unseen: Unseen) -> Self {
        let what = format!("could not be checked for `{check}`, since {unseen}");
        Self {
            check,
            weight: Weight::Unseen(unseen),
            missing: Missing { object: at.clone(), what },
        }
    }
}

/// What preflight knows besides the view.
#[derive(Default)]
pub struct Outlook {
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// The release that will be asked for, if that is known yet.
    pub release: Option<Release>,
    /// Whether the cluster will waive its own checks.
    pub forced: bool,
    /// Whether the step is a test of the cluster's own checks.
    pub expects_refusal: bool,
    /// Whether the request that the object holds now was made by this run.
    pub own_request: bool,
    /// The objects that the suite itself paused.
    pub paused: Vec<ObjectRef>,
    pub gates: Option<Gates>,
    /// The minors that the operator supports, if it says.
    pub supported: Option<Vec<Version>>,
}

/// A cluster's administrator's gates.
pub struct Gates {
    /// The ConfigMap that lists them.
    pub list: ObjectRef,
    /// Those that are due and not acknowledged.
    pub due: Vec<String>,
    /// What each of the others says.
    pub cleared: Vec<String>,
}

impl Outlook {
    pub fn new(from: Option<Version>, goal: &Goal, release: Option<Release>) -> Self {
        let to = release.as_ref().and_then(|release| release.version.clone()).or(goal.version());
        Self { from, to, release, ..Self::default() }
    }

    /// By how many minors the upgrade moves.
    pub(super) fn minors(&self) -> Option<u64> {
        let to = self.to.as_ref()?.kubernetes_minor();
        Some(to.saturating_sub(self.from.as_ref()?.kubernetes_minor()))
    }

    /// Whether neither uplevel nor the cluster will check how far the upgrade goes.
    pub(super) fn unchecked(&self) -> bool {
        self.forced && self.to.is_none()
    }
}
