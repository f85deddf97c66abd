//! Refuses a variable that nothing reads, since it is a misspelling of one that something does.

use std::collections::BTreeSet;

use super::{
    FileKind, Problem, Problems, catalog::STRICT, decode::plain_value, document::Document,
    node::Node, vars::var_text,
};
use crate::{
    journal::Vars,
    model::{misspelling_of, unknown},
};

/// Whether one of these files has `${name}` or `vars.name` in it.
fn is_read<'a>(name: &str, mut documents: impl Iterator<Item = &'a Document>) -> bool {
    let reads = format!(r#"(\$\{{|vars(\.\??|\[\??["'])){}\b"#, regex::escape(name));
    regex::Regex::new(&reads).is_ok_and(|reads| documents.any(|one| reads.is_match(&one.file.text)))
}

/// The keys under a file's `vars`.
fn declared(document: &Document) -> impl Iterator<Item = (&str, &Node)> {
    let entries = document.root.get("vars").map_or(&[][..], Node::entries);
    entries.iter().filter_map(|(key, _)| Some((key.text()?, key)))
}

/// Notes each variable that one of the user's files sets, and that is neither among `known` nor
/// read by any of those files.
pub(super) fn check_declared(known: &Vars, documents: &[&Document], problems: &mut Problems) {
    let own = documents.iter().filter(|document| document.file.path.is_some());
    if own.clone().all(|document| declared(document).next().is_none()) {
        return;
    }
    let mut valid: BTreeSet<_> = known.keys().map(String::as_str).collect();
    // A file that lists exceptions must also work in the runs that do not ask for the set.
    let strict = problems.note(FileKind::Rules.built_in_set(STRICT)).unwrap_or_default();
    valid.extend(strict.iter().flat_map(declared).map(|(name, _)| name));
    let all = documents.iter().flat_map(|document| declared(document)).map(|(name, _)| name);
    valid.extend(all.filter(|name| is_read(name, documents.iter().copied())));
    for document in own {
        for (name, key) in declared(document).filter(|(name, _)| !valid.contains(name)) {
            // A suite declares its variables, and may have left one over.
            let harmless = if FileKind::Suite.is_kind_of(document) {
                misspelling_of(name, valid.iter().copied()).is_none()
            } else {
                is_read(name, other_suites(documents).iter())
            };
            if !harmless {
                problems
                    .push(document.problem(key, unknown("variable", name, valid.iter().copied())));
            }
        }
    }
}

/// The suites that a profile could be run with: those that it lists, and those that have a name.
fn other_suites(documents: &[&Document]) -> Vec<Document> {
    let listed = documents.iter().flat_map(|document| {
        let places = [Some(&document.root), document.root.get("matrix")].into_iter().flatten();
        let nodes = places.flat_map(|place| place.list("suites"));
        nodes.filter_map(|node| FileKind::Suite.open(node.text()?, Some((document, node))).ok())
    });
    let named = FileKind::Suite.names().into_iter();
    let named = named.filter_map(|name| FileKind::Suite.open(&name, None).ok());
    let suites: Vec<_> = listed.chain(named).flatten().collect();
    [super::suite::included(&suites), suites].concat()
}

/// Moves a problem with a variable's value from a built-in rule, which only uses the value, to where
/// the user gave it.
pub(super) fn trace_value(problem: &Problem, vars: &Vars, users: &[&Document]) -> Option<Problem> {
    let name = problem.substituted_variable()?;
    let value = var_text(vars, name)?;
    let given = users.iter().rev().find_map(|document| {
        let node = document.root.get("vars")?.get(name)?;
        (node.text()? == value).then(|| document.problem(node, problem.message()))
    });
    given.or_else(|| Some(Problem::new(format!("{name}={value}: {}", problem.message()))))
}

/// Applies `--set`. A key must be declared or read somewhere.
pub(super) fn apply_settings<'a>(
    vars: &mut Vars,
    settings: &[(String, String)],
    documents: impl Iterator<Item = &'a Document> + Clone,
) -> Result<(), Problem> {
    for (key, value) in settings {
        if !vars.contains_key(key) && !is_read(key, documents.clone()) {
            let why = unknown("variable", key, vars.keys().map(String::as_str));
            return Err(Problem::new(format!("--set {key}={value}: {why}")));
        }
        // What was declared as text stays text, whatever it looks like.
        let default = vars.get(key).and_then(|default| default.as_str());
        let textual = default.is_some_and(|default| !default.is_empty());
        vars.insert(key.clone(), if textual { value.as_str().into() } else { plain_value(value) });
    }
    Ok(())
}
