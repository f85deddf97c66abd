//! Gives a query's names their values, for one object.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::{
    context::Snapshot,
    error::Undecided,
    index::{Bucket, IndexBy, Indexed},
    projection::{List, ListSource, Projection},
};
use crate::{
    journal::{Access, Cluster, Object, World},
    model::{ClusterName, KindRef, Role, Selector},
    rules::{Binding, EvalError, Join, LazyList, LazyValue, Query, Scope, Selection, SharedValue},
};

/// Objects that an evaluation read. A change to one of them calls for another evaluation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub cluster: ClusterName,
    pub kind: String,
    pub part: Part,
}

/// Which objects of a kind were read. Without a namespace, it is those of any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Named { name: String, namespace: Option<String> },
    List { namespace: Option<String> },
    Indexed(Bucket),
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
    let among = Among {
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
            let (list, parts) = among.list(binding.join.as_ref(), scope, projection);
            (Some(Bound::List(list)), parts)
        }
        Some(name) => {
            // A name alone means the object's own namespace, if it has one here, and otherwise any.
            let own = Some(object.namespace()).filter(|own| !elsewhere && !own.is_empty());
            let namespace = namespace.as_deref().or(own);
            let [found, None] = among.named(namespace, &name) else {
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
        let selector = among.selector.flatten();
        log.reads.pop();
        log.reads.extend(parts.into_iter().map(|part| reading(part, selector.clone())));
    }
    Ok(value)
}

/// The objects that a binding's namespace and selector leave.
struct Among<'a, 'n> {
    objects: Indexed<'a, 'n>,
    /// `Some(None)` is a selector that selects nothing.
    selector: Option<Option<Selector>>,
}

impl<'a> Among<'a, '_> {
    fn selects(&self, object: &Object) -> bool {
        let matches = |selector: &Selector| selector.matches(object.labels());
        self.selector.as_ref().is_none_or(|selector| selector.as_ref().is_some_and(matches))
    }

    /// The object of this name, and a second one if the name is ambiguous.
    fn named(&self, namespace: Option<&str>, name: &str) -> [Option<&'a Arc<Object>>; 2] {
        let Indexed { cluster, kind, .. } = self.objects;
        let mut kinds = cluster.kinds(kind).filter_map(|kind| cluster.of_kind(kind));
        let Some(namespace) = namespace else {
            let mut named = kinds.flat_map(|all| all.named(name)).filter(|one| self.selects(one));
            return [named.next(), named.next()];
        };
        let found = kinds.find_map(|all| all.get(namespace, name).or(all.get("", name)));
        let in_place =
            |one: &Object| self.objects.namespace.is_none_or(|own| own == one.namespace());
        [found.filter(|one| in_place(one) && self.selects(one)), None]
    }

    /// Makes the list, and says what it depends on.
    fn list(
        &self,
        join: Option<&Join>,
        scope: &Scope,
        projection: &Projection,
    ) -> (Arc<LazyList>, Vec<Part>) {
        let Indexed { snapshot, cluster, kind, namespace } = self.objects;
        let namespace = namespace.map(str::to_owned);
        let whole = Part::List { namespace: namespace.clone() };
        let join = join.filter(|_| projection.caching.is_on());
        let (value, parts) = match join.and_then(|join| self.joined(join, scope, projection)) {
            Some(joined) => joined,
            None => {
                let make = || self.selected(projection);
                let mut kinds = cluster.kinds(kind);
                // A selector that selects nothing must not share a key with no selector.
                let List { value, buckets } = match (kinds.next(), kinds.next(), &self.selector) {
                    (Some(kind), None, None | Some(Some(_))) => {
                        let (cluster, kind) = (cluster.name.clone(), kind.clone());
                        let source = ListSource { snapshot, cluster, kind, namespace };
                        projection.list(source, self.selector.clone().flatten(), make)
                    }
                    _ => make(),
                };
                (value, buckets.into_iter().map(Part::Indexed).collect())
            }
        };
        (value, if parts.is_empty() { vec![whole] } else { parts })
    }

    fn selected_of(
        &self,
        all: impl Iterator<Item = &'a Arc<Object>>,
        projection: &Projection,
    ) -> Arc<LazyList> {
        projection.lazy_list(self.objects.kind, all.filter(|one| self.selects(one)))
    }

    /// The whole list, by way of an index where the selector allows.
    fn selected(&self, projection: &Projection) -> List {
        let equalities = self.selector.iter().flatten().flat_map(Selector::equalities);
        let (labels, values): (Vec<_>, Vec<_>) =
            equalities.map(|(label, value)| (label.to_owned(), value.to_owned())).unzip();
        if labels.is_empty() || !projection.caching.is_on() {
            let value = self.selected_of(self.objects.objects(), projection);
            return List { value, buckets: Vec::new() };
        }
        let found = projection.indexes.look_up(self.objects, IndexBy::Labels(labels), values);
        List {
            value: self.selected_of(found.objects.into_iter(), projection),
            buckets: found.buckets,
        }
    }

    /// The items that can matter, unless the join's key cannot be told or the whole list is empty.
    fn joined(
        &self,
        join: &Join,
        scope: &Scope,
        projection: &Projection,
    ) -> Option<(Arc<LazyList>, Vec<Part>)> {
        let (mut objects, mut parts) = (Vec::new(), Vec::new());
        if !join.only_counts() {
            let by = IndexBy::Join(join.item_keys.clone());
            let found = projection.indexes.look_up(self.objects, by, join.wanted(scope)?);
            objects.extend(found.objects.into_iter().filter(|one| self.selects(one)));
            parts.extend(found.buckets.into_iter().map(Part::Indexed));
        }
        if objects.is_empty() {
            // Any item will do to show that the list is not empty.
            let any = self.objects.objects().find(|one| self.selects(one))?;
            let namespace = Some(any.namespace().to_owned());
            parts.push(Part::Named { name: any.name().to_owned(), namespace });
            objects.push(any);
        }
        Some((self.selected_of(objects.into_iter(), projection), parts))
    }
}
