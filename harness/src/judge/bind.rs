//! Gives a query's names their values, for one object.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::{
    context::Snapshot,
    error::Undecided,
    index::Indexed,
    lookup::{Candidates, Part},
    projection::Projection,
};
use crate::{
    journal::{Access, Cluster, Object, World},
    model::{ClusterName, KindRef, Role, Selector},
    rules::{Binding, EvalError, LazyList, LazyValue, Query, Scope, Selection, SharedValue},
};

/// Objects that an evaluation read. A change to one of them calls for another evaluation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub cluster: ClusterName,
    pub kind: String,
    pub part: Part,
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
    /// Whether a list counts as read only as far as it can matter, and not as its whole kind.
    pub reads_narrowly: bool,
}

/// What became of a query's bindings, apart from their values.
#[derive(Default)]
pub struct BindingLog {
    /// At least one for each binding that led to a cluster.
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
    context: &BindContext<'q>,
    scope: &mut Scope<'q>,
    log: &mut BindingLog,
) -> Result<(), Undecided> {
    let bindings = query.bindings.iter().enumerate();
    for (index, binding) in bindings.filter(|(index, _)| !context.unneeded.contains(index)) {
        match look_up(index, binding, context, scope, log)? {
            Some(Bound::List(value)) => {
                log.filled.extend(value.items().first().map(|_| index));
                scope.set_list(&binding.alias, value);
            }
            Some(Bound::Object(value)) => scope.set_lazily(&binding.alias, value),
            None if binding.optional => scope.set_lazily(&binding.alias, NULL.lazy()),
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

/// What an optional binding is when its object is absent.
static NULL: LazyLock<SharedValue> = LazyLock::new(|| SharedValue::new(Value::Null));

/// A binding's value.
enum Bound<'a> {
    Object(LazyValue<'a>),
    List(Arc<LazyList>),
}

/// Finds the object or list that a binding names. `None` means that it is absent.
fn look_up<'a>(
    index: usize,
    binding: &'a Binding,
    context: &BindContext<'a>,
    scope: &Scope,
    log: &mut BindingLog,
) -> Result<Option<Bound<'a>>, Undecided> {
    let BindContext { world, home, object, projection, .. } = *context;
    let there = match binding.cluster {
        None => Some(home),
        Some(Role::Hub) => world.hub(),
        Some(Role::Hosted) => world.hosted_of(home, object),
    };
    let Some(there) = there else { return Ok(None) };
    let name = binding.name.as_ref().map(|name| name.text(scope)).transpose()?;
    let reading = |part, selector| {
        let kind = binding.kind.kind().to_owned();
        let read = Dependency { cluster: there.name.clone(), kind, part };
        BindingRead { binding: index, read, selector }
    };
    // This stands if the binding fails before it is known what it reads.
    let any = name
        .clone()
        .map_or(Part::List { namespace: None }, |name| Part::Named { name, namespace: None });
    log.reads.push(reading(any, None));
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
    let namespace =
        binding.namespace.as_ref().map(|namespace| namespace.text(scope)).transpose()?;
    let selector =
        binding.selector.as_ref().map(|selector| selector.selector(scope)).transpose()?;
    let candidates = Candidates {
        objects: Indexed {
            snapshot: earlier.map(|(id, _)| id),
            cluster: earlier.map_or(there, |(_, then)| then),
            kind: &binding.kind,
            namespace: namespace.as_deref(),
        },
        selector,
    };
    let (value, parts) = match name {
        None => {
            let (list, parts) = candidates.list(binding.join.as_ref(), scope, projection);
            (Some(Bound::List(list)), parts)
        }
        Some(name) => {
            // A name alone means the object's own namespace, if it has one here, and otherwise any.
            let own = Some(object.namespace()).filter(|own| !elsewhere && !own.is_empty());
            let namespace = namespace.as_deref().or(own);
            let [found, None] = candidates.named(namespace, &name) else {
                let (kind, alias) = (binding.kind.clone(), binding.alias.clone());
                return Err(Undecided::AmbiguousName { kind, name, alias });
            };
            // An object that has no namespace is found from any.
            let namespaces = [namespace, namespace.and(Some(""))].map(|one| one.map(str::to_owned));
            let parts = namespaces.map(|namespace| Part::Named { name: name.clone(), namespace });
            (found.map(|found| Bound::Object(projection.lazy_value(found))), parts.into())
        }
    };
    if context.reads_narrowly {
        let selector = candidates.selector.flatten();
        log.reads.pop();
        log.reads.extend(parts.into_iter().map(|part| reading(part, selector.clone())));
    }
    Ok(value)
}
