//! The fields that each kind is known to have, with their types and values.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::{
    model::{GroupKind, KindRef, misspelling_of, nearest, yaml},
    rules::ValueType,
};

/// The variable that switches these checks off, for a cluster with fields newer than uplevel.
pub const SWITCH: &str = "checkFields";

/// The last item of a list of values that is not complete.
const OTHERS: &str = "...";

/// The fields of Kubernetes' own kinds. `cargo xtask fields` writes it from k8s-openapi.
const KUBERNETES: &str = include_str!("../kubernetes_fields.json");

/// Each name leads to a tree of fields. fields.yaml says what its leaves mean.
static KNOWN: LazyLock<Map<String, Value>> = LazyLock::new(|| {
    let listed = yaml::documents(include_str!("../fields.yaml")).ok().and_then(|mut all| all.pop());
    let mut known = listed.and_then(|listed| listed.as_object().cloned()).unwrap_or_default();
    let mut generated: Value = serde_json::from_str(KUBERNETES).unwrap_or_default();
    for (name, fields) in known["@values"].as_object().into_iter().flatten() {
        for (field, values) in fields.as_object().into_iter().flatten() {
            generated["types"][name][field] = values.clone();
        }
    }
    let types = &generated["types"];
    let metadata = tree(types, &"ObjectMeta".into());
    for (_, kind) in known.iter_mut().filter(|(name, _)| !name.starts_with('@')) {
        kind["apiVersion"] = Value::Null;
        kind["kind"] = Value::Null;
        kind["metadata"] = metadata.clone();
    }
    let kinds = generated["kinds"].as_object().into_iter().flatten();
    known.extend(kinds.map(|(kind, name)| (kind.clone(), tree(types, name))));
    known
});

/// A read of a field that its kind does not have, or a test for a value that the field never has.
#[derive(Debug, thiserror::Error)]
pub enum FieldError {
    #[error("{owner} has no field `{field}`; {hint} (If yours does, set {SWITCH}=false.)")]
    Unknown { owner: String, field: String, hint: String },
    #[error("`{field}` of {owner} is never {value}; it is one of {choices}")]
    NeverHas { owner: String, field: String, value: String, choices: String },
    #[error("`{field}` of {owner} is never {value}; did you mean \"{meant}\"?")]
    Misspelt { owner: String, field: String, value: String, meant: String },
}

/// The tree of fields under a generated type. Anything but a type's name is a leaf.
fn tree(types: &Value, name: &Value) -> Value {
    let fields = name.as_str().and_then(|name| types[name].as_object());
    let subtree = |(field, name): (&String, &Value)| (field.clone(), tree(types, name));
    fields.map_or_else(|| name.clone(), |fields| fields.iter().map(subtree).collect())
}

/// What is known of one field, or of a whole object.
#[derive(Clone)]
pub struct Field {
    tree: &'static Value,
    owner: String,
    path: Vec<String>,
}

impl Field {
    fn root(owner: String, tree: Option<&'static Value>) -> Self {
        Self { tree: tree.unwrap_or(&Value::Null), owner, path: Vec::new() }
    }

    /// An object of a kind. One that is not known may have any field.
    pub fn of_kind(kind: &KindRef) -> Self {
        let named = |name: &str| {
            let parts = name.split_once('.');
            parts.is_some_and(|(name, group)| kind.matches(&GroupKind::new(group, name)))
        };
        let tree = KNOWN.iter().find(|(name, _)| named(name)).map(|(_, tree)| tree);
        Self::root(kind.to_string(), tree)
    }

    /// One of the values that are no object, by its key in fields.yaml.
    pub fn of_value(key: &str, owner: String) -> Self {
        Self::root(owner, KNOWN.get(key))
    }

    /// Steps down to a field.
    pub fn child(&self, field: &str) -> Result<Self, FieldError> {
        let path = [&self.path[..], &[field.to_owned()]].concat();
        let owner = self.owner.clone();
        let Some(fields) = self.tree.as_object() else {
            return Ok(Self { tree: &Value::Null, owner, path });
        };
        let Some(tree) = fields.get(field) else {
            let names = || fields.keys().map(String::as_str);
            let hint = match nearest(field, names()) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("there it has: {}.", names().collect::<Vec<_>>().join(", ")),
            };
            return Err(FieldError::Unknown { owner, field: path.join("."), hint });
        };
        Ok(Self { tree, owner, path })
    }

    /// The type of its value, if that is known.
    pub fn value_type(&self) -> Option<ValueType> {
        match self.tree {
            Value::Object(_) => Some(ValueType::Collection),
            Value::Array(_) => Some(ValueType::Text),
            leaf => match leaf.as_str()? {
                "number" => Some(ValueType::Number),
                "flag" => Some(ValueType::Bool),
                _ => Some(ValueType::Text),
            },
        }
    }

    /// Refuses a value that the field never has, since a test for one quietly switches a check off.
    pub fn may_be(&self, value: &Value) -> Result<(), FieldError> {
        let Some(choices) = self.tree.as_array().filter(|choices| !choices.contains(value)) else {
            return Ok(());
        };
        if choices.last().is_some_and(|last| last == OTHERS) {
            return self.spelt_as_one_of(value, choices.iter().filter_map(Value::as_str));
        }
        Err(FieldError::NeverHas {
            owner: self.owner.clone(),
            field: self.path.join("."),
            value: value.to_string(),
            choices: self.tree.to_string(),
        })
    }

    /// Refuses a value that is a misspelling of one of the usual ones.
    pub fn spelt_as_one_of<'a>(
        &self,
        value: &Value,
        usual: impl Iterator<Item = &'a str>,
    ) -> Result<(), FieldError> {
        value.as_str().and_then(|text| misspelling_of(text, usual)).map_or(Ok(()), |meant| {
            Err(FieldError::Misspelt {
                owner: self.owner.clone(),
                field: self.path.join("."),
                value: value.to_string(),
                meant: meant.to_owned(),
            })
        })
    }

    /// Whether it is the `type` of an object's own conditions.
    pub fn is_condition_type(&self) -> bool {
        self.path == ["status", "conditions", "type"]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_value_is_of_a_field_that_exists() {
        let generated: Value = serde_json::from_str(KUBERNETES).unwrap();
        for (name, fields) in KNOWN["@values"].as_object().unwrap() {
            for field in fields.as_object().unwrap().keys() {
                assert_eq!(generated["types"][name][field], "text", "{name}.{field}");
            }
        }
        assert!(KNOWN.len() > 20 && KNOWN["Pod."]["spec"]["containers"]["resources"].is_object());
    }
}
