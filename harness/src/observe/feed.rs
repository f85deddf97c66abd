//! Follows one kind in one cluster: list, watch, and after a break recover what was missed.
//!
//! kube's watcher is not used because it hides bookmarks and gaps, which a history needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use super::{ApiError, discovery::Resource, observer::Link, recover::Missed};
use crate::{
    journal::{Access, Change, Event, Fields, Object},
    model::{KindRef, Revision, backoff::Backoff, kinds},
};

/// A watch from too old a revision is accepted and only then fails, within about this long.
const PROBATION: Duration = Duration::from_millis(150);

/// A kind that could be read is given up once it has been refused for this long.
const REFUSAL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Starting,
    Live,
    /// There is nothing to follow: the kind is not served, or may not be read.
    Idle,
    Broken(String),
}

#[derive(Default)]
pub struct Progress {
    pub health: Health,
    pub resource: Option<Resource>,
    access: Option<Access>,
    /// Everything up to this revision is in the journal.
    pub delivered: Revision,
    /// Every object, whether or not the focus admits it, by namespace and name.
    known: BTreeMap<(String, String), Arc<Object>>,
}

impl Progress {
    pub fn ordered(&self) -> bool {
        self.access == Some(Access::Watched)
    }

    pub fn unserved(&self) -> bool {
        self.health == Health::Idle && self.access == Some(Access::NotServed)
    }

    pub fn agrees_with(&self, listed: &[Value]) -> bool {
        self.known.len() == listed.len()
            && listed.iter().all(|item| {
                let key = (
                    item.text("metadata.namespace").to_owned(),
                    item.text("metadata.name").to_owned(),
                );
                let version = "metadata.resourceVersion";
                self.known.get(&key).is_some_and(|known| known.at(version) == item.at(version))
            })
    }
}

fn key(object: &Object) -> (String, String) {
    (object.namespace().to_owned(), object.name().to_owned())
}

enum State {
    List,
    Watch(Resource),
    /// Nothing to do until asked to look again.
    Idle,
}

pub struct Feed {
    pub kind: KindRef,
    pub progress: watch::Sender<Progress>,
    /// Asks for a new connection, or for another look at an idle kind.
    pub restart: Notify,
}

impl Feed {
    pub fn new(kind: KindRef) -> Self {
        Self { kind, progress: watch::Sender::default(), restart: Notify::new() }
    }

    pub async fn run(&self, link: &Link) {
        let mut backoff = Backoff::new(Duration::from_millis(50), link.retry_ceiling);
        let (mut state, mut refused_since) = (State::List, None);
        loop {
            let outcome = match &state {
                State::List => self.list(link).await,
                State::Watch(resource) => {
                    self.watch(link, resource).await.map(|()| State::Watch(resource.clone()))
                }
                State::Idle => {
                    self.restart.notified().await;
                    Ok(State::List)
                }
            };
            let error = match outcome {
                Ok(next) => {
                    state = next;
                    continue;
                }
                Err(error) => error,
            };
            let health = self.progress.borrow().health.clone();
            let (was_live, starting) = (health == Health::Live, health == Health::Starting);
            if was_live {
                backoff.reset();
            }
            // A restarting API server refuses everyone for a moment, until its RBAC is loaded.
            let refused = matches!(error.code(), Some(400 | 403 | 405));
            refused_since =
                refused_since.filter(|_| !was_live).or(Some(Instant::now())).filter(|_| refused);
            if refused_since.is_some_and(|since| starting || since.elapsed() > REFUSAL) {
                state = self.idle(link, Access::Denied(error.to_string()));
                continue;
            }
            self.set_health(link, Health::Broken(error.to_string()));
            if error.code() == Some(404) {
                link.api.forget_discovery().await;
            }
            // 504 is the answer to a revision that the server has not reached.
            if matches!(error.code(), Some(404 | 410 | 504)) {
                state = State::List;
            }
            tokio::time::sleep(backoff.delay()).await;
        }
    }

    fn set_health(&self, link: &Link, health: Health) {
        if self.progress.send_if_modified(|progress| {
            std::mem::replace(&mut progress.health, health.clone()) != health
        }) {
            link.health_changed.notify_one();
        }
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

    fn idle(&self, link: &Link, access: Access) -> State {
        self.set_access(link, access);
        self.set_health(link, Health::Idle);
        State::Idle
    }

    async fn list(&self, link: &Link) -> Result<State, ApiError> {
        let Some(resource) = link.api.resource(&self.kind).await? else {
            if self.progress.borrow().known.is_empty() {
                return Ok(self.idle(link, Access::NotServed));
            }
            // Discovery is incomplete just after a restart. A CRD that is really being removed
            // loses its objects first.
            return Err(ApiError::Refused {
                code: 404,
                message: format!("{} is no longer served", self.kind),
            });
        };
        let (opening, access) = {
            let progress = self.progress.borrow();
            let settled = progress
                .access
                .clone()
                .filter(|a| matches!(a, Access::Watched | Access::Unordered));
            (progress.access.is_none(), settled)
        };
        let access = match access {
            Some(access) => access,
            None => storage(link, &resource).await?,
        };
        let listing = link.api.pages(&resource, "", &[], false).await?;
        let objects: Vec<_> =
            listing.items.into_iter().filter_map(|item| resource.object(item)).collect();
        let changes = match opening {
            true => objects.into_iter().map(|object| (Change::Added, object)).collect(),
            false => self.recover(link, &resource, objects, listing.revision).await?,
        };
        self.set_access(link, access);
        changes.into_iter().for_each(|(change, object)| self.record(link, change, object));
        self.progress.send_modify(|progress| {
            progress.resource = Some(resource.clone());
            progress.delivered = listing.revision;
        });
        Ok(State::Watch(resource))
    }

    async fn recover(
        &self,
        link: &Link,
        resource: &Resource,
        listed: Vec<Arc<Object>>,
        listed_at: Revision,
    ) -> Result<Vec<(Change, Arc<Object>)>, ApiError> {
        let (known, seen_until) = {
            let progress = self.progress.borrow();
            (progress.known.clone(), progress.delivered)
        };
        let listed: BTreeMap<_, _> =
            listed.into_iter().map(|object| (key(&object), object)).collect();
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
                    () if !link.focus.admits(&object) => {
                        return Ok((object, missed.give_up("").changes, None));
                    }
                    () if listed_at < seen_until => {
                        missed.give_up("the store's revisions went back")
                    }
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

    /// Ends well when the server closes the watch, or when asked to restart.
    async fn watch(&self, link: &Link, resource: &Resource) -> Result<(), ApiError> {
        let from = self.progress.borrow().delivered;
        let mut events = std::pin::pin!(link.api.watch(resource, from).await?);
        let mut probation = std::pin::pin!(tokio::time::sleep(PROBATION));
        if self.progress.borrow().health == Health::Starting {
            self.set_health(link, Health::Live);
        }
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                () = self.restart.notified() => return Ok(()),
                () = &mut probation, if self.progress.borrow().health != Health::Live => {
                    self.set_health(link, Health::Live);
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
                self.record(link, change, object);
            }
            self.progress.send_modify(|progress| {
                progress.delivered = revision.unwrap_or(progress.delivered)
            });
        }
    }

    fn record(&self, link: &Link, change: Change, object: Arc<Object>) {
        if link.focus.admits(&object) {
            link.recorder.append(Event::Object {
                cluster: link.cluster.clone(),
                change,
                object: object.clone(),
            });
            if self.progress.borrow().ordered() {
                link.saw(object.revision().unwrap_or_default());
            }
        }
        self.progress.send_modify(|progress| {
            match change {
                Change::Deleted => progress.known.remove(&key(&object)),
                _ => progress.known.insert(key(&object), object),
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
