//! A merged result for the terminal, Markdown and GitHub.

use std::{fmt::Write, io, path::Path};

use console::style;

use super::{
    junit, page,
    words::{self, MODELLED},
};
use crate::{
    analysis::{Merged, Verdict, merge::Rate, plain},
    report::{
        files::{Reports, write_files},
        github, markdown, summary,
    },
};

/// Writes the summary for the terminal.
fn terminal(merged: &Merged, out: &mut String) -> std::fmt::Result {
    /// The most doubts that are printed.
    const MOST_DOUBTS: usize = 10;
    for pair in &merged.pairs {
        writeln!(
            out,
            "{}  {}",
            style(words::versions(pair)).bold(),
            words::tally(merged.runs_of(pair))
        )?;
        for rate in &pair.rates {
            let grade = style(words::grade(rate)).bold();
            writeln!(
                out,
                "  {}: {}: {}",
                if rate.fails() { grade.red() } else { grade.yellow() },
                words::subject(rate),
                words::frequency(rate)
            )?;
            writeln!(out, "    blaming {}; {}", words::blame(rate), words::seen_with(rate))?;
            rate.command.iter().try_for_each(|command| writeln!(out, "    {command}"))?;
        }
        words::assurance(merged, pair).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    for doubt in merged.doubts.iter().take(MOST_DOUBTS) {
        writeln!(out, "{}: {}", style("unknown").yellow().bold(), plain(doubt, 700))?;
    }
    if merged.doubts.len() > MOST_DOUBTS {
        writeln!(out, "… and {} more, in result.json", merged.doubts.len() - MOST_DOUBTS)?;
    }
    if !merged.modelled.is_empty() {
        writeln!(out, "modelled {}\n         {MODELLED}", merged.modelled.join(", "))?;
    }
    write!(out, "\n{} ({})", summary::banner(merged.verdict), words::tally(&merged.runs))
}

impl Reports for Merged {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let junit = junit::render(self).map_err(io::Error::other)?;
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
        terminal(self, &mut out).ok();
        out
    }

    fn markdown(&self) -> String {
        let mut out = format!("## uplevel: {}\n\n{}.\n", self.verdict, words::tally(&self.runs));
        for pair in &self.pairs {
            out += &format!(
                "\n### {}\n\n{}.\n",
                markdown::cell(&words::versions(pair)),
                words::tally(self.runs_of(pair))
            );
            out.extend(words::assurance(self, pair).map(|line| format!("\n{line}\n")));
            let row = |rate: &Rate| {
                [
                    format!("{}: {}", words::grade(rate), words::subject(rate)),
                    words::frequency(rate),
                    rate.message.clone(),
                    words::blame(rate),
                    words::seen_with(rate),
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
                words::grade(rate),
                &format!("{}: {}", words::versions(pair), rate.rule),
                &words::account(rate),
            )
        });
        each.chain(github::doubts(self.verdict, &self.doubts)).collect()
    }
}
