//! The judge's state, and the types that the files of its engine share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub(super) use super::states::StateKey;
use super::states::{ObjectKey, States};
use crate::{
    journal::{Object, World},
    judge::{
        Finding, Trigger,
        bind::{BindingRead, Dependency},
        context::EvalContext,
        projection::Projection,
        rule_state::RuleState,
        tracker::Tracker,
    },
    model::{ClusterName, GroupKind, Selector, Time, TimeScale},
};

/// Receives each finding, with the world as it was then.
pub type Sink<'a> = &'a mut dyn FnMut(Finding, &World);

/// Applies a run's rules to its entries, as they come.
pub struct Judge {
    pub(super) rules: Vec<RuleState>,
    /// The rules that select among each kind that has changed so far.
    pub(super) rules_by_kind: foldhash::HashMap<GroupKind, Arc<[usize]>>,
    pub(super) context: EvalContext,
    pub(super) objects: States<ObjectState>,
    pub(super) readers: BTreeMap<Dependency, Readers>,
    pub(super) projection: Projection,
    /// The objects that have a timer open.
    pub(super) timed: BTreeSet<StateKey>,
    /// No timer runs out before this.
    pub(super) earliest: Time,
    pub(super) outages: BTreeMap<ClusterName, Outage>,
    pub(super) scale: TimeScale,
    pub(super) started: Time,
    /// Whether the record is a `check` of a live cluster, which counts as one instant.
    pub(super) is_check: bool,
    /// Whether the record is a capture, which cannot say what kinds its cluster serves.
    pub(super) is_capture: bool,
    pub(super) changed_since_baseline: bool,
    /// The change that is being judged.
    pub(super) trigger: Option<Arc<Trigger>>,
    #[cfg(test)]
    pub evaluations: usize,
}

/// What one rule keeps for one object that it selects.
pub(super) struct ObjectState {
    pub first: Arc<Object>,
    pub latest: Arc<Object>,
    pub tracker: Tracker,
    pub reads: Vec<BindingRead>,
    /// Whether another evaluation would find nothing, until something that the rule reads changes.
    pub up_to_date: bool,
    /// Whether `if` was false, and was all that the latest evaluation read.
    pub is_guarded_out: bool,
    /// The texts of waivers that matched the message of its latest finding.
    pub waived_for: Vec<String>,
}

impl ObjectState {
    /// The object's own cluster, and each that its bindings read.
    pub fn clusters<'a>(&'a self, key: &'a StateKey) -> impl Iterator<Item = &'a ClusterName> {
        std::iter::once(&key.object.cluster)
            .chain(self.reads.iter().map(|reading| &reading.read.cluster))
    }
}

/// One binding of one rule, each by its index.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BindingKey {
    pub rule: usize,
    pub binding: usize,
}

/// The objects for which each binding has read one dependency, with the selector that it used.
pub(super) type Readers = BTreeMap<BindingKey, BTreeMap<ObjectKey, Option<Selector>>>;

/// A time in which a cluster cannot be seen.
pub(super) struct Outage {
    /// When it may have begun.
    pub since: Time,
    /// The rules that lost changes in it. They skip the states in between, which never existed.
    pub rules_with_gap: BTreeSet<usize>,
}

/// Why a rule is being evaluated on an object.
#[derive(Clone, Copy)]
pub(super) enum Occasion<'a> {
    /// The object was there when its cluster was first read.
    Baseline,
    Created,
    /// It has changed from this version.
    Changed(&'a Object),
    Deleted,
    /// Something that the rule reads has changed, though the object has not.
    Again,
    /// A timer ran out, for trouble that began at this time.
    Expired {
        since: Time,
        early: bool,
    },
    End,
}
