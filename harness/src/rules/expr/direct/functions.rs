//! The functions of a direct evaluation. Every `None` here gives the evaluation up.

use std::borrow::Cow;

use chrono::DateTime;

use super::{
    plan::{Function, Method},
    value::Value,
};
use crate::{
    model::{Json, Selector, Tree},
    rules::functions::{objects::share_of, patterns},
};

/// Calls a method whose one argument is a text.
pub fn call_method<'a>(
    method: Method,
    receiver: Value<'a>,
    argument: Cow<'a, str>,
) -> Option<Value<'a>> {
    Some(match (method, receiver) {
        (Method::Condition, Value::Map(object)) => {
            let Cow::Borrowed(kind) = argument else { return None };
            Value::condition(object, kind)?
        }
        (Method::Metadata(map), Value::Map(object)) => {
            let found = Value::of(&object["metadata"][map][&*argument]);
            found.filter(|found| matches!(found, Value::Text(_))).unwrap_or(Value::Text("".into()))
        }
        (Method::VersionOf, Value::Map(object)) if !argument.is_empty() => {
            let all = object["status"]["versions"].as_list().unwrap_or_default();
            let found = all.iter().find(|one| one["name"] == &*argument);
            Value::Text(found.and_then(|one| one["version"].as_str()).unwrap_or_default().into())
        }
        (Method::StartsWith, Value::Text(text)) => Value::Bool(text.starts_with(&*argument)),
        (Method::EndsWith, Value::Text(text)) => Value::Bool(text.ends_with(&*argument)),
        (Method::Contains, Value::Text(text)) => Value::Bool(text.contains(&*argument)),
        (Method::Matches, Value::Text(text)) => {
            Value::Bool(patterns::with_cached(&argument, |pattern| pattern.is_match(&text)).ok()?)
        }
        _ => return None,
    })
}

pub fn call<'a>(function: Function, arguments: &[Value<'a>]) -> Option<Value<'a>> {
    Some(match (function, arguments) {
        (Function::Selects, [selector, Value::Map(object)]) => {
            Value::Bool(selects(selector, &object["metadata"]["labels"])?)
        }
        (Function::Share, [amount, Value::Int(total)]) => {
            Value::Int(share_of(&amount.to_json()?, *total)?)
        }
        (Function::Greatest, [Value::Int(a), Value::Int(b)]) => Value::Int(*a.max(b)),
        (Function::Greatest, [list]) => Value::Int(ints(list)?.into_iter().max()?),
        (Function::Sum, [list]) => {
            Value::Int(ints(list)?.into_iter().try_fold(0, i64::checked_add)?)
        }
        (Function::String, [Value::Int(number)]) => Value::Text(number.to_string().into()),
        (Function::UnixTime, [Value::Text(text)]) => {
            // `cel` refuses the year 0, and the year 10000, which an offset from UTC can reach.
            let seconds = DateTime::parse_from_rfc3339(text).ok()?.timestamp();
            Value::Int(Some(seconds).filter(|seconds| *seconds >= 0 && text.ends_with('Z'))?)
        }
        _ => return None,
    })
}

fn ints(list: &Value) -> Option<Vec<i64>> {
    let int = |item| if let Some(Value::Int(number)) = item { Some(number) } else { None };
    list.items()?.map(int).collect()
}

fn selects(selector: &Value, labels: &Json) -> Option<bool> {
    let selector: Selector = match selector {
        Value::Null => return Some(false),
        Value::Text(text) => text.parse().ok()?,
        // `cel` does not see a null field, and a null `matchLabels` would change the selector's form.
        Value::Map(fields) if fields.entries()?.all(|(_, field)| !field.is_null()) => {
            Selector::from_json(*fields)?
        }
        _ => return None,
    };
    Some(selector.matches(labels))
}
