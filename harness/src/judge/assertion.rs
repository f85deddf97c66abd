//! Checks a step's own expressions against one state of the world.

use std::sync::Arc;

use super::{
    bind::{self, BindContext, BindingLog},
    context::cel_value,
    error::Undecided,
    partial,
    projection::Projection,
    sightings::Sightings,
};
use crate::{
    journal::{Access, Cluster, Facts, Fields, Missing, Object, Vars, World},
    model::{GroupKind, ObjectRef, Time},
    rules::{Assertion, CelValue, Scope},
};

/// The result of checking an assertion once.
#[derive(Clone, Debug)]
pub enum Asserted {
    /// It holds, on the objects that it was about.
    Holds(Vec<Arc<Object>>),
    Fails(Vec<Missing>),
    /// What it needs cannot be read.
    Unknown(String),
}

/// Makes a scope with the names that every expression of a step can read.
pub fn step_scope(home: &Cluster, vars: &Vars, now: Time) -> Scope<'static> {
    let mut scope = Scope::default();
    scope.set("vars", cel_value(vars));
    scope.set("cluster", cel_value(&Facts::of(home)));
    scope.set("now", CelValue::time(now + home.skew));
    scope
}

/// How one object stands to `that` and `matches`.
enum Fit {
    Fits,
    Misses(String),
    /// It could not be compared. A field that is not there yet is the usual reason, so a wait goes on.
    Unchecked(String),
}

/// Compares one object with `that` and `matches`.
fn fit<'a>(
    assertion: &'a Assertion,
    context: &BindContext<'a>,
    mut scope: Scope<'a>,
) -> Result<Fit, Undecided> {
    let mut log = BindingLog::default();
    scope.set("self", context.object.cel_value());
    bind::bind(&assertion.query, context, &mut scope, &mut log)?;
    if let Some(alias) = log.absent {
        return Ok(Fit::Unchecked(format!("has no `{alias}` to be compared with")));
    }
    let wanted = assertion.matches.as_ref().map_or("", |partial| partial.text("apiVersion"));
    let read = context.object.text("apiVersion");
    if !wanted.is_empty() && wanted != read {
        return Err(Undecided::OtherApiVersion {
            kind: context.object.kind().clone(),
            read: read.to_owned(),
            wanted: wanted.to_owned(),
        });
    }
    let compare = |wanted| partial::mismatches(wanted, context.object.json());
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

/// Checks an assertion on every object that it selects, and then their number.
pub fn check_assertion(
    assertion: &Assertion,
    world: &World,
    home: &Cluster,
    vars: &Vars,
    now: Time,
) -> Asserted {
    let selection = &assertion.query.selection;
    let projection = Projection::default();
    if let Some(why) = bind::unreadable(home, &selection.target.kind) {
        return Asserted::Unknown(why.to_string());
    }
    let kind = &selection.target.kind;
    if kind.is_own() && home.access(kind) == Some(&Access::NotServed) {
        return Asserted::Unknown(format!(
            "no Prometheus answers for {}; name one with --prometheus",
            home.name
        ));
    }
    let shared = step_scope(home, vars, now);
    let mut missing = Vec::new();
    let objects: Vec<_> = bind::select(selection, home).cloned().collect();
    for object in &objects {
        let what = match fit(
            assertion,
            &BindContext {
                world,
                before: None,
                home,
                object,
                projection: &projection,
                unneeded: &[],
                best_effort: false,
                reads_narrowly: false,
            },
            shared.clone(),
        ) {
            Err(why) => return Asserted::Unknown(why.to_string()),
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

/// Why an assertion that holds has tested nothing, if that is so. `departed` are objects that the
/// run saw earlier, since an assertion may well be about their having gone.
pub fn untested(
    assertion: &Assertion,
    world: &World,
    home: &Cluster,
    departed: &[Arc<Object>],
    vars: &Vars,
    now: Time,
) -> Option<String> {
    let Assertion { query, that, matches, .. } = assertion;
    let selection = &query.selection;
    let selects = |object: &Arc<Object>| bind::selected(selection, home, object);
    if assertion.needs_subjects()
        && bind::select(selection, home).next().is_none()
        && !departed.iter().any(selects)
    {
        let selector = selection.selector.as_ref()?;
        return Some(format!(
            "no {} has had the labels `{selector}`, so nothing was tested; correct them, or if there \
             may be none, select in `that` with `selects(…)`",
            selection.target
        ));
    }
    let mut sightings = Sightings::of(query, that.iter(), vars);
    for condition in matches.iter().flat_map(|partial| partial.items("status.conditions")) {
        sightings.expect_condition(&selection.target.kind, condition.text("type"), vars);
    }
    let projection = Projection::default();
    let mut log = BindingLog::default();
    for object in bind::select(selection, home) {
        let mut scope = step_scope(home, vars, now);
        scope.set("self", object.cel_value());
        let context = BindContext {
            world,
            before: None,
            home,
            object,
            projection: &projection,
            unneeded: &[],
            best_effort: false,
            reads_narrowly: false,
        };
        bind::bind(query, &context, &mut scope, &mut log).ok()?;
    }
    // With no object, no expression was evaluated.
    bind::select(selection, home).next()?;
    log.filled.into_iter().for_each(|index| sightings.see_item_of(index));
    for cluster in world.clusters() {
        sightings.see_served(|kind| cluster.access(kind).is_some_and(Access::is_served));
        cluster.objects().for_each(|object| sightings.see(object));
    }
    departed.iter().for_each(|object| sightings.see(object));
    sightings.doubt()
}
