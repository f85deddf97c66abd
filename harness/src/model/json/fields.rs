//! Reading JSON by dotted path, whichever way it is held.

use std::ops::Index;

use serde_json::Value;

use super::Json;
use crate::model::{Time, parse_time};

/// A JSON tree: a [`Json`], or a `Value`, which is what the program builds its own documents of.
pub trait Tree:
    Index<usize, Output = Self> + for<'k> Index<&'k str, Output = Self> + Sized
{
    fn as_str(&self) -> Option<&str>;
    fn as_i64(&self) -> Option<i64>;
    fn as_bool(&self) -> Option<bool>;
    fn as_list(&self) -> Option<&[Self]>;
    fn entries(&self) -> Option<impl Iterator<Item = (&str, &Self)>>;
}

impl Tree for Json {
    fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn as_i64(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.as_i64() } else { None }
    }

    fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    fn entries(&self) -> Option<impl Iterator<Item = (&str, &Self)>> {
        Some(self.as_map()?.iter())
    }
}

impl Tree for Value {
    fn as_str(&self) -> Option<&str> {
        self.as_str()
    }

    fn as_i64(&self) -> Option<i64> {
        self.as_i64()
    }

    fn as_bool(&self) -> Option<bool> {
        self.as_bool()
    }

    fn as_list(&self) -> Option<&[Self]> {
        self.as_array().map(Vec::as_slice)
    }

    fn entries(&self) -> Option<impl Iterator<Item = (&str, &Self)>> {
        Some(self.as_object()?.iter().map(|(key, value)| (&**key, value)))
    }
}

/// Reads by dotted path (`status.history.0.state`). What is absent reads as empty, since
/// clusters omit almost any field at some time.
pub trait Fields {
    type Tree: Tree;

    fn at(&self, path: &str) -> &Self::Tree;

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn number(&self, path: &str) -> i64 {
        self.at(path).as_i64().unwrap_or_default()
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    fn items(&self, path: &str) -> &[Self::Tree] {
        self.at(path).as_list().unwrap_or_default()
    }

    fn time(&self, path: &str) -> Option<Time> {
        parse_time(self.text(path))
    }
}

impl<T: Tree> Fields for T {
    type Tree = T;

    fn at(&self, path: &str) -> &T {
        // A search is slow to set up, for keys this short.
        let mut rest = Some(path);
        let keys = std::iter::from_fn(|| {
            let path = rest?;
            let dot = path.bytes().position(|byte| byte == b'.');
            rest = dot.map(|dot| &path[dot + 1..]);
            Some(&path[..dot.unwrap_or(path.len())])
        });
        keys.fold(self, |value, key| match value.as_list() {
            Some(_) => &value[key.parse().unwrap_or(usize::MAX)],
            None => &value[key],
        })
    }
}
