//! The trait that every signal implements. docs/background/extending.md has an example.

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

use super::Judged;
use crate::{
    journal::Header,
    model::ClusterName,
    observe::{Api, Recorder},
};

/// A source of evidence about one cluster. It journals what it reads, and a gap where it cannot read.
pub trait Signal: Send + Sync {
    /// Reads for as long as the cluster is observed. The future is dropped when that ends.
    fn follow(&self) -> BoxFuture<'_, ()>;

    /// Returns once the journal holds all that had happened when it was called. That is asked for at
    /// the end of each step, and of the run.
    fn catch_up(&self) -> BoxFuture<'_, ()> {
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

/// Makes a cluster's signal. The header has the run's rules and variables.
pub type StartSignal = fn(SignalCx, &Header) -> Box<dyn Signal>;
