//! Checks a step that uses a value which is saved only during the run, with a stand-in for that value.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Context, Problem, decode::plain_value, document::Document, node::Node};

/// Tried in turn, after the variable's own name, until one is of the type that its place wants.
const STAND_INS: [&str; 8] = ["1", "1m", "4.19.0", "true", "hub", "Node", "a/b", "http://a"];

/// Runs `read`, and again with another stand-in whenever it stumbles on a value that is not saved yet.
pub(super) fn with_stand_ins<T>(
    document: &Document,
    node: &Node,
    context: &Context,
    read: impl Fn(&Context) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let mut context = context.clone();
    let mut tried = BTreeMap::new();
    let mut first = None;
    loop {
        let problem = match read(&context) {
            Err(problem) => problem,
            done => return done,
        };
        let place = problem.position_in(&document.file.label).and_then(|at| node.at(at));
        let Some(name) =
            context.late.iter().find(|name| place.is_some_and(|place| place.uses(name)))
        else {
            return Err(problem);
        };
        let count: &mut usize = tried.entry(name.clone()).or_default();
        let first = if *count == 0 { first.insert(problem) } else { first.get_or_insert(problem) };
        let stand_in: Value = plain_value(STAND_INS.get(*count).ok_or_else(|| first.clone())?);
        *count += 1;
        context.vars.insert(name.clone(), stand_in);
    }
}
