//! How the modelled operators read and write objects. On purpose, none of this is shared with the
//! judge: a field that both misread would cancel itself out.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

pub trait Doc {
    /// The text at a JSON pointer, or nothing.
    fn str(&self, pointer: &str) -> &str;
    fn int(&self, pointer: &str) -> i64;
    fn all(&self, pointer: &str) -> &[Value];
    fn annotation(&self, key: &str) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn condition(&self, kind: &str) -> &Value;

    fn name(&self) -> &str {
        self.str("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.str("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.str("/metadata/uid")
    }

    fn generation(&self) -> i64 {
        self.int("/metadata/generation")
    }

    fn deleting(&self) -> bool {
        !self.str("/metadata/deletionTimestamp").is_empty()
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    fn owned_by(&self, owner: &Value) -> bool {
        self.all("/metadata/ownerReferences")
            .iter()
            .any(|reference| reference["uid"] == owner.uid())
    }
}

fn walk<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    pointer.split(['/']).skip(1).fold(value, |value, key| match value {
        Value::Array(_) => &value[key.parse().unwrap_or(usize::MAX)],
        _ => &value[key],
    })
}

impl Doc for Value {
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

pub fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

pub fn hash(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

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
    pub fn of(object: &Value) -> Self {
        Self { fields: object.get("status").cloned().unwrap_or(json!({})), generation: None }
    }

    pub fn stamped(object: &Value) -> Self {
        Self { generation: Some(object.generation()), ..Self::of(object) }
    }

    pub fn set(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        self.put(kind, if holds { "True" } else { "False" }, reason, message);
    }

    /// Sets a condition to its healthy value, or to the other one with a reason and message.
    pub fn expect(&mut self, kind: &str, healthy: bool, trouble: Option<(&str, String)>) {
        match trouble {
            Some((reason, message)) => self.set(kind, !healthy, reason, &message),
            None => self.set(kind, healthy, "AsExpected", ""),
        }
    }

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

    pub fn remove(&mut self, kind: &str) {
        if let Some(conditions) = self.fields.get_mut("conditions").and_then(Value::as_array_mut) {
            conditions.retain(|condition| condition["type"] != kind);
        }
    }
}
