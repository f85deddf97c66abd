//! summary.md: a bug report ready to paste, which is also a GitHub job's summary.

use std::fmt::Write;

use super::{
    basis,
    causes::{Cause, causes, fold, repeats},
    outline::Outline,
    summary::{self, Caveat},
    text,
};
use crate::analysis::{Report, plain};

/// The most items in any list, since trackers limit the length of a report.
const MOST_ITEMS: usize = 10;

/// A cluster's text in a line or a table's cell, with nothing in it that Markdown or HTML would obey.
pub(super) fn cell(words: &str) -> String {
    // A backslash keeps the source readable; an entity also stops mentions, emoji and bare links.
    let escape = |c: char| match c {
        '|' | '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' | '#' => format!("\\{c}"),
        '&' | '<' | '>' => format!("&#{};", u32::from(c)),
        '@' => "@&#8203;".into(),
        _ => c.to_string(),
    };
    let line: String = plain(words, 700).chars().map(escape).collect();
    line.replace("://", "&#58;//").replace("::", "&#58;&#58;")
}

/// A code block, whose fence is longer than any run of backticks inside it.
pub(super) fn block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text::inert(&console::strip_ansi_codes(text)).trim())
}

/// A table with every cell escaped.
pub(super) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line =
        |cells: [String; N]| format!("| {} |\n", cells.map(|words| cell(&words)).join(" | "));
    let rows: String = rows.into_iter().map(line).collect();
    format!("{}{}|\n{rows}", line(headings.map(str::to_owned)), "|---".repeat(N))
}

/// The section on what could not be judged, if there is anything.
pub(super) fn doubts(doubts: &[String]) -> String {
    let items: String = doubts
        .iter()
        .take(MOST_ITEMS)
        .map(|doubt| format!("- Unknown: {}\n", cell(doubt)))
        .collect();
    if doubts.is_empty() {
        items
    } else {
        format!("\n### What could not be judged\n\n{items}{}", rest(doubts.len()))
    }
}

/// Says how many items of a list were left out, if any were.
fn rest(count: usize) -> String {
    if count > MOST_ITEMS {
        format!("\n… and {} more, in result.json.\n", count - MOST_ITEMS)
    } else {
        String::new()
    }
}

/// Writes the section on one cause.
fn cause(cause: &Cause, report: &Report, out: &mut String) -> std::fmt::Result {
    writeln!(out, "\n### {}: {}", text::grade(cause.gravest()), cell(&cause.title()))?;
    let symptoms = cause.symptoms();
    for (finding, count) in symptoms.iter().take(MOST_ITEMS) {
        writeln!(out, "\n- **Expected:** {}", cell(&report.expected(finding)))?;
        writeln!(
            out,
            "- **Actual**, at {}: {}{}",
            finding.at.format("%FT%TZ"),
            cell(&text::headline(finding)),
            repeats(*count)
        )?;
    }
    write!(
        out,
        "{}\n**Cause:**\n\n{}",
        rest(symptoms.len()),
        block(&text::chain(cause.fullest(), report, ""))
    )?;
    cause.alike().iter().try_for_each(|alike| writeln!(out, "\n{}", cell(alike)))
}

/// Writes every section.
fn body(report: &Report, out: &mut String) -> std::fmt::Result {
    let clusters = report.clusters.iter().map(|one| [one.name.to_string(), one.outline()]);
    writeln!(
        out,
        "## uplevel: {}\n\n### Versions\n\n{}",
        report.verdict,
        table(["Cluster", "Last seen"], clusters)
    )?;
    let started = report.started.format("%FT%TZ");
    let provider = text::word(report.provider);
    writeln!(
        out,
        "Recorded from {started} by uplevel {}; provider: {provider}.",
        cell(&report.uplevel)
    )?;
    let causes = fold(causes(&report.findings));
    causes.iter().take(MOST_ITEMS).try_for_each(|one| cause(one, report, out))?;
    write!(out, "{}{}", rest(causes.len()), doubts(&report.doubts))?;
    if let Some(command) = &report.command {
        write!(out, "\n### Steps to reproduce\n\n{}", block(command))?;
    }
    for suite in &report.suites {
        let rows = suite.steps.iter().map(|step| {
            [
                step.name.clone(),
                text::word(step.verdict),
                format!("{:.1}", step.seconds),
                step.message.clone(),
            ]
        });
        write!(out, "\n{}", table([&suite.name, "Verdict", "Seconds", "Why"], rows))?;
    }
    writeln!(out, "\n### Also\n\n- Rules: {}", summary::outcomes(&report.rules))?;
    for (label, text) in basis::lines(report) {
        writeln!(out, "- {}: {}", capitalised(label), cell(&text))?;
    }
    report
        .backends
        .iter()
        .try_for_each(|backend| writeln!(out, "- Probe {}", cell(&backend.outline())))?;
    summary::caveats(report).iter().try_for_each(|Caveat { label, text }| match label {
        None => writeln!(out, "- {text}"),
        Some(label) => writeln!(out, "- {}: {}", capitalised(label), cell(text)),
    })
}

fn capitalised(label: &str) -> String {
    label[..1].to_uppercase() + &label[1..]
}

/// The text of summary.md.
pub fn render(report: &Report) -> String {
    let mut out = String::new();
    // Writing to a string cannot fail.
    body(report, &mut out).ok();
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_s_text_stays_text() {
        assert_eq!(cell("a|b\n<img> [x](y)"), r"a\|b &#60;img&#62; \[x\](y)");
        assert_eq!(block("````\n# no"), "`````text\n````\n# no\n`````\n");
    }
}
