//! What differs between two versions of an object, for a person to read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::text::plain;
use crate::{
    journal::{Change, Object},
    judge::Trigger,
    model::{Json, ObjectRef, Time, Tree},
};

/// The most fields that are listed for one change.
const MOST_FIELDS: usize = 40;
/// The fields that are never listed, because they change with everything or with nothing.
const NOISE: [&str; 2] = ["resourceVersion", "lastHeartbeatTime"];

/// The change to an object with which a finding began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectChange {
    pub at: Time,
    #[serde(flatten)]
    pub object: ObjectRef,
    pub change: Change,
    /// Whether this was the last progress before a stall, and no fault in itself.
    pub last_progress: bool,
    pub fields: Vec<ChangedField>,
    pub more_fields: usize,
}

/// A field's value before and after a change. `None` means that it is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedField {
    pub path: String,
    pub was: Option<String>,
    pub now: Option<String>,
}

impl ObjectChange {
    /// Lists the fields that the trigger changed.
    pub fn of(trigger: &Trigger, last_progress: bool) -> Self {
        let mut fields = Vec::new();
        let change = match (trigger.old.as_deref().map(Object::json), trigger.new.as_deref()) {
            (Some(old), Some(new)) => {
                compare("", old, new.json(), &mut fields);
                Change::Modified
            }
            (None, Some(_)) => Change::Added,
            (_, None) => Change::Deleted,
        };
        let more_fields = fields.len().saturating_sub(MOST_FIELDS);
        fields.truncate(MOST_FIELDS);
        Self {
            at: trigger.at,
            object: trigger.object.clone(),
            change,
            last_progress,
            fields,
            more_fields,
        }
    }
}

/// Each field that differs between two versions of an object.
pub fn differences(old: &Json, new: &Json) -> Vec<ChangedField> {
    let mut found = Vec::new();
    compare("", old, new, &mut found);
    found
}

/// The field that tells the items of these lists apart, so that a new first item shifts no other.
fn key_of(lists: [&[Json]; 2]) -> Option<&'static str> {
    let distinct = |key: &str, list: &[Json]| {
        list.iter().filter_map(|item| item[key].as_str()).collect::<BTreeSet<_>>().len()
            == list.len()
    };
    ["type", "name", "version", "key"]
        .into_iter()
        .find(|key| lists.iter().all(|list| distinct(key, list)))
}

/// Adds to `found` each field under `path` that differs.
fn compare(path: &str, old: &Json, new: &Json, found: &mut Vec<ChangedField>) {
    let shown = |value: &Json| match value {
        Json::Null => None,
        Json::Text(text) => Some(plain(text, 300)),
        other => Some(plain(&other.to_string(), 300)),
    };
    match (old, new) {
        _ if old == new => {}
        (Json::Map(_) | Json::Null, Json::Map(_) | Json::Null) => {
            let keys = [old, new]
                .into_iter()
                .filter_map(Json::as_map)
                .flat_map(|map| map.iter())
                .map(|(key, _)| key);
            for key in keys.filter(|key| !NOISE.contains(key)).collect::<BTreeSet<_>>() {
                compare(
                    format!("{path}.{key}").trim_start_matches('.'),
                    &old[key],
                    &new[key],
                    found,
                );
            }
        }
        (Json::List(was), Json::List(now)) => match key_of([was, now]) {
            Some(key) => {
                let names = now.iter().chain(was).filter_map(|item| item[key].as_str());
                for name in names.collect::<indexmap::IndexSet<_>>() {
                    let [was, now] = [was, now].map(|list| {
                        list.iter().find(|item| item[key] == name).unwrap_or(&Json::Null)
                    });
                    compare(&format!("{path}[{name}]"), was, now, found);
                }
            }
            None => (0..was.len().max(now.len())).for_each(|index| {
                compare(&format!("{path}[{index}]"), &old[index], &new[index], found)
            }),
        },
        _ => found.push(ChangedField { path: plain(path, 300), was: shown(old), now: shown(new) }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_are_matched_by_name_and_noise_is_left_out() {
        let old = json!({"resourceVersion": "1", "history": [{"version": "1", "state": "Completed"}], "ports": [1]});
        let new = json!({"resourceVersion": "2", "history": [{"version": "2"}, {"version": "1", "state": "Partial"}], "ports": []});
        let mut found = Vec::new();
        compare("", &old.into(), &new.into(), &mut found);
        let found: Vec<_> =
            found.iter().map(|f| (&*f.path, f.was.as_deref(), f.now.as_deref())).collect();
        assert_eq!(
            found,
            [
                ("history[2].version", None, Some("2")),
                ("history[1].state", Some("Completed"), Some("Partial")),
                ("ports[0]", Some("1"), None),
            ]
        );
    }
}
