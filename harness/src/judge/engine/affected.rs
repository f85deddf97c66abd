//! Finds the rules and objects that something other than a change to an object affects. On a hub
//! with many hosted clusters, what happens to one must not have the whole hub judged again.

use std::collections::BTreeSet;

use super::state::{Judge, StateKey};
use crate::{
    journal::Fields,
    judge::context::ContextChange,
    model::{ClusterName, GroupKind, ObjectRef, Role, kinds},
};

/// The least key that a rule can have in a cluster.
fn first_key(rule: usize, cluster: &ClusterName) -> StateKey {
    StateKey { rule, object: ObjectRef::new(cluster, &GroupKind::new("", ""), "", "") }
}

impl Judge {
    /// The keys of the objects that a rule is tracking.
    pub(super) fn keys_of(&self, rule: usize) -> impl Iterator<Item = &StateKey> {
        let [start, end] = [rule, rule + 1].map(|rule| first_key(rule, &"".into()));
        self.objects.range(start..end).map(|(key, _)| key)
    }

    /// Those of them that are in one cluster.
    pub(super) fn keys_in(
        &self,
        rule: usize,
        cluster: &ClusterName,
    ) -> impl Iterator<Item = &StateKey> {
        let keys = self.objects.range(first_key(rule, cluster)..).map(|(key, _)| key);
        keys.take_while(move |key| key.rule == rule && key.object.cluster == *cluster)
    }

    /// The objects whose rules read a name that has changed.
    pub(super) fn affected_by(&self, changed: &ContextChange) -> BTreeSet<StateKey> {
        let mut stale = BTreeSet::new();
        for (name, index) in changed
            .names
            .iter()
            .flat_map(|name| (0..self.rules.len()).map(move |rule| (name, rule)))
        {
            let rule_state = &self.rules[index];
            if !rule_state.reads_changing(name) {
                continue;
            }
            match &changed.within {
                Some(hosted) => stale.extend(self.keys_in(index, hosted).cloned()),
                None => {
                    let guard = rule_state.rule.guard.as_ref();
                    let may_skip =
                        self.context.caching.is_on() && guard.is_some_and(|one| !one.reads(name));
                    let [start, end] = [index, index + 1].map(|rule| first_key(rule, &"".into()));
                    let states = self.objects.range(start..end);
                    let awake = states.filter(|(_, state)| !(may_skip && state.is_guarded_out));
                    stale.extend(awake.map(|(key, _)| key.clone()));
                }
            }
        }
        if let Some(hosted) = changed.within.as_ref().filter(|_| changed.names.contains(&"before"))
        {
            stale.extend(self.concerned_with(hosted));
        }
        stale
    }

    /// The objects of other clusters that may read this one, or whose `before` may be this one's.
    pub(super) fn concerned_with(&self, name: &ClusterName) -> Vec<StateKey> {
        let cluster = self.context.world.cluster(name).filter(|one| one.role == Role::Hosted);
        let Some(owner) = cluster.and_then(|one| one.hosted_by.as_ref()) else {
            return self.objects.keys().cloned().collect();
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
            let is_its = |key: &&StateKey| {
                let name = match &key.object.kind {
                    kind if *kind == kinds::HOSTED_CLUSTER => &*key.object.name,
                    kind if *kind == kinds::NODE_POOL => {
                        self.objects[key].latest.text("spec.clusterName")
                    }
                    _ => return crosses,
                };
                name == owner.name && key.object.namespace == owner.namespace
            };
            concerned.extend(self.keys_in(index, &owner.cluster).filter(is_its).cloned());
        }
        concerned
    }
}
