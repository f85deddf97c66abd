//! Finds the timers that have run out, and turns them into findings.

use std::{collections::BTreeMap, ops::Range};

use chrono::TimeDelta;

use super::state::{Judge, Occasion, Sink, StateKey};
use crate::{
    journal::{Fields, Object},
    judge::tracker::Timer,
    model::{ClusterName, HumanDuration, ObjectRef, Time, kinds},
    rules::RuleName,
};

/// The least time that trouble gets to clear after a step, under a rule that waits for the end.
const GRACE: HumanDuration = HumanDuration::minutes(5);

impl Judge {
    pub(super) fn first_timer(&self, key: &StateKey) -> Option<Timer> {
        self.objects.get(key)?.tracker.timers.first().cloned()
    }

    /// The timers that would run out by then, each with every cluster whose silence could be why.
    pub(in crate::judge) fn due(&self, until: Time) -> impl Iterator<Item = (&ClusterName, Time)> {
        let due =
            self.timed.iter().take_while(move |_| self.earliest <= until).filter_map(move |key| {
                let state = self.objects.get(key)?;
                let due =
                    state.tracker.timers.iter().filter(|t| t.deadline <= until && !t.is_instant());
                let deadline =
                    due.map(|timer| timer.deadline).max().filter(|_| !self.is_blind(key))?;
                Some(state.clusters(key).map(move |cluster| (cluster, deadline)))
            });
        due.flatten().filter(|(name, _)| self.world().cluster(name).is_some_and(|one| !one.left))
    }

    /// Reports the timers that run out by then, in the order of their deadlines.
    pub(super) fn fire_timers(&mut self, until: Time, sink: Sink) {
        if until < self.earliest {
            return;
        }
        let mut due = Vec::new();
        self.earliest = Time::MAX_UTC;
        for key in &self.timed {
            // Time in which a cluster could not be seen does not count.
            let blind = !self.outages.is_empty() && self.is_blind(key);
            let Some(state) = self.objects.get_mut(key) else { continue };
            let timers = &mut state.tracker.timers;
            let fired =
                timers.extract_if(.., |t| t.deadline <= until && (!blind || t.is_instant()));
            due.extend(fired.map(|timer| (key.clone(), timer)));
            self.earliest =
                timers.iter().map(|timer| timer.deadline).fold(self.earliest, Time::min);
        }
        due.sort_by_key(|(_, timer)| timer.deadline);
        for (key, timer) in due {
            self.context.now = self.context.now.max(timer.deadline);
            if !timer.early && self.rules[key.rule].rule.waits_for_the_end() {
                self.timed.remove(&key);
                if let Some(state) = self.objects.get_mut(&key) {
                    state.tracker.overdue = Some(timer);
                }
                continue;
            }
            self.trigger = timer.trigger;
            self.evaluate(&key, Occasion::Expired { since: timer.since, early: timer.early }, sink);
        }
        self.trigger = None;
    }

    /// Lets the time pass that lies between two samples of a metric's history. They arrive together
    /// after an outage, each with how late it is.
    pub(super) fn hasten_timers(&mut self, cluster: &ClusterName, sample: &Object) {
        if *sample.kind() != kinds::METRIC {
            return;
        }
        let at = sample.reference(cluster);
        let Some(last) = self.context.world.get(&at) else { return };
        let passed = last.number("lateMilliseconds") - sample.number("lateMilliseconds");
        let passed = TimeDelta::milliseconds(passed.max(0));
        for key in self.timed.iter().filter(|key| *key.object == at) {
            let state = self.objects.get_mut(key);
            for timer in state.into_iter().flat_map(|state| &mut state.tracker.timers) {
                timer.since -= passed;
                timer.deadline -= passed;
                self.earliest = self.earliest.min(timer.deadline);
            }
        }
    }

    /// Gives what broke during the run a little longer to recover, now that a step has ended. A
    /// workload may have been waiting all along for the node that the step has just brought back.
    pub(super) fn grant_grace(&mut self) {
        let (now, grace) = (self.context.now, self.scale.apply(GRACE));
        for (key, state) in self.objects.iter_mut() {
            let tracker = &mut state.tracker;
            let Some(timer) = tracker.overdue.as_ref().or(tracker.timers.first()) else { continue };
            if self.rules[key.rule].rule.waits_for_the_end()
                && self.context.first_step.is_some_and(|first| first <= timer.since)
            {
                tracker.extend(now, grace);
                self.earliest = self.earliest.min(now + grace.delta());
                self.timed.insert(key.clone());
            }
        }
    }

    /// Reports the trouble that has outlasted its tolerance, and is still there at the end.
    pub(super) fn report_overdue(&mut self, sink: Sink) {
        let states = self.objects.iter_mut();
        let overdue: BTreeMap<_, _> = states
            .filter_map(|(key, state)| {
                state.tracker.overdue.take().map(|timer| (key.clone(), timer))
            })
            .collect();
        for (key, timer) in overdue {
            self.trigger = timer.trigger;
            self.evaluate(&key, Occasion::Expired { since: timer.since, early: false }, sink);
        }
        self.trigger = None;
    }

    /// The timers that are open: each one's rule, object, and span from opening to deadline.
    pub fn timers(&self) -> impl Iterator<Item = (&RuleName, &ObjectRef, Range<Time>)> {
        self.timed.iter().filter_map(|key| {
            let timers = &self.objects.get(key)?.tracker.timers;
            let last = timers.iter().map(|timer| timer.deadline).max()?;
            Some((&self.rules[key.rule].rule.spec.name, &*key.object, timers.first()?.opened..last))
        })
    }
}
