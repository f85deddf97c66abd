//! Follows one kind in one cluster: list, watch, and after a break recover what was missed.
//!
//! kube's watcher is not used because it hides bookmarks and gaps, which a history needs.

mod progress;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::sync::{Notify, watch};

pub use self::progress::Health;
use self::progress::{Progress, key};
use super::{ApiError, discovery::Resource, link::Link, recover::Missed};
use crate::{
    journal::{Access, Change, Cluster, Event, Fields, Object},
    model::{KindRef, Revision, backoff::Backoff, kinds},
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

    pub async fn run(&self, link: &Link) {
        let mut backoff = Backoff::new(Duration::from_millis(50), link.retry_ceiling);
        let (mut state, mut failing_since, mut era) = (State::List, None, link.era.subscribe());
        loop {
            let outcome = tokio::select! {
                biased;
                _ = era.changed(), if !matches!(state, State::Idle | State::Down) => Ok(State::List),
                outcome = self.advance(link, &state) => outcome,
            };
            let error = match outcome {
                Ok(next) => {
                    state = next;
                    continue;
                }
                Err(error) => error,
            };
            if error.code() == Some(404) {
                link.api.forget_discovery();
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
            let down = matches!(error.code(), Some(404 | 500..)) && link.api.ready().await;
            failing_since = (failing_since.filter(|_| health != Health::Live))
                .or(Some(Instant::now()))
                .filter(|_| refused || down);
            let spent = |since: Instant| since.elapsed() > PATIENCE[usize::from(!ordered)];
            if (refused && health == Health::Starting && !link.sight().blind)
                || failing_since.is_some_and(spent)
            {
                self.progress.send_modify(|progress| progress.continuous = false);
                self.rest(link, Access::Denied(error.to_string()));
                (state, failing_since) = (if down { State::Down } else { State::Idle }, None);
                continue;
            }
            self.set_health(Health::Broken);
            link.lose_sight(error.to_string(), None);
            // 504 is the answer to a revision that the server has not reached.
            if matches!(error.code(), Some(404 | 410 | 504)) {
                state = State::List;
            }
            tokio::time::sleep(backoff.delay()).await;
        }
    }

    async fn advance(&self, link: &Link, state: &State) -> Result<State, ApiError> {
        match state {
            State::List => self.list(link).await,
            State::Watch(resource) => {
                self.watch(link, resource).await.map(|()| State::Watch(resource.clone()))
            }
            State::Idle => {
                self.woken.notified().await;
                Ok(State::List)
            }
            State::Down => {
                tokio::time::sleep(DOWN_RETRY).await;
                self.list(link).await
            }
        }
    }

    fn set_health(&self, health: Health) {
        self.progress.send_if_modified(|now| std::mem::replace(&mut now.health, health) != health);
    }

    fn set_access(&self, link: &Link, access: Access) {
        if self.progress.send_if_modified(|progress| {
            progress.access.replace(access.clone()).as_ref() != Some(&access)
        }) {
            link.recorder.append(Event::Kind {
                cluster: link.cluster.clone(),
                kind: self.kind.clone(),
                access,
            });
        }
    }

    fn rest(&self, link: &Link, access: Access) {
        self.set_access(link, access);
        self.set_health(Health::Idle);
    }

    async fn list(&self, link: &Link) -> Result<State, ApiError> {
        let era = *link.era.borrow();
        let Some(resource) = link.api.resource(&self.kind).await? else {
            if self.progress.borrow().known.is_empty() {
                // Whatever it comes to hold will be new, and so have a history.
                self.progress
                    .send_modify(|progress| (progress.continuous, progress.era) = (true, era));
                self.rest(link, Access::NotServed);
                return Ok(State::Idle);
            }
            // Discovery is incomplete just after a restart. A CRD that is really being removed
            // loses its objects first.
            return Err(ApiError::Refused {
                code: 404,
                message: format!("{} is no longer served", self.kind),
            });
        };
        let access = self.progress.borrow().access.clone();
        let access = access.filter(|access| matches!(access, Access::Watched | Access::Unordered));
        let access = match access {
            Some(access) => access,
            None => storage(link, &resource).await?,
        };
        let listing = link.api.pages(&resource, "", &[], false).await?;
        let objects: Vec<_> =
            listing.items.into_iter().filter_map(|item| resource.object(item)).collect();
        let changes = self.recover(link, &resource, era, objects, listing.revision).await?;
        // Rules must not take up a kind again while they hold what was last seen of it.
        let returning = matches!(self.progress.borrow().access, Some(Access::Denied(_)));
        if !returning {
            self.set_access(link, access.clone());
        }
        let ordered = access == Access::Watched;
        changes.into_iter().for_each(|(change, object)| self.record(link, change, object, ordered));
        self.set_access(link, access);
        self.progress.send_modify(|progress| {
            (progress.resource, progress.delivered) = (Some(resource.clone()), listing.revision);
            (progress.continuous, progress.era) = (true, era);
            if progress.health == Health::Idle {
                progress.health = Health::Starting;
            }
        });
        Ok(State::Watch(resource))
    }

    /// The changes that lead from what is known to what is listed.
    async fn recover(
        &self,
        link: &Link,
        resource: &Resource,
        era: u32,
        listed: Vec<Arc<Object>>,
        listed_at: Revision,
    ) -> Result<Vec<(Change, Arc<Object>)>, ApiError> {
        let (known, seen_until, continuous, ordered) = {
            let now = self.progress.borrow();
            (now.known.clone(), now.delivered, now.continuous && now.era == era, now.ordered())
        };
        let went_back = listed_at < seen_until
            || listed.iter().any(|object| {
                known.get(&key(&**object)).is_some_and(|old| object.revision() < old.revision())
            });
        if went_back && continuous && ordered {
            link.rewind(era);
            return Err(ApiError::Refused { code: 410, message: "its store was restored".into() });
        }
        let listed: BTreeMap<_, _> =
            listed.into_iter().map(|object| (key(&*object), object)).collect();
        let mut tasks = Vec::new();
        for key in known.keys().chain(listed.keys()).collect::<BTreeSet<_>>() {
            let (last_seen, current) = (known.get(key).cloned(), listed.get(key).cloned());
            let identity = |object: &Arc<Object>| (object.uid().to_owned(), object.revision());
            let changed = last_seen.as_ref().map(identity) != current.as_ref().map(identity);
            let Some(object) = current.clone().or(last_seen.clone()).filter(|_| changed) else {
                continue;
            };
            let missed =
                Missed { api: &link.api, resource, last_seen, seen_until, current, listed_at };
            tasks.push(async move {
                let recovered = match () {
                    () if !continuous || !link.focus.admits(&object) => {
                        return Ok((object, missed.give_up("").changes, None));
                    }
                    () if went_back => missed.give_up("the store's revisions went back"),
                    () => missed.recover().await?,
                };
                Ok::<_, ApiError>((object, recovered.changes, recovered.lost))
            });
        }
        let results: Vec<_> = futures::stream::iter(tasks).buffered(8).try_collect().await?;
        let mut all = Vec::new();
        for (object, changes, lost) in results {
            if let Some(why) = lost {
                let object = object.reference(&link.cluster);
                let why =
                    format!("changes to {object} were missed and could not be recovered: {why}");
                let (cluster, kind) = (link.cluster.clone(), Some(resource.kind.clone()));
                link.recorder.append(Event::Gap { cluster, kind, object: Some(object), why });
            }
            all.extend(changes);
        }
        Ok(all)
    }

    /// Ends well when the server closes the watch.
    async fn watch(&self, link: &Link, resource: &Resource) -> Result<(), ApiError> {
        let (from, ordered) = {
            let now = self.progress.borrow();
            (now.delivered, now.ordered())
        };
        let mut events = std::pin::pin!(link.api.watch(resource, from).await?);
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
            let object = event.get_mut("object").map(Value::take).unwrap_or_default();
            let revision = Revision::parse(object.text("metadata.resourceVersion"));
            let change = match event.text("type") {
                "ADDED" => Some(Change::Added),
                "MODIFIED" => Some(Change::Modified),
                "DELETED" => Some(Change::Deleted),
                "BOOKMARK" => None,
                _ => return Err(ApiError::from_status(&object)),
            };
            if let Some((change, object)) = change.zip(resource.object(object)) {
                self.record(link, change, object, ordered);
            }
            self.progress.send_modify(|progress| {
                progress.delivered = revision.unwrap_or(progress.delivered)
            });
        }
    }

    fn record(&self, link: &Link, change: Change, object: Arc<Object>, ordered: bool) {
        if link.focus.admits(&object) {
            link.recorder.append(Event::Object {
                cluster: link.cluster.clone(),
                change,
                object: object.clone(),
            });
            if ordered {
                link.saw(object.revision().unwrap_or_default());
            }
        }
        self.progress.send_modify(|progress| {
            match change {
                Change::Deleted => progress.known.remove(&key(&*object)),
                _ => progress.known.insert(key(&*object), object),
            };
        });
    }
}

/// A kind shares the main store if its revision falls between two readings of that store's.
async fn storage(link: &Link, resource: &Resource) -> Result<Access, ApiError> {
    if kinds::RECORDED.contains(&resource.kind) {
        return Ok(Access::Watched);
    }
    let Some(nodes) = link.api.resource(&(&kinds::NODE).into()).await? else {
        return Ok(Access::Unordered);
    };
    let first = link.api.revision(&nodes).await;
    let own = link.api.revision(resource).await?;
    match link.api.revision(&nodes).await.and_then(|last| Ok(first?..=last)) {
        Ok(readings) if readings.contains(&own) => Ok(Access::Watched),
        Err(error) if error.passing() => Err(error),
        _ => Ok(Access::Unordered),
    }
}
