//! Gives a query's names their values, for one object.

use std::sync::Arc;

use serde_json::Value;

use super::{
    context::Snapshot,
    error::Undecided,
    projection::{ListFilter, ListSource, Projection},
};
use crate::{
    journal::{Access, Cluster, Object, World},
    model::{ClusterName, KindRef, ObjectRef, Role, Selector},
    rules::{Binding, CelValue, EvalError, Query, Scope, Selection},
};

/// An object or a list that an evaluation read. A change to it calls for another evaluation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub cluster: ClusterName,
    pub kind: String,
    /// `None` for a list.
    pub name: Option<String>,
}

impl Dependency {
    /// The dependencies that a change to this object affects.
    pub fn touching(object: &ObjectRef) -> [Self; 2] {
        [Some(object.name.clone()), None].map(|name| Self {
            cluster: object.cluster.clone(),
            kind: object.kind.kind.to_string(),
            name,
        })
    }
}

/// What one binding read, for one object.
#[derive(Clone, Debug, PartialEq)]
pub struct BindingRead {
    pub binding: usize,
    pub read: Dependency,
    pub selector: Option<Selector>,
}

/// The object that bindings are made for, and the worlds that they read.
pub struct BindContext<'a> {
    pub world: &'a World,
    /// The world when the current upgrade began. Without one, `before` means now.
    pub before: Option<&'a Snapshot>,
    pub home: &'a Cluster,
    pub object: &'a Object,
    pub projection: &'a Projection,
    /// The bindings that no expression will read this time.
    pub unneeded: &'a [usize],
    /// Whether a kind that was not recorded counts as having no objects.
    pub best_effort: bool,
}

/// What became of a query's bindings, apart from their values.
#[derive(Default)]
pub struct BindingLog {
    /// One for each binding that led to a cluster.
    pub reads: Vec<BindingRead>,
    /// Whether revisions cannot order what was read against the object itself.
    pub loosely_ordered: bool,
    /// The binding that named something absent, so that the query does not apply.
    pub absent: Option<String>,
    /// The bindings that gave a list with something in it.
    pub filled: Vec<usize>,
    /// Why the rule's `blame` could not be evaluated with them.
    pub failed_blame: Option<EvalError>,
}

/// Whether a selection includes this object.
pub fn selected(selection: &Selection, home: &Cluster, object: &Object) -> bool {
    let target = &selection.target;
    selection.takes(object.kind())
        && selection.covers(home.role)
        && target.name.as_deref().is_none_or(|name| name == object.name())
        && target.namespace.as_deref().is_none_or(|namespace| namespace == object.namespace())
        && selection.selector.as_ref().is_none_or(|selector| selector.matches(object.labels()))
}

/// The objects of a cluster that a selection includes.
pub fn select<'a>(
    selection: &'a Selection,
    home: &'a Cluster,
) -> impl Iterator<Item = &'a Arc<Object>> {
    let kinds = home.held_kinds().filter(|kind| selection.takes(kind));
    let objects = kinds.flat_map(|kind| home.list(kind));
    objects.filter(|object| selected(selection, home, object))
}

/// Why a kind cannot be read in this cluster, if it cannot.
pub fn unreadable(cluster: &Cluster, kind: &KindRef) -> Option<Undecided> {
    let name = || cluster.name.clone();
    match cluster.access(kind) {
        Some(Access::Denied(why)) => {
            Some(Undecided::KindDenied { cluster: name(), why: why.clone() })
        }
        None => Some(Undecided::NotRecorded { cluster: name(), kind: kind.clone() }),
        Some(_)
            if !kind.has_two_meanings()
                && !kind.is_wildcard()
                && cluster.kinds(kind).nth(1).is_some() =>
        {
            Some(Undecided::AmbiguousKind {
                cluster: name(),
                kind: kind.clone(),
                candidates: cluster.kinds(kind).cloned().collect(),
            })
        }
        Some(_) => None,
    }
}

/// Adds the `with` names to the scope. What was read is kept in `log` even after an error.
pub fn bind<'q>(
    query: &'q Query,
    context: &BindContext,
    scope: &mut Scope<'q>,
    log: &mut BindingLog,
) -> Result<(), Undecided> {
    let bindings = query.bindings.iter().enumerate();
    for (index, binding) in bindings.filter(|(index, _)| !context.unneeded.contains(index)) {
        match look_up(index, binding, context, scope, log)? {
            Some(value) => {
                log.filled.extend(value.has_items().then_some(index));
                scope.set(&binding.alias, value);
            }
            None if binding.optional => scope.set(&binding.alias, CelValue::from(&Value::Null)),
            None => {
                log.absent = Some(binding.alias.clone());
                break;
            }
        }
    }
    log.loosely_ordered |= !query.bindings.is_empty()
        && context.home.access(&query.selection.target.kind) == Some(&Access::Unordered);
    Ok(())
}

/// Finds the object or list that a binding names. `None` means that it is absent.
fn look_up(
    index: usize,
    binding: &Binding,
    context: &BindContext,
    scope: &Scope,
    log: &mut BindingLog,
) -> Result<Option<CelValue>, Undecided> {
    let BindContext { world, home, object, projection, .. } = *context;
    let there = match binding.cluster {
        None => Some(home),
        Some(Role::Hub) => world.hub(),
        Some(Role::Hosted) => world.hosted_of(home, object),
    };
    let Some(there) = there else { return Ok(None) };
    let name = binding.name.as_ref().map(|name| name.text(scope)).transpose()?;
    let read = Dependency {
        cluster: there.name.clone(),
        kind: binding.kind.kind().to_owned(),
        name: name.clone(),
    };
    log.reads.push(BindingRead { binding: index, read, selector: None });
    if !there.baselined {
        return Ok(None);
    }
    let excused = |why: &Undecided| context.best_effort && why.is_unrecorded();
    if let Some(why) = unreadable(there, &binding.kind).filter(|why| !excused(why)) {
        return Err(why);
    }
    let elsewhere = there.name != home.name;
    log.loosely_ordered |= elsewhere || there.access(&binding.kind) == Some(&Access::Unordered);
    let earlier = context.before.filter(|_| binding.before).and_then(|snapshot| {
        let then = snapshot.world.cluster(&there.name).filter(|then| then.baselined)?;
        Some((snapshot.id, then))
    });
    let there = earlier.map_or(there, |(_, then)| then);
    let namespace =
        binding.namespace.as_ref().map(|namespace| namespace.text(scope)).transpose()?;
    let selector =
        binding.selector.as_ref().map(|selector| selector.selector(scope)).transpose()?;
    if let Some(reading) = log.reads.last_mut() {
        reading.selector = selector.clone().flatten();
    }
    let wanted = |found: &&Arc<Object>| {
        namespace.as_deref().is_none_or(|namespace| namespace == found.namespace())
            && selector
                .as_ref()
                .is_none_or(|s| s.as_ref().is_some_and(|s| s.matches(found.labels())))
    };
    let kinds = || there.kinds(&binding.kind);
    let all = || {
        let lists = kinds().flat_map(|kind| match &namespace {
            Some(namespace) => {
                Box::new(there.list_in(kind, namespace)) as Box<dyn Iterator<Item = _>>
            }
            None => Box::new(there.list(kind)),
        });
        lists.filter(wanted)
    };
    let Some(name) = name else {
        let make = || CelValue::list(all().map(|found| projection.cel_value(found)));
        // A selector that selects nothing must not share a key with no selector.
        let only = kinds().next().filter(|_| kinds().nth(1).is_none());
        let Some(kind) = only.filter(|_| selector != Some(None)) else { return Ok(Some(make())) };
        let source = ListSource {
            snapshot: earlier.map(|(id, _)| id),
            cluster: there.name.clone(),
            kind: kind.clone(),
        };
        let filter =
            ListFilter { namespace: namespace.clone(), selector: selector.clone().flatten() };
        return Ok(Some(projection.list(source, filter, make)));
    };
    // A name alone means the object's own namespace, if it has one here, and otherwise any.
    let own = Some(object.namespace()).filter(|own| !elsewhere && !own.is_empty());
    let found = match namespace.as_deref().or(own) {
        Some(namespace) => kinds()
            .find_map(|kind| there.get(kind, namespace, &name).or(there.get(kind, "", &name)))
            .filter(wanted),
        None => {
            let mut named = all().filter(|found| found.name() == name);
            let first = named.next();
            if named.next().is_some() {
                return Err(Undecided::AmbiguousName {
                    kind: binding.kind.clone(),
                    name: name.clone(),
                    alias: binding.alias.clone(),
                });
            }
            first
        }
    };
    Ok(found.map(|found| projection.cel_value(found)))
}
