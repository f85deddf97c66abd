//! The judge against itself with all its skipping off, on the stories' beats in random order.

use rstest::rstest;
use serde_json::{Value, json};

use super::{
    FILES,
    judging::{beats, rule, rules},
    script::Script,
    stories,
};
use crate::{
    journal::{Ending, Entry, Event, ProviderKind},
    judge::{Finding, Judge, RuleResult},
    model::{ObjectRef, Time},
    plan::{RuleFiles, RuleSet},
};

/// Ways of reading an object that the built-in rules have few of, or none.
const UNUSUAL: &str = r#"rules:
- {name: whole, for: ClusterOperator, always: "self.status == before.status", tolerate: 10m}
- {name: keys, for: Node, always: "size(self.metadata.?annotations.orValue({})) % 2 == 0", spells: 2}
- {name: labelled, for: Node, selector: "node-role.kubernetes.io/worker", onChange: "self.spec == oldSelf.spec"}
- {name: phase, for: Pod, always: "cluster.phase == 'settled' || self.condition('Ready').status == 'True'"}
- {name: own-kind, for: Node, with: {all: Node}, always: "all.filter(n, n.spec == self.spec).size() > 1"}
- name: neighbour
  for: Pod
  with: {node: {kind: Node, name: "self.?spec.nodeName", optional: true}}
  when: self.condition('Ready').status != 'True'
  then: node == null || node.condition('Ready').status != 'True'
  within: 5m
- name: elsewhere
  for: NodePool
  with: {nodes: {kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool'"}}
  progress: nodes.filter(n, n.condition('Ready').status == 'True').size()
  within: 20m
- {name: worded, for: MachineConfigPool, always: "self.condition('Updated').status == 'True'", message: "{{ self.spec }}"}
"#;
/// The least number of beats in a history.
const BEATS: usize = 120;

/// Runs of beats from the stories, some of them told of a replica or of a relabelled object.
fn history(seed: u64) -> Vec<Entry> {
    let all = FILES.into_iter().flat_map(stories).flat_map(|story| {
        let opening = [story.given, story.start].concat();
        [story.fails, story.holds, story.spares]
            .into_iter()
            .flatten()
            .map(move |end| [opening.clone(), end].concat())
    });
    let runs: Vec<_> = all.collect();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut script = Script::healthy(&[]);
    let mut played = 0;
    while played < BEATS {
        let run = &runs[random.usize(..runs.len())];
        let replica = |beat: &Value| {
            let text = beat.to_string().replace("/w0", "/w1").replace("agent-a", "agent-b");
            serde_json::from_str::<Value>(&text).unwrap()
        };
        let role = random.bool().then_some("");
        script.play(run);
        match random.u8(..4) {
            0 => script.play(&run.iter().map(replica).collect::<Vec<_>>()),
            1 => script.play(run),
            2 => script.play(&[
                json!({"Node/w1": {"metadata.labels": {"node-role.kubernetes.io/worker": role}}}),
            ]),
            _ => script.play(
                super::read("world.yaml").as_array().unwrap().iter().filter(|_| random.bool()),
            ),
        }
        played += run.len();
    }
    script.push(Event::End { ending: Ending::Finished });
    script.entries.retain(|entry| !matches!(entry.event, Event::Mark { .. }));
    script.entries
}

/// A finding, and the change at which it began.
type Found = (Finding, Option<(Time, ObjectRef)>);

fn judged(set: &RuleSet, entries: &[Entry], thoroughly: bool) -> (Vec<Found>, Vec<RuleResult>) {
    let mut judge = Judge::new(&set.header(ProviderKind::Kubeconfig, entries[0].at)).unwrap();
    let mut findings = Vec::new();
    let feed = if thoroughly { Judge::feed_thoroughly } else { Judge::feed };
    for entry in entries {
        feed(&mut judge, entry, &mut |mut finding, _| {
            let trigger =
                finding.trigger.take().map(|trigger| (trigger.at, trigger.object.clone()));
            findings.push((finding, trigger));
        });
    }
    (findings, judge.results())
}

/// `PROPTEST_CASES` tries more histories.
#[test]
fn skipping_changes_no_finding_and_no_outcome() {
    let mut set = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
    set.rules.extend(rules(UNUSUAL).rules);
    for seed in 0..super::seeded(6).cases {
        // Apart, since an object keeps what it was converted to.
        let [quick, thorough] =
            [false, true].map(|thoroughly| judged(&set, &history(seed.into()), thoroughly));
        assert!(thorough.0.len() > 10, "seed {seed} tests too little");
        for (quick, thorough) in quick.0.iter().zip(&thorough.0) {
            assert_eq!(quick, thorough, "on seed {seed}");
        }
        assert_eq!((quick.0.len(), quick.1), (thorough.0.len(), thorough.1), "on seed {seed}");
    }
}

/// Random histories seldom come upon these: the last change looks like one that was harmless.
#[rstest]
#[case::another_object_began_elsewhere(
    "always: self.x >= before.x",
    "Node/a: {x: 1}, Node/b: {x: 1}",
    1
)]
#[case::a_binding_has_moved(
    "with: {most: {kind: ClusterOperator, name: \"'most'\"}}, always: self.x <= most.x",
    "Node/a: {x: 9}, Node/a: {x: 0}, ClusterOperator/most: {x: 5}, Node/a: {x: 9}",
    1
)]
#[case::its_deletion_counts("onDelete: self.x > 0", "Node/a: {y: 1}, Node/a: null", 1)]
#[case::it_is_selected_no_more(
    "selector: '!left', always: self.x > 0, tolerate: 1m",
    "Node/a: {metadata.labels.left: y}, 1h",
    0
)]
#[case::time_has_passed(
    "onChange: \"now < timestamp('2025-07-01T00:30:00Z')\"",
    "Node/a: {y: 1}, 1h, Node/a: {y: 2}",
    1
)]
#[case::no_change_is_the_fault(
    "onChange: self.x != oldSelf.x",
    "Node/a: {x: 1}, Node/a: {y: 1}, Node/a: {y: 2}",
    2
)]
fn a_familiar_change_is_not_always_harmless(
    #[case] keys: &str,
    #[case] then: &str,
    #[case] findings: usize,
) {
    let set = rule(&format!("for: Node, {keys}"));
    let [quick, thorough] = [false, true].map(|thoroughly| {
        let mut script = Script::empty();
        script.play(&beats("Node/a: {x: 0}, Node/b: {x: 2}, ClusterOperator/most: {x: 9}"));
        script.baseline();
        script.play(&beats(then));
        script.push(Event::End { ending: Ending::Finished });
        script.entries.retain(|entry| !matches!(entry.event, Event::Mark { .. }));
        judged(&set, &script.entries, thoroughly)
    });
    assert_eq!(quick, thorough);
    assert_eq!(quick.0.len(), findings, "{quick:#?}");
}
