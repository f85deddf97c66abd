//! Finds the rules and objects that something other than a change to an object affects. On a hub
//! with many hosted clusters, what happens to one must not have the whole hub judged again.

use std::collections::BTreeSet;

use super::state::{Judge, ObjectState, StateKey};
use crate::{
    journal::Fields,
    judge::context::ContextChange,
    model::{ClusterName, KindRef, Role, kinds},
};

impl Judge {
    /// The objects whose rules read a name that has changed.
    pub(super) fn affected_by(&self, changed: &ContextChange) -> BTreeSet<StateKey> {
        let mut stale = BTreeSet::new();
        for name in &changed.names {
            let rules = self.rules.iter().enumerate();
            for (index, rule_state) in rules.filter(|(_, one)| one.reads_changing(name)) {
                let guard = rule_state.rule.guard.as_ref();
                let may_skip =
                    self.context.caching.is_on() && guard.is_some_and(|one| !one.reads(name));
                let states = self.objects.of_rule(index, changed.within.as_ref());
                let awake = states.filter(|(_, state)| !(may_skip && state.is_guarded_out));
                stale.extend(awake.map(|(key, _)| key.clone()));
            }
        }
        if let Some(hosted) = changed.within.as_ref().filter(|_| changed.names.contains(&"before"))
        {
            stale.extend(self.concerned_with(hosted));
        }
        stale
    }

    /// The objects whose rules read a kind in this cluster.
    pub(super) fn readers_of(&self, cluster: &ClusterName, kind: &KindRef) -> Vec<StateKey> {
        // Nothing reads a cluster's kinds before its baseline.
        if !self.context.world.cluster(cluster).is_some_and(|one| one.baselined) {
            return Vec::new();
        }
        let rules = (0..self.rules.len()).filter(|index| {
            self.rules[*index].rule.query.kinds().any(|read| read.kind() == kind.kind())
        });
        let states = rules.flat_map(|index| self.objects.of_rule(index, None));
        let there = states.filter(|(key, state)| state.clusters(key).any(|one| one == cluster));
        there.map(|(key, _)| key.clone()).collect()
    }

    /// The objects of other clusters that may read this one, or whose `before` may be this one's.
    pub(super) fn concerned_with(&self, name: &ClusterName) -> Vec<StateKey> {
        let cluster = self.context.world.cluster(name).filter(|one| one.role == Role::Hosted);
        let Some(owner) = cluster.and_then(|one| one.hosted_by.as_ref()) else {
            return self.objects.keys_where(|_| true);
        };
        let mut concerned = Vec::new();
        for (index, rule_state) in self.rules.iter().enumerate() {
            let query = &rule_state.rule.query;
            let crosses = query.bindings.iter().any(|one| one.cluster == Some(Role::Hosted));
            let may_stand_for_it = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL]
                .iter()
                .any(|kind| query.selection.takes(kind));
            if !(crosses || (may_stand_for_it && rule_state.reads_changing("before"))) {
                continue;
            }
            let is_its = |(key, state): &(&StateKey, &ObjectState)| {
                let name = match &key.object.kind {
                    kind if *kind == kinds::HOSTED_CLUSTER => &*key.object.name,
                    kind if *kind == kinds::NODE_POOL => state.latest.text("spec.clusterName"),
                    _ => return crosses,
                };
                name == owner.name && key.object.namespace == owner.namespace
            };
            let on_the_hub = self.objects.of_rule(index, Some(&owner.cluster));
            concerned.extend(on_the_hub.filter(is_its).map(|(key, _)| key.clone()));
        }
        concerned
    }
}
