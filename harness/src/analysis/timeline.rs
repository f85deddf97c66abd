//! What was so of each object, and when: the lanes of report.html and of the intervals file.

use std::collections::BTreeMap;

use super::{
    indicators::{Activity, Indicator, LaneKind, Tone, indicators},
    text::plain,
};
use crate::{
    journal::{Change, Entry, Event, Header, ProviderKind, Task},
    model::{ClusterName, ObjectRef, Revision, Time},
};

/// The most intervals in a lane. Later ones are merged, so that memory grows with objects and not
/// with events.
const MOST_INTERVALS: usize = 200;
/// The most characters that are kept of a cluster's message.
const LONGEST_TEXT: usize = 500;

/// A stretch of time.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub from: Time,
    /// `None` if it lasted to the end.
    pub to: Option<Time>,
}

impl Period {
    pub fn between(from: Time, to: Time) -> Self {
        Self { from, to: Some(to) }
    }
}

/// The time for which an object was in one state.
#[derive(Clone, Debug)]
pub struct StateInterval {
    pub label: String,
    pub tone: Tone,
    pub from: Time,
    /// `None` if it lasted to the end.
    pub to: Option<Time>,
    /// The cluster's own words at its start.
    pub says: String,
    pub condition: Option<StatedCondition>,
    pub activity: Option<Activity>,
    /// How many intervals were merged into this one.
    pub times: u32,
}

impl StateInterval {
    pub fn period(&self) -> Period {
        Period { from: self.from, to: self.to }
    }
}

/// The condition that a state was read from.
#[derive(Clone, Debug)]
pub struct StatedCondition {
    pub kind: String,
    pub status: String,
    pub reason: String,
}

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

/// The states of one subject over time.
#[derive(Clone, Debug, Default)]
pub struct Lane {
    /// In order of their starts. They may overlap.
    pub intervals: Vec<StateInterval>,
    open: Vec<usize>,
    revision: Option<Revision>,
}

impl Lane {
    /// Ends the intervals of the states that are over, and begins those of new ones. `dated` says
    /// that an indicator's own time is to be believed.
    fn show(&mut self, indicators: &[Indicator], at: Time, dated: bool) {
        let intervals = &mut self.intervals;
        self.open.retain(|index| {
            let lasts =
                indicators.iter().any(|indicator| indicator.label == intervals[*index].label);
            intervals[*index].to = (!lasts).then_some(at);
            lasts
        });
        for indicator in indicators {
            if self.open.iter().all(|index| self.intervals[*index].label != indicator.label) {
                let index = self.begin(
                    indicator,
                    indicator.since.filter(|_| dated).map_or(at, |since| since.min(at)),
                );
                self.open.push(index);
            }
        }
    }

    /// Begins an interval or, in a full lane, reopens the last one of that state. Returns its
    /// index.
    fn begin(&mut self, indicator: &Indicator, from: Time) -> usize {
        let full = self.intervals.len() >= MOST_INTERVALS;
        if let Some(index) =
            self.intervals.iter().rposition(|interval| full && interval.label == indicator.label)
        {
            self.intervals[index].times += 1;
            self.intervals[index].to = None;
            return index;
        }
        self.intervals.push(StateInterval {
            label: indicator.label.to_string(),
            tone: indicator.tone,
            from,
            to: None,
            says: plain(indicator.says, LONGEST_TEXT),
            condition: indicator.condition.map(|condition| StatedCondition {
                kind: condition.kind().to_owned(),
                status: plain(condition.status(), 20),
                reason: plain(condition.reason(), 200),
            }),
            activity: indicator.activity,
            times: 1,
        });
        self.intervals.len() - 1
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
        let single_look =
            header.invocation.as_ref().is_some_and(|run| matches!(run.task, Task::Check));
        Self { single_look, capture: header.provider == ProviderKind::Capture, ..Self::default() }
    }

    /// Whether the record is of a single moment.
    pub fn is_one_moment(&self, started: Time, ended: Time) -> bool {
        self.single_look || (self.capture && started == ended)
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
                let in_order = !self.capture;
                let lane = self.lane(kind, LaneSubject::Object(object.reference(cluster)));
                // Only a stream from elsewhere can hold one object's versions out of order.
                if in_order || lane.revision <= object.revision() {
                    lane.revision = object.revision();
                    indicators.retain(|_| *change != Change::Deleted);
                    lane.show(&indicators, *at, dated);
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
                let index = lane.begin(
                    &Indicator { says: why, ..Indicator::new(Tone::Bad, "Changes lost") },
                    *at,
                );
                lane.intervals[index].to = Some(*at);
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

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_lane_that_flaps_for_ever_stays_small_and_loses_no_count() {
        let mut lane = Lane::default();
        let start = Time::default();
        for second in 0..2000 {
            let indicators =
                [Indicator::new(Tone::Plain, "4.19.5"), Indicator::new(Tone::Warning, "Degraded")];
            lane.show(
                &indicators[..1 + second % 2],
                start + TimeDelta::seconds(second as i64),
                false,
            );
        }
        assert_eq!(lane.intervals.len(), MOST_INTERVALS);
        assert_eq!(lane.intervals[1..].iter().map(|interval| interval.times).sum::<u32>(), 1000);
        assert_eq!(
            (lane.intervals[0].to, lane.intervals[1].to),
            (None, Some(start + TimeDelta::seconds(2)))
        );
    }
}
