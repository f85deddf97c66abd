//! The limits on a capture's files, which keep a hostile or broken one from using up the machine.
//! docs/guides/check.md lists them.

use std::{
    cell::Cell,
    collections::HashMap,
    io::{self, Read},
    sync::LazyLock,
};

use granit_parser::{Event, Parser};
use regex::Regex;

use crate::model::Json;

/// The size of the largest file that is read whole.
pub const MAX_BYTES: u64 = 2 << 30;
/// The same for one that is compressed, or in an archive.
pub const MAX_PACKED_BYTES: u64 = 500 << 20;
/// How many archives may lie one inside another.
pub const MAX_ARCHIVE_DEPTH: usize = 3;
/// An archive may expand to this size, or else to [`MAX_RATIO`] times its own.
const FREE_EXPANSION: u64 = 1 << 30;
const MAX_RATIO: u64 = 100;
/// The most values in one file.
const MAX_VALUES: usize = 20_000_000;
/// The most that the YAML parser is given at once, since it takes several times the memory.
const MAX_YAML_VALUES: usize = 8_000_000;
/// The most values that a file's aliases may stand for.
const MAX_ALIASED_VALUES: usize = 1_000_000;
/// The deepest nesting of lists and maps, which is also the parsers' own limit.
const MAX_NESTING: usize = 128;
/// The length of the longest text. An API server stores no object of a tenth of that.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

/// A limit that a file is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverLimit {
    #[error("it is over {} GiB; split it", MAX_BYTES >> 30)]
    Size,
    #[error("it unpacks to over {} MiB; if that is right, unpack it first", MAX_PACKED_BYTES >> 20)]
    PackedSize,
    #[error("it unpacks to over {MAX_RATIO} times its size; if that is right, unpack it first")]
    Expansion,
    #[error("it is inside {MAX_ARCHIVE_DEPTH} other archives; unpack it first")]
    ArchiveDepth,
    #[error("it holds over {} million values; split it", .0 / 1_000_000)]
    Values(usize),
    #[error("its aliases stand for over {MAX_ALIASED_VALUES} values; capture it again")]
    Aliases,
    #[error("it nests over {MAX_NESTING} deep; capture it again")]
    Nesting,
    #[error("one of its values is over {} MiB; capture it again", MAX_TEXT_BYTES >> 20)]
    Text,
}

impl From<OverLimit> for io::Error {
    fn from(limit: OverLimit) -> Self {
        Self::other(limit)
    }
}

/// How much more one file on disk may expand to, with all the archives inside it.
pub struct Expansion(Cell<u64>);

impl Expansion {
    pub fn of(size_on_disk: u64) -> Self {
        Self(FREE_EXPANSION.max(size_on_disk.saturating_mul(MAX_RATIO)).into())
    }

    /// A reader of what was unpacked, which fails once the limit is passed.
    pub fn meter<'a>(&'a self, source: impl Read + 'a) -> impl Read + 'a {
        struct Metered<'a, R>(R, &'a Cell<u64>);

        impl<R: Read> Read for Metered<'_, R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let count = self.0.read(buffer)?;
                self.1.set(self.1.get().saturating_sub(count as u64));
                if self.1.get() == 0 { Err(OverLimit::Expansion.into()) } else { Ok(count) }
            }
        }

        Metered(source, &self.0)
    }
}

/// Refuses a text with more values than `most`, going by the separators between them.
fn check_count(mut separators: impl Iterator, most: usize) -> Result<(), OverLimit> {
    separators.nth(most).map_or(Ok(()), |_| Err(OverLimit::Values(most)))
}

pub fn check_json(text: &str) -> Result<(), OverLimit> {
    check_count(memchr::memchr2_iter(b',', b'{', text.as_bytes()), MAX_VALUES)
}

/// Refuses more YAML than the parser may be given at once.
pub fn check_yaml_piece(text: &str) -> Result<(), OverLimit> {
    let lines = text.lines().filter(|line| !line.is_empty()).map(|_| 0);
    check_count(memchr::memchr_iter(b',', text.as_bytes()).chain(lines), MAX_YAML_VALUES)
}

/// Whether a YAML text refers from one place to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliases {
    None,
    Some,
}

/// Refuses YAML that the parser would take minutes or gigabytes over.
pub fn check_yaml(text: &str) -> Result<Aliases, OverLimit> {
    static ANCHOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\s\[{,]&[\w-]").expect("the pattern is valid"));
    check_count(memchr::memchr2_iter(b',', b'\n', text.as_bytes()), MAX_VALUES)?;
    // What `oc` writes has no anchors and few brackets, and so is not read twice.
    let brackets = memchr::memchr2_iter(b'[', b'{', text.as_bytes());
    let nested = brackets.filter(|at| !matches!(text.as_bytes().get(at + 1), Some(b']' | b'}')));
    if nested.count() <= MAX_NESTING && !ANCHOR.is_match(text) {
        return Ok(Aliases::None);
    }
    // The number of values so far, and its value where each open list or map began.
    let mut values = 0;
    let mut open = Vec::new();
    let mut anchored = HashMap::new();
    let mut aliased = 0;
    for event in Parser::new_from_str(text) {
        match event.map(|(event, _)| event) {
            Ok(Event::SequenceStart(_, anchor, ..) | Event::MappingStart(_, anchor, ..)) => {
                open.push((anchor, values));
                values += 1;
            }
            Ok(Event::SequenceEnd | Event::MappingEnd) => {
                let closed = open.pop().filter(|(anchor, _)| *anchor != 0);
                anchored.extend(closed.map(|(anchor, start)| (anchor, values - start)));
            }
            Ok(Event::Scalar(text, _, anchor, ..)) => {
                // A long text takes the room of many values.
                let size = 1 + text.len() / 64;
                anchored.extend((anchor != 0).then_some((anchor, size)));
                values += size;
            }
            Ok(Event::Alias(anchor)) => {
                let size = anchored.get(&anchor).unwrap_or(&1);
                values += size;
                aliased += size;
            }
            Ok(_) => {}
            Err(error)
                if matches!(error.kind(), granit_parser::ErrorKind::RecursionLimitExceeded) =>
            {
                return Err(OverLimit::Nesting);
            }
            // The real parser says what is wrong.
            Err(_) => break,
        }
        if open.len() > MAX_NESTING {
            return Err(OverLimit::Nesting);
        } else if aliased > MAX_ALIASED_VALUES {
            return Err(OverLimit::Aliases);
        }
    }
    Ok(if aliased == 0 { Aliases::None } else { Aliases::Some })
}

/// Whether a value holds a text that is over the limit.
pub fn has_long_text(value: &Json) -> bool {
    match value {
        Json::Text(text) => text.len() > MAX_TEXT_BYTES,
        Json::List(items) => items.iter().any(has_long_text),
        Json::Map(fields) => fields.iter().any(|(_, field)| has_long_text(field)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn aliases(width: usize) -> String {
        format!("a: &a [{}]\nb: [{}]", "x,".repeat(width), "*a,".repeat(width))
    }

    #[rstest]
    #[case::deep(format!("a: {}", "[".repeat(100_000)), Err(OverLimit::Nesting))]
    #[case::deep_behind_quotes(format!("a: {}", "[\"]\",".repeat(1000)), Err(OverLimit::Nesting))]
    #[case::many_brackets("- {a: [1]}\n".repeat(1000), Ok(Aliases::None))]
    #[case::wide_aliases(aliases(1100), Err(OverLimit::Aliases))]
    #[case::a_few_aliases(aliases(100), Ok(Aliases::Some))]
    fn yaml_is_checked_before_it_is_parsed(
        #[case] text: String,
        #[case] result: Result<Aliases, OverLimit>,
    ) {
        assert_eq!(check_yaml(&text), result);
    }

    #[test]
    fn an_archive_stops_at_its_limit() {
        let left = Expansion(Cell::new(100_000));
        let error = io::copy(&mut left.meter(io::repeat(0)), &mut io::sink()).unwrap_err();
        assert_eq!(error.to_string(), OverLimit::Expansion.to_string());
    }
}
