//! What a cluster's feeds share, and their joint account of whether it can be seen.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::sync::{Notify, watch};

use super::{Api, Focus, Recorder};
use crate::{
    journal::Event,
    model::{ClusterName, Revision, Time},
};

pub struct FeedContext {
    pub cluster: ClusterName,
    pub api: Api,
    pub recorder: Recorder,
    pub focus: Focus,
    pub retry_ceiling: Duration,
    /// Told when the cluster goes out of sight.
    pub blinded: Notify,
    /// How often the store has been found restored.
    pub era: watch::Sender<u32>,
    sight: Mutex<Sight>,
}

#[derive(Clone, Copy, Default)]
pub struct Sight {
    pub blind: bool,
    /// Counts every sign of trouble, so that a check can tell that it ran undisturbed.
    pub upsets: u64,
    /// When the server last answered.
    pub heard: Option<Time>,
    /// All that had happened by then is in the journal.
    pub fresh: Option<Time>,
    pub newest: Revision,
    pub marked: Revision,
}

impl FeedContext {
    pub fn new(
        cluster: ClusterName,
        api: Api,
        recorder: Recorder,
        focus: Focus,
        retry_ceiling: Duration,
    ) -> Self {
        let blind = recorder.world().cluster(&cluster).is_some_and(|known| known.blind.is_some());
        let sight = Mutex::new(Sight { blind, ..Sight::default() });
        let (blinded, era) = Default::default();
        Self { cluster, api, recorder, focus, retry_ceiling, blinded, era, sight }
    }

    pub fn sight(&self) -> MutexGuard<'_, Sight> {
        self.sight.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn saw(&self, revision: Revision) {
        let mut sight = self.sight();
        sight.newest = sight.newest.max(revision);
    }

    /// `since` is for trouble that began before it showed.
    pub fn lose_sight(&self, why: String, since: Option<Time>) {
        let mut sight = self.sight();
        sight.upsets += 1;
        if !std::mem::replace(&mut sight.blind, true) {
            self.recorder.append(Event::Blind { cluster: self.cluster.clone(), why, since });
            self.blinded.notify_one();
        }
    }

    /// Records a check that began in the state `before`, at `since`, and found every kind
    /// delivered. It counts only if nothing went wrong meanwhile.
    pub fn confirm(&self, before: Sight, since: Time) -> bool {
        let mut sight = self.sight();
        let cluster = || self.cluster.clone();
        if sight.upsets != before.upsets {
            return false;
        }
        if std::mem::take(&mut sight.blind) {
            self.recorder.append(Event::Sighted { cluster: cluster() });
        }
        sight.fresh = sight.fresh.max(Some(since));
        self.recorder.append(Event::Fresh { cluster: cluster(), since });
        true
    }

    pub fn mark(&self, era: u32, revision: Revision) {
        let mut sight = self.sight();
        if era == *self.era.borrow() && sight.marked < revision {
            sight.marked = revision;
            self.recorder.append(Event::Mark { cluster: self.cluster.clone(), revision });
        }
    }

    /// The store was found to contradict what it had said in this era. Every feed starts afresh.
    pub fn rewind(&self, era: u32) {
        let why = "its revisions went back, as they do when etcd is restored";
        self.lose_sight(why.into(), None);
        let mut sight = self.sight();
        let cluster = || self.cluster.clone();
        if era == *self.era.borrow() {
            (sight.newest, sight.marked) = Default::default();
            let gap = Event::Gap { cluster: cluster(), kind: None, object: None, why: why.into() };
            self.recorder.append(gap);
            self.recorder.append(Event::Rewound { cluster: cluster() });
            self.era.send_replace(era + 1);
        }
    }
}
