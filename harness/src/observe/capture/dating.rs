//! Gives a stream's events their order and times, with the marks that let the judge sort them.

use std::collections::VecDeque;

use super::parse::{WatchEvent, latest_time};
use crate::{
    journal::{Entry, Event},
    model::{ClusterName, HumanDuration, Revision, Time},
};

/// How close together events must have arrived to be put in the order of their revisions.
const WINDOW: HumanDuration = HumanDuration::seconds(2);

/// The time that a capture covers, whatever `--at` says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// The earliest time at which it can be judged: the start of a stream, or else the latest time in
    /// any object.
    pub first: Option<Time>,
    pub last: Option<Time>,
}

/// What a stream is sorted by: the best that all its events have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SortOrder {
    /// By the time at which each arrived.
    Time,
    /// By resource version.
    Revision,
    /// As they stand in the file.
    File,
}

impl SortOrder {
    /// The best order for which every event has a key.
    pub fn of<'a>(events: impl Iterator<Item = &'a WatchEvent> + Clone) -> Self {
        let fits = |order: &Self| events.clone().all(|event| order.key(event).is_some());
        [Self::Time, Self::Revision].into_iter().find(fits).unwrap_or(Self::File)
    }

    /// An event's place in this order, or `None` if it lacks what the order goes by.
    pub fn key(self, event: &WatchEvent) -> Option<(Time, Revision)> {
        Some(match self {
            Self::Time => (event.at?, Revision::default()),
            Self::Revision => (Time::default(), event.object.revision()?),
            Self::File => Default::default(),
        })
    }
}

impl WatchEvent {
    /// When the event arrived, or else the latest time in its object.
    pub fn time(&self) -> Option<Time> {
        self.at.or_else(|| latest_time(self.object.json()))
    }
}

/// Turns sorted events into entries whose times never go back, with marks among them.
pub struct Timestamper {
    cluster: ClusterName,
    order: SortOrder,
    pub clock: Time,
    recent: VecDeque<(Time, Revision)>,
}

impl Timestamper {
    /// Starts the clock at the first time that is found in the `first` events.
    pub fn new<'a>(
        cluster: &ClusterName,
        order: SortOrder,
        first: impl IntoIterator<Item = &'a WatchEvent>,
    ) -> Self {
        let clock = first.into_iter().find_map(WatchEvent::time).unwrap_or_default();
        Self { cluster: cluster.clone(), order, clock, recent: VecDeque::new() }
    }

    /// Turns the next event into an entry, after a mark if earlier events are now settled.
    pub fn take(&mut self, event: WatchEvent) -> impl Iterator<Item = Entry> + use<> {
        self.clock = self.clock.max(event.time().unwrap_or(self.clock));
        let at = self.clock;
        let cluster = || self.cluster.clone();
        let settled = self
            .recent
            .iter()
            .take_while(|(then, _)| {
                self.order == SortOrder::Revision || *then + WINDOW.delta() < at
            })
            .count();
        let mark = self.recent.drain(..settled).map(|(_, revision)| revision).max();
        self.recent.extend(event.object.revision().map(|revision| (at, revision)));
        let mark = mark.map(|revision| Event::Mark { cluster: cluster(), revision });
        let change =
            Event::Object { cluster: cluster(), change: event.change, object: event.object };
        mark.into_iter().chain([change]).map(move |event| Entry { at, event })
    }
}

/// Sorts a whole stream's events, and turns them into entries.
pub fn date(mut events: Vec<WatchEvent>, cluster: &ClusterName) -> Vec<Entry> {
    let order = SortOrder::of(events.iter());
    events.sort_by_key(|event| order.key(event));
    let mut timestamper = Timestamper::new(cluster, order, &events);
    events.into_iter().flat_map(|event| timestamper.take(event)).collect()
}
