//! Many runs as one result: repeats, a matrix, shards, or runs that were made apart.

mod batch;
mod formats;
mod gather;
mod page;
mod rate;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::rate::Rate;
pub use self::{
    batch::Batch,
    gather::{Gathered, REFUSAL_FILE},
};
use super::{Verdict, result::SuiteResult};
use crate::{
    journal::ProviderKind,
    judge::{Outcome, RuleResult},
    model::ClusterName,
    rules::{RuleName, Severity},
};

/// A finding as result.json has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Finding {
    rule: RuleName,
    severity: Severity,
    cluster: ClusterName,
    step: Option<String>,
    message: String,
    blame: Vec<String>,
    waived: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cluster {
    from: Option<String>,
    to: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// One run's result.json. What it holds in bulk is listed beside the runs, and not in each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    #[serde(default)]
    name: String,
    /// From the folder of the merged reports.
    #[serde(default)]
    folder: String,
    verdict: Verdict,
    provider: ProviderKind,
    from: Option<String>,
    to: Option<String>,
    seed: Option<u64>,
    started: crate::model::Time,
    seconds: f64,
    command: Option<String>,
    #[serde(skip_serializing)]
    modelled: Vec<String>,
    #[serde(skip_serializing)]
    doubts: Vec<String>,
    #[serde(skip_serializing)]
    suites: Vec<SuiteResult>,
    #[serde(skip_serializing)]
    rules: Vec<RuleResult>,
    #[serde(skip_serializing)]
    findings: Vec<Finding>,
    #[serde(skip_serializing)]
    clusters: Vec<Cluster>,
}

impl Run {
    /// Runs of one version pair are compared only with those that did the same.
    fn work(&self) -> String {
        self.suites.iter().map(|suite| &*suite.name).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Debug, Serialize)]
struct OfRun<T> {
    run: String,
    #[serde(flatten)]
    part: T,
}

#[derive(Debug, Serialize)]
struct Pair {
    from: Option<String>,
    to: Option<String>,
    verdict: Verdict,
    runs: Vec<String>,
    rates: Vec<Rate>,
}

/// The result.json of many runs. Its fields are a public contract too.
#[derive(Debug, Serialize)]
pub struct Merged {
    format: u32,
    pub verdict: Verdict,
    doubts: Vec<String>,
    /// The first run's.
    provider: Option<ProviderKind>,
    modelled: Vec<String>,
    pairs: Vec<Pair>,
    runs: Vec<Run>,
    suites: Vec<OfRun<SuiteResult>>,
    rules: Vec<RuleResult>,
    findings: Vec<OfRun<Finding>>,
    clusters: Vec<OfRun<Cluster>>,
}

fn worst(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let order = [Verdict::Passed, Verdict::Inconclusive, Verdict::Interrupted, Verdict::Failed];
    let rank = |verdict: &Verdict| order.iter().position(|one| one == verdict);
    verdicts.into_iter().max_by_key(rank).unwrap_or(Verdict::Passed)
}

fn grouped<T, K: std::hash::Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

/// Each rule with its worst outcome.
fn rules<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<RuleResult> {
    use Outcome::*;
    let rank = |rule: &&RuleResult| {
        [Unexercised, Held, Pending, Inconclusive, Violated]
            .iter()
            .position(|one| *one == rule.outcome)
    };
    let all = grouped(runs.into_iter().flat_map(|run| &run.rules), |rule| rule.name.clone());
    all.into_values().filter_map(|results| results.into_iter().max_by_key(rank).cloned()).collect()
}

fn tagged<T: Clone>(runs: &[Run], parts: fn(&Run) -> &Vec<T>) -> Vec<OfRun<T>> {
    let tag = |run: &Run| {
        parts(run)
            .iter()
            .map(|part| OfRun { run: run.name.clone(), part: part.clone() })
            .collect::<Vec<_>>()
    };
    runs.iter().flat_map(tag).collect()
}

impl Merged {
    /// `interrupted` says that the runs which are missing were never begun.
    pub fn of(Gathered { runs, missing }: Gathered, interrupted: bool) -> Self {
        let whole = match (missing.is_empty(), interrupted) {
            (true, _) => Verdict::Passed,
            (_, true) => Verdict::Interrupted,
            _ => Verdict::Inconclusive,
        };
        let own = runs
            .iter()
            .flat_map(|run| run.doubts.iter().map(|doubt| format!("{}: {doubt}", run.name)));
        let pairs = grouped(&runs, |run| (run.from.clone(), run.to.clone()));
        let pair = |((from, to), runs): (_, Vec<&Run>)| Pair {
            from,
            to,
            verdict: worst(runs.iter().map(|run| run.verdict)),
            runs: runs.iter().map(|run| run.name.clone()).collect(),
            rates: grouped(runs, |run| run.work())
                .values()
                .flat_map(|alike| Rate::all(alike))
                .collect(),
        };
        let modelled: indexmap::IndexSet<_> =
            runs.iter().flat_map(|run| run.modelled.clone()).collect();
        Self {
            format: 1,
            verdict: worst(runs.iter().map(|run| run.verdict).chain([whole])),
            doubts: missing.into_iter().chain(own).collect(),
            provider: runs.first().map(|run| run.provider),
            modelled: modelled.into_iter().collect(),
            pairs: pairs.into_iter().map(pair).collect(),
            suites: tagged(&runs, |run| &run.suites),
            rules: rules(&runs),
            findings: tagged(&runs, |run| &run.findings),
            clusters: tagged(&runs, |run| &run.clusters),
            runs,
        }
    }

    fn runs_of<'a>(&'a self, pair: &'a Pair) -> impl Iterator<Item = &'a Run> {
        self.runs.iter().filter(|run| run.from == pair.from && run.to == pair.to)
    }

    /// `16 runs: 10 passed, 6 failed`.
    fn tally<'a>(runs: impl IntoIterator<Item = &'a Run>) -> String {
        use Verdict::*;
        let verdicts: Vec<_> = runs.into_iter().map(|run| run.verdict).collect();
        let each = super::summary::counts(&[Passed, Failed, Inconclusive, Interrupted], &verdicts);
        match verdicts.len() {
            0 => "no runs".into(),
            1 => format!("1 run: {each}"),
            count => format!("{count} runs: {each}"),
        }
    }
}
