//! Finds the work that an upgrade was waiting on.

use std::collections::{BTreeMap, BTreeSet};

use super::activity::Sort;
use crate::model::{ClusterName, Time};

/// An unbroken stretch of the work on one object. Objects are numbered by the caller.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub object: usize,
    /// The object whose work this is part of.
    pub within: Option<usize>,
    pub cluster: &'a ClusterName,
    pub sort: Sort,
    pub from: Time,
    pub to: Time,
}

impl Span<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        self.from < other.to && other.from < self.to
    }
}

/// Walks back from the span that ended last. Each was waiting for the earlier span whose end is
/// nearest to its own start.
fn path<'a>(spans: &[Span<'a>]) -> Vec<Span<'a>> {
    let last = spans.iter().max_by_key(|span| (span.to, span.to - span.from));
    let earlier = |next: &&Span| {
        let begun = spans.iter().filter(|span| span.from < next.from);
        begun.min_by_key(|span| ((span.to - next.from).abs(), span.from))
    };
    std::iter::successors(last, earlier).copied().collect()
}

/// The objects on the critical path, and on that of each object which is on it.
pub fn critical(spans: &[Span]) -> BTreeSet<usize> {
    let mut parts = BTreeMap::<_, Vec<Span>>::new();
    spans.iter().for_each(|span| parts.entry(span.within).or_default().push(*span));
    let (workloads, mut outer): (Vec<Span>, Vec<Span>) =
        parts.remove(&None).into_iter().flatten().partition(|span| span.sort == Sort::Workload);
    // Nothing waits for somebody's Deployment that happens to roll during a cluster's upgrade.
    let alone: Vec<_> = workloads
        .into_iter()
        .filter(|one| !outer.iter().any(|other| one.overlaps(other)))
        .collect();
    outer.extend(alone);
    let mut due = path(&outer);
    // A ClusterVersion waits for its operators, even if a pool goes on for longer.
    let mut operators = BTreeMap::<_, Vec<Span>>::new();
    for span in outer.iter().filter(|span| span.sort == Sort::Operator) {
        operators.entry(span.cluster).or_default().push(*span);
    }
    due.extend(operators.values().flat_map(|spans| path(spans)));
    let mut found = BTreeSet::new();
    while let Some(span) = due.pop() {
        found.insert(span.object);
        due.extend(parts.remove(&Some(span.object)).iter().flat_map(|inner| path(inner)));
    }
    found
}
