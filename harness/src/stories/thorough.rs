//! The judge against itself with every cache off, on the stories' beats in random order.

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::{Value, json};

use super::{
    FILES,
    judging::{beats, rule, rules},
    script::Script,
    stories,
};
use crate::{
    analysis::Digest,
    journal::{Ending, Entry, Event, ProviderKind, World},
    judge::{Finding, Judge, RuleResult},
    model::{ObjectRef, Time},
    observe::unseen_bulk,
    plan::{RuleFiles, RuleSet},
    rules::{Cache, Caching},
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
- name: long-list
  for: ClusterVersion
  with: {all: Node, operators: ClusterOperator, pods: Pod}
  let: {everything: all + operators + pods + all}
  always: everything.map(o, o).filter(o, o.metadata.name.find('^[a-z]') != '' && o.condition('Ready').status == 'False').size() < 2
- name: joined
  for: Node
  with: {pods: Pod, hosts: BareMetalHost}
  if: size(hosts) > 0 && size(pods) > 0
  always: "pods.all(p, p.spec.nodeName != self.metadata.name || p.condition('Ready').status == 'True')"
- name: alike
  for: Node
  with: {all: {kind: Node, selector: "node-role.kubernetes.io/worker="}}
  progress: all.filter(n, n.condition('Ready').status == self.condition('Ready').status).size()
  within: 20m
- {name: pattern, for: Node, always: "self.condition('Ready').status.find('^[A-Z]') == 'T'"}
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

/// A finding, with the time and object of its trigger in place of the trigger itself.
#[derive(Debug, PartialEq)]
struct ComparedFinding {
    finding: Finding,
    trigger: Option<(Time, ObjectRef)>,
}

/// All that a judge made of a history.
#[derive(Debug, PartialEq)]
struct Judgement {
    findings: Vec<ComparedFinding>,
    results: Vec<RuleResult>,
}

/// Judges a history. With caching off it also evaluates everything again after each entry, and
/// checks that no cache was used.
fn judged(set: &RuleSet, entries: &[Entry], caching: Caching) -> Judgement {
    let header = set.header(ProviderKind::Kubeconfig, entries[0].at);
    let mut judge = Judge::with_caching(&header, caching).unwrap();
    let mut findings = Vec::new();
    let mut sink = |mut finding: Finding, _: &World| {
        let trigger = finding.trigger.take().map(|trigger| (trigger.at, trigger.object.clone()));
        findings.push(ComparedFinding { finding, trigger });
    };
    Cache::take_used();
    for entry in entries {
        judge.feed(entry, &mut sink);
        if caching == Caching::Off {
            judge.evaluate_all(&mut sink);
            assert_eq!(Cache::take_used(), BTreeSet::new(), "these caches ignore the switch");
        }
    }
    Judgement { findings, results: judge.results() }
}

/// `PROPTEST_CASES` tries more histories.
#[test]
fn caching_changes_no_finding_and_no_outcome() {
    let mut set = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
    set.rules.extend(rules(UNUSUAL).rules);
    let mut used = BTreeSet::new();
    for seed in 0..super::seeded(6).cases {
        // Each judge gets a history of its own, since an object keeps what it was converted to.
        let quick = judged(&set, &history(seed.into()), Caching::On);
        used.extend(Cache::take_used());
        let thorough = judged(&set, &history(seed.into()), Caching::Off);
        assert!(thorough.findings.len() > 10, "seed {seed} tests too little");
        for (quick, thorough) in quick.findings.iter().zip(&thorough.findings) {
            assert_eq!(quick, thorough, "on seed {seed}");
        }
        assert_eq!(quick.findings.len(), thorough.findings.len(), "on seed {seed}");
        assert_eq!(quick.results, thorough.results, "on seed {seed}");
    }
    assert_eq!(used, Cache::ALL.into(), "the histories do not exercise every cache");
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
    let [quick, thorough] = [Caching::On, Caching::Off].map(|caching| {
        let mut script = Script::empty();
        script.play(&beats("Node/a: {x: 0}, Node/b: {x: 2}, ClusterOperator/most: {x: 9}"));
        script.baseline();
        script.play(&beats(then));
        script.push(Event::End { ending: Ending::Finished });
        script.entries.retain(|entry| !matches!(entry.event, Event::Mark { .. }));
        judged(&set, &script.entries, caching)
    });
    assert_eq!(quick, thorough);
    assert_eq!(quick.findings.len(), findings, "{quick:#?}");
}

/// The number of evaluations that some beats take, on a hub with this many hosted clusters.
fn evaluations(set: &RuleSet, hosted_clusters: usize, then: &str) -> usize {
    let mut script = Script::empty();
    for n in 0..hosted_clusters {
        script.play(&beats(&format!(
            "HostedCluster/clusters/h{n}: {{history: 4.18.0 Completed}},
            NodePool/clusters/p{n}: {{spec: {{clusterName: h{n}, replicas: 1, management.upgradeType: Replace}}}},
            Machine.cluster.x-k8s.io/clusters-h{n}/m: {{metadata.annotations: {{hypershift.openshift.io/nodePool: clusters/p{n}}}}},
            Deployment/shop/d{n}: {{spec.selector.matchLabels.app: a{n}}},
            Node/n{n}: {{Ready: 'True'}},
            Pod/shop/p{n}: {{metadata.labels.app: a{n}, spec.nodeName: n{n}, Ready: 'True'}}"
        )));
    }
    script.baseline();
    let before = script.entries.len();
    script.play(&beats(then));
    let mut judge =
        Judge::new(&set.header(ProviderKind::Kubeconfig, script.entries[0].at)).unwrap();
    let mut feed = |entries: &[Entry]| {
        entries.iter().for_each(|entry| judge.feed(entry, &mut |_, _| {}));
        judge.evaluations
    };
    let (first, rest) = script.entries.split_at(before);
    let at_baseline = feed(first);
    feed(rest) - at_baseline
}

#[test]
fn what_a_change_costs_does_not_grow_with_the_hub() {
    let mut set = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
    set.rules.extend(rules(r#"rules:
- {name: placed, for: Node, with: {pods: Pod}, always: "pods.exists(p, p.spec.nodeName == self.metadata.name)"}
- {name: own, for: Deployment, with: {pods: {kind: Pod, selector: self.spec.selector}}, always: size(pods) > 0}
"#).rules);
    for then in [
        "NodePool/clusters/p1: {status.replicas: 2}",
        "HostedCluster/clusters/h1: {history: '4.19.5 Partial, 4.18.0 Completed'}",
        "Machine.cluster.x-k8s.io/clusters-h1/m: null",
        "Pod/shop/p1: {metadata.labels.app: a2, spec.nodeName: n2}",
        "'hosted:Node/w': {Ready: 'True'}, 'hosted:ClusterVersion/version': {history: 4.18.0 Completed}",
    ] {
        let [few, many] = [3, 12].map(|size| evaluations(&set, size, then));
        assert!(few > 0 && few == many, "{then} took {few} and {many} evaluations");
    }
}

/// One expression that sees a whole object would have every pod kept whole.
#[test]
fn the_built_in_rules_and_links_need_little_of_a_pod() {
    let set = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
    let seen = Digest::footprint_of(set.header(ProviderKind::Kubeconfig, Time::default()));
    let pod = json!({"spec": {
        "containers": [{"name": "a", "env": [{"name": "A"}]}],
        "tolerations": [{}],
        "volumes": [{"projected": {}}, {"persistentVolumeClaim": {"claimName": "data"}}],
    }});
    let kept = json!({"spec": {
        "containers": [{"name": "a"}],
        "volumes": [{}, {"persistentVolumeClaim": {"claimName": "data"}}],
    }});
    assert_eq!(Value::from(&unseen_bulk(&seen).apply(&pod.into())), kept);
}
