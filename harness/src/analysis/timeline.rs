//! What was so of each object, and when: the lanes of report.html and of the intervals file.

use std::collections::BTreeMap;

use super::indicators::{Indicator, LaneKind, Tone, indicators};
pub use super::lane::{Lane, Period, StateInterval};
use crate::{
    journal::{Change, Entry, Event, Fields, Header, ProviderKind},
    model::{ClusterName, ObjectRef, Time},
};

/// What one lane follows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaneSubject {
    /// When the cluster could not be seen.
    Visibility(ClusterName),
    Server(ClusterName),
    Object(ObjectRef),
}

impl LaneSubject {
    pub fn cluster(&self) -> &ClusterName {
        match self {
            Self::Visibility(cluster) | Self::Server(cluster) => cluster,
            Self::Object(at) => &at.cluster,
        }
    }
}

/// Every lane of a run.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub lanes: BTreeMap<(LaneKind, LaneSubject), Lane>,
    /// The clusters, in the order in which they joined.
    pub clusters: Vec<ClusterName>,
    baselined: Vec<ClusterName>,
    /// Whether the record is one look, so that only the objects' own times tell of the past.
    single_look: bool,
    capture: bool,
}

impl Timeline {
    pub fn new(header: &Header) -> Self {
        let single_look = header.is_one_look();
        Self { single_look, capture: header.provider == ProviderKind::Capture, ..Self::default() }
    }

    /// Whether the record is of a single moment.
    pub fn is_one_moment(&self, started: Time, ended: Time) -> bool {
        self.single_look || (self.capture && started == ended)
    }

    /// Adds the lanes of objects whose kinds have none of their own.
    pub(super) fn add(&mut self, lanes: Vec<(LaneKind, ObjectRef, Lane)>) {
        let keyed = |(kind, at, lane)| ((kind, LaneSubject::Object(at)), lane);
        self.lanes.extend(lanes.into_iter().map(keyed));
    }

    fn lane(&mut self, kind: LaneKind, subject: LaneSubject) -> &mut Lane {
        self.lanes.entry((kind, subject)).or_default()
    }

    /// Takes entries as they arrived. The judge has all that follows a gap at the gap's end, which
    /// would draw an upgrade as one stroke.
    pub fn record(&mut self, Entry { at, event }: &Entry) {
        match event {
            Event::Cluster { cluster, .. } if !self.clusters.contains(cluster) => {
                self.clusters.push(cluster.clone())
            }
            Event::Object { cluster, change, object } => {
                let Some((kind, mut indicators)) = indicators(object) else { return };
                let dated = (self.single_look || self.capture) && !self.baselined.contains(cluster);
                // An alert is seen some time after it begins, or only from the history.
                let dated = dated || (kind == LaneKind::Alert && *change == Change::Added);
                let ended = object.time("endedAt").filter(|_| kind == LaneKind::Alert);
                let in_order = !self.capture;
                let lane = self.lane(kind, LaneSubject::Object(object.reference(cluster)));
                // Only a stream from elsewhere can hold one object's versions out of order.
                if lane.advance_to(object.revision()) || in_order {
                    indicators.retain(|_| *change != Change::Deleted);
                    lane.show(&indicators, ended.unwrap_or(*at), dated);
                }
            }
            Event::Baseline { cluster } => self.baselined.push(cluster.clone()),
            Event::Server { cluster, version } => {
                let indicator = Indicator::new(Tone::Plain, version);
                self.lane(LaneKind::Version, LaneSubject::Server(cluster.clone())).show(
                    &[indicator],
                    *at,
                    false,
                );
            }
            Event::Blind { cluster, why, since } => {
                let indicator = Indicator {
                    says: why,
                    since: *since,
                    ..Indicator::new(Tone::Warning, "Unseen")
                };
                self.lane(LaneKind::Gaps, LaneSubject::Visibility(cluster.clone())).show(
                    &[indicator],
                    *at,
                    true,
                );
            }
            Event::Sighted { cluster } => self
                .lane(LaneKind::Gaps, LaneSubject::Visibility(cluster.clone()))
                .show(&[], *at, false),
            Event::Gap { cluster, why, .. } => {
                let lane = self.lane(LaneKind::Gaps, LaneSubject::Visibility(cluster.clone()));
                let lost = Indicator { says: why, ..Indicator::new(Tone::Bad, "Changes lost") };
                lane.add(&lost, *at, *at);
            }
            Event::Left { cluster } => {
                let own =
                    self.lanes.iter_mut().filter(|((_, subject), _)| subject.cluster() == cluster);
                own.for_each(|(_, lane)| lane.show(&[], *at, false));
            }
            _ => {}
        }
    }
}
