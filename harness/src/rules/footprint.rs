//! The parts of an object that expressions can see. A change to any other part cannot change what
//! they give, so it need not be judged, and that part need not be converted.

use std::collections::BTreeMap;

use serde_json::Value;

/// A list is seen through: its length is seen, and this describes each of its items.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub(super) depth: Depth,
    pub(super) fields: BTreeMap<String, Footprint>,
}

/// How much is seen of a map, besides the fields that are named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    #[default]
    Named,
    Keys,
    Whole,
}

impl Footprint {
    pub fn add<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, depth: Depth) {
        let end =
            path.into_iter().fold(self, |node, key| node.fields.entry(key.to_owned()).or_default());
        end.depth = end.depth.max(depth);
    }

    pub fn merge(&mut self, other: &Self) {
        self.depth = self.depth.max(other.depth);
        for (key, field) in &other.fields {
            self.fields.entry(key.clone()).or_default().merge(field);
        }
    }

    /// Whether anything at or under the path is seen, even if only that it is there.
    pub fn reaches(&self, path: &[&str]) -> bool {
        match path.split_first() {
            Some((key, rest)) if self.depth != Depth::Whole => {
                (self.depth == Depth::Keys && rest.is_empty())
                    || self.fields.get(*key).is_some_and(|field| field.reaches(rest))
            }
            _ => true,
        }
    }

    /// Whether an expression could tell the two apart.
    pub fn tells_apart(&self, one: &Value, other: &Value) -> bool {
        match (one, other) {
            _ if self.depth == Depth::Whole => one != other,
            (Value::Array(one), Value::Array(other)) => {
                one.len() != other.len()
                    || one.iter().zip(other).any(|(one, other)| self.tells_apart(one, other))
            }
            (Value::Object(ones), Value::Object(others)) => {
                fn keys(fields: &serde_json::Map<String, Value>) -> impl Iterator<Item = &String> {
                    fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key)
                }
                (self.depth == Depth::Keys && keys(ones).ne(keys(others)))
                    || self
                        .fields
                        .iter()
                        .any(|(key, field)| field.tells_apart(&one[key], &other[key]))
            }
            _ => one != other,
        }
    }
}
