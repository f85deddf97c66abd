//! Findings as plain text, for the terminal and for JUnit.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::{
    analysis::{
        Report, Reported, plain,
        text::{defuse, is_unsafe},
    },
    model::{ObjectRef, kinds},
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

/// A finding on one line: its rule, cluster, subject and message.
pub fn headline(finding: &Reported) -> String {
    let subject = finding.chain.first().filter(|_| finding.rule.0 != crate::rules::RuleName::STEP);
    let subject = subject
        .map_or(format!("\"{}\"", finding.step.as_deref().unwrap_or_default()), |link| {
            link.object.to_string()
        });
    let mut line = format!("{} [{}] {subject}: {}", finding.rule, finding.cluster, finding.message);
    if finding.preexisting {
        line += " (already so before the first step)";
    }
    let waived = finding.waived.as_ref().map(|reason| format!(" (waived: {})", plain(reason, 300)));
    plain(&line, 700) + &waived.unwrap_or_default()
}

/// A word of a command, quoted for a shell. A capture can hold any name at all.
fn quoted(word: &str) -> String {
    shlex::try_quote(&plain(word, 253)).map(Into::into).unwrap_or_default()
}

/// The command that shows more of an object. `crashed` is a pod's container that has a previous log.
fn look_further(object: &ObjectRef, crashed: Option<&str>, tool: &str) -> String {
    let scope = if object.namespace.is_empty() {
        String::new()
    } else {
        format!(" -n {}", quoted(&object.namespace))
    };
    let ambiguous = object.kind == kinds::MACHINE
        || object.kind == kinds::MACHINE_SET
        || !kinds::RECORDED.contains(&object.kind);
    let group = if ambiguous && !object.kind.group.is_empty() {
        format!(".{}", object.kind.group)
    } else {
        String::new()
    };
    let resource = quoted(&format!("{}{group}", object.kind.kind.to_lowercase()));
    let name = quoted(&object.name);
    match crashed {
        _ if object.name == "*" => format!("{tool} get {resource}{scope}"),
        Some(container) => format!("{tool} logs {name}{scope} -c {} --previous", quoted(container)),
        None => format!("{tool} describe {resource} {name}{scope}"),
    }
}

/// The chain, one link a line, and where to look next.
pub fn chain(finding: &Reported, report: &Report, indent: &str) -> String {
    /// The most links that are printed.
    const MOST_LINKS: usize = 16;
    let mut text = String::new();
    for link in finding.chain.iter().take(MOST_LINKS) {
        let arrow = if link.depth == 0 {
            String::new()
        } else {
            format!("{}└ ", "  ".repeat(link.depth - 1))
        };
        let line = plain(&format!("[{}] {}: {}", link.object.cluster, link.object, link.says), 400);
        writeln!(text, "{indent}{arrow}{line}").ok();
    }
    if let Some(rest) = finding.chain.len().checked_sub(MOST_LINKS).filter(|rest| *rest > 0) {
        writeln!(text, "{indent}… and {rest} more, in result.json").ok();
    }
    if let Some((cluster, command)) = next_look(finding, report) {
        writeln!(text, "{indent}look further, on {cluster}: {command}").ok();
    }
    text
}

/// The cluster to look further on, and the command.
pub fn next_look(finding: &Reported, report: &Report) -> Option<(String, String)> {
    let cause = finding.blame.first().filter(|cause| cause.kind != kinds::BACKEND)?;
    let plain_kubernetes = report.clusters.iter().any(|one| one.name == cause.cluster && one.plain);
    let command = look_further(
        cause,
        finding.crashed.as_deref(),
        if plain_kubernetes { "kubectl" } else { "oc" },
    );
    Some((plain(cause.cluster.as_str(), 200), command))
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
