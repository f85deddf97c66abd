//! How many arguments each function takes, and what it gives. `cel` does not say.

use std::{fmt, ops::RangeInclusive};

/// The type of a value, as far as a comparison cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Text,
    Number,
    Bool,
    /// A list or a map.
    Collection,
    Time,
    Duration,
    Version,
    /// A quantity, a URL or the like.
    Parsed,
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Number => "a number",
            Self::Bool => "true or false",
            Self::Collection => "a list or a map",
            Self::Time => "a time",
            Self::Duration => "a duration",
            Self::Version => "a version",
            Self::Parsed => "a parsed value",
        })
    }
}

/// Whether a call is written `f(x)` or `x.f()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Function,
    Method,
}

/// One way to call a function.
pub struct Signature {
    pub style: Style,
    /// Its arguments, not counting a method's receiver.
    pub arguments: RangeInclusive<usize>,
    /// `None` if that depends on the arguments.
    pub result: Option<ValueType>,
}

/// The names of the functions that share each signature.
const SIGNATURES: &[(&str, Style, RangeInclusive<usize>, Option<ValueType>)] = {
    use Style::*;
    use ValueType::*;
    &[
        ("size sign int uint double", Function, 1..=1, Some(Number)),
        ("string", Function, 1..=1, Some(Text)),
        (
            "has bool isVersion isQuantity isURL isIP isCIDR ip.isCanonical",
            Function,
            1..=1,
            Some(Bool),
        ),
        ("isSemver", Function, 1..=2, Some(Bool)),
        (
            "selects matches sets.contains sets.equivalent sets.intersects",
            Function,
            2..=2,
            Some(Bool),
        ),
        ("share", Function, 2..=2, Some(Number)),
        ("timestamp", Function, 1..=1, Some(Time)),
        ("duration", Function, 1..=1, Some(Duration)),
        ("version", Function, 1..=1, Some(Version)),
        ("quantity url ip cidr", Function, 1..=1, Some(Parsed)),
        ("semver", Function, 1..=2, Some(Parsed)),
        ("lists.range", Function, 1..=1, Some(Collection)),
        (
            "size sign asInteger asApproximateFloat major minor patch family prefixLength",
            Method,
            0..=0,
            Some(Number),
        ),
        (
            "lowerAscii upperAscii trim getScheme getHost getHostname getPort getEscapedPath",
            Method,
            0..=0,
            Some(Text),
        ),
        (
            "hasValue isSorted isInteger isLoopback isUnspecified isLinkLocalUnicast isLinkLocalMulticast isGlobalUnicast",
            Method,
            0..=0,
            Some(Bool),
        ),
        ("distinct sort getQuery", Method, 0..=0, Some(Collection)),
        ("masked ip", Method, 0..=0, Some(Parsed)),
        ("value sum min max first last reverse", Method, 0..=0, None),
        ("label annotation versionOf find charAt format", Method, 1..=1, Some(Text)),
        (
            "contains startsWith endsWith matches isLessThan isGreaterThan containsIP containsCIDR",
            Method,
            1..=1,
            Some(Bool),
        ),
        ("compareTo", Method, 1..=1, Some(Number)),
        ("condition conditionsWith", Method, 1..=1, Some(Collection)),
        ("trouble", Method, 0..=0, Some(Collection)),
        ("describe", Function, 1..=1, Some(Text)),
        ("add sub", Method, 1..=1, Some(Parsed)),
        ("orValue or validate", Method, 1..=1, None),
        ("join", Method, 0..=1, Some(Text)),
        ("flatten", Method, 0..=1, Some(Collection)),
        ("indexOf lastIndexOf", Method, 1..=2, Some(Number)),
        ("substring", Method, 1..=2, Some(Text)),
        ("split findAll", Method, 1..=2, Some(Collection)),
        ("replace", Method, 2..=3, Some(Text)),
        ("slice filter sortBy", Method, 2..=2, Some(Collection)),
        ("map", Method, 2..=3, Some(Collection)),
        ("all exists existsOne exists_one", Method, 2..=3, Some(Bool)),
        ("transformList transformMap transformMapEntry", Method, 3..=4, Some(Collection)),
    ]
};

/// The ways to call a function or macro. One that is not listed has none.
pub fn signatures(name: &str) -> impl Iterator<Item = Signature> {
    let listed =
        SIGNATURES.iter().filter(move |(names, ..)| names.split(' ').any(|one| one == name));
    listed.map(|(_, style, arguments, result)| Signature {
        style: *style,
        arguments: arguments.clone(),
        result: *result,
    })
}

/// Every name that is listed.
pub fn names() -> impl Iterator<Item = &'static str> {
    SIGNATURES.iter().flat_map(|(names, ..)| names.split(' '))
}

/// How a listed function is called, as `x.split(…)` with 1 or 2 arguments.
pub fn usage(name: &str) -> String {
    let one = |Signature { style, arguments, .. }| {
        let receiver = if style == Style::Method { "x." } else { "" };
        let count = match arguments.into_inner() {
            (1, 1) => "1 argument".to_owned(),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} or {most} arguments"),
        };
        format!("`{receiver}{name}(…)` with {count}")
    };
    signatures(name).map(one).collect::<Vec<_>>().join(", or ")
}
