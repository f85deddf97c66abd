//! The one door into the journal.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Instant,
};

use chrono::SubsecRound;
use tokio::sync::watch;

use crate::{
    journal::{Ending, Entry, Event, UNWRITTEN, World, Writer},
    model::Time,
};

/// Stamps each event, writes it down, and passes it on to be judged. It also keeps the latest
/// state, for waits, which cannot afford to stay behind the marks.
#[derive(Clone)]
pub struct Recorder {
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
    freshness_wanted: watch::Sender<Option<Time>>,
}

struct State {
    /// A time, and the instant at which it was.
    clock: (Time, Instant),
    writer: Result<Writer, String>,
    world: World,
    /// `None` once the run has ended.
    judge: Option<mpsc::Sender<Entry>>,
}

impl State {
    /// It never goes back, whatever the system's clock does. It does follow that clock forwards,
    /// which alone shows that the machine was asleep.
    fn now(&mut self) -> Time {
        let steady = self.clock.0 + self.clock.1.elapsed();
        let system = chrono::Utc::now();
        if system > steady {
            self.clock = (system, Instant::now());
        }
        steady.max(system).trunc_subsecs(3)
    }
}

impl Recorder {
    /// The journal holds `world` so far, and reaches up to `latest`.
    pub fn new(writer: Writer, world: World, latest: Time, judge: mpsc::Sender<Entry>) -> Self {
        let state = State {
            clock: (latest, Instant::now()),
            writer: Ok(writer),
            world,
            judge: Some(judge),
        };
        let (changed, freshness_wanted) = Default::default();
        Self { state: Arc::new(Mutex::new(state)), changed, freshness_wanted }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Time {
        self.lock().now()
    }

    pub fn append(&self, mut event: Event) {
        let mut state = self.lock();
        let Some(judge) = state.judge.clone() else { return };
        if let Event::End { ending } = &mut event {
            state.judge = None;
            match (&state.writer, &ending) {
                (Err(why), Ending::Broken(other)) if other != why => {
                    *ending = Ending::Broken(format!("{other}; {why}"))
                }
                (Err(why), _) => *ending = Ending::Broken(why.clone()),
                _ => {}
            }
        }
        let entry = Entry { at: state.now(), event };
        if let Ok(writer) = &mut state.writer
            && let Err(error) = writer.append(&entry)
        {
            state.writer = Err(format!("{UNWRITTEN}: {error}"));
        }
        state.world.apply(&entry.event);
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

    pub(super) fn freshness_wanted(&self) -> watch::Receiver<Option<Time>> {
        self.freshness_wanted.subscribe()
    }

    /// Why the journal is no longer being written, if it is not.
    pub fn lost(&self) -> Option<String> {
        self.lock().writer.as_ref().err().cloned()
    }
}
