//! Kubernetes label selectors.

use std::{fmt, str::FromStr};

use super::{ParseError, Tree};

/// A label selector, from `kubectl -l` text or from an object's own field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Selector(Vec<(String, Requirement)>);

/// What a selector demands of one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Requirement {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
}

impl Selector {
    /// Reads a `LabelSelector`, or a plain map of labels. `None` stands for a null or malformed
    /// one, which selects nothing.
    pub fn from_json(selector: &impl Tree) -> Option<Self> {
        let structured =
            selector.entries()?.any(|(key, _)| matches!(key, "matchLabels" | "matchExpressions"));
        let labels = if structured { &selector["matchLabels"] } else { selector };
        let mut tests = Vec::new();
        for (key, value) in labels.entries().into_iter().flatten() {
            tests.push((key.to_owned(), Requirement::In(vec![value.as_str()?.to_owned()])));
        }
        for term in selector["matchExpressions"].as_list().unwrap_or_default() {
            let values = term["values"].as_list().unwrap_or_default().iter();
            let values = values.filter_map(Tree::as_str).map(str::to_owned).collect();
            let test = match term["operator"].as_str()? {
                "In" => Requirement::In(values),
                "NotIn" => Requirement::NotIn(values),
                "Exists" => Requirement::Exists,
                "DoesNotExist" => Requirement::Absent,
                _ => return None,
            };
            tests.push((term["key"].as_str()?.to_owned(), test));
        }
        Some(Self(tests))
    }

    /// The labels for which it allows only one value, each with that value.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, test)| match test {
            Requirement::In(values) if values.len() == 1 => Some((&**key, &*values[0])),
            _ => None,
        })
    }

    /// Whether a `metadata.labels` map is selected.
    pub fn matches(&self, labels: &impl Tree) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels[key.as_str()].as_str();
            let among = |values: &[String]| value.is_some_and(|v| values.iter().any(|x| x == v));
            match test {
                Requirement::Exists => value.is_some(),
                Requirement::Absent => value.is_none(),
                Requirement::In(values) => among(values),
                Requirement::NotIn(values) => !among(values),
            }
        })
    }
}

/// Reads a label's key or value.
fn word(text: &str) -> Option<String> {
    let text = text.trim();
    let valid = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    valid.then(|| text.to_owned())
}

/// Reads one requirement, with the key that it applies to.
fn term(text: &str) -> Option<(String, Requirement)> {
    let set = |list: &str| {
        let list = list.trim().strip_prefix('(')?.strip_suffix(')')?;
        list.split(',').map(word).collect::<Option<Vec<_>>>()
    };
    let (key, test) = if let Some((key, list)) = text.split_once(" notin") {
        (key, Requirement::NotIn(set(list)?))
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Requirement::NotIn(vec![word(value)?]))
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, Requirement::In(vec![word(value)?]))
    } else if let Some((key, list)) = text.split_once(" in") {
        (key, Requirement::In(set(list)?))
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Requirement::Absent)
    } else {
        (text, Requirement::Exists)
    };
    Some((word(key).filter(|key| !key.is_empty())?, test))
}

impl FromStr for Selector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        });
        let tests: Option<_> = terms.map(|text| term(text.trim())).collect();
        tests.map(Self).ok_or_else(|| {
            ParseError::new(format!(
                "`{text}` is not a label selector; write one like `app=web,tier in (a,b),!canary`"
            ))
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.0.iter().map(|(key, test)| match test {
            Requirement::Exists => key.clone(),
            Requirement::Absent => format!("!{key}"),
            Requirement::In(values) if values.len() == 1 => format!("{key}={}", values[0]),
            Requirement::In(values) => format!("{key} in ({})", values.join(",")),
            Requirement::NotIn(values) => format!("{key} notin ({})", values.join(",")),
        });
        f.write_str(&terms.collect::<Vec<_>>().join(","))
    }
}

super::text_serde!(Selector);

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::{Value, json};

    #[rstest]
    #[case("app=web", true)]
    #[case("app==db", false)]
    #[case("app!=db, role", true)]
    #[case("role=", true)]
    #[case("app in (db, web),!canary", true)]
    #[case("app notin (web)", false)]
    #[case("missing notin (x)", true)]
    #[case("!role", false)]
    fn matches_as_kubectl_does(#[case] selector: Selector, #[case] selected: bool) {
        assert_eq!(selector.matches(&json!({"app": "web", "role": ""})), selected);
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }

    #[test]
    fn reads_an_objects_selector() {
        let field = json!({"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "Exists"}]});
        assert_eq!(Selector::from_json(&field), "a=b,c".parse().ok());
        assert_eq!(Selector::from_json(&Value::Null), None);
    }

    #[rstest]
    fn rejects(#[values("app: web", "a in b", "=x", "a,,b")] text: &str) {
        assert!(text.parse::<Selector>().is_err());
    }
}
