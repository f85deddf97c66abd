//! Follows one kind in one cluster: list, watch, and after a break recover what was missed.
//!
//! kube's watcher is not used because it hides bookmarks and gaps, which a history needs.

mod list;
mod progress;
mod proof;
mod state;
mod watch;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Notify, watch::Sender};
use tracing::debug;

pub use self::{
    progress::Health,
    proof::{Goal, Urgency},
};
use self::{
    progress::{FeedProgress, key},
    state::{FeedState, WatchEnd},
};
use super::{ApiError, Focus, context::FeedContext, discovery::Resource};
use crate::{
    journal::{Access, Change, Cluster, Fields, Object, PartialKind},
    model::{Json, KindRef, backoff::Backoff, kinds},
};

/// How long a watch must last to count as working. One from too old a revision is accepted, and
/// only then fails.
const WATCH_PROBATION: Duration = Duration::from_millis(150);

/// A server that takes this long over the least request, or a watch that lags by this long, is taken
/// to have gone silent.
pub const SILENCE: Duration = Duration::from_secs(8);

/// How far an API server's watch cache is taken to be behind etcd at most, where no bookmark says.
const CACHE_LAG: Duration = Duration::from_secs(2);

/// How long a kind may fail by itself before it is given up, so that the others can be judged.
const ORDERED_KIND_TIMEOUT: Duration = Duration::from_secs(60);

/// The same for a kind that has no place in the order of revisions, or none yet.
const UNORDERED_KIND_TIMEOUT: Duration = Duration::from_secs(10);

/// How often a kind whose API is down is tried.
const DOWN_RETRY: Duration = Duration::from_secs(5);

/// How long the server gets to reload a CRD, before the cluster counts as out of sight.
const RELOAD_GRACE: Duration = Duration::from_secs(10);

/// The change that a watch event tells of. A bookmark tells of none, and anything else is an error.
pub fn change_of(event: &Json, object: &Json) -> Result<Option<Change>, ApiError> {
    match event.text("type") {
        "ADDED" => Ok(Some(Change::Added)),
        "MODIFIED" => Ok(Some(Change::Modified)),
        "DELETED" => Ok(Some(Change::Deleted)),
        "BOOKMARK" => Ok(None),
        _ => Err(ApiError::from_status(object)),
    }
}

/// Journals the changes to one kind in one cluster.
pub struct Feed {
    pub kind: KindRef,
    /// The one namespace that it follows, unless this is empty.
    namespace: String,
    metadata_only: bool,
    pub progress: Sender<FeedProgress>,
    woken: Notify,
    refresh: Notify,
}

impl Feed {
    /// Makes the feeds for a kind, or for the part of it that is wanted. They carry on from what the
    /// journal holds of the cluster.
    pub fn for_kind(
        kind: &KindRef,
        part: Option<&PartialKind>,
        recorded: Option<&Cluster>,
    ) -> Vec<Self> {
        let namespaces = part.and_then(|part| part.namespaces.clone());
        let feed = |namespace: String| {
            let progress = recorded.map(|cluster| FeedProgress::of(kind, &namespace, cluster));
            Self {
                kind: kind.clone(),
                namespace,
                metadata_only: part.is_some_and(|part| part.metadata_only),
                progress: Sender::new(progress.unwrap_or_default()),
                woken: Notify::new(),
                refresh: Notify::new(),
            }
        };
        namespaces.unwrap_or([String::new()].into()).into_iter().map(feed).collect()
    }

    /// Has it look again at a kind that was not served.
    pub fn wake(&self) {
        self.progress.send_if_modified(|progress| {
            let asleep = progress.unserved();
            if asleep {
                progress.health = Health::Starting;
                self.woken.notify_one();
            }
            asleep
        });
    }

    /// Lists a custom kind again, unless it is one of the platform's, and returns once it has.
    pub async fn refresh(&self) {
        let mut progress = self.progress.subscribe();
        let wanted = |resource: &Resource| {
            resource.may_be_custom() && !kinds::RECORDED.contains(&resource.kind)
        };
        let lists = progress.borrow().lists;
        if progress.borrow().resource.as_ref().is_some_and(wanted) {
            self.refresh.notify_one();
            progress.wait_for(|now| now.lists > lists || now.health != Health::Live).await.ok();
        }
    }

    /// Follows the kind for ever, retrying after each failure.
    pub async fn run(&self, cx: &FeedContext) {
        let mut backoff = Backoff::new(Duration::from_millis(50), cx.retry_ceiling);
        let mut state = FeedState::List;
        let mut failing_since = None;
        let mut reloading_since: Option<Instant> = None;
        let mut store_epoch = cx.store_epoch.subscribe();
        loop {
            let outcome = tokio::select! {
                biased;
                _ = store_epoch.changed(), if !matches!(state, FeedState::Idle | FeedState::Down) => {
                    debug!(cluster = %cx.cluster, kind = %self.kind, "listing again, as the store was restored");
                    Ok(FeedState::List)
                }
                outcome = self.advance(cx, &state) => outcome,
            };
            let error = match outcome {
                Ok(next) => {
                    if matches!((&state, &next), (FeedState::Watch(_), FeedState::List)) {
                        reloading_since = Some(Instant::now());
                    }
                    state = next;
                    continue;
                }
                Err(error) => error,
            };
            if error.code() == Some(404) {
                cx.api.forget_discovery();
            }
            if matches!(state, FeedState::Down) {
                continue;
            }
            // While it reloads a CRD, the server turns the kind away, and the list recovers the rest.
            let reloading = reloading_since.is_some_and(|since| since.elapsed() < RELOAD_GRACE);
            if reloading && matches!(error.code(), Some(404 | 410 | 429 | 504)) {
                debug!(cluster = %cx.cluster, kind = %self.kind, why = error.for_log(), "listing again, as its CRD is being reloaded");
                state = FeedState::List;
                tokio::time::sleep(WATCH_PROBATION).await;
                continue;
            }
            let health = self.progress.borrow().health;
            let ordered = self.progress.borrow().ordered();
            if health == Health::Live {
                backoff.reset();
            }
            // A restarting API server refuses everyone for a moment, until its RBAC is loaded.
            let refused = matches!(error.code(), Some(400 | 403 | 405));
            let down = matches!(error.code(), Some(404 | 500..)) && cx.api.ready().await;
            failing_since = (failing_since.filter(|_| health != Health::Live))
                .or(Some(Instant::now()))
                .filter(|_| refused || down);
            let timeout = if ordered { ORDERED_KIND_TIMEOUT } else { UNORDERED_KIND_TIMEOUT };
            let spent = |since: Instant| since.elapsed() > timeout;
            if (refused && health == Health::Starting && !cx.visibility().blind)
                || failing_since.is_some_and(spent)
            {
                self.progress.send_modify(|progress| progress.continuous = false);
                self.go_idle(cx, Access::Denied(error.to_string()));
                debug!(cluster = %cx.cluster, kind = %self.kind, error = error.for_log(), will_retry = down, "a kind is given up");
                state = if down { FeedState::Down } else { FeedState::Idle };
                failing_since = None;
                continue;
            }
            self.set_health(Health::Broken);
            cx.lose_sight_after(&error);
            // 504 is the answer to a revision that the server has not reached.
            if matches!(error.code(), Some(404 | 410 | 504)) {
                debug!(cluster = %cx.cluster, kind = %self.kind, why = error.for_log(), "listing again");
                state = FeedState::List;
            }
            tokio::time::sleep(backoff.delay()).await;
        }
    }

    /// Does the work of one state, and returns the next.
    async fn advance(&self, cx: &FeedContext, state: &FeedState) -> Result<FeedState, ApiError> {
        match state {
            // A list's future is large, and the feed's task would hold room for it while it only watches.
            FeedState::List => Box::pin(self.list(cx)).await,
            FeedState::Watch(resource) => {
                let end = self.watch(cx, resource).await;
                debug!(
                    cluster = %cx.cluster,
                    kind = %self.kind,
                    delivered = %self.progress.borrow().delivered,
                    why = end.as_ref().map_or_else(ApiError::for_log, |end| format!("{end:?}")),
                    "watch ended"
                );
                if matches!(end, Err(_) | Ok(WatchEnd::Closed | WatchEnd::Overran)) {
                    self.progress.send_modify(|progress| {
                        progress.breaks += 1;
                        // An error puts the cluster out of sight by itself.
                        progress.heard = progress.heard.filter(|_| end.is_ok());
                    });
                }
                Ok(match end? {
                    WatchEnd::Refreshed => FeedState::List,
                    // A change to a CRD ends the watches of its kind before their time.
                    WatchEnd::Closed if resource.may_be_custom() => FeedState::List,
                    WatchEnd::Closed | WatchEnd::Expired | WatchEnd::Overran => {
                        FeedState::Watch(resource.clone())
                    }
                })
            }
            FeedState::Idle => {
                self.woken.notified().await;
                Ok(FeedState::List)
            }
            FeedState::Down => {
                tokio::time::sleep(DOWN_RETRY).await;
                Box::pin(self.list(cx)).await
            }
        }
    }

    fn set_health(&self, health: Health) {
        self.progress.send_if_modified(|now| std::mem::replace(&mut now.health, health) != health);
    }

    /// Journals the access to the kind, if it has changed.
    fn set_access(&self, cx: &FeedContext, access: Access) {
        if self.progress.send_if_modified(|progress| {
            progress.access.replace(access.clone()).as_ref() != Some(&access)
        }) {
            cx.set_access(&self.kind, &self.namespace, access);
        }
    }

    /// Stops following the kind, for the reason that `access` gives.
    fn go_idle(&self, cx: &FeedContext, access: Access) {
        self.set_access(cx, access);
        self.set_health(Health::Idle);
    }

    /// Notes one change, and journals it if the focus admits its object.
    fn record(&self, cx: &FeedContext, change: Change, object: Arc<Object>, ordered: bool) {
        let object = if cx.focus.admits(&object) {
            // First, so that a wait which this entry ends finds its revision.
            if ordered {
                cx.saw(object.revision().unwrap_or_default());
            }
            // Two versions of one object must be alike in this, or a finding would show it as a change.
            let may_prune = {
                let now = self.progress.borrow();
                let is_worth_it = now.is_large() || cx.recorder.has_pruned();
                now.known.get(&key(&*object)).map_or(is_worth_it, |old| old.is_pruned())
            };
            cx.recorder.append_change(&cx.cluster, change, object, may_prune)
        } else {
            Focus::stub(&object).unwrap_or(object)
        };
        self.progress.send_modify(|progress| {
            match change {
                Change::Deleted => progress.known.remove(&key(&*object)),
                _ => progress.known.insert(key(&*object), object),
            };
        });
    }
}
