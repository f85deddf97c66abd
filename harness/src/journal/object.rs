use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{
    model::{ClusterName, GroupKind, ObjectRef, Revision, Time, parse_time},
    rules::{Datum, Footprint},
};

/// Reads JSON by dotted path (`status.history.0.state`). What is absent reads as empty, since
/// clusters omit almost any field at some time.
pub trait Fields {
    fn at(&self, path: &str) -> &Value;

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn number(&self, path: &str) -> i64 {
        self.at(path).as_i64().unwrap_or_default()
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn time(&self, path: &str) -> Option<Time> {
        parse_time(self.text(path))
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        // A search is slow to set up, for keys this short.
        let mut rest = Some(path);
        let keys = std::iter::from_fn(|| {
            let path = rest?;
            let dot = path.bytes().position(|byte| byte == b'.');
            rest = dot.map(|dot| &path[dot + 1..]);
            Some(&path[..dot.unwrap_or(path.len())])
        });
        keys.fold(self, |value, key| match value {
            Value::Array(_) => &value[key.parse().unwrap_or(usize::MAX)],
            _ => &value[key],
        })
    }
}

/// One version of one object.
#[derive(Debug)]
pub struct Object {
    kind: GroupKind,
    /// Its namespace, name and UID, which are read too often to be looked up.
    identity: [Box<str>; 3],
    revision: Option<Revision>,
    json: Value,
    datum: OnceLock<Datum>,
    trimmed: OnceLock<Datum>,
}

impl Object {
    pub fn new(json: Value) -> Result<Self, String> {
        if json.text("kind").is_empty() || json.text("metadata.name").is_empty() {
            return Err("an object needs `kind` and `metadata.name`".into());
        }
        let kind = GroupKind::from_api_version(json.text("apiVersion"), json.text("kind"));
        let metadata = json.at("metadata");
        let (identity, revision) = (
            ["namespace", "name", "uid"].map(|key| metadata.text(key).into()),
            Revision::parse(metadata.text("resourceVersion")),
        );
        Ok(Self {
            kind,
            identity,
            revision,
            json,
            datum: OnceLock::new(),
            trimmed: OnceLock::new(),
        })
    }

    pub fn kind(&self) -> &GroupKind {
        &self.kind
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The object as expressions see it, converted on first use.
    pub fn datum(&self) -> Datum {
        self.datum.get_or_init(|| Datum::from(&self.json)).clone()
    }

    /// The same, with only what the rules see. An object belongs to one run, and so to one set of them.
    pub fn datum_within(&self, footprint: &Footprint) -> Datum {
        self.trimmed.get_or_init(|| Datum::within(&self.json, footprint)).clone()
    }

    /// Takes over that of an earlier version, which no rule could tell from this one.
    pub fn inherit_datum(&self, earlier: &Self) {
        earlier.trimmed.get().map(|datum| self.trimmed.set(datum.clone()));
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

    pub fn labels(&self) -> &Value {
        self.at("metadata.labels")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels()[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> &str {
        self.at("metadata.annotations")[key].as_str().unwrap_or_default()
    }

    pub fn condition<'a>(&'a self, kind: &'a str) -> Condition<'a> {
        let found = self.items("status.conditions").iter().find(|c| c["type"] == kind);
        Condition { kind, json: found.unwrap_or(&Value::Null) }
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

impl Fields for Object {
    fn at(&self, path: &str) -> &Value {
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
        Self::new(Value::deserialize(source)?).map_err(serde::de::Error::custom)
    }
}

/// One of `status.conditions`. Its status is free text: operators have written `unknown`.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a> {
    kind: &'a str,
    json: &'a Value,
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
        write!(f, "{}={}", self.kind, self.status())?;
        if !self.reason().is_empty() {
            write!(f, " ({})", self.reason())?;
        }
        if !self.message().is_empty() {
            write!(f, ": {}", self.message())?;
        }
        Ok(())
    }
}
