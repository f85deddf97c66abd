//! Kubernetes' functions on quantities, semantic versions, URLs, addresses and networks.

use std::{
    cmp::Ordering,
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
};

use cel::{
    Env, ExecutionError,
    common::{
        functions::Function,
        traits::Comparer,
        types::{BOOL_TYPE, CelDouble, CelMap, CelMapKey, DYN_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
};
use ipnet::IpNet;

use super::call::{
    Args, Declared, Returned, boolean, failure, function, int, method, string, strings, text,
    text_at,
};
use crate::{
    model::Quantity,
    rules::{
        cel_value::to_json,
        opaque::{Opaque, Url},
    },
};

/// The functions that read a text. Each has a twin that says whether it could.
const PARSERS: [(&str, Function); 10] = [
    ("quantity", |args| made("quantity", &args, parse_quantity)),
    ("isQuantity", |args| boolean(parse_quantity(&args).is_some())),
    ("semver", |args| made("semver", &args, parse_semver)),
    ("isSemver", |args| boolean(parse_semver(&args).is_some())),
    ("url", |args| made("url", &args, |args| parse_url(text_at(args, 0)))),
    ("isURL", |args| boolean(parse_url(text_at(&args, 0)).is_some())),
    ("ip", |args| made("ip", &args, parse_ip)),
    ("isIP", |args| boolean(parse_ip(&args).is_some())),
    ("cidr", |args| made("cidr", &args, parse_cidr)),
    ("isCIDR", |args| boolean(parse_cidr(&args).is_some())),
];

/// The methods that take no argument.
const GETTERS: [(&str, Function); 22] = [
    ("sign", sign),
    ("isInteger", |args| boolean(quantity(&*args[0])?.as_integer().is_some())),
    ("asInteger", |args| {
        let whole = quantity(&*args[0])?.as_integer();
        int(whole.ok_or_else(|| failure("asInteger", "it is not a whole number that fits"))?)
    }),
    ("asApproximateFloat", |args| {
        Ok(CowVal::owned(CelDouble::from(quantity(&*args[0])?.as_float())))
    }),
    ("major", |args| int(semver(&args)?.major)),
    ("minor", |args| int(semver(&args)?.minor)),
    ("patch", |args| int(semver(&args)?.patch)),
    ("getScheme", |args| string(url(&args)?.scheme_str().unwrap_or_default())),
    ("getHost", |args| {
        let authority = url(&args)?.authority().map_or("", |authority| authority.as_str());
        string(authority.rsplit('@').next().unwrap_or_default())
    }),
    ("getHostname", |args| string(url(&args)?.host().unwrap_or_default().trim_matches(['[', ']']))),
    ("getPort", |args| string(url(&args)?.port().as_ref().map_or("", |port| port.as_str()))),
    ("getEscapedPath", path),
    ("getQuery", query),
    ("family", |args| int(if address(&*args[0])?.is_ipv4() { 4 } else { 6 })),
    ("isLoopback", |args| boolean(address(&*args[0])?.is_loopback())),
    ("isUnspecified", |args| boolean(address(&*args[0])?.is_unspecified())),
    ("prefixLength", |args| int(network(&*args[0])?.prefix_len())),
    ("masked", |args| Ok(CowVal::owned(Opaque::Cidr(network(&*args[0])?.trunc())))),
    ("ip", |args| Ok(CowVal::owned(Opaque::Ip(network(&*args[0])?.addr())))),
    ("isLinkLocalUnicast", |args| boolean(is_link_local(address(&*args[0])?))),
    ("isLinkLocalMulticast", |args| {
        boolean(match address(&*args[0])? {
            IpAddr::V4(address) => address.octets().starts_with(&[224, 0, 0]),
            IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
        })
    }),
    ("isGlobalUnicast", |args| {
        let address = address(&*args[0])?;
        let is_special =
            address.is_unspecified() || address.is_loopback() || address.is_multicast();
        boolean(!is_special && !is_link_local(address) && address != Ipv4Addr::BROADCAST)
    }),
];

/// The methods that take one.
const OPERATIONS: [(&str, Function); 7] = [
    ("compareTo", |args| int(order(&args)? as i8)),
    ("isLessThan", |args| boolean(order(&args)?.is_lt())),
    ("isGreaterThan", |args| boolean(order(&args)?.is_gt())),
    ("add", |args| arithmetic(&args, Quantity::checked_add)),
    ("sub", |args| arithmetic(&args, Quantity::checked_sub)),
    ("containsIP", |args| boolean(network(&*args[0])?.contains(&address(&*args[1])?))),
    ("containsCIDR", |args| boolean(network(&*args[0])?.contains(&network(&*args[1])?))),
];

pub fn declare(env: &mut Env) -> Declared {
    let opaque = || Opaque::cel_type().to_owned();
    for (name, body) in PARSERS {
        // A quantity in an object may have been written as a number.
        let of = if name.ends_with("uantity") { DYN_TYPE } else { STRING_TYPE };
        function(env, name, vec![of], body)?;
        if name.ends_with("emver") {
            function(env, name, vec![STRING_TYPE, BOOL_TYPE], body)?;
        }
    }
    function(env, "string", vec![opaque()], |args| {
        string(to_json(&*args[0]).as_str().unwrap_or_default())
    })?;
    // Kubernetes documents `sign` as a method, and declares it as a function.
    function(env, "sign", vec![opaque()], sign)?;
    function(env, "ip.isCanonical", vec![STRING_TYPE], |args| {
        boolean(address(&*args[0])?.to_string() == text_at(&args, 0))
    })?;
    GETTERS.into_iter().try_for_each(|(name, body)| method(env, opaque(), name, vec![], body))?;
    let mut operations = OPERATIONS.into_iter();
    operations.try_for_each(|(name, body)| method(env, opaque(), name, vec![DYN_TYPE], body))
}

/// What `parse` makes of the arguments, or an error that quotes them.
fn made<'b, 'v>(name: &str, args: &Args, parse: fn(&Args) -> Option<Opaque>) -> Returned<'b, 'v> {
    let error = || failure(name, format!("{} is not a valid {name}", to_json(&*args[0])));
    parse(args).map(CowVal::owned).ok_or_else(error)
}

fn parse_quantity(args: &Args) -> Option<Opaque> {
    let written = to_json(&*args[0]);
    let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
    text.parse().ok().map(Opaque::Quantity)
}

/// A second argument of `true` allows a leading `v`, leading zeros, and missing numbers.
fn parse_semver(args: &Args) -> Option<Opaque> {
    let mut written = text_at(args, 0).to_owned();
    if args.get(1).is_some_and(|normalise| to_json(&**normalise) == true) {
        let bare = written.trim_start_matches('v');
        let (numbers, rest) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
        let numbers =
            numbers.split('.').map(|number| Some(number.parse::<u64>().ok()?.to_string()));
        let mut numbers = numbers.collect::<Option<Vec<_>>>()?;
        numbers.resize(numbers.len().max(3), "0".into());
        written = numbers.join(".") + rest;
    }
    written.parse().ok().map(Opaque::Semver)
}

pub(super) fn parse_url(written: &str) -> Option<Opaque> {
    let written = written.to_owned();
    let parts: Box<http::Uri> = Box::new(written.replace(' ', "%20").parse().ok()?);
    (parts.scheme().is_some() || written.starts_with('/'))
        .then_some(Opaque::Url(Url { written, parts }))
}

fn parse_ip(args: &Args) -> Option<Opaque> {
    text_at(args, 0).parse().ok().map(Opaque::Ip)
}

fn parse_cidr(args: &Args) -> Option<Opaque> {
    text_at(args, 0).parse().ok().map(Opaque::Cidr)
}

/// The error for a method that was called on, or with, another type than its own.
fn needs(maker: &str) -> ExecutionError {
    failure(maker, format!("this method needs a value from `{maker}(…)`"))
}

/// A quantity, or a whole number as one.
fn quantity(val: &dyn Val) -> Result<Quantity, ExecutionError> {
    match val.downcast_ref() {
        Some(Opaque::Quantity(quantity)) => Ok(*quantity),
        _ => to_json(val).as_i64().map(Quantity::from).ok_or_else(|| needs("quantity")),
    }
}

fn sign<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    int(quantity(&*args[0])?.signum())
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn semver<'a>(args: &'a Args) -> Result<&'a semver::Version, ExecutionError> {
    match args[0].downcast_ref() {
        Some(Opaque::Semver(version)) => Ok(version),
        _ => Err(needs("semver")),
    }
}

fn url<'a>(args: &'a Args) -> Result<&'a http::Uri, ExecutionError> {
    match args[0].downcast_ref() {
        Some(Opaque::Url(url)) => Ok(&url.parts),
        _ => Err(needs("url")),
    }
}

/// An address, or text as one.
fn address(val: &dyn Val) -> Result<IpAddr, ExecutionError> {
    match val.downcast_ref() {
        Some(Opaque::Ip(address)) => Ok(*address),
        _ => text(Some(val)).parse().map_err(|_| needs("ip")),
    }
}

/// A network, or text as one.
fn network(val: &dyn Val) -> Result<IpNet, ExecutionError> {
    match val.downcast_ref() {
        Some(Opaque::Cidr(network)) => Ok(*network),
        _ => text(Some(val)).parse().map_err(|_| needs("cidr")),
    }
}

fn order(args: &Args) -> Result<Ordering, ExecutionError> {
    args[0].downcast_ref::<Opaque>().ok_or_else(|| needs("quantity"))?.compare(&*args[1])
}

fn arithmetic<'b, 'v>(
    args: &Args,
    operation: fn(Quantity, Quantity) -> Option<Quantity>,
) -> Returned<'b, 'v> {
    let result = operation(quantity(&*args[0])?, quantity(&*args[1])?);
    let result = result.ok_or_else(|| failure("quantity", "the result is too large"))?;
    Ok(CowVal::owned(Opaque::Quantity(result)))
}

/// A URL's path. Unlike Go, the parser gives `/` where none was written.
fn path<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let written = to_json(&*args[0]);
    let before_query = written.as_str().and_then(|written| written.split(['?', '#']).next());
    let path = url(&args)?.path();
    string(if path == "/" && !before_query.unwrap_or_default().ends_with('/') { "" } else { path })
}

/// A URL's query, as a map from each key to the list of its values.
fn query<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let mut values = HashMap::<String, Vec<String>>::new();
    for (key, value) in form_urlencoded::parse(url(&args)?.query().unwrap_or_default().as_bytes()) {
        values.entry(key.into_owned()).or_default().push(value.into_owned());
    }
    let entry = |(key, all): (String, Vec<String>)| {
        (CelMapKey::String(key.into()), Box::new(strings(all)) as Box<dyn Val>)
    };
    Ok(CowVal::owned(CelMap::from(values.into_iter().map(entry).collect::<HashMap<_, _>>())))
}
