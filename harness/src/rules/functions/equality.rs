//! Catches a comparison that differs only in type, such as `'3' == 3`. CEL calls that false, which
//! would switch a check off.

use cel::{Env, common::types::DYN_TYPE};
use serde_json::Value;

use super::call::{Args, Declared, Returned, failure, function};
use crate::rules::cel_value::to_json;

/// Takes a value and the literal that it is compared with, and passes the value through.
pub const COMPARABLE: &str = "#comparable";

pub fn declare(env: &mut Env) -> Declared {
    function(env, COMPARABLE, vec![DYN_TYPE, DYN_TYPE], comparable)
}

/// Whether a text spells a number or a flag.
pub fn spells_a_value(text: &str) -> bool {
    matches!(text, "true" | "false") || text.parse::<i64>().is_ok()
}

/// Whether two values are of different types by mistake. A field such as `maxUnavailable` may
/// rightly be a number in one object and a percentage in the next.
fn confused(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Bool(_), Value::String(text)) => !text.is_empty(),
        (Value::Bool(_), Value::Number(_)) => true,
        (Value::Number(_), Value::String(text)) => spells_a_value(text),
        _ => false,
    }
}

fn comparable<'b, 'v>(mut args: Args<'b, 'v>) -> Returned<'b, 'v> {
    if args[0].get_type().kind() != args[1].get_type().kind() {
        let value = to_json(&*args[0]);
        let literal = to_json(&*args[1]);
        if confused(&value, &literal) || confused(&literal, &value) {
            let why = format!(
                "{value} and {literal} are of different types, so they are never equal; write both alike"
            );
            return Err(failure("==", why));
        }
    }
    Ok(args.swap_remove(0))
}
