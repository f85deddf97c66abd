//! Follows the series of one PromQL query.

use std::{collections::BTreeMap, time::Duration};

use chrono::TimeDelta;

use super::server::{Series, Server};
use crate::{
    journal::{Change, Object},
    model::{Time, kinds},
    observe::{ApiError, series::Labels},
    signals::SignalCx,
};

/// One query, and how far it has been read.
pub struct Metric {
    pub name: String,
    pub query: String,
    pub every: Duration,
    /// When it was last read, or else when the run began.
    pub read_until: Time,
    pub was_read: bool,
}

impl Metric {
    pub fn is_due(&self, now: Time) -> bool {
        !self.was_read || self.read_until + self.every <= now
    }

    /// Journals each change of value since the last read.
    pub async fn read(&mut self, server: &Server, cx: &SignalCx) -> Result<(), ApiError> {
        let now = cx.recorder.now();
        let missed = if self.read_until + self.every * 2 < now {
            server.history(&self.query, self.read_until + self.every..now, self.every).await?
        } else {
            Vec::new()
        };
        let present = server.query(&self.query).await?;
        self.replay(missed, now, cx);
        let latest = present.iter().filter_map(|Series { labels, samples }| {
            labels.sample(&self.name, samples.last()?.1, TimeDelta::zero())
        });
        cx.replace(&kinds::METRIC, |one| self.owns(one), latest.collect());
        (self.read_until, self.was_read) = (now, true);
        Ok(())
    }

    /// Takes its series away while the server is, so that no rule's time runs out on a stale value.
    pub fn suspend(&self, cx: &SignalCx) {
        cx.replace(&kinds::METRIC, |one| self.owns(one), Vec::new());
    }

    fn owns(&self, object: &Object) -> bool {
        object.name() == self.name
    }

    /// Journals the history in order of time. Each change says how late it is, so that the judge can
    /// time what happened.
    fn replay(&self, missed: Vec<Series>, now: Time, cx: &SignalCx) {
        let mut steps = BTreeMap::<Time, BTreeMap<&Labels, f64>>::new();
        for Series { labels, samples } in &missed {
            for (time, value) in samples {
                steps.entry(*time).or_default().insert(labels, *value);
                // The step after a series' last has no sample to show it.
                if *time + self.every < now {
                    steps.entry(*time + self.every).or_default();
                }
            }
        }
        let mut earlier = BTreeMap::new();
        for (time, values) in steps {
            let record = |change, labels: &Labels, value| {
                labels
                    .sample(&self.name, value, now - time)
                    .into_iter()
                    .for_each(|one| cx.record(change, one));
            };
            for (labels, value) in &values {
                match earlier.remove(labels) {
                    None => record(Change::Added, labels, *value),
                    Some(old) if old != *value => record(Change::Modified, labels, *value),
                    Some(_) => {}
                }
            }
            earlier.into_iter().for_each(|(labels, value)| record(Change::Deleted, labels, value));
            earlier = values;
        }
    }
}
