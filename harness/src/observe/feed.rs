//! Follows one kind in one cluster: list, watch, and after a break recover what was missed.
//!
//! kube's watcher is not used because it hides bookmarks and gaps, which a history needs.

mod list;
mod progress;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use tokio::sync::{Notify, watch};

pub use self::progress::Health;
use self::progress::{Progress, key};
use super::{ApiError, context::FeedContext, discovery::Resource};
use crate::{
    journal::{Access, Change, Cluster, Event, Fields, Object},
    model::{KindRef, Revision, backoff::Backoff},
};

/// A watch from too old a revision is accepted and only then fails, within about this long.
const PROBATION: Duration = Duration::from_millis(150);

/// How long a kind may fail by itself before it is given up, so that the others can be judged.
/// The second is for one that has no place in the order of revisions, or none yet.
const PATIENCE: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(10)];

/// How often a kind whose API is down is tried.
const DOWN_RETRY: Duration = Duration::from_secs(5);

enum State {
    List,
    Watch(Resource),
    /// Nothing to do until woken.
    Idle,
    /// Given up, but tried again from time to time.
    Down,
}

pub struct Feed {
    pub kind: KindRef,
    pub progress: watch::Sender<Progress>,
    woken: Notify,
}

impl Feed {
    pub fn new(kind: KindRef, recorded: Option<&Cluster>) -> Self {
        let progress = recorded.map(|cluster| Progress::of(&kind, cluster)).unwrap_or_default();
        Self { kind, progress: watch::Sender::new(progress), woken: Notify::new() }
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
    pub fn shake(&self) {
        self.woken.notify_one();
    }

    pub async fn run(&self, cx: &FeedContext) {
        let mut backoff = Backoff::new(Duration::from_millis(50), cx.retry_ceiling);
        let mut state = State::List;
        let mut failing_since = None;
        let mut era = cx.era.subscribe();
        loop {
            let outcome = tokio::select! {
                biased;
                _ = era.changed(), if !matches!(state, State::Idle | State::Down) => Ok(State::List),
                outcome = self.advance(cx, &state) => outcome,
            };
            let error = match outcome {
                Ok(next) => {
                    state = next;
                    continue;
                }
                Err(error) => error,
            };
            if error.code() == Some(404) {
                cx.api.forget_discovery();
            }
            if matches!(state, State::Down) {
                continue;
            }
            let (health, ordered) = {
                let progress = self.progress.borrow();
                (progress.health, progress.ordered())
            };
            if health == Health::Live {
                backoff.reset();
            }
            // A restarting API server refuses everyone for a moment, until its RBAC is loaded.
            let refused = matches!(error.code(), Some(400 | 403 | 405));
            let down = matches!(error.code(), Some(404 | 500..)) && cx.api.ready().await;
            failing_since = (failing_since.filter(|_| health != Health::Live))
                .or(Some(Instant::now()))
                .filter(|_| refused || down);
            let spent = |since: Instant| since.elapsed() > PATIENCE[usize::from(!ordered)];
            if (refused && health == Health::Starting && !cx.sight().blind)
                || failing_since.is_some_and(spent)
            {
                self.progress.send_modify(|progress| progress.continuous = false);
                self.rest(cx, Access::Denied(error.to_string()));
                (state, failing_since) = (if down { State::Down } else { State::Idle }, None);
                continue;
            }
            self.set_health(Health::Broken);
            cx.lose_sight(error.to_string(), None);
            // 504 is the answer to a revision that the server has not reached.
            if matches!(error.code(), Some(404 | 410 | 504)) {
                state = State::List;
            }
            tokio::time::sleep(backoff.delay()).await;
        }
    }

    async fn advance(&self, cx: &FeedContext, state: &State) -> Result<State, ApiError> {
        match state {
            State::List => self.list(cx).await,
            State::Watch(resource) => {
                self.watch(cx, resource).await.map(|()| State::Watch(resource.clone()))
            }
            State::Idle => {
                self.woken.notified().await;
                Ok(State::List)
            }
            State::Down => {
                tokio::time::sleep(DOWN_RETRY).await;
                self.list(cx).await
            }
        }
    }

    fn set_health(&self, health: Health) {
        self.progress.send_if_modified(|now| std::mem::replace(&mut now.health, health) != health);
    }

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

    fn rest(&self, cx: &FeedContext, access: Access) {
        self.set_access(cx, access);
        self.set_health(Health::Idle);
    }

    /// Ends well when the server closes the watch.
    async fn watch(&self, cx: &FeedContext, resource: &Resource) -> Result<(), ApiError> {
        let (from, ordered) = {
            let now = self.progress.borrow();
            (now.delivered, now.ordered())
        };
        let mut events = std::pin::pin!(cx.api.watch(resource, from).await?);
        let mut probation = std::pin::pin!(tokio::time::sleep(PROBATION));
        if self.progress.borrow().health == Health::Starting {
            self.set_health(Health::Live);
        }
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                () = self.woken.notified() => {
                    return Err(ApiError::Refused { code: 410, message: format!("{} could not be listed", self.kind) });
                }

                () = &mut probation, if self.progress.borrow().health != Health::Live => {
                    self.set_health(Health::Live);
                    continue;
                }
            };
            let Some(mut event) = event.transpose()? else {
                let early = probation.deadline() > tokio::time::Instant::now();
                return if early {
                    Err(ApiError::Unreachable("the watch was closed at once".into()))
                } else {
                    Ok(())
                };
            };
            let object = event.take("object");
            let revision = Revision::parse(object.text("metadata.resourceVersion"));
            let change = match event.text("type") {
                "ADDED" => Some(Change::Added),
                "MODIFIED" => Some(Change::Modified),
                "DELETED" => Some(Change::Deleted),
                "BOOKMARK" => None,
                _ => return Err(ApiError::from_status(&object)),
            };
            if let Some((change, object)) = change.zip(resource.object(object)) {
                self.record(cx, change, object, ordered);
            }
            self.progress.send_modify(|progress| {
                progress.delivered = revision.unwrap_or(progress.delivered)
            });
        }
    }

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
