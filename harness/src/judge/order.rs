//! Turns the order of arrival into the order in which things happened.
//!
//! Two watches have no common order, but revisions do. Each object entry takes a place in the
//! queue when it arrives; when a mark covers it, the place goes to the oldest revision waiting.
//! So a cluster's changes come out in revision order, while times of receipt, other clusters and
//! the run's own entries stay where they were.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    journal::{Access, Entry, Event},
    model::{ClusterName, KindRef, Revision, Time},
};

#[derive(Default)]
pub struct Sequencer {
    queue: VecDeque<Place>,
    lanes: BTreeMap<ClusterName, Lane>,
    arrivals: u64,
}

enum Place {
    Fixed(Box<Entry>),
    Change {
        cluster: ClusterName,
        at: Time,
    },
    /// Nothing later may go before the cluster's changes up to this position.
    Barrier {
        cluster: ClusterName,
        at: Time,
        position: Position,
    },
}

/// Where a change comes in a cluster's history.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    /// How often the store had been restored.
    era: u32,
    revision: Revision,
}

#[derive(Default)]
struct Lane {
    waiting: BTreeMap<(Position, u64), Event>,
    mark: Position,
    unordered: Vec<KindRef>,
    /// While the cluster cannot be seen no mark can come, so its changes give up their places
    /// rather than hold up the others. This counts the places that they are owed.
    owed: Option<usize>,
}

impl Sequencer {
    /// Takes the next entry of the journal, and hands on all that can now be judged.
    pub fn push(&mut self, mut entry: Entry, judge: &mut impl FnMut(Entry)) {
        let at = entry.at;
        match &mut entry.event {
            Event::Object { cluster, object, .. } => {
                let lane = self.lanes.entry(cluster.clone()).or_default();
                let ordered = !lane.unordered.iter().any(|kind| kind.matches(object.kind()));
                if let Some(revision) = object.revision().filter(|_| ordered) {
                    match &mut lane.owed {
                        Some(owed) => *owed += 1,
                        None => {
                            self.queue.push_back(Place::Change { cluster: cluster.clone(), at })
                        }
                    }
                    self.arrivals += 1;
                    lane.waiting
                        .insert((Position { revision, ..lane.mark }, self.arrivals), entry.event);
                    return self.release(judge);
                }
            }
            Event::Kind { cluster, kind, access: Access::Unordered } => {
                self.lanes.entry(cluster.clone()).or_default().unordered.push(kind.clone());
            }
            Event::Mark { cluster, revision } => {
                self.lanes.entry(cluster.clone()).or_default().mark.revision = *revision;
            }
            Event::Reached { cluster, revision } => {
                let position = Position {
                    revision: *revision,
                    ..self.lanes.entry(cluster.clone()).or_default().mark
                };
                self.queue.push_back(Place::Barrier { cluster: cluster.clone(), at, position });
            }
            Event::Rewound { cluster } => {
                let mark = &mut self.lanes.entry(cluster.clone()).or_default().mark;
                *mark = Position { era: mark.era + 1, revision: Revision::default() };
            }
            Event::Blind { cluster, since, .. } => {
                let places = self.queue.len();
                self.queue.retain(|place| match place {
                    Place::Change { cluster: c, at } if c == cluster => {
                        // The change loses its time along with its place.
                        *since = Some(since.map_or(*at, |since| since.min(*at)));
                        false
                    }
                    _ => true,
                });
                let lane = self.lanes.entry(cluster.clone()).or_default();
                *lane.owed.get_or_insert(0) += places - self.queue.len();
            }
            Event::Sighted { cluster } => self.repay(cluster, at),
            Event::Left { cluster } => {
                self.repay(cluster, at);
                self.lanes.entry(cluster.clone()).or_default().mark.revision = Revision(u64::MAX);
            }
            Event::End { .. } => {
                for cluster in self.lanes.keys().cloned().collect::<Vec<_>>() {
                    self.repay(&cluster, at);
                }
                self.lanes.values_mut().for_each(|lane| lane.mark.revision = Revision(u64::MAX));
            }
            _ => {}
        }
        self.queue.push_back(Place::Fixed(Box::new(entry)));
        self.release(judge);
    }

    fn repay(&mut self, cluster: &ClusterName, at: Time) {
        let owed = self.lanes.get_mut(cluster).and_then(|lane| lane.owed.take()).unwrap_or(0);
        self.queue.extend((0..owed).map(|_| Place::Change { cluster: cluster.clone(), at }));
    }

    /// Moves the cluster's first few places to the front.
    fn bring_forward(&mut self, name: &ClusterName, count: usize, at: Time) {
        for moved in 0..count {
            let own =
                |place: &Place| matches!(place, Place::Change { cluster, .. } if cluster == name);
            if let Some(index) = self.queue.iter().skip(moved).position(own) {
                self.queue.remove(moved + index);
                self.queue.push_front(Place::Change { cluster: name.clone(), at });
            }
        }
    }

    fn release(&mut self, judge: &mut impl FnMut(Entry)) {
        while let Some(place) = self.queue.pop_front() {
            let (cluster, at) = match place {
                Place::Fixed(entry) => {
                    judge(*entry);
                    continue;
                }
                Place::Change { cluster, at } => (cluster, at),
                Place::Barrier { cluster, at, position } => {
                    // A cluster that cannot be seen holds nothing up.
                    let Some(lane) = self.lanes.get(&cluster).filter(|lane| lane.owed.is_none())
                    else {
                        continue;
                    };
                    let marked = lane.mark >= position;
                    let late = lane.waiting.keys().take_while(|key| key.0 <= position).count();
                    if !marked {
                        return self.queue.push_front(Place::Barrier { cluster, at, position });
                    }
                    self.bring_forward(&cluster, late, at);
                    continue;
                }
            };
            let oldest = self.lanes.get_mut(&cluster).and_then(|lane| {
                let mark = lane.mark;
                lane.waiting.first_entry().filter(|oldest| oldest.key().0 <= mark)
            });
            match oldest {
                Some(oldest) => judge(Entry { at, event: oldest.remove() }),
                None => return self.queue.push_front(Place::Change { cluster, at }),
            }
        }
    }
}
