//! The parts of an object that expressions can see. A change to any other part cannot change what
//! they give, so it need not be judged, and that part need not be converted.

use crate::model::json::{Json, Map, Omissions};
use std::collections::BTreeMap;

/// The fields of a value that expressions can see, as a tree. For a list, the length is seen and
/// the fields are those of each item.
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
    /// Its keys, unless it is an item of a list that is here.
    Keys,
    /// Its keys, even if it is.
    ItemKeys,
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

    /// Has the field at a path left out, as far as it is not seen.
    pub fn omit_unseen(&self, path: &[&str], omissions: &mut Omissions) {
        let Some((key, rest)) = path.split_first().filter(|_| self.depth != Depth::Whole) else {
            return;
        };
        let field = self.fields.get(*key);
        if !rest.is_empty() {
            return field.unwrap_or(&Self::default()).omit_unseen(rest, omissions.part_of(key));
        }
        match field {
            Some(field) => *omissions.part_of(key) = field.unseen(),
            None if self.depth == Depth::ItemKeys => {}
            None => {
                omissions.only_in_lists |= self.depth == Depth::Keys;
                omissions.omit(key);
            }
        }
    }

    /// All that is not seen.
    fn unseen(&self) -> Omissions {
        if self.depth > Depth::Keys {
            return Omissions::default();
        }
        let seen = self.fields.iter().map(|(key, field)| (&**key, field.unseen()));
        let mut unseen = Omissions::all_but(seen);
        unseen.only_in_lists = self.depth == Depth::Keys;
        unseen
    }

    /// Whether nothing is seen outside these fields, beyond this depth.
    pub fn lies_within(&self, keys: &[&str], depth: Depth) -> bool {
        self.depth <= depth && self.fields.keys().all(|key| keys.contains(&&**key))
    }

    /// Whether an expression could tell the two apart.
    pub fn tells_apart(&self, one: &Json, other: &Json) -> bool {
        self.differ(one, other, Depth::Keys)
    }

    /// The same, where keys are seen from this depth on.
    fn differ(&self, one: &Json, other: &Json, with_keys: Depth) -> bool {
        match (one, other) {
            _ if self.depth == Depth::Whole => one != other,
            (Json::List(one), Json::List(other)) => {
                one.len() != other.len()
                    || one
                        .iter()
                        .zip(other)
                        .any(|(one, other)| self.differ(one, other, Depth::ItemKeys))
            }
            (Json::Map(ones), Json::Map(others)) => {
                (self.depth >= with_keys && keys(ones).ne(keys(others)))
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
