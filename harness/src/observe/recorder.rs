//! The one door into the journal.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Instant,
};

use chrono::SubsecRound;
use tokio::sync::watch;

use crate::{
    journal::{Ending, Entry, Event, World, Writer},
    model::Time,
};

/// Stamps each event, writes it down, and passes it on to be judged. It also keeps the latest
/// state, for waits, which cannot afford to stay behind the marks.
#[derive(Clone)]
pub struct Recorder {
    started: (Time, Instant),
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
}

struct State {
    writer: Result<Writer, String>,
    world: World,
    /// `None` once the run has ended.
    judge: Option<mpsc::Sender<Entry>>,
}

impl Recorder {
    pub fn new(writer: Writer, started: Time, judge: mpsc::Sender<Entry>) -> Self {
        let state = State { writer: Ok(writer), world: World::default(), judge: Some(judge) };
        let lag = (chrono::Utc::now() - started).max(chrono::TimeDelta::zero());
        Self {
            started: (started + lag, Instant::now()),
            state: Arc::new(Mutex::new(state)),
            changed: watch::Sender::new(()),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never goes back, whatever the system's clock does.
    pub fn now(&self) -> Time {
        (self.started.0 + self.started.1.elapsed()).trunc_subsecs(3)
    }

    pub fn append(&self, mut event: Event) {
        let mut state = self.lock();
        let Some(judge) = state.judge.clone() else { return };
        if let Event::End { ending } = &mut event {
            state.judge = None;
            if let (Err(why), Ending::Finished) = (&state.writer, &ending) {
                *ending = Ending::Broken(why.clone());
            }
        }
        let entry = Entry { at: self.now(), event };
        if let Ok(writer) = &mut state.writer
            && let Err(error) = writer.append(&entry)
        {
            state.writer = Err(format!("the journal could not be written: {error}"));
        }
        state.world.apply(&entry.event);
        if !matches!(entry.event, Event::Tick {} | Event::Mark { .. }) {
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

    /// Why the journal is no longer being written, if it is not.
    pub fn lost(&self) -> Option<String> {
        self.lock().writer.as_ref().err().cloned()
    }
}
