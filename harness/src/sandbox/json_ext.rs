//! How the simulated operators read and write objects. On purpose, none of this is shared with the
//! judge: a field that both misread would cancel itself out.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

/// Reads the fields of a Kubernetes object. An absent field reads as empty or zero.
pub trait JsonExt {
    /// The text at a JSON pointer, or nothing.
    fn str(&self, pointer: &str) -> &str;
    /// The number at a JSON pointer.
    fn int(&self, pointer: &str) -> i64;
    /// The list at a JSON pointer.
    fn all(&self, pointer: &str) -> &[Value];
    /// One annotation's value.
    fn annotation(&self, key: &str) -> &str;
    /// One label's value, if the label is there.
    fn label(&self, key: &str) -> Option<&str>;
    /// The condition of this type, or null.
    fn condition(&self, kind: &str) -> &Value;

    /// The object's name.
    fn name(&self) -> &str {
        self.str("/metadata/name")
    }

    /// The object's namespace.
    fn namespace(&self) -> &str {
        self.str("/metadata/namespace")
    }

    /// The object's UID.
    fn uid(&self) -> &str {
        self.str("/metadata/uid")
    }

    /// The object's generation.
    fn generation(&self) -> i64 {
        self.int("/metadata/generation")
    }

    /// Whether the object is being deleted.
    fn deleting(&self) -> bool {
        !self.str("/metadata/deletionTimestamp").is_empty()
    }

    /// Whether this condition is `True`.
    fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    /// Whether one of the owner references names `owner`.
    fn owned_by(&self, owner: &Value) -> bool {
        self.all("/metadata/ownerReferences")
            .iter()
            .any(|reference| reference["uid"] == owner.uid())
    }
}

/// The value at a JSON pointer, or null.
fn walk<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    pointer.split(['/']).skip(1).fold(value, |value, key| match value {
        Value::Array(_) => &value[key.parse().unwrap_or(usize::MAX)],
        _ => &value[key],
    })
}

impl JsonExt for Value {
    fn str(&self, pointer: &str) -> &str {
        walk(self, pointer).as_str().unwrap_or_default()
    }

    fn int(&self, pointer: &str) -> i64 {
        walk(self, pointer).as_i64().unwrap_or_default()
    }

    fn all(&self, pointer: &str) -> &[Value] {
        walk(self, pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn annotation(&self, key: &str) -> &str {
        self["metadata"]["annotations"][key].as_str().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn condition(&self, kind: &str) -> &Value {
        self.all("/status/conditions").iter().find(|c| c["type"] == kind).unwrap_or(&Value::Null)
    }
}

/// The present time, as Kubernetes writes it.
pub fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// A hash that is the same on every run.
pub fn hash(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

/// A UUID that depends only on its input.
pub fn uuid(of: impl Hash) -> String {
    let high = hash((&of, 0));
    let low = hash((&of, 1));
    format!("{:08x}-{:04x}-4000-8000-{:012x}", high >> 32, high & 0xffff, low >> 16)
}

/// Resolves a field that is a number or a percentage.
pub fn portion(field: &Value, total: usize, round_up: bool) -> Option<usize> {
    let percent = || field.as_str()?.strip_suffix('%')?.parse::<usize>().ok();
    let scaled = |percent: usize| {
        if round_up { (percent * total).div_ceil(100) } else { percent * total / 100 }
    };
    field.as_u64().map(|count| count as usize).or_else(|| percent().map(scaled))
}

/// An object's status, being edited.
pub struct Status {
    pub fields: Value,
    /// Stamped on each condition that is set, for the kinds that do so.
    generation: Option<i64>,
}

impl Status {
    /// Starts from the object's present status.
    pub fn of(object: &Value) -> Self {
        Self { fields: object.get("status").cloned().unwrap_or(json!({})), generation: None }
    }

    /// The same, for a kind whose conditions carry `observedGeneration`.
    pub fn stamped(object: &Value) -> Self {
        Self { generation: Some(object.generation()), ..Self::of(object) }
    }

    /// Sets a condition to `True` or `False`.
    pub fn set(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        self.put(kind, if holds { "True" } else { "False" }, reason, message);
    }

    /// Sets a condition to its healthy value, or to the other one with a reason and message.
    pub fn expect(&mut self, kind: &str, healthy: bool, problem: Option<(&str, String)>) {
        match problem {
            Some((reason, message)) => self.set(kind, !healthy, reason, &message),
            None => self.set(kind, healthy, "AsExpected", ""),
        }
    }

    /// Sets a condition. Its transition time moves only if its status does.
    pub fn put(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        let mut conditions = match self.fields["conditions"].take() {
            Value::Array(conditions) => conditions,
            _ => Vec::new(),
        };
        let index = conditions.iter().position(|c| c["type"] == kind).unwrap_or(conditions.len());
        let unchanged = conditions.get(index).filter(|old| old["status"] == status);
        let since = unchanged.map_or_else(|| now().into(), |old| old["lastTransitionTime"].clone());
        let mut condition = json!({"type": kind, "status": status, "lastTransitionTime": since});
        if !reason.is_empty() {
            condition["reason"] = reason.into();
        }
        if !message.is_empty() || self.generation.is_some() {
            condition["message"] = message.into();
        }
        if let Some(generation) = self.generation {
            condition["observedGeneration"] = generation.into();
        }
        conditions.splice(index..(index + 1).min(conditions.len()), [condition]);
        self.fields["conditions"] = conditions.into();
    }

    /// Removes a condition.
    pub fn remove(&mut self, kind: &str) {
        if let Some(conditions) = self.fields.get_mut("conditions").and_then(Value::as_array_mut) {
            conditions.retain(|condition| condition["type"] != kind);
        }
    }
}
