//! A feed's list, and the changes that lead to it from what was known.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt};
use tracing::debug;

use super::{Feed, Health, progress::key, state::FeedState};
use crate::{
    journal::{Access, Change, Event, Object},
    model::{Revision, kinds},
    observe::{
        ApiError,
        context::FeedContext,
        discovery::Resource,
        recover::{MissedChanges, Recovered},
    },
};

impl Feed {
    /// Lists the kind, and journals the changes that lead to the list from what was known.
    pub(super) async fn list(&self, cx: &FeedContext) -> Result<FeedState, ApiError> {
        let store_epoch = *cx.store_epoch.borrow();
        let Some(mut resource) = cx.api.resource(&self.kind).await? else {
            if self.progress.borrow().known.is_empty() {
                // Whatever it comes to hold will be new, and so have a history.
                self.progress.send_modify(|progress| {
                    progress.continuous = true;
                    progress.store_epoch = store_epoch;
                });
                debug!(cluster = %cx.cluster, kind = %self.kind, "a kind is not served");
                self.go_idle(cx, Access::NotServed);
                return Ok(FeedState::Idle);
            }
            // Discovery is incomplete just after a restart. A CRD that is really being removed
            // loses its objects first.
            debug!(cluster = %cx.cluster, kind = %self.kind, "a kind is no longer served");
            return Err(ApiError::Refused {
                code: 404,
                message: format!("{} is no longer served", self.kind),
            });
        };
        resource.namespace.clone_from(&self.namespace);
        resource.metadata_only = self.metadata_only;
        let breaks = self.progress.borrow().breaks;
        let access = self.progress.borrow().access.clone();
        let access = access.filter(|access| matches!(access, Access::Watched | Access::Unordered));
        let access = match access {
            Some(access) => access,
            None => access_by_store(cx, &resource).await?,
        };
        let ordered = access == Access::Watched;
        // Rules must not take up a kind again while they hold what was last seen of it.
        let returning = matches!(self.progress.borrow().access, Some(Access::Denied(_)));
        // With no history to recover, nothing need be held back until the last page.
        let is_first = {
            let now = self.progress.borrow();
            now.known.is_empty() && !now.continuous && !returning
        };
        let mut objects = Vec::new();
        let take = |item| {
            let Some(listed) = resource.object(item) else { return };
            if is_first {
                self.set_access(cx, access.clone());
                self.record(cx, Change::Added, listed, ordered);
            } else {
                objects.push(self.progress.borrow().held_for(&resource, listed));
            }
        };
        let revision = cx.api.each_item(&resource, "", &[], take).await?;
        debug!(
            cluster = %cx.cluster,
            kind = %self.kind,
            version = resource.api_version(),
            objects = if is_first { self.progress.borrow().known.len() } else { objects.len() },
            %revision,
            ?access,
            "listed"
        );
        if !is_first {
            let changes = self.recover(cx, &resource, store_epoch, objects, revision).await?;
            if !returning {
                self.set_access(cx, access.clone());
            }
            changes
                .into_iter()
                .for_each(|(change, object)| self.record(cx, change, object, ordered));
        }
        self.set_access(cx, access);
        let now = cx.recorder.now();
        self.progress.send_modify(|progress| {
            progress.resource = Some(resource.clone());
            progress.delivered = revision;
            progress.presumed = Revision::default();
            progress.breaks_checked = breaks;
            progress.heard = Some(now);
            progress.continuous = true;
            progress.lists += 1;
            progress.store_epoch = store_epoch;
            if progress.health == Health::Idle {
                progress.health = Health::Starting;
            }
        });
        Ok(FeedState::Watch(resource))
    }

    /// The changes that lead from what is known to what is listed.
    async fn recover(
        &self,
        cx: &FeedContext,
        resource: &Resource,
        store_epoch: u32,
        listed: Vec<Arc<Object>>,
        listed_at: Revision,
    ) -> Result<Vec<(Change, Arc<Object>)>, ApiError> {
        let known = self.progress.borrow().known.clone();
        let seen_until = self.progress.borrow().delivered;
        let ordered = self.progress.borrow().ordered();
        let continuous = {
            let now = self.progress.borrow();
            now.continuous && now.store_epoch == store_epoch
        };
        let went_back = listed_at < seen_until
            || listed.iter().any(|object| {
                known.get(&key(&**object)).is_some_and(|old| object.revision() < old.revision())
            });
        if went_back && continuous && ordered {
            cx.rewind(store_epoch);
            return Err(ApiError::Refused { code: 410, message: "its store was restored".into() });
        }
        let listed: BTreeMap<_, _> =
            listed.into_iter().map(|object| (key(&*object), object)).collect();
        let mut tasks = Vec::new();
        let mut all = Vec::new();
        for key in known.keys().chain(listed.keys()).collect::<BTreeSet<_>>() {
            let last_seen = known.get(key).cloned();
            let current = listed.get(key).cloned();
            let identity = |object: &Arc<Object>| (object.uid().to_owned(), object.revision());
            let changed = last_seen.as_ref().map(identity) != current.as_ref().map(identity);
            let Some(object) = current.clone().or(last_seen.clone()).filter(|_| changed) else {
                // A new CRD prunes, defaults and converts what is served, with no write.
                let differs = |now: &Arc<Object>| {
                    resource.may_be_custom()
                        && last_seen.is_some_and(|old| old.json() != now.json())
                };
                all.extend(current.filter(differs).map(|now| (Change::Modified, now)));
                continue;
            };
            let missed =
                MissedChanges { api: &cx.api, resource, last_seen, seen_until, current, listed_at };
            tasks.push(async move {
                let recovered = if !continuous || !cx.focus.admits(&object) {
                    missed.skip_history()
                } else if went_back {
                    missed.give_up("the store's revisions went back")
                } else {
                    missed.recover().await?
                };
                Ok::<_, ApiError>((object, recovered))
            });
        }
        let results: Vec<_> = futures::stream::iter(tasks).buffered(8).try_collect().await?;
        if continuous && !results.is_empty() {
            debug!(
                cluster = %cx.cluster,
                kind = %self.kind,
                from = %seen_until,
                to = %listed_at,
                objects = results.len(),
                changes = results.iter().map(|(_, recovered)| recovered.changes.len()).sum::<usize>(),
                "recovered missed changes"
            );
        }
        for (object, Recovered { changes, lost }) in results {
            if let Some(why) = lost {
                let object = object.reference(&cx.cluster);
                debug!(cluster = %cx.cluster, %object, "gap in an object's changes");
                let why =
                    format!("changes to {object} were missed and could not be recovered: {why}");
                let cluster = cx.cluster.clone();
                let kind = Some(resource.kind.clone());
                cx.recorder.append(Event::Gap { cluster, kind, object: Some(object), why });
            }
            all.extend(changes);
        }
        Ok(all)
    }
}

/// Finds out whether a kind shares the main store, as it does if its revision falls between two
/// readings of that store's.
async fn access_by_store(cx: &FeedContext, resource: &Resource) -> Result<Access, ApiError> {
    if kinds::RECORDED.contains(&resource.kind) {
        return Ok(Access::Watched);
    }
    let Some(nodes) = cx.api.resource(&(&kinds::NODE).into()).await? else {
        return Ok(Access::Unordered);
    };
    let first = cx.api.revision(&nodes).await;
    let own = cx.api.revision(resource).await?;
    match cx.api.revision(&nodes).await.and_then(|last| Ok(first?..=last)) {
        Ok(readings) if readings.contains(&own) => Ok(Access::Watched),
        Err(error) if error.is_transient() => Err(error),
        _ => Ok(Access::Unordered),
    }
}
