//! Compares an object with a part of one, as kuttl's assertions do.

use crate::model::{Json, Tree, brief};

/// Each way in which `actual` departs from `wanted`, with the value that it has.
pub fn mismatches(wanted: &Json, actual: &Json) -> Vec<String> {
    let mut found = Vec::new();
    compare("", wanted, actual, &mut found);
    found
}

/// Adds each mismatch at or under `path` to `found`.
fn compare(path: &str, wanted: &Json, actual: &Json, found: &mut Vec<String>) {
    match (wanted, actual) {
        (Json::Map(fields), Json::Map(_) | Json::Null)
            if !(fields.iter().len() == 0 && actual.is_null()) =>
        {
            for (key, field) in fields.iter() {
                compare(
                    format!("{path}.{key}").trim_start_matches('.'),
                    field,
                    &actual[key],
                    found,
                );
            }
        }
        (Json::List(conditions), _) if by_type(path, conditions) => {
            for condition in conditions {
                let path = format!("{path}[{}]", condition["type"].as_str().unwrap_or_default());
                match actual
                    .as_list()
                    .into_iter()
                    .flatten()
                    .find(|one| one["type"] == condition["type"])
                {
                    Some(actual) => compare(&path, condition, actual, found),
                    None => found.push(format!("{path} is absent")),
                }
            }
        }
        (Json::List(items), Json::List(have)) if items.len() == have.len() => {
            for (index, (item, actual)) in items.iter().zip(have).enumerate() {
                compare(&format!("{path}[{index}]"), item, actual, found);
            }
        }
        (Json::List(items), Json::List(have)) => {
            found.push(format!(
                "{path} has {} items, not {}: {}",
                have.len(),
                items.len(),
                brief(actual)
            ));
        }
        _ if same(wanted, actual) => {}
        (Json::Null, _) => found.push(format!("{path} is {}, not absent", brief(actual))),
        (_, Json::Null) => found.push(format!("{path} is absent, not {}", brief(wanted))),
        _ => found.push(format!("{path} is {}, not {}", brief(actual), brief(wanted))),
    }
}

/// Whether a list is of conditions, which are matched by `type` and not by position.
fn by_type(path: &str, items: &[Json]) -> bool {
    path.ends_with("conditions")
        && !items.is_empty()
        && items.iter().all(|item| item["type"].as_str().is_some())
}

/// Whether two values that hold no others are equal. A boolean or a number also equals its text,
/// since quotes are easily left off `status: True` and `version: 4.19`.
fn same(wanted: &Json, actual: &Json) -> bool {
    match (wanted, actual) {
        (Json::Bool(_) | Json::Number(_), Json::Text(text)) => {
            wanted.to_string().eq_ignore_ascii_case(text)
        }
        (Json::Number(wanted), Json::Number(actual)) if wanted.is_f64() || actual.is_f64() => {
            wanted.as_f64() == actual.as_f64()
        }
        (Json::List(items), Json::Null) => items.is_empty(),
        _ => wanted == actual,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"spec": {"replicas": 2, "paused": null}}), &[])]
    #[case(json!({"status": {"conditions": [{"type": "Ready", "status": true}, {"type": "Failing"}]}}), &[])]
    #[case(json!({"spec": {"ports": [{}, {"port": 443}]}}), &[])]
    #[case(
        json!({"spec": {"paused": false, "replicas": 3}, "status": {"conditions": [{"type": "Failing", "status": "True"}, {"type": "New"}]}}),
        &[
            "spec.paused is absent, not false",
            "spec.replicas is 2, not 3",
            r#"status.conditions[Failing].status is "False", not "True""#,
            "status.conditions[New] is absent",
        ],
    )]
    #[case(json!({"spec": {"ports": [{"port": 80}]}}), &[r#"spec.ports has 2 items, not 1: [{"port":80},{"port":443}]"#])]
    #[case(json!({"spec": {"replicas": null, "strategy": {}}}), &["spec.replicas is 2, not absent", "spec.strategy is absent, not {}"])]
    #[case(json!({"spec": {"replicas": {"min": 2}}}), &[r#"spec.replicas is 2, not {"min":2}"#])]
    fn names_each_mismatch(#[case] wanted: serde_json::Value, #[case] found: &[&str]) {
        let actual = json!({
            "spec": {"replicas": 2, "ports": [{"port": 80}, {"port": 443}]},
            "status": {"conditions": [{"type": "Failing", "status": "False"}, {"type": "Ready", "status": "True"}]},
        });
        assert_eq!(mismatches(&wanted.into(), &actual.into()), found);
    }
}
