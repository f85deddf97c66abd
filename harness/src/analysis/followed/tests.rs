use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::*;
use crate::model::Role;

/// A cluster whose entries go to the lanes and to a world alike.
struct Recording {
    followed: Followed,
    world: World,
}

fn time(second: i64) -> Time {
    Time::default() + TimeDelta::seconds(second)
}

fn widget(name: &str, ready: bool, since: i64) -> Value {
    let status = if ready { "True" } else { "False" };
    json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"namespace": "shop", "name": name},
        "status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": time(since)}]},
    })
}

fn pod(name: &str, owner: Value) -> Value {
    let metadata = json!({"namespace": "shop", "name": name, "labels": {"pod-template-hash": "5d"}, "ownerReferences": [owner]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
}

fn reference(object: &Value) -> ObjectRef {
    Object::new(object.clone()).unwrap().reference(&"hub".into())
}

impl Recording {
    fn new(rules: &[Value]) -> Self {
        let rules: Vec<_> =
            rules.iter().map(|rule| json!({"builtIn": false, "rule": rule})).collect();
        let header = json!({
            "format": 1, "uplevel": "", "started": time(0), "provider": "sandbox", "modelled": [],
            "timeScale": {"factor": 1, "floor": "0s"}, "scope": [], "vars": {}, "rules": rules, "waivers": [], "steps": [],
        });
        let followed = Followed::new(&serde_json::from_str(&header.to_string()).unwrap());
        let mut world = World::default();
        world.apply(&Event::Cluster { cluster: "hub".into(), role: Role::Hub, hosted_by: None });
        Self { followed, world }
    }

    fn feed(&mut self, second: i64, event: Event) {
        self.world.apply(&event);
        self.followed.record(&Entry { at: time(second), event });
    }

    fn feed_json(&mut self, second: i64, event: Value) {
        self.feed(second, serde_json::from_value(event).unwrap());
    }

    fn change(&mut self, second: i64, change: Change, object: Value) {
        let object = Arc::new(Object::new(object).unwrap());
        self.feed(second, Event::Object { cluster: "hub".into(), change, object });
    }

    /// The seconds between which an object on a chain was in trouble.
    fn trouble(&self, at: &ObjectRef) -> Vec<(i64, Option<i64>)> {
        let lanes = self.followed.lanes(&IndexSet::from([at]), &self.world, time(9000));
        let [(LaneKind::Chain, _, lane)] = &lanes[..] else { panic!("{lanes:?}") };
        let bad = lane.intervals.iter().filter(|interval| interval.tone == Tone::Bad);
        bad.map(|one| (one.from.timestamp(), one.to.map(|to| to.timestamp()))).collect()
    }

    fn own(&self) -> BTreeSet<String> {
        let lanes = self.followed.lanes(&IndexSet::new(), &self.world, time(9000));
        lanes.into_iter().map(|(_, at, _)| at.name).collect()
    }
}

#[test]
fn an_object_on_a_chain_shows_its_trouble_from_before_the_finding_and_after() {
    let mut recording = Recording::new(&[]);
    let at = reference(&widget("a", true, 0));
    for (second, ready) in [(0, true), (10, false), (20, true), (30, false)] {
        recording.change(second, Change::Modified, widget("a", ready, second));
        recording.change(second, Change::Modified, widget("bystander", ready, second));
    }
    recording.followed.follow_chained(&at, &recording.world, time(40));
    recording.change(50, Change::Deleted, widget("a", false, 30));
    assert_eq!(recording.trouble(&at), [(10, Some(20)), (30, Some(50))]);
}

#[test]
fn memory_is_bounded_and_a_forgotten_object_is_dated_by_its_status() {
    let mut recording = Recording::new(&[]);
    recording.change(10, Change::Added, widget("first", false, 7));
    for index in 0..5000 {
        recording.change(20, Change::Added, widget(&format!("w{index}"), false, 20));
        let mut flapping = widget("flapping", index % 2 == 0, 20);
        flapping["metadata"]["generation"] = index.into();
        recording.change(20, Change::Modified, flapping);
    }
    let Troubled { newer, older } = &recording.followed.troubled;
    assert!(newer.len() + older.len() <= 2 * MOST_TROUBLED);
    let longest = newer.values().chain(older.values()).map(|lane| lane.intervals.len()).max();
    assert_eq!(longest, Some(MOST_TROUBLED_INTERVALS));
    let first = reference(&widget("first", false, 0));
    assert!(recording.followed.troubled.get(ObjectKey::of(&first)).is_none());
    assert_eq!(recording.trouble(&first), [(7, None)]);
}

#[test]
fn a_lane_that_began_from_the_judge_s_older_world_ends_in_the_last_state() {
    let mut recording = Recording::new(&[]);
    let starting = pod("a", json!({}));
    recording.change(10, Change::Added, starting.clone());
    let judged = recording.world.clone();
    recording.change(11, Change::Deleted, starting.clone());
    let at = reference(&starting);
    recording.followed.follow_chained(&at, &judged, time(12));
    let lanes = recording.followed.lanes(&IndexSet::from([&at]), &recording.world, time(99));
    let pending = &lanes[0].2.intervals[0];
    assert_eq!((&*pending.label, pending.to), ("Pending", Some(time(12))));
}

#[test]
fn the_suite_s_own_are_what_it_wrote_ran_or_has_rules_for_and_what_those_own() {
    let rule = |target| json!({"name": "mine", "for": target, "always": "true"});
    let mut recording = Recording::new(&[rule("Widget"), rule("Pod")]);
    let object = |kind: &str, name: &str| json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"namespace": "shop", "name": name}});
    let owner =
        |kind: &str, name: &str| json!({"apiVersion": "apps/v1", "kind": kind, "name": name});
    recording.change(0, Change::Added, widget("ruled", true, 0));
    recording.change(0, Change::Added, object("Deployment", "stranger"));
    recording.change(1, Change::Added, object("Deployment", "applied"));
    for written in [object("Deployment", "applied"), object("Unrecorded", "unseen")] {
        let request = json!({"step": 0, "action": "apply", "object": reference(&written), "generation": 1, "allow": [], "patch": null});
        recording.feed_json(1, json!({"request": request}));
    }
    recording.change(2, Change::Added, pod("applied-5d-x", owner("ReplicaSet", "applied-5d")));
    let start = json!({"step": 1, "name": "helm", "action": "run", "cluster": "hub", "allow": [], "expectsRefusal": false});
    recording.feed_json(3, json!({"stepStart": start}));
    recording.change(4, Change::Added, object("DaemonSet", "installed"));
    recording.change(4, Change::Added, pod("stranger-5d-x", owner("ReplicaSet", "stranger-5d")));
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "shop", "name": "event"}});
    recording.change(4, Change::Added, event);
    let end =
        json!({"step": 1, "verdict": "passed", "message": "", "missing": [], "blamed": false});
    recording.feed_json(5, json!({"stepEnd": end}));
    recording.change(6, Change::Added, pod("installed-x", owner("DaemonSet", "installed")));
    recording.change(6, Change::Added, object("DaemonSet", "later"));
    let expected = ["applied", "applied-5d-x", "installed", "installed-x", "ruled"];
    assert_eq!(recording.own(), expected.map(String::from).into());

    (0..1000).for_each(|index| {
        recording.change(7, Change::Added, widget(&format!("w{index}"), true, 7))
    });
    assert_eq!(recording.own().len(), MOST_FOLLOWED + 1);
}
