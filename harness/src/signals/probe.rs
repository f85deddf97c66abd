//! Disruption probes: one request on each tick, whatever became of the last, and never a second try.

mod openshift;
mod pace;
mod tally;
mod target;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesOrdered};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::tally::{OutageCounter, Sample};
pub use self::{
    openshift::openshift_backends,
    pace::Pace,
    target::{Answer, ServicePort, Target, TargetError},
};
use super::Signal;
use crate::{
    journal::{Backend, Connection, Event},
    model::{ClusterName, HumanDuration, ObjectRef, Time, kinds},
    observe::{ApiError, Recorder},
};

const CONNECTIONS: [Connection; 2] = [Connection::New, Connection::Reused];

/// How often the totals are journalled while they show an outage growing, and otherwise.
const WHILE_DOWN: Duration = Duration::from_secs(1);
const WHILE_UP: Duration = Duration::from_secs(30);

/// How a backend is probed, and under which name.
#[derive(Clone, Debug)]
pub struct ProbeSettings {
    pub name: String,
    pub interval: HumanDuration,
    /// How long it may be down in the whole run.
    pub budget: HumanDuration,
    pub pace: Pace,
}

/// What a probe had measured when it stopped.
#[derive(Clone)]
pub struct ProbeTotals {
    pub backend: Backend,
    pub until: Time,
}

/// Totals by cluster and backend's name.
type TotalsByBackend = BTreeMap<(ClusterName, String), ProbeTotals>;

/// The totals of the probes that have stopped, for a later probe of the same backend to add to.
#[derive(Clone)]
pub struct ProbeHistory(Arc<Mutex<TotalsByBackend>>);

impl ProbeHistory {
    pub fn new(totals: TotalsByBackend) -> Self {
        Self(Arc::new(totals.into()))
    }

    fn lock(&self) -> MutexGuard<'_, TotalsByBackend> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The probe of one backend.
pub struct Probe {
    backend: Backend,
    target: Target,
    pace: Pace,
    recorder: Recorder,
    history: ProbeHistory,
    stopping: CancellationToken,
    stopped: CancellationToken,
}

impl Probe {
    /// A probe that carries on from any earlier one. If the time since that stopped could have
    /// exhausted the budget, it journals a gap.
    pub fn new(
        cluster: &ClusterName,
        ProbeSettings { name, interval, budget, pace }: ProbeSettings,
        target: Target,
        recorder: &Recorder,
        history: &ProbeHistory,
    ) -> Self {
        let earlier = history.lock().get(&(cluster.clone(), name.clone())).cloned();
        let (new, reused) = earlier
            .as_ref()
            .map(|totals| (totals.backend.new.clone(), totals.backend.reused.clone()))
            .unwrap_or_default();
        let (cluster, description) = (cluster.clone(), target.description.clone());
        let backend = Backend { cluster, name, target: description, interval, budget, new, reused };
        if let Some(away) =
            earlier.map(|totals| HumanDuration::between(totals.until, recorder.now()))
            && !can_spare(&backend, away.duration())
        {
            let why =
                format!("{} went unprobed for {away}, which its budget cannot spare", backend.name);
            recorder.append(gap(&backend, why));
        }
        Self {
            backend,
            target,
            pace,
            recorder: recorder.clone(),
            history: history.clone(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
        }
    }
}

/// Whether a backend would be within its budget even if it had been down while it was not probed.
fn can_spare(backend: &Backend, unprobed: Duration) -> bool {
    backend.new.down_seconds.max(backend.reused.down_seconds) + unprobed.as_secs_f64()
        <= backend.budget.duration().as_secs_f64()
}

fn gap(Backend { cluster, name, .. }: &Backend, why: String) -> Event {
    let object = Some(ObjectRef::new(cluster, &kinds::BACKEND, "", name));
    Event::Gap { cluster: cluster.clone(), kind: Some(kinds::BACKEND), object, why }
}

impl Signal for Probe {
    fn follow(&self) -> BoxFuture<'_, ()> {
        async {
            let _stopped = self.stopped.clone().drop_guard();
            let Self { target, pace, recorder, stopping, .. } = self;
            let backend = measure(self.backend.clone(), target, pace, recorder, stopping).await;
            let key = (backend.cluster.clone(), backend.name.clone());
            self.history.lock().insert(key, ProbeTotals { backend, until: recorder.now() });
        }
        .boxed()
    }

    /// A request that hangs at the end is an outage too, so each is given its time.
    fn finish(&self) -> BoxFuture<'_, ()> {
        self.stopping.cancel();
        self.stopped.cancelled().boxed()
    }
}

/// Sends one request in the background. It gives no sample if this machine could not send it.
fn ask(
    target: &Target,
    connection: Connection,
    started: Time,
) -> AbortOnDropHandle<Option<Sample>> {
    let target = target.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        match target.ask(connection).await {
            Err(TargetError::Request(ApiError::OutOfFiles)) => None,
            outcome => {
                let error = outcome.err().map(|error| error.to_string());
                Some(Sample { connection, started, error })
            }
        }
    }))
}

/// Probes until it is told to stop, and returns the totals.
async fn measure(
    backend: Backend,
    target: &Target,
    pace: &Pace,
    recorder: &Recorder,
    stopping: &CancellationToken,
) -> Backend {
    let mut ticks = tokio::time::interval(backend.interval.duration());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    recorder.append(Event::Backend(backend.clone()));
    let mut counter = OutageCounter::new(backend);
    let mut written = Instant::now();
    let (mut unprobed, mut has_gap) = (Duration::ZERO, false);
    // Answers are counted in the order of asking, so a late one cannot split an outage.
    let mut asked = FuturesOrdered::new();
    let mut tick = 0;
    loop {
        let sample = tokio::select! {
            _ = ticks.tick(), if !stopping.is_cancelled() => {
                if pace.connects_at(tick, &counter.backend) {
                    asked.push_back(ask(target, Connection::New, recorder.now()));
                }
                asked.push_back(ask(target, Connection::Reused, recorder.now()));
                tick += 1;
                continue;
            }
            () = stopping.cancelled(), if !stopping.is_cancelled() => continue,
            Some(Ok(sample)) = asked.next() => sample,
            else => break,
        };
        let Some(sample) = sample else {
            unprobed += counter.backend.interval.duration();
            if !has_gap && !can_spare(&counter.backend, unprobed) {
                has_gap = true;
                let why = format!(
                    "{} went unprobed, since {}",
                    counter.backend.name,
                    ApiError::OutOfFiles
                );
                recorder.append(gap(&counter.backend, why));
            }
            continue;
        };
        let down = sample.error.is_some();
        let turned = counter.is_down(sample.connection) != down;
        if let Some(outage) = counter.count(sample) {
            recorder.append(Event::Outage(outage));
        }
        if turned || written.elapsed() >= if down { WHILE_DOWN } else { WHILE_UP } {
            recorder.append(Event::Backend(counter.backend.clone()));
            written = Instant::now();
        }
    }
    for outage in CONNECTIONS.into_iter().filter_map(|connection| counter.open(connection)) {
        recorder.append(Event::Outage(outage));
    }
    recorder.append(Event::Backend(counter.backend.clone()));
    counter.backend
}
