//! The runs that go into a merge.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::batch::Batch;
use crate::{
    analysis::{
        backends::BackendResult,
        cluster::ClusterSummary,
        finding::Reported,
        result::{Report, SuiteResult},
        timing::Timing,
        verdict::Verdict,
    },
    journal::ProviderKind,
    judge::RuleResult,
    model::{Time, TimeScale},
};

/// One run among many. What it holds in bulk is listed beside the runs, and not in each.
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    pub name: String,
    /// From the folder of the merged reports.
    pub folder: String,
    pub verdict: Verdict,
    pub provider: ProviderKind,
    pub from: Option<String>,
    pub to: Option<String>,
    pub seed: Option<u64>,
    pub started: Time,
    pub seconds: f64,
    pub command: Option<String>,
    #[serde(skip_serializing)]
    pub modelled: Vec<String>,
    #[serde(skip_serializing)]
    pub doubts: Vec<String>,
    #[serde(skip_serializing)]
    pub suites: Vec<SuiteResult>,
    #[serde(skip_serializing)]
    pub rules: Vec<RuleResult>,
    #[serde(skip_serializing)]
    pub findings: Vec<Reported>,
    #[serde(skip_serializing)]
    pub clusters: Vec<ClusterSummary>,
    #[serde(skip_serializing)]
    pub time_scale: TimeScale,
    #[serde(skip_serializing)]
    pub backends: Vec<BackendResult>,
    #[serde(skip_serializing)]
    pub timing: Option<Vec<Timing>>,
}

impl RunResult {
    fn new(report: Report, name: String, folder: String) -> Self {
        // An older result has no versions but those of its clusters.
        let (from, to) = match report.clusters.first() {
            Some(first) if report.to.is_none() => (first.from.clone(), first.to.clone()),
            _ => (report.from, report.to),
        };
        Self {
            name,
            folder,
            verdict: report.verdict,
            provider: report.provider,
            from,
            to,
            seed: report.seed,
            started: report.started,
            seconds: report.seconds,
            command: report.command,
            modelled: report.modelled,
            doubts: report.doubts,
            suites: report.suites,
            rules: report.rules,
            findings: report.findings,
            clusters: report.clusters,
            time_scale: report.time_scale,
            backends: report.backends,
            timing: report.timing,
        }
    }

    /// The names of its suites. A run is compared only with those that ran the same.
    pub fn suite_names(&self) -> String {
        self.suites.iter().map(|suite| &*suite.name).collect::<Vec<_>>().join(", ")
    }

    /// Whether it passed or failed. A run that saw too little cannot say that a finding was absent.
    pub fn is_judged(&self) -> bool {
        matches!(self.verdict, Verdict::Passed | Verdict::Failed)
    }

    /// What two copies of one result share. The same run judged anew is another result.
    fn fingerprint(&self) -> [u8; 32] {
        let Self { started, seconds, seed, command, verdict, doubts, findings, rules, .. } = self;
        let content = (started, seconds, seed, command, verdict, doubts, findings, rules);
        Sha256::digest(serde_json::to_vec(&content).unwrap_or_default()).into()
    }
}

/// The runs that were found, and those that should have been.
#[derive(Clone, Default)]
pub struct Gathered {
    pub runs: Vec<RunResult>,
    /// How many runs have asked for each name.
    names: HashMap<String, usize>,
    fingerprints: HashSet<[u8; 32]>,
    /// A sentence on each run or shard that has no result.
    pub missing: Vec<String>,
}

impl Gathered {
    /// Adds a run under a name of its own, unless it is there already: the same artifact is easily
    /// downloaded twice. `folder` is the way to it from the merged reports.
    pub fn add(&mut self, report: Report, name: &str, folder: String) {
        let mut run = RunResult::new(report, name.to_owned(), folder);
        if !self.fingerprints.insert(run.fingerprint()) {
            return;
        }
        while let taken @ 2.. =
            *self.names.entry(run.name.clone()).and_modify(|n| *n += 1).or_insert(1)
        {
            run.name = format!("{} ({taken})", run.name);
        }
        self.runs.push(run);
    }

    /// One shard by itself, which answers for no other. `ended` is by place in the batch.
    pub fn of_shard(batch: &Batch, ended: &BTreeMap<usize, Self>) -> Self {
        let mut gathered = Self::default();
        for (index, name) in batch.runs_of(batch.shard) {
            match ended.get(&index).cloned() {
                Some(Self { runs, missing, .. }) => {
                    gathered.runs.extend(runs);
                    gathered.missing.extend(missing);
                }
                None => gathered.missing.push(format!("{name} has not been run to its end")),
            }
        }
        gathered
    }
}
