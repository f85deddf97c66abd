//! The junit.xml of many runs.

use std::time::Duration;

use quick_junit::{SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::words;
use crate::{
    analysis::{
        Merged, StepResult,
        merge::{Rate, RunResult, grouped, worst_rule_results},
        plain, rule_doubt,
    },
    journal::StepVerdict,
    judge::RuleOutcome,
    report::{
        junit::{self, UniqueNames},
        text,
    },
};

/// Makes a test suite for each pair of versions and list of suites. Repeats fold into one case,
/// since a failure beside a pass of the same name is only a flake.
pub fn render(merged: &Merged) -> Result<String, SerializeError> {
    let mut document = quick_junit::Report::new("uplevel");
    let mut titles = UniqueNames::default();
    for pair in &merged.pairs {
        for (suites, runs) in grouped(merged.runs_of(pair), |run| run.suite_names()) {
            let title =
                titles.unique(&format!("{suites} {}", words::versions(pair).replace('→', "to")));
            let rates: Vec<_> = pair.rates.iter().filter(|rate| rate.suites == suites).collect();
            let mut cases = TestSuite::new(&title);
            cases
                .add_test_cases(step_cases(&title, &runs))
                .add_test_cases(rule_cases(&title, &runs, &rates));
            document.add_test_suite(cases);
        }
    }
    let mut cases = TestSuite::new(titles.unique("uplevel runs"));
    cases.add_test_case(junit::completeness_case(
        "every run was judged in full",
        merged.verdict,
        &merged.doubts,
    ));
    document.add_test_suite(cases);
    document.to_string()
}

/// How one step ended in one run.
struct StepOfRun<'a> {
    case_name: String,
    run: &'a RunResult,
    step: &'a StepResult,
}

/// A case for each step, with its worst verdict in any run and its mean time.
fn step_cases(title: &str, runs: &[&RunResult]) -> Vec<TestCase> {
    let named = runs.iter().flat_map(|run| {
        let mut names = UniqueNames::default();
        run.suites.iter().flat_map(|suite| &suite.steps).map(move |step| StepOfRun {
            case_name: names.unique(&step.name),
            run,
            step,
        })
    });
    let case = |all: Vec<StepOfRun>| {
        let with = |verdicts: &[StepVerdict]| {
            all.iter()
                .filter(|StepOfRun { step, .. }| verdicts.contains(&step.verdict))
                .collect::<Vec<_>>()
        };
        let failed = with(&[StepVerdict::Failed]);
        let unsure = with(&[StepVerdict::Inconclusive, StepVerdict::Interrupted]);
        let (status, shown) = if !failed.is_empty() {
            (junit::failure(), failed)
        } else if !unsure.is_empty() {
            (junit::error(), unsure)
        } else if with(&[StepVerdict::Passed]).is_empty() {
            (TestCaseStatus::skipped(), Vec::new())
        } else {
            (TestCaseStatus::success(), Vec::new())
        };
        let details: Vec<_> = shown
            .iter()
            .map(|StepOfRun { run, step, .. }| {
                plain(&format!("{}: {}", run.name, step.message), 700)
            })
            .collect();
        let message = if shown.is_empty() {
            String::new()
        } else {
            format!("{} of {} runs", shown.len(), runs.len())
        };
        let mut case = junit::case(title, &all[0].case_name, status, &message, details.join("\n"));
        let seconds =
            all.iter().map(|StepOfRun { step, .. }| step.seconds).sum::<f64>() / all.len() as f64;
        case.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        case
    };
    grouped(named, |one| one.case_name.clone()).into_values().map(case).collect()
}

/// A case for each rule, with its worst outcome in any run.
fn rule_cases(title: &str, runs: &[&RunResult], rates: &[&Rate]) -> Vec<TestCase> {
    let case = |rule: crate::judge::RuleResult| {
        let own = || rates.iter().filter(|rate| rate.rule == rule.name);
        let doubt = runs
            .iter()
            .flat_map(|run| &run.rules)
            .filter(|one| one.name == rule.name)
            .find_map(rule_doubt);
        let (status, message) = match (own().find(|rate| rate.fails()), doubt, rule.outcome) {
            (Some(rate), ..) => (junit::failure(), words::frequency(rate)),
            (_, Some(doubt), _) => (junit::error(), doubt),
            (.., RuleOutcome::Held | RuleOutcome::Violated) => {
                (TestCaseStatus::success(), String::new())
            }
            (.., outcome) => (TestCaseStatus::skipped(), text::word(outcome)),
        };
        let details: Vec<_> =
            own().map(|rate| format!("{}: {}", words::grade(rate), words::account(rate))).collect();
        junit::case(&format!("{title} rules"), &rule.name.0, status, &message, details.join("\n"))
    };
    worst_rule_results(runs.iter().copied()).into_iter().map(case).collect()
}
