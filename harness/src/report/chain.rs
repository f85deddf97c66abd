//! A chain as every report shows it: its links without what was just said, and what to do.

use std::fmt::Write;

use indexmap::IndexMap;

use super::commands;
use crate::{
    analysis::{Report, Reported, plain},
    diagnose::Link,
    model::ObjectRef,
};

/// The most remedies under one chain.
const MOST_REMEDIES: usize = 5;
/// A part of a link's text that is shorter than this may be in a finding's line by chance.
const SHORTEST_REPEAT: usize = 24;

/// A link, with what it has to add to the lines above its chain.
pub struct ShownLink<'a> {
    pub object: &'a ObjectRef,
    pub depth: usize,
    pub says: String,
}

/// A chain, ready to be shown beneath the lines of its findings.
pub struct ShownChain<'a> {
    pub finding: &'a Reported,
    pub links: Vec<ShownLink<'a>>,
    /// Each remedy once, with the first object that it is for.
    remedies: IndexMap<String, &'a ObjectRef>,
    /// Whether it is one link, which those lines name and have said all of.
    adds_nothing: bool,
}

/// Whether a finding's line has this object as its subject.
fn is_about(line: &str, object: &ObjectRef) -> bool {
    line.contains(&format!("[{}] {object}: ", object.cluster))
}

/// A link's text without the parts that one of the lines holds in full.
fn unsaid(link: &Link, lines: &[String]) -> String {
    let says = plain(&link.says, usize::MAX);
    // A cause keeps its evidence, even where a long message about another object quotes it.
    let relevant = |line: &&String| link.depth == 0 || is_about(line, &link.object);
    let said = |part: &str| lines.iter().filter(relevant).any(|line| line.contains(part));
    let is_repeat = |part: &str| part.len() >= SHORTEST_REPEAT && said(part);
    if is_repeat(&says) || said(&format!("{}: {says}", link.object)) {
        return String::new();
    }
    let parts = says.split("; ").filter(|part| !is_repeat(part)).map(|part| {
        // `Degraded=True (Reason): message` keeps its start where only the message was quoted.
        let repeat = part.match_indices(": ").find(|(at, _)| is_repeat(&part[at + 2..]));
        repeat.map_or(part, |(at, _)| &part[..at])
    });
    parts.collect::<Vec<_>>().join("; ")
}

impl<'a> ShownChain<'a> {
    /// `lines` are the findings' lines, as they are shown just above.
    pub fn new(finding: &'a Reported, lines: &[String]) -> Self {
        let shown = |link: &'a Link| ShownLink {
            object: &link.object,
            depth: link.depth,
            says: unsaid(link, lines),
        };
        let links: Vec<_> = finding.chain.iter().map(shown).collect();
        let is_named = |object| lines.iter().any(|line| is_about(line, object));
        let adds_nothing =
            matches!(&links[..], [only] if only.says.is_empty() && is_named(only.object));
        Self { finding, links, remedies: IndexMap::new(), adds_nothing }.with_remedies_of([finding])
    }

    /// Adds the remedies of other findings that have the same cause.
    pub fn with_remedies_of(mut self, findings: impl IntoIterator<Item = &'a Reported>) -> Self {
        for link in findings.into_iter().flat_map(|finding| &finding.chain) {
            if let Some(remedy) = link.remedy.as_ref().filter(|remedy| !remedy.trim().is_empty()) {
                self.remedies.entry(plain(remedy, 700)).or_insert(&link.object);
            }
        }
        self
    }

    /// What to do. Each remedy names its object if there is more than one.
    pub fn remedies(&self) -> impl Iterator<Item = String> {
        self.remedies.iter().take(MOST_REMEDIES).map(|(remedy, object)| match self.remedies.len() {
            1 => remedy.clone(),
            _ => format!("{}: {remedy}", plain(&object.to_string(), 300)),
        })
    }

    /// The chain, one link a line, with what to do and where to look next.
    pub fn text(&self, report: &Report, indent: &str) -> String {
        /// The most links that are printed.
        const MOST_LINKS: usize = 16;
        let mut text = String::new();
        for ShownLink { object, depth, says } in
            self.links.iter().take(MOST_LINKS).filter(|_| !self.adds_nothing)
        {
            let arrow = depth.checked_sub(1).map(|above| format!("{}└ ", "  ".repeat(above)));
            let colon = if says.is_empty() { "" } else { ": " };
            let line = plain(&format!("[{}] {object}{colon}{says}", object.cluster), 700);
            writeln!(text, "{indent}{}{line}", arrow.unwrap_or_default()).ok();
        }
        if let Some(rest) = self.links.len().checked_sub(MOST_LINKS).filter(|rest| *rest > 0) {
            writeln!(text, "{indent}… and {rest} more, in result.json").ok();
        }
        for remedy in self.remedies() {
            writeln!(text, "{indent}what to do: {remedy}").ok();
        }
        if let Some((cluster, command)) = commands::next_look(self.finding, report) {
            writeln!(text, "{indent}look further, on {cluster}: {command}").ok();
        }
        text
    }
}
