//! The trait that every signal implements. docs/background/extending.md has an example.

use std::{collections::BTreeMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

use super::Judged;
use crate::{
    journal::{Access, Change, Event, Header, Object, World},
    model::{ClusterName, GroupKind},
    observe::{Api, Recorder},
};

/// A source of evidence about one cluster. It journals what it reads, and a gap where it cannot read.
pub trait Signal: Send + Sync {
    /// Reads for as long as the cluster is observed. The future is dropped when that ends.
    fn follow(&self) -> BoxFuture<'_, ()>;

    /// Takes the state from which it measures change. It is called once the clusters have been read,
    /// before a step or the user is told to go ahead.
    fn note_baseline(&self) {}

    /// Returns once the journal holds all that had happened when it was called. That is asked for at
    /// the end of each step, and of the run.
    fn catch_up(&self) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }

    /// Journals what only preflight reads, since that is too dear to follow all the time.
    fn before_minor_upgrade(&self) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }

    /// Journals whatever is still open, as the run ends.
    fn finish(&self) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }
}

/// What a signal is given to read one cluster with.
#[derive(Clone)]
pub struct SignalCx {
    pub cluster: ClusterName,
    pub api: Api,
    pub recorder: Recorder,
    pub judged: watch::Receiver<Judged>,
}

impl SignalCx {
    /// Returns once the cluster's first lists are in the journal.
    pub async fn baselined(&self) {
        let is_read = |world: &World| world.cluster(&self.cluster).is_some_and(|one| one.baselined);
        self.recorder.until(is_read).await;
    }

    /// Journals the access to one of uplevel's own kinds, unless that is known.
    pub fn set_access(&self, kind: &GroupKind, access: Access) {
        let (cluster, kind) = (self.cluster.clone(), kind.into());
        let world = self.recorder.world();
        if world.cluster(&cluster).and_then(|one| one.access(&kind)) != Some(&access) {
            self.recorder.append(Event::Kind { cluster, kind, access });
        }
    }

    /// Journals a change to an object of such a kind.
    pub fn record(&self, change: Change, object: Arc<Object>) {
        self.recorder.append(Event::Object { cluster: self.cluster.clone(), change, object });
    }

    /// Journals how these objects differ from those of their kind that `covers` picks.
    pub fn replace(
        &self,
        kind: &GroupKind,
        covers: impl Fn(&Object) -> bool,
        objects: Vec<Arc<Object>>,
    ) {
        let world = self.recorder.world();
        let held = world.cluster(&self.cluster).into_iter().flat_map(|one| one.list(kind));
        let mut gone: BTreeMap<_, _> =
            held.filter(|one| covers(one)).map(|one| (one.reference(&self.cluster), one)).collect();
        for object in objects {
            match gone.remove(&object.reference(&self.cluster)) {
                None => self.record(Change::Added, object),
                Some(old) if old.json() != object.json() => self.record(Change::Modified, object),
                Some(_) => {}
            }
        }
        gone.into_values().for_each(|object| self.record(Change::Deleted, object.clone()));
    }
}

/// Makes a cluster's signal. The header has the run's rules and variables.
pub type StartSignal = fn(SignalCx, &Header) -> Box<dyn Signal>;
