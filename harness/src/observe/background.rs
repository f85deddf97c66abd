//! Follows the kinds that only diagnosis and the best-effort rules read: Events, Services, Jobs,
//! custom resources and the like.
//!
//! Only their present state matters, so unlike a feed this recovers no history, is never waited for
//! by a mark, and never makes a cluster count as unseen.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, future::join_all};
use tokio::{sync::oneshot, task::JoinSet, time::sleep};
use tracing::debug;

use super::{
    ApiError, api::usual_watch_length, context::FeedContext, discovery::Resource, feed::change_of,
};
use crate::{
    journal::{Access, Change, Event, Fields, Header, Object},
    model::{GroupKind, Json, KindRef, Revision, backoff::Backoff, kinds},
    rules::RuleSpec,
};

/// The most kinds that are followed in one cluster. Each takes a connection.
const MOST_KINDS: usize = 200;
/// How long a kind that was being followed may fail, before what is held of it counts as stale.
const STALE_AFTER: Duration = Duration::from_secs(60);
/// How often a kind that cannot be read is tried again.
const DENIED_RETRY: Duration = Duration::from_secs(120);
/// How long the run waits for the first lists.
const FIRST_LISTS: Duration = Duration::from_secs(60);

/// The kinds to follow in one cluster.
pub struct Background {
    named: Vec<KindRef>,
    /// The kinds that the feeds follow.
    taken: Vec<KindRef>,
    /// The rules for any kind, which bring in each custom kind that they span.
    wildcards: Vec<RuleSpec>,
    followed: BTreeSet<KindRef>,
    tasks: JoinSet<KindRef>,
}

impl Background {
    pub fn of(header: &Header) -> Self {
        let rules = header.rules.iter().map(|recorded| &recorded.rule);
        Self {
            named: header.background.clone(),
            taken: header.scope.clone(),
            wildcards: rules.filter(|rule| rule.target.kind.is_wildcard()).cloned().collect(),
            followed: BTreeSet::new(),
            tasks: JoinSet::new(),
        }
    }

    /// Returns once the journal holds a first list of each kind, or why it cannot.
    pub async fn start(&mut self, cx: &Arc<FeedContext>) {
        let lists = async {
            join_all(self.add(cx, self.named.clone())).await;
            join_all(self.add(cx, self.custom_kinds(cx))).await;
        };
        tokio::time::timeout(FIRST_LISTS, lists).await.ok();
    }

    /// Takes up the kinds of new CRDs, for ever.
    pub async fn keep_up(&mut self, cx: &Arc<FeedContext>, period: Duration) {
        loop {
            sleep(period).await;
            while let Some(Ok(unserved)) = self.tasks.try_join_next() {
                self.followed.remove(&unserved);
            }
            let new = self.custom_kinds(cx);
            cx.api.forget_absence(&new);
            self.add(cx, new);
        }
    }

    /// The kinds of the journal's CRDs that are wanted, and are not followed yet.
    fn custom_kinds(&self, cx: &FeedContext) -> Vec<KindRef> {
        let world = cx.recorder.world();
        let crds = world.cluster(&cx.cluster).into_iter().flat_map(|one| one.list(&kinds::CRD));
        let served = |crd: &&Arc<Object>| {
            crd.condition("Established").is_true()
                && !crd.deleting()
                && crd.items("spec.versions").iter().any(|version| version.flag("served"))
        };
        let wanted = |kind: &GroupKind| {
            self.named.iter().any(|named| named.matches(kind))
                || self.wildcards.iter().any(|rule| rule.spans(kind))
        };
        let all = crds
            .filter(served)
            .map(|crd| GroupKind::new(crd.text("spec.group"), crd.text("spec.names.kind")));
        all.filter(wanted).map(|kind| (&kind).into()).filter(|kind| self.is_new(kind)).collect()
    }

    fn is_new(&self, kind: &KindRef) -> bool {
        !self.taken.iter().chain(&self.followed).any(|known| known.covers(kind))
    }

    /// Starts to follow kinds. Each receiver ends once its kind has been listed or given up.
    fn add(&mut self, cx: &Arc<FeedContext>, kinds: Vec<KindRef>) -> Vec<oneshot::Receiver<()>> {
        let mut listed = Vec::new();
        for kind in kinds {
            if !self.is_new(&kind) {
                continue;
            }
            self.followed.insert(kind.clone());
            let (first_list, receiver) = oneshot::channel();
            let mut follower = Follower::new(cx.clone(), kind, first_list);
            if self.tasks.len() < MOST_KINDS {
                self.tasks.spawn(follower.run());
                listed.push(receiver);
            } else {
                follower.set_access(Access::Denied(format!(
                    "uplevel follows at most {MOST_KINDS} such kinds"
                )));
            }
        }
        listed
    }
}

/// Follows one kind.
struct Follower {
    cx: Arc<FeedContext>,
    kind: KindRef,
    access: Option<Access>,
    /// By namespace and name.
    known: BTreeMap<(String, String), Arc<Object>>,
    /// It is dropped once the first list is over.
    first_list: Option<oneshot::Sender<()>>,
    /// Where the watch has got to.
    position: Option<(Resource, Revision)>,
}

fn key(object: &Object) -> (String, String) {
    (object.namespace().to_owned(), object.name().to_owned())
}

/// Makes an object of what the server sent. A CRD loses its descriptions, which are most of its size.
fn object(resource: &Resource, mut json: Json) -> Option<Arc<Object>> {
    if resource.kind == kinds::CRD
        && let Some(Json::List(versions)) =
            json.get_mut("spec").and_then(|spec| spec.get_mut("versions"))
    {
        versions.iter_mut().for_each(drop_descriptions);
    }
    resource.object(json)
}

fn drop_descriptions(json: &mut Json) {
    // A map of that name is the schema of a field that is called so.
    if matches!(json["description"], Json::Text(_)) {
        json.remove("description");
    }
    match json {
        Json::Map(fields) => fields.values_mut().for_each(drop_descriptions),
        Json::List(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}

impl Follower {
    /// Carries on from what the journal holds of the kind.
    fn new(cx: Arc<FeedContext>, kind: KindRef, first_list: oneshot::Sender<()>) -> Self {
        let world = cx.recorder.world();
        let cluster = world.cluster(&cx.cluster);
        let held = cluster.iter().flat_map(|one| one.kinds(&kind).flat_map(|kind| one.list(kind)));
        Self {
            known: held.map(|object| (key(object), object.clone())).collect(),
            access: cluster.and_then(|cluster| cluster.access(&kind)).cloned(),
            first_list: Some(first_list),
            position: None,
            kind,
            cx,
        }
    }

    /// Follows the kind until the cluster turns out not to serve it, and then returns it.
    async fn run(mut self) -> KindRef {
        let ceiling = self.cx.retry_ceiling;
        let mut backoff = Backoff::new(ceiling / 4, ceiling * 8);
        let mut failing_since = None;
        loop {
            let outcome = match self.position.clone() {
                Some((resource, from)) => self.watch(&resource, from).await,
                None => match self.cx.api.resource(&self.kind).await {
                    Ok(Some(resource)) => self.list(resource).await,
                    // Discovery is incomplete just after a restart.
                    Ok(None)
                        if self.access == Some(Access::Unordered) && !self.known.is_empty() =>
                    {
                        self.cx.api.forget_absence([&self.kind]);
                        Err(ApiError::Refused {
                            code: 404,
                            message: "it is no longer served".into(),
                        })
                    }
                    Ok(None) => {
                        self.set_access(Access::NotServed);
                        return self.kind;
                    }
                    Err(error) => Err(error),
                },
            };
            let Err(error) = outcome else {
                backoff.reset();
                failing_since = None;
                continue;
            };
            debug!(cluster = %self.cx.cluster, kind = %self.kind, why = error.for_log(), "a background kind failed");
            if error.code().is_some() {
                self.position = None;
            }
            if error.code() == Some(404) {
                self.cx.api.forget_absence([&self.kind]);
            }
            let refused = matches!(error.code(), Some(400 | 403 | 405 | 500 | 503));
            let stale = failing_since.get_or_insert_with(Instant::now).elapsed() > STALE_AFTER;
            if stale || (refused && self.access != Some(Access::Unordered)) {
                self.position = None;
                self.set_access(Access::Denied(error.to_string()));
                self.first_list = None;
            }
            let forbidden = error.code() == Some(403) && self.access != Some(Access::Unordered);
            sleep(if forbidden { DENIED_RETRY } else { backoff.delay() }).await;
            // The feeds come first, when a server is back.
            while self.cx.visibility().blind {
                failing_since = None;
                sleep(ceiling).await;
            }
        }
    }

    fn set_access(&mut self, access: Access) {
        let same = |old: &Access| std::mem::discriminant(old) == std::mem::discriminant(&access);
        if !self.access.as_ref().is_some_and(same) {
            self.access = Some(access.clone());
            let (cluster, kind) = (self.cx.cluster.clone(), self.kind.clone());
            self.cx.recorder.append(Event::Kind { cluster, kind, access });
        }
    }

    fn record(&mut self, change: Change, object: Arc<Object>) {
        match change {
            Change::Deleted => self.known.remove(&key(&object)),
            _ => self.known.insert(key(&object), object.clone()),
        };
        if self.cx.focus.admits(&object) {
            self.cx.recorder.append(Event::Object {
                cluster: self.cx.cluster.clone(),
                change,
                object,
            });
        }
    }

    /// Journals how a list differs from what is known.
    async fn list(&mut self, resource: Resource) -> Result<(), ApiError> {
        let mut all = Vec::new();
        let take = |item| all.extend(object(&resource, item));
        let revision = self.cx.api.each_item(&resource, "", &[], take).await?;
        self.set_access(Access::Unordered);
        let mut gone = self.known.clone();
        for listed in all {
            match gone.remove(&key(&listed)) {
                None => self.record(Change::Added, listed),
                Some(old) if old.revision() != listed.revision() => {
                    self.record(Change::Modified, listed)
                }
                Some(_) => {}
            }
        }
        gone.into_values().for_each(|object| self.record(Change::Deleted, object));
        self.position = Some((resource, revision));
        self.first_list = None;
        Ok(())
    }

    /// Journals the events of one watch. It succeeds when the server closes the watch.
    async fn watch(&mut self, resource: &Resource, from: Revision) -> Result<(), ApiError> {
        // So that a server which closes every watch is not asked without a pause.
        let pause = sleep(self.cx.retry_ceiling);
        let events = self.cx.api.watch(resource, from, usual_watch_length()).await?;
        // A connection that has gone silent ends too.
        let mut events = std::pin::pin!(events.take_until(sleep(STALE_AFTER)));
        while let Some(mut event) = events.next().await.transpose()? {
            let json = event.take("object");
            let revision = Revision::parse(json.text("metadata.resourceVersion"));
            if let Some((change, object)) = change_of(&event, &json)?.zip(object(resource, json)) {
                self.record(change, object);
            }
            self.position = revision.map(|revision| (resource.clone(), revision));
        }
        pause.await;
        Ok(())
    }
}
