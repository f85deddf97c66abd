//! Turns the order of arrival into the order in which things happened.
//!
//! Two watches have no common order, but revisions do. Each object entry takes a slot in the
//! queue when it arrives; when a mark covers it, the slot goes to the oldest revision waiting.
//! So a cluster's changes come out in revision order, while times of receipt, other clusters and
//! the run's own entries stay where they were.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    journal::{Access, Entry, Event},
    model::{ClusterName, KindRef, Revision, Time},
};

/// Reorders a journal's entries so that each cluster's changes come in revision order.
#[derive(Default)]
pub struct Sequencer {
    queue: VecDeque<Slot>,
    clusters: BTreeMap<ClusterName, ClusterQueue>,
    arrivals: u64,
}

/// A position in the queue of entries to hand on.
enum Slot {
    /// An entry that keeps its position.
    Fixed(Box<Entry>),
    /// Goes to the oldest change of this cluster that is waiting.
    Change { cluster: ClusterName, at: Time },
    /// Nothing later may go before the cluster's changes up to this position.
    Barrier { cluster: ClusterName, at: Time, position: HistoryPosition },
}

/// Where a change comes in a cluster's history.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct HistoryPosition {
    /// How often the store had been restored.
    restores: u32,
    revision: Revision,
}

/// One cluster's changes that have not been handed on, and how far its marks reach.
#[derive(Default)]
struct ClusterQueue {
    waiting: BTreeMap<(HistoryPosition, u64), Event>,
    mark: HistoryPosition,
    unordered: Vec<KindRef>,
    /// While the cluster cannot be seen no mark can come, so its changes give up their slots
    /// rather than hold up the others. This counts the slots to give back.
    deferred: Option<usize>,
}

impl Sequencer {
    /// Takes the next entry of the journal, and hands on all that can now be judged.
    pub fn push(&mut self, mut entry: Entry, judge: &mut impl FnMut(Entry)) {
        let at = entry.at;
        match &mut entry.event {
            Event::Object { cluster, object, .. } => {
                let queue = self.clusters.entry(cluster.clone()).or_default();
                let ordered = !queue.unordered.iter().any(|kind| kind.matches(object.kind()));
                if let Some(revision) = object.revision().filter(|_| ordered) {
                    match &mut queue.deferred {
                        Some(deferred) => *deferred += 1,
                        None => self.queue.push_back(Slot::Change { cluster: cluster.clone(), at }),
                    }
                    self.arrivals += 1;
                    queue.waiting.insert(
                        (HistoryPosition { revision, ..queue.mark }, self.arrivals),
                        entry.event,
                    );
                    return self.release(judge);
                }
            }
            Event::Kind { cluster, kind, access: Access::Unordered } => {
                self.clusters.entry(cluster.clone()).or_default().unordered.push(kind.clone());
            }
            Event::Mark { cluster, revision } => {
                self.clusters.entry(cluster.clone()).or_default().mark.revision = *revision;
            }
            Event::Reached { cluster, revision } => {
                let position = HistoryPosition {
                    revision: *revision,
                    ..self.clusters.entry(cluster.clone()).or_default().mark
                };
                self.queue.push_back(Slot::Barrier { cluster: cluster.clone(), at, position });
            }
            Event::Rewound { cluster } => {
                let mark = &mut self.clusters.entry(cluster.clone()).or_default().mark;
                *mark =
                    HistoryPosition { restores: mark.restores + 1, revision: Revision::default() };
            }
            Event::Blind { cluster, since, .. } => {
                let slots = self.queue.len();
                self.queue.retain(|slot| match slot {
                    Slot::Change { cluster: c, at } if c == cluster => {
                        // The change loses its time along with its slot.
                        *since = Some(since.map_or(*at, |since| since.min(*at)));
                        false
                    }
                    _ => true,
                });
                let queue = self.clusters.entry(cluster.clone()).or_default();
                *queue.deferred.get_or_insert(0) += slots - self.queue.len();
            }
            Event::Sighted { cluster } => self.restore_slots(cluster, at),
            Event::Left { cluster } => {
                self.restore_slots(cluster, at);
                self.clusters.entry(cluster.clone()).or_default().mark.revision =
                    Revision(u64::MAX);
            }
            Event::End { .. } => {
                for cluster in self.clusters.keys().cloned().collect::<Vec<_>>() {
                    self.restore_slots(&cluster, at);
                }
                self.clusters
                    .values_mut()
                    .for_each(|queue| queue.mark.revision = Revision(u64::MAX));
            }
            _ => {}
        }
        self.queue.push_back(Slot::Fixed(Box::new(entry)));
        self.release(judge);
    }

    /// Gives back the slots that a cluster's changes gave up while it could not be seen.
    fn restore_slots(&mut self, cluster: &ClusterName, at: Time) {
        let deferred =
            self.clusters.get_mut(cluster).and_then(|queue| queue.deferred.take()).unwrap_or(0);
        self.queue.extend((0..deferred).map(|_| Slot::Change { cluster: cluster.clone(), at }));
    }

    /// Moves the cluster's first few slots to the front.
    fn bring_forward(&mut self, name: &ClusterName, count: usize, at: Time) {
        for moved in 0..count {
            let own = |slot: &Slot| matches!(slot, Slot::Change { cluster, .. } if cluster == name);
            if let Some(index) = self.queue.iter().skip(moved).position(own) {
                self.queue.remove(moved + index);
                self.queue.push_front(Slot::Change { cluster: name.clone(), at });
            }
        }
    }

    /// Hands on entries from the front, until one has to wait for a mark.
    fn release(&mut self, judge: &mut impl FnMut(Entry)) {
        while let Some(slot) = self.queue.pop_front() {
            let (cluster, at) = match slot {
                Slot::Fixed(entry) => {
                    judge(*entry);
                    continue;
                }
                Slot::Change { cluster, at } => (cluster, at),
                Slot::Barrier { cluster, at, position } => {
                    // A cluster that cannot be seen holds nothing up.
                    let Some(queue) =
                        self.clusters.get(&cluster).filter(|queue| queue.deferred.is_none())
                    else {
                        continue;
                    };
                    let marked = queue.mark >= position;
                    let late = queue.waiting.keys().take_while(|key| key.0 <= position).count();
                    if !marked {
                        return self.queue.push_front(Slot::Barrier { cluster, at, position });
                    }
                    self.bring_forward(&cluster, late, at);
                    continue;
                }
            };
            let oldest = self.clusters.get_mut(&cluster).and_then(|queue| {
                let mark = queue.mark;
                queue.waiting.first_entry().filter(|oldest| oldest.key().0 <= mark)
            });
            match oldest {
                Some(oldest) => judge(Entry { at, event: oldest.remove() }),
                None => return self.queue.push_front(Slot::Change { cluster, at }),
            }
        }
    }
}
