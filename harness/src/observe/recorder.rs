//! The only way by which a live run adds to its journal.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, mpsc},
    time::Instant,
};

use chrono::SubsecRound;
use tokio::sync::watch;

use super::prune::{has_bulk, unseen_bulk};
use crate::{
    journal::{Change, Departed, Ending, Entry, Event, Object, World, Writer},
    model::{ClusterName, Time, json::Omissions},
    rules::Footprint,
};

/// Stamps each event, writes it down, and passes it on to be judged. It also keeps the latest
/// state, for waits, which cannot afford to stay behind the marks.
#[derive(Clone)]
pub struct Recorder {
    state: Arc<Mutex<RecorderState>>,
    changed: watch::Sender<()>,
    /// The same, but not for a change to an object.
    status_changed: watch::Sender<()>,
    bulk: Arc<OnceLock<LazyBulk>>,
    freshness_wanted: watch::Sender<Option<Time>>,
}

/// The fields that nothing in this run reads. They take long to work out, and a small cluster has no need.
type LazyBulk = LazyLock<Omissions, Box<dyn FnOnce() -> Omissions + Send>>;

/// What a [`Recorder`] and its clones share.
struct RecorderState {
    clock: Clock,
    writer: Result<Writer, WriteError>,
    world: World,
    departed: Departed,
    /// Each is told of the changes to one cluster's objects.
    changed_in: HashMap<ClusterName, watch::Sender<()>>,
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
            changed_in: HashMap::new(),
            judge: Some(judge),
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            changed: watch::Sender::default(),
            status_changed: watch::Sender::default(),
            bulk: Arc::default(),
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
    pub fn append(&self, event: Event) {
        self.append_then(event, |_| {});
    }

    /// Has [`Self::append_change`] keep in memory only as much of an object as these fields need.
    pub fn keep_only(&self, seen: impl FnOnce() -> Footprint + Send + 'static) {
        self.bulk.get_or_init(|| LazyLock::new(Box::new(|| unseen_bulk(&seen()))));
    }

    /// Whether some kind has been large enough for [`Self::append_change`] to prune it.
    pub fn has_pruned(&self) -> bool {
        self.bulk.get().is_some_and(|bulk| LazyLock::get(bulk).is_some())
    }

    /// Records a change, and returns the object as it is held from here on. The journal has it whole.
    pub fn append_change(
        &self,
        cluster: &ClusterName,
        change: Change,
        object: Arc<Object>,
        may_prune: bool,
    ) -> Arc<Object> {
        let bulk = self.bulk.get().filter(|_| may_prune && has_bulk(object.kind()));
        let held = bulk.map_or_else(|| object.clone(), |bulk| object.pruned(bulk).into());
        self.append_then(Event::Object { cluster: cluster.clone(), change, object }, |event| {
            if let Event::Object { object, .. } = event {
                *object = held.clone();
            }
        });
        held
    }

    /// Records an event, which `written` may change once it is in the journal.
    fn append_then(&self, mut event: Event, written: impl FnOnce(&mut Event)) {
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
        let mut entry = Entry { at: state.clock.now(), event };
        if let Ok(writer) = &mut state.writer
            && let Err(error) = writer.append(&entry)
        {
            state.writer = Err(WriteError(error));
        }
        written(&mut entry.event);
        let replaced = state.world.apply(&entry.event);
        state.departed.note(&entry.event, replaced.as_deref());
        match &entry.event {
            Event::Tick {} | Event::Mark { .. } | Event::Fresh { .. } => {}
            Event::Object { cluster, .. } => {
                if let Some(sender) = state.changed_in.get(cluster) {
                    sender.send_replace(());
                }
                self.changed.send_replace(());
            }
            Event::Backend(_) => self.changed.send_replace(()),
            _ => {
                self.status_changed.send_replace(());
                self.changed.send_replace(());
            }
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

    /// A receiver that is told whenever one of a cluster's objects has changed.
    pub fn changes_in(&self, cluster: &ClusterName) -> watch::Receiver<()> {
        self.lock().changed_in.entry(cluster.clone()).or_default().subscribe()
    }

    /// Returns once the clusters' status, such as whether they can be seen, passes a test. A change to
    /// an object does not have it tried again.
    pub async fn until(&self, test: impl Fn(&World) -> bool) {
        let mut changes = self.status_changed.subscribe();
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
