//! What the judge reports.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    journal::Object,
    model::{ClusterName, ObjectRef, Time},
    rules::{RuleName, Severity},
};

/// The change to an object at which a finding's trouble began.
#[derive(Debug)]
pub struct Trigger {
    pub at: Time,
    pub object: ObjectRef,
    /// `None` if it was created.
    pub old: Option<Arc<Object>>,
    /// `None` if it was deleted.
    pub new: Option<Arc<Object>>,
}

impl Trigger {
    /// Whether the object was served differently although nobody had written to it.
    pub fn is_unwritten(&self) -> bool {
        let versions = self.old.as_ref().zip(self.new.as_ref());
        versions.is_some_and(|(old, new)| {
            old.revision().is_some() && old.revision() == new.revision() && old.json() != new.json()
        })
    }
}

/// Two triggers are equal only if they are the same change, however alike they look.
impl PartialEq for Trigger {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// One firing of `when`, one spell of `always`, or one change that broke a rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: RuleName,
    pub severity: Severity,
    pub cluster: ClusterName,
    pub step: Option<String>,
    pub at: Time,
    /// When the trouble began.
    pub since: Time,
    pub message: String,
    /// Where the trouble shows.
    pub objects: Vec<ObjectRef>,
    /// Whether those objects are the causes; if not, diagnosis looks beneath them.
    pub blamed: bool,
    /// It was there before the first step.
    pub preexisting: bool,
    pub halts: bool,
    /// The change at which it began. For a stall, that is the last progress.
    pub trigger: Option<Arc<Trigger>>,
    pub stall: bool,
    /// It is the warning of `warnAfter`, for trouble that is still tolerated.
    pub early: bool,
}

/// How a rule fared over a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleOutcome {
    Held,
    Violated,
    /// It never applied.
    Unexercised,
    /// A timer was open at the end.
    Pending,
    Inconclusive,
}

/// One rule's entry in a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RuleResult {
    pub name: RuleName,
    #[serde(default)]
    pub description: String,
    pub outcome: RuleOutcome,
    pub severity: Severity,
    pub built_in: bool,
    pub optional: bool,
    /// What the rule could not see. A violated rule may have this too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen: Option<String>,
}
