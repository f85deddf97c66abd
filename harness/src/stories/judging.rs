//! The rule language itself: order, timers, blindness and outcomes.

use proptest::prelude::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::script::Script;
use crate::{
    analysis::{Report, Verdict},
    journal::Event,
    judge::RuleOutcome::{self, *},
    model::yaml,
    plan::{RuleFiles, RuleSet},
};

/// Loads a Rules file that has this body.
pub fn rules(body: &str) -> RuleSet {
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, format!("apiVersion: uplevel/v1\nkind: Rules\n{body}")).unwrap();
    let files = RuleFiles { added: Vec::new(), only: vec![file.path().to_owned()] };
    // These tests make up fields, for brevity.
    RuleSet::load(&files, &[("checkFields".into(), "false".into())]).unwrap()
}

/// Loads one rule, named `mine`, that has these keys.
pub fn rule(keys: &str) -> RuleSet {
    rules(&format!("rules: [{{ name: mine, {keys} }}]"))
}

/// Reads a list of beats that is written without its brackets.
pub fn beats(text: &str) -> Vec<Value> {
    yaml::documents(&format!("[{text}]")).unwrap()[0].as_array().unwrap().clone()
}

/// Plays `given` before the baseline and `then` after it.
fn judge(rules: &RuleSet, given: &str, then: &str) -> Report {
    let mut script = Script::empty();
    script.play(&beats(given));
    script.baseline();
    script.play(&beats(then));
    script.judge(rules)
}

// The keys of a rule, and beats, that many cases share.
const READY: &str = r#"for: Node, always: "self.condition('Ready').status == 'True'""#;
const BLIND: &str = "event: {blind: {cluster: hub, why: away}}";
const SIGHTED: &str = "event: {sighted: {cluster: hub}}";
const FRESH: &str = "event: {fresh: {cluster: hub, since: $now}}";
const LOST: &str =
    "event: {gap: {cluster: hub, why: x, kind: {group: '', kind: Pod}, object: Pod/n/a}}";
const SPELL: &str = "Node/a: {Ready: False}, Node/a: {Ready: True}";

#[rstest]
#[case::each_spell_is_one_finding(
    "",
    "Node/a: {Ready: False}, Node/a: {x: 1}, Node/a: {Ready: True}, Node/a: {Ready: False}",
    Violated,
    2
)]
#[case::short_spell(
    ", tolerate: 2m",
    "Node/a: {Ready: False}, 119s, Node/a: {Ready: True}, 1h",
    Held,
    0
)]
#[case::silent_cluster(", tolerate: 2m", "Node/a: {Ready: False}, 2m", Violated, 1)]
#[case::open_timer(", tolerate: 2m", "Node/a: {Ready: False}, 1m", Pending, 0)]
#[case::deletion_ends_a_spell(
    ", tolerate: 2m",
    "Node/a: {Ready: False}, 1m, Node/a: null, 1h",
    Held,
    0
)]
#[case::successor_starts_afresh(
    ", tolerate: 2m",
    "Node/a: {Ready: False}, 90s, Node/a: null, Node/a: {}, 90s",
    Pending,
    0
)]
#[case::blind_time_does_not_count(", tolerate: 2m", &format!("Node/a: {{Ready: False}}, 1m, {BLIND}, 1h, {SIGHTED}, 59s"), Pending, 0)]
#[case::but_the_rest_does(", tolerate: 2m", &format!("Node/a: {{Ready: False}}, 1m, {BLIND}, 1h, {SIGHTED}, 1m"), Violated, 1)]
#[case::blind_at_the_end("", BLIND, Inconclusive, 0)]
#[case::recovered_while_blind("", &format!("{BLIND}, Node/a: {{Ready: False}}, Node/a: {{Ready: True}}, {SIGHTED}"), Violated, 1)]
#[case::a_short_break_hides_nothing(", tolerate: 2m", &format!("{BLIND}, 1m, {SPELL}, {SIGHTED}"), Held, 0)]
#[case::a_long_one_may(", tolerate: 2m", &format!("{BLIND}, 2m, {SPELL}, {SIGHTED}"), Inconclusive, 0)]
#[case::but_not_if_nothing_happened(", tolerate: 2m", &format!("{BLIND}, 1h, {SIGHTED}"), Held, 0)]
#[case::seen_and_unseen_add_up(", tolerate: 2m", &format!("{BLIND}, 1m, Node/a: {{Ready: False}}, {SIGHTED}, 1m, Node/a: {{Ready: True}}"), Inconclusive, 0)]
#[case::recovered_spells_are_no_flapping(", spells: 1, within: 5m", &format!("{BLIND}, 1h, {SPELL}, {SPELL}, {SIGHTED}"), Inconclusive, 0)]
#[case::a_timer_waits_for_proof(", tolerate: 2m", &format!("{FRESH}, Node/a: {{Ready: False}}, 3m, {FRESH}, Node/a: {{Ready: True}}"), Violated, 1)]
#[case::and_silence_is_none(", tolerate: 2m", &format!("{FRESH}, Node/a: {{Ready: False}}, 3m, {BLIND}, Node/a: {{Ready: True}}, {SIGHTED}"), Inconclusive, 0)]
#[case::lost_history_has_no_states(", with: {p: Pod}", &format!("{BLIND}, {LOST}, {SPELL}, {SIGHTED}"), Inconclusive, 0)]
#[case::but_its_end_is_judged(", with: {p: Pod}", &format!("{BLIND}, {LOST}, Node/a: {{Ready: False}}, {SIGHTED}"), Violated, 1)]
#[case::never_applies(", if: 'false'", "Node/a: {Ready: False}", Unexercised, 0)]
#[case::other_cluster(", cluster: hosted", "Node/a: {Ready: False}", Unexercised, 0)]
#[case::absent_with(", with: {p: MachineConfigPool/x}", "Node/a: {Ready: False}", Unexercised, 0)]
#[case::with_judges_again(
    ", with: {p: MachineConfigPool/x}",
    "Node/a: {Ready: False}, MachineConfigPool/x: {}",
    Violated,
    1
)]
#[case::unrecorded_with(", with: {w: Widget}", "", Inconclusive, 0)]
#[case::failing_expression(", if: self.nowhere", "", Inconclusive, 0)]
#[case::denied(
    "",
    "event: {kind: {cluster: hub, kind: Node, access: {denied: no}}}",
    Inconclusive,
    0
)]
#[case::gap_in_what_it_reads(
    "",
    "event: {gap: {cluster: hub, why: x, kind: {group: '', kind: Node}, object: Node/a}}",
    Inconclusive,
    0
)]
#[case::gap_elsewhere(
    "",
    "event: {gap: {cluster: hub, why: x, kind: {group: '', kind: Pod}, object: Pod/n/a}}",
    Held,
    0
)]
#[case::few_spells(", spells: 1", "Node/a: {Ready: False}, Node/a: {Ready: True}", Held, 0)]
#[case::many_spells(
    ", spells: 1",
    "Node/a: {Ready: False}, Node/a: {Ready: True}, Node/a: {Ready: False}",
    Violated,
    1
)]
#[case::spells_far_apart(
    ", spells: 1, within: 5m",
    "Node/a: {Ready: False}, Node/a: {Ready: True}, 6m, Node/a: {Ready: False}",
    Held,
    0
)]
fn always(
    #[case] keys: &str,
    #[case] then: &str,
    #[case] outcome: RuleOutcome,
    #[case] findings: usize,
) {
    let report = judge(&rule(&format!("{READY}{keys}")), "Node/a: {Ready: True}", then);
    assert_eq!(
        (report.rules[0].outcome, report.findings.len()),
        (outcome, findings),
        "{report:#?}"
    );
}

#[rstest]
#[case::first_sight("when: self.n == 0, then: 'false'", "Node/a: {x: 1}", 1)]
#[case::each_rise(
    "when: self.n == 1, then: 'false'",
    "Node/a: {n: 1}, Node/a: {n: 0}, Node/a: {n: 1}",
    2
)]
#[case::in_time(
    "when: self.n == 1, then: self.n == 2, within: 5m",
    "Node/a: {n: 1}, 4m, Node/a: {n: 2}, 1h",
    0
)]
#[case::owed_after_when_falls(
    "when: self.n == 1, then: self.n == 2, within: 5m",
    "Node/a: {n: 1}, Node/a: {n: 0}, 5m",
    1
)]
#[case::changes(
    "onChange: self.n >= oldSelf.n",
    "Node/a: {n: 2}, Node/a: {n: 1}, Node/a: {n: 0}",
    2
)]
#[case::creation_is_no_change("onChange: 'false'", "Node/b: {n: 0}", 0)]
#[case::baseline_is_no_creation("onCreate: 'false'", "Node/b: {n: 0}", 1)]
#[case::deletion("onDelete: self.n == 1", "Node/a: null", 1)]
#[case::last_state("atEnd: self.n == 2", "Node/a: {n: 2}, Node/b: {n: 0}, Node/b: {n: 1}", 1)]
#[case::new_highs("progress: self.n, within: 5m", "4m, Node/a: {n: 1}, 4m, Node/a: {n: 2}, 4m", 0)]
#[case::swings(
    "progress: self.n, within: 5m",
    "Node/a: {n: 5}, 2m, Node/a: {n: 1}, 2m, Node/a: {n: 5}, 1m",
    1
)]
#[case::before(
    "always: self.n == before.n",
    "ClusterVersion/version: {history: '4.19.0 Partial, 4.18.0 Completed'}, Node/a: {n: 1}",
    1
)]
#[case::clock("always: \"now < timestamp('2025-07-01T01:00:00Z')\"", "2h", 1)]
fn other_checks(#[case] keys: &str, #[case] then: &str, #[case] findings: usize) {
    let report = judge(&rule(&format!("for: Node, {keys}")), "Node/a: {n: 0}", then);
    assert_eq!((report.findings.len(), &report.rules[0].unseen), (findings, &None), "{report:#?}");
}

/// None of these may be lost to the changes that the judge passes over.
#[rstest]
#[case::a_change_that_it_cannot_see_is_still_one(
    "for: Node, onChange: self.n == 0",
    "Node/a: {n: 1}, Node/a: {x: 1}, Node/a: {x: 2}",
    3
)]
#[case::after_harmless_ones(
    "for: Node, onChange: self.n == oldSelf.n",
    "Node/a: {x: 1}, Node/a: {x: 2}, Node/a: {n: 1}, Node/a: {x: 3}",
    1
)]
#[case::time_alone(
    "for: Node, onChange: \"now < timestamp('2025-07-01T00:01:00Z')\"",
    "Node/a: {x: 1}, Node/a: {x: 2}, 2m, Node/a: {x: 3}",
    1
)]
#[case::harmless_for_one_is_not_for_another(
    "for: Node, always: self.n <= before.n",
    "Node/b: {n: 1}, Node/b: {n: 2}, Node/a: {n: 1}",
    1
)]
#[case::harmless_until_the_cluster_changes(
    "for: Node, always: \"self.n != 1 || cluster.kubernetes == 'v1.31.4'\"",
    "Node/a: {n: 1}, Node/a: {n: 0}, event: {server: {cluster: hub, version: v1.32.3}}, Node/a: {n: 1}",
    1
)]
#[case::by_way_of_a_binding(
    "for: Node, with: {all: Node}, onChange: 'all.filter(one, has(one.down)).size() < 2'",
    "Node/a: {down: true}, Node/b: {x: 1}, Node/b: {down: true}",
    1
)]
#[case::leaving_a_selection(
    "for: Node/a, with: {same: {kind: Node, selector: x=y}}, always: size(same) == 1",
    "Node/b: {metadata.labels.x: z}",
    1
)]
fn no_change_that_matters_is_passed_over(
    #[case] keys: &str,
    #[case] then: &str,
    #[case] findings: usize,
) {
    let report = judge(&rule(keys), "Node/a: {n: 0}, Node/b: {n: 5, metadata.labels.x: y}", then);
    assert_eq!(
        (report.findings.len(), &report.rules[0].unseen),
        (findings, &None),
        "{:#?}",
        report.findings
    );
}

#[test]
fn with_no_ticks_a_binding_s_heartbeat_shows_that_time_has_passed() {
    let mut script = Script::empty();
    script.play(&beats("Node/a: {n: 0}, Node/b: {n: 0}"));
    script.baseline();
    script.now += chrono::TimeDelta::minutes(2);
    script.play(&beats("Node/b: {beat: 1}, Node/a: {n: 1}"));
    let late = rule(
        "for: Node/a, with: {b: Node/b}, always: \"now < timestamp('2025-07-01T00:01:00Z') || self.n > b.n\"",
    );
    assert_eq!(script.judge(&late).findings.len(), 1);
}

#[rstest]
fn a_wait_ends_after_all_that_came_before_it(#[values(true, false)] barrier: bool) {
    let mut script = Script::empty();
    script.play(&beats("Node/a: {n: 0}, Pod/n/b: {n: 0}"));
    script.baseline();
    script.play(&beats("event: {stepStart: {step: 0, name: it, action: wait, cluster: hub, allow: [], expectsRefusal: false}}"));
    let slow = script.write("Pod/n/b", &json!({"n": 1}));
    let awaited = script.write("Node/a", &json!({"n": 1}));
    script.push(awaited);
    script.play(&beats(if barrier { "event: {reached: {cluster: hub, revision: 4}}" } else { "" }));
    script.play(&beats(
        "event: {stepEnd: {step: 0, verdict: passed, message: '', missing: [], blamed: false}}",
    ));
    script.push(slow);
    script.mark("hub");
    let report = script.judge(&rule("for: Node, onChange: 'false'"));
    assert_eq!(report.findings[0].step.is_some(), barrier);
}

#[test]
fn since_dates_only_a_spell_that_was_open_at_first_sight() {
    let dated = rule(&format!(r#"{READY}, tolerate: 10m, since: "'2025-06-01T00:00:00Z'""#));
    assert_eq!(judge(&dated, "Node/a: {Ready: False}", "").rules[0].outcome, Violated);
    assert_eq!(
        judge(&dated, "Node/a: {Ready: True}", "Node/a: {Ready: False}").rules[0].outcome,
        Pending
    );
}

#[test]
fn across_clusters_a_margin_is_allowed_and_stated() {
    let across = rule(
        "for: Node, cluster: hosted, with: {it: {kind: Node, cluster: hub, name: \"'a'\"}}, always: self.n <= it.n",
    );
    let late_by = |delay| {
        judge(
            &across,
            "Node/a: {n: 0}, 'hosted:Node/b': {n: 0}",
            &format!("'hosted:Node/b': {{n: 1}}, {delay}, Node/a: {{n: 1}}"),
        )
    };
    assert_eq!(late_by("1s").verdict, Verdict::Passed);
    assert!(late_by("3s").findings[0].message.contains("ordered by time of receipt, within 2s"));
}

#[rstest]
#[case("", "", Verdict::Failed)]
#[case(", severity: warning", "", Verdict::Passed)]
#[case("", "waivers: [{rule: mine, reason: known}]", Verdict::Passed)]
#[case("", "waivers: [{rule: mine, for: Node/a, reason: known}]", Verdict::Passed)]
#[case("", "waivers: [{rule: mine, for: Node/b, reason: known}]", Verdict::Failed)]
#[case("", "waivers: [{rule: mine, cluster: hosted, reason: known}]", Verdict::Failed)]
#[case("", "tune: {mine: {tolerate: 1h}}", Verdict::Passed)]
#[case(", if: 'false'", "", Verdict::Inconclusive)]
#[case(", if: 'false', optional: true", "", Verdict::Passed)]
#[case(", if: self.nowhere", "", Verdict::Inconclusive)]
#[case(", if: self.nowhere, severity: warning", "", Verdict::Inconclusive)]
fn verdicts(#[case] keys: &str, #[case] rest: &str, #[case] verdict: Verdict) {
    let other = "{ name: other, for: Node, always: has(self.status) }";
    let set = rules(&format!("rules: [{other}, {{ name: mine, {READY}{keys} }}]\n{rest}"));
    assert_eq!(judge(&set, "", "Node/a: {Ready: False}").verdict, verdict);
}

proptest! {
    #![proptest_config(super::seeded(48))]

    /// Pairs of writes to two kinds, a few of them reversed, arrive over two watches that lag
    /// each other at will. Exactly the reversed pairs are found.
    #[test]
    fn order_is_by_revision_however_watches_interleave(
        reversed in prop::collection::vec(prop::bool::weighted(0.2), 1..30),
        turns in prop::collection::vec(any::<bool>(), 60),
    ) {
        let mut script = Script::empty();
        script.play(&beats("Node/first: {n: 0}, MachineConfigPool/second: {n: 0}"));
        script.baseline();
        let mut watches: [std::collections::VecDeque<Event>; 2] = Default::default();
        for (index, reversed) in reversed.iter().enumerate() {
            for side in if *reversed { [1, 0] } else { [0, 1] } {
                watches[side].push_back(script.write(["Node/first", "MachineConfigPool/second"][side], &json!({"n": index + 1})));
            }
        }
        for turn in turns.into_iter().map(usize::from) {
            watches[turn].pop_front().or_else(|| watches[1 - turn].pop_front()).into_iter().for_each(|event| script.push(event));
        }
        script.mark("hub");
        let report = script.judge(&rule("for: MachineConfigPool, with: {first: Node/first}, always: self.n <= first.n, message: '{{ self.n }}'"));
        let found: Vec<_> = report.findings.iter().map(|finding| finding.message.clone()).collect();
        let planted: Vec<_> = (1..).zip(&reversed).filter(|(_, reversed)| **reversed).map(|(n, _)| format!("{n}")).collect();
        prop_assert_eq!(found, planted);
    }
}

#[rstest]
#[case("", "ClusterOperator/etcd")]
#[case(", diagnose: true", "Node/a")]
#[case(", with: {pool: MachineConfigPool/p}, blame: pool", "MachineConfigPool/p")]
fn blame_is_self_unless_the_rule_says_otherwise(#[case] keys: &str, #[case] blame: &str) {
    let given = "Node/a: {Ready: False}, MachineConfigPool/p: {}, ClusterOperator/etcd: {Degraded: True X node a is down}";
    let report = judge(&rule(&format!("for: ClusterOperator, always: 'false'{keys}")), given, "");
    assert_eq!(
        report.findings[0].blame.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [blame]
    );
}

/// After an outage the samples arrive together, and the time between them must still count.
#[rstest]
#[case::for_too_long(60_000, 1)]
#[case::briefly(540_000, 0)]
fn a_metric_s_history_is_timed_as_it_happened(#[case] cleared_ago: u32, #[case] findings: usize) {
    let slow = rule("for: Metric/lag, query: lag, always: self.value < 1, tolerate: 5m");
    let sample = |value, late| {
        format!("Metric/1/lag: {{value: {value}, labels: {{}}, lateMilliseconds: {late}}}")
    };
    let history = [sample(2, 600_000), sample(0, cleared_ago), sample(0, 0)].join(", ");
    assert_eq!(judge(&slow, "", &history).findings.len(), findings);
}
