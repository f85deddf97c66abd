//! Finds the rules and objects that a change to an object affects. Most changes, such as a node's
//! heartbeat, touch nothing that any rule reads.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    skipping::Delta,
    state::{BindingKey, Judge, Occasion, Sink, StateKey},
};
use crate::{
    journal::{Change, Object},
    judge::{
        Trigger,
        bind::{self, BindingRead, Dependency},
        index::Bucket,
        lookup::Part,
        rule_state::LookedAt,
    },
    model::{ClusterName, GroupKind, Selector},
};

impl Judge {
    /// Evaluates the rules that select a changed object, and adds to `stale` the objects whose
    /// bindings read it.
    pub(super) fn object_changed(
        &mut self,
        name: &ClusterName,
        change: Change,
        object: &Arc<Object>,
        replaced: Option<Arc<Object>>,
        stale: &mut BTreeSet<StateKey>,
        sink: Sink,
    ) {
        let old = replaced.clone().filter(|old| old.uid() == object.uid());
        let invisible = change != Change::Deleted
            && old.as_ref().is_some_and(|old| self.projection.looks_unchanged(old, object));
        let at = object.reference(name);
        let new = (change != Change::Deleted).then(|| object.clone());
        let is_bound = self.projection.is_bound(object.kind());
        let mut buckets = Vec::new();
        if is_bound && !invisible {
            self.projection.forget(&at);
            buckets = self.projection.indexes.update(&at, replaced.as_deref(), new.as_deref());
        }
        if !self.context.world.cluster(name).is_some_and(|cluster| cluster.baselined) {
            return;
        }
        self.changed_since_baseline = true;
        let trigger = Arc::new(Trigger { at: self.context.now, object: at, old, new });
        self.trigger = Some(trigger.clone());
        let delta = Delta { trigger: &trigger, invisible };
        if is_bound {
            let versions: Vec<_> = replaced.iter().chain([object]).collect();
            self.bound_object_changed(&versions, buckets, delta, stale);
        }
        let mut key = StateKey { rule: 0, object: trigger.object.clone().into() };
        for (turn, &index) in self.rules_of(object.kind()).iter().enumerate() {
            key.rule = index;
            if let Some(held) = (turn == 0).then(|| self.objects.held_key(&key)).flatten() {
                key = held.clone();
            }
            let target = &self.rules[index].rule.query.selection.target;
            if target.includes(object.namespace(), object.name()) {
                self.selected_object_changed(&key, object, delta, stale, sink);
            }
        }
    }

    /// The rules that select among the objects of a kind.
    fn rules_of(&mut self, kind: &GroupKind) -> Arc<[usize]> {
        if let Some(known) = self.rules_by_kind.get(kind) {
            return known.clone();
        }
        let takes = |index: &usize| self.rules[*index].rule.query.selection.takes(kind);
        let found: Arc<[_]> = (0..self.rules.len()).filter(takes).collect();
        self.rules_by_kind.insert(kind.clone(), found.clone());
        found
    }

    /// Adds to `stale` the objects whose bindings have read any of these versions of an object.
    fn bound_object_changed(
        &mut self,
        versions: &[&Arc<Object>],
        buckets: Vec<Bucket>,
        delta: Delta,
        stale: &mut BTreeSet<StateKey>,
    ) {
        let at = &delta.trigger.object;
        let plain = [None, Some(&at.namespace)].into_iter().flat_map(|namespace| {
            let named = Part::Named { name: at.name.clone(), namespace: namespace.cloned() };
            [named, Part::List { namespace: namespace.cloned() }]
        });
        let (cluster, kind) = (at.cluster.clone(), at.kind.kind.to_string());
        let mut read = Dependency { cluster, kind, part: Part::List { namespace: None } };
        for part in plain.chain(buckets.into_iter().map(Part::Indexed)) {
            read.part = part;
            for (binding, objects) in self.readers.get(&read).into_iter().flatten() {
                if self.skips_bound_change(binding, delta) {
                    continue;
                }
                let selects = |selector: &Selector| {
                    versions.iter().any(|version| selector.matches(version.labels()))
                };
                let selecting =
                    objects.iter().filter(|(_, selector)| selector.as_ref().is_none_or(selects));
                let keys =
                    selecting.map(|(at, _)| StateKey { rule: binding.rule, object: at.clone() });
                if !self.defers_bound_change(binding) {
                    stale.extend(keys);
                    continue;
                }
                for key in keys {
                    self.objects
                        .get_mut(&key)
                        .into_iter()
                        .for_each(|state| state.up_to_date = false);
                }
            }
        }
    }

    /// Takes a change to an object that one rule's `for` names: starts or stops tracking it, and
    /// evaluates the rule.
    fn selected_object_changed(
        &mut self,
        key: &StateKey,
        object: &Arc<Object>,
        delta: Delta,
        stale: &mut BTreeSet<StateKey>,
        sink: Sink,
    ) {
        let rule_state = &self.rules[key.rule];
        let home = self.context.world.cluster(&key.object.cluster);
        let selected =
            home.is_some_and(|home| bind::selected(&rule_state.rule.query.selection, home, object));
        let Trigger { old, new, .. } = delta.trigger;
        let deleted = new.is_none();
        // The same change may reach it by way of a binding, `cluster` or `before`.
        let steady = selected && old.is_some() && !deleted && !stale.contains(key);
        if steady && self.skips_own_change(key, delta) {
            if let Some(state) = self.objects.get_mut(key) {
                state.latest = object.clone();
            }
            return;
        }
        if let Some(state) = self.objects.get(key) {
            let same = state.latest.uid() == object.uid();
            // Another UID under the same name means that the first object is gone.
            if same == deleted {
                self.evaluate(key, Occasion::Deleted, sink);
            }
            if same == deleted || (same && !selected) {
                self.stop_tracking(key);
            }
        }
        if deleted || !selected {
            return;
        }
        match self.objects.get_mut(key) {
            Some(state) => state.latest = object.clone(),
            None => self.start_tracking(key, object),
        }
        stale.remove(key);
        if self.evaluate(key, old.as_deref().map_or(Occasion::Created, Occasion::Changed), sink) {
            self.note_clean_change(key, delta);
        }
    }

    /// Replaces the record of what a rule's bindings have read for an object.
    pub(super) fn set_reads(&mut self, key: &StateKey, reads: Vec<BindingRead>) {
        let Some(state) = self.objects.get_mut(key).filter(|state| state.reads != reads) else {
            return;
        };
        for BindingRead { binding, read, .. } in std::mem::replace(&mut state.reads, reads) {
            let Some(readers) = self.readers.get_mut(&read) else { continue };
            let binding = BindingKey { rule: key.rule, binding };
            if readers
                .get_mut(&binding)
                .is_some_and(|all| all.remove(&key.object).is_some() && all.is_empty())
            {
                readers.remove(&binding);
            }
            if readers.is_empty() {
                self.readers.remove(&read);
            }
        }
        for BindingRead { binding, read, selector } in &state.reads {
            let readers = self.readers.entry(read.clone()).or_default();
            readers
                .entry(BindingKey { rule: key.rule, binding: *binding })
                .or_default()
                .insert(key.object.clone(), selector.clone());
            let rule_state = &mut self.rules[key.rule];
            let is_one = rule_state.rule.query.bindings[*binding].name.is_some();
            let name = match &read.part {
                Part::Named { name, .. } if is_one => Some(name.clone()),
                _ => None,
            };
            let (cluster, kind) = (read.cluster.clone(), read.kind.clone());
            rule_state.reads.insert(LookedAt { cluster, kind, name });
        }
    }
}
