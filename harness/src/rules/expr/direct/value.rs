//! The values of a direct evaluation, which borrow from the objects that they are part of. Every
//! `None` here gives the evaluation up.

use std::{borrow::Cow, rc::Rc, sync::Arc};

use crate::{
    model::{Json, Tree},
    rules::LazyList,
};

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Text(Cow<'a, str>),
    /// Always a [`Json::Map`].
    Map(&'a Json),
    List(&'a [Json]),
    Objects(&'a Arc<LazyList>),
    /// A list that the expression has made.
    Built(Rc<[Value<'a>]>),
    /// What `condition` gives for a type, with the entry of that type or a null.
    Condition(&'a str, &'a Json),
}

impl<'a> Value<'a> {
    pub fn of(json: &'a Json) -> Option<Self> {
        Some(match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Int(number.as_i64()?),
            Json::Text(text) => Self::Text(Cow::Borrowed(text)),
            Json::List(items) => Self::List(items),
            Json::Map(_) => Self::Map(json),
        })
    }

    pub fn condition(object: &'a Json, kind: &'a str) -> Option<Self> {
        let all = object["status"]["conditions"].as_list().unwrap_or_default();
        let found = all.iter().find(|one| one["type"] == kind);
        (!kind.is_empty()).then_some(Self::Condition(kind, found.unwrap_or(&Json::Null)))
    }

    /// A map's field, or `Some(None)` if it is absent or null.
    pub fn field(&self, name: &str) -> Option<Option<Self>> {
        let (Self::Map(fields) | Self::Condition(_, fields)) = self else { return None };
        match (&fields[name], self, name) {
            (Json::Null, Self::Condition(kind, _), "type") => {
                Some(Some(Self::Text((*kind).into())))
            }
            (
                Json::Null,
                Self::Condition(..),
                "status" | "reason" | "message" | "lastTransitionTime",
            ) => Some(Some(Self::Text("".into()))),
            (Json::Null, ..) => Some(None),
            (found, ..) => Self::of(found).map(Some),
        }
    }

    /// A list's item, or `Some(None)` if the list is too short.
    pub fn item(&self, place: usize) -> Option<Option<Self>> {
        match self {
            Self::List(items) => {
                items.get(place).map_or(Some(None), |item| Self::of(item).map(Some))
            }
            Self::Objects(all) => {
                Some(all.items().get(place).map(|one| Self::Map(one.lazy_value(None).json)))
            }
            Self::Built(items) => Some(items.get(place).cloned()),
            _ => None,
        }
    }

    /// The length of a list.
    pub fn len(&self) -> Option<usize> {
        match self {
            Self::List(items) => Some(items.len()),
            Self::Objects(all) => Some(all.items().len()),
            Self::Built(items) => Some(items.len()),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<impl Iterator<Item = Option<Self>>> {
        Some((0..self.len()?).map(|place| self.item(place)?))
    }

    pub fn size(&self) -> Option<usize> {
        let Self::Map(fields) = self else { return self.len() };
        Some(fields.entries()?.filter(|(_, field)| !field.is_null()).count())
    }

    /// Values of unlike types are left to `cel`, since some such comparisons are errors.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => Some(one == other),
            (Self::Int(one), Self::Int(other)) => Some(one == other),
            (Self::Bool(one), Self::Bool(other)) => Some(one == other),
            (Self::Null, other) | (other, Self::Null) => Some(matches!(other, Self::Null)),
            // Two that differ as JSON may still be equal, as 1 and 1.0 are.
            (Self::Map(one), Self::Map(other)) => (one == other).then_some(true),
            _ => None,
        }
    }

    pub fn to_json(&self) -> Option<serde_json::Value> {
        Some(match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => (*number).into(),
            Self::Text(text) => (**text).into(),
            _ => self.items()?.map(|item| item?.to_json()).collect::<Option<_>>()?,
        })
    }
}
