//! A rule's `message`.

use serde_json::Value;

use super::{Expr, ExprError, Names, Scope};

/// A message with `{{ expression }}` holes.
#[derive(Clone, Debug)]
pub struct Template(Vec<(String, Option<Expr>)>);

impl Template {
    /// Splits the text at its holes, and compiles each.
    pub fn compile(text: &str, names: &Names) -> Result<Self, ExprError> {
        let mut parts = Vec::new();
        let mut rest = text.trim();
        while let Some((before, after)) = rest.split_once("{{") {
            let (source, after) = after.split_once("}}").ok_or(ExprError::UnclosedHole)?;
            parts.push((before.to_owned(), Some(Expr::compile(source.trim(), names)?)));
            rest = after;
        }
        parts.push((rest.to_owned(), None));
        Ok(Self(parts))
    }

    /// Fills in the holes. One that fails shows as `?`: bad wording must not lose a finding.
    pub fn render(&self, scope: &Scope) -> String {
        let mut text = String::new();
        for (literal, hole) in &self.0 {
            text.push_str(literal);
            if let Some(hole) = hole {
                text.push_str(
                    &hole.evaluate(scope).map_or_else(|_| "?".into(), |value| show(&value)),
                );
            }
        }
        text.trim().to_owned()
    }

    pub(super) fn holes(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().filter_map(|(_, hole)| hole.as_ref())
    }
}

/// Writes a value as a message has it: text without quotes, and a list with commas.
fn show(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(show).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
