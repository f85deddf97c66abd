//! Findings as plain text, for the terminal and for JUnit.

use std::fmt::Write;

use super::{Report, Reported};
use crate::{
    model::{ObjectRef, kinds},
    rules::Severity,
};

/// A cluster's text on one line, with nothing in it that a terminal would obey.
pub fn plain(text: &str, most: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    // GitHub's runner obeys `##[…]` anywhere in a line.
    let line = words.collect::<Vec<_>>().join(" ").replace("##[", "## [");
    match line.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}

pub fn grade(finding: &Reported) -> &'static str {
    match (finding.waived.is_some(), finding.severity) {
        (true, _) => "waived",
        (_, Severity::Error) => "error",
        (_, Severity::Warning) => "warning",
    }
}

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

/// The command that shows more of an object.
fn look_further(object: &ObjectRef, tool: &str) -> String {
    let scope = if object.namespace.is_empty() {
        String::new()
    } else {
        format!(" -n {}", object.namespace)
    };
    let ambiguous = object.kind == kinds::MACHINE
        || object.kind == kinds::MACHINE_SET
        || !kinds::RECORDED.contains(&object.kind);
    let group = if ambiguous && !object.kind.group.is_empty() {
        format!(".{}", object.kind.group)
    } else {
        String::new()
    };
    let resource = format!("{}{group}", object.kind.kind.to_lowercase());
    match object.name.as_str() {
        "*" => format!("{tool} get {resource}{scope}"),
        name if object.kind == kinds::POD => {
            format!("{tool} logs {name}{scope} --all-containers --previous")
        }
        name => format!("{tool} describe {resource} {name}{scope}"),
    }
}

/// The chain, one link a line, and where to look next.
pub fn chain(finding: &Reported, report: &Report, indent: &str) -> String {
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
    if let Some(cause) = finding.blame.first().filter(|cause| cause.kind != kinds::BACKEND) {
        let plain_kubernetes =
            report.clusters.iter().any(|one| one.name == cause.cluster && one.plain);
        let tool = if plain_kubernetes { "kubectl" } else { "oc" };
        writeln!(
            text,
            "{indent}look further, on {}: {}",
            cause.cluster,
            plain(&look_further(cause, tool), 400)
        )
        .ok();
    }
    text
}

pub fn list(objects: &[ObjectRef]) -> String {
    plain(&objects.iter().map(ObjectRef::to_string).collect::<Vec<_>>().join(", "), 700)
}
