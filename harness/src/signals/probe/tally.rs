//! Adds a probe's samples up to outages.

use chrono::TimeDelta;

use crate::{
    journal::{Backend, Connection, Outage, Tally},
    model::Time,
};

/// The result of one request.
pub struct Sample {
    pub connection: Connection,
    pub started: Time,
    pub error: Option<String>,
}

/// The outages on one kind of connection.
#[derive(Default)]
struct Downtime {
    ended: TimeDelta,
    longest_ended: TimeDelta,
    open: Option<Outage>,
}

/// A backend's totals, kept up to date.
pub struct OutageCounter {
    pub backend: Backend,
    downtime: [Downtime; 2],
}

impl OutageCounter {
    /// A counter that adds to the totals that the backend has.
    pub fn new(backend: Backend) -> Self {
        let length = |seconds: f64| TimeDelta::milliseconds((seconds * 1000.0).round() as i64);
        let downtime = [&backend.new, &backend.reused].map(|tally| Downtime {
            ended: length(tally.down_seconds),
            longest_ended: length(tally.longest_seconds),
            open: None,
        });
        Self { backend, downtime }
    }

    pub fn is_down(&self, connection: Connection) -> bool {
        self.downtime[connection as usize].open.is_some()
    }

    /// The outage that has not ended. So far it reaches one interval past its last request.
    pub fn open(&self, connection: Connection) -> Option<Outage> {
        self.downtime[connection as usize].open.clone()
    }

    /// Adds a sample. Returns the outage that this sample ends.
    pub fn count(&mut self, Sample { connection, started, error }: Sample) -> Option<Outage> {
        let Backend { cluster, name, interval, new, reused, .. } = &mut self.backend;
        let tally: &mut Tally = if connection == Connection::New { new } else { reused };
        let downtime = &mut self.downtime[connection as usize];
        tally.requests += 1;
        let mut ended = None;
        if let Some(error) = error {
            tally.failed += 1;
            let outage = downtime.open.get_or_insert_with(|| {
                tally.outages += 1;
                tally.error = error.clone();
                let cluster = cluster.clone();
                let backend = name.clone();
                Outage { cluster, backend, connection, from: started, to: started, error }
            });
            outage.to = started + interval.delta();
        } else if let Some(outage) = downtime.open.take() {
            // Two late ticks can share an instant, and a failed request must never count for nothing.
            let length = (started - outage.from).max(TimeDelta::milliseconds(1));
            downtime.ended += length;
            downtime.longest_ended = downtime.longest_ended.max(length);
            ended = Some(Outage { to: outage.from + length, ..outage });
        }
        let open = downtime.open.as_ref().map(|outage| outage.to - outage.from);
        let seconds = |length: TimeDelta| length.num_milliseconds() as f64 / 1000.0;
        tally.down = open.is_some();
        tally.down_seconds = seconds(downtime.ended + open.unwrap_or_default());
        tally.longest_seconds = seconds(downtime.longest_ended.max(open.unwrap_or_default()));
        ended
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HumanDuration;
    use rstest::rstest;

    /// Each character is one second's request on a new connection, and `x` one that failed.
    #[rstest]
    #[case("....", 0, 0.0, 0.0, &[])]
    #[case(".xx..x.", 2, 3.0, 2.0, &[(1, 3), (5, 6)])]
    #[case("x.xxx", 2, 4.0, 3.0, &[(0, 1), (2, 5)])]
    fn an_outage_runs_to_the_next_good_request(
        #[case] samples: &str,
        #[case] outages: u64,
        #[case] down: f64,
        #[case] longest: f64,
        #[case] spans: &[(i64, i64)],
    ) {
        let mut counter = OutageCounter::new(Backend {
            cluster: "hub".into(),
            name: "web".into(),
            target: String::new(),
            interval: HumanDuration::seconds(1),
            budget: HumanDuration::ZERO,
            new: Tally::default(),
            reused: Tally::default(),
        });
        let mut seen = Vec::new();
        for (second, sample) in (0..).zip(samples.chars()) {
            seen.extend(counter.count(Sample {
                connection: Connection::New,
                started: Time::default() + TimeDelta::seconds(second),
                error: (sample == 'x').then(|| format!("refused at {second}")),
            }));
        }
        seen.extend(counter.open(Connection::New));
        let seen: Vec<_> = seen.iter().map(|o| (o.from.timestamp(), o.to.timestamp())).collect();
        assert_eq!(seen, spans);
        let Backend { new, reused, .. } = counter.backend;
        assert_eq!((new.outages, new.down_seconds, new.longest_seconds), (outages, down, longest));
        assert_eq!(new.failed, samples.matches('x').count() as u64);
        assert_eq!(reused, Tally::default());
    }
}
