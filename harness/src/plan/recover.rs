//! Finds every problem in a step or a rule, by correcting each in a copy and reading on.

use super::{
    Problem, Problems,
    document::Document,
    node::{Content, Node},
    problem::{Position, ProblemKind},
};

const MOST_PROBLEMS: usize = 20;
/// The keys whose values, or whose entries' values, are expressions.
const EXPRESSIONS: [&str; 24] = [
    "resetOn", "warnIf", "unwell", "says", "evidence", "remedy", "where", "ref", "if", "that",
    "always", "when", "then", "progress", "since", "blame", "onCreate", "onChange", "onDelete",
    "atEnd", "message", "let", "save", "pattern",
];

/// Keys that cannot be left out, each with a value that will do.
const NEEDED: [(&str, &str); 2] = [("to", "4.19.0"), ("for", "Anything")];

/// Runs `read` and notes its problems. The result is of the corrected copy, so that what follows can be checked too.
pub fn read_through<T>(
    document: &Document,
    node: &Node,
    problems: &mut Problems,
    mut read: impl FnMut(&Node) -> Result<T, Problem>,
) -> Option<T> {
    let mut outcome = read(node);
    let mut copy = None;
    let mut lossy = false;
    let mut places = Vec::new();
    for _ in 0..MOST_PROBLEMS {
        let Err(problem) = outcome else { break };
        let node = copy.get_or_insert_with(|| node.clone());
        let place = problem.position_in(&document.file.label);
        let corrected = place.and_then(|at| correct(node, at, problem.kind(), ""));
        // Once something is left out, a complaint about the whole may be about just that.
        if !lossy || (corrected.is_some() && !places.contains(&place)) {
            problems.push(problem);
        }
        places.push(place);
        lossy |= corrected? != Correction::Renamed;
        if corrected? == Correction::Undeclared {
            return None;
        }
        outcome = read(node);
    }
    outcome.ok()
}

/// What was done to the copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Correction {
    Renamed,
    LeftOut,
    /// A name went with it, so that its every use would seem a mistake.
    Undeclared,
}

/// Changes the entry at a position so that it no longer has the problem.
fn correct(node: &mut Node, at: Position, kind: &ProblemKind, parent: &str) -> Option<Correction> {
    let text = |text: &str| Content::Scalar { text: text.to_owned(), plain: true };
    let entries = match &mut node.content {
        Content::Scalar { .. } => return None,
        Content::List(items) => {
            return items.iter_mut().find_map(|item| correct(item, at, kind, parent));
        }
        Content::Map(entries) => entries,
    };
    let meant = if let ProblemKind::UnknownKey { meant } = kind { *meant } else { None };
    let meant = meant.filter(|meant| entries.iter().all(|(key, _)| key.text() != Some(meant)));
    for index in 0..entries.len() {
        let (key, value) = &mut entries[index];
        let name = key.text().unwrap_or_default().to_owned();
        let stray = key.position == at && matches!(kind, ProblemKind::UnknownKey { .. });
        let wrong = value.position == at && value.text().is_some();
        let expression =
            (EXPRESSIONS.contains(&&*name) || EXPRESSIONS.contains(&parent)).then_some("true");
        let filler = expression
            .or(NEEDED.iter().find(|(needed, _)| *needed == name).map(|(_, filler)| *filler));
        match (meant, filler) {
            (Some(meant), _) if stray => key.content = text(meant),
            (_, Some(filler)) if wrong && value.text() != Some(filler) => {
                value.content = text(filler)
            }
            _ if stray || wrong => drop(entries.remove(index)),
            _ => match correct(value, at, kind, if parent == "with" { parent } else { &name }) {
                None => continue,
                corrected => return corrected,
            },
        }
        return Some(match () {
            () if stray && meant.is_some() => Correction::Renamed,
            () if parent == "with" => Correction::Undeclared,
            () => Correction::LeftOut,
        });
    }
    None
}
