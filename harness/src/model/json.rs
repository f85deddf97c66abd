//! JSON as a cluster's objects are held. Beside `serde_json::Value` it takes a fraction of the
//! memory and of the allocations: a map is one sorted slice, and short text is stored in place.

mod fields;
mod read;

use std::{
    fmt,
    ops::{Index, IndexMut},
};

use compact_str::CompactString;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Number, Value};

pub use self::{
    fields::{Fields, Tree},
    read::{Builder, Omissions},
};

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

/// In the order of its keys, no two of which are the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Map(Box<[(CompactString, Json)]>);

static NULL: Json = Json::Null;

impl Map {
    fn position(&self, key: &str) -> Option<usize> {
        /// Up to here a scan is quicker, since most keys differ in length.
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

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Json> {
        self.0.iter_mut().map(|(_, value)| value)
    }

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

    /// Leaves a null in the field's place.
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
        self.as_list().and_then(|items| items.get(index)).unwrap_or(&NULL)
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
        self.as_str() == Some(text)
    }
}

impl PartialEq<i64> for Json {
    fn eq(&self, number: &i64) -> bool {
        self.as_i64() == Some(*number)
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

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const KEY: &str = "[a-c]{0,3}|a key that is too long to be stored in place";

    /// As text, so that keys come in any order, and more than once.
    fn document() -> impl Strategy<Value = String> {
        let leaf = prop_oneof![
            "null|true|false|-?[1-9][0-9]{0,21}|0\\.5|1e9",
            ".{0,30}".prop_map(|text| Value::from(text).to_string()),
        ];
        leaf.prop_recursive(3, 80, 8, |inner| {
            let field = (KEY, inner.clone()).prop_map(|(key, value)| format!("{key:?}:{value}"));
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(|all| format!("[{}]", all.join(","))),
                prop::collection::vec(field, 0..70)
                    .prop_map(|all| format!("{{{}}}", all.join(","))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_is_read_changed_and_written_as_serde_json_would(text in document(), keys in [KEY; 2]) {
            let (mut json, mut value): (Json, Value) =
                (serde_json::from_str(&text).unwrap(), serde_json::from_str(&text).unwrap());
            let [added, removed] = keys.each_ref().map(String::as_str);
            prop_assert_eq!(&json, &Json::from(&value));
            prop_assert_eq!(&Value::from(&json[added]), &value[added]);
            if let Some(fields) = value.as_object_mut() {
                fields.insert(added.into(), "new".into());
                fields.remove(removed);
                json[added] = "new".into();
                json.remove(removed);
            }
            prop_assert_eq!(json.to_string(), value.to_string());
        }
    }
}
