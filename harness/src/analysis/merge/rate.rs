//! How often each finding showed in runs that did the same.

use indexmap::IndexSet;
use serde::Serialize;

use super::{group::grouped, run::RunResult};
use crate::{
    analysis::finding::Reported,
    model::ClusterName,
    rules::{RuleName, Severity},
};

/// How often one finding showed in runs that did the same.
#[derive(Debug, Serialize)]
pub struct Rate {
    pub suites: String,
    pub rule: RuleName,
    pub cluster: ClusterName,
    /// For a step that failed.
    pub step: Option<String>,
    pub severity: Severity,
    pub waived: bool,
    /// The runs that showed it, out of those that did or that reached a verdict.
    pub count: usize,
    pub of: usize,
    /// The 95% Wilson interval of its true rate.
    pub interval: [f64; 2],
    pub blame: Vec<String>,
    pub runs: Vec<String>,
    pub seeds: Vec<u64>,
    /// From the first of those runs.
    pub message: String,
    pub command: Option<String>,
}

/// The 95% Wilson interval of a rate. Unlike the usual approximation, it is sound for few runs and
/// for rates near 0 and 1.
pub fn wilson(count: usize, of: usize) -> [f64; 2] {
    /// The normal distribution's 97.5th percentile.
    const Z: f64 = 1.959_964;
    let count = count as f64;
    let of = of.max(1) as f64;
    let spread = Z * (count * (of - count) / of + Z * Z / 4.0).sqrt();
    [-spread, spread]
        .map(|side| ((count + Z * Z / 2.0 + side) / (of + Z * Z) * 1000.0).round().abs() / 1000.0)
}

impl Rate {
    /// The rate of each finding in these runs. Those that fail a run come first.
    pub fn all(runs: &[&RunResult]) -> Vec<Self> {
        let findings = runs
            .iter()
            .enumerate()
            .flat_map(|(index, run)| run.findings.iter().map(move |finding| (index, finding)));
        let key = |(_, one): &(usize, &Reported)| {
            let step = one.step.clone().filter(|_| one.rule.0 == RuleName::STEP);
            (
                one.rule.clone(),
                one.cluster.clone(),
                step,
                one.severity == Severity::Error,
                one.waived.is_some(),
            )
        };
        let judged = runs.iter().filter(|run| run.is_judged()).count();
        let mut rates: Vec<_> = grouped(findings, key)
            .into_iter()
            .map(|((rule, cluster, step, _, waived), found)| {
                let showing: IndexSet<_> = found.iter().map(|(index, _)| *index).collect();
                let of = judged + showing.iter().filter(|index| !runs[**index].is_judged()).count();
                let blame: IndexSet<_> = found
                    .iter()
                    .flat_map(|(_, one)| one.blame.iter().map(ToString::to_string))
                    .collect();
                let first = runs[found[0].0];
                let finding = found[0].1;
                Self {
                    suites: first.suite_names(),
                    rule,
                    cluster,
                    step,
                    severity: finding.severity,
                    waived,
                    count: showing.len(),
                    of,
                    interval: wilson(showing.len(), of),
                    blame: blame.into_iter().collect(),
                    runs: showing.iter().map(|index| runs[*index].name.clone()).collect(),
                    seeds: showing.iter().filter_map(|index| runs[*index].seed).collect(),
                    message: finding.message.clone(),
                    command: first.command.clone(),
                }
            })
            .collect();
        rates.sort_by_key(|rate| !rate.fails());
        rates
    }

    pub fn fails(&self) -> bool {
        self.severity == Severity::Error && !self.waived
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(6, 16, [0.185, 0.614])]
    #[case(0, 20, [0.0, 0.161])]
    #[case(1, 1, [0.207, 1.0])]
    #[case(81, 263, [0.255, 0.366])]
    fn wilson(#[case] count: usize, #[case] of: usize, #[case] interval: [f64; 2]) {
        assert_eq!(super::wilson(count, of), interval);
    }
}
