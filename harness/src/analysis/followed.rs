//! The lanes of objects whose kinds have none: those on a chain, and the suite's own.
//!
//! A cluster has too many objects to give each a lane, and nothing tells which will be on a chain.
//! So a short history is kept of those that were in trouble lately. An object that has none gets
//! its past from the times in its own status. Every store here has a fixed limit.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use indexmap::IndexSet;

use super::{
    indicators::{Indicator, LaneKind, Tone, has_lanes},
    lane::{Lane, MOST_INTERVALS},
    object_state::{is_in_trouble, steady, unsteady},
    own_objects::{OwnObjects, owners},
};
use crate::{
    journal::{Change, Entry, Event, Fields, Header, Object, ProviderKind, World},
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Time, kinds},
};

/// The most objects that are followed for each [`Reason`].
const MOST_FOLLOWED: usize = 100;
/// This many troubled objects have a history, and at times twice as many.
const MOST_TROUBLED: usize = 500;
/// The most intervals in such a history.
const MOST_TROUBLED_INTERVALS: usize = 16;

/// The hash of an [`ObjectRef`], which an object can be looked up by without copying its names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectKey(u64);

impl ObjectKey {
    fn new(cluster: &ClusterName, kind: &GroupKind, namespace: &str, name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (cluster, kind, namespace, name).hash(&mut hasher);
        Self(hasher.finish())
    }

    fn of(at: &ObjectRef) -> Self {
        Self::new(&at.cluster, &at.kind, &at.namespace, &at.name)
    }
}

/// Why an object is followed. Each has its own limit, so that none crowds out another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// A step wrote to it.
    Written,
    /// A rule or a command of the suite's is about it, or about its owner.
    Inferred,
    Chained,
}

/// An object that has a lane.
struct FollowedObject {
    at: ObjectRef,
    /// Whether it is the suite's own.
    own: bool,
    lane: Lane,
    /// When it came to be followed, if it has not changed since. The judge is a little behind the
    /// journal, so what the lane shows may have been out of date by then.
    unchanged_since: Option<Time>,
}

/// The histories of the objects that were in trouble lately. When `newer` is full it takes the
/// place of `older`.
#[derive(Default)]
struct Troubled {
    newer: BTreeMap<ObjectKey, Lane>,
    older: BTreeMap<ObjectKey, Lane>,
}

impl Troubled {
    fn get(&self, key: ObjectKey) -> Option<&Lane> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    fn take(&mut self, key: ObjectKey) -> Option<Lane> {
        self.newer.remove(&key).or_else(|| self.older.remove(&key))
    }

    fn put(&mut self, key: ObjectKey, mut lane: Lane) {
        if self.newer.len() >= MOST_TROUBLED {
            self.older = std::mem::take(&mut self.newer);
        }
        lane.forget_beyond(MOST_TROUBLED_INTERVALS);
        self.newer.insert(key, lane);
    }
}

/// All that is kept of such objects.
pub struct Followed {
    own: OwnObjects,
    objects: BTreeMap<ObjectKey, FollowedObject>,
    counts: BTreeMap<Reason, usize>,
    /// Where the suite's own objects are, so that no other object's owners need be read.
    own_namespaces: BTreeSet<String>,
    troubled: Troubled,
    /// Only a stream from elsewhere can hold one object's versions out of order.
    in_order: bool,
}

/// Whether an object can have such a lane. Probes have their own, and `*` stands for a whole kind.
fn can_follow(at: &ObjectRef) -> bool {
    !has_lanes(&at.kind) && !KindRef::from(&at.kind).is_own() && at.name != "*"
}

/// Shows an object's states, or its deletion. A lane's first version also gives its past: when it
/// was created, and when each state began.
fn show(lane: &mut Lane, object: &Object, change: Change, at: Time) {
    let first = lane.intervals.is_empty();
    if first && let Some(created) = object.time("metadata.creationTimestamp") {
        lane.add(&Indicator::new(Tone::Plain, ""), created.min(at), at);
    }
    if first || change != Change::Deleted {
        let mut states = unsteady(object);
        states.push(steady(object));
        lane.show(&states, at, first);
    }
    if change == Change::Deleted {
        lane.show(&[], at, false);
    }
    lane.forget_beyond(MOST_INTERVALS);
}

/// Makes a lane end in an object's last state, or in its absence.
fn catch_up(lane: &mut Lane, last: Option<&Object>, at: Time) {
    match last {
        Some(object) => show(lane, object, Change::Modified, at),
        None => lane.show(&[], at, false),
    }
}

impl Followed {
    pub fn new(header: &Header) -> Self {
        Self {
            own: OwnObjects::new(header),
            objects: BTreeMap::new(),
            counts: BTreeMap::new(),
            own_namespaces: BTreeSet::new(),
            troubled: Troubled::default(),
            in_order: header.provider != ProviderKind::Capture,
        }
    }

    /// Takes entries as they arrived.
    pub fn record(&mut self, Entry { at, event }: &Entry) {
        match event {
            Event::Object { cluster, change, object } => self.change(cluster, *change, object, *at),
            Event::Request(request) => {
                self.follow(&request.object, Reason::Written, *at);
            }
            Event::Left { cluster } => {
                for gone in self.objects.values_mut().filter(|one| one.at.cluster == *cluster) {
                    gone.lane.show(&[], *at, false);
                    gone.unchanged_since = None;
                }
            }
            other => self.own.note(other),
        }
    }

    /// Follows an object from the time when a finding's chain names it.
    pub fn follow_chained(&mut self, object: &ObjectRef, world: &World, at: Time) {
        if let Some(followed) = self.follow(object, Reason::Chained, at)
            && followed.lane.intervals.is_empty()
        {
            catch_up(&mut followed.lane, world.get(object).map(|found| &**found), at);
        }
    }

    /// Gives an object a lane, with whatever history it has, unless there is no room.
    fn follow(&mut self, at: &ObjectRef, why: Reason, now: Time) -> Option<&mut FollowedObject> {
        let key = ObjectKey::of(at);
        if !self.objects.contains_key(&key) {
            let count = self.counts.entry(why).or_default();
            if *count >= MOST_FOLLOWED || !can_follow(at) {
                return None;
            }
            *count += 1;
            let lane = self.troubled.take(key).unwrap_or_default();
            let unchanged_since = Some(now);
            self.objects
                .insert(key, FollowedObject { at: at.clone(), own: false, lane, unchanged_since });
        }
        let followed = self.objects.get_mut(&key)?;
        if why != Reason::Chained {
            followed.own = true;
            self.own_namespaces.insert(at.namespace.clone());
        }
        Some(followed)
    }

    fn is_own(&self, cluster: &ClusterName, change: Change, object: &Object) -> bool {
        let is_own = |at| self.objects.get(&ObjectKey::of(&at)).is_some_and(|owner| owner.own);
        self.own.includes(cluster, change, object)
            || (self.own_namespaces.contains(object.namespace())
                && owners(cluster, object).any(is_own))
    }

    fn change(&mut self, cluster: &ClusterName, change: Change, object: &Object, at: Time) {
        if has_lanes(object.kind()) || object.kind().kind == kinds::EVENT.kind {
            return;
        }
        let key = ObjectKey::new(cluster, object.kind(), object.namespace(), object.name());
        let has_room =
            self.counts.get(&Reason::Inferred).is_none_or(|count| *count < MOST_FOLLOWED);
        if has_room && !self.objects.contains_key(&key) && self.is_own(cluster, change, object) {
            self.follow(&object.reference(cluster), Reason::Inferred, at);
        }
        let in_order = self.in_order;
        let update = |lane: &mut Lane| {
            if lane.advance_to(object.revision()) || in_order {
                show(lane, object, change, at);
            }
        };
        if let Some(followed) = self.objects.get_mut(&key) {
            followed.unchanged_since = None;
            update(&mut followed.lane);
        } else if let Some(mut lane) =
            self.troubled.take(key).or_else(|| is_in_trouble(object).then(Lane::default))
        {
            update(&mut lane);
            self.troubled.put(key, lane);
        }
    }

    /// The lanes of the first objects that are `chained`, and of the suite's own that were seen.
    pub fn lanes(
        &self,
        chained: &IndexSet<&ObjectRef>,
        world: &World,
        ended: Time,
    ) -> Vec<(LaneKind, ObjectRef, Lane)> {
        let lane = |kind, at: &ObjectRef| {
            let key = ObjectKey::of(at);
            let (mut lane, behind) = match (self.objects.get(&key), self.troubled.get(key)) {
                (Some(followed), _) => (followed.lane.clone(), followed.unchanged_since),
                (None, Some(lane)) => (lane.clone(), None),
                (None, None) => (Lane::default(), Some(ended)),
            };
            if let Some(since) = behind {
                catch_up(&mut lane, world.get(at).map(|found| &**found), since);
            }
            (kind, at.clone(), lane)
        };
        let shown = chained.iter().copied().filter(|at| can_follow(at)).take(MOST_FOLLOWED);
        let shown: BTreeSet<_> = shown.collect();
        let own = self.objects.values().filter(|one| one.own && !shown.contains(&one.at));
        let own = own.map(|one| lane(LaneKind::Suite, &one.at));
        let seen = own.filter(|(.., lane)| !lane.intervals.is_empty());
        shown.iter().map(|at| lane(LaneKind::Chain, at)).chain(seen).collect()
    }
}

#[cfg(test)]
mod tests;
