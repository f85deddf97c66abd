//! A journal's first line.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Invocation, PartialKind, Task, Vars};
use crate::{
    model::{KindRef, Time, TimeScale},
    rules::{Links, MetricQuery, RuleSpec, TargetSpec, Waiver},
};

/// The journal format that this release writes.
pub const FORMAT: u32 = 1;

/// Where a run's clusters came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderKind {
    /// Local control planes with simulated operators.
    Sandbox,
    /// A kind cluster.
    Kind,
    /// A cluster that was reached through a kubeconfig.
    Kubeconfig,
    /// Files that were captured from a cluster.
    Capture,
}

/// A journal's first line: all that a replay needs to give the same findings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub format: u32,
    pub uplevel: String,
    pub started: Time,
    pub provider: ProviderKind,
    /// The parts of the clusters that were not real.
    pub modelled: Vec<String>,
    pub seed: Option<u64>,
    pub time_scale: TimeScale,
    /// The kinds that were recorded.
    #[serde(deserialize_with = "recorded_kinds")]
    pub scope: Vec<KindRef>,
    /// The kinds that were recorded as far as they could be, and in no particular order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<KindRef>,
    /// The kinds in `scope` of which only a part was recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partial: Vec<PartialKind>,
    pub vars: Vars,
    pub rules: Vec<RecordedRule>,
    /// The PromQL queries of its rules and its steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<MetricQuery>,
    pub waivers: Vec<Waiver>,
    /// What diagnosis goes by. A journal of version 0.1.0 has none, and gets the built-in ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub links: Option<Links>,
    pub steps: Vec<PlannedStep>,
    /// The targets by which its steps upgrade objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetSpec>,
    /// What its steps rely on, and the sandbox does not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The shell command that makes such a run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// How the run was started. Only a run on a cluster that exists has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocation: Option<Invocation>,
}

impl Header {
    /// The part of a kind that is recorded, unless that is all of it.
    pub fn part_of(&self, kind: &KindRef) -> Option<&PartialKind> {
        self.partial.iter().find(|part| part.kind == *kind)
    }

    /// Whether it is that of one look at a live cluster, as `check` and `preflight` take.
    pub fn is_one_look(&self) -> bool {
        self.invocation.as_ref().is_some_and(|run| matches!(run.task, Task::Check))
    }
}

/// Reads the kinds that were recorded. Version 0.1.0 wrote a bare `Machine` for Cluster API's.
fn recorded_kinds<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<KindRef>, D::Error> {
    let written = Vec::<KindRef>::deserialize(source)?;
    Ok(written.iter().map(|kind| kind.meanings().swap_remove(0)).collect())
}

/// A rule as the run had it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedRule {
    pub built_in: bool,
    pub rule: RuleSpec,
}

impl RecordedRule {
    /// Whether it judges only what happens to be recorded. An account that may not read its kinds
    /// is told so, and can still get a pass.
    pub fn is_best_effort(&self) -> bool {
        self.built_in && self.rule.optional
    }
}

/// A step of the run's plan, whether or not it was reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedStep {
    pub suite: String,
    pub name: String,
    /// Whether it is in a `finally`.
    #[serde(default)]
    pub tidies: bool,
}
