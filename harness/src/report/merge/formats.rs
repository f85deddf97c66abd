//! A merged result for the terminal, Markdown, JUnit and GitHub.

use std::{fmt::Write, io, path::Path, time::Duration};

use console::style;
use quick_junit::{SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Merged, Pair, Rate, Run, grouped, page, rate::wilson, rules};
use crate::{
    journal::StepVerdict,
    judge::Outcome,
    report::{
        Reports, Verdict, github,
        junit::{self, Names},
        markdown, result, summary,
        text::{self, plain},
        write_files,
    },
};

pub(super) const MODELLED: &str = "These runs test a suite, and certify no release.";

impl Pair {
    pub(super) fn versions(&self) -> String {
        text::versions(&self.from, &self.to)
    }
}

impl Merged {
    /// What a number of clean runs does and does not show.
    pub(super) fn assurance(&self, pair: &Pair) -> Option<String> {
        let alike = grouped(self.runs_of(pair).filter(|run| run.is_judged()), |run| run.work());
        let count = alike
            .values()
            .map(Vec::len)
            .min()
            .filter(|count| *count > 1 && pair.verdict == Verdict::Passed)?;
        let most = (wilson(0, count)[1] * 100.0).ceil();
        Some(format!(
            "With no failure in {count} runs, the true rate may still be up to {most:.0}% (95% interval)."
        ))
    }

    fn terminal(&self, out: &mut String) -> std::fmt::Result {
        const MOST_DOUBTS: usize = 10;
        for pair in &self.pairs {
            writeln!(
                out,
                "{}  {}",
                style(pair.versions()).bold(),
                Self::tally(self.runs_of(pair))
            )?;
            for rate in &pair.rates {
                let grade = style(rate.grade()).bold();
                writeln!(
                    out,
                    "  {}: {}: {}",
                    if rate.fails() { grade.red() } else { grade.yellow() },
                    rate.subject(),
                    rate.frequency()
                )?;
                writeln!(out, "    blaming {}; {}", rate.culprits(), rate.showing())?;
                rate.command.iter().try_for_each(|command| writeln!(out, "    {command}"))?;
            }
            self.assurance(pair).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        for doubt in self.doubts.iter().take(MOST_DOUBTS) {
            writeln!(out, "{}: {}", style("unknown").yellow().bold(), plain(doubt, 700))?;
        }
        if self.doubts.len() > MOST_DOUBTS {
            writeln!(out, "… and {} more, in result.json", self.doubts.len() - MOST_DOUBTS)?;
        }
        if !self.modelled.is_empty() {
            writeln!(out, "modelled {}\n         {MODELLED}", self.modelled.join(", "))?;
        }
        write!(out, "\n{} ({})", summary::banner(self.verdict), Self::tally(&self.runs))
    }

    /// Repeats fold into one case, since a failure beside a pass of the same name is only a flake.
    fn junit(&self) -> Result<String, SerializeError> {
        let mut document = quick_junit::Report::new("uplevel");
        let mut titles = Names::default();
        for pair in &self.pairs {
            for (work, runs) in grouped(self.runs_of(pair), |run| run.work()) {
                let title =
                    titles.unique(&format!("{work} {}", pair.versions().replace('→', "to")));
                let rates: Vec<_> = pair.rates.iter().filter(|rate| rate.suites == work).collect();
                let mut cases = TestSuite::new(&title);
                cases
                    .add_test_cases(step_cases(&title, &runs))
                    .add_test_cases(rule_cases(&title, &runs, &rates));
                document.add_test_suite(cases);
            }
        }
        let mut cases = TestSuite::new(titles.unique("uplevel runs"));
        cases.add_test_case(junit::wholeness(
            "every run was judged in full",
            self.verdict,
            &self.doubts,
        ));
        document.add_test_suite(cases);
        document.to_string()
    }
}

fn step_cases(title: &str, runs: &[&Run]) -> Vec<TestCase> {
    let named = runs.iter().flat_map(|run| {
        let mut names = Names::default();
        run.suites
            .iter()
            .flat_map(|suite| &suite.steps)
            .map(move |step| (names.unique(&step.name), *run, step))
    });
    let case = |(name, all): (String, Vec<(String, &Run, &result::StepResult)>)| {
        let with = |verdicts: &[StepVerdict]| {
            all.iter().filter(|(.., step)| verdicts.contains(&step.verdict)).collect::<Vec<_>>()
        };
        let failed = with(&[StepVerdict::Failed]);
        let unsure = with(&[StepVerdict::Inconclusive, StepVerdict::Interrupted]);
        let (status, shown) = match () {
            () if !failed.is_empty() => (junit::failure(), failed),
            () if !unsure.is_empty() => (junit::error(), unsure),
            () if with(&[StepVerdict::Passed]).is_empty() => {
                (TestCaseStatus::skipped(), Vec::new())
            }
            () => (TestCaseStatus::success(), Vec::new()),
        };
        let details: Vec<_> = shown
            .iter()
            .map(|(_, run, step)| plain(&format!("{}: {}", run.name, step.message), 700))
            .collect();
        let message = if shown.is_empty() {
            String::new()
        } else {
            format!("{} of {} runs", shown.len(), runs.len())
        };
        let mut case = junit::case(title, &name, status, &message, details.join("\n"));
        let seconds = all.iter().map(|(.., step)| step.seconds).sum::<f64>() / all.len() as f64;
        case.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        case
    };
    grouped(named, |(name, ..)| name.clone()).into_iter().map(case).collect()
}

fn rule_cases(title: &str, runs: &[&Run], rates: &[&Rate]) -> Vec<TestCase> {
    let case = |rule: crate::judge::RuleResult| {
        let own = || rates.iter().filter(|rate| rate.rule == rule.name);
        let doubt = runs
            .iter()
            .flat_map(|run| &run.rules)
            .filter(|one| one.name == rule.name)
            .find_map(result::doubt);
        let (status, message) = match (own().find(|rate| rate.fails()), doubt, rule.outcome) {
            (Some(rate), ..) => (junit::failure(), rate.frequency()),
            (_, Some(doubt), _) => (junit::error(), doubt),
            (.., Outcome::Held | Outcome::Violated) => (TestCaseStatus::success(), String::new()),
            (.., outcome) => (TestCaseStatus::skipped(), text::word(outcome)),
        };
        let details: Vec<_> =
            own().map(|rate| format!("{}: {}", rate.grade(), rate.account())).collect();
        junit::case(&format!("{title} rules"), &rule.name.0, status, &message, details.join("\n"))
    };
    rules(runs.iter().copied()).into_iter().map(case).collect()
}

impl Rate {
    fn account(&self) -> String {
        format!(
            "{}: {}\n{}\nblame: {}\n{}",
            self.subject(),
            self.frequency(),
            plain(&self.message, 700),
            self.culprits(),
            self.showing()
        )
    }
}

impl Reports for Merged {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let junit = self.junit().map_err(io::Error::other)?;
        write_files(
            folder,
            self,
            [
                ("summary.md", self.markdown()),
                ("junit.xml", junit),
                ("report.html", page::render(self)),
            ],
        )
    }

    fn summary(&self) -> String {
        let mut out = String::new();
        // Writing to a string cannot fail.
        self.terminal(&mut out).ok();
        out
    }

    fn markdown(&self) -> String {
        let mut out = format!("## uplevel: {}\n\n{}.\n", self.verdict, Self::tally(&self.runs));
        for pair in &self.pairs {
            out += &format!(
                "\n### {}\n\n{}.\n",
                markdown::cell(&pair.versions()),
                Self::tally(self.runs_of(pair))
            );
            out.extend(self.assurance(pair).map(|line| format!("\n{line}\n")));
            let row = |rate: &Rate| {
                [
                    format!("{}: {}", rate.grade(), rate.subject()),
                    rate.frequency(),
                    rate.message.clone(),
                    rate.culprits(),
                    rate.showing(),
                ]
            };
            if let Some(first) = pair.rates.first() {
                out += &format!(
                    "\n{}",
                    markdown::table(
                        ["Finding", "Rate", "Actual", "Cause", "Seen with"],
                        pair.rates.iter().map(row)
                    )
                );
                out.extend(first.command.as_ref().map(|command| {
                    format!("\nTo reproduce the first:\n\n{}", markdown::block(command))
                }));
            }
        }
        out += &markdown::doubts(&self.doubts);
        if !self.modelled.is_empty() {
            out +=
                &format!("\nModelled: {}. {MODELLED}\n", markdown::cell(&self.modelled.join(", ")));
        }
        out
    }

    fn annotations(&self) -> Vec<String> {
        let rates =
            self.pairs.iter().flat_map(|pair| pair.rates.iter().map(move |rate| (pair, rate)));
        let each = rates.filter(|(_, rate)| !rate.waived).map(|(pair, rate)| {
            github::command(
                rate.grade(),
                &format!("{}: {}", pair.versions(), rate.rule),
                &rate.account(),
            )
        });
        each.chain(github::doubts(self.verdict, &self.doubts)).collect()
    }
}
