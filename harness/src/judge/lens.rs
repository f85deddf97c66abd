//! What the rules see of objects, so that nothing else is converted, and no list is made twice.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    journal::{Object, World},
    model::{ClusterName, GroupKind, Selector},
    rules::{CelValue, Depth, Footprint, Rule, Use},
};

/// What one rule sees: of its own object, and then through each of its bindings.
pub struct Sight {
    pub own: Footprint,
    pub bound: Vec<Footprint>,
}

impl Sight {
    /// With `wording`, also what a finding's time, message and blame see. Those decide nothing.
    pub fn of(rule: &Rule, wording: bool) -> Self {
        let mut seen = BTreeMap::new();
        let with = rule.query.exprs().filter(|(keys, _)| keys[0] == "with");
        for (key, expr) in rule.exprs().chain(with.map(|(_, expr)| ("with", expr))) {
            match key {
                "since" | "message" | "blame" if !wording => {}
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
            binding
                .selector
                .iter()
                .for_each(|_| footprint.add(["metadata", "labels"], Depth::Whole));
            footprint
        });
        Self { own, bound: bound.collect() }
    }
}

/// A namespace and a selector.
pub type Narrowing = (Option<String>, Option<Selector>);
/// `None` is now. Otherwise it is the address of the world as an upgrade began.
type Era = Option<usize>;
type Lists = BTreeMap<Narrowing, CelValue>;

/// The default sees everything, and is for one state of the world.
#[derive(Default)]
pub struct Lens {
    /// By kind.
    footprints: BTreeMap<String, Footprint>,
    bound: BTreeSet<String>,
    lists: RefCell<BTreeMap<(Era, ClusterName, GroupKind), Lists>>,
}

impl Lens {
    pub fn of<'r>(rules: impl IntoIterator<Item = &'r Rule>) -> Self {
        let mut lens = Self::default();
        for rule in rules {
            lens.bound
                .extend(rule.query.bindings.iter().map(|binding| binding.kind.kind().to_owned()));
            let Sight { own, bound } = Sight::of(rule, true);
            for (kind, footprint) in rule.query.kinds().zip([own].iter().chain(&bound)) {
                lens.footprints.entry(kind.kind().to_owned()).or_default().merge(footprint);
            }
        }
        lens
    }

    /// What is seen of any kind.
    pub fn footprint(&self) -> Footprint {
        let mut all = Footprint::default();
        self.footprints.values().for_each(|footprint| all.merge(footprint));
        all
    }

    /// Whether it is known that no rule could tell the two apart, even in its wording. That is worth
    /// finding out only for a kind that bindings read.
    pub fn confuses(&self, old: &Object, new: &Object) -> bool {
        let kind = &*new.kind().kind;
        let alike =
            self.bound.contains(kind) && !self.footprints[kind].tells_apart(old.json(), new.json());
        if alike {
            new.inherit_datum(old);
        }
        alike
    }

    pub fn datum(&self, object: &Object) -> CelValue {
        self.footprints
            .get(&*object.kind().kind)
            .map_or_else(|| object.datum(), |seen| object.datum_within(seen))
    }

    /// The very same list until its kind changes, by which expressions know that their loops over it stand.
    pub fn list(
        &self,
        (era, cluster): (Option<&World>, &ClusterName),
        kind: &GroupKind,
        narrowing: &Narrowing,
        make: impl FnOnce() -> CelValue,
    ) -> CelValue {
        let mut lists = self.lists.borrow_mut();
        let lists = lists
            .entry((
                era.map(|world| std::ptr::from_ref(world).addr()),
                cluster.clone(),
                kind.clone(),
            ))
            .or_default();
        lists.entry(narrowing.clone()).or_insert_with(make).clone()
    }

    pub fn forget(&mut self, cluster: &ClusterName, kind: &GroupKind) {
        self.lists.get_mut().remove(&(None, cluster.clone(), kind.clone()));
    }

    /// For when the worlds that `before` means are replaced.
    pub fn forget_the_past(&mut self) {
        self.lists.get_mut().retain(|(era, ..), _| era.is_none());
    }
}
