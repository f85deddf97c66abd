//! Keeps the periods in which each object was being worked on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    activity::{Doing, Sort, Update, wholes},
    critical_path::{Span, critical},
    entry::{Timing, WorkPeriod},
    operators::Turns,
};
use crate::{
    journal::{Action, Change, Entry, Event, Fields, Object, Part, StepId, World},
    model::{ClusterName, ObjectRef, Time, kinds},
};

/// The most periods of one object. The time of later ones is added to the last, so that memory grows
/// with objects and not with events.
const MOST_PERIODS: usize = 100;
/// The most timings in a result.
const MOST_TIMINGS: usize = 2000;

/// The work on one object so far.
#[derive(Default)]
struct Work {
    last: Option<Arc<Object>>,
    /// What its status shows, and what a step says that it is doing, which counts for more.
    observed: Option<Doing>,
    declared: Option<Doing>,
    since: Time,
    periods: Vec<WorkPeriod>,
}

impl Work {
    fn doing(&self) -> Option<Doing> {
        self.declared.or(self.observed)
    }

    fn period(&self, to: Time) -> Option<WorkPeriod> {
        let part = match self.doing()? {
            Doing::Rollout => None,
            Doing::Part(part) => Some(part),
        };
        Some(WorkPeriod { from: self.since, to: to.max(self.since), part })
    }

    fn add(&mut self, period: WorkPeriod) {
        match self.periods.get_mut(MOST_PERIODS - 1) {
            Some(last) => last.to += period.to - period.from,
            None => self.periods.push(period),
        }
    }

    fn change(&mut self, at: Time, change: impl FnOnce(&mut Self)) {
        let (was, period) = (self.doing(), self.period(at));
        change(self);
        if self.doing() != was {
            period.into_iter().for_each(|period| self.add(period));
            self.since = at;
        }
    }
}

/// Work that has not ended.
pub struct Ongoing {
    pub object: ObjectRef,
    pub part: Option<Part>,
    pub since: Time,
}

/// The work on every object of a run.
#[derive(Default)]
pub struct WorkLog {
    objects: BTreeMap<ObjectRef, Work>,
    /// Those that are being worked on now.
    busy: BTreeSet<ObjectRef>,
    turns: BTreeMap<ClusterName, Turns>,
    baselined: BTreeMap<ClusterName, Time>,
    /// What each `upgrade` step that is running is about, where only the step can time it.
    targets: BTreeMap<StepId, ObjectRef>,
}

impl WorkLog {
    /// Takes entries as they arrived.
    pub fn record(&mut self, Entry { at, event }: &Entry) {
        match event {
            Event::Baseline { cluster } => {
                self.baselined.entry(cluster.clone()).or_insert(*at);
            }
            Event::Object { cluster, change, object } => {
                self.observe(cluster, *change, object, *at)
            }
            Event::Work { object, part } => {
                self.change(object.clone(), *at, |work| work.declared = part.map(Doing::Part))
            }
            Event::StepStart(start) => {
                let is_target = |object: &&ObjectRef| {
                    object.kind == kinds::HELM_RELEASE
                        || (start.action == Action::Upgrade
                            && Sort::of(&object.kind) == Sort::Target
                            && object.kind != kinds::CLUSTER_VERSION)
                };
                if let Some(object) = start.object.as_ref().filter(is_target) {
                    self.targets.insert(start.step, object.clone());
                    self.change(object.clone(), *at, |work| work.declared = Some(Doing::Rollout));
                }
            }
            Event::StepEnd(end) => {
                if let Some(object) = self.targets.remove(&end.step) {
                    self.change(object, *at, |work| work.declared = None);
                }
            }
            Event::Left { cluster } => {
                self.turns.remove(cluster);
                let own: Vec<_> =
                    self.busy.iter().filter(|one| one.cluster == *cluster).cloned().collect();
                own.into_iter().for_each(|one| self.change(one, *at, |work| work.observed = None));
            }
            _ => {}
        }
    }

    fn change(&mut self, object: ObjectRef, at: Time, change: impl FnOnce(&mut Work)) {
        let work = self.objects.entry(object.clone()).or_default();
        work.change(at, change);
        if work.doing().is_some() {
            self.busy.insert(object);
        } else {
            self.busy.remove(&object);
        }
    }

    fn observe(&mut self, cluster: &ClusterName, change: Change, object: &Arc<Object>, at: Time) {
        let sort = Sort::of(object.kind());
        if *object.kind() == kinds::CLUSTER_VERSION {
            self.turns.entry(cluster.clone()).or_default().note_cluster_version(object, at);
        }
        if sort == Sort::Target {
            return;
        }
        let reference = object.reference(cluster);
        let work = self.objects.entry(reference.clone()).or_default();
        let old = work.last.replace(object.clone());
        if sort == Sort::Operator {
            let turn = self.turns.entry(cluster.clone()).or_default().note_operator(object, at);
            turn.into_iter()
                .for_each(|from| work.add(WorkPeriod { from, to: at.max(from), part: None }));
            return;
        }
        let old = old.filter(|old| old.uid() == object.uid());
        let is_recent = |baseline: &Time| {
            let created = object.time("metadata.creationTimestamp");
            created.is_none_or(|created| (*baseline - created).num_minutes() < 1)
        };
        let created = old.is_none()
            && change == Change::Added
            && self.baselined.get(cluster).is_some_and(is_recent);
        let update = Update { old: old.as_deref(), new: object, created, was_doing: work.observed };
        let doing = update.doing(sort).filter(|_| change != Change::Deleted);
        if doing != work.observed {
            self.change(reference, at, |work| work.observed = doing);
        }
    }

    fn open_turns(&self) -> impl Iterator<Item = Ongoing> {
        self.turns.iter().flat_map(|(cluster, turns)| {
            turns.open().map(|(name, since)| Ongoing {
                object: ObjectRef::new(cluster, &kinds::OPERATOR, "", name),
                part: None,
                since,
            })
        })
    }

    /// The work in hand that says most about what an upgrade is waiting on.
    pub fn waiting_on(&self) -> Option<Ongoing> {
        let busy = self.busy.iter().filter_map(|object| {
            let WorkPeriod { from, part, .. } = self.objects.get(object)?.period(Time::default())?;
            Some(Ongoing { object: object.clone(), part, since: from })
        });
        busy.chain(self.open_turns()).min_by_key(|one| (Sort::of(&one.object.kind), one.since))
    }

    /// The time of each object that was worked on, the longest first.
    pub fn timings(&self, world: &World, ended: Time) -> Vec<Timing> {
        let turns: BTreeMap<_, _> = self.open_turns().map(|one| (one.object, one.since)).collect();
        let mut timed = Vec::new();
        let mut timings = Vec::new();
        for (at, work) in &self.objects {
            let turn =
                turns.get(at).map(|&from| WorkPeriod { from, to: ended.max(from), part: None });
            let open = work.period(ended).or(turn);
            let mut periods: Vec<_> = work.periods.iter().copied().chain(open).collect();
            periods.retain(|period| period.seconds() > 0.0);
            if !periods.is_empty() {
                timed.push((at, work.last.as_ref()));
                timings.push(Timing {
                    cluster: at.cluster.clone(),
                    object: at.to_string(),
                    seconds: (periods.iter().map(WorkPeriod::seconds).sum::<f64>() * 1000.0)
                        .round()
                        / 1000.0,
                    critical: false,
                    unfinished: open.is_some(),
                    within: None,
                    periods,
                });
            }
        }
        let mut spans = Vec::new();
        for (index, (at, last)) in timed.iter().enumerate() {
            let numbered =
                |whole: &ObjectRef| timed.binary_search_by_key(&whole, |(at, _)| *at).ok();
            let candidates = wholes(at, *last, world);
            let mut candidates = candidates.iter().filter_map(numbered);
            let within = candidates.find(|whole| overlap(&timings[*whole], &timings[index]));
            timings[index].within = within.map(|whole| timings[whole].as_whole());
            let (cluster, sort) = (&at.cluster, Sort::of(&at.kind));
            for unbroken in timings[index].periods.chunk_by(|one, next| one.to >= next.from) {
                let (from, to) = (unbroken[0].from, unbroken[unbroken.len() - 1].to);
                spans.push(Span { object: index, within, cluster, sort, from, to });
            }
        }
        critical(&spans).into_iter().for_each(|index| timings[index].critical = true);
        timings.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        timings.truncate(MOST_TIMINGS);
        timings
    }
}

fn overlap(one: &Timing, other: &Timing) -> bool {
    let meets = |a: &WorkPeriod| other.periods.iter().any(|b| a.from < b.to && b.from < a.to);
    one.periods.iter().any(meets)
}
