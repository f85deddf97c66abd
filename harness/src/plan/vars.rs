//! Reads variables as text, or as a type.

use serde_json::Value;

use super::Problem;
use crate::journal::Vars;

/// A variable as text; `None` if it is unset or empty.
pub(super) fn var_text(vars: &Vars, key: &str) -> Option<String> {
    match vars.get(key)? {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Null => None,
        other => Some(other.to_string()),
    }
}

/// A variable that must be set, as a `T`.
pub(super) fn parse_var<T: std::str::FromStr<Err: std::fmt::Display>>(
    vars: &Vars,
    key: &str,
) -> Result<T, Problem> {
    let unset = || {
        Problem::new(format!("`{key}` is not set; add it to the profile, or pass --set {key}=…"))
    };
    let text = var_text(vars, key).ok_or_else(unset)?;
    text.parse().map_err(|why| Problem::new(format!("{key}={text}: {why}")))
}
