//! Sorts a run's steps into its suites, and gives each a verdict.

use super::{
    finding::Reported,
    result::{StepResult, SuiteResult},
    verdict::Verdict,
};
use crate::journal::{Ending, Header, StepVerdict};

/// Groups the steps by suite. A finding counts against the suite that was running, or that ran
/// last.
pub fn suites(
    header: &Header,
    steps: &[StepResult],
    findings: &[Reported],
    ending: &Ending,
    doubts: &[String],
) -> Vec<SuiteResult> {
    let mut suites: Vec<SuiteResult> = Vec::new();
    for (planned, step) in header.steps.iter().zip(steps) {
        match suites.last_mut().filter(|suite| suite.name == planned.suite) {
            Some(suite) => suite.steps.push(step.clone()),
            None => suites.push(SuiteResult {
                name: planned.suite.clone(),
                verdict: Verdict::Passed,
                steps: vec![step.clone()],
            }),
        }
    }
    let starts: Vec<_> = suites
        .iter()
        .map(|suite| suite.steps.iter().filter_map(|step| step.started).min())
        .collect();
    let during = |finding: &Reported| {
        starts
            .iter()
            .rposition(|start| start.is_some_and(|start| start <= finding.since))
            .unwrap_or(0)
    };
    for (index, suite) in suites.iter_mut().enumerate() {
        let failed = suite.steps.iter().any(|step| step.verdict == StepVerdict::Failed)
            || findings.iter().any(|finding| finding.fails() && during(finding) == index);
        suite.verdict = match Verdict::of(failed, ending, doubts) {
            Verdict::Passed
                if suite
                    .steps
                    .iter()
                    .any(|step| step.verdict != StepVerdict::Passed && !step.left_out) =>
            {
                Verdict::Inconclusive
            }
            verdict => verdict,
        };
    }
    suites
}
