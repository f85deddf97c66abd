//! Follows one kind in one cluster: list, watch, and after a break recover what was missed.
//!
//! kube's watcher is not used because it hides bookmarks and gaps, which a history needs.

mod list;
mod progress;
mod state;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use tokio::sync::{Notify, watch};
use tracing::debug;

pub use self::progress::Health;
use self::{
    progress::{FeedProgress, key},
    state::FeedState,
};
use super::{ApiError, api::WATCH_SECONDS, context::FeedContext, discovery::Resource};
use crate::{
    journal::{Access, Change, Cluster, Event, Fields, Object},
    model::{Json, KindRef, Revision, backoff::Backoff, kinds},
};

/// How long a watch must last to count as working. One from too old a revision is accepted, and
/// only then fails.
const WATCH_PROBATION: Duration = Duration::from_millis(150);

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
    pub progress: watch::Sender<FeedProgress>,
    woken: Notify,
    refresh: Notify,
}

impl Feed {
    /// Makes a feed that carries on from what the journal holds of the cluster.
    pub fn new(kind: KindRef, recorded: Option<&Cluster>) -> Self {
        let progress = recorded.map(|cluster| FeedProgress::of(&kind, cluster)).unwrap_or_default();
        Self {
            kind,
            progress: watch::Sender::new(progress),
            woken: Notify::new(),
            refresh: Notify::new(),
        }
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

    /// Has it list again, because a list failed although its watch has not.
    pub fn relist(&self) {
        self.woken.notify_one();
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
            FeedState::List => self.list(cx).await,
            FeedState::Watch(resource) => {
                let began = Instant::now();
                let outcome = self.watch(cx, resource).await;
                debug!(
                    cluster = %cx.cluster,
                    kind = %self.kind,
                    delivered = %self.progress.borrow().delivered,
                    why = outcome.as_ref().map_or_else(ApiError::for_log, |()| "it was closed".into()),
                    "watch ended"
                );
                // A change to a CRD ends the watches of its kind before their time.
                let early = began.elapsed().as_secs() + 1 < WATCH_SECONDS;
                let reloaded = early && resource.may_be_custom();
                outcome.map(|()| {
                    if reloaded { FeedState::List } else { FeedState::Watch(resource.clone()) }
                })
            }
            FeedState::Idle => {
                self.woken.notified().await;
                Ok(FeedState::List)
            }
            FeedState::Down => {
                tokio::time::sleep(DOWN_RETRY).await;
                self.list(cx).await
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
            cx.recorder.append(Event::Kind {
                cluster: cx.cluster.clone(),
                kind: self.kind.clone(),
                access,
            });
        }
    }

    /// Stops following the kind, for the reason that `access` gives.
    fn go_idle(&self, cx: &FeedContext, access: Access) {
        self.set_access(cx, access);
        self.set_health(Health::Idle);
    }

    /// Journals the events of one watch. It succeeds when the server closes the watch.
    async fn watch(&self, cx: &FeedContext, resource: &Resource) -> Result<(), ApiError> {
        let from = self.progress.borrow().delivered;
        let ordered = self.progress.borrow().ordered();
        debug!(cluster = %cx.cluster, kind = %self.kind, %from, "watch starting");
        let mut events = std::pin::pin!(cx.api.watch(resource, from).await?);
        let mut probation = std::pin::pin!(tokio::time::sleep(WATCH_PROBATION));
        if self.progress.borrow().health == Health::Starting {
            self.set_health(Health::Live);
        }
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                () = self.refresh.notified() => return Ok(()),
                () = self.woken.notified() => {
                    debug!(cluster = %cx.cluster, kind = %self.kind, "a list failed, so its watch is dropped");
                    return Err(ApiError::Refused { code: 410, message: format!("{} could not be listed", self.kind) });
                }

                () = &mut probation, if self.progress.borrow().health != Health::Live => {
                    self.set_health(Health::Live);
                    continue;
                }
            };
            let Some(mut event) = event.transpose()? else {
                let early = probation.deadline() > tokio::time::Instant::now();
                if early && !resource.may_be_custom() {
                    return Err(ApiError::Unreachable("the watch was closed at once".into()));
                }
                // So that a server which closes every watch is not asked without a pause.
                probation.await;
                return Ok(());
            };
            let object = event.take("object");
            let revision = Revision::parse(object.text("metadata.resourceVersion"));
            let change = change_of(&event, &object)?;
            if let Some((change, object)) = change.zip(resource.object(object)) {
                self.record(cx, change, object, ordered);
            }
            self.progress.send_modify(|progress| {
                progress.delivered = revision.unwrap_or(progress.delivered)
            });
        }
    }

    /// Notes one change, and journals it if the focus admits its object.
    fn record(&self, cx: &FeedContext, change: Change, object: Arc<Object>, ordered: bool) {
        if cx.focus.admits(&object) {
            // First, so that a wait which this entry ends finds its revision.
            if ordered {
                cx.saw(object.revision().unwrap_or_default());
            }
            cx.recorder.append(Event::Object {
                cluster: cx.cluster.clone(),
                change,
                object: object.clone(),
            });
        }
        self.progress.send_modify(|progress| {
            match change {
                Change::Deleted => progress.known.remove(&key(&*object)),
                _ => progress.known.insert(key(&*object), object),
            };
        });
    }
}
