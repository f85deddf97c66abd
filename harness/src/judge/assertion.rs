//! Checks a `wait` or an `assert` against one state of the world.

use super::{
    bind::{self, Bound, Subject},
    setting::datum,
};
use crate::{
    journal::{Cluster, Facts, Missing, Vars, World},
    model::{GroupKind, ObjectRef, Time},
    plan::Assertion,
    rules::{Datum, Scope},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Asserted {
    Holds,
    Fails(Vec<Missing>),
    /// What it needs cannot be read.
    Unknown(String),
}

pub fn check_assertion(
    assertion: &Assertion,
    world: &World,
    home: &Cluster,
    vars: &Vars,
    now: Time,
) -> Asserted {
    let (query, selection) = (&assertion.query, &assertion.query.selection);
    if let Some(why) = bind::unreadable(home, &selection.target.kind) {
        return Asserted::Unknown(why);
    }
    let mut shared = Scope::default();
    shared.set("vars", datum(vars));
    shared.set("cluster", datum(&Facts::of(home)));
    shared.set("now", Datum::time(now));
    let objects: Vec<_> = bind::select(selection, home).collect();
    let mut missing = Vec::new();
    for object in &objects {
        let (mut scope, mut bound) = (shared.clone(), Bound::default());
        scope.set("self", object.datum());
        if let Err(why) = bind::bind(
            query,
            &Subject { world, before: world, home, object },
            &mut scope,
            &mut bound,
        ) {
            return Asserted::Unknown(why);
        }
        let what = match (bound.absent, &assertion.that) {
            (Some(alias), _) => format!("has no `{alias}` to be compared with"),
            (None, None) => continue,
            // A field that is not there yet is the usual reason for an error, so it is a miss.
            (None, Some(that)) => match that.holds(&scope) {
                Ok(true) => continue,
                Ok(false) => format!("does not satisfy `{}`", that.source()),
                Err(why) => format!("cannot be checked: {why}"),
            },
        };
        missing.push(Missing { object: object.reference(&home.name), what });
    }
    if assertion.count.map_or(objects.is_empty(), |count| count != objects.len()) {
        let target = &selection.target;
        let kind = GroupKind::new(target.kind.group().unwrap_or_default(), target.kind.kind());
        let (namespace, name) =
            (target.namespace.as_deref().unwrap_or_default(), target.name.as_deref());
        let wanted = assertion.count.map_or("at least 1".to_owned(), |count| count.to_string());
        let selector =
            selection.selector.as_ref().map(|s| format!(" with labels `{s}`")).unwrap_or_default();
        missing.push(Missing {
            object: ObjectRef::new(&home.name, &kind, namespace, name.unwrap_or("*")),
            what: format!("matches {} objects{selector}, not {wanted}", objects.len()),
        });
    }
    if missing.is_empty() { Asserted::Holds } else { Asserted::Fails(missing) }
}
