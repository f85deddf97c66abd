//! What stands in the way of an upgrade, and what preflight knows when it looks for that.

use serde::Serialize;

use crate::{
    journal::{Missing, PreflightCheck as Check, PreflightEffect, PreflightFinding, Unseen},
    model::{ObjectRef, Release, Version},
    run::Goal,
};

/// One thing that a preflight check found.
#[derive(Clone, Debug)]
pub struct Concern {
    pub check: Check,
    pub weight: Weight,
    pub missing: Missing,
    pub remedy: Option<String>,
}

/// What a concern means for the step, unless the step allows its check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weight {
    Warns,
    /// It fails the run, and lets the step go on.
    Fails,
    /// It stops the step unless it clears within minutes, as such things often do.
    BlocksForNow,
    Blocks,
    /// The check could not look, so the step is inconclusive. It has the kind, if one was unreadable.
    Unseen(Option<Unseen>),
}

impl Concern {
    pub fn new(check: Check, weight: Weight, missing: Missing) -> Self {
        Self { check, weight, missing, remedy: None }
    }

    /// The concern of a check on `at` that could not look.
    pub fn unseen(check: Check, at: &ObjectRef, unseen: Unseen) -> Self {
        let what = format!("could not be checked for `{check}`, since {unseen}");
        Self::new(check, Weight::Unseen(Some(unseen)), Missing { object: at.clone(), what })
    }

    /// What it means for an upgrade that allows these checks.
    pub fn finding(self, allow: &[Check]) -> PreflightFinding {
        let Self { check, weight, missing, remedy } = self;
        let effect = match weight {
            Weight::Warns => PreflightEffect::Warns,
            _ if allow.contains(&check) => PreflightEffect::Allowed,
            Weight::Unseen(_) => PreflightEffect::Unseen,
            Weight::Blocks | Weight::BlocksForNow | Weight::Fails => PreflightEffect::Blocks,
        };
        PreflightFinding { check, effect, missing, remedy }
    }
}

/// Why the checks are made.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    /// A step is about to ask for the upgrade.
    #[default]
    Step,
    /// `uplevel preflight` was asked about a live cluster.
    Live,
    /// It was asked about a capture.
    Capture,
}

/// What a driver makes of the object that is to take the request.
#[derive(Default, Serialize)]
pub struct Standing {
    /// The pullspec or the version of a request in its spec that it has not started on.
    pub pending: String,
    /// The version that it ran before this one.
    pub previous: String,
    /// The condition that keeps it from rolling out anything.
    pub stopped: String,
}

/// A node that an upgrade would drain.
#[derive(Default, Serialize)]
pub struct Drained {
    /// Its MachineConfigPool, if it has one.
    pub pool: String,
    /// Whether that is paused, so that the drain is put off.
    pub paused: bool,
}

/// What preflight knows besides the view.
#[derive(Default)]
pub struct Outlook {
    pub purpose: Purpose,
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
    pub fn minors(&self) -> Option<u64> {
        let to = self.to.as_ref()?.kubernetes_minor();
        Some(to.saturating_sub(self.from.as_ref()?.kubernetes_minor()))
    }
}
