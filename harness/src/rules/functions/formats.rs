//! Kubernetes' `format` library, which says whether a text is a valid name, label, date or the like.

use base64::{Engine, prelude::BASE64_STANDARD};
use cel::{
    Env,
    common::{
        functions::Function,
        types::{CelOptional, STRING_TYPE},
        value::{CowVal, Val},
    },
};
use chrono::{DateTime, NaiveDate};

use super::{
    call::{Args, Declared, Returned, failure, function, method, strings, text_at},
    parsed::parse_url,
};
use crate::rules::opaque::Opaque;

/// A format's name, the function that gives it, and its test.
type Format = (&'static str, Function, fn(&str) -> bool);

/// Lists formats. `cel` takes no closures, so each needs a function of its own.
macro_rules! formats {
    ($($name:literal => $is_valid:expr,)*) => {
        &[$(($name, |_| Ok(CowVal::owned(Opaque::Format($name))), $is_valid),)*]
    };
}

const FORMATS: &[Format] = formats! {
    "dns1123Label" => is_label,
    "dns1123LabelPrefix" => |text| is_label(&completed(text)),
    "dns1123Subdomain" => is_subdomain,
    "dns1123SubdomainPrefix" => |text| is_subdomain(&completed(text)),
    "dns1035Label" => is_rfc_1035_label,
    "dns1035LabelPrefix" => |text| is_rfc_1035_label(&completed(text)),
    "qualifiedName" => |text| match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(text),
    },
    "labelValue" => |text| text.is_empty() || is_name(text),
    "uri" => |text| parse_url(text).is_some(),
    "uuid" => |text| {
        let digits = text.replace('-', "");
        digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit())
    },
    "byte" => |text| BASE64_STANDARD.decode(text).is_ok(),
    "date" => |text| text.len() == 10 && NaiveDate::parse_from_str(text, "%Y-%m-%d").is_ok(),
    "datetime" => |text| DateTime::parse_from_rfc3339(text).is_ok(),
};

pub fn declare(env: &mut Env) -> Declared {
    for (name, body, _) in FORMATS {
        function(env, &format!("format.{name}"), vec![], *body)?;
    }
    function(env, "format.named", vec![STRING_TYPE], |args| {
        optional(named(text_at(&args, 0)).map(|(name, ..)| Opaque::Format(name)))
    })?;
    method(env, Opaque::cel_type().to_owned(), "validate", vec![STRING_TYPE], validate)
}

fn named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|(known, ..)| *known == name)
}

fn optional<'b, 'v>(value: Option<impl Val + 'v>) -> Returned<'b, 'v> {
    let value = value.map(|value| Box::new(value) as Box<dyn Val + 'v>);
    Ok(CowVal::owned(value.map_or_else(CelOptional::none, CelOptional::of)))
}

/// The list of what is wrong with a text, or none.
fn validate<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let format = match args[0].downcast_ref() {
        Some(Opaque::Format(name)) => named(name),
        _ => None,
    };
    let (name, _, is_valid) = format.ok_or_else(|| failure("validate", "it needs a `format`"))?;
    optional((!is_valid(text_at(&args, 1))).then(|| strings([format!("it is not a valid {name}")])))
}

/// Whether a text begins and ends with what `edge` allows, and has only that or `inner` between.
fn is_word(text: &str, edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || inner.contains(c))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

fn is_rfc_1035_label(text: &str) -> bool {
    is_label(text) && text.starts_with(char::is_alphabetic)
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// A prefix with a letter for its last dash, since a suffix will follow that.
fn completed(prefix: &str) -> String {
    let stem = prefix.strip_suffix('-').filter(|stem| !stem.is_empty());
    stem.map_or_else(|| prefix.to_owned(), |stem| format!("{stem}a"))
}
