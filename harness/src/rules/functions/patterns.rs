//! The functions that take a regular expression, which they read as Go does.

use std::{cell::RefCell, sync::LazyLock};

use cel::{
    Env, ExecutionError,
    common::{
        functions::Function,
        types::{INT_TYPE, STRING_TYPE},
        value::CowVal,
    },
};
use foldhash::HashMap;
use regex::{Captures, Regex};

use super::call::{Args, Declared, Returned, boolean, failure, method, string, strings, text_at};
use crate::rules::{Cache, cel_value::to_json};

/// The name of our own `matches`, which takes the place of CEL's. No expression can write it.
pub const MATCHES: &str = "@matches";

/// The forms that compile a pattern only once. Their names cannot be written either.
const CACHED_METHODS: [(&str, Function); 3] =
    [("#matches", is_match::<true>), ("#find", find::<true>), ("#findAll", find_all::<true>)];

pub fn declare(env: &mut Env) -> Declared {
    let plain: [(&str, Function); 3] =
        [(MATCHES, is_match::<false>), ("find", find::<false>), ("findAll", find_all::<false>)];
    for (name, body) in plain.into_iter().chain(CACHED_METHODS) {
        method(env, STRING_TYPE, name, vec![STRING_TYPE], body)?;
        if name.ends_with("findAll") {
            method(env, STRING_TYPE, name, vec![STRING_TYPE, INT_TYPE], body)?;
        }
    }
    Ok(())
}

/// The name of a method's cached form, if it has one, as each that takes a pattern does.
pub fn cached_name(method: &str) -> Option<&'static str> {
    CACHED_METHODS.into_iter().map(|(name, _)| name).find(|name| name[1..] == *method)
}

/// A pattern that does not compile, with the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not a regular expression: {0}")]
pub struct BadPattern(String);

impl From<regex::Error> for BadPattern {
    fn from(error: regex::Error) -> Self {
        Self(error.to_string().lines().last().unwrap_or_default().replace("error: ", ""))
    }
}

/// Compiles a pattern. In Go the classes such as `\w` are ASCII, `\Q…\E` quotes, and a brace that
/// counts nothing stands for itself.
pub fn compile(source: &str) -> Result<Regex, BadPattern> {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        let special = r"(?s)\\Q(?<quoted>.*?)(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\{\d+(?:,\d*)?\}|\{";
        Regex::new(special).expect("the pattern is valid")
    });
    let translate = |found: &Captures| match (&found[0], found.name("quoted")) {
        (_, Some(quoted)) => regex::escape(quoted.as_str()),
        (r"\d", _) => "[0-9]".into(),
        (r"\D", _) => "[^0-9]".into(),
        (r"\w", _) => "[0-9A-Za-z_]".into(),
        (r"\W", _) => "[^0-9A-Za-z_]".into(),
        (r"\s", _) => r"[\t\n\f\r ]".into(),
        (r"\S", _) => r"[^\t\n\f\r ]".into(),
        (boundary @ (r"\b" | r"\B"), _) => format!("(?-u:{boundary})"),
        ("{", _) => r"\{".into(),
        (other, _) => other.into(),
    };
    Ok(Regex::new(&SPECIAL.replace_all(source, translate))?)
}

/// Applies `take` to a pattern, which is compiled only once.
pub fn with_cached<T>(source: &str, take: impl FnOnce(&Regex) -> T) -> Result<T, BadPattern> {
    /// The most patterns that are kept.
    const MOST: usize = 64;
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(pattern) = compiled.get(source) {
            Cache::Pattern.note_use();
            return Ok(take(pattern));
        }
        if compiled.len() >= MOST {
            compiled.clear();
        }
        let pattern = compile(source)?;
        Ok(take(compiled.entry(source.to_owned()).or_insert(pattern)))
    })
}

/// Compiles the second argument as a pattern, and applies `take` to it and to the first.
fn with_pattern<T>(
    args: &Args,
    cached: bool,
    take: impl FnOnce(&Regex, &str) -> T,
) -> Result<T, ExecutionError> {
    let (subject, source) = (text_at(args, 0), text_at(args, 1));
    let take = |pattern: &Regex| take(pattern, subject);
    let taken =
        if cached { with_cached(source, take) } else { compile(source).map(|one| take(&one)) };
    taken.map_err(|why| failure("matches", why))
}

fn is_match<'b, 'v, const CACHED: bool>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    boolean(with_pattern(&args, CACHED, Regex::is_match)?)
}

fn find<'b, 'v, const CACHED: bool>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    with_pattern(&args, CACHED, |pattern, text| {
        string(pattern.find(text).map_or("", |found| found.as_str()))
    })?
}

/// `text.findAll(pattern, most)`. Without `most`, or with a negative one, it finds every match.
fn find_all<'b, 'v, const CACHED: bool>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let most = args.get(2).and_then(|most| usize::try_from(to_json(&**most).as_u64()?).ok());
    with_pattern(&args, CACHED, |pattern, text| {
        let found = pattern.find_iter(text).take(most.unwrap_or(usize::MAX));
        CowVal::owned(strings(found.map(|found| found.as_str().to_owned())))
    })
}
