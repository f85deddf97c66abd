//! The names of preflight's checks, and what those find.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

use super::Missing;
use crate::{model::Version, rules::RuleName};

/// The name of a preflight check. `uplevel list rules` shows them.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(transparent)]
pub struct PreflightCheck(Cow<'static, str>);

impl PreflightCheck {
    // The checks in rules/preflight that the code names.
    pub const UPDATE_RUNNING: Self = Self(Cow::Borrowed("update-running"));
    pub const GATES: Self = Self(Cow::Borrowed("gates"));
    pub const SKIPPED_MINOR: Self = Self(Cow::Borrowed("skipped-minor"));
    pub const UNHEALTHY_OPERATORS: Self = Self(Cow::Borrowed("unhealthy-operators"));
    pub const FAILING: Self = Self(Cow::Borrowed("failing"));

    pub const DEFAULT_TARGET: Self = Self(Cow::Borrowed("default-target"));
    pub const REQUIRES: Self = Self(Cow::Borrowed("requires"));
    pub const STALE_CRDS: Self = Self(Cow::Borrowed("stale-crds"));
    pub const SERVER_WARNING: Self = Self(Cow::Borrowed("server-warning"));
    /// The checks that steps make themselves, since they are not about a cluster's objects.
    pub const OF_STEPS: [Self; 4] =
        [Self::DEFAULT_TARGET, Self::REQUIRES, Self::STALE_CRDS, Self::SERVER_WARNING];

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name under which what it finds is reported. Two are made only after a write.
    pub fn rule_name(&self) -> RuleName {
        let afterwards = [Self::STALE_CRDS, Self::SERVER_WARNING].contains(self);
        RuleName(if afterwards { self.to_string() } else { format!("preflight-{self}") })
    }
}

impl From<&str> for PreflightCheck {
    fn from(name: &str) -> Self {
        Self(name.to_owned().into())
    }
}

impl fmt::Display for PreflightCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One thing that a check found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreflightFinding {
    pub check: PreflightCheck,
    pub effect: PreflightEffect,
    pub missing: Missing,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// What a finding means for the upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PreflightEffect {
    Warns,
    /// It would stop the upgrade, but its check is allowed.
    Allowed,
    /// The check could not look.
    Unseen,
    Blocks,
}

/// Whether a cluster is ready for a version, and why not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readiness {
    /// What the cluster runs, if that could be seen.
    pub from: Option<Version>,
    pub to: Version,
    pub checks: Vec<CheckMade>,
    pub found: Vec<PreflightFinding>,
}

/// A check that applies to the kind of upgrade.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckMade {
    pub check: PreflightCheck,
    pub description: String,
    /// Whether it had anything to test.
    pub exercised: bool,
}
