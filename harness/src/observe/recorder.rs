//! The only way by which a live run adds to its journal.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Instant,
};

use chrono::SubsecRound;
use tokio::sync::watch;

use crate::{
    journal::{Departed, Ending, Entry, Event, Object, World, Writer},
    model::{ClusterName, Time},
};

/// Stamps each event, writes it down, and passes it on to be judged. It also keeps the latest
/// state, for waits, which cannot afford to stay behind the marks.
#[derive(Clone)]
pub struct Recorder {
    state: Arc<Mutex<RecorderState>>,
    changed: watch::Sender<()>,
    freshness_wanted: watch::Sender<Option<Time>>,
}

/// What a [`Recorder`] and its clones share.
struct RecorderState {
    clock: Clock,
    writer: Result<Writer, WriteError>,
    world: World,
    departed: Departed,
    /// `None` once the run has ended.
    judge: Option<mpsc::Sender<Entry>>,
}

/// The failure after which the journal is no longer written.
#[derive(Debug, thiserror::Error)]
#[error("the journal could not be written: {0}")]
struct WriteError(std::io::Error);

/// The journal's clock. It never goes back, whatever the system's does. It does follow that clock
/// forwards, which alone shows that the machine was asleep.
struct Clock {
    time: Time,
    /// The instant at which it was `time`.
    set_at: Instant,
}

impl Clock {
    fn starting_at(time: Time) -> Self {
        Self { time, set_at: Instant::now() }
    }

    fn now(&mut self) -> Time {
        let steady = self.time + self.set_at.elapsed();
        let system = chrono::Utc::now();
        if system > steady {
            *self = Self::starting_at(system);
        }
        steady.max(system).trunc_subsecs(3)
    }
}

impl Recorder {
    /// Carries on a journal that holds `world` so far, and reaches up to `latest`.
    pub fn new(
        writer: Writer,
        world: World,
        departed: Departed,
        latest: Time,
        judge: mpsc::Sender<Entry>,
    ) -> Self {
        let state = RecorderState {
            clock: Clock::starting_at(latest),
            writer: Ok(writer),
            world,
            departed,
            judge: Some(judge),
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            changed: watch::Sender::default(),
            freshness_wanted: watch::Sender::default(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, RecorderState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Time {
        self.lock().clock.now()
    }

    /// Records an event. Nothing is recorded after the run's end.
    pub fn append(&self, mut event: Event) {
        let mut state = self.lock();
        let Some(judge) = state.judge.clone() else { return };
        if let Event::End { ending } = &mut event {
            state.judge = None;
            if let Err(error) = &state.writer {
                let why = error.to_string();
                *ending = Ending::Broken(match ending {
                    Ending::Broken(other) if *other != why => format!("{other}; {why}"),
                    _ => why,
                });
            }
        }
        let entry = Entry { at: state.clock.now(), event };
        if let Ok(writer) = &mut state.writer
            && let Err(error) = writer.append(&entry)
        {
            state.writer = Err(WriteError(error));
        }
        let replaced = state.world.apply(&entry.event);
        state.departed.note(&entry.event, replaced.as_deref());
        if !matches!(entry.event, Event::Tick {} | Event::Mark { .. } | Event::Fresh { .. }) {
            self.changed.send_replace(());
        }
        // The judge only goes away with the run.
        judge.send(entry).ok();
    }

    /// The latest state, in order of arrival.
    pub fn world(&self) -> World {
        self.lock().world.clone()
    }

    /// A sample of the objects that a cluster had earlier in the run.
    pub fn departed(&self, cluster: &ClusterName) -> Vec<Arc<Object>> {
        self.lock().departed.of(cluster)
    }

    /// A receiver that is told whenever the latest state may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Returns once the latest state passes a test.
    pub async fn until(&self, test: impl Fn(&World) -> bool) {
        let mut changes = self.changes();
        while !test(&self.world()) && changes.changed().await.is_ok() {}
    }

    /// A way to ask every observer to vouch for its cluster up to some time.
    pub fn freshness_asker(&self) -> impl Fn(Time) + use<> {
        let wanted = self.freshness_wanted.clone();
        move |until| {
            wanted.send_if_modified(|wanted| {
                let later = *wanted < Some(until);
                *wanted = (*wanted).max(Some(until));
                later
            });
        }
    }

    /// A receiver of the time up to which observers are asked to vouch for their clusters.
    pub(super) fn freshness_wanted(&self) -> watch::Receiver<Option<Time>> {
        self.freshness_wanted.subscribe()
    }

    /// Why the journal is no longer being written, if it is not.
    pub fn lost(&self) -> Option<String> {
        self.lock().writer.as_ref().err().map(WriteError::to_string)
    }
}
