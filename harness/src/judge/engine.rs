//! Decides which rules each entry puts to the test, and fires their timers.

mod changes;
mod lines;
mod look;
mod sight;
mod skipping;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use self::{changes::Readers, look::Occasion, sight::Blindness};
use super::{
    Finding, RuleResult, Trigger,
    bind::{self, Read, Reading},
    ledger::Ledger,
    lens::Lens,
    setting::Setting,
    track::{Timer, Track},
};
use crate::{
    journal::{Change, Entry, Event, Header, Object, Task, World},
    model::{ClusterName, GroupKind, ObjectRef, Time, TimeScale},
    rules::{Check, Footprint, Rule, RuleName},
};

/// A rule, by its index, and an object that it selects.
type Key = (usize, ObjectRef);

/// Receives each finding, with the world as it was then.
pub type Sink<'a> = &'a mut dyn FnMut(Finding, &World);

struct Case {
    first: Arc<Object>,
    latest: Arc<Object>,
    track: Track,
    reads: Vec<Reading>,
    /// Whether another look would come to nothing, until something that the rule reads changes.
    calm: bool,
    /// For a rule that remembers what is harmless: its cluster, and what it sees of `before`.
    context: Vec<u8>,
}

pub struct Judge {
    ledgers: Vec<Ledger>,
    setting: Setting,
    cases: BTreeMap<Key, Case>,
    readers: BTreeMap<Read, Readers>,
    lens: Lens,
    /// The cases that have a timer open.
    timed: BTreeSet<Key>,
    /// No timer runs out before this.
    earliest: Time,
    blind: BTreeMap<ClusterName, Blindness>,
    scale: TimeScale,
    started: Time,
    /// Whether the record is one look at a live cluster, which takes a moment.
    glance: bool,
    /// Whether anything has changed since the baseline.
    moved: bool,
    /// The change that is being judged.
    trigger: Option<Arc<Trigger>>,
}

impl Judge {
    pub fn new(header: &Header) -> Result<Self, String> {
        let ledgers = header.rules.iter().map(|recorded| {
            let rule = Rule::compile(&recorded.rule, &header.vars, header.time_scale);
            let rule = rule.map_err(|error| format!("rule `{}`: {error}", recorded.rule.name))?;
            Ok(Ledger::new(rule, recorded))
        });
        let ledgers: Vec<_> = ledgers.collect::<Result<_, String>>()?;
        Ok(Self {
            lens: Lens::of(ledgers.iter().map(|ledger| &ledger.rule)),
            ledgers,
            earliest: Time::MAX_UTC,
            setting: Setting::new(header),
            cases: BTreeMap::new(),
            readers: BTreeMap::new(),
            timed: BTreeSet::new(),
            blind: BTreeMap::new(),
            scale: header.time_scale,
            glance: header.invocation.as_ref().is_some_and(|run| matches!(run.task, Task::Check)),
            started: header.started,
            moved: false,
            trigger: None,
        })
    }

    /// Replaces the header's time. It must come before any entry.
    pub fn start_at(&mut self, started: Time) {
        (self.started, self.setting.now) = (started, started);
    }

    pub fn world(&self) -> &World {
        &self.setting.world
    }

    /// What the rules see of any kind.
    pub fn footprint(&self) -> Footprint {
        self.lens.footprint()
    }

    pub fn now(&self) -> Time {
        self.setting.now
    }

    /// Takes the next entry, in the order that [`super::Sequencer`] gives.
    pub fn feed(&mut self, entry: &Entry, sink: Sink) {
        self.fire_timers(entry.at, sink);
        self.setting.now = self.setting.now.max(entry.at);
        let changed = self.setting.apply(&entry.event);
        if changed.names.contains(&"before") || matches!(entry.event, Event::Baseline { .. }) {
            self.lens.forget_the_past();
        }
        let outdated = |ledger: &&mut Ledger| changed.names.iter().any(|name| ledger.follows(name));
        self.ledgers.iter_mut().filter(outdated).for_each(Ledger::forget_harmless);
        let follows =
            |index: &usize| changed.names.iter().any(|name| self.ledgers[*index].follows(name));
        let following = (0..self.ledgers.len()).filter(follows);
        let mut stale: BTreeSet<Key> =
            following.flat_map(|index| self.cases_of(index)).cloned().collect();
        match &entry.event {
            Event::Object { cluster, change, object } => {
                self.object_changed((cluster, *change, object), changed.replaced, &mut stale, sink);
            }
            Event::Backend(backend) => {
                if let Some(object) = backend.object() {
                    let change = (&backend.cluster, Change::Modified, &object);
                    self.object_changed(change, changed.replaced, &mut stale, sink);
                }
            }
            Event::Log { cluster, source, line, .. } => self.line(cluster, source, line, sink),
            Event::Baseline { cluster } => {
                stale.extend(self.cases.keys().cloned());
                self.open_cases(cluster, sink);
            }
            Event::Kind { cluster, .. } => {
                stale.extend(self.cases.keys().cloned());
                self.note_unreadable(cluster);
            }
            Event::Blind { cluster, since, .. } => self.lose_sight(cluster, entry.at, *since),
            Event::Sighted { cluster } => stale.extend(self.regain_sight(cluster)),
            Event::Left { cluster } => {
                self.take_leave(cluster);
                self.blind.remove(cluster);
                let (gone, others): (Vec<_>, Vec<_>) =
                    self.cases.keys().cloned().partition(|key| key.1.cluster == *cluster);
                gone.iter().for_each(|key| self.close_case(key));
                stale.extend(others);
            }
            Event::Gap { cluster, kind, object, why } => {
                self.lost(cluster, kind.as_ref(), object.as_ref(), why)
            }
            _ => {}
        }
        for key in stale {
            self.look(&key, Occasion::Again, sink);
        }
        self.trigger = None;
        self.fire_timers(entry.at, sink);
        if let Event::End { .. } = entry.event {
            self.close(sink);
        }
    }

    fn cases_of(&self, rule: usize) -> impl Iterator<Item = &Key> {
        let first = |rule| (rule, ObjectRef::new(&"".into(), &GroupKind::new("", ""), "", ""));
        self.cases.range(first(rule)..first(rule + 1)).map(|(key, _)| key)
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
            calm: false,
            context: Vec::new(),
        };
        self.cases.insert(key.clone(), case);
    }

    fn close_case(&mut self, key: &Key) {
        if let Some(timer) = self.first_timer(key) {
            self.doubt_cleared(key, &timer);
        }
        self.set_reads(key, Vec::new());
        self.cases.remove(key);
        self.timed.remove(key);
    }

    fn first_timer(&self, key: &Key) -> Option<Timer> {
        self.cases.get(key)?.track.timers.first().cloned()
    }

    /// The timers that would run out by then, each with every cluster whose silence could be why.
    pub(super) fn due(&self, until: Time) -> impl Iterator<Item = (&ClusterName, Time)> {
        let due =
            self.timed.iter().take_while(move |_| self.earliest <= until).filter_map(move |key| {
                let case = self.cases.get(key)?;
                let due =
                    case.track.timers.iter().filter(|t| t.deadline <= until && !t.is_instant());
                let deadline =
                    due.map(|timer| timer.deadline).max().filter(|_| !self.is_blind(key))?;
                Some(case.clusters(key).map(move |cluster| (cluster, deadline)))
            });
        due.flatten().filter(|(name, _)| self.world().cluster(name).is_some_and(|one| !one.left))
    }

    fn fire_timers(&mut self, until: Time, sink: Sink) {
        if until < self.earliest {
            return;
        }
        let mut due = Vec::new();
        self.earliest = Time::MAX_UTC;
        for key in &self.timed {
            // Time in which a cluster could not be seen does not count.
            let blind = !self.blind.is_empty() && self.is_blind(key);
            let Some(case) = self.cases.get_mut(key) else { continue };
            let timers = &mut case.track.timers;
            let fired =
                timers.extract_if(.., |t| t.deadline <= until && (!blind || t.is_instant()));
            due.extend(fired.map(|timer| (key.clone(), timer)));
            self.earliest =
                timers.iter().map(|timer| timer.deadline).fold(self.earliest, Time::min);
        }
        due.sort_by_key(|(_, timer)| timer.deadline);
        for (key, timer) in due {
            self.setting.now = self.setting.now.max(timer.deadline);
            self.trigger = timer.trigger;
            self.look(&key, Occasion::Expired(timer.since), sink);
        }
        self.trigger = None;
    }

    fn close(&mut self, sink: Sink) {
        for cluster in self.setting.world.clusters().to_vec().iter().filter(|one| !one.left) {
            self.take_leave(&cluster.name);
        }
        let at_end = |key: &&Key| matches!(self.ledgers[key.0].rule.check, Check::AtEnd(_));
        for key in self.cases.keys().filter(at_end).cloned().collect::<Vec<_>>() {
            self.look(&key, Occasion::End, sink);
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
        let instant = self.glance || (!self.moved && self.setting.now == self.started);
        let pending =
            |ledger: &Ledger| self.timers().any(|(name, ..)| *name == ledger.rule.spec.name);
        self.ledgers.iter().map(|ledger| ledger.result(pending(ledger), instant)).collect()
    }
}
