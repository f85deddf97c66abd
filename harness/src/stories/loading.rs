//! Whatever is in a file, loading it ends in a plan or in a problem, and never in a panic.

use proptest::prelude::*;

use super::seeded;
use crate::{
    model::TimeScale,
    plan::{Draft, Options, RuleFiles},
    steps::STEPS,
};

// The files to damage. A test picks one by its index in this order.
const SUITES: [&str; 5] = [
    include_str!("../../../suites/kind-upgrade.yaml"),
    include_str!("../../../suites/autoscaled-pool.yaml"),
    include_str!("../../../suites/replace-pool.yaml"),
    include_str!("../../../suites/retarget.yaml"),
    include_str!("../../../suites/fleet.yaml"),
];
const PROFILE: &str = include_str!("../../../profiles/kind.yaml");
const RULES: &str = include_str!("../../../rules/disruption.yaml");

/// What a slip of the hand, or a hostile file, might hold.
const FRAGMENTS: [&str; 36] = [
    "",
    "~",
    "[]",
    "{}",
    "[[]]",
    "\t",
    "\r",
    "\0",
    "\u{feff}",
    "é",
    "\"",
    "'",
    "${",
    "${to}",
    "$${",
    "${}",
    "*web",
    "&a [*a]",
    "<<: 1",
    "---",
    "!",
    "-1",
    "0",
    "99999999999999999999",
    "1e999",
    "0s",
    "999999999999h",
    "4.20",
    "18446744073709551615.0.0",
    "a/b/c/d",
    "{{",
    "((((",
    "self.",
    "[include: file.yaml]",
    "[{parallel: [{steps: [run: []]}]}]",
    "{ min: 2, max: 1 }",
];

/// One way to damage a file.
#[derive(Clone, Debug)]
enum Edit {
    /// Replaces all that follows a colon, to the end of its line or its flow entry.
    Value(&'static str),
    Insert(&'static str),
    Byte(u8),
    Cut(usize),
    DropLine,
    RepeatLine,
}

/// Damages the text at this place.
fn apply(text: &mut Vec<u8>, place: prop::sample::Index, edit: &Edit) {
    let at = place.index(text.len() + 1);
    let until = |from: usize, ends: &[u8]| {
        text[from..]
            .iter()
            .position(|byte| ends.contains(byte))
            .map_or(text.len(), |end| from + end)
    };
    let line = text[..at].iter().rposition(|byte| *byte == b'\n').unwrap_or(0)..until(at, b"\n");
    let (range, bytes) = match edit {
        Edit::Value(fragment) => {
            (until(at, b":")..until(until(at, b":"), b"\n,}"), format!(": {fragment}").into_bytes())
        }
        Edit::Insert(fragment) => (at..at, fragment.as_bytes().to_vec()),
        Edit::Byte(byte) => (at..at, vec![*byte]),
        Edit::Cut(count) => (at..text.len().min(at + count), Vec::new()),
        Edit::DropLine => (line, Vec::new()),
        Edit::RepeatLine => (line.end..line.end, text[line].to_vec()),
    };
    text.splice(range, bytes);
}

/// Loads these bytes in the place of one of the files, and returns what the user would be told, if
/// anything.
fn load(file: usize, bytes: &[u8]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file.yaml");
    std::fs::write(&path, bytes).unwrap();
    let name = path.display().to_string();
    let (profile, suites, added) = match file {
        0 => ("kind".into(), vec![name], Vec::new()),
        3 => ("retarget".into(), vec![name], Vec::new()),
        5 => (name, Vec::new(), Vec::new()),
        6 => ("hypershift".into(), Vec::new(), vec![path]),
        _ => ("hypershift".into(), vec![name], Vec::new()),
    };
    let rules = RuleFiles { added, only: Vec::new() };
    let defaults = crate::provider::defaults;
    let options = Options {
        profile,
        suites,
        rules,
        to_image: None,
        settings: Vec::new(),
        defaults,
        steps: STEPS,
        existing: false,
        custom: None,
    };
    Draft::load(&options)
        .and_then(|draft| draft.plan(TimeScale::REAL))
        .err()
        .map(|problems| problems.to_string())
}

/// One of the files, undamaged.
fn original(file: usize) -> Vec<u8> {
    let rules = RULES.replace("disruption-budget", "mine");
    SUITES.into_iter().chain([PROFILE, &rules]).nth(file).unwrap().into()
}

#[test]
fn the_files_that_get_damaged_load_when_whole() {
    assert_eq!((0..7).find_map(|file| load(file, &original(file))), None);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn the_loader_never_panics_on_a_damaged_file(
        file in 0..7_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![
            8 => prop::sample::select(&FRAGMENTS[..]).prop_map(Edit::Value),
            2 => prop::sample::select(&FRAGMENTS[..]).prop_map(Edit::Insert),
            1 => any::<u8>().prop_map(Edit::Byte),
            1 => (1..40_usize).prop_map(Edit::Cut),
            2 => Just(Edit::DropLine),
            1 => Just(Edit::RepeatLine),
        ]), 1..4),
    ) {
        let mut text = original(file);
        edits.iter().for_each(|(place, edit)| apply(&mut text, *place, edit));
        prop_assert_ne!(load(file, &text), Some(String::new()), "it failed without saying why");
    }

    #[test]
    fn noise_is_refused_by_the_file_s_name(file in 0..7_usize, bytes in prop::collection::vec(any::<u8>(), 0..200)) {
        prop_assert!(load(file, &bytes).is_some_and(|why| why.contains("file.yaml")));
    }
}
