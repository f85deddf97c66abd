//! The functions that read Kubernetes objects and versions.

use std::collections::HashMap;

use cel::{
    Env,
    common::{
        types::{CelList, CelMap, CelMapKey, CelString, DYN_TYPE, INT_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
};

use serde_json::Value;

use super::call::{
    Args, Declared, Returned, boolean, failure, function, int, method, string, text,
};
use crate::{
    model::{Selector, Version},
    rules::{
        cel_value::to_json,
        conventions::{self, Trouble},
        version_value::VersionValue,
    },
};

pub fn declare(env: &mut Env) -> Declared {
    method(env, DYN_TYPE, "condition", vec![STRING_TYPE], condition)?;
    method(env, DYN_TYPE, "conditionsWith", vec![STRING_TYPE], conditions_with)?;
    method(env, DYN_TYPE, "trouble", vec![], trouble)?;
    function(env, "describe", vec![DYN_TYPE], describe)?;
    method(env, DYN_TYPE, "label", vec![STRING_TYPE], label)?;
    method(env, DYN_TYPE, "annotation", vec![STRING_TYPE], annotation)?;
    method(env, DYN_TYPE, "versionOf", vec![STRING_TYPE], version_of)?;
    function(env, "version", vec![STRING_TYPE], version)?;
    function(env, "isVersion", vec![STRING_TYPE], is_version)?;
    function(env, "selects", vec![DYN_TYPE, DYN_TYPE], selects)?;
    function(env, "share", vec![DYN_TYPE, INT_TYPE], share)
}

/// The value at a path of keys.
fn field<'b, 'v>(val: &'b (dyn Val + 'v), path: &[&str]) -> Option<&'b (dyn Val + 'v)> {
    path.iter().try_fold(val, |val, key| match val.as_indexer()?.get(&CelString::from(*key)) {
        Ok(CowVal::Borrowed(inner)) => Some(inner),
        _ => None,
    })
}

/// The entry of `status.LIST` whose `key` is `wanted`.
fn status_entry<'b, 'v>(
    object: &'b (dyn Val + 'v),
    list: &str,
    key: &str,
    wanted: &str,
) -> Option<&'b (dyn Val + 'v)> {
    let entries = field(object, &["status", list])?.downcast_ref::<CelList>()?;
    entries.inner().iter().map(|entry| &**entry).find(|entry| text(field(*entry, &[key])) == wanted)
}

/// `object.condition(type)`: that condition, with empty text for whatever is absent.
fn condition<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    Ok(CowVal::owned(condition_of(&*args[0], text(Some(&*args[1])))))
}

fn condition_of<'v>(object: &(dyn Val + 'v), wanted: &str) -> CelMap<'v> {
    let found = status_entry(object, "conditions", "type", wanted);
    let mut fields = found
        .and_then(|found| found.downcast_ref::<CelMap>())
        .map(|found| found.inner().clone())
        .unwrap_or_default();
    let defaults = [
        ("type", wanted),
        ("status", ""),
        ("reason", ""),
        ("message", ""),
        ("lastTransitionTime", ""),
    ];
    for (key, default) in defaults {
        let default = || Box::new(CelString::from(default.to_owned())) as Box<dyn Val>;
        fields.entry(CelMapKey::String(key.into())).or_insert_with(|| default());
    }
    CelMap::from(fields)
}

/// `object.conditionsWith('Ready=False Degraded=True')`: those of the conditions that have the
/// status given, in that order.
fn conditions_with<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let mut found: Vec<Box<dyn Val + 'v>> = Vec::new();
    for wanted in text(Some(&*args[1])).split_whitespace() {
        let why = || failure("conditionsWith", format!("write `{wanted}` as Type=Status"));
        let (kind, status) = wanted.split_once('=').ok_or_else(why)?;
        let entry = status_entry(&*args[0], "conditions", "type", kind);
        if entry.is_some_and(|entry| text(field(entry, &["status"])) == status) {
            found.push(Box::new(condition_of(&*args[0], kind)));
        }
    }
    Ok(CowVal::owned(CelList::from(found)))
}

/// `object.trouble()`: what is wrong with an object of any kind, by the conventions.
fn trouble<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let mut read = Value::Null;
    for path in conventions::FIELDS {
        let keys: Vec<_> = path.split('.').collect();
        if let Some(found) = field(&*args[0], &keys) {
            *keys.iter().fold(&mut read, |value, key| &mut value[key]) = to_json(found);
        }
    }
    let fields = match conventions::trouble(&read) {
        Some(Trouble { level, says, messages, since }) => [
            level.to_string(),
            says,
            messages,
            since.map(|time| time.format("%FT%TZ").to_string()).unwrap_or_default(),
        ],
        None => Default::default(),
    };
    let entries =
        ["level", "says", "messages", "since"].into_iter().zip(fields).map(|(key, text)| {
            (CelMapKey::String(key.into()), Box::new(CelString::from(text)) as Box<dyn Val>)
        });
    Ok(CowVal::owned(CelMap::from(entries.collect::<HashMap<_, _>>())))
}

/// `describe(x)`: a condition in words, or a list of conditions and text with semicolons between.
fn describe<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    fn words(value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Object(_) => conventions::describe(value),
            Value::Array(parts) => {
                let parts = parts.iter().map(words).filter(|part| !part.is_empty());
                parts.collect::<Vec<_>>().join("; ")
            }
            other => other.to_string(),
        }
    }
    string(&words(&to_json(&*args[0])))
}

fn label<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    string(text(field(&*args[0], &["metadata", "labels", text(Some(&*args[1]))])))
}

fn annotation<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    string(text(field(&*args[0], &["metadata", "annotations", text(Some(&*args[1]))])))
}

fn version_of<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let entry = status_entry(&*args[0], "versions", "name", text(Some(&*args[1])));
    string(text(entry.and_then(|entry| field(entry, &["version"]))))
}

fn version<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    match text(Some(&*args[0])).parse() {
        Ok(version) => Ok(CowVal::owned(VersionValue(version))),
        Err(why) => Err(failure("version", why)),
    }
}

fn is_version<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    boolean(text(Some(&*args[0])).parse::<Version>().is_ok())
}

/// `selects(selector, object)`: whether a label selector, as text or as a map, selects the object.
fn selects<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let selector = match to_json(&*args[0]) {
        Value::String(text) => Some(text.parse().map_err(|why| failure("selects", why))?),
        other => Selector::from_json(&other),
    };
    let labels = field(&*args[1], &["metadata", "labels"]).map(to_json).unwrap_or_default();
    boolean(selector.is_some_and(|s: Selector| s.matches(&labels)))
}

/// `share(amount, total)`.
fn share<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let amount = to_json(&*args[0]);
    let total = to_json(&*args[1]).as_i64().unwrap_or_default();
    let why = || format!("{amount} is neither a whole number nor a percentage");
    int(share_of(&amount, total).ok_or_else(|| failure("share", why()))?)
}

/// Resolves an int-or-percent field against a total, rounding down.
pub fn share_of(amount: &Value, total: i64) -> Option<i64> {
    let percent = || amount.as_str()?.strip_suffix('%')?.parse::<i64>().ok();
    amount.as_i64().or_else(|| Some(percent()?.saturating_mul(total) / 100))
}
