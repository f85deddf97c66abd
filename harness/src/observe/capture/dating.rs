//! Gives a stream's events their order and times, with the marks that let the judge sort them.

use std::collections::VecDeque;

use super::parse::{Watched, latest_time};
use crate::{
    journal::{Entry, Event},
    model::{ClusterName, HumanDuration, Revision, Time},
};

/// Events that arrived this close together are put in the order of their revisions.
const WINDOW: HumanDuration = HumanDuration::seconds(2);

/// What a stream is sorted by: the best that all its events have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Time,
    Revision,
    File,
}

impl Order {
    pub fn of<'a>(events: impl Iterator<Item = &'a Watched> + Clone) -> Self {
        let fits = |order: &Self| events.clone().all(|event| order.key(event).is_some());
        [Self::Time, Self::Revision].into_iter().find(fits).unwrap_or(Self::File)
    }

    /// `None` for an event that lacks it.
    pub fn key(self, event: &Watched) -> Option<(Time, Revision)> {
        Some(match self {
            Self::Time => (event.at?, Revision::default()),
            Self::Revision => (Time::default(), event.object.revision()?),
            Self::File => Default::default(),
        })
    }
}

impl Watched {
    pub fn time(&self) -> Option<Time> {
        self.at.or_else(|| latest_time(self.object.json()))
    }
}

pub struct Dater {
    cluster: ClusterName,
    order: Order,
    pub clock: Time,
    recent: VecDeque<(Time, Revision)>,
}

impl Dater {
    pub fn new<'a>(
        cluster: &ClusterName,
        order: Order,
        first: impl IntoIterator<Item = &'a Watched>,
    ) -> Self {
        let clock = first.into_iter().find_map(Watched::time).unwrap_or_default();
        Self { cluster: cluster.clone(), order, clock, recent: VecDeque::new() }
    }

    /// Takes the next event in that order.
    pub fn take(&mut self, event: Watched) -> impl Iterator<Item = Entry> + use<> {
        self.clock = self.clock.max(event.time().unwrap_or(self.clock));
        let at = self.clock;
        let cluster = || self.cluster.clone();
        let settled = self
            .recent
            .iter()
            .take_while(|(then, _)| self.order == Order::Revision || *then + WINDOW.delta() < at)
            .count();
        let mark = self.recent.drain(..settled).map(|(_, revision)| revision).max();
        self.recent.extend(event.object.revision().map(|revision| (at, revision)));
        let mark = mark.map(|revision| Event::Mark { cluster: cluster(), revision });
        let change =
            Event::Object { cluster: cluster(), change: event.change, object: event.object };
        mark.into_iter().chain([change]).map(move |event| Entry { at, event })
    }
}

pub fn date(mut events: Vec<Watched>, cluster: &ClusterName) -> Vec<Entry> {
    let order = Order::of(events.iter());
    events.sort_by_key(|event| order.key(event));
    let mut dater = Dater::new(cluster, order, &events);
    events.into_iter().flat_map(|event| dater.take(event)).collect()
}
