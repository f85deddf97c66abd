//! junit.xml: a case for each step and each rule, and one for the run as a whole.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Report, Reported, Verdict, result, text};
use crate::{journal::StepVerdict, judge::Outcome, rules::RuleName};

fn describe<'a>(report: &Report, findings: impl Iterator<Item = &'a Reported>) -> String {
    const MOST: usize = 20;
    let one = |f: &Reported| {
        format!(
            "{}: {}\nblame: {}\n{}",
            text::grade(f),
            text::headline(f),
            text::list(&f.blame),
            text::chain(f, report, "  ")
        )
    };
    findings.take(MOST).map(one).collect::<Vec<_>>().join("\n")
}

fn case(
    class: &str,
    name: &str,
    mut status: TestCaseStatus,
    message: &str,
    details: String,
) -> TestCase {
    let passed = matches!(status, TestCaseStatus::Success { .. });
    status.set_message(text::plain(message, 700));
    if !details.is_empty() {
        status.set_description(&details);
    }
    let mut case = TestCase::new(name, status);
    case.set_classname(class);
    if passed && !details.is_empty() {
        case.set_system_out(details);
    }
    case
}

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

pub fn render(report: &Report) -> Result<String, SerializeError> {
    let mut document = quick_junit::Report::new("uplevel");
    document
        .set_timestamp(report.started)
        .set_time(Duration::from_secs_f64(report.seconds.max(0.0)));
    for suite in &report.suites {
        let mut cases = TestSuite::new(&suite.name);
        for step in &suite.steps {
            let status = match step.verdict {
                StepVerdict::Passed => TestCaseStatus::success(),
                StepVerdict::Failed => failure(),
                StepVerdict::Inconclusive | StepVerdict::Interrupted => error(),
                StepVerdict::Skipped => TestCaseStatus::skipped(),
            };
            let own = |f: &&Reported| {
                f.rule.0 == RuleName::STEP
                    && f.step.as_ref() == Some(&step.name)
                    && Some(f.since) == step.started
            };
            let mut case = case(
                &suite.name,
                &step.name,
                status,
                &step.message,
                describe(report, report.findings.iter().filter(own)),
            );
            case.set_time(Duration::from_secs_f64(step.seconds.max(0.0)));
            cases.add_test_case(case);
        }
        document.add_test_suite(cases);
    }
    let mut cases = TestSuite::new("uplevel rules");
    for rule in &report.rules {
        let findings = || report.findings.iter().filter(|finding| finding.rule == rule.name);
        let (status, message) =
            match (findings().find(|finding| finding.fails()), result::doubt(rule), rule.outcome) {
                (Some(first), ..) => (failure(), text::headline(first)),
                (_, Some(doubt), _) => (error(), doubt),
                (.., Outcome::Held | Outcome::Violated) => {
                    (TestCaseStatus::success(), String::new())
                }
                (.., outcome) => (TestCaseStatus::skipped(), format!("{outcome:?}").to_lowercase()),
            };
        cases.add_test_case(case(
            "rules",
            &rule.name.0,
            status,
            &message,
            describe(report, findings()),
        ));
    }
    // Without this, a run that never started would show as nothing but skipped cases.
    let whole = report.doubts.is_empty() && report.verdict != Verdict::Interrupted;
    let status = if whole { TestCaseStatus::success() } else { error() };
    cases.add_test_case(case(
        "run",
        "the run was judged in full",
        status,
        &report.verdict.to_string(),
        report.doubts.join("\n"),
    ));
    cases.add_property(("modelled", &*report.modelled.join(", ")));
    document.add_test_suite(cases);
    document.to_string()
}
