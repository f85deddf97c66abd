//! What becomes of rules when a cluster cannot be seen, or part of its history is lost.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{Case, Judge, Key};
use crate::{
    judge::{bind, track::Timer},
    model::{ClusterName, GroupKind, HumanDuration, ObjectRef, Time, kinds},
    rules::Check,
};

/// A spell in which a cluster cannot be seen.
pub(super) struct Blindness {
    /// When it may have begun.
    since: Time,
    /// The rules that lost changes in it. They skip the states in between, which never existed.
    shaken: BTreeSet<usize>,
}

impl Blindness {
    /// A timer stands still for this long.
    fn pause(&self, timer: &Timer, now: Time) -> TimeDelta {
        now - self.since.max(timer.opened)
    }
}

impl Case {
    pub(super) fn clusters<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a ClusterName> {
        std::iter::once(&key.1.cluster)
            .chain(self.reads.iter().map(|reading| &reading.read.cluster))
    }
}

impl Judge {
    pub(super) fn lose_sight(&mut self, cluster: &ClusterName, noticed: Time, since: Option<Time>) {
        let since = since.unwrap_or(noticed).min(noticed);
        let new = Blindness { since, shaken: BTreeSet::new() };
        let blindness = self.blind.entry(cluster.clone()).or_insert(new);
        blindness.since = blindness.since.min(since);
    }

    /// Returns the cases that must be looked at again.
    pub(super) fn regain_sight(&mut self, cluster: &ClusterName) -> Vec<Key> {
        let Some(blindness) = self.blind.remove(cluster) else { return Vec::new() };
        let now = self.setting.now;
        for key in &self.timed {
            let case = self.cases.get_mut(key).filter(|c| c.clusters(key).any(|c| c == cluster));
            for timer in case.into_iter().flat_map(|case| &mut case.track.timers) {
                timer.deadline += blindness.pause(timer, now);
                timer.unseen += now - blindness.since;
            }
        }
        self.cases.keys().filter(|key| blindness.shaken.contains(&key.0)).cloned().collect()
    }

    fn blindness<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Blindness> {
        let clusters = self.cases.get(key).into_iter().flat_map(|case| case.clusters(key));
        clusters.filter_map(|cluster| self.blind.get(cluster))
    }

    pub(super) fn is_blind(&self, key: &Key) -> bool {
        self.blindness(key).next().is_some()
    }

    pub(super) fn is_shaken(&self, key: &Key) -> bool {
        self.blindness(key).any(|blindness| blindness.shaken.contains(&key.0))
    }

    /// A timer was put right in time. But had the time unseen counted, would it have been?
    pub(super) fn doubt_cleared(&mut self, key: &Key, timer: &Timer) {
        let now = self.setting.now;
        let mut left = timer.deadline - now;
        let mut unseen = timer.unseen;
        if let Some(blindness) = self.blindness(key).min_by_key(|blindness| blindness.since) {
            left += blindness.pause(timer, now);
            unseen += now - blindness.since;
        }
        // A sandbox shortens the rules' times, and cannot shorten the restart of a server.
        let counted = unseen / self.scale.factor.try_into().unwrap_or(i32::MAX).max(1);
        if unseen > TimeDelta::zero() && counted >= left {
            let unseen = HumanDuration::between(now - unseen, now);
            self.ledgers[key.0].missed(|| {
                format!("{}: it may have run out of time in the {unseen} that went unseen", key.1)
            });
        }
    }

    /// Changes that were recovered all bear the time of their recovery. After a long break, a rule
    /// that goes by the time of a change would find things that never were.
    pub(super) fn is_mistimed(&self, key: &Key) -> bool {
        const LONG: TimeDelta = TimeDelta::minutes(1);
        let rule = &self.ledgers[key.0].rule;
        (rule.reads("now") || matches!(rule.check, Check::Spells { within: Some(_), .. }))
            && self.blindness(key).any(|blindness| self.setting.now - blindness.since > LONG)
    }

    pub(super) fn note_unreadable(&mut self, name: &ClusterName) {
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

    pub(super) fn lost(
        &mut self,
        name: &ClusterName,
        kind: Option<&GroupKind>,
        object: Option<&ObjectRef>,
        why: &str,
    ) {
        let Some(cluster) = self.setting.world.cluster(name) else { return };
        let mut blindness = self.blind.get_mut(name).filter(|_| cluster.baselined);
        for (index, ledger) in self.ledgers.iter_mut().enumerate() {
            if ledger.concerned(cluster, kind, object) {
                ledger.missed(|| format!("{name}: {why}"));
                blindness.iter_mut().for_each(|blindness| blindness.shaken.extend([index]));
            }
        }
    }

    /// A cluster's record ends here, with the run or before it.
    pub(super) fn take_leave(&mut self, name: &ClusterName) {
        let Some(cluster) = self.setting.world.cluster(name) else { return };
        match (cluster.blind.clone(), cluster.baselined) {
            (None, true) => self.note_unreadable(name),
            (Some(why), _) => {
                self.lost(name, None, None, &format!("it could not be seen at the end: {why}"))
            }
            (None, false) => self.lost(name, None, None, "it was never read"),
        }
    }
}
