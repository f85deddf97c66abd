//! Builds a [`Json`] from any of serde's formats, with one allocation for each map or list.

use std::fmt;

use compact_str::CompactString;
use serde::de::{self, Deserialize, DeserializeSeed, IgnoredAny};
use serde_json::Number;

use super::{Json, Map};

/// The fields to leave out while reading. A path goes through lists to their items.
#[derive(Default)]
pub struct Omissions {
    /// Each field that is named, with what is left out of it, or `None` if it is left out itself.
    named: Vec<(CompactString, Option<Omissions>)>,
    /// Whether every other field is left out.
    omits_others: bool,
    /// Whether all this holds only for the items of a list, so that a map is kept whole.
    pub only_in_lists: bool,
}

impl Omissions {
    /// Leaves out every field but these, and of each what goes with it.
    pub fn all_but<'k>(kept: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        let named = kept.into_iter().map(|(key, under)| (key.into(), Some(under))).collect();
        Self { named, omits_others: true, only_in_lists: false }
    }

    fn entry(&mut self, key: &str) -> &mut Option<Self> {
        let index = self.named.iter().position(|(own, _)| own == key).unwrap_or(self.named.len());
        self.named.extend((index == self.named.len()).then(|| (key.into(), None)));
        &mut self.named[index].1
    }

    /// Leaves out a field.
    pub fn omit(&mut self, key: &str) {
        *self.entry(key) = None;
    }

    /// What is left out of a field that is kept.
    pub fn part_of(&mut self, key: &str) -> &mut Self {
        self.entry(key).get_or_insert_default()
    }

    /// The same omissions, for a document that has this one under a key.
    pub fn within(self, key: &str) -> Self {
        Self { named: vec![(key.into(), Some(self))], ..Self::default() }
    }

    /// A copy of a value without these fields.
    pub fn apply(&self, value: &Json) -> Json {
        self.copy(value, false)
    }

    fn copy(&self, value: &Json, is_item: bool) -> Json {
        match value {
            Json::List(items) => {
                Json::List(items.iter().map(|item| self.copy(item, true)).collect())
            }
            Json::Map(Map(fields)) if is_item || !self.only_in_lists => {
                let kept = fields.iter().filter_map(|(key, field)| match self.under(key) {
                    Kept::Nothing => None,
                    Kept::Part(under) => Some((key.clone(), under.apply(field))),
                    Kept::Whole => Some((key.clone(), field.clone())),
                });
                Json::Map(Map(kept.collect()))
            }
            other => other.clone(),
        }
    }

    fn under(&self, key: &str) -> Kept<'_> {
        match self.named.iter().find(|(own, _)| own.as_str() == key) {
            Some((_, Some(under))) => Kept::Part(under),
            None if !self.omits_others => Kept::Whole,
            _ => Kept::Nothing,
        }
    }
}

/// What is kept of one field.
enum Kept<'a> {
    Nothing,
    Part(&'a Omissions),
    Whole,
}

/// A reader of documents, with buffers for the maps and lists that are still open. One can serve
/// many documents.
#[derive(Default)]
pub struct Builder {
    fields: Vec<(CompactString, Json)>,
    items: Vec<Json>,
}

impl Builder {
    /// Reads one document.
    pub fn read<'de, D: de::Deserializer<'de>>(
        &mut self,
        source: D,
        omissions: Option<&Omissions>,
    ) -> Result<Json, D::Error> {
        // What a document that failed has left.
        self.fields.clear();
        self.items.clear();
        ValueSeed { builder: self, omissions, is_item: false }.deserialize(source)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: de::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Builder::default().read(source, None)
    }
}

/// The visitor that reads one value into a [`Builder`].
struct ValueSeed<'a> {
    builder: &'a mut Builder,
    omissions: Option<&'a Omissions>,
    is_item: bool,
}

impl<'de> DeserializeSeed<'de> for ValueSeed<'_> {
    type Value = Json;

    fn deserialize<D: de::Deserializer<'de>>(self, source: D) -> Result<Json, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for ValueSeed<'_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Number::from_f64(number).map_or(Json::Null, Json::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut source: A) -> Result<Json, A::Error> {
        let Self { builder, omissions, .. } = self;
        let start = builder.items.len();
        while let Some(item) =
            source.next_element_seed(ValueSeed { builder, omissions, is_item: true })?
        {
            builder.items.push(item);
        }
        Ok(Json::List(builder.items.split_off(start).into()))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut source: A) -> Result<Json, A::Error> {
        let builder = self.builder;
        let own = self.omissions.filter(|own| self.is_item || !own.only_in_lists);
        let start = builder.fields.len();
        while let Some(key) = source.next_key::<CompactString>()? {
            let omissions = match own.map_or(Kept::Whole, |all| all.under(&key)) {
                Kept::Nothing => {
                    source.next_value::<IgnoredAny>()?;
                    continue;
                }
                Kept::Part(under) => Some(under),
                Kept::Whole => None,
            };
            let value = source.next_value_seed(ValueSeed { builder, omissions, is_item: false })?;
            builder.fields.push((key, value));
        }
        let mut fields = builder.fields.split_off(start);
        if !fields.is_sorted_by(|one, next| one.0 < next.0) {
            // Of two with one key, the later stands.
            fields.reverse();
            fields.sort_by(|one, other| one.0.cmp(&other.0));
            fields.dedup_by(|one, other| one.0 == other.0);
        }
        Ok(Json::Map(Map(fields.into())))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn omissions_reach_through_lists_and_take_nothing_else() {
        let mut omissions = Omissions::default();
        omissions.part_of("spec").part_of("containers").omit("env");
        omissions.omit("status");
        *omissions.part_of("volumes") = Omissions::all_but([("claim", Omissions::default())]);
        let pod = json!({"env": 1, "spec": {"containers": [{"env": [2], "eve": 3}, 4], "status": 5}, "status": {}, "volumes": [{"claim": {"a": 6}, "path": 7}]});
        let read = Builder::default().read(&pod, Some(&omissions)).unwrap();
        let kept = json!({"env": 1, "spec": {"containers": [{"eve": 3}, 4], "status": 5}, "volumes": [{"claim": {"a": 6}}]});
        assert_eq!(read, Json::from(kept));
        assert_eq!(omissions.apply(&Json::from(pod)), read);
    }
}
