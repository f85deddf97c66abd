//! Reads typed values out of [`Node`]s, filling in `${variables}` on the way. That happens after
//! parsing, so a variable's value stays one value and never becomes syntax.

use std::fmt;

use serde::{
    de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};
use serde_json::Value;

use super::{
    node::{Content, Fault, Node},
    problem::{Checked, Position, ProblemKind, SpecError},
};
use crate::{
    journal::Vars,
    model::{nearest, unknown},
};

/// Reads a node as a `T`. Without `vars`, `${…}` is left as it is.
pub fn decode<T: DeserializeOwned>(node: &Node, vars: Option<&Vars>) -> Result<T, Fault> {
    T::deserialize(Decoder { node, vars, manifest: false }).map_err(
        |Error { position, why, kind }| Fault {
            position: position.unwrap_or(node.position),
            why,
            kind,
        },
    )
}

/// Fills the variables into text that was taken as written.
pub fn fill(text: &str, vars: &Vars) -> Checked<String> {
    let node =
        Node { position: Position { line: 0, column: 0 }, content: Content::List(Vec::new()) };
    Decoder { node: &node, vars: Some(vars), manifest: false }
        .fill(text)
        .map_err(|Error { why, kind, .. }| SpecError { path: Vec::new(), why, kind })
}

/// The value that unquoted text stands for. Only whole numbers are numbers: `4.20` is a version.
pub fn plain_value(text: &str) -> Value {
    match (text, text.parse::<i64>()) {
        ("true" | "True" | "TRUE", _) => true.into(),
        ("false" | "False" | "FALSE", _) => false.into(),
        (_, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

/// Part of a Kubernetes object. Its numbers are read as kubectl reads them: `0.5`, and `0644`.
#[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Manifest<T = Value>(pub T);

fn manifest_value(text: &str) -> Value {
    let octal = text.strip_prefix('0').map(|digits| digits.strip_prefix('o').unwrap_or(digits));
    // One that would lose a digit, as 4.20 would, is a version.
    let fraction = text.parse::<f64>().ok().filter(|number| {
        text.contains('.') && (number.to_string() == text || format!("{number:.1}") == text)
    });
    match (octal.and_then(|digits| u32::from_str_radix(digits, 8).ok()), fraction) {
        (Some(number), _) => number.into(),
        (_, Some(number)) => number.into(),
        _ => plain_value(text),
    }
}

/// What is wrong with a value, and where if that is known yet.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
struct Error {
    position: Option<Position>,
    why: String,
    kind: ProblemKind,
}

impl Error {
    fn at(self, node: &Node) -> Self {
        Self { position: self.position.or(Some(node.position)), ..self }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(why: T) -> Self {
        Self { position: None, why: why.to_string(), kind: ProblemKind::Other }
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        let kind = ProblemKind::UnknownKey { meant: nearest(field, expected.iter().copied()) };
        Self { kind, ..Self::custom(unknown("key", field, expected.iter().copied())) }
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(unknown("value", variant, expected.iter().copied()))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("the key `{field}` is missing; add it"))
    }

    fn invalid_type(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        let expected = match expected.to_string() {
            name if name.starts_with("struct ") => "a map of keys".into(),
            name if name.starts_with(['u', 'i']) || name.contains("nonzero") => {
                "a whole number".into()
            }
            name => name.replace("a sequence", "a list").replace("a boolean", "true or false"),
        };
        let found =
            found.to_string().replace("sequence", "a list").replace("unit value", "nothing");
        Self::custom(format!("expected {expected} here, but found {found}"))
    }

    fn invalid_value(found: de::Unexpected, _: &dyn de::Expected) -> Self {
        Self::custom(format!("{found} is out of range here"))
    }
}

/// Hands one node to serde.
#[derive(Clone, Copy)]
struct Decoder<'a> {
    node: &'a Node,
    vars: Option<&'a Vars>,
    manifest: bool,
}

impl<'a> Decoder<'a> {
    fn variable(vars: &'a Vars, name: &str) -> Result<&'a Value, Error> {
        let known = vars.keys().map(String::as_str);
        vars.get(name).ok_or_else(|| Error {
            kind: ProblemKind::UnknownVariable(name.to_owned()),
            ..de::Error::custom(unknown("variable", name, known))
        })
    }

    /// Replaces each `${name}`. `$${` stands for a literal `${`.
    fn fill(self, mut text: &str) -> Result<String, Error> {
        let mut filled = String::new();
        while let Some((vars, (before, after))) = self.vars.zip(text.split_once("${")) {
            filled.push_str(before);
            text = after;
            if before.ends_with('$') {
                filled.push('{');
                continue;
            }
            let closed = after.split_once('}');
            let (name, after) = closed
                .ok_or_else(|| <Error as de::Error>::custom("a `${` is never closed by `}`"))?;
            match Self::variable(vars, name)? {
                Value::String(value) => filled.push_str(value),
                value @ (Value::Number(_) | Value::Bool(_)) => filled.push_str(&value.to_string()),
                _ => {
                    return Err(de::Error::custom(format!(
                        "the variable `{name}` is not a single value"
                    )));
                }
            }
            text = after;
        }
        Ok(filled + text)
    }

    fn value(self, text: &str, plain: bool) -> Result<Value, Error> {
        let whole = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        match self.vars.zip(whole.filter(|name| !name.contains('}'))) {
            Some((vars, name)) => Self::variable(vars, name).cloned(),
            None if plain && !text.contains("${") && self.manifest => Ok(manifest_value(text)),
            None if plain && !text.contains("${") => Ok(plain_value(text)),
            None => self.fill(text).map(Value::String),
        }
    }

    fn child(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    /// Numbers and flags may be quoted, as they must be to hold a variable inside `{ }`.
    fn unquoted<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.text() {
            Some(text) => visit(plain_value(&self.fill(text)?), visitor),
            None => de::Deserializer::deserialize_any(self, visitor),
        }
    }
}

fn visit<'de, V: Visitor<'de>>(value: Value, visitor: V) -> Result<V::Value, Error> {
    match (value.as_i64(), value) {
        (Some(number), _) => visitor.visit_i64(number),
        (_, Value::Bool(flag)) => visitor.visit_bool(flag),
        (_, Value::String(text)) => visitor.visit_string(text),
        (_, other) => de::Deserializer::deserialize_any(other, visitor).map_err(de::Error::custom),
    }
}

macro_rules! unquoted {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquoted(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Decoder<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.content {
            _ if self.node.is_null() => visitor.visit_unit(),
            Content::Scalar { text, plain } => visit(self.value(text, *plain)?, visitor),
            Content::List(items) => visitor.visit_seq(Items(self, items.iter())),
            Content::Map(entries) => visitor.visit_map(Entries(self, entries.iter(), self.node)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.text() {
            Some(text) if !self.node.is_null() => visitor.visit_string(self.fill(text)?),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    /// A key with no value is a slip, not a way to leave it out: `that:` would check nothing.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let vars = self.vars.filter(|_| name != "Source");
        visitor.visit_newtype_struct(Self { vars, manifest: name == "Manifest", ..self })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.node.content {
            Content::List(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let why = || <Error as de::Error>::custom(format!("expected one of: {}", names.join(", ")));
        visitor.visit_enum(self.fill(self.node.text().ok_or_else(why)?)?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    unquoted!(deserialize_bool deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64);

    forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 f64 char bytes byte_buf unit unit_struct seq tuple tuple_struct map
    }
}

/// Hands the items of a list to serde.
struct Items<'a>(Decoder<'a>, std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let item = self.1.next();
        item.map(|item| seed.deserialize(self.0.child(item)).map_err(|e| e.at(item))).transpose()
    }
}

/// The last field is the value of the key that was read last.
struct Entries<'a>(Decoder<'a>, std::slice::Iter<'a, (Node, Node)>, &'a Node);

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.1.next() else { return Ok(None) };
        self.2 = value;
        seed.deserialize(self.0.child(key)).map(Some).map_err(|error| error.at(key))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.0.child(self.2)).map_err(|error| error.at(self.2))
    }
}
