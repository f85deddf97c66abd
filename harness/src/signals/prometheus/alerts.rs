//! Follows alerts. Prometheus's own series `ALERTS` supplies those that fired between two reads.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::server::{Series, Server};
use crate::{
    journal::{Change, Fields},
    model::{Time, kinds},
    observe::{
        ApiError,
        series::{Alert, AlertState, Labels},
    },
    signals::SignalCx,
};

/// How far each look at the history reaches back beyond the last read.
const OVERLAP: TimeDelta = TimeDelta::seconds(2);
/// How far the first does, so that an alert from before the run is seen to be.
const LEAD: TimeDelta = TimeDelta::minutes(5);
/// How long a server that has restarted may take to raise its alerts again.
const RECOVERY: TimeDelta = TimeDelta::minutes(10);

/// What is remembered of a cluster's alerts.
pub struct Alerts {
    started: Time,
    read_at: Option<Time>,
    failed_at: Option<Time>,
    /// When each became active. A server that restarts forgets that, and would make an old alert new.
    began: BTreeMap<Labels, Time>,
    /// When each was last known to fire.
    fired_at: BTreeMap<Labels, Time>,
}

impl Alerts {
    /// Carries on from the alerts that the journal holds.
    pub fn new(cx: &SignalCx, started: Time) -> Self {
        let world = cx.recorder.world();
        let held = world.cluster(&cx.cluster).into_iter().flat_map(|one| one.list(&kinds::ALERT));
        let began =
            held.filter_map(|one| Some((Labels::of(one.at("labels")), one.time("activeAt")?)));
        let began: BTreeMap<_, _> = began.collect();
        let fired_at = began.keys().map(|labels| (labels.clone(), started)).collect();
        Self { started, read_at: None, failed_at: None, began, fired_at }
    }

    pub fn note_failure(&mut self, now: Time) {
        self.failed_at = Some(now);
    }

    /// Journals what has changed since the last read.
    pub async fn read(&mut self, server: &Server, cx: &SignalCx) -> Result<(), ApiError> {
        let now = cx.recorder.now();
        let from = self.read_at.map_or(self.started - LEAD, |time| time - OVERLAP);
        // The history comes first, so that an alert which begins in between is not taken to be over.
        let span = (now - from).num_milliseconds();
        let fired = server.query(&format!(r#"ALERTS{{alertstate="firing"}}[{span}ms]"#)).await?;
        let active = Alert::in_answer(&server.get("alerts", &[]).await?).unwrap_or_default();
        let (over, active) = self.merge(fired, active, from..now);
        for object in over.iter().filter_map(Alert::object) {
            cx.record(Change::Added, object.clone());
            cx.record(Change::Deleted, object);
        }
        // An annotation may quote a value, which would be a change at every read.
        let world = cx.recorder.world();
        let current = active.iter().filter_map(Alert::object).map(|object| {
            let held = world.get(&object.reference(&cx.cluster));
            held.filter(|held| held.at("state") == object.at("state")).cloned().unwrap_or(object)
        });
        cx.replace(&kinds::ALERT, |_| true, current.collect());
        Ok(())
    }

    /// Returns the alerts that came and went unseen in a span, and those that are active at its end.
    fn merge(
        &mut self,
        fired: Vec<Series>,
        active: Vec<Alert>,
        span: std::ops::Range<Time>,
    ) -> (Vec<Alert>, Vec<Alert>) {
        // Each replica of a Prometheus has its own copy, and one may be ahead of another.
        let mut by_labels = BTreeMap::<Labels, Alert>::new();
        for mut alert in active {
            let began =
                alert.active_at.into_iter().chain(self.began.get(&alert.labels).copied()).min();
            self.began.extend(began.map(|time| (alert.labels.clone(), time)));
            alert.active_at = began;
            if by_labels.get(&alert.labels).is_some_and(|other| other.state == AlertState::Firing) {
                alert.state = AlertState::Firing;
            }
            by_labels.insert(alert.labels.clone(), alert);
        }
        self.fired_at.retain(|_, time| span.start - OVERLAP <= *time);
        let firing = by_labels.values().filter(|one| one.state == AlertState::Firing);
        let mut known: BTreeSet<_> = firing.map(|one| one.labels.clone()).collect();
        let mut over = Vec::new();
        for Series { labels, samples } in fired {
            let labels = labels.of_alert();
            let Some(((first, _), (last, _))) = samples.first().zip(samples.last()) else {
                continue;
            };
            if self.started < *last
                && !self.fired_at.contains_key(&labels)
                && known.insert(labels.clone())
            {
                let began = self.began.get(&labels).unwrap_or(first).min(first);
                let mut alert = Alert::firing(labels, Some(*began));
                alert.ended_at = Some(*last);
                over.push(alert);
            }
        }
        self.fired_at.extend(known.into_iter().map(|labels| (labels, span.end)));
        if self.failed_at.is_none_or(|time| time + RECOVERY < span.end) {
            self.began.retain(|labels, _| by_labels.contains_key(labels));
        }
        self.read_at = Some(span.end);
        (over, by_labels.into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    const NONE: Vec<i64> = Vec::new();

    fn at(second: i64) -> Time {
        Time::default() + TimeDelta::seconds(second)
    }

    fn labels() -> Labels {
        Labels::of(&json!({"alertname": "Down"}).into())
    }

    /// Reads at a time, given when it fired since the last read and since when it is active. Returns
    /// the beginnings of what is over, and of what is active.
    fn read(alerts: &mut Alerts, now: i64, fired: &[i64], active: Option<i64>) -> [Vec<i64>; 2] {
        let fired = vec![Series {
            labels: labels(),
            samples: fired.iter().map(|one| (at(*one), 1.0)).collect(),
        }];
        let active = Vec::from_iter(active.map(|since| Alert::firing(labels(), Some(at(since)))));
        let from = alerts.read_at.unwrap_or(at(0)) - OVERLAP;
        let found: [_; 2] = alerts.merge(fired, active, from..at(now)).into();
        found.map(|all| all.iter().map(|one| one.active_at.unwrap().timestamp()).collect())
    }

    fn fresh() -> Alerts {
        Alerts {
            started: at(100),
            read_at: None,
            failed_at: None,
            began: [].into(),
            fired_at: [].into(),
        }
    }

    #[test]
    fn one_that_came_and_went_unseen_is_told_once() {
        let alerts = &mut fresh();
        assert_eq!(read(alerts, 101, &[50, 60], None), [NONE, NONE]);
        assert_eq!(read(alerts, 200, &[150, 199], None), [vec![150], vec![]]);
        assert_eq!(read(alerts, 201, &[199], None), [NONE, NONE]);
        assert_eq!(read(alerts, 215, &[210], Some(210)), [vec![], vec![210]]);
        assert_eq!(read(alerts, 230, &[220], None), [NONE, NONE]);
    }

    #[rstest]
    #[case::after_a_restart(true, 50)]
    #[case::after_it_had_cleared(false, 140)]
    fn one_that_comes_back_is_new_unless_the_server_was_away(
        #[case] away: bool,
        #[case] began: i64,
    ) {
        let alerts = &mut fresh();
        read(alerts, 101, &[100], Some(50));
        alerts.failed_at = away.then(|| at(110));
        read(alerts, 120, &[], None);
        assert_eq!(read(alerts, 150, &[140], Some(140))[1], [began]);
    }
}
