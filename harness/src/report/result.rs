//! result.json. Its fields are a public contract: add to them, never rename.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::{
    backends::BackendResult, change::Changed, cluster::ClusterSummary, timeline::Timeline,
};
use crate::{
    diagnose::Link,
    journal::{Ending, ProviderKind, StepVerdict},
    judge::{Outcome, RuleResult},
    model::{ClusterName, ObjectRef, Time, TimeScale},
    rules::{RuleName, Severity, Waiver},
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
    /// The version that wrote the record.
    pub uplevel: String,
    pub profile: Option<String>,
    /// The versions that the run was to go between, or else that its first cluster did.
    pub from: Option<String>,
    pub to: Option<String>,
    pub command: Option<String>,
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
    #[serde(skip)]
    pub timeline: Timeline,
}

impl Report {
    pub fn ended(&self) -> Time {
        after(self.started, self.seconds)
    }

    /// What a finding's rule, or its step, was to show.
    pub fn expected(&self, finding: &Reported) -> String {
        match (self.rules.iter().find(|rule| rule.name == finding.rule), &finding.step) {
            (Some(rule), _) if !rule.description.is_empty() => rule.description.clone(),
            (Some(rule), _) => format!("The rule {} holds.", rule.name),
            (None, Some(step)) if finding.rule.0 == RuleName::STEP => {
                format!("The step \"{step}\" passes.")
            }
            (None, _) => "Preflight finds nothing in the way.".into(),
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = &StepResult> {
        self.suites.iter().flat_map(|suite| &suite.steps)
    }
}

fn after(start: Time, seconds: f64) -> Time {
    start + chrono::TimeDelta::milliseconds((seconds * 1000.0).round() as i64)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteResult {
    pub name: String,
    pub verdict: Verdict,
    pub steps: Vec<StepResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepResult {
    pub name: String,
    pub verdict: StepVerdict,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// All that a step that failed was still waiting for, or found wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// Whether an `if` left it out, as opposed to the run's ending early.
    #[serde(skip)]
    pub excused: bool,
    #[serde(skip)]
    pub started: Option<Time>,
}

impl StepResult {
    /// When it began and ended, if it began. One that was cut off has no end.
    pub fn during(&self) -> Option<(Time, Option<Time>)> {
        let open = self.verdict == StepVerdict::Interrupted && self.seconds == 0.0;
        self.started.map(|start| (start, (!open).then(|| after(start, self.seconds))))
    }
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
    pub change: Option<Changed>,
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
