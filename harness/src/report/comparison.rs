//! The formats of a comparison.

use std::{io, path::Path};

use console::style;
use maud::{Markup, html};
use quick_junit::{SerializeError, TestCaseStatus, TestSuite};

use super::{
    files::{Reports, write_files},
    github,
    html::parts::{doubts, headings, page},
    junit::{self, UniqueNames},
    markdown, summary,
    text::{Grade, word},
};
use crate::{
    analysis::{
        Verdict,
        compare::{Comparison, Difference},
        plain,
    },
    model::HumanDuration,
};

/// The most differences under one heading, but in result.json and on the page.
const MOST_LISTED: usize = 20;

fn sections(comparison: &Comparison) -> impl Iterator<Item = (&'static str, &[Difference])> {
    let Comparison { regressions, improvements, undecided, .. } = comparison;
    let all = [("Worse", &**regressions), ("Could be chance", undecided), ("Better", improvements)];
    all.into_iter().filter(|(_, differences)| !differences.is_empty())
}

fn headline(comparison: &Comparison) -> &'static str {
    match comparison.verdict {
        Verdict::Passed => "NEW is no worse than BASE",
        Verdict::Failed => "NEW is worse than BASE",
        Verdict::Inconclusive | Verdict::Interrupted => "NEW may be worse than BASE",
    }
}

/// What each side holds.
fn sides(comparison: &Comparison) -> [String; 2] {
    [("BASE", &comparison.base), ("NEW", &comparison.new)].map(|(name, side)| {
        let runs = if side.runs == 1 { "1 run".into() } else { format!("{} runs", side.runs) };
        plain(&format!("{name} is {}: {runs}, of which {} failed.", side.path, side.failed), 400)
    })
}

fn p_value(difference: &Difference) -> Option<String> {
    difference.p.map(|p| if p < 0.0001 { "p < 0.0001".into() } else { format!("p = {p:.4}") })
}

fn line(difference: &Difference) -> String {
    format!(
        "{}{}",
        difference.message,
        p_value(difference).map(|p| format!(" [{p}]")).unwrap_or_default()
    )
}

fn rest(differences: &[Difference]) -> Option<String> {
    (differences.len() > MOST_LISTED)
        .then(|| format!("… and {} more, in result.json", differences.len() - MOST_LISTED))
}

/// A dot for each run, on one scale for both sides.
fn dots(difference: &Difference) -> Markup {
    let longest = difference.base.iter().chain(&difference.new).copied().fold(0.0, f64::max);
    html! {
        @for (name, values) in [("BASE", &difference.base), ("NEW", &difference.new)] {
            @if !values.is_empty() {
                div.dots { span.dim { (name) } div {
                    @for value in values { i style=(format!("left:{:.1}%", value * 100.0 / longest)) title=(HumanDuration::about(*value)) {} }
                } }
            }
        }
    }
}

fn render_page(comparison: &Comparison) -> String {
    let body = html! {
        (doubts(&comparison.doubts))
        @for (heading, differences) in sections(comparison) {
            h2 { (heading) " " span.dim { (differences.len()) } }
            table.differences {
                (headings(&["Kind", "Subject", "Difference", "Runs"]))
                @for one in differences {
                    tr {
                        td { (word(one.kind)) }
                        td { code { (one.subject) } }
                        td { (one.message) }
                        td { (dots(one)) span.dim { (p_value(one).unwrap_or_default()) } }
                    }
                }
            }
        }
        @if sections(comparison).next().is_none() { p { "No difference was found." } }
        h2 { "How they were compared" }
        ul { @for note in &comparison.notes { li { (plain(note, 700)) } } }
    };
    page(comparison.verdict, headline(comparison), &[sides(comparison).join(" ")], body, None)
}

/// A case that fails for each regression, and one that passes for each kind that has none.
fn render_junit(comparison: &Comparison) -> Result<String, SerializeError> {
    let mut cases = TestSuite::new("uplevel compare");
    let mut names = UniqueNames::default();
    for kind in &comparison.compared {
        let class = format!("compare {}", word(kind));
        let mut own = comparison.regressions.iter().filter(|one| one.kind == *kind).peekable();
        if own.peek().is_none() {
            let name = format!("no {} regression", word(kind));
            cases.add_test_case(junit::case(
                &class,
                &name,
                TestCaseStatus::success(),
                "",
                String::new(),
            ));
        }
        cases.add_test_cases(own.map(|one| {
            let name = names.unique(&format!("{}: {}", word(kind), one.subject));
            junit::case(&class, &name, junit::failure(), &one.message, line(one))
        }));
    }
    cases.add_test_case(junit::completeness_case(
        "the runs could be compared",
        comparison.verdict,
        &comparison.doubts,
    ));
    let mut document = quick_junit::Report::new("uplevel");
    document.add_test_suite(cases).to_string()
}

impl Reports for Comparison {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let junit = render_junit(self).map_err(io::Error::other)?;
        write_files(
            folder,
            self,
            [
                ("summary.md", self.markdown()),
                ("junit.xml", junit),
                ("report.html", render_page(self)),
            ],
        )
    }

    fn summary(&self) -> String {
        let mut lines = Vec::from(sides(self));
        lines.extend(self.notes.iter().map(|note| plain(note, 700)));
        for (heading, differences) in sections(self) {
            lines.push(format!("\n{}", style(heading).bold()));
            lines.extend(
                differences
                    .iter()
                    .take(MOST_LISTED)
                    .map(|one| format!("  {:<11}{}", word(one.kind), line(one))),
            );
            lines.extend(rest(differences));
        }
        let unknown = style("unknown").yellow().bold();
        lines.extend(
            self.doubts
                .iter()
                .take(MOST_LISTED)
                .map(|doubt| format!("{unknown}: {}", plain(doubt, 700))),
        );
        format!("{}\n\n{}: {}", lines.join("\n"), summary::banner(self.verdict), headline(self))
    }

    fn markdown(&self) -> String {
        let mut out = format!(
            "## uplevel compare: {}\n\n{}. {}\n",
            self.verdict,
            headline(self),
            markdown::cell(&sides(self).join(" "))
        );
        for (heading, differences) in sections(self) {
            let rows = differences
                .iter()
                .take(MOST_LISTED)
                .map(|one| [word(one.kind), one.subject.clone(), line(one)]);
            out += &format!(
                "\n### {heading}\n\n{}",
                markdown::table(["Kind", "Subject", "Difference"], rows)
            );
            out.extend(rest(differences).map(|rest| format!("\n{rest}\n")));
        }
        out += &markdown::doubts(&self.doubts);
        out.extend(self.notes.iter().map(|note| format!("\n{}\n", markdown::cell(note))));
        out
    }

    fn annotations(&self) -> Vec<String> {
        let each = self.regressions.iter().take(MOST_LISTED);
        let each = each.map(|one| {
            github::command(
                Grade::Error,
                &format!("worse than the baseline: {}", one.subject),
                &line(one),
            )
        });
        each.chain(github::doubts(self.verdict, &self.doubts)).collect()
    }
}
