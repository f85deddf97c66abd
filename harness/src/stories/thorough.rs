//! The judge against itself with all its skipping off, on the stories' beats in random order.

use serde_json::{Value, json};

use super::{FILES, judging::rules, script::Script, stories};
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
    let (runs, mut random): (Vec<_>, _) = (all.collect(), fastrand::Rng::with_seed(seed));
    let (mut script, mut played) = (Script::healthy(&[]), 0);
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
    let (mut findings, feed) =
        (Vec::new(), if thoroughly { Judge::feed_thoroughly } else { Judge::feed });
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
