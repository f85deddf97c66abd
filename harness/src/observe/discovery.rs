//! Finds where a cluster serves a kind. Only the groups that matter are asked, because in
//! mid-upgrade some other group is usually down.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Api, ApiError, redact::redact};
use crate::{
    journal::{Fields, Object},
    model::{GroupKind, Json, KindRef, kinds},
};

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: GroupKind,
    api_version: String,
    plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// Empty parts and parameters are left out.
    pub fn url(&self, namespace: &str, name: &str, query: &[(&str, &str)]) -> String {
        let mut url = root(&self.api_version);
        if self.namespaced && !namespace.is_empty() {
            url += &format!("/namespaces/{namespace}");
        }
        url += &format!("/{}", self.plural);
        if !name.is_empty() {
            url += &format!("/{name}");
        }
        let pairs = query.iter().filter(|(_, value)| !value.is_empty());
        format!(
            "{url}?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        )
    }

    /// Every object that is read passes through here, so none keeps its secrets.
    pub fn object(&self, mut json: Json) -> Option<Arc<Object>> {
        // The items of a built-in kind's list do not say what they are.
        json["apiVersion"] = self.api_version.as_str().into();
        json["kind"] = (*self.kind.kind).into();
        redact(&mut json);
        Object::new(json).ok().map(Arc::new)
    }
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// By path. Each is fetched by itself, so that a group that hangs holds up no other.
type Documents = HashMap<String, Arc<OnceCell<Arc<Json>>>>;

#[derive(Default)]
pub struct Discovery {
    documents: Mutex<Documents>,
    /// The platform's kinds that have been seen to be served.
    served: Mutex<BTreeSet<GroupKind>>,
    /// The kinds that a server which had finished starting did not serve.
    absent: Mutex<BTreeSet<KindRef>>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Api {
    fn documents(&self) -> MutexGuard<'_, Documents> {
        lock(&self.discovery.documents)
    }

    /// Kinds come and go with CRDs, so what was learnt is dropped from time to time.
    pub fn forget_discovery(&self) {
        self.documents().clear();
    }

    /// Drops only what could say that one of these kinds is not served.
    pub(super) fn forget_absence<'k>(&self, kinds: impl IntoIterator<Item = &'k KindRef>) {
        for kind in kinds {
            let could_hold =
                |path: &str| kind.group().is_none_or(|group| path.split('/').nth(2) == Some(group));
            self.documents().retain(|path, _| path != "/apis" && !could_hold(path));
        }
    }

    async fn document(&self, path: &str) -> Result<Arc<Json>, ApiError> {
        let document = self.documents().entry(path.to_owned()).or_default().clone();
        document.get_or_try_init(|| async { Ok(self.get_path(path).await?.into()) }).await.cloned()
    }

    /// A kind in the very version that a manifest is written in.
    pub(super) async fn resource_of(&self, manifest: &Value) -> Result<Option<Resource>, ApiError> {
        let version = manifest.text("apiVersion");
        let kind = GroupKind::from_api_version(version, manifest.text("kind"));
        match self.document(&root(version)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            document => Ok(find(&*document?, version, &(&kind).into())),
        }
    }

    /// For a step. A server that has just restarted lists too few kinds, so an absence is believed
    /// only of one that has finished starting; and one of the platform's kinds never goes away.
    pub(super) async fn lasting_resource(
        &self,
        written: &KindRef,
    ) -> Result<Option<Resource>, ApiError> {
        let Discovery { served, absent, .. } = &*self.discovery;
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
                let message = format!("{written} is not served just now");
                return Err(ApiError::Refused { code: 503, message });
            }
        }
        match &found {
            Some(Resource { kind, .. }) => {
                lock(absent).remove(written);
                lock(served).extend(kinds::RECORDED.contains(kind).then(|| kind.clone()));
            }
            None => drop(lock(absent).insert(written.clone())),
        }
        Ok(found)
    }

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
        if found.len() > 1 {
            let names: Vec<_> =
                found.iter().map(|r| format!("{}.{}", r.kind, r.kind.group)).collect();
            let message = format!("{written} is ambiguous; write one of {}", names.join(", "));
            return Err(ApiError::Refused { code: 400, message });
        }
        found.pop().map(Ok).or(failure.map(Err)).transpose()
    }
}

fn find(document: &Json, api_version: &str, written: &KindRef) -> Option<Resource> {
    let mut resources = document.items("resources").iter();
    let entry = resources
        .find(|entry| entry["kind"] == written.kind() && !entry.text("name").contains('/'))?;
    Some(Resource {
        kind: GroupKind::from_api_version(api_version, written.kind()),
        api_version: api_version.to_owned(),
        plural: entry.text("name").to_owned(),
        namespaced: entry.flag("namespaced"),
    })
}
