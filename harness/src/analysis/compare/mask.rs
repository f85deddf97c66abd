//! What `compare --state` leaves out.

use std::{str::FromStr, sync::LazyLock};

use regex::Regex;

use crate::model::{ObjectRef, ParseError, yaml};

/// The masks for what always differs.
pub static BUILT_IN: LazyLock<Vec<Mask>> = LazyLock::new(|| {
    let texts: Vec<String> = yaml::built_in(include_str!("masks.yaml"));
    texts.iter().map(|text| text.parse().expect("the mask is valid")).collect()
});

/// Some objects, or one field of them, written `Kind[/namespace][/name][:field]`. A `*` stands for any
/// text.
#[derive(Clone, Debug)]
pub struct Mask {
    object: Regex,
    field: Option<Regex>,
}

/// A pattern for a text, and for whatever continues it after one of these characters.
fn pattern(text: &str, separators: &str) -> Result<Regex, ParseError> {
    let parts: Vec<_> = text.split('*').map(regex::escape).collect();
    let source = format!("^{}($|[{}])", parts.join(".*"), regex::escape(separators));
    Regex::new(&source).map_err(|_| ParseError::new("this is too long; write a shorter one"))
}

impl FromStr for Mask {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // A role's name may hold colons, so it is the last that counts.
        let (object, field) = text.trim().rsplit_once(':').unwrap_or((text.trim(), ""));
        if !object.starts_with(|first: char| first.is_ascii_uppercase() || first == '*') {
            return Err(ParseError::new(format!(
                "`{text}` does not begin with a kind; write one like ConfigMap/shop/cache, Deployment:spec.replicas or '*:metadata.labels'"
            )));
        }
        let field = Some(field).filter(|field| !field.is_empty());
        Ok(Self {
            object: pattern(object, "/")?,
            field: field.map(|field| pattern(field, ".[")).transpose()?,
        })
    }
}

impl Mask {
    /// Whether it hides this field or, with none, the whole object.
    pub fn hides(&self, object: &ObjectRef, field: Option<&str>) -> bool {
        let has_field =
            self.field.as_ref().is_none_or(|own| field.is_some_and(|field| own.is_match(field)));
        has_field && self.object.is_match(&object.to_string())
    }
}
