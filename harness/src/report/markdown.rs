//! summary.md: a bug report ready to paste, which is also a GitHub job's summary.

use std::fmt::Write;

use super::{
    basis,
    causes::{Cause, causes, fold, repeats},
    outline::Outline,
    requests,
    status::{self, Room},
    summary::{self, Caveat},
    text::{self, Outset},
    timing, versions,
};
use crate::{
    analysis::{Report, attachments::Attachment, plain, status::Table},
    journal::StepId,
};

/// The most items in any list, since trackers limit the length of a report.
const MOST_ITEMS: usize = 10;
/// The most requests that are listed.
const MOST_REQUESTS: usize = 30;
/// The most clusters whose state is shown.
const MOST_CLUSTERS: usize = 3;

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

/// A table in a code block, from which a pullspec can be copied as it is.
fn listing(table: &Table) -> String {
    block(&status::table(table, Room::FILE))
}

fn link(file: &Attachment, words: &str) -> String {
    format!("[{}]({})", cell(words), file.href)
}

/// A list's item with links to some files.
fn files_item(label: &str, files: &[Attachment]) -> String {
    let links: Vec<_> = files.iter().map(|file| link(file, file.file_name())).collect();
    format!("- {}: {}\n", cell(label), links.join(", "))
}

/// Writes the section on one cause.
fn cause(cause: &Cause, report: &Report, out: &mut String) -> std::fmt::Result {
    writeln!(out, "\n### {}: {}", text::grade(cause.gravest()), cell(&cause.title()))?;
    let symptoms = cause.symptoms();
    let mut lines = Vec::new();
    for (finding, count) in symptoms.iter().take(MOST_ITEMS) {
        let line = plain(&text::headline(finding, Outset::of(report)), 700);
        let at = finding.at.format("%FT%TZ");
        writeln!(out, "\n- **Expected:** {}", cell(&report.expected(finding)))?;
        writeln!(out, "- **Actual**, at {at}: {}{}", cell(&line), repeats(*count))?;
        lines.push(line);
    }
    write!(out, "{}", rest(symptoms.len()))?;
    let chain = cause.chain(&lines);
    if let Some(text) = Some(chain.text(report, "")).filter(|text| !text.is_empty()) {
        write!(out, "\n**Cause:**\n\n{}", block(&text))?;
    }
    // Causes are at a chain's end, and their evidence matters most.
    let saved = chain.links.iter().rev().filter_map(|link| {
        Some(files_item(&link.object.to_string(), report.attachments.evidence.get(link.object)?))
    });
    if let Some(items) = saved.take(MOST_ITEMS).reduce(|items, item| items + &item) {
        write!(out, "\n**Evidence:**\n\n{items}")?;
    }
    cause.alike().iter().try_for_each(|alike| writeln!(out, "\n{}", cell(alike)))
}

/// Writes the clusters' tables, beginning with the clusters that the findings are in.
fn state(report: &Report, out: &mut String) -> std::fmt::Result {
    let involved = text::involved_clusters(report);
    let mut clusters: Vec<_> = report.status.iter().collect();
    clusters.sort_by_key(|cluster| !involved.contains(&cluster.name));
    if !clusters.is_empty() {
        writeln!(out, "\n### State when last seen")?;
    }
    for cluster in clusters.iter().take(MOST_CLUSTERS) {
        let listings = cluster.listings.iter().filter(|_| involved.contains(&cluster.name));
        let listings: String = listings.map(|one| status::table(one, Room::FILE) + "\n").collect();
        write!(out, "\n{}", block(&(status::cluster(cluster, Room::FILE) + &listings)))?;
    }
    if clusters.len() > MOST_CLUSTERS {
        writeln!(out, "\n… and {} more clusters, in report.html.", clusters.len() - MOST_CLUSTERS)?;
    }
    Ok(())
}

/// Writes the links to the run's other files, if it has any.
fn files(report: &Report, out: &mut String) -> std::fmt::Result {
    let files = &report.attachments;
    let evidence = files.evidence_folder.iter().map(|folder| {
        format!("- The objects, events and logs along the chains: {}\n", link(folder, "evidence/"))
    });
    let output = report.steps().enumerate().filter_map(|(index, step)| {
        let label = format!("The output of \"{}\"", step.name);
        Some(files_item(&label, files.output.get(&StepId(index))?))
    });
    let logs = files.logs.iter().map(|log| format!("- A log: {}\n", link(log, &log.name)));
    let journal =
        files.journal.iter().map(|one| format!("- Every change: {}\n", link(one, &one.name)));
    let items: String = evidence.chain(output).chain(logs).chain(journal).collect();
    if items.is_empty() { Ok(()) } else { write!(out, "\n### Files\n\n{items}") }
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
    let tables = [versions::platforms(report), versions::releases(report), versions::pools(report)];
    tables.iter().flatten().try_for_each(|one| writeln!(out, "{}", listing(one)))?;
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
    let requests = requests::script(report, MOST_REQUESTS);
    if report.command.is_some() || requests.is_some() {
        writeln!(out, "\n### Steps to reproduce")?;
    }
    report.command.iter().try_for_each(|command| write!(out, "\n{}", block(command)))?;
    if let Some(script) = requests {
        write!(out, "\nThe run made these requests:\n\n{}", block(&script))?;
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
    let slowest = timing::lines(report);
    if !slowest.is_empty() {
        write!(out, "\n### Where the time went\n\n{}", block(&slowest.join("\n")))?;
    }
    state(report, out)?;
    files(report, out)?;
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
