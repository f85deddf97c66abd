//! The functions that uplevel adds to CEL. docs/reference/rules.md describes each.

use std::{
    cell::RefCell,
    cmp::Ordering,
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        types::{
            CelBool, CelInt, CelList, CelMap, CelMapKey, CelString, DYN_TYPE, INT_TYPE, STRING_TYPE,
        },
        value::{CowVal, Val},
    },
};

use regex::Regex;

use super::{Cache, cel_value::to_json, version_value::VersionValue};
use crate::model::{Selector, Version};

/// A function's arguments, with its receiver first.
type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
/// A function's result.
type Returned<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// The methods that take a pattern, in forms that compile it only once. Their names cannot be
/// written in an expression.
const CACHED_METHODS: [(&str, Function); 3] =
    [("#matches", is_match), ("#find", find::<true>), ("#findAll", find_all::<true>)];

/// The methods that take one string.
const METHODS: [(&str, Function); 6] = [
    ("find", find::<false>),
    ("findAll", find_all::<false>),
    ("condition", condition),
    ("label", label),
    ("annotation", annotation),
    ("versionOf", version_of),
];

/// CEL's standard functions and extensions, and uplevel's own.
pub(super) static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(declare().expect("function names are distinct")));

/// Builds [`ENV`].
fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    cel::extensions::strings(&mut env)?;
    cel::extensions::lists(&mut env)?;
    cel::extensions::math(&mut env)?;
    for (name, function) in METHODS {
        env.add_member_overload(name, name, DYN_TYPE, vec![STRING_TYPE], function)?;
    }
    for (name, function) in CACHED_METHODS {
        env.add_member_overload(name, name, STRING_TYPE, vec![STRING_TYPE], function)?;
    }
    env.add_overload("version", "version", vec![STRING_TYPE], version)?;
    env.add_overload("isVersion", "isVersion", vec![STRING_TYPE], is_version)?;
    env.add_overload("selects", "selects", vec![DYN_TYPE, DYN_TYPE], selects)?;
    env.add_overload("share", "share", vec![DYN_TYPE, INT_TYPE], share)?;
    env.add_member_overload("sum", "sum", cel::common::types::LIST_TYPE, Vec::new(), sum)?;
    env.add_member_overload("max", "max", cel::common::types::LIST_TYPE, Vec::new(), max)?;
    env.add_member_overload("min", "min", cel::common::types::LIST_TYPE, Vec::new(), min)?;
    Ok(env)
}

/// Whether there is a function of this name. `cel` has no list of them, but it refuses to declare
/// one twice.
pub(super) fn exists(name: &str) -> bool {
    Context::with_env(ENV.clone()).add_function(name, || true).is_err()
}

/// The name of a method's form in [`CACHED_METHODS`], if it has one.
pub(super) fn cached_name(method: &str) -> Option<&'static str> {
    CACHED_METHODS.into_iter().map(|(name, _)| name).find(|name| name[1..] == *method)
}

/// Names to suggest for a misspelt one.
pub(super) fn common_names() -> impl Iterator<Item = &'static str> {
    let others = [
        "version",
        "isVersion",
        "selects",
        "share",
        "size",
        "has",
        "all",
        "exists",
        "filter",
        "map",
        "contains",
        "startsWith",
        "endsWith",
        "matches",
        "orValue",
        "hasValue",
        "timestamp",
        "duration",
        "string",
        "int",
        "join",
        "split",
    ];
    METHODS.map(|(name, _)| name).into_iter().chain(others)
}

/// The value at a path of keys.
fn field<'b, 'v>(val: &'b (dyn Val + 'v), path: &[&str]) -> Option<&'b (dyn Val + 'v)> {
    path.iter().try_fold(val, |val, key| match val.as_indexer()?.get(&CelString::from(*key)) {
        Ok(CowVal::Borrowed(inner)) => Some(inner),
        _ => None,
    })
}

/// A value's text, which is empty unless it is a string.
fn text<'b>(val: Option<&'b (dyn Val + '_)>) -> &'b str {
    val.and_then(|val| val.downcast_ref::<CelString>()).map_or("", CelString::inner)
}

fn string<'b, 'v>(text: &str) -> Returned<'b, 'v> {
    Ok(CowVal::owned(CelString::from(text.to_owned())))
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
    let wanted = text(Some(&*args[1]));
    let found = status_entry(&*args[0], "conditions", "type", wanted);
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
    Ok(CowVal::owned(CelMap::from(fields)))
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
        Err(why) => Err(ExecutionError::function_error("version", why)),
    }
}

fn is_version<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(text(Some(&*args[0])).parse::<Version>().is_ok())))
}

/// `selects(selector, object)`: whether a label selector, as text or as a map, selects the object.
fn selects<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let selector = match to_json(&*args[0]) {
        serde_json::Value::String(text) => {
            Some(text.parse().map_err(|why| ExecutionError::function_error("selects", why))?)
        }
        other => Selector::from_json(&other),
    };
    let labels = field(&*args[1], &["metadata", "labels"]).map(to_json).unwrap_or_default();
    Ok(CowVal::owned(CelBool::from(selector.is_some_and(|s: Selector| s.matches(&labels)))))
}

/// Resolves an int-or-percent field against a total, rounding down.
fn share<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let amount = to_json(&*args[0]);
    let total = to_json(&*args[1]).as_i64().unwrap_or_default();
    let percent = || amount.as_str()?.strip_suffix('%')?.parse::<i64>().ok();
    let count = amount.as_i64().or_else(|| Some(percent()?.saturating_mul(total) / 100));
    let why = || format!("{amount} is neither a whole number nor a percentage");
    let count = count.ok_or_else(|| ExecutionError::function_error("share", why()))?;
    Ok(CowVal::owned(CelInt::from(count)))
}

fn sum<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let items = to_json(&*args[0]);
    let mut numbers = items.as_array().into_iter().flatten().map(serde_json::Value::as_i64);
    let total = numbers.try_fold(0_i64, |total, number| total.checked_add(number?));
    let total =
        total.ok_or_else(|| ExecutionError::function_error("sum", "it needs whole numbers"))?;
    Ok(CowVal::owned(CelInt::from(total)))
}

/// Compiles the second argument as a pattern, and applies `take` to it and to the first.
fn with_pattern<T>(
    args: &Args,
    cached: bool,
    take: impl FnOnce(&Regex, &str) -> T,
) -> Result<T, ExecutionError> {
    /// The most patterns that are kept.
    const MOST: usize = 64;
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    let subject = text(Some(&*args[0]));
    let source = text(Some(&*args[1]));
    let compile = || Regex::new(source).map_err(|why| ExecutionError::function_error("find", why));
    if !cached {
        return Ok(take(&compile()?, subject));
    }
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.contains_key(source) {
            Cache::Pattern.note_use();
        } else {
            if compiled.len() >= MOST {
                compiled.clear();
            }
            compiled.insert(source.to_owned(), compile()?);
        }
        Ok(take(&compiled[source], subject))
    })
}

fn is_match<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(with_pattern(&args, true, Regex::is_match)?)))
}

fn matches(args: &Args, cached: bool) -> Result<Vec<String>, ExecutionError> {
    with_pattern(args, cached, |pattern, text| {
        pattern.find_iter(text).map(|found| found.as_str().to_owned()).collect()
    })
}

fn find<'b, 'v, const CACHED: bool>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    string(matches(&args, CACHED)?.first().map_or("", String::as_str))
}

fn find_all<'b, 'v, const CACHED: bool>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let found = matches(&args, CACHED)?.into_iter();
    let found = found.map(|text| Box::new(CelString::from(text)) as Box<dyn Val>);
    Ok(CowVal::owned(CelList::from(found.collect::<Vec<_>>())))
}

fn max<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    extreme(args, "max", Ordering::Greater)
}

fn min<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    extreme(args, "min", Ordering::Less)
}

/// The item of a list that compares as `beyond` to all the others.
fn extreme<'b, 'v>(args: Args<'b, 'v>, name: &str, beyond: Ordering) -> Returned<'b, 'v> {
    let error = || {
        ExecutionError::function_error(
            name,
            "it needs a list of things that compare, and at least one",
        )
    };
    let (first, rest) = args[0]
        .downcast_ref::<CelList>()
        .and_then(|list| list.inner().split_first())
        .ok_or_else(error)?;
    let extreme = rest.iter().try_fold(first, |extreme, item| {
        let order = item.as_comparer().ok_or_else(error)?.compare(&**extreme)?;
        Ok::<_, ExecutionError>(if order == beyond { item } else { extreme })
    });
    Ok(CowVal::Owned(extreme?.clone()))
}
