//! Decides which rules each entry puts to the test, and fires their timers.

mod lines;
mod look;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use self::look::Occasion;
use super::{
    Finding, RuleResult,
    bind::{self, Read},
    ledger::Ledger,
    setting::Setting,
    track::Track,
};
use crate::{
    journal::{Change, Entry, Event, Header, Object, World},
    model::{ClusterName, GroupKind, ObjectRef, Time, kinds},
    rules::{Check, Rule, RuleName},
};

/// A rule, by its index, and an object that it selects.
type Key = (usize, ObjectRef);

/// Receives each finding, with the world as it was then.
pub type Sink<'a> = &'a mut dyn FnMut(Finding, &World);

struct Case {
    first: Arc<Object>,
    latest: Arc<Object>,
    track: Track,
    reads: Vec<Read>,
}

pub struct Judge {
    ledgers: Vec<Ledger>,
    setting: Setting,
    cases: BTreeMap<Key, Case>,
    readers: BTreeMap<Read, BTreeSet<Key>>,
    /// The cases that have a timer open.
    timed: BTreeSet<Key>,
    blind_since: BTreeMap<ClusterName, Time>,
    started: Time,
    /// Whether anything has changed since the baseline.
    moved: bool,
}

impl Judge {
    pub fn new(header: &Header) -> Result<Self, String> {
        let ledgers = header.rules.iter().map(|recorded| {
            let rule = Rule::compile(&recorded.rule, &header.vars, header.time_scale);
            let rule = rule.map_err(|error| format!("rule `{}`: {error}", recorded.rule.name))?;
            Ok(Ledger::new(rule, recorded))
        });
        Ok(Self {
            ledgers: ledgers.collect::<Result<_, String>>()?,
            setting: Setting::new(header),
            cases: BTreeMap::new(),
            readers: BTreeMap::new(),
            timed: BTreeSet::new(),
            blind_since: BTreeMap::new(),
            started: header.started,
            moved: false,
        })
    }

    pub fn world(&self) -> &World {
        &self.setting.world
    }

    /// Takes the next entry, in the order that [`super::Sequencer`] gives.
    pub fn feed(&mut self, entry: &Entry, sink: Sink) {
        self.fire_timers(entry.at, sink);
        self.setting.now = self.setting.now.max(entry.at);
        let changed = self.setting.apply(&entry.event);
        let follows =
            |key: &&Key| changed.names.iter().any(|name| self.ledgers[key.0].follows(name));
        let mut stale: BTreeSet<Key> = match changed.names.is_empty() {
            true => BTreeSet::new(),
            false => self.cases.keys().filter(follows).cloned().collect(),
        };
        match &entry.event {
            Event::Object { cluster, change, object } => {
                self.object_changed(cluster, *change, object, changed.replaced, &mut stale, sink);
            }
            Event::Backend(backend) => {
                if let Some(object) = backend.object() {
                    let (cluster, change) = (&backend.cluster, Change::Modified);
                    self.object_changed(
                        cluster,
                        change,
                        &object,
                        changed.replaced,
                        &mut stale,
                        sink,
                    );
                }
            }
            Event::Log { cluster, source, line } => self.line(cluster, source, line, sink),
            Event::Baseline { cluster } => {
                stale.extend(self.cases.keys().cloned());
                self.open_cases(cluster, sink);
            }
            Event::Kind { cluster, .. } => {
                stale.extend(self.cases.keys().cloned());
                self.note_unreadable(cluster);
            }
            Event::Blind { cluster, .. } => {
                self.blind_since.entry(cluster.clone()).or_insert(entry.at);
            }
            Event::Sighted { cluster } => self.resume_timers(cluster),
            Event::Gap { cluster, kind, object, why } => {
                self.lost(cluster, kind.as_ref(), object.as_ref(), why)
            }
            _ => {}
        }
        for key in stale {
            self.look(&key, Occasion::Again, sink);
        }
        self.fire_timers(entry.at, sink);
        if let Event::End { .. } = entry.event {
            self.close(sink);
        }
    }

    fn open_cases(&mut self, name: &ClusterName, sink: Sink) {
        self.note_unreadable(name);
        for index in 0..self.ledgers.len() {
            let Some(cluster) = self.setting.world.cluster(name) else { return };
            let objects: Vec<_> =
                bind::select(&self.ledgers[index].rule.query.selection, cluster).cloned().collect();
            for object in objects {
                let key = (index, object.reference(name));
                self.open_case(&key, &object);
                self.look(&key, Occasion::FirstSight, sink);
            }
        }
    }

    fn open_case(&mut self, key: &Key, object: &Arc<Object>) {
        let case = Case {
            first: object.clone(),
            latest: object.clone(),
            track: Track::default(),
            reads: Vec::new(),
        };
        self.cases.insert(key.clone(), case);
    }

    fn close_case(&mut self, key: &Key) {
        self.set_reads(key, Vec::new());
        self.cases.remove(key);
        self.timed.remove(key);
    }

    fn object_changed(
        &mut self,
        name: &ClusterName,
        change: Change,
        object: &Arc<Object>,
        replaced: Option<Arc<Object>>,
        stale: &mut BTreeSet<Key>,
        sink: Sink,
    ) {
        if !self.setting.world.cluster(name).is_some_and(|cluster| cluster.baselined) {
            return;
        }
        self.moved = true;
        let at = object.reference(name);
        stale.extend(
            Read::touching(&at).iter().filter_map(|read| self.readers.get(read)).flatten().cloned(),
        );
        let old = replaced.filter(|old| old.uid() == object.uid());
        for index in 0..self.ledgers.len() {
            let selection = &self.ledgers[index].rule.query.selection;
            if !selection.target.matches(&at) {
                continue;
            }
            let home = self.setting.world.cluster(name);
            let selected = home.is_some_and(|home| bind::selected(selection, home, object));
            let key = (index, at.clone());
            let deleted = change == Change::Deleted;
            if let Some(case) = self.cases.get(&key) {
                let same = case.latest.uid() == object.uid();
                // Another UID under the same name means that the first object is gone.
                if same == deleted {
                    self.look(&key, Occasion::Deleted, sink);
                }
                if same == deleted || (same && !selected) {
                    self.close_case(&key);
                }
            }
            if deleted || !selected {
                continue;
            }
            match self.cases.get_mut(&key) {
                Some(case) => case.latest = object.clone(),
                None => self.open_case(&key, object),
            }
            stale.remove(&key);
            self.look(&key, old.as_deref().map_or(Occasion::Created, Occasion::Changed), sink);
        }
    }

    fn set_reads(&mut self, key: &Key, reads: Vec<Read>) {
        let Some(case) = self.cases.get_mut(key).filter(|case| case.reads != reads) else { return };
        for read in std::mem::replace(&mut case.reads, reads) {
            self.readers.get_mut(&read).map(|keys| keys.remove(key));
        }
        for read in &case.reads {
            self.readers.entry(read.clone()).or_default().insert(key.clone());
            self.ledgers[key.0].reads.insert(read.clone());
        }
    }

    fn depends_on(key: &Key, case: &Case, cluster: &ClusterName) -> bool {
        key.1.cluster == *cluster || case.reads.iter().any(|read| read.cluster == *cluster)
    }

    fn fire_timers(&mut self, until: Time, sink: Sink) {
        let mut due = Vec::new();
        for key in &self.timed {
            let Some(case) = self.cases.get_mut(key) else { continue };
            // Time in which a cluster could not be seen does not count. A timer that allows no
            // time at all is for something that was seen.
            let blind = self.blind_since.keys().any(|cluster| Self::depends_on(key, case, cluster));
            let fired = case
                .track
                .timers
                .extract_if(.., |t| t.deadline <= until && (!blind || t.deadline == t.opened));
            due.extend(fired.map(|timer| (key.clone(), timer)));
        }
        due.sort_by_key(|(_, timer)| timer.deadline);
        for (key, timer) in due {
            self.setting.now = self.setting.now.max(timer.deadline);
            self.look(&key, Occasion::Expired(timer.since), sink);
        }
    }

    fn resume_timers(&mut self, cluster: &ClusterName) {
        let Some(since) = self.blind_since.remove(cluster) else { return };
        for key in &self.timed {
            let case = self.cases.get_mut(key).filter(|case| Self::depends_on(key, case, cluster));
            for timer in case.into_iter().flat_map(|case| &mut case.track.timers) {
                timer.deadline += self.setting.now - since.max(timer.opened);
            }
        }
    }

    fn note_unreadable(&mut self, name: &ClusterName) {
        let Some(cluster) = self.setting.world.cluster(name).filter(|cluster| cluster.baselined)
        else {
            return;
        };
        for ledger in
            self.ledgers.iter_mut().filter(|l| l.rule.query.selection.covers(cluster.role))
        {
            let phase = ledger.concerned(cluster, Some(&kinds::CLUSTER_VERSION), None);
            let needed = [
                ledger.rule.pattern.is_none().then(|| ledger.rule.spec.target.kind.clone()),
                phase.then(|| (&kinds::CLUSTER_VERSION).into()),
            ];
            if let Some(why) =
                needed.iter().flatten().find_map(|kind| bind::unreadable(cluster, kind))
            {
                ledger.missed(|| why);
            }
        }
    }

    fn lost(
        &mut self,
        name: &ClusterName,
        kind: Option<&GroupKind>,
        object: Option<&ObjectRef>,
        why: &str,
    ) {
        let Some(cluster) = self.setting.world.cluster(name) else { return };
        for ledger in
            self.ledgers.iter_mut().filter(|ledger| ledger.concerned(cluster, kind, object))
        {
            ledger.missed(|| format!("{name}: {why}"));
        }
    }

    fn close(&mut self, sink: Sink) {
        let at_end = |key: &&Key| matches!(self.ledgers[key.0].rule.check, Check::AtEnd(_));
        for key in self.cases.keys().filter(at_end).cloned().collect::<Vec<_>>() {
            self.look(&key, Occasion::End, sink);
        }
        for cluster in self.setting.world.clusters().to_vec() {
            match (&cluster.blind, cluster.baselined) {
                (None, true) => self.note_unreadable(&cluster.name),
                (Some(why), _) => self.lost(
                    &cluster.name,
                    None,
                    None,
                    &format!("it could not be seen at the end: {why}"),
                ),
                (None, false) => self.lost(&cluster.name, None, None, "it was never read"),
            }
        }
    }

    /// The timers that are open: each one's rule, object and time of opening.
    pub fn timers(&self) -> impl Iterator<Item = (&RuleName, &ObjectRef, Time)> {
        self.timed.iter().filter_map(|key| {
            let opened = self.cases.get(key)?.track.timers.first()?.opened;
            Some((&self.ledgers[key.0].rule.spec.name, &key.1, opened))
        })
    }

    pub fn results(&self) -> Vec<RuleResult> {
        let instant = !self.moved && self.setting.now == self.started;
        let pending =
            |ledger: &Ledger| self.timers().any(|(name, ..)| *name == ledger.rule.spec.name);
        self.ledgers.iter().map(|ledger| ledger.result(pending(ledger), instant)).collect()
    }
}
