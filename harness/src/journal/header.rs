use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Invocation;
use crate::{
    model::{KindRef, Time, TimeScale},
    rules::{RuleSpec, Waiver},
};

/// The journal format that this release writes.
pub const FORMAT: u32 = 1;

pub type Vars = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderKind {
    Sandbox,
    Kind,
    Kubeconfig,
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
    pub scope: Vec<KindRef>,
    pub vars: Vars,
    pub rules: Vec<RecordedRule>,
    pub waivers: Vec<Waiver>,
    pub steps: Vec<PlannedStep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The shell command that makes such a run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Only a run on a cluster that exists has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocation: Option<Invocation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedRule {
    pub built_in: bool,
    pub rule: RuleSpec,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedStep {
    pub suite: String,
    pub name: String,
    /// Whether it is in a `finally`.
    #[serde(default)]
    pub tidies: bool,
}
