//! Runs the simulated operators as level-triggered controllers, and paces them.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    error::{ReconcileError, Reconciled},
    json_ext::hash,
    resources::Res,
};

/// Counts the changes in all of the sandbox's clusters, and wakes whoever waits for one.
pub struct Changes {
    /// A count for each kind, and a last one for timers.
    counts: [AtomicU64; Res::COUNT + 1],
    any: watch::Sender<()>,
}

impl Changes {
    /// Records that an object of this kind has changed.
    pub fn changed(&self, res: Res) {
        self.raise(res as usize);
    }

    /// Adds one to a count, and wakes every waiter.
    fn raise(&self, index: usize) {
        self.counts[index].fetch_add(1, Ordering::SeqCst);
        self.any.send_replace(());
    }

    /// How many changes to these kinds, and ended timers, there have been.
    fn total(&self, kinds: &[Res]) -> u64 {
        let indices = kinds.iter().map(|res| *res as usize).chain([Res::COUNT]);
        indices.map(|index| self.counts[index].load(Ordering::SeqCst)).sum()
    }

    /// Waits until `done` holds, checking after each change.
    pub async fn until(&self, done: impl Fn() -> bool) {
        let mut any = self.any.subscribe();
        while !done() && any.changed().await.is_ok() {}
    }
}

/// What all of a sandbox's tasks share.
pub struct Control {
    pub changes: Arc<Changes>,
    seed: u64,
    /// While the sandbox sets itself up, nothing takes any time.
    setting_up: AtomicBool,
    deadlines: Mutex<HashMap<String, Instant>>,
    failure: watch::Sender<Option<String>>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Control {
    /// Makes the controls of a sandbox that is about to set itself up.
    pub fn new(seed: u64) -> Arc<Self> {
        let changes =
            Changes { counts: std::array::from_fn(|_| 0.into()), any: watch::Sender::new(()) };
        Arc::new(Self {
            changes: Arc::new(changes),
            seed,
            setting_up: true.into(),
            deadlines: Mutex::default(),
            failure: watch::Sender::new(None),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
    }

    /// Runs a task until it ends or the sandbox stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    /// Runs `pass` now, and again whenever one of `kinds` changes or a timer ends.
    pub fn controller<F>(
        self: &Arc<Self>,
        name: &'static str,
        kinds: &'static [Res],
        pass: impl Fn() -> F + Send + 'static,
    ) where
        F: Future<Output = Reconciled> + Send,
    {
        let control = self.clone();
        self.spawn(async move {
            loop {
                let seen = control.changes.total(kinds);
                let outcome = pass().await;
                // The pause lets a burst of changes become one pass.
                tokio::time::sleep(Duration::from_millis(if outcome.is_ok() { 10 } else { 40 }))
                    .await;
                match outcome {
                    Ok(()) => control.changes.until(|| control.changes.total(kinds) != seen).await,
                    Err(ReconcileError::Transient(why)) => tracing::debug!(name, %why),
                    Err(fatal) => {
                        return control.fail(format!("the modelled {name} failed: {fatal}"));
                    }
                }
            }
        });
    }

    /// Records why the sandbox is broken. Only the first reason is kept.
    pub fn fail(&self, why: String) {
        self.failure
            .send_if_modified(|failure| failure.is_none() && failure.replace(why).is_none());
    }

    /// Waits until the sandbox is broken, and returns why.
    pub async fn failure(&self) -> String {
        let mut failure = self.failure.subscribe();
        failure.wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    /// Whether the first install is still going on.
    pub fn setting_up(&self) -> bool {
        self.setting_up.load(Ordering::SeqCst)
    }

    /// Ends the first install. From now on, simulated work takes time.
    pub fn finish_setup(&self) {
        self.setting_up.store(false, Ordering::SeqCst);
        self.changes.raise(Res::COUNT);
    }

    /// A number under `bound` that depends only on the seed and the key.
    pub fn pick(&self, key: &str, bound: usize) -> usize {
        (hash((self.seed, key)) % bound.max(1) as u64) as usize
    }

    /// Whether the work called `key` has had its time. The first call starts it, for a number of
    /// milliseconds that the seed picks, and so is false; controllers run again when it ends.
    pub fn after(&self, key: String, millis: Range<usize>) -> bool {
        let mut deadlines = self.deadlines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(deadline) = deadlines.get(&key) {
            return *deadline <= Instant::now();
        }
        if self.setting_up() {
            deadlines.insert(key, Instant::now());
            return true;
        }
        let deadline = Instant::now()
            + Duration::from_millis((millis.start + self.pick(&key, millis.len())) as u64);
        deadlines.insert(key, deadline);
        self.wake_at(deadline);
        false
    }

    /// Runs every controller again at this time.
    fn wake_at(&self, deadline: Instant) {
        let changes = self.changes.clone();
        self.spawn(async move {
            tokio::time::sleep_until(deadline.into()).await;
            changes.raise(Res::COUNT);
        });
    }

    /// Asks for another pass shortly, for work that no change will prompt.
    pub fn retry_soon(&self) {
        let mut deadlines = self.deadlines.lock().unwrap_or_else(PoisonError::into_inner);
        let next = deadlines.entry("retry".into()).or_insert_with(Instant::now);
        if *next <= Instant::now() {
            *next = Instant::now() + Duration::from_millis(100);
            self.wake_at(*next);
        }
    }

    /// Whether `failing` has held for `millis` without a break.
    pub fn has_lasted(&self, key: String, failing: bool, millis: usize) -> bool {
        if failing && !self.setting_up() {
            return self.after(key, millis..millis);
        }
        self.deadlines.lock().unwrap_or_else(PoisonError::into_inner).remove(&key);
        false
    }

    /// Tells every task to stop.
    pub fn cancel(&self) {
        self.stopping.cancel();
        self.tasks.close();
    }

    /// Waits until every task has stopped.
    pub async fn stopped(&self) {
        self.tasks.wait().await;
    }
}
