//! junit.xml: a case for each step and each rule, and one for the run as a whole.

use std::{collections::BTreeSet, time::Duration};

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{
    chain::ShownChain,
    text::{self, Outset},
};
use crate::{
    analysis::{Report, Reported, Verdict, plain, rule_doubt},
    journal::StepVerdict,
    judge::RuleOutcome,
    model::numbered,
    rules::RuleName,
};

/// The findings of one case, each with its blame and its chain.
fn describe<'a>(report: &Report, mut findings: impl Iterator<Item = &'a Reported>) -> String {
    /// The most findings in one case.
    const MOST_FINDINGS: usize = 20;
    let one = |f: &Reported| {
        let headline = [text::headline(f, Outset::of(report))];
        format!(
            "{}: {}\nblame: {}\n{}",
            text::grade(f),
            headline[0],
            text::list(&f.blame),
            ShownChain::new(f, &headline).text(report, "  ")
        )
    };
    let mut shown: Vec<_> = findings.by_ref().take(MOST_FINDINGS).map(one).collect();
    let more = findings.count();
    shown.extend((more > 0).then(|| format!("… and {more} more, in result.json.")));
    shown.join("\n")
}

/// A test case whose text is safe in XML.
pub(super) fn case(
    class: &str,
    name: &str,
    mut status: TestCaseStatus,
    message: &str,
    details: String,
) -> TestCase {
    let details = text::inert(&details);
    let passed = matches!(status, TestCaseStatus::Success { .. });
    status.set_message(plain(message, 700));
    if !details.is_empty() {
        status.set_description(&details);
    }
    let mut case = TestCase::new(plain(name, 300), status);
    case.set_classname(plain(class, 300));
    if passed && !details.is_empty() {
        case.set_system_out(details);
    }
    case
}

pub(super) fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

pub(super) fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

/// Numbers the names that repeat. To OpenShift CI, a failing case and a passing one of the same
/// name are only a flake.
#[derive(Default)]
pub(super) struct UniqueNames(BTreeSet<String>);

impl UniqueNames {
    pub(super) fn unique(&mut self, name: &str) -> String {
        let name = plain(name, 280);
        numbered(&name).find(|candidate| self.0.insert(candidate.clone())).unwrap_or_default()
    }
}

/// The case that says whether all could be judged. Without it, a run that never started would show
/// as nothing but skipped cases.
pub(super) fn completeness_case(name: &str, verdict: Verdict, doubts: &[String]) -> TestCase {
    let whole = doubts.is_empty() && verdict != Verdict::Interrupted;
    // Sippy knows only `failure` and `skipped`, and would read a run of errors as all green.
    let mut status = if whole { TestCaseStatus::success() } else { failure() };
    status.set_type("inconclusive");
    let doubts: Vec<_> = doubts.iter().map(|doubt| plain(doubt, 700)).collect();
    case("run", name, status, &verdict.to_string(), doubts.join("\n"))
}

/// Makes a test suite for each suite, and one for the rules.
pub fn render(report: &Report) -> Result<String, SerializeError> {
    let mut document = quick_junit::Report::new("uplevel");
    document
        .set_timestamp(report.started)
        .set_time(Duration::from_secs_f64(report.seconds.max(0.0)));
    let mut titles = UniqueNames::default();
    let rules_title = titles.unique("uplevel rules");
    for suite in &report.suites {
        let title = titles.unique(&suite.name);
        let mut names = UniqueNames::default();
        let mut cases = TestSuite::new(&title);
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
                &title,
                &names.unique(&step.name),
                status,
                &step.message,
                describe(report, report.findings.iter().filter(own)),
            );
            case.set_time(Duration::from_secs_f64(step.seconds.max(0.0)));
            cases.add_test_case(case);
        }
        document.add_test_suite(cases);
    }
    let mut cases = TestSuite::new(rules_title);
    for rule in &report.rules {
        let findings = || report.findings.iter().filter(|finding| finding.rule == rule.name);
        let (status, message) =
            match (findings().find(|finding| finding.fails()), rule_doubt(rule), rule.outcome) {
                (Some(first), ..) => (failure(), text::headline(first, Outset::of(report))),
                (_, Some(doubt), _) => (error(), doubt),
                (.., RuleOutcome::Held | RuleOutcome::Violated) => {
                    (TestCaseStatus::success(), String::new())
                }
                (.., outcome) => (TestCaseStatus::skipped(), text::word(outcome)),
            };
        cases.add_test_case(case(
            "rules",
            &rule.name.0,
            status,
            &message,
            describe(report, findings()),
        ));
    }
    cases.add_test_case(completeness_case(
        "the run was judged in full",
        report.verdict,
        &report.doubts,
    ));
    cases.add_property(("modelled", &*report.modelled.join(", ")));
    document.add_test_suite(cases);
    document.to_string()
}
