//! Where a cluster serves one kind.

use std::sync::Arc;

use crate::{
    journal::{Fields, Object},
    model::{GroupKind, Json, KindRef},
    observe::redact::redact,
};

/// A kind, with the API version and plural name under which it is served.
#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: GroupKind,
    api_version: String,
    plural: String,
    pub namespaced: bool,
    /// The namespace of a request that names none. If it is empty too, the request is for all.
    pub namespace: String,
    /// Whether lists and watches ask for nothing but metadata.
    pub metadata_only: bool,
}

impl Resource {
    /// The path and query for some of the kind's objects. Empty parts and parameters are left out.
    pub fn url(&self, namespace: &str, name: &str, query: &[(&str, &str)]) -> String {
        let mut url = root(&self.api_version);
        let namespace = if namespace.is_empty() { &self.namespace } else { namespace };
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

    /// Whether a CRD may define it. Only some groups of Kubernetes' own have a dot in their names.
    pub fn may_be_custom(&self) -> bool {
        self.kind.group.contains('.')
    }

    /// The API version under which the kind is served.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Makes an object of what the server sent. Every object that is read passes through here, so
    /// none keeps its secrets.
    pub fn object(&self, mut json: Json) -> Option<Arc<Object>> {
        // The items of a built-in kind's list do not say what they are.
        json["apiVersion"] = self.api_version.as_str().into();
        json["kind"] = (*self.kind.kind).into();
        redact(&mut json);
        Object::new(json).ok().map(Arc::new)
    }
}

/// The path under which an API version is served.
pub fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// Looks for a kind in the discovery document of one API version.
pub fn find(document: &Json, api_version: &str, written: &KindRef) -> Option<Resource> {
    let mut resources = document.items("resources").iter();
    let entry = resources
        .find(|entry| entry["kind"] == written.kind() && !entry.text("name").contains('/'))?;
    Some(Resource {
        kind: GroupKind::from_api_version(api_version, written.kind()),
        api_version: api_version.to_owned(),
        plural: entry.text("name").to_owned(),
        namespaced: entry.flag("namespaced"),
        namespace: String::new(),
        metadata_only: false,
    })
}
