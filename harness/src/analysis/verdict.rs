//! The verdict, and what decides it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    journal::Ending,
    judge::{RuleOutcome, RuleResult},
    rules::Severity,
};

/// What a run comes to: the first of failed, interrupted, inconclusive and passed that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Inconclusive,
    Interrupted,
}

impl Verdict {
    /// The verdict of one run or suite.
    pub(super) fn of(failed: bool, ending: &Ending, doubts: &[String]) -> Self {
        if failed {
            Self::Failed
        } else if *ending == Ending::Interrupted {
            Self::Interrupted
        } else if !doubts.is_empty() {
            Self::Inconclusive
        } else {
            Self::Passed
        }
    }

    /// The verdict of several runs together.
    pub(super) fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let order = [Self::Passed, Self::Inconclusive, Self::Interrupted, Self::Failed];
        let rank = |verdict: &Self| order.iter().position(|one| one == verdict);
        verdicts.into_iter().max_by_key(rank).unwrap_or(Self::Passed)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Why a rule keeps the run from passing although it found nothing, if it does.
pub fn rule_doubt(rule: &RuleResult) -> Option<String> {
    match (&rule.unseen, rule.outcome) {
        (Some(_), _) if rule.built_in && rule.optional => None,
        // A built-in warning that could not be judged is only named, as its finding would have been.
        (Some(why), _) if rule.severity == Severity::Error || !rule.built_in => {
            Some(format!("rule {} could not be judged: {why}", rule.name))
        }
        (_, RuleOutcome::Unexercised) if !rule.built_in && !rule.optional => Some(format!(
            "rule {} never applied; if it need not, give it `optional: true`",
            rule.name
        )),
        _ => None,
    }
}
