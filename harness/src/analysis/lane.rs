//! The states of one subject over time.

use super::{
    indicators::{Activity, Indicator, Tone},
    text::plain,
};
use crate::model::{Revision, Time};

/// The most intervals in a lane. Later ones are merged, so that memory grows with objects and not
/// with events.
pub(super) const MOST_INTERVALS: usize = 200;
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
    pub(super) fn show(&mut self, indicators: &[Indicator], at: Time, dated: bool) {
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

    /// Adds an interval that is over already.
    pub(super) fn add(&mut self, indicator: &Indicator, from: Time, to: Time) {
        let index = self.begin(indicator, from);
        self.intervals[index].to = Some(to);
    }

    /// Notes that this version is to be shown, unless a later one has been.
    pub(super) fn advance_to(&mut self, revision: Option<Revision>) -> bool {
        let is_latest = self.revision <= revision;
        self.revision = self.revision.max(revision);
        is_latest
    }

    /// Forgets the oldest intervals that are over, down to `most`. Merging cannot bound a lane
    /// whose labels hold a count.
    pub(super) fn forget_beyond(&mut self, most: usize) {
        while self.intervals.len() > most
            && let Some(oldest) = self.intervals.iter().position(|interval| interval.to.is_some())
        {
            self.intervals.remove(oldest);
            self.open.iter_mut().filter(|index| **index > oldest).for_each(|index| *index -= 1);
        }
    }

    /// Whether it shows one steady state throughout.
    pub fn is_idle(&self) -> bool {
        self.intervals.len() <= 1 && self.intervals.iter().all(|one| one.tone == Tone::Plain)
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
