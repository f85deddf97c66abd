//! Checks a step's own expressions against one state of the world.

use std::sync::Arc;

use super::{
    bind::{self, Bound, Subject},
    lens::Lens,
    partial,
    setting::datum,
};
use crate::{
    journal::{Cluster, Facts, Fields, Missing, Object, Vars, World},
    model::{GroupKind, ObjectRef, Time},
    plan::Assertion,
    rules::{CelValue, Scope},
};

#[derive(Clone, Debug)]
pub enum Asserted {
    /// With the objects that it was about.
    Holds(Vec<Arc<Object>>),
    Fails(Vec<Missing>),
    /// What it needs cannot be read.
    Unknown(String),
}

/// What every expression of a step can read.
pub fn step_scope(home: &Cluster, vars: &Vars, now: Time) -> Scope<'static> {
    let mut scope = Scope::default();
    scope.set("vars", datum(vars));
    scope.set("cluster", datum(&Facts::of(home)));
    scope.set("now", CelValue::time(now + home.skew));
    scope
}

/// How one object stands to `that` and `matches`.
enum Fit {
    Fits,
    Misses(String),
    /// A field that is not there yet is the usual reason, so a wait goes on.
    Unchecked(String),
}

fn fit(assertion: &Assertion, subject: &Subject, scope: Scope) -> Result<Fit, String> {
    let mut scope = scope;
    let mut bound = Bound::default();
    scope.set("self", subject.object.datum());
    bind::bind(&assertion.query, subject, &mut scope, &mut bound)?;
    if let Some(alias) = bound.absent {
        return Ok(Fit::Unchecked(format!("has no `{alias}` to be compared with")));
    }
    let wanted = assertion.matches.as_ref().map_or("", |partial| partial.text("apiVersion"));
    let read = subject.object.text("apiVersion");
    if !wanted.is_empty() && wanted != read {
        return Err(format!(
            "this cluster's {} is read as {read}, not {wanted}; write `matches` for that",
            subject.object.kind()
        ));
    }
    let compare = |wanted| partial::mismatches(wanted, subject.object.json());
    let mut misses = assertion.matches.as_ref().map(compare).unwrap_or_default();
    if let Some(that) = &assertion.that {
        match that.holds(&scope) {
            Ok(true) => {}
            Ok(false) => misses.push(that.why_false(&scope)),
            Err(why) if misses.is_empty() => {
                return Ok(Fit::Unchecked(format!("cannot be checked: {why}")));
            }
            Err(why) => misses.push(why.to_string()),
        }
    }
    Ok(if misses.is_empty() {
        Fit::Fits
    } else {
        Fit::Misses(format!("differs: {}", misses.join("; ")))
    })
}

pub fn check_assertion(
    assertion: &Assertion,
    world: &World,
    home: &Cluster,
    vars: &Vars,
    now: Time,
) -> Asserted {
    let selection = &assertion.query.selection;
    let lens = Lens::default();
    if let Some(why) = bind::unreadable(home, &selection.target.kind) {
        return Asserted::Unknown(why);
    }
    let shared = step_scope(home, vars, now);
    let mut missing = Vec::new();
    let objects: Vec<_> = bind::select(selection, home).cloned().collect();
    for object in &objects {
        let what = match fit(
            assertion,
            &Subject { world, before: world, home, object, lens: &lens },
            shared.clone(),
        ) {
            Err(why) => return Asserted::Unknown(why),
            Ok(Fit::Fits) if assertion.absent => "is there, and should not be".to_owned(),
            Ok(Fit::Fits) => continue,
            Ok(Fit::Misses(_)) if assertion.absent => continue,
            Ok(Fit::Misses(what) | Fit::Unchecked(what)) => what,
        };
        missing.push(Missing { object: object.reference(&home.name), what });
    }
    if !assertion.count.allows(objects.len()) {
        let target = &selection.target;
        let kind = GroupKind::new(target.kind.group().unwrap_or_default(), target.kind.kind());
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let name = target.name.as_deref();
        let selector =
            selection.selector.as_ref().map(|s| format!(" with labels `{s}`")).unwrap_or_default();
        missing.push(Missing {
            object: ObjectRef::new(&home.name, &kind, namespace, name.unwrap_or("*")),
            what: format!("matches {} objects{selector}, not {}", objects.len(), assertion.count),
        });
    }
    if missing.is_empty() { Asserted::Holds(objects) } else { Asserted::Fails(missing) }
}
