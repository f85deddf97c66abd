//! Finds the cases that a change to an object puts to the test. Most changes, such as a node's
//! heartbeat, touch nothing that any rule reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Judge, Key, Sink,
    look::Occasion,
    skipping::{Novelty, Triage},
};
use crate::{
    journal::{Change, Object},
    judge::{
        Trigger,
        bind::{self, Read, Reading},
        ledger::Ledger,
    },
    model::{ClusterName, ObjectRef, Selector},
};

/// By rule and binding: the objects whose cases make a read, each with its selector.
pub(super) type Readers = BTreeMap<(usize, usize), BTreeMap<ObjectRef, Option<Selector>>>;

impl Judge {
    pub(super) fn object_changed(
        &mut self,
        (name, change, object): (&ClusterName, Change, &Arc<Object>),
        replaced: Option<Arc<Object>>,
        stale: &mut BTreeSet<Key>,
        sink: Sink,
    ) {
        let old = replaced.clone().filter(|old| old.uid() == object.uid());
        let unseen = change != Change::Deleted
            && old.as_ref().is_some_and(|old| self.lens.confuses(old, object));
        if !unseen {
            self.lens.forget(name, object.kind());
        }
        if !self.setting.world.cluster(name).is_some_and(|cluster| cluster.baselined) {
            return;
        }
        self.moved = true;
        let trigger = Arc::new(Trigger {
            at: self.setting.now,
            object: object.reference(name),
            old,
            new: (change != Change::Deleted).then(|| object.clone()),
        });
        self.trigger = Some(trigger.clone());
        let novelty = Novelty { trigger: &trigger, unseen };
        for readers in
            Read::touching(&trigger.object).iter().filter_map(|read| self.readers.get(read))
        {
            for ((rule, binding), cases) in readers {
                // In a stream, any change may be what shows a rule that time has passed.
                let Ledger { timely, sight, .. } = &self.ledgers[*rule];
                if !timely && !novelty.shows_in(&sight.bound[*binding]) {
                    continue;
                }
                let selects = |selector: &Selector| {
                    *timely
                        || replaced
                            .iter()
                            .chain([object])
                            .any(|version| selector.matches(version.labels()))
                };
                let selecting =
                    cases.iter().filter(|(_, selector)| selector.as_ref().is_none_or(selects));
                stale.extend(selecting.map(|(at, _)| (*rule, at.clone())));
            }
        }
        let mut key = (0, trigger.object.clone());
        for index in 0..self.ledgers.len() {
            if self.ledgers[index].rule.query.selection.target.matches(&key.1) {
                key.0 = index;
                self.subject_changed(&key, object, novelty, stale, sink);
            }
        }
    }

    fn subject_changed(
        &mut self,
        key: &Key,
        object: &Arc<Object>,
        novelty: Novelty,
        stale: &mut BTreeSet<Key>,
        sink: Sink,
    ) {
        let ledger = &self.ledgers[key.0];
        let home = self.setting.world.cluster(&key.1.cluster);
        let selected =
            home.is_some_and(|home| bind::selected(&ledger.rule.query.selection, home, object));
        let Trigger { old, new, .. } = novelty.trigger;
        let deleted = new.is_none();
        // The same change may reach it by way of a binding, `cluster` or `before`.
        let steady = selected && old.is_some() && !deleted && !stale.contains(key);
        let Triage::Look(lesson) = self.triage(key, object, novelty, steady) else { return };
        if let Some(case) = self.cases.get(key) {
            let same = case.latest.uid() == object.uid();
            // Another UID under the same name means that the first object is gone.
            if same == deleted {
                self.look(key, Occasion::Deleted, sink);
            }
            if same == deleted || (same && !selected) {
                self.close_case(key);
            }
        }
        if deleted || !selected {
            return;
        }
        match self.cases.get_mut(key) {
            Some(case) => case.latest = object.clone(),
            None => self.open_case(key, object),
        }
        stale.remove(key);
        if self.look(key, old.as_deref().map_or(Occasion::Created, Occasion::Changed), sink) {
            self.learn(key, lesson);
        }
    }

    pub(super) fn set_reads(&mut self, key: &Key, reads: Vec<Reading>) {
        let Some(case) = self.cases.get_mut(key).filter(|case| case.reads != reads) else { return };
        for Reading { binding, read, .. } in std::mem::replace(&mut case.reads, reads) {
            self.readers
                .get_mut(&read)
                .and_then(|readers| readers.get_mut(&(key.0, binding))?.remove(&key.1));
        }
        for Reading { binding, read, selector } in &case.reads {
            let readers = self.readers.entry(read.clone()).or_default();
            readers.entry((key.0, *binding)).or_default().insert(key.1.clone(), selector.clone());
            self.ledgers[key.0].reads.insert(read.clone());
        }
    }
}
