//! The streaming judge against one that is too simple to be wrong: it keeps every state of a
//! random history, and works each rule out from its definition in docs/reference/rules.md.

use std::collections::{BTreeMap, VecDeque};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{judging::rules, script::Script, seeded};

/// One rule for each kind of check. `TIME` stands for the time allowed.
const RULES: &str = "rules:
- {name: always, for: Node, if: self.n != 3, with: {bar: MachineConfigPool/bar}, always: self.n <= bar.n, tolerate: TIME}
- {name: when, for: Node, with: {bar: MachineConfigPool/bar}, when: self.n == 1, then: bar.n > 1, within: TIME}
- {name: progress, for: Node, if: self.n != 0, progress: self.n, within: 3m}
- {name: spells, for: Node, always: self.n != 2, spells: 1}
- {name: change, for: Node, onChange: self.n >= oldSelf.n}
- {name: create, for: Node, onCreate: self.n != 0}
- {name: delete, for: Node, onDelete: self.n != 1}
- {name: end, for: Node, atEnd: self.n != 2}";
/// The objects that the rules select.
const NODES: [&str; 2] = ["Node/a", "Node/b"];

/// One event of a random history.
#[derive(Clone, Copy, Debug)]
enum Beat {
    /// `None` deletes it.
    Node(usize, Option<i64>),
    Bar(i64),
    Minute,
}

/// One state of the world, as one node's life saw it.
#[derive(Clone, Copy)]
struct NodeView {
    minute: i64,
    n: i64,
    bar: i64,
    written: bool,
}

/// One node from its creation to its deletion, with every state in between.
struct Life {
    node: usize,
    states: Vec<NodeView>,
    created: bool,
    /// When it was deleted.
    died: Option<i64>,
}

/// Splits a history into the lives of its nodes.
fn lives(beats: &[Beat]) -> Vec<Life> {
    let mut minute = 0;
    let mut bar = 1;
    let mut over = Vec::new();
    let first = NodeView { minute, n: 0, bar, written: true };
    let mut alive =
        BTreeMap::from([(0, Life { node: 0, states: vec![first], created: false, died: None })]);
    for beat in beats {
        match *beat {
            Beat::Minute => minute += 1,
            Beat::Bar(n) => {
                bar = n;
                for life in alive.values_mut() {
                    life.states.push(NodeView {
                        minute,
                        bar,
                        written: false,
                        ..life.states[life.states.len() - 1]
                    });
                }
            }
            Beat::Node(node, None) => {
                over.extend(alive.remove(&node).map(|life| Life { died: Some(minute), ..life }))
            }
            Beat::Node(node, Some(n)) => {
                let life = alive.entry(node).or_insert(Life {
                    node,
                    states: Vec::new(),
                    created: true,
                    died: None,
                });
                life.states.push(NodeView { minute, n, bar, written: true });
            }
        }
    }
    over.into_iter().chain(alive.into_values()).collect()
}

/// What the two judges must agree on about a finding.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Summary {
    rule: String,
    object: String,
    minute: i64,
}

/// Works out the findings from the rules' definitions.
fn naive(beats: &[Beat], allowed: i64) -> Vec<Summary> {
    let end = beats.iter().filter(|beat| matches!(beat, Beat::Minute)).count() as i64;
    let mut found = Vec::new();
    for Life { node, states, created, died } in lives(beats) {
        let mut find = |rule: &str, minute| {
            found.push(Summary { rule: rule.to_owned(), object: NODES[node].to_owned(), minute })
        };
        let rises = |test: &dyn Fn(&NodeView) -> bool| -> Vec<usize> {
            (0..states.len())
                .filter(|&at| test(&states[at]) && (at == 0 || !test(&states[at - 1])))
                .collect()
        };
        // When a time that starts at a state runs out, if it does before a later state ends it.
        let expiry = |from: usize, time: i64, ends: &dyn Fn(&NodeView) -> bool| {
            let ended =
                states[from + 1..].iter().find(|state| ends(state)).map(|state| state.minute);
            Some(states[from].minute + time).filter(|due| *due <= ended.or(died).unwrap_or(end))
        };
        let broken = |state: &NodeView| state.n != 3 && state.n > state.bar;
        for at in rises(&broken) {
            expiry(at, allowed, &|state| !broken(state))
                .into_iter()
                .for_each(|due| find("always", due));
        }
        for at in rises(&|state| state.n == 1).into_iter().filter(|&at| states[at].bar <= 1) {
            expiry(at, allowed, &|state| state.bar > 1)
                .into_iter()
                .for_each(|due| find("when", due));
        }
        for (at, state) in states.iter().enumerate().filter(|(_, state)| state.n != 0) {
            if states[..at]
                .iter()
                .rev()
                .take_while(|earlier| earlier.n != 0)
                .all(|earlier| earlier.n < state.n)
            {
                expiry(at, 3, &|later| later.n == 0 || later.n > state.n)
                    .into_iter()
                    .for_each(|due| find("progress", due));
            }
        }
        rises(&|state| state.n == 2)
            .get(1)
            .into_iter()
            .for_each(|&at| find("spells", states[at].minute));
        states
            .windows(2)
            .filter(|pair| pair[1].written && pair[1].n < pair[0].n)
            .for_each(|pair| find("change", pair[1].minute));
        let first = states[0];
        let last = states[states.len() - 1];
        match died {
            Some(minute) if last.n == 1 => find("delete", minute),
            None if last.n == 2 => find("end", end),
            _ => {}
        }
        if created && first.n == 0 {
            find("create", first.minute);
        }
    }
    found.sort();
    found
}

/// Gets the findings from the real judge. Within each minute, the two kinds' watches take turns as
/// `lags` says.
fn streamed(beats: &[Beat], allowed: i64, lags: &[bool]) -> Vec<Summary> {
    let mut script = Script::empty();
    let mut lags = lags.iter().cycle();
    script.play(&[json!({"Node/a": {"n": 0}}), json!({"MachineConfigPool/bar": {"n": 1}})]);
    script.baseline();
    let start = script.now;
    let mut there = [true, false];
    for (index, minute) in beats.split(|beat| matches!(beat, Beat::Minute)).enumerate() {
        script.play((index > 0).then_some(&json!("1m")));
        let mut watches: [VecDeque<_>; 2] = Default::default();
        for beat in minute {
            match *beat {
                Beat::Node(node, n)
                    if std::mem::replace(&mut there[node], n.is_some()) || n.is_some() =>
                {
                    watches[0].push_back(
                        script.write(NODES[node], &n.map_or(Value::Null, |n| json!({"n": n}))),
                    );
                }
                Beat::Bar(n) => {
                    watches[1].push_back(script.write("MachineConfigPool/bar", &json!({"n": n})))
                }
                _ => {}
            }
        }
        let mut next = || {
            lags.next().map(|lag| usize::from(*lag)).and_then(|turn| {
                watches[turn].pop_front().or_else(|| watches[1 - turn].pop_front())
            })
        };
        while let Some(event) = next() {
            script.push(event);
        }
        script.mark("hub");
    }
    let report = script.judge(&rules(&RULES.replace("TIME", &format!("{allowed}m"))));
    assert!(report.rules.iter().all(|rule| rule.unseen.is_none()), "{:?}", report.rules);
    let findings = report.findings.iter().map(|one| Summary {
        rule: one.rule.to_string(),
        object: one.blame[0].to_string(),
        minute: (one.at - start).num_minutes(),
    });
    let mut found: Vec<_> = findings.collect();
    found.sort();
    found
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_streaming_judge_agrees_with_a_naive_one(
        beats in prop::collection::vec(prop_oneof![
            4 => (0..2_usize, prop::option::weighted(0.9, 0..4_i64)).prop_map(|(node, n)| Beat::Node(node, n)),
            2 => (0..4_i64).prop_map(Beat::Bar),
            3 => Just(Beat::Minute),
        ], 0..60),
        allowed in 0..4_i64,
        lags in prop::collection::vec(any::<bool>(), 1..20),
    ) {
        prop_assert_eq!(streamed(&beats, allowed, &lags), naive(&beats, allowed));
    }
}
