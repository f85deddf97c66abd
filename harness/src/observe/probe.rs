//! Disruption probes: one request on each tick, whatever became of the last, and never a second try.

mod account;
mod target;

use std::time::Duration;

use futures::{StreamExt, stream::FuturesOrdered};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::account::{Account, Sample};
pub use self::target::Target;
use super::Recorder;
use crate::journal::{Backend, Connection, Event};

const CONNECTIONS: [Connection; 2] = [Connection::New, Connection::Reused];

/// How often the totals are journalled while they show an outage growing, and otherwise.
const WHILE_DOWN: Duration = Duration::from_secs(1);
const WHILE_UP: Duration = Duration::from_secs(30);

/// Dropping it stops the requests.
pub struct Prober {
    stopping: CancellationToken,
    task: AbortOnDropHandle<Backend>,
}

impl Prober {
    pub fn start(backend: Backend, target: Target, recorder: Recorder) -> Self {
        let stopping = CancellationToken::new();
        let task = tokio::spawn(measure(backend, target, recorder, stopping.clone()));
        Self { stopping, task: AbortOnDropHandle::new(task) }
    }

    /// Returns once the requests under way have ended, and the totals are in the journal.
    pub async fn finish(self) -> Option<Backend> {
        self.stopping.cancel();
        self.task.await.ok()
    }
}

async fn measure(
    backend: Backend,
    target: Target,
    recorder: Recorder,
    stopping: CancellationToken,
) -> Backend {
    let mut ticks = tokio::time::interval(backend.interval.duration());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    recorder.append(Event::Backend(backend.clone()));
    let mut account = Account::new(backend);
    let mut written = Instant::now();
    // Answers are counted in the order of asking, so a late one cannot split an outage.
    let mut asked = FuturesOrdered::new();
    loop {
        let sample = tokio::select! {
                    _ = ticks.tick(), if !stopping.is_cancelled() => {
                        for connection in CONNECTIONS {
                            let target = target.clone();
        let started = recorder.now();
                            asked.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                                Sample { connection, started, error: target.ask(connection).await.err() }
                            })));
                        }
                        continue;
                    }
                    () = stopping.cancelled(), if !stopping.is_cancelled() => continue,
                    Some(Ok(sample)) = asked.next() => sample,
                    else => break,
                };
        let down = sample.error.is_some();
        let turned = account.is_down(sample.connection) != down;
        if let Some(outage) = account.count(sample) {
            recorder.append(Event::Outage(outage));
        }
        if turned || written.elapsed() >= if down { WHILE_DOWN } else { WHILE_UP } {
            recorder.append(Event::Backend(account.backend.clone()));
            written = Instant::now();
        }
    }
    for outage in CONNECTIONS.into_iter().filter_map(|connection| account.open(connection)) {
        recorder.append(Event::Outage(outage));
    }
    recorder.append(Event::Backend(account.backend.clone()));
    account.backend
}
