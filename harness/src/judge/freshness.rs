//! Keeps a timer from running out on a cluster that has only gone silent.
//!
//! A dead connection looks like a cluster in which nothing changes. So when a timer falls due,
//! entries wait here until the observer says which it was.

use std::collections::{BTreeMap, VecDeque};

use super::{Judge, engine::Sink};
use crate::{
    journal::{Entry, Event},
    model::{ClusterName, Time},
};

/// Holds entries back from the judge while a timer is due on a cluster that is not known to be
/// fresh.
#[derive(Default)]
pub struct FreshnessBuffer {
    held: VecDeque<Entry>,
    /// Up to when each cluster's record is known to be whole. A capture's has no such time.
    fresh: BTreeMap<ClusterName, Time>,
    awaited: Option<Time>,
}

impl FreshnessBuffer {
    /// Takes the next entry from the sequencer.
    pub fn push(&mut self, entry: Entry) {
        if matches!(
            entry.event,
            Event::Fresh { .. } | Event::Blind { .. } | Event::Left { .. } | Event::End { .. }
        ) {
            self.awaited = None;
        }
        self.held.push_back(entry);
    }

    /// The time up to which an observer has yet to confirm its record, while entries are waiting.
    pub fn awaited(&self) -> Option<Time> {
        self.awaited
    }

    /// Feeds the judge the next entry that it may have, and returns it.
    pub fn pass(&mut self, judge: &mut Judge, sink: Sink) -> Option<Entry> {
        let at = self.held.front().filter(|_| self.awaited.is_none())?.at;
        let mut next = None;
        for (cluster, deadline) in judge.due(at) {
            let Some(fresh) = self.fresh.get_mut(cluster).filter(|fresh| **fresh < deadline) else {
                continue;
            };
            let answer = self.held.iter().position(|entry| match &entry.event {
                Event::Fresh { cluster: c, since } => c == cluster && *since >= deadline,
                Event::Blind { cluster: c, .. } | Event::Left { cluster: c } => c == cluster,
                Event::End { .. } => true,
                _ => false,
            });
            let Some(answer) = answer else {
                self.awaited = Some(deadline);
                return None;
            };
            if let Event::Blind { cluster, why, since } = self.held[answer].event.clone() {
                // The silence is taken to have begun before the timer fell due.
                let since = Some(since.unwrap_or(self.held[answer].at).min(judge.now()));
                next = Some(Entry { at: judge.now(), event: Event::Blind { cluster, why, since } });
                break;
            }
            *fresh = deadline;
        }
        let entry = next.or_else(|| self.held.pop_front())?;
        if let Event::Fresh { cluster, since } = &entry.event {
            let fresh = self.fresh.entry(cluster.clone()).or_insert(*since);
            *fresh = (*fresh).max(*since);
        }
        judge.feed(&entry, sink);
        Some(entry)
    }
}
