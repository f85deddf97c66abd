//! The result of many runs together.

use serde::Serialize;

use super::{
    group::grouped,
    rate::Rate,
    run::{Gathered, RunResult},
};
use crate::{
    analysis::{
        cluster::ClusterSummary,
        finding::Reported,
        result::{Report, SuiteResult},
        verdict::Verdict,
    },
    journal::ProviderKind,
    judge::{RuleOutcome, RuleResult},
};

/// A part of one run's result, with the name of that run.
#[derive(Debug, Serialize)]
struct OfRun<T> {
    run: String,
    #[serde(flatten)]
    part: T,
}

/// The runs that went between the same two versions.
#[derive(Debug, Serialize)]
pub struct VersionPair {
    pub from: Option<String>,
    pub to: Option<String>,
    pub verdict: Verdict,
    pub runs: Vec<String>,
    pub rates: Vec<Rate>,
    /// Where its runs are among all the runs.
    #[serde(skip)]
    places: Vec<usize>,
}

/// The result.json of many runs. Its fields are a public contract too.
#[derive(Debug, Serialize)]
pub struct Merged {
    format: u32,
    pub verdict: Verdict,
    pub doubts: Vec<String>,
    /// The first run's.
    provider: Option<ProviderKind>,
    pub modelled: Vec<String>,
    pub pairs: Vec<VersionPair>,
    pub runs: Vec<RunResult>,
    suites: Vec<OfRun<SuiteResult>>,
    rules: Vec<RuleResult>,
    findings: Vec<OfRun<Reported>>,
    clusters: Vec<OfRun<ClusterSummary>>,
}

/// Each rule with its worst outcome.
pub fn worst_rule_results<'a>(runs: impl IntoIterator<Item = &'a RunResult>) -> Vec<RuleResult> {
    use RuleOutcome::*;
    let rank = |rule: &&RuleResult| {
        [Unexercised, Held, Pending, Inconclusive, Violated]
            .iter()
            .position(|one| *one == rule.outcome)
    };
    let all = grouped(runs.into_iter().flat_map(|run| &run.rules), |rule| rule.name.clone());
    all.into_values().filter_map(|results| results.into_iter().max_by_key(rank).cloned()).collect()
}

/// Lists one part of every run, each item with its run's name.
fn tagged<T: Clone>(runs: &[RunResult], parts: fn(&RunResult) -> &Vec<T>) -> Vec<OfRun<T>> {
    let tag = |run: &RunResult| {
        parts(run)
            .iter()
            .map(|part| OfRun { run: run.name.clone(), part: part.clone() })
            .collect::<Vec<_>>()
    };
    runs.iter().flat_map(tag).collect()
}

impl Merged {
    /// Merges the runs. `interrupted` says that the runs which are missing were never begun.
    pub fn of(Gathered { runs, missing, .. }: Gathered, interrupted: bool) -> Self {
        let whole = if missing.is_empty() {
            Verdict::Passed
        } else if interrupted {
            Verdict::Interrupted
        } else {
            Verdict::Inconclusive
        };
        let own = runs
            .iter()
            .flat_map(|run| run.doubts.iter().map(|doubt| format!("{}: {doubt}", run.name)));
        let pairs = grouped(0..runs.len(), |place| (&runs[*place].from, &runs[*place].to));
        let pair = |places: Vec<usize>| {
            let runs: Vec<_> = places.iter().map(|place| &runs[*place]).collect();
            VersionPair {
                places,
                from: runs[0].from.clone(),
                to: runs[0].to.clone(),
                verdict: Verdict::worst(runs.iter().map(|run| run.verdict)),
                runs: runs.iter().map(|run| run.name.clone()).collect(),
                rates: grouped(runs, |run| run.suite_names())
                    .values()
                    .flat_map(|alike| Rate::all(alike))
                    .collect(),
            }
        };
        let modelled: indexmap::IndexSet<_> =
            runs.iter().flat_map(|run| run.modelled.clone()).collect();
        Self {
            format: Report::FORMAT,
            verdict: Verdict::worst(runs.iter().map(|run| run.verdict).chain([whole])),
            doubts: missing.into_iter().chain(own).collect(),
            provider: runs.first().map(|run| run.provider),
            modelled: modelled.into_iter().collect(),
            pairs: pairs.into_values().map(pair).collect(),
            suites: tagged(&runs, |run| &run.suites),
            rules: worst_rule_results(&runs),
            findings: tagged(&runs, |run| &run.findings),
            clusters: tagged(&runs, |run| &run.clusters),
            runs,
        }
    }

    pub fn runs_of<'a>(&'a self, pair: &'a VersionPair) -> impl Iterator<Item = &'a RunResult> {
        pair.places.iter().map(|place| &self.runs[*place])
    }
}
