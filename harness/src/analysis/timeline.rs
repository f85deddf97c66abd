//! What was so of each object, and when: the lanes of report.html and of the intervals file.

use std::collections::BTreeMap;

use super::{
    indicators::{Sign, Sort, Tone, signs},
    text::plain,
};
use crate::{
    journal::{Change, Entry, Event, Header, ProviderKind, Task},
    model::{ClusterName, ObjectRef, Revision, Time},
};

/// Past this, a lane's spells are run together, so that memory follows objects and not events.
const MOST_SPELLS: usize = 200;
const LONGEST_TEXT: usize = 500;

#[derive(Clone, Debug)]
pub struct Spell {
    pub label: String,
    pub tone: Tone,
    pub from: Time,
    /// `None` if it lasted to the end.
    pub to: Option<Time>,
    /// The cluster's own words at its start.
    pub says: String,
    pub condition: Option<Stated>,
    /// How many spells were run together in this one.
    pub times: u32,
}

#[derive(Clone, Debug)]
pub struct Stated {
    pub kind: String,
    pub status: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// When the cluster could not be seen.
    Sight(ClusterName),
    Server(ClusterName),
    Object(ObjectRef),
}

impl Subject {
    pub fn cluster(&self) -> &ClusterName {
        match self {
            Self::Sight(cluster) | Self::Server(cluster) => cluster,
            Self::Object(at) => &at.cluster,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lane {
    /// In order of their starts. They may overlap.
    pub spells: Vec<Spell>,
    open: Vec<usize>,
    revision: Option<Revision>,
}

impl Lane {
    /// `dated` says that a sign's own time is to be believed.
    fn show(&mut self, signs: &[Sign], at: Time, dated: bool) {
        let spells = &mut self.spells;
        self.open.retain(|index| {
            let lasts = signs.iter().any(|sign| sign.label == spells[*index].label);
            spells[*index].to = (!lasts).then_some(at);
            lasts
        });
        for sign in signs {
            if self.open.iter().all(|index| self.spells[*index].label != sign.label) {
                let index = self
                    .begin(sign, sign.since.filter(|_| dated).map_or(at, |since| since.min(at)));
                self.open.push(index);
            }
        }
    }

    fn begin(&mut self, sign: &Sign, from: Time) -> usize {
        let full = self.spells.len() >= MOST_SPELLS;
        if let Some(index) = self.spells.iter().rposition(|spell| full && spell.label == sign.label)
        {
            self.spells[index].times += 1;
            self.spells[index].to = None;
            return index;
        }
        self.spells.push(Spell {
            label: sign.label.to_string(),
            tone: sign.tone,
            from,
            to: None,
            says: plain(sign.says, LONGEST_TEXT),
            condition: sign.condition.map(|condition| Stated {
                kind: condition.kind().to_owned(),
                status: plain(condition.status(), 20),
                reason: plain(condition.reason(), 200),
            }),
            times: 1,
        });
        self.spells.len() - 1
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub lanes: BTreeMap<(Sort, Subject), Lane>,
    /// The clusters, in the order in which they joined.
    pub clusters: Vec<ClusterName>,
    baselined: Vec<ClusterName>,
    /// Whether the record is one look, so that only the objects' own times tell of the past.
    glance: bool,
    capture: bool,
}

impl Timeline {
    pub fn new(header: &Header) -> Self {
        let glance = header.invocation.as_ref().is_some_and(|run| matches!(run.task, Task::Check));
        Self { glance, capture: header.provider == ProviderKind::Capture, ..Self::default() }
    }

    pub fn is_one_moment(&self, started: Time, ended: Time) -> bool {
        self.glance || (self.capture && started == ended)
    }

    fn lane(&mut self, sort: Sort, subject: Subject) -> &mut Lane {
        self.lanes.entry((sort, subject)).or_default()
    }

    /// Takes entries as they arrived. The judge has all that follows a gap at the gap's end, which
    /// would draw an upgrade as one stroke.
    pub fn take(&mut self, Entry { at, event }: &Entry) {
        match event {
            Event::Cluster { cluster, .. } if !self.clusters.contains(cluster) => {
                self.clusters.push(cluster.clone())
            }
            Event::Object { cluster, change, object } => {
                let Some((sort, mut signs)) = signs(object) else { return };
                let dated = (self.glance || self.capture) && !self.baselined.contains(cluster);
                let in_order = !self.capture;
                let lane = self.lane(sort, Subject::Object(object.reference(cluster)));
                // Only a stream from elsewhere can hold one object's versions out of order.
                if in_order || lane.revision <= object.revision() {
                    lane.revision = object.revision();
                    signs.retain(|_| *change != Change::Deleted);
                    lane.show(&signs, *at, dated);
                }
            }
            Event::Baseline { cluster } => self.baselined.push(cluster.clone()),
            Event::Server { cluster, version } => {
                let sign = Sign::new(Tone::Plain, version);
                self.lane(Sort::Version, Subject::Server(cluster.clone())).show(
                    &[sign],
                    *at,
                    false,
                );
            }
            Event::Blind { cluster, why, since } => {
                let sign = Sign { says: why, since: *since, ..Sign::new(Tone::Warning, "Unseen") };
                self.lane(Sort::Gaps, Subject::Sight(cluster.clone())).show(&[sign], *at, true);
            }
            Event::Sighted { cluster } => {
                self.lane(Sort::Gaps, Subject::Sight(cluster.clone())).show(&[], *at, false)
            }
            Event::Gap { cluster, why, .. } => {
                let lane = self.lane(Sort::Gaps, Subject::Sight(cluster.clone()));
                let index =
                    lane.begin(&Sign { says: why, ..Sign::new(Tone::Bad, "Changes lost") }, *at);
                lane.spells[index].to = Some(*at);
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
            let signs = [Sign::new(Tone::Plain, "4.19.5"), Sign::new(Tone::Warning, "Degraded")];
            lane.show(&signs[..1 + second % 2], start + TimeDelta::seconds(second as i64), false);
        }
        assert_eq!(lane.spells.len(), MOST_SPELLS);
        assert_eq!(lane.spells[1..].iter().map(|spell| spell.times).sum::<u32>(), 1000);
        assert_eq!(
            (lane.spells[0].to, lane.spells[1].to),
            (None, Some(start + TimeDelta::seconds(2)))
        );
    }
}
