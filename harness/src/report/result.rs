//! result.json. Its fields are a public contract: add to them, never rename.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{backends::BackendResult, cluster::ClusterSummary};
use crate::{
    diagnose::Link,
    journal::{Ending, ProviderKind, StepVerdict},
    judge::{Outcome, RuleResult},
    model::{ClusterName, ObjectRef, Time, TimeScale},
    rules::{RuleName, Severity, Waiver},
};

/// What a run comes to: the first of failed, interrupted, inconclusive and passed that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Inconclusive,
    Interrupted,
}

impl Verdict {
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Inconclusive => 3,
            Self::Interrupted => 130,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub format: u32,
    pub verdict: Verdict,
    /// Why the run could not be judged in full. It can be so under any verdict.
    pub doubts: Vec<String>,
    pub provider: ProviderKind,
    pub modelled: Vec<String>,
    pub seed: Option<u64>,
    pub time_scale: TimeScale,
    pub started: Time,
    pub seconds: f64,
    pub suites: Vec<SuiteResult>,
    pub rules: Vec<RuleResult>,
    pub findings: Vec<Reported>,
    pub waivers: Vec<Waiver>,
    pub clusters: Vec<ClusterSummary>,
    pub backends: Vec<BackendResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SuiteResult {
    pub name: String,
    pub verdict: Verdict,
    pub steps: Vec<StepResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepResult {
    pub name: String,
    pub verdict: StepVerdict,
    pub seconds: f64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// All that a step that failed was still waiting for, or found wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// Whether an `if` left it out, as opposed to the run's ending early.
    #[serde(skip)]
    pub excused: bool,
    #[serde(skip)]
    pub started: Option<Time>,
}

/// A finding with its diagnosis.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reported {
    pub rule: RuleName,
    pub severity: Severity,
    pub cluster: ClusterName,
    pub step: Option<String>,
    pub at: Time,
    pub since: Time,
    pub message: String,
    #[serde(serialize_with = "as_text")]
    pub blame: Vec<ObjectRef>,
    pub chain: Vec<Link>,
    pub preexisting: bool,
    /// The waiver's reason.
    pub waived: Option<String>,
    #[serde(skip)]
    pub halts: bool,
}

impl Reported {
    pub fn fails(&self) -> bool {
        self.severity == Severity::Error && self.waived.is_none()
    }
}

fn as_text<S: Serializer>(objects: &[ObjectRef], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(objects.iter().map(ObjectRef::to_string))
}

/// Why a rule keeps the run from passing although it found nothing, if it does.
pub fn doubt(rule: &RuleResult) -> Option<String> {
    match (&rule.unseen, rule.outcome) {
        (Some(why), _) if rule.severity == Severity::Error => {
            Some(format!("rule {} could not be judged: {why}", rule.name))
        }
        (_, Outcome::Unexercised) if !rule.built_in && !rule.optional => Some(format!(
            "rule {} never applied; if it need not, give it `optional: true`",
            rule.name
        )),
        _ => None,
    }
}

/// The first verdict that applies.
pub fn verdict(failed: bool, ending: &Ending, doubts: &[String]) -> Verdict {
    match () {
        () if failed => Verdict::Failed,
        () if *ending == Ending::Interrupted => Verdict::Interrupted,
        () if !doubts.is_empty() => Verdict::Inconclusive,
        () => Verdict::Passed,
    }
}
