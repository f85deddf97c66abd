//! Where a stored object does not fit a CRD's schema, by the rules of structural schemas.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::journal::{Fields, Object};

/// What becomes of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// The server stops serving it, and drops it at the next write.
    Pruned,
    Invalid,
    /// It changes, though nobody has written to it.
    Defaulted,
}

/// One field that a schema treats in such a way.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Misfit {
    pub effect: Effect,
    pub field: String,
    /// It reads after the field's name.
    pub what: String,
}

/// The misfits that a change to its CRD brings upon an object.
pub fn caused(old: &Object, new: &Object, object: &Object) -> BTreeSet<Misfit> {
    let value = Value::from(object.json());
    let own = object.text("apiVersion").rsplit('/').next().unwrap_or_default();
    // Without a webhook, an object is stored with the fields that it has, less those that are unknown there.
    let schemas = |crd: &Object| -> Vec<Value> {
        let converts = crd.text("spec.conversion.strategy") == "Webhook";
        let versions = crd.items("spec.versions").iter();
        let mut used: Vec<_> = versions
            .filter(|one| one["name"] == own || (one.flag("storage") && !converts))
            .collect();
        used.sort_by_key(|one| one["name"] != own);
        used.into_iter().map(|one| one.at("schema.openAPIV3Schema").into()).collect()
    };
    let (old, new) = (schemas(old), schemas(new));
    let misfits = |schemas: &[Value]| {
        let mut found = BTreeSet::new();
        let earlier = old.first().unwrap_or(&Value::Null);
        schemas.iter().for_each(|schema| walk("", &value, schema, earlier, &mut found));
        found
    };
    let before = misfits(&old);
    misfits(&new).into_iter().filter(|one| !before.contains(one)).collect()
}

/// Checks a value, and all within it. `earlier` is its schema before the change.
fn walk(path: &str, value: &Value, schema: &Value, earlier: &Value, found: &mut BTreeSet<Misfit>) {
    let mut note = |effect, field: &str, what: String| {
        found.insert(Misfit { effect, field: field.to_owned(), what });
    };
    if let Some(what) = violation(value, schema) {
        return note(Effect::Invalid, path, what);
    }
    // The server fills in a default as it reads, so such a value may never have been stored.
    if earlier["default"] == *value && schema["default"] != *value && !value.is_null() {
        note(Effect::Defaulted, path, format!("no longer defaults to {value}"));
    }
    let within = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
    match value {
        Value::Array(items) if schema["items"].is_object() => {
            let path = format!("{path}[]");
            items
                .iter()
                .for_each(|item| walk(&path, item, &schema["items"], &earlier["items"], found));
        }
        Value::Object(fields) => {
            let declared = schema["properties"].as_object().into_iter().flatten();
            for (key, absent) in declared.filter(|(key, _)| !fields.contains_key(*key)) {
                if let Some(default) = absent.get("default") {
                    note(Effect::Defaulted, &within(key), format!("now defaults to {default}"));
                } else if schema.items("required").iter().any(|required| required == key) {
                    note(Effect::Invalid, &within(key), "is now required, and is absent".into());
                }
            }
            let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
            let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
                || schema["additionalProperties"] == true;
            for (key, field) in fields {
                match schema_of(key, schema) {
                    _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&&**key) => {}
                    Some(own) => walk(
                        &within(key),
                        field,
                        own,
                        schema_of(key, earlier).unwrap_or(&Value::Null),
                        found,
                    ),
                    None if is_open || schema.is_null() => {}
                    None => {
                        let what = "is no longer in the schema".into();
                        found.insert(Misfit { effect: Effect::Pruned, field: within(key), what });
                    }
                }
            }
        }
        _ => {}
    }
}

fn schema_of<'a>(key: &str, parent: &'a Value) -> Option<&'a Value> {
    let any = || parent.get("additionalProperties").filter(|schema| schema.is_object());
    parent["properties"].get(key).or_else(any)
}

/// The first thing that a schema has against a value itself. It quotes no value, which may be secret.
fn violation(value: &Value, schema: &Value) -> Option<String> {
    let fits = match schema.text("type") {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "number" => value.is_number(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        _ => true,
    };
    if !fits && !value.is_null() {
        return Some(format!("must now be of the type {}", schema.text("type")));
    }
    // Its stand-in says nothing of a masked value.
    if value.is_null() || value.as_str().is_some_and(|text| text.contains("redacted")) {
        return None;
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Some(format!("must now be one of {}", schema["enum"]));
    }
    let pattern = schema["pattern"].as_str().and_then(|pattern| regex::Regex::new(pattern).ok());
    if let Some((pattern, _)) =
        pattern.zip(value.as_str()).filter(|(pattern, text)| !pattern.is_match(text))
    {
        return Some(format!("must now match {pattern}"));
    }
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties"),
        _ => return None,
    };
    let past = |key: &str, exclusive: &str, beyond: fn(&f64, &f64) -> bool| {
        let limit = schema[key].as_f64()?;
        let is_past = beyond(&size, &limit) || (size == limit && schema[exclusive] == true);
        is_past.then(|| format!("now has the {key} {limit}"))
    };
    past(least, "exclusiveMinimum", f64::lt).or_else(|| past(most, "exclusiveMaximum", f64::gt))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// A CRD with a version for each schema of `spec`, of which the last is stored.
    fn crd(specs: &[&Value], strategy: &str) -> Object {
        let versions = specs.iter().enumerate().map(|(index, spec)| {
            let schema = json!({"type": "object", "properties": {"spec": spec}});
            json!({"name": format!("v{}", index + 1), "storage": index + 1 == specs.len(), "schema": {"openAPIV3Schema": schema}})
        });
        let spec =
            json!({"versions": versions.collect::<Value>(), "conversion": {"strategy": strategy}});
        Object::new(
            json!({"kind": "CustomResourceDefinition", "metadata": {"name": "w"}, "spec": spec}),
        )
        .unwrap()
    }

    fn usual() -> Value {
        json!({"type": "object", "properties": {
            "colour": {"type": "string"},
            "size": {"type": "integer", "default": 3},
            "odd": {"type": "integer", "maximum": 1},
            "parts": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "string"}}}},
            "unused": {"type": "string"},
        }})
    }

    fn effects(new: &Object) -> String {
        let spec = json!({"colour": "blue", "size": 3, "odd": 5, "parts": [{"id": "a"}]});
        let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});
        let found = caused(&crd(&[&usual()], "None"), new, &Object::new(widget).unwrap());
        found
            .iter()
            .map(|one| format!("{:?} {}", one.effect, one.field))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The usual schema, with one part replaced or, by null, removed.
    fn changed(path: &str, part: Value) -> Value {
        let mut schema = usual();
        let (parent, key) = path.rsplit_once('/').unwrap();
        let parent = schema.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        drop(if part.is_null() { parent.remove(key) } else { parent.insert(key.into(), part) });
        schema
    }

    #[rstest]
    #[case("/properties/colour", Value::Null, "Pruned spec.colour")]
    #[case("/properties/parts/items/properties/id", Value::Null, "Pruned spec.parts[].id")]
    #[case("/properties/colour/type", json!("integer"), "Invalid spec.colour")]
    #[case("/properties/colour/enum", json!(["red"]), "Invalid spec.colour")]
    #[case("/properties/colour/pattern", json!("^r"), "Invalid spec.colour")]
    #[case("/properties/colour/maxLength", json!(3), "Invalid spec.colour")]
    #[case("/properties/size/minimum", json!(4), "Invalid spec.size")]
    #[case("/required", json!(["unused"]), "Invalid spec.unused")]
    #[case("/properties/size/default", json!(4), "Defaulted spec.size")]
    #[case("/properties/unused/default", json!("a"), "Defaulted spec.unused")]
    #[case("/properties/unused", Value::Null, "")]
    #[case("/properties/new", json!({"type": "string"}), "")]
    #[case("/properties/colour/enum", json!(["red", "blue"]), "")]
    #[case("/properties/size/minimum", json!(3), "")]
    #[case("/required", json!(["colour"]), "")]
    #[case("/properties/parts/items", json!({"x-kubernetes-preserve-unknown-fields": true}), "")]
    fn only_what_stored_objects_have_counts(
        #[case] path: &str,
        #[case] part: Value,
        #[case] expected: &str,
    ) {
        assert_eq!(effects(&crd(&[&changed(path, part)], "None")), expected);
    }

    #[rstest]
    #[case("None", "Pruned spec.colour")]
    #[case("Webhook", "")]
    fn a_new_stored_version_prunes_unless_a_webhook_converts(
        #[case] strategy: &str,
        #[case] expected: &str,
    ) {
        let renamed = changed("/properties/colour", Value::Null);
        assert_eq!(effects(&crd(&[&usual(), &renamed], strategy)), expected);
    }
}
