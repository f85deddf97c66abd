//! Finds every problem in a step or a rule, by mending each in a copy and reading on.

use super::{
    Problem, Problems,
    document::Document,
    node::{Content, Node},
    problem::Position,
};

const MOST_PROBLEMS: usize = 20;
const EXPRESSIONS: [&str; 16] = [
    "if", "that", "always", "when", "then", "progress", "since", "blame", "onCreate", "onChange",
    "onDelete", "atEnd", "message", "let", "save", "pattern",
];

/// Keys that cannot be left out, each with a value that will do.
const NEEDED: [(&str, &str); 2] = [("to", "4.19.0"), ("for", "Anything")];

/// Notes the problems. The result is of the mended copy, so that what follows can be checked too.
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
        let mended = place.and_then(|at| mend(node, at, problem.message(), ""));
        // Once something is left out, a complaint about the whole may be about just that.
        if !lossy || (mended.is_some() && !places.contains(&place)) {
            problems.push(problem);
        }
        places.push(place);
        lossy |= mended? != Mended::Renamed;
        if mended? == Mended::Undeclared {
            return None;
        }
        outcome = read(node);
    }
    outcome.ok()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mended {
    Renamed,
    LeftOut,
    /// A name went with it, so that its every use would seem a mistake.
    Undeclared,
}

fn mend(node: &mut Node, at: Position, why: &str, parent: &str) -> Option<Mended> {
    let text = |text: &str| Content::Scalar { text: text.to_owned(), plain: true };
    let entries = match &mut node.content {
        Content::Scalar { .. } => return None,
        Content::List(items) => {
            return items.iter_mut().find_map(|item| mend(item, at, why, parent));
        }
        Content::Map(entries) => entries,
    };
    let meant = why.split_once("did you mean `").and_then(|(_, rest)| rest.split('`').next());
    let meant = meant.filter(|meant| entries.iter().all(|(key, _)| key.text() != Some(meant)));
    for index in 0..entries.len() {
        let (key, value) = &mut entries[index];
        let name = key.text().unwrap_or_default().to_owned();
        let stray = key.position == at && why.starts_with("unknown key");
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
            _ => match mend(value, at, why, if parent == "with" { parent } else { &name }) {
                None => continue,
                mended => return mended,
            },
        }
        return Some(match () {
            () if stray && meant.is_some() => Mended::Renamed,
            () if parent == "with" => Mended::Undeclared,
            () => Mended::LeftOut,
        });
    }
    None
}
