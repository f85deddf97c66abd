//! What becomes of rules when a cluster cannot be seen, or part of its history is lost.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::state::{Judge, Outage, StateKey};
use crate::{
    judge::{bind, tracker::Timer},
    model::{ClusterName, GroupKind, HumanDuration, ObjectRef, Time, kinds},
    rules::Check,
};

impl Outage {
    /// How long a timer has stood still in this outage.
    fn pause(&self, timer: &Timer, now: Time) -> TimeDelta {
        now - self.since.max(timer.opened)
    }
}

impl Judge {
    /// Notes that a cluster cannot be seen.
    pub(super) fn begin_outage(
        &mut self,
        cluster: &ClusterName,
        noticed: Time,
        since: Option<Time>,
    ) {
        let since = since.unwrap_or(noticed).min(noticed);
        let new = Outage { since, rules_with_gap: BTreeSet::new() };
        let outage = self.outages.entry(cluster.clone()).or_insert(new);
        outage.since = outage.since.min(since);
    }

    /// Extends the timers by the time unseen, and returns the objects that must be evaluated again.
    pub(super) fn end_outage(&mut self, cluster: &ClusterName) -> Vec<StateKey> {
        let Some(outage) = self.outages.remove(cluster) else { return Vec::new() };
        let now = self.context.now;
        for key in &self.timed {
            let state = self.objects.get_mut(key).filter(|c| c.clusters(key).any(|c| c == cluster));
            for timer in state.into_iter().flat_map(|state| &mut state.tracker.timers) {
                timer.deadline += outage.pause(timer, now);
                timer.unseen += now - outage.since;
            }
        }
        self.objects.keys_where(|rule| outage.rules_with_gap.contains(&rule))
    }

    /// The outages in the clusters that a rule reads for this object.
    fn outages_of<'a>(&'a self, key: &'a StateKey) -> impl Iterator<Item = &'a Outage> {
        let clusters = self.objects.get(key).into_iter().flat_map(|state| state.clusters(key));
        clusters.filter_map(|cluster| self.outages.get(cluster))
    }

    /// Whether any of those clusters cannot be seen.
    pub(super) fn is_blind(&self, key: &StateKey) -> bool {
        self.outages_of(key).next().is_some()
    }

    /// Whether the rule has lost changes in one of those outages.
    pub(super) fn has_gap(&self, key: &StateKey) -> bool {
        self.outages_of(key).any(|outage| outage.rules_with_gap.contains(&key.rule))
    }

    /// Makes a rule inconclusive if a timer that was cleared would have run out, had the time
    /// unseen counted.
    pub(super) fn check_cleared_timer(&mut self, key: &StateKey, timer: &Timer) {
        let now = self.context.now;
        let mut left = timer.deadline - now;
        let mut unseen = timer.unseen;
        if let Some(outage) = self.outages_of(key).min_by_key(|outage| outage.since) {
            left += outage.pause(timer, now);
            unseen += now - outage.since;
        }
        // A sandbox shortens the rules' times, and cannot shorten the restart of a server.
        let counted = unseen / self.scale.factor.try_into().unwrap_or(i32::MAX).max(1);
        if unseen > TimeDelta::zero() && counted >= left {
            let unseen = HumanDuration::between(now - unseen, now);
            self.rules[key.rule].mark_inconclusive(|| {
                format!(
                    "{}: it may have run out of time in the {unseen} that went unseen",
                    *key.object
                )
            });
        }
    }

    /// Whether a rule that goes by the time of a change cannot be trusted just now. Recovered
    /// changes all bear the time of their recovery, so after a long outage it would find things
    /// that never were.
    pub(super) fn is_mistimed(&self, key: &StateKey) -> bool {
        const LONG: TimeDelta = TimeDelta::minutes(1);
        let rule = &self.rules[key.rule].rule;
        (rule.reads("now") || matches!(rule.check, Check::Spells { within: Some(_), .. }))
            && self.outages_of(key).any(|outage| self.context.now - outage.since > LONG)
    }

    /// Makes inconclusive each rule that needs a kind which this cluster does not let it read.
    pub(super) fn note_unreadable(&mut self, name: &ClusterName) {
        let Some(cluster) = self.context.world.cluster(name).filter(|cluster| cluster.baselined)
        else {
            return;
        };
        for rule_state in
            self.rules.iter_mut().filter(|l| l.rule.query.selection.covers(cluster.role))
        {
            let phase = rule_state.depends_on(cluster, Some(&kinds::CLUSTER_VERSION), None);
            let needed = [
                rule_state.rule.pattern.is_none().then(|| rule_state.rule.spec.target.kind.clone()),
                phase.then(|| (&kinds::CLUSTER_VERSION).into()),
            ];
            let mut unread =
                needed.iter().flatten().filter_map(|kind| bind::unreadable(cluster, kind));
            if let Some(why) = unread.find(|why| !(rule_state.best_effort && why.is_unrecorded())) {
                rule_state.mark_inconclusive(|| why.to_string());
            }
        }
    }

    /// Makes inconclusive each rule to which the lost changes of a cluster, kind or object could
    /// have mattered.
    pub(super) fn record_gap(
        &mut self,
        name: &ClusterName,
        kind: Option<&GroupKind>,
        object: Option<&ObjectRef>,
        why: &str,
    ) {
        let Some(cluster) = self.context.world.cluster(name) else { return };
        let mut outage = self.outages.get_mut(name).filter(|_| cluster.baselined);
        for (index, rule_state) in self.rules.iter_mut().enumerate() {
            if rule_state.depends_on(cluster, kind, object) {
                rule_state.mark_inconclusive(|| format!("{name}: {why}"));
                outage.iter_mut().for_each(|outage| outage.rules_with_gap.extend([index]));
            }
        }
    }

    /// Ends a cluster's record, with the run or before it.
    pub(super) fn end_record(&mut self, name: &ClusterName) {
        let Some(cluster) = self.context.world.cluster(name) else { return };
        match (cluster.blind.clone(), cluster.baselined) {
            (None, true) => self.note_unreadable(name),
            (Some(why), _) => self.record_gap(
                name,
                None,
                None,
                &format!("it could not be seen at the end: {why}"),
            ),
            (None, false) => self.record_gap(name, None, None, "it was never read"),
        }
    }
}
