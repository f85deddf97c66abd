//! Finds the uses of APIs that Kubernetes removes, and makes a `DeprecatedAPI` of each. It reads what
//! redaction takes away, and keeps only names and API versions.

use std::{
    collections::BTreeMap,
    io::Read,
    sync::{Arc, LazyLock},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{redact::LAST_APPLIED, series::exposed};
use crate::{
    journal::{Fields, Object},
    model::{GroupKind, Json, Time, Tree, Version, kinds, yaml},
};

/// The most that a Helm release may unpack to.
const LONGEST_RELEASE: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    /// The last minor of Kubernetes whose removals are listed.
    known_up_to: u64,
    removals: Vec<Removal>,
}

/// Some kinds that one minor of Kubernetes stops serving at one version.
#[derive(Deserialize)]
pub struct Removal {
    pub minor: u64,
    pub api: String,
    pub successor: Option<String>,
    pub kinds: Vec<String>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| crate::model::yaml::built_in(include_str!("removed_apis.yaml")));

pub fn removals() -> &'static [Removal] {
    &TABLE.removals
}

/// Whether an upgrade may remove an API. One to a version that is newer than the table may.
pub fn any_between(from: Option<&Version>, to: &Version) -> bool {
    let mut minors = from.map_or(0, Version::kubernetes_minor) + 1..=to.kubernetes_minor();
    minors.any(|minor| minor > TABLE.known_up_to || removals().iter().any(|one| one.minor == minor))
}

/// Where a use was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// The API server's metrics.
    Metric,
    /// The manifest of a deployed Helm release.
    Helm,
    LastApplied,
    /// The record of who last wrote to an object's fields.
    ManagedFields,
    /// A file that has not been applied.
    Manifest,
}

/// One use of a deprecated API. docs/reference/preflight.md describes its fields.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiUse {
    #[serde(skip)]
    pub name: String,
    source: Source,
    pub api: String,
    pub resource: String,
    removed_in: Option<String>,
    successor: Option<String>,
    /// The object or the release that uses it.
    user: Option<Json>,
    /// The field manager, or the object in a release's manifest.
    by: String,
    /// Whether some client has a watch open on it.
    watched: bool,
    /// Whether the resource is served at no later version.
    pub only_version: bool,
    pub since_run_began: bool,
    /// When a release was deployed.
    #[serde(skip)]
    pub made: Option<Time>,
    /// Why the source could not be read, in which case this is no use at all.
    unreadable: Option<String>,
}

/// The name of a kind's resource.
pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

/// As much of an object as `blame` needs.
fn reference(api_version: &str, kind: &str, namespace: &str, name: &str) -> Json {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).into()
}

impl ApiUse {
    fn new(source: Source, name: String) -> Self {
        Self {
            name,
            source,
            api: String::new(),
            resource: String::new(),
            removed_in: None,
            successor: None,
            user: None,
            by: String::new(),
            watched: false,
            only_version: false,
            since_run_began: false,
            made: None,
            unreadable: None,
        }
    }

    /// The note that a source could not be read.
    pub fn unreadable(source: Source, why: String) -> Self {
        Self { unreadable: Some(why), ..Self::new(source, format!("unread-{source:?}")) }
    }

    /// The use of a kind at an API version, if that is ever removed.
    fn of(source: Source, api: &str, kind: &str, user: Json, by: &str) -> Option<Self> {
        let has_it = |one: &&Removal| one.api == api && one.kinds.iter().any(|own| own == kind);
        let removal = removals().iter().find(has_it)?;
        let metadata = user.at("metadata");
        let parts = [user.text("kind"), metadata.text("namespace"), metadata.text("name"), by, api];
        Some(Self {
            api: api.to_owned(),
            resource: plural(kind),
            removed_in: Some(format!("1.{}", removal.minor)),
            successor: removal.successor.clone(),
            by: by.to_owned(),
            user: Some(user.clone()),
            ..Self::new(source, format!("{source:?}:{}", parts.join(":").replace('/', ".")))
        })
    }

    pub fn object(&self) -> Option<Arc<Object>> {
        let mut json = json!(self);
        json["apiVersion"] = "uplevel/v1".into();
        json["kind"] = (*kinds::DEPRECATED_API.kind).into();
        json["metadata"] = json!({"name": self.name});
        Object::new(json).ok().map(Arc::new)
    }
}

/// The deprecated APIs that an API server has been called at, by the text of its `/metrics`.
pub fn in_metrics(text: &str) -> Vec<ApiUse> {
    let called = exposed(text, "apiserver_requested_deprecated_apis");
    let mut uses = BTreeMap::new();
    for sample in called.filter(|sample| sample.value > 0.0) {
        let [group, version, resource] =
            ["group", "version", "resource"].map(|key| sample.label(key));
        let api = format!("{group}/{version}").trim_start_matches('/').to_owned();
        // As OpenShift names an APIRequestCount.
        let name = format!("{resource}.{version}.{group}").trim_end_matches('.').to_owned();
        let watched = exposed(text, "apiserver_longrunning_requests").any(|open| {
            let same = |key: &&str| open.label(key) == sample.label(key);
            open.value > 0.0
                && open.label("verb") == "WATCH"
                && ["group", "version", "resource"].iter().all(same)
        });
        let has_it = |one: &&Removal| {
            one.api == api && one.kinds.iter().any(|kind| plural(kind) == resource)
        };
        let successor = removals().iter().find(has_it).and_then(|one| one.successor.clone());
        let removed_in =
            Some(sample.label("removed_release")).filter(|text| text.parse::<Version>().is_ok());
        let found = ApiUse {
            api,
            resource: resource.to_owned(),
            removed_in: removed_in.map(str::to_owned),
            successor,
            watched,
            ..ApiUse::new(Source::Metric, name.clone())
        };
        uses.insert(name, found);
    }
    uses.into_values().collect()
}

/// The uses that an object shows, as a server or a file has it.
pub fn in_object(object: &Json) -> Vec<ApiUse> {
    let (kind, metadata) = (object.text("kind"), object.at("metadata"));
    if metadata.at("labels")["owner"] == "helm" && metadata.at("labels")["status"] == "deployed" {
        return in_release(object).unwrap_or_default();
    }
    if !removals().iter().any(|one| one.kinds.iter().any(|own| own == kind)) {
        return Vec::new();
    }
    let api = object.text("apiVersion");
    let found = |source, used: &str, by| {
        let user = reference(api, kind, metadata.text("namespace"), metadata.text("name"));
        ApiUse::of(source, used, kind, user, by)
    };
    let applied = metadata.at("annotations")[LAST_APPLIED].as_str();
    let applied = applied.and_then(|text| serde_json::from_str::<Json>(text).ok());
    // A server gives an object at whichever version it was asked for, which says nothing of its users.
    let is_stored = ["uid", "resourceVersion"].iter().any(|key| metadata.get(key).is_some());
    let written = match applied {
        Some(applied) => found(Source::LastApplied, applied.text("apiVersion"), ""),
        None => found(Source::Manifest, api, "")
            .filter(|_| !is_stored && object.get("status").is_none()),
    };
    let managers = metadata.items("managedFields").iter();
    let managers = managers.filter_map(|one| {
        found(Source::ManagedFields, one.text("apiVersion"), one.text("manager"))
    });
    written.into_iter().chain(managers).collect()
}

/// The uses in the Secret or the ConfigMap in which Helm keeps a release.
fn in_release(stored: &Json) -> Option<Vec<ApiUse>> {
    let mut bytes = STANDARD.decode(stored.text("data.release")).ok()?;
    if stored["kind"] == "Secret" {
        bytes = STANDARD.decode(bytes).ok()?;
    }
    let unpacked = flate2::read::GzDecoder::new(&*bytes).take(LONGEST_RELEASE);
    let release: Json = serde_json::from_str(&std::io::read_to_string(unpacked).ok()?).ok()?;
    let GroupKind { group, kind } = kinds::HELM_RELEASE;
    let user = reference(
        &format!("{group}/v3"),
        &kind,
        stored.text("metadata.namespace"),
        release.text("name"),
    );
    let objects = yaml::stream(release.text("manifest")).flatten();
    let uses = objects.filter_map(|object| {
        let by = format!("{}/{}", object.text("kind"), object.text("metadata.name"));
        let found = ApiUse::of(
            Source::Helm,
            object.text("apiVersion"),
            object.text("kind"),
            user.clone(),
            &by,
        )?;
        Some(ApiUse { made: stored.time("metadata.creationTimestamp"), ..found })
    });
    Some(uses.collect())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use rstest::rstest;
    use serde_json::Value;

    use super::*;

    const OLD: &str = "flowcontrol.apiserver.k8s.io/v1beta3";
    const NEW: &str = "flowcontrol.apiserver.k8s.io/v1";

    fn sources(object: Value) -> Vec<(Source, String)> {
        in_object(&object.into()).into_iter().map(|one| (one.source, one.by)).collect()
    }

    #[rstest]
    #[case::a_file(OLD, json!({}), Some((Source::Manifest, "")))]
    #[case::only_served_so(OLD, json!({"uid": "1"}), None)]
    #[case::applied(NEW, json!({"annotations": {LAST_APPLIED: json!({"apiVersion": OLD}).to_string()}}), Some((Source::LastApplied, "")))]
    #[case::applied_again(NEW, json!({"annotations": {LAST_APPLIED: json!({"apiVersion": NEW}).to_string()}}), None)]
    #[case::written(NEW, json!({"managedFields": [{"apiVersion": OLD, "manager": "shop"}]}), Some((Source::ManagedFields, "shop")))]
    fn an_object_shows_how_it_was_written(
        #[case] api: &str,
        #[case] metadata: Value,
        #[case] found: Option<(Source, &str)>,
    ) {
        let object = json!({"apiVersion": api, "kind": "FlowSchema", "metadata": metadata});
        assert_eq!(sources(object), Vec::from_iter(found.map(|(source, by)| (source, by.into()))));
    }

    #[rstest]
    fn only_the_deployed_revision_counts_and_its_values_are_left_behind(
        #[values("Secret", "ConfigMap")] kind: &str,
        #[values("deployed", "superseded")] status: &str,
    ) {
        let manifest = format!(
            "---\n# empty\n---\napiVersion: {OLD}\nkind: FlowSchema\nmetadata: {{name: a}}\n"
        );
        let release =
            json!({"name": "shop", "manifest": manifest, "config": {"password": "hunter2"}});
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packed.write_all(release.to_string().as_bytes()).unwrap();
        let once = STANDARD.encode(packed.finish().unwrap());
        let data = if kind == "Secret" { STANDARD.encode(once) } else { once };
        let stored = json!({"kind": kind, "metadata": {"labels": {"owner": "helm", "status": status}}, "data": {"release": data}});
        assert!(!json!(in_object(&stored.clone().into())).to_string().contains("hunter2"));
        let found = (status == "deployed").then(|| (Source::Helm, "FlowSchema/a".into()));
        assert_eq!(sources(stored), Vec::from_iter(found));
    }

    #[rstest]
    #[case("1.31.4", "1.32.3", true)]
    #[case("1.31.4", "1.31.9", false)]
    #[case("4.17.1", "4.18.0", false)]
    #[case("1.40.0", "1.41.0", true)]
    fn knows_which_upgrades_remove_something(
        #[case] from: Version,
        #[case] to: Version,
        #[case] any: bool,
    ) {
        assert_eq!(any_between(Some(&from), &to), any);
    }
}
