//! `include`: finding the other suite, and what its steps see.

use super::place::{MOST_STEPS, Place, written_steps};
use crate::{
    model::unknown,
    plan::{FileKind, Problem, document::Document, frame::Include, node::Node},
};

const MOST_INCLUDES: usize = 16;

/// The suites that these include, directly or not, each once. Planning reports those that fail to open.
pub fn included(suites: &[Document]) -> Vec<Document> {
    let mut all = suites.to_vec();
    let mut next = 0;
    while let Some(suite) = all.get(next).cloned().filter(|_| next < MOST_STEPS) {
        for node in written_steps(&suite.root).into_iter().filter_map(|step| step.get("include")) {
            let opened =
                FileKind::Suite.open(node.text().unwrap_or_default(), Some((&suite, node)));
            let new: Vec<_> = opened
                .into_iter()
                .flatten()
                .filter(|one| !all.iter().any(|known| known.same_file(one)))
                .collect();
            all.extend(new);
        }
        next += 1;
    }
    all.split_off(suites.len())
}

/// Opens the suite that an `include` names, unless that would go round in a circle.
pub(super) fn open(wanted: &str, step: &Node, place: &Place) -> Result<Vec<Document>, Problem> {
    let document = place.document;
    let node = step.toward(&["include"]);
    let own_name = document
        .file
        .path
        .as_ref()
        .and_then(|path| path.file_stem())
        .is_some_and(|stem| stem == wanted);
    let suites = FileKind::Suite.open(wanted, Some((document, node)));
    let suites = suites
        .or_else(|problem| if own_name { Ok(vec![document.clone()]) } else { Err(problem) })?;
    let trail: Vec<_> = place.includers.iter().chain([&document]).collect();
    if let Some(start) =
        trail.iter().position(|outer| suites.iter().any(|suite| suite.same_file(outer)))
    {
        let circle: Vec<_> = trail[start..]
            .iter()
            .chain(&trail[start..=start])
            .map(|one| &*one.file.label)
            .collect();
        return Err(document.problem(
            node,
            format!(
                "this suite ends up including itself ({}); break the circle",
                circle.join(" → ")
            ),
        ));
    }
    if trail.len() > MOST_INCLUDES {
        let why = format!("includes nest over {MOST_INCLUDES} levels here; flatten them");
        return Err(document.problem(node, why));
    }
    Ok(suites)
}

/// The place inside an included suite, with its parameters checked.
pub(super) fn enter<'a>(
    suite: &'a Document,
    step: &Node,
    outer: &Place<'a>,
) -> Result<Place<'a>, Problem> {
    let with = step.get("with");
    let include =
        Include { defaults: suite.vars()?, with: with.map(|with| outer.document.part(with)) };
    let mut place = Place { document: suite, ..outer.clone() };
    for (key, value) in with.map_or(&[][..], Node::entries) {
        let name = key.text().unwrap_or_default();
        let used = |part: Option<&Node>| {
            part.is_some_and(|part| part.uses(name) || part.mentions(&format!("vars.{name}")))
        };
        if !include.defaults.contains_key(name) && !used(Some(&suite.root)) {
            return Err(outer.document.problem(
                key,
                unknown("parameter", name, include.defaults.keys().map(String::as_str)),
            ));
        }
        if ["rules", "tune", "waivers", "health", "links"]
            .into_iter()
            .any(|part| used(suite.root.get(part)))
        {
            let why = format!(
                "that suite's rules use `{name}`, and rules hold for the whole run; set it under `vars`"
            );
            return Err(outer.document.problem(key, why));
        }
        if outer.context.late.iter().any(|late| value.uses(late)) {
            place.context.late.insert(name.to_owned());
        } else {
            place.context.late.remove(name);
        }
    }
    place.context.vars = include.enter(&outer.context.vars)?;
    place.frame = outer.frame.inside(include);
    place.includers.push(outer.document);
    Ok(place)
}
