//! Finds where a cluster serves a kind. Only the groups that matter are asked, because in
//! mid-upgrade some other group is usually down.

mod cache;
mod resource;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tracing::{debug, trace};

pub use self::{cache::DiscoveryCache, resource::Resource};
use self::{
    cache::Documents,
    resource::{find, root},
};
use super::{Api, ApiError};
use crate::{
    journal::Fields,
    model::{GroupKind, Json, KindRef, kinds},
};

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Api {
    fn documents(&self) -> MutexGuard<'_, Documents> {
        lock(&self.discovery.documents)
    }

    /// Drops all discovery documents, since kinds come and go with CRDs.
    pub fn forget_discovery(&self) {
        debug!(server = %self.transport.name(), "discovery is dropped, and will be read again");
        self.documents().clear();
    }

    /// Drops only the documents that could say that one of these kinds is not served.
    pub(super) fn forget_absence<'k>(&self, kinds: impl IntoIterator<Item = &'k KindRef>) {
        for kind in kinds {
            let could_hold =
                |path: &str| kind.group().is_none_or(|group| path.split('/').nth(2) == Some(group));
            self.documents().retain(|path, _| path != "/apis" && !could_hold(path));
        }
    }

    /// The discovery document at a path, fetched on first use.
    async fn document(&self, path: &str) -> Result<Arc<Json>, ApiError> {
        let document = self.documents().entry(path.to_owned()).or_default().clone();
        document.get_or_try_init(|| async { Ok(self.get_path(path).await?.into()) }).await.cloned()
    }

    /// Where a manifest's kind is served, in the very version that the manifest is written in.
    pub(super) async fn resource_of(&self, manifest: &Value) -> Result<Option<Resource>, ApiError> {
        let version = manifest.text("apiVersion");
        let kind = GroupKind::from_api_version(version, manifest.text("kind"));
        match self.document(&root(version)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            document => Ok(find(&*document?, version, &(&kind).into())),
        }
    }

    /// The API versions at which a group serves a resource, the preferred one first.
    pub async fn versions_of(&self, group: &str, plural: &str) -> Result<Vec<String>, ApiError> {
        let listed = self.document("/apis").await?;
        let own = listed.items("groups").iter().filter(|one| one["name"] == group);
        let mut serving = Vec::new();
        for version in own.flat_map(|one| one.items("versions")).map(|one| one.text("groupVersion"))
        {
            let document = self.document(&root(version)).await?;
            let has_it = document.items("resources").iter().any(|one| one["name"] == plural);
            serving.extend(has_it.then(|| version.to_owned()));
        }
        Ok(serving)
    }

    /// Where a kind is served, for a step, which must not take a restart for an absence. A server
    /// that has just restarted lists too few kinds, so an absence is believed only of one that has
    /// finished starting; and one of the platform's kinds never goes away.
    pub(super) async fn lasting_resource(
        &self,
        written: &KindRef,
    ) -> Result<Option<Resource>, ApiError> {
        let DiscoveryCache { served, absent, .. } = &*self.discovery;
        let mut found = self.resource(written).await?;
        if found.is_none() && !lock(absent).contains(written) {
            let starting = self.starting().await?;
            self.forget_discovery();
            if !starting {
                found = self.resource(written).await?;
            }
            if found.is_none()
                && (starting || lock(served).iter().any(|kind| written.matches(kind)))
            {
                debug!(server = %self.transport.name(), kind = %written, starting, "a kind is not served just now");
                let message = format!("{written} is not served just now");
                return Err(ApiError::Refused { code: 503, message });
            }
        }
        match &found {
            Some(Resource { kind, .. }) => {
                lock(absent).remove(written);
                lock(served).extend(kinds::RECORDED.contains(kind).then(|| kind.clone()));
            }
            None => {
                if lock(absent).insert(written.clone()) {
                    debug!(server = %self.transport.name(), kind = %written, "a kind is not served");
                }
            }
        }
        Ok(found)
    }

    /// Where the discovery documents say that a kind is served, at its preferred version.
    pub(super) async fn resource(&self, written: &KindRef) -> Result<Option<Resource>, ApiError> {
        let mut groups = vec![("", vec!["v1"])];
        let listed = self.document("/apis").await?;
        groups.extend(listed.items("groups").iter().map(|group| {
            let others = group.items("versions").iter().map(|version| version.text("groupVersion"));
            (
                group.text("name"),
                std::iter::once(group.text("preferredVersion.groupVersion"))
                    .chain(others)
                    .collect(),
            )
        }));
        let mut found = Vec::new();
        let mut failure = None;
        for (_, versions) in
            groups.iter().filter(|(name, _)| written.group().is_none_or(|group| group == *name))
        {
            for version in versions {
                match self.document(&root(version)).await {
                    Ok(document) => {
                        if let Some(resource) = find(&document, version, written) {
                            found.push(resource);
                            break;
                        }
                    }
                    Err(error) if error.code() == Some(404) => {}
                    Err(error) => failure = Some(error),
                }
            }
        }
        if written.has_two_meanings() {
            // A write goes to one kind, and where both are served that is the likelier.
            let is_served = |kind: &KindRef| found.iter().any(|one| kind.matches(&one.kind));
            if let Some(first) = written.meanings().into_iter().find(is_served) {
                found.retain(|one| first.matches(&one.kind));
            }
        }
        if found.len() > 1 {
            let names: Vec<_> =
                found.iter().map(|r| format!("{}.{}", r.kind, r.kind.group)).collect();
            let message = format!("{written} is ambiguous; write one of {}", names.join(", "));
            return Err(ApiError::Refused { code: 400, message });
        }
        trace!(kind = %written, found = ?found, "looked for a kind");
        found.pop().map(Ok).or(failure.map(Err)).transpose()
    }
}
