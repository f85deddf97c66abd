//! result.json. Its fields are a public contract: add to them, never rename.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{
    attachments::Attachments,
    backends::BackendResult,
    basis::Basis,
    cluster::ClusterSummary,
    finding::{self, Reported},
    request::SentRequest,
    state_changes::StateChange,
    status::ClusterStatus,
    timeline::{Period, Timeline},
    timing::Timing,
    verdict::Verdict,
};
use crate::{
    journal::{ProviderKind, StepVerdict},
    judge::RuleResult,
    model::{ObjectRef, Time, TimeScale},
    rules::{RuleName, Waiver},
};

/// What one run came to. When it is read back from result.json, it has no timeline, status
/// or attachments.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub format: u32,
    pub verdict: Verdict,
    /// Why the run could not be judged in full. It can be so under any verdict.
    pub doubts: Vec<String>,
    /// Whether the journal could not be written to the end of the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub journal_lost: bool,
    pub provider: ProviderKind,
    /// The version that wrote the record.
    #[serde(default)]
    pub uplevel: String,
    pub profile: Option<String>,
    /// The versions that the run was to go between, or else that its first cluster did.
    pub from: Option<String>,
    pub to: Option<String>,
    pub command: Option<String>,
    pub modelled: Vec<String>,
    /// What the steps rely on, and the sandbox did not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    pub seed: Option<u64>,
    pub time_scale: TimeScale,
    pub started: Time,
    pub seconds: f64,
    pub suites: Vec<SuiteResult>,
    pub rules: Vec<RuleResult>,
    #[serde(deserialize_with = "finding::deserialize_all")]
    pub findings: Vec<Reported>,
    pub waivers: Vec<Waiver>,
    pub clusters: Vec<ClusterSummary>,
    #[serde(default)]
    pub backends: Vec<BackendResult>,
    /// `None` in a result that version 0.1.0 wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// The writes that the clusters accepted from the run's steps, in order.
    #[serde(default)]
    pub requests: Vec<SentRequest>,
    /// Where the time went, the longest first. `None` in a result that version 0.1.0 wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Vec<Timing>>,
    /// What differs between the first state and the last.
    #[serde(default)]
    pub changes: Vec<StateChange>,
    #[serde(skip)]
    pub timeline: Timeline,
    #[serde(skip)]
    pub status: Vec<ClusterStatus>,
    /// The journal does not tell of these, so whoever knows the run's folder fills them in.
    #[serde(skip)]
    pub attachments: Attachments,
}

impl Report {
    /// The format that is written, and the only one that can be read.
    pub const FORMAT: u32 = 1;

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

    /// The objects on the chains, each once. Those of findings that fail the run come first.
    pub fn chained(&self) -> IndexSet<&ObjectRef> {
        let mut findings = Vec::from_iter(&self.findings);
        // A short chain is often the end of a longer one, whose order is then the one to keep.
        findings.sort_by_key(|one| std::cmp::Reverse((one.fails(), one.chain.len())));
        findings.into_iter().flat_map(|finding| &finding.chain).map(|link| &link.object).collect()
    }

    pub fn steps(&self) -> impl Iterator<Item = &StepResult> {
        self.suites.iter().flat_map(|suite| &suite.steps)
    }
}

fn after(start: Time, seconds: f64) -> Time {
    start + chrono::TimeDelta::milliseconds((seconds * 1000.0).round() as i64)
}

/// The verdicts of one suite and of its steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteResult {
    pub name: String,
    pub verdict: Verdict,
    pub steps: Vec<StepResult>,
}

/// How one step ended.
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
    pub left_out: bool,
    #[serde(skip)]
    pub started: Option<Time>,
}

impl StepResult {
    /// When it began and ended, if it began. One that was cut off has no end.
    pub fn during(&self) -> Option<Period> {
        let open = self.verdict == StepVerdict::Interrupted && self.seconds == 0.0;
        self.started.map(|from| Period { from, to: (!open).then(|| after(from, self.seconds)) })
    }
}
