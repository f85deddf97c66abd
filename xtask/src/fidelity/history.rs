//! Reduces each object to the states that a view can tell apart, which leaves timing out.

use std::collections::{BTreeMap, BTreeSet};

use regex::Captures;
use serde_json::Value;

use super::{
    family::{Family, Pattern, View},
    trace::Change,
};
use crate::items;

/// The states of one object, or of one of its conditions, in order and without repeats.
pub type History = Vec<String>;

/// The different histories of the objects that a view selects.
pub fn of(changes: &[Change], view: &View, family: &Family) -> BTreeSet<History> {
    let matches = |pattern: &Option<Pattern>, text: &str| {
        pattern.as_ref().is_none_or(|pattern| pattern.0.is_match(text))
    };
    let selected = changes.iter().filter(|Change { cluster, object, .. }| {
        *cluster == view.cluster
            && object["kind"] == view.kind
            && matches(&view.name, object["metadata"]["name"].as_str().unwrap_or_default())
    });
    let mut objects = BTreeMap::<_, BTreeMap<_, History>>::new();
    for change in selected {
        let histories = objects.entry(change.identity()).or_default();
        let mut states = states(change, view);
        for removed in histories.keys() {
            states.entry(String::clone(removed)).or_insert_with(|| format!("{removed}: absent"));
        }
        for (part, state) in states {
            histories.entry(part).or_default().push(state);
        }
    }
    let histories = objects.into_values().flat_map(BTreeMap::into_values);
    histories
        .map(|history| normalise(history, family))
        .filter(|history| history.iter().any(|state| matches(&view.having, state)))
        .collect()
}

/// The state of the whole object under an empty name, or of each condition under its type.
fn states(change: &Change, view: &View) -> BTreeMap<String, String> {
    let state = |of: &Value| {
        let fields = view.fields.iter().map(|(name, field)| (name, field.read(of)));
        let fields = fields.filter(|(_, value)| !value.is_empty());
        let fields: Vec<_> = fields.map(|(name, value)| format!("{name}={value}")).collect();
        if fields.is_empty() { "unset".to_owned() } else { fields.join(" ") }
    };
    if !view.per_condition {
        let state = if change.deleted { "deleted".into() } else { state(&change.object) };
        return [(String::new(), state)].into();
    }
    let conditions = items(&change.object["status"]["conditions"]).map(|condition| {
        let kind = condition["type"].as_str().unwrap_or_default();
        (kind.to_owned(), format!("{kind}: {}", state(condition)))
    });
    conditions.collect()
}

/// Applies the family's `number` and `replace`, and drops the repeats.
fn normalise(mut history: History, family: &Family) -> History {
    history.dedup();
    let mut seen = Vec::<String>::new();
    let mut number = |found: &Captures| {
        let index = seen.iter().position(|name| *name == found[0]).unwrap_or_else(|| {
            seen.push(found[0].to_owned());
            seen.len() - 1
        });
        format!("#{}", index + 1)
    };
    for state in &mut history {
        if let Some(Pattern(pattern)) = &family.number {
            *state = pattern.replace_all(state, &mut number).into_owned();
        }
        for replacement in &family.replace {
            *state = replacement.text.0.replace_all(state, &replacement.with).into_owned();
        }
    }
    history.dedup();
    history
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::family::Cluster, *};

    const FAMILY: &str = "
        number: 'hash-\\w+'
        replace: [{text: 'node-\\d', with: NODE}]
        scenarios: []
        views:
          whole: {kind: Pool, name: ^a, fields: {at: $.spec.at}, compare: [end]}
          moved: {kind: Pool, having: '#2', fields: {at: $.spec.at}, compare: [end]}
          conditions: {kind: Pool, perCondition: true, fields: {is: $.status}, compare: [end]}";

    fn histories(view: &str) -> Vec<String> {
        let family: Family = serde_yaml::from_str(FAMILY).unwrap();
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let changes = [
            ("a", "", &ready, false),
            ("b", "hash-x", &json!([]), false),
            ("a", "hash-y on node-1", &ready, false),
            ("a", "hash-y on node-2", &json!([]), false),
            ("a", "hash-x", &json!([]), false),
            ("a", "hash-x", &json!([]), true),
        ];
        let changes = changes.map(|(name, at, conditions, deleted)| {
            let object = json!({
                "kind": "Pool", "metadata": {"name": name},
                "spec": {"at": at}, "status": {"conditions": conditions},
            });
            Change { cluster: Cluster::Hub, deleted, object }
        });
        of(&changes, &family.views[view], &family).iter().map(|all| all.join(", ")).collect()
    }

    #[test]
    fn a_history_keeps_only_what_its_view_tells_apart() {
        assert_eq!(histories("whole"), ["unset, at=#1 on NODE, at=#2, deleted"]);
        assert_eq!(histories("moved"), histories("whole"));
        assert_eq!(histories("conditions"), ["Ready: is=True, Ready: absent"]);
    }
}
