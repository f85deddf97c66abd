//! Gives a query's names their values, for one object.

use std::sync::Arc;

use serde_json::Value;

use super::lens::Lens;
use crate::{
    journal::{Access, Cluster, Object, World},
    model::{ClusterName, KindRef, ObjectRef, Role, Selector},
    rules::{Binding, CelValue, Query, Scope, Selection},
};

/// Something that an evaluation looked at. A change to it calls for another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub cluster: ClusterName,
    pub kind: String,
    /// `None` for a list.
    pub name: Option<String>,
}

impl Read {
    /// The reads that a change to this object concerns.
    pub fn touching(object: &ObjectRef) -> [Self; 2] {
        [Some(object.name.clone()), None].map(|name| Self {
            cluster: object.cluster.clone(),
            kind: object.kind.kind.to_string(),
            name,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub binding: usize,
    pub read: Read,
    pub selector: Option<Selector>,
}

pub struct Subject<'a> {
    pub world: &'a World,
    /// The world when the current upgrade began.
    pub before: &'a World,
    pub home: &'a Cluster,
    pub object: &'a Object,
    pub lens: &'a Lens,
}

#[derive(Default)]
pub struct Bound {
    /// One for each binding that led to a cluster.
    pub reads: Vec<Reading>,
    /// Whether revisions cannot order what was read against the object itself.
    pub loosely_ordered: bool,
    /// The binding that named something absent, so that the query does not apply.
    pub absent: Option<String>,
}

pub fn selected(selection: &Selection, home: &Cluster, object: &Object) -> bool {
    let target = &selection.target;
    target.kind.matches(object.kind())
        && selection.covers(home.role)
        && target.name.as_deref().is_none_or(|name| name == object.name())
        && target.namespace.as_deref().is_none_or(|namespace| namespace == object.namespace())
        && selection.selector.as_ref().is_none_or(|selector| selector.matches(object.labels()))
}

pub fn select<'a>(
    selection: &'a Selection,
    home: &'a Cluster,
) -> impl Iterator<Item = &'a Arc<Object>> {
    let objects = home.kinds(&selection.target.kind).flat_map(|kind| home.list(kind));
    objects.filter(|object| selected(selection, home, object))
}

/// Why a kind cannot be read in this cluster, if it cannot.
pub fn unreadable(cluster: &Cluster, kind: &KindRef) -> Option<String> {
    match cluster.access(kind) {
        Some(Access::Denied(why)) => Some(format!("{}: {why}", cluster.name)),
        None => Some(format!("{}: {kind} was not recorded", cluster.name)),
        Some(_) if cluster.kinds(kind).nth(1).is_some() => {
            let groups: Vec<_> = cluster.kinds(kind).map(|k| format!("{k}.{}", k.group)).collect();
            Some(format!(
                "{}: {kind} is ambiguous; write one of {}",
                cluster.name,
                groups.join(", ")
            ))
        }
        Some(_) => None,
    }
}

/// Adds the `with` names to the scope. What was read is kept in `bound` even after an error.
pub fn bind<'q>(
    query: &'q Query,
    subject: &Subject,
    scope: &mut Scope<'q>,
    bound: &mut Bound,
) -> Result<(), String> {
    for (index, binding) in query.bindings.iter().enumerate() {
        match look_up((index, binding), subject, scope, bound)? {
            Some(value) => scope.set(&binding.alias, value),
            None if binding.optional => scope.set(&binding.alias, CelValue::from(&Value::Null)),
            None => {
                bound.absent = Some(binding.alias.clone());
                break;
            }
        }
    }
    bound.loosely_ordered |= !query.bindings.is_empty()
        && subject.home.access(&query.selection.target.kind) == Some(&Access::Unordered);
    Ok(())
}

fn look_up(
    (index, binding): (usize, &Binding),
    subject: &Subject,
    scope: &Scope,
    bound: &mut Bound,
) -> Result<Option<CelValue>, String> {
    let Subject { world, home, object, lens, .. } = *subject;
    let there = match binding.cluster {
        None => Some(home),
        Some(Role::Hub) => world.hub(),
        Some(Role::Hosted) => world.hosted_of(home, object),
    };
    let Some(there) = there else { return Ok(None) };
    let name = binding.name.as_ref().map(|name| name.text(scope)).transpose()?;
    let read = Read {
        cluster: there.name.clone(),
        kind: binding.kind.kind().to_owned(),
        name: name.clone(),
    };
    bound.reads.push(Reading { binding: index, read, selector: None });
    if !there.baselined {
        return Ok(None);
    }
    if let Some(why) = unreadable(there, &binding.kind) {
        return Err(why);
    }
    let elsewhere = there.name != home.name;
    bound.loosely_ordered |= elsewhere || there.access(&binding.kind) == Some(&Access::Unordered);
    let earlier =
        subject.before.cluster(&there.name).filter(|then| binding.before && then.baselined);
    let there = earlier.unwrap_or(there);
    let namespace =
        binding.namespace.as_ref().map(|namespace| namespace.text(scope)).transpose()?;
    let selector =
        binding.selector.as_ref().map(|selector| selector.selector(scope)).transpose()?;
    if let Some(reading) = bound.reads.last_mut() {
        reading.selector = selector.clone().flatten();
    }
    let wanted = |found: &&Arc<Object>| {
        namespace.as_deref().is_none_or(|namespace| namespace == found.namespace())
            && selector
                .as_ref()
                .is_none_or(|s| s.as_ref().is_some_and(|s| s.matches(found.labels())))
    };
    let kind = there.kinds(&binding.kind).next();
    let all = || kind.into_iter().flat_map(|kind| there.list(kind)).filter(wanted);
    let Some(name) = name else {
        let make = || CelValue::list(all().map(|found| lens.datum(found)));
        let lasting = kind.filter(|_| selector != Some(None));
        let era = earlier.map(|_| subject.before).filter(|before| !std::ptr::eq(*before, world));
        let narrowing = (namespace.clone(), selector.clone().flatten());
        return Ok(Some(
            lasting.map_or_else(make, |kind| lens.list((era, &there.name), kind, &narrowing, make)),
        ));
    };
    // A name alone means the object's own namespace, if it has one here, and otherwise any.
    let own = Some(object.namespace()).filter(|own| !elsewhere && !own.is_empty());
    let found = match namespace.as_deref().or(own) {
        Some(namespace) => kind
            .and_then(|kind| there.get(kind, namespace, &name).or(there.get(kind, "", &name)))
            .filter(wanted),
        None => {
            let mut named = all().filter(|found| found.name() == name);
            let first = named.next();
            if named.next().is_some() {
                return Err(format!(
                    "more than one {} is named {name}; give `{}` a namespace",
                    binding.kind, binding.alias
                ));
            }
            first
        }
    };
    Ok(found.map(|found| lens.datum(found)))
}
