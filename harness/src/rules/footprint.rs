//! The parts of an object that expressions can see. A change to any other part cannot change what
//! they give, so it need not be judged, and that part need not be converted.

use crate::model::json::{Json, Map, Omissions};
use std::collections::BTreeMap;

/// The fields of a value that expressions can see, as a tree. For a list, the length is seen and
/// the tree describes each item.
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
    /// Adds the field at this path.
    pub fn add<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, depth: Depth) {
        let end =
            path.into_iter().fold(self, |node, key| node.fields.entry(key.to_owned()).or_default());
        end.depth = end.depth.max(depth);
    }

    /// Adds all that another footprint sees.
    pub fn merge(&mut self, other: &Self) {
        self.depth = self.depth.max(other.depth);
        for (key, field) in &other.fields {
            self.fields.entry(key.clone()).or_default().merge(field);
        }
    }

    /// What can be left out of the field at a path, or `None` if all of it can.
    pub fn unseen_of(&self, path: &[&str]) -> Option<Omissions> {
        match (path.split_first(), self.depth) {
            (_, Depth::Whole) | (None | Some((_, [])), Depth::Keys) => Some(Omissions::default()),
            (Some((key, rest)), _) => self.fields.get(*key)?.unseen_of(rest),
            (None, Depth::Named) => {
                let seen = self.fields.iter();
                Some(Omissions::all_but(
                    seen.filter_map(|(key, field)| Some((&**key, field.unseen_of(&[])?))),
                ))
            }
        }
    }

    /// Whether nothing is seen outside these fields, beyond this depth.
    pub fn lies_within(&self, keys: &[&str], depth: Depth) -> bool {
        self.depth <= depth && self.fields.keys().all(|key| keys.contains(&&**key))
    }

    /// Whether an expression could tell the two apart.
    pub fn tells_apart(&self, one: &Json, other: &Json) -> bool {
        match (one, other) {
            _ if self.depth == Depth::Whole => one != other,
            (Json::List(one), Json::List(other)) => {
                one.len() != other.len()
                    || one.iter().zip(other).any(|(one, other)| self.tells_apart(one, other))
            }
            (Json::Map(ones), Json::Map(others)) => {
                (self.depth == Depth::Keys && keys(ones).ne(keys(others)))
                    || self
                        .fields
                        .iter()
                        .rev()
                        .any(|(key, field)| field.tells_apart(&one[&**key], &other[&**key]))
            }
            _ => one != other,
        }
    }
}

/// The keys that an expression sees, which are those of the fields that are not null.
fn keys(fields: &Map) -> impl Iterator<Item = &str> {
    fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key)
}
