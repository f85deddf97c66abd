//! Tests as data: each file in tests/stories tells what a cluster did, and what must be found.
//! They run the whole pure path, from entries through the judge and diagnosis to a report.

mod driving;
mod hiding;
mod judging;
mod loading;
mod naive;
mod script;
mod thorough;

use std::{collections::BTreeSet, path::Path};

use proptest::test_runner::{Config as ProptestConfig, RngSeed, contextualize_config};
use serde::Deserialize;
use serde_json::Value;

use self::script::Script;
use crate::{
    judge::RuleOutcome,
    model::yaml,
    plan::{RuleFiles, RuleSet, STRICT},
    rules::Severity,
};

/// One entry of a file in tests/stories: a rule, and courses of events that must break it or not.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Story {
    rule: String,
    /// Whether it is told of an `e2e` run.
    #[serde(default)]
    driven: bool,
    /// Beats before the baseline, on top of tests/stories/world.yaml.
    #[serde(default)]
    given: Vec<Value>,
    /// Beats that both endings begin with.
    #[serde(default)]
    start: Vec<Value>,
    fails: Option<Vec<Value>>,
    #[serde(default)]
    blame: Vec<String>,
    /// The finding's severity, where the rule can give either.
    severity: Option<Severity>,
    /// Text that the chain must hold.
    #[serde(default)]
    says: String,
    holds: Option<Vec<Value>>,
    /// Whether the trouble in `holds` lasts long enough for a warning.
    #[serde(default)]
    warns: bool,
    /// A healthy course of events to which the rule need not even apply.
    spares: Option<Vec<Value>>,
}

/// Configures a property test with a fixed seed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` try more
/// cases, or others.
fn seeded(cases: u32) -> ProptestConfig {
    let fixed = ProptestConfig {
        cases,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    };
    contextualize_config(fixed)
}

/// Reads a file in tests/stories.
fn read(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stories").join(name);
    yaml::documents(&std::fs::read_to_string(path).unwrap()).unwrap().remove(0)
}

/// The files that hold stories.
const FILES: [&str; 11] = [
    "alerts.yaml",
    "strict.yaml",
    "operator-upgrades.yaml",
    "versions.yaml",
    "operators.yaml",
    "nodes.yaml",
    "hosted.yaml",
    "diagnosis.yaml",
    "workloads.yaml",
    "regressions.yaml",
    "links.yaml",
];

/// The built-in rules, with or without the strict ones.
fn rule_set(strict: bool) -> RuleSet {
    let added = Vec::from_iter(strict.then(|| STRICT.into()));
    RuleSet::load(&RuleFiles { added, only: Vec::new() }, &[]).unwrap()
}

fn stories(file: &str) -> Vec<Story> {
    serde_json::from_value(read(file)).unwrap()
}

/// Plays one ending of a story, and says what is wrong with its outcome, if anything.
fn check_ending(
    rules: &RuleSet,
    story: &Story,
    ending: &[Value],
    wanted: &[RuleOutcome],
) -> Option<String> {
    let mut own = rules.clone();
    own.rules.retain(|recorded| recorded.rule.name.0 == story.rule);
    let mut script = Script::healthy(&story.given);
    script.driven = story.driven;
    script.play(story.start.iter().chain(ending));
    let report = script.judge(&own);
    let result = &report.rules[0];
    let rule = &story.rule;
    if !wanted.contains(&result.outcome) || result.unseen.is_some() {
        return Some(format!(
            "{rule} is {result:?}, not {wanted:?}; findings: {:?}",
            report.findings
        ));
    }
    let warned = report.findings.iter().any(|finding| finding.early);
    if wanted != [RuleOutcome::Violated] {
        return (warned != story.warns).then(|| format!("{rule}: it is {warned} that it warns"));
    }
    let finding = report.findings.first()?;
    let blame: Vec<_> = finding.blame.iter().map(ToString::to_string).collect();
    let chain: String =
        finding.chain.iter().map(|link| format!("{}: {}\n", link.object, link.says)).collect();
    let right = blame == story.blame
        && story.severity.is_none_or(|wanted| wanted == finding.severity)
        && chain.contains(&story.says)
        && !finding.message.contains('?');
    (!right).then(|| {
        format!(
            "{rule} ({:?}) blames {blame:?}, not {:?}: {}\n{chain}",
            finding.severity, story.blame, finding.message
        )
    })
}

#[rstest::rstest]
fn stories_come_true(#[values(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)] file: usize) {
    let rules = rule_set(FILES[file] == "strict.yaml");
    let mut wrong = Vec::new();
    for story in stories(FILES[file]) {
        let endings: [(_, &[_]); 3] = [
            (&story.fails, &[RuleOutcome::Violated]),
            (&story.holds, &[RuleOutcome::Held]),
            (&story.spares, &[RuleOutcome::Held, RuleOutcome::Unexercised, RuleOutcome::Pending]),
        ];
        wrong.extend(
            endings.iter().filter_map(|(ending, wanted)| {
                check_ending(&rules, &story, ending.as_ref()?, wanted)
            }),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn every_built_in_rule_has_a_story_that_fails_and_one_that_holds() {
    let all: Vec<_> = FILES.into_iter().flat_map(stories).collect();
    let rules_with = |has: fn(&Story) -> bool| {
        all.iter().filter(|s| has(s)).map(|s| s.rule.clone()).collect::<BTreeSet<_>>()
    };
    let rules = rule_set(true).rules;
    let names: BTreeSet<_> = rules.into_iter().map(|recorded| recorded.rule.name.0).collect();
    assert_eq!(rules_with(|story| story.fails.is_some()), names);
    assert_eq!(rules_with(|story| story.holds.is_some()), names);
}

#[test]
fn a_healthy_world_gives_no_finding_and_no_doubt() {
    let mut script = Script::healthy(&[]);
    script.play(&["3h".into()]);
    let report = script.judge(&rule_set(true));
    assert_eq!((report.findings, report.doubts), (vec![], vec![]));
}
