//! summary.md, which is also a GitHub job's summary.

use std::fmt::Write;

use super::{Report, summary, text};

/// A cluster's text in a table cell, with nothing in it that Markdown or HTML would obey.
fn cell(words: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '|' | '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' | '@' | '#'
        | ':' => format!("&#{};", u32::from(c)),
        _ => c.to_string(),
    };
    text::plain(words, 400).chars().map(escape).collect()
}

/// The fence is longer than any run of backticks inside it.
fn block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", console::strip_ansi_codes(text).trim())
}

pub fn render(report: &Report) -> String {
    let mut out = format!("## uplevel: {}\n\n{}", report.verdict, block(&summary(report)));
    for suite in &report.suites {
        writeln!(out, "\n| {} | Verdict | Seconds | Why |\n|---|---|--:|---|", cell(&suite.name))
            .ok();
        for step in &suite.steps {
            let verdict = format!("{:?}", step.verdict).to_lowercase();
            writeln!(
                out,
                "| {} | {verdict} | {:.1} | {} |",
                cell(&step.name),
                step.seconds,
                cell(&step.message)
            )
            .ok();
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_s_text_stays_text() {
        assert_eq!(cell("a|b\n<img> [x](y)"), "a&#124;b &#60;img&#62; &#91;x&#93;(y)");
        assert_eq!(block("````\n# no"), "`````text\n````\n# no\n`````\n");
    }
}
