//! What a cluster's feeds share, and their joint account of whether it can be seen.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::sync::{Notify, watch};
use tracing::{debug, trace};

use super::{Api, ApiError, Focus, Recorder, scrub_output};
use crate::{
    journal::{Access, Event},
    model::{ClusterName, KindRef, Revision, Time},
};

/// What the feeds of one cluster share.
pub struct FeedContext {
    pub cluster: ClusterName,
    pub api: Api,
    pub recorder: Recorder,
    pub focus: Focus,
    pub retry_ceiling: Duration,
    /// Told when the cluster goes out of sight.
    pub blinded: Notify,
    /// How often the store has been found restored. Revisions compare only within one epoch.
    pub store_epoch: watch::Sender<u32>,
    visibility: Mutex<Visibility>,
    /// The namespaces in which a kind is denied, for one that has a feed for each.
    denied_in: Mutex<BTreeSet<(KindRef, String)>>,
}

/// Whether a cluster can be seen, and how far the journal is known to follow it.
#[derive(Clone, Copy, Default)]
pub struct Visibility {
    /// Whether it cannot be seen just now.
    pub blind: bool,
    /// Counts every sign of trouble, so that a check can tell that it ran undisturbed.
    pub disturbances: u64,
    /// When the server last answered.
    pub heard: Option<Time>,
    /// All that had happened by then is in the journal.
    pub fresh: Option<Time>,
    /// The newest revision that is in the journal.
    pub newest: Revision,
    /// The revision of the latest mark.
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
        let visibility = Mutex::new(Visibility { blind, ..Visibility::default() });
        Self {
            cluster,
            api,
            recorder,
            focus,
            retry_ceiling,
            blinded: Notify::new(),
            store_epoch: watch::Sender::new(0),
            visibility,
            denied_in: Mutex::default(),
        }
    }

    pub fn visibility(&self) -> MutexGuard<'_, Visibility> {
        self.visibility.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Journals the access to a kind in one namespace, or in all. It stays denied while it is in any.
    pub fn set_access(&self, kind: &KindRef, namespace: &str, access: Access) {
        let mut denied_in = self.denied_in.lock().unwrap_or_else(PoisonError::into_inner);
        let place = (kind.clone(), namespace.to_owned());
        let is_denied = matches!(access, Access::Denied(_));
        if is_denied {
            denied_in.insert(place)
        } else {
            denied_in.remove(&place)
        };
        if is_denied || denied_in.iter().all(|(other, _)| other != kind) {
            let (cluster, kind) = (self.cluster.clone(), kind.clone());
            self.recorder.append(Event::Kind { cluster, kind, access });
        }
    }

    /// Notes that a change at this revision is being journalled.
    pub fn saw(&self, revision: Revision) {
        let mut visibility = self.visibility();
        visibility.newest = visibility.newest.max(revision);
    }

    /// Notes that the cluster cannot be seen. `since` is for trouble that began before it showed.
    pub fn lose_sight(&self, why: String, since: Option<Time>) {
        if self.turn_blind(&why, since) {
            debug!(cluster = %self.cluster, why = scrub_output(&why), "the cluster is out of sight");
        }
    }

    /// Notes that the cluster cannot be seen, because a request failed.
    pub fn lose_sight_after(&self, error: &ApiError) {
        if self.turn_blind(&error.to_string(), None) {
            debug!(cluster = %self.cluster, why = error.for_log(), "the cluster is out of sight");
        }
    }

    /// Counts a disturbance, and journals it if the cluster was in sight. Returns whether it was.
    fn turn_blind(&self, why: &str, since: Option<Time>) -> bool {
        let mut visibility = self.visibility();
        visibility.disturbances += 1;
        let was_in_sight = !std::mem::replace(&mut visibility.blind, true);
        if was_in_sight {
            self.recorder.append(Event::Blind {
                cluster: self.cluster.clone(),
                why: why.into(),
                since,
            });
            self.blinded.notify_one();
        }
        was_in_sight
    }

    /// Records a check that began in the state `before`, at `since`, and found every kind
    /// delivered. It counts only if nothing went wrong meanwhile.
    pub fn confirm(&self, before: Visibility, since: Time) -> bool {
        let mut visibility = self.visibility();
        let cluster = || self.cluster.clone();
        if visibility.disturbances != before.disturbances {
            return false;
        }
        if std::mem::take(&mut visibility.blind) {
            debug!(cluster = %self.cluster, "the cluster is in sight again");
            self.recorder.append(Event::Sighted { cluster: cluster() });
        }
        visibility.fresh = visibility.fresh.max(Some(since));
        self.recorder.append(Event::Fresh { cluster: cluster(), since });
        true
    }

    /// Journals that every kind is delivered up to a revision, unless the store was restored
    /// meanwhile.
    pub fn mark(&self, store_epoch: u32, revision: Revision) {
        let mut visibility = self.visibility();
        if store_epoch == *self.store_epoch.borrow() && visibility.marked < revision {
            visibility.marked = revision;
            trace!(cluster = %self.cluster, %revision, "every kind is delivered");
            self.recorder.append(Event::Mark { cluster: self.cluster.clone(), revision });
        }
    }

    /// Journals that the store contradicts what it had said, and has every feed start afresh.
    pub fn rewind(&self, store_epoch: u32) {
        let why = "its revisions went back, as they do when etcd is restored";
        self.lose_sight(why.into(), None);
        let mut visibility = self.visibility();
        let cluster = || self.cluster.clone();
        if store_epoch == *self.store_epoch.borrow() {
            debug!(cluster = %self.cluster, why, "gap in the whole cluster");
            visibility.newest = Revision::default();
            visibility.marked = Revision::default();
            let gap = Event::Gap { cluster: cluster(), kind: None, object: None, why: why.into() };
            self.recorder.append(gap);
            self.recorder.append(Event::Rewound { cluster: cluster() });
            self.store_epoch.send_replace(store_epoch + 1);
        }
    }
}
