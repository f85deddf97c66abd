//! The [`Json`] type itself.

use std::{
    fmt,
    ops::{Index, IndexMut},
};

use compact_str::CompactString;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Number, Value};

/// A JSON value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(CompactString),
    List(Box<[Json]>),
    Map(Map),
}

/// A JSON object's fields, sorted by key. No two keys are the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Map(pub(super) Box<[(CompactString, Json)]>);

/// What an absent field or item reads as.
static NULL: Json = Json::Null;

impl Map {
    fn position(&self, key: &str) -> Option<usize> {
        /// The most fields for which a scan beats a search, since most keys differ in length.
        const SHORT: usize = 24;
        match self.0.len() {
            ..=SHORT => self.0.iter().position(|(own, _)| own.as_str() == key),
            _ => self.0.binary_search_by(|(own, _)| own.as_str().cmp(key)).ok(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.position(key).map(|index| &self.0[index].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.position(key).map(|index| &mut self.0[index].1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Json)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Json)> {
        self.0.iter_mut().map(|(key, value)| (key.as_str(), value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Json> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    /// Changes the fields as a `Vec`.
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Vec<(CompactString, Json)>) -> T) -> T {
        let mut fields = std::mem::take(&mut self.0).into_vec();
        let result = edit(&mut fields);
        self.0 = fields.into();
        result
    }
}

impl Json {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(fields) = self { Some(fields) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        if let Self::Map(fields) = self { fields.get_mut(key) } else { None }
    }

    /// Takes a field's value, and leaves a null in its place.
    pub fn take(&mut self, key: &str) -> Self {
        self.get_mut(key).map(std::mem::take).unwrap_or_default()
    }

    pub fn remove(&mut self, key: &str) {
        if let Self::Map(fields) = self
            && let Some(index) = fields.position(key)
        {
            fields.edit(|fields| fields.remove(index));
        }
    }
}

/// What is absent is null.
impl Index<&str> for Json {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&NULL)
    }
}

impl Index<usize> for Json {
    type Output = Self;

    fn index(&self, index: usize) -> &Self {
        if let Self::List(items) = self { items.get(index).unwrap_or(&NULL) } else { &NULL }
    }
}

/// Makes the field if it is absent, and a map of whatever is not one.
impl IndexMut<&str> for Json {
    fn index_mut(&mut self, key: &str) -> &mut Self {
        let Self::Map(fields) = self else {
            *self = Self::Map(Map::default());
            return &mut self[key];
        };
        let index = fields.position(key).unwrap_or_else(|| {
            let index = fields.0.partition_point(|(own, _)| own.as_str() < key);
            fields.edit(|fields| fields.insert(index, (key.into(), Self::Null)));
            index
        });
        &mut fields.0[index].1
    }
}

impl PartialEq<&str> for Json {
    fn eq(&self, text: &&str) -> bool {
        matches!(self, Self::Text(own) if own.as_str() == *text)
    }
}

impl PartialEq<i64> for Json {
    fn eq(&self, number: &i64) -> bool {
        matches!(self, Self::Number(own) if own.as_i64() == Some(*number))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

// Neither conversion can fail, since the two types hold the same values.
impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or_default()
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        serde_json::to_value(json).unwrap_or_default()
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(fields) => serializer.collect_map(fields.iter()),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
