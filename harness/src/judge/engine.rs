//! Takes entries one at a time, and decides which rules to evaluate on which objects.

mod affected;
mod changes;
mod evaluate;
mod logs;
mod outages;
mod skipping;
mod state;
mod states;
mod timers;
mod wording;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use self::{
    state::{Judge, Sink},
    wording::blamed_objects,
};
use self::{
    state::{ObjectState, Occasion, StateKey},
    states::{ObjectKey, States},
};
use super::{
    RuleOutcome, RuleResult, bind, context::EvalContext, error::InvalidRule,
    projection::Projection, rule_state::RuleState, tracker::Tracker,
};
use crate::{
    journal::{Change, Entry, Event, Header, Object, ProviderKind, World},
    model::{ClusterName, KindRef, Time, kinds},
    rules::{Caching, Check, Footprint, Rule, RuleName},
};

impl Judge {
    /// Compiles the rules of a journal's header.
    pub fn new(header: &Header) -> Result<Self, InvalidRule> {
        Self::with_caching(header, Caching::On)
    }

    /// The same, with every cache on or off.
    pub fn with_caching(header: &Header, caching: Caching) -> Result<Self, InvalidRule> {
        let rules = header.rules.iter().map(|recorded| {
            let rule = Rule::compile(&recorded.rule, &header.vars, header.time_scale);
            let rule =
                rule.map_err(|error| InvalidRule { rule: recorded.rule.name.clone(), error })?;
            Ok(RuleState::new(rule, recorded, header))
        });
        let rules: Vec<_> = rules.collect::<Result<_, InvalidRule>>()?;
        Ok(Self {
            projection: Projection::of(rules.iter().map(|rule_state| &rule_state.rule), caching),
            objects: States::new(rules.len()),
            rules,
            rules_by_kind: Default::default(),
            earliest: Time::MAX_UTC,
            context: EvalContext::new(header, caching),
            readers: BTreeMap::new(),
            timed: BTreeSet::new(),
            outages: BTreeMap::new(),
            scale: header.time_scale,
            is_check: header.is_one_look(),
            is_capture: header.provider == ProviderKind::Capture,
            started: header.started,
            changed_since_baseline: false,
            trigger: None,
            #[cfg(test)]
            evaluations: 0,
        })
    }

    /// Replaces the header's time. It must come before any entry.
    pub fn start_at(&mut self, started: Time) {
        self.started = started;
        self.context.now = started;
    }

    pub fn world(&self) -> &World {
        &self.context.world
    }

    /// The fields that the rules see of any kind.
    pub fn footprint(&self) -> Footprint {
        self.projection.footprint()
    }

    pub fn now(&self) -> Time {
        self.context.now
    }

    /// Takes the next entry, in the order that [`super::Sequencer`] gives.
    pub fn feed(&mut self, entry: &Entry, sink: Sink) {
        if let Event::Object { cluster, object, .. } = &entry.event {
            self.hasten_timers(cluster, object);
        }
        self.fire_timers(entry.at, sink);
        self.context.now = self.context.now.max(entry.at);
        let changed = self.context.apply(&entry.event);
        if changed.names.contains(&"before") || matches!(entry.event, Event::Baseline { .. }) {
            self.projection.keep_snapshots(|id| self.context.has_snapshot(id));
        }
        let mut stale = self.affected_by(&changed);
        match &entry.event {
            Event::Object { cluster, change, object } => {
                self.rules.iter_mut().for_each(|rule_state| rule_state.sightings.see(object));
                self.object_changed(cluster, *change, object, changed.replaced, &mut stale, sink);
            }
            Event::Backend(backend) => {
                if let Some(object) = backend.object() {
                    self.object_changed(
                        &backend.cluster,
                        Change::Modified,
                        &object,
                        changed.replaced,
                        &mut stale,
                        sink,
                    );
                }
            }
            Event::Log { cluster, source, line, .. } => self.log_line(cluster, source, line, sink),
            Event::LogRead { cluster, source } => self.log_read(cluster, source),
            Event::Baseline { cluster } => {
                stale.extend(self.concerned_with(cluster));
                self.track_cluster(cluster, sink);
            }
            Event::Kind { cluster, kind, access } => {
                let is_served = access.is_served() && !self.is_capture;
                for rule_state in self.rules.iter_mut().filter(|_| is_served) {
                    rule_state
                        .sightings
                        .see_served(|named| named.covers(kind) || kind.covers(named));
                    // An alert exists only while it is active, so a rule holds if none ever is.
                    let selection = &rule_state.rule.query.selection;
                    let role = self.context.world.cluster(cluster).map(|cluster| cluster.role);
                    rule_state.exercised |= kind.matches(&kinds::ALERT)
                        && selection.takes(&kinds::ALERT)
                        && role.is_some_and(|role| selection.covers(role));
                }
                stale.extend(self.readers_of(cluster, kind));
                self.note_unreadable(cluster);
            }
            Event::Blind { cluster, since, .. } => self.begin_outage(cluster, entry.at, *since),
            Event::Sighted { cluster } => stale.extend(self.end_outage(cluster)),
            Event::Left { cluster } => {
                self.end_record(cluster);
                self.outages.remove(cluster);
                let own = (0..self.rules.len())
                    .flat_map(|rule| self.objects.of_rule(rule, Some(cluster)));
                let own: BTreeSet<_> = own.map(|(key, _)| key.clone()).collect();
                own.iter().for_each(|key| self.stop_tracking(key));
                stale.extend(self.concerned_with(cluster));
            }
            Event::StepEnd(_) => self.grant_grace(),
            Event::Gap { cluster, kind, object, why } => {
                self.record_gap(cluster, kind.as_ref(), object.as_ref(), why)
            }
            _ => {}
        }
        for key in stale {
            self.evaluate(&key, Occasion::Again, sink);
        }
        self.trigger = None;
        self.fire_timers(entry.at, sink);
        if let Event::End { .. } = entry.event {
            self.finish(sink);
        }
    }

    /// Starts to track every selected object of a cluster, at its baseline.
    fn track_cluster(&mut self, name: &ClusterName, sink: Sink) {
        self.note_unreadable(name);
        // The rules share each object's key.
        let mut keys = foldhash::HashSet::default();
        for index in 0..self.rules.len() {
            let Some(cluster) = self.context.world.cluster(name) else { return };
            let objects: Vec<_> =
                bind::select(&self.rules[index].rule.query.selection, cluster).cloned().collect();
            for object in objects {
                let own = ObjectKey::from(object.reference(name));
                let key = StateKey { rule: index, object: keys.get(&own).cloned().unwrap_or(own) };
                keys.insert(key.object.clone());
                self.start_tracking(&key, &object);
                self.evaluate(&key, Occasion::Baseline, sink);
            }
        }
    }

    /// Gives an object a fresh state under one rule.
    fn start_tracking(&mut self, key: &StateKey, object: &Arc<Object>) {
        let state = ObjectState {
            first: object.clone(),
            latest: object.clone(),
            tracker: Tracker::default(),
            reads: Vec::new(),
            up_to_date: false,
            is_guarded_out: false,
            waived_for: Vec::new(),
        };
        self.objects.insert(key, state);
    }

    /// Drops the state of an object that is gone, or is no longer selected.
    fn stop_tracking(&mut self, key: &StateKey) {
        if let Some(timer) = self.first_timer(key) {
            self.check_cleared_timer(key, &timer);
        }
        self.set_reads(key, Vec::new());
        self.objects.remove(key);
        self.timed.remove(key);
    }

    /// Ends every cluster's record, and evaluates the `atEnd` rules.
    fn finish(&mut self, sink: Sink) {
        for cluster in self.context.world.clone().clusters().filter(|one| !one.left) {
            self.end_record(&cluster.name);
        }
        self.report_overdue(sink);
        let at_end = |rule: usize| matches!(self.rules[rule].rule.check, Check::AtEnd(_));
        for key in self.objects.keys_where(at_end) {
            self.evaluate(&key, Occasion::End, sink);
        }
    }

    /// Makes a rule inconclusive, for a reason that the entries do not show.
    pub fn mark_inconclusive(&mut self, rule: &RuleName, why: &str) {
        let named = self.rules.iter_mut().filter(|one| one.rule.spec.name == *rule);
        named.for_each(|rule_state| rule_state.mark_inconclusive(|| why.to_owned()));
    }

    /// The kinds that the rules read.
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        self.rules.iter().flat_map(|rule_state| rule_state.rule.spec.kinds())
    }

    /// Whether the only rules that applied are the built-in ones about how things end. A stray pod or
    /// Deployment meets those, and says nothing of its cluster.
    pub fn saw_only_workloads(&self) -> bool {
        let results = self.results().into_iter().zip(&self.rules);
        let mut applied =
            results.filter(|(result, _)| result.outcome != RuleOutcome::Unexercised).peekable();
        applied.peek().is_some()
            && applied.all(|(result, state)| {
                result.built_in && !state.violated && state.rule.waits_for_the_end()
            })
    }

    /// The outcome of each rule so far.
    pub fn results(&self) -> Vec<RuleResult> {
        let instant =
            self.is_check || (!self.changed_since_baseline && self.context.now == self.started);
        let pending = |rule_state: &RuleState| {
            self.timers().any(|(name, ..)| *name == rule_state.rule.spec.name)
        };
        self.rules
            .iter()
            .map(|rule_state| rule_state.result(pending(rule_state), instant))
            .collect()
    }
}
