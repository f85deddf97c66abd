//! The Kubernetes objects that a journal holds, and their conditions.

use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Fields;
use crate::{
    model::{ClusterName, GroupKind, Json, ObjectRef, Revision, Time, Tree, json::Omissions},
    rules::{CelValue, Convertible, Footprint, LazyValue, conventions},
};

/// What takes a secret's place.
pub const REDACTED: &str = "redacted";

/// Whether a text holds a secret's stand-in, which is not the same on another machine.
pub fn is_redacted(text: &str) -> bool {
    text.split(REDACTED).skip(1).any(|rest| rest.starts_with(':'))
}

/// The error for JSON that is not a Kubernetes object.
#[derive(Debug, thiserror::Error)]
#[error("an object needs `kind` and `metadata.name`")]
pub struct NotAnObject;

/// One version of one object.
#[derive(Debug)]
pub struct Object {
    kind: GroupKind,
    /// Its namespace, name and UID, which are read too often to be looked up.
    identity: [Box<str>; 3],
    revision: Option<Revision>,
    json: Json,
    is_pruned: bool,
    cel_value: OnceLock<CelValue>,
    trimmed: OnceLock<CelValue>,
}

impl Object {
    /// Wraps JSON that has a kind and a name.
    pub fn new(json: impl Into<Json>) -> Result<Self, NotAnObject> {
        let json = json.into();
        if json.text("kind").is_empty() || json.text("metadata.name").is_empty() {
            return Err(NotAnObject);
        }
        let kind = GroupKind::from_api_version(json.text("apiVersion"), json.text("kind"));
        let metadata = json.at("metadata");
        let identity = ["namespace", "name", "uid"].map(|key| metadata.text(key).into());
        let revision = Revision::parse(metadata.text("resourceVersion"));
        Ok(Self {
            kind,
            identity,
            revision,
            json,
            is_pruned: false,
            cel_value: OnceLock::new(),
            trimmed: OnceLock::new(),
        })
    }

    /// A copy without some of its bulk.
    pub fn pruned(&self, bulk: &Omissions) -> Self {
        Self {
            kind: self.kind.clone(),
            identity: self.identity.clone(),
            revision: self.revision,
            json: bulk.apply(&self.json),
            is_pruned: true,
            cel_value: OnceLock::new(),
            trimmed: OnceLock::new(),
        }
    }

    pub fn is_pruned(&self) -> bool {
        self.is_pruned
    }

    pub fn kind(&self) -> &GroupKind {
        &self.kind
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    /// The object as expressions see it, converted on first use.
    pub fn cel_value(&self) -> CelValue {
        self.lazy_value(None).get().clone()
    }

    /// Takes over the trimmed value of an earlier version, which no rule could tell from this one.
    pub fn inherit_cel_value(&self, earlier: &Self) {
        earlier.trimmed.get().map(|cel_value| self.trimmed.set(cel_value.clone()));
    }

    pub fn name(&self) -> &str {
        &self.identity[1]
    }

    pub fn namespace(&self) -> &str {
        &self.identity[0]
    }

    pub fn uid(&self) -> &str {
        &self.identity[2]
    }

    pub fn generation(&self) -> i64 {
        self.number("metadata.generation")
    }

    pub fn revision(&self) -> Option<Revision> {
        self.revision
    }

    pub fn deleting(&self) -> bool {
        !self.at("metadata.deletionTimestamp").is_null()
    }

    pub fn labels(&self) -> &Json {
        self.at("metadata.labels")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels()[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> &str {
        self.at("metadata.annotations")[key].as_str().unwrap_or_default()
    }

    /// The condition of this type, which may be absent.
    pub fn condition<'a>(&'a self, kind: &'a str) -> Condition<'a> {
        let found = self.items("status.conditions").iter().find(|c| c["type"] == kind);
        Condition { kind, json: found.unwrap_or(&Json::Null) }
    }

    /// Those of these conditions that have the status given with them.
    pub fn conditions_at<'a>(
        &'a self,
        wanted: &[(&'a str, &str)],
    ) -> impl Iterator<Item = Condition<'a>> {
        wanted.iter().filter_map(|(kind, status)| {
            Some(self.condition(kind)).filter(|found| found.status() == *status)
        })
    }

    /// The version that a ClusterOperator reports for itself (`operator`) or for an operand.
    pub fn version_of(&self, name: &str) -> &str {
        let found = self.items("status.versions").iter().find(|entry| entry["name"] == name);
        found.map_or("", |entry| entry.text("version"))
    }

    pub fn reference(&self, cluster: &ClusterName) -> ObjectRef {
        ObjectRef::new(cluster, &self.kind, self.namespace(), self.name())
    }
}

impl Convertible for Object {
    /// An object belongs to one run, and so to one footprint.
    fn lazy_value<'a>(&'a self, within: Option<&'a Footprint>) -> LazyValue<'a> {
        let converted = if within.is_some() { &self.trimmed } else { &self.cel_value };
        LazyValue { json: &self.json, within, converted }
    }
}

impl Fields for Object {
    type Tree = Json;

    fn at(&self, path: &str) -> &Json {
        self.json.at(path)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Self::new(Json::deserialize(source)?).map_err(serde::de::Error::custom)
    }
}

/// One of `status.conditions`. Its status is free text: operators have written `unknown`.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a> {
    kind: &'a str,
    json: &'a Json,
}

impl<'a> Condition<'a> {
    pub fn kind(self) -> &'a str {
        self.kind
    }

    pub fn status(self) -> &'a str {
        self.json.text("status")
    }

    pub fn is_true(self) -> bool {
        self.status() == "True"
    }

    pub fn is_false(self) -> bool {
        self.status() == "False"
    }

    pub fn is_absent(self) -> bool {
        self.json.is_null()
    }

    pub fn reason(self) -> &'a str {
        self.json.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.json.text("message")
    }

    pub fn since(self) -> Option<Time> {
        self.json.time("lastTransitionTime")
    }

    /// The generation of the spec that this condition speaks of.
    pub fn generation(self) -> i64 {
        self.json.number("observedGeneration")
    }
}

/// In the cluster's own words: `Degraded=True (Reason): message`.
impl std::fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_absent() {
            return write!(f, "{} is not reported", self.kind);
        }
        f.write_str(&conventions::describe(self.json))
    }
}
