//! Findings as plain text, for the terminal and for JUnit.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;

use crate::{
    analysis::{
        Report, Reported, plain,
        text::{defuse, is_unsafe},
    },
    model::{ClusterName, ObjectRef},
    rules::Severity,
};

/// Makes text safe to print. It keeps lines and colours, and nothing else that a terminal or a CI
/// runner would obey.
pub fn inert(text: &str) -> String {
    let line = |line: &str| {
        let colour = |rest: &str| {
            let codes = rest
                .strip_prefix("\x1b[")
                .map(|codes| codes.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
            codes.is_some_and(|end| end.starts_with('m')) && console::colors_enabled()
        };
        let shown = line
            .char_indices()
            .map(|(at, c)| if is_unsafe(c) && !colour(&line[at..]) { ' ' } else { c });
        let line = defuse(&shown.collect::<String>());
        if line.trim_start().starts_with("::") { format!("> {line}") } else { line }
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// An enum's variant, as people read it.
pub fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// `4.18.0 → 4.19.5`, or as much of that as is known.
pub fn versions(from: &Option<String>, to: &Option<String>) -> String {
    match (from, to) {
        (Some(from), Some(to)) if from != to => plain(&format!("{from} → {to}"), 200),
        (_, to) => plain(to.as_deref().unwrap_or("no version"), 200),
    }
}

/// How a finding counts.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Error,
    Warning,
    Waived,
}

impl Grade {
    pub fn of(severity: Severity, waived: bool) -> Self {
        match severity {
            _ if waived => Self::Waived,
            Severity::Error => Self::Error,
            Severity::Warning => Self::Warning,
        }
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&word(self))
    }
}

pub fn grade(finding: &Reported) -> Grade {
    Grade::of(finding.severity, finding.waived.is_some())
}

/// What a finding that is `preexisting` came before.
#[derive(Clone, Copy)]
pub enum Outset {
    FirstStep,
    /// A capture or a watch has no steps.
    Upgrade,
}

impl Outset {
    pub fn of(report: &Report) -> Self {
        if report.suites.is_empty() { Self::Upgrade } else { Self::FirstStep }
    }
}

/// A finding on one line: its rule, cluster, subject and message.
pub fn headline(finding: &Reported, outset: Outset) -> String {
    let subject = finding.chain.first().filter(|_| finding.rule.0 != crate::rules::RuleName::STEP);
    let subject = subject
        .map_or(format!("\"{}\"", finding.step.as_deref().unwrap_or_default()), |link| {
            link.object.to_string()
        });
    let line = format!("{} [{}] {subject}: {}", finding.rule, finding.cluster, finding.message);
    let already = match outset {
        _ if !finding.preexisting => "",
        Outset::FirstStep => " (already so before the first step)",
        Outset::Upgrade => " (already so before the upgrade)",
    };
    let waived = finding.waived.as_ref().map(|reason| format!(" (waived: {})", plain(reason, 300)));
    plain(&line, 700) + already + &waived.unwrap_or_default()
}

/// The clusters that the findings and their chains are in.
pub fn involved_clusters(report: &Report) -> BTreeSet<&ClusterName> {
    let chained = report.chained().into_iter().map(|object| &object.cluster);
    chained.chain(report.findings.iter().map(|finding| &finding.cluster)).collect()
}

/// The parts with semicolons between them, if there are any.
pub fn joined(parts: impl Iterator<Item = String>) -> Option<String> {
    parts.reduce(|line, part| format!("{line}; {part}"))
}

/// The objects' names on one line.
pub fn list(objects: &[ObjectRef]) -> String {
    plain(&objects.iter().map(ObjectRef::to_string).collect::<Vec<_>>().join(", "), 700)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_line_is_a_command() {
        let printed =
            super::inert("a\r::error::b\n  ::stop-commands::c\n\x1b]0;d\x07 ##[group]\u{202e}");
        assert_eq!(printed, "a ::error::b\n>   ::stop-commands::c\n ]0;d  ## [group] ");
    }
}
