//! What the rules see of objects, so that nothing else is converted, and no list is made twice.

use std::{
    cell::RefCell,
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};

use super::index::{Bucket, Indexes};
use crate::{
    journal::Object,
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Selector},
    rules::{Cache, Caching, Convertible, Depth, Footprint, LazyList, LazyValue, Rule, Use},
};

/// The fields that one rule sees: of its own object, and through each of its bindings.
pub struct RuleFields {
    pub own: Footprint,
    pub bound: Vec<Footprint>,
}

impl RuleFields {
    /// Traces a rule's expressions. With `wording`, that includes `since`, `message` and `blame`.
    pub fn of(rule: &Rule, wording: bool) -> Self {
        let mut seen = BTreeMap::new();
        let with = rule.query.binding_exprs().map(|expr| ("with", expr));
        for (key, expr) in rule.exprs().chain(with) {
            match key {
                "since" | "message" | "blame" | "warnIf" if !wording => {}
                "blame" => expr.trace(Use::Naming, &mut seen),
                _ => expr.trace(Use::Whole, &mut seen),
            }
        }
        let mut own = Footprint::default();
        // It says which hosted cluster a NodePool's bindings and `before` are of.
        own.add(["spec", "clusterName"], Depth::Whole);
        ["self", "before", "oldSelf"]
            .iter()
            .filter_map(|name| seen.get(*name))
            .for_each(|part| own.merge(part));
        let bound = rule.query.bindings.iter().map(|binding| {
            let mut footprint = seen.remove(&binding.alias).unwrap_or_default();
            if binding.selector.is_some() {
                footprint.add(["metadata", "labels"], Depth::Whole);
            }
            footprint
        });
        Self { own, bound: bound.collect() }
    }
}

/// The objects that a binding's list is taken from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ListSource {
    /// The id of the snapshot that holds them. `None` is the present.
    pub snapshot: Option<u64>,
    pub cluster: ClusterName,
    pub kind: GroupKind,
    pub namespace: Option<String>,
}

/// A list as CEL sees it, with the buckets of an index that it was made from, if it was.
#[derive(Clone)]
pub struct List {
    pub value: Arc<LazyList>,
    pub buckets: Vec<Bucket>,
}

/// Converts objects and lists of them for CEL, with only the fields that some rule sees. The
/// default one converts objects whole, and is for one state of the world.
#[derive(Default)]
pub struct Projection {
    pub caching: Caching,
    /// By kind.
    footprints: HashMap<String, Arc<Footprint>>,
    /// The kinds that bindings read.
    bound: HashSet<String>,
    lists: RefCell<BTreeMap<ListSource, BTreeMap<Option<Selector>, List>>>,
    pub indexes: Indexes,
}

impl Projection {
    /// Makes the projection onto all that these rules see, in their wording too.
    pub fn of<'r>(rules: impl IntoIterator<Item = &'r Rule>, caching: Caching) -> Self {
        let mut projection = Self { caching, ..Self::default() };
        for rule in rules {
            projection
                .bound
                .extend(rule.query.bindings.iter().map(|binding| binding.kind.kind().to_owned()));
            let RuleFields { own, bound } = RuleFields::of(rule, true);
            for (kind, footprint) in rule.query.kinds().zip([own].iter().chain(&bound)) {
                Arc::make_mut(projection.footprints.entry(kind.kind().to_owned()).or_default())
                    .merge(footprint);
            }
        }
        // A wildcard's rule sees any kind. One that no rule names is converted whole.
        if let Some(any) = projection.footprints.get("*").cloned() {
            projection
                .footprints
                .values_mut()
                .for_each(|footprint| Arc::make_mut(footprint).merge(&any));
        }
        projection
    }

    /// The fields that are seen of any kind.
    pub fn footprint(&self) -> Footprint {
        let mut all = Footprint::default();
        self.footprints.values().for_each(|footprint| all.merge(footprint));
        all
    }

    /// Whether no rule could tell two versions apart, in which case the new one takes over the CEL
    /// value of the old. It is only worked out for a kind that bindings read.
    pub fn looks_unchanged(&self, old: &Object, new: &Object) -> bool {
        let kind = &*new.kind().kind;
        let alike = self.caching.is_on()
            && self.bound.contains(kind)
            && !self.footprints[kind].tells_apart(old.json(), new.json());
        if alike {
            Cache::UnchangedValue.note_use();
            new.inherit_cel_value(old);
        }
        alike
    }

    /// The part of a kind's objects that is converted. `None` is all of it.
    fn within(&self, kind: &str) -> Option<&Arc<Footprint>> {
        let within = self.footprints.get(kind).filter(|_| self.caching.is_on());
        within.inspect(|_| Cache::Projection.note_use())
    }

    pub fn lazy_value<'a>(&'a self, object: &'a Object) -> LazyValue<'a> {
        object.lazy_value(self.within(&object.kind().kind).map(Arc::as_ref))
    }

    pub fn lazy_list<'a>(
        &self,
        kind: &KindRef,
        objects: impl Iterator<Item = &'a Arc<Object>>,
    ) -> Arc<LazyList> {
        let items = objects.map(|object| object.clone() as Arc<dyn Convertible>).collect();
        LazyList::new(items, self.within(kind.kind()).cloned()).into()
    }

    /// Returns the very same list until an object of its source changes, which is how an expression
    /// knows that the results of its loops over it still hold.
    pub fn list(
        &self,
        source: ListSource,
        selector: Option<Selector>,
        make: impl FnOnce() -> List,
    ) -> List {
        if !self.caching.is_on() {
            return make();
        }
        match self.lists.borrow_mut().entry(source).or_default().entry(selector) {
            Entry::Occupied(kept) => {
                Cache::List.note_use();
                kept.get().clone()
            }
            Entry::Vacant(new) => new.insert(make()).clone(),
        }
    }

    /// Whether any binding reads this kind.
    pub fn is_bound(&self, kind: &GroupKind) -> bool {
        self.bound.contains(&*kind.kind)
    }

    /// Drops the present lists that a changed object may be in.
    pub fn forget(&mut self, at: &ObjectRef) {
        for namespace in [None, Some(at.namespace.clone())] {
            let (cluster, kind) = (at.cluster.clone(), at.kind.clone());
            self.lists.get_mut().remove(&ListSource { snapshot: None, cluster, kind, namespace });
        }
    }

    /// Frees what was made from the snapshots that fail this test.
    pub fn keep_snapshots(&mut self, is_kept: impl Fn(u64) -> bool) {
        self.lists.get_mut().retain(|source, _| source.snapshot.is_none_or(&is_kept));
        self.indexes.keep_snapshots(is_kept);
    }
}
