//! Timings of short scripted upgrades.

use std::sync::Arc;

use chrono::TimeDelta;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Timing, WorkLog};
use crate::{
    journal::{Change, Entry, Event, Object, World},
    model::{Role, Time},
};

const CONFIG: &str = "config.openshift.io/v1";

fn object(api: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    rest["apiVersion"] = api.into();
    rest["kind"] = kind.into();
    rest["metadata"]["name"] = name.into();
    rest
}

fn condition(kind: &str, status: bool, message: &str) -> Value {
    json!([{"type": kind, "status": if status { "True" } else { "False" }, "message": message}])
}

fn version(state: &str, message: &str) -> Value {
    let history = json!([{"version": "2", "state": state}, {"version": "1", "state": "Completed"}]);
    let status = json!({"history": history, "conditions": condition("Progressing", true, message)});
    object(CONFIG, "ClusterVersion", "version", json!({"status": status}))
}

fn operator(name: &str, version: &str, progressing: bool) -> Value {
    let versions = json!([{"name": "operator", "version": version}]);
    let status =
        json!({"versions": versions, "conditions": condition("Progressing", progressing, "")});
    object(CONFIG, "ClusterOperator", name, json!({"status": status}))
}

fn pool(name: &str, updating: bool) -> Value {
    let rest = json!({"spec": {"nodeSelector": {"matchLabels": {"pool": name}}}, "status": {"conditions": condition("Updating", updating, "")}});
    object("machineconfiguration.openshift.io/v1", "MachineConfigPool", name, rest)
}

/// A node of the master pool, of which each word of `state` is so.
fn node(name: &str, state: &str) -> Value {
    let key = |key| format!("machineconfiguration.openshift.io/{key}");
    let text = |word, text| if state.contains(word) { text } else { "" };
    let annotations = json!({key("desiredConfig"): text("updating", "new"), key("desiredDrain"): text("draining", "drain-new")});
    let rest = json!({
        "metadata": {"labels": {"pool": "master"}, "annotations": annotations},
        "spec": {"unschedulable": state.contains("cordoned")},
        "status": {"conditions": condition("Ready", !state.contains("down"), "")},
    });
    object("v1", "Node", name, rest)
}

fn deployment(image: &str, replicas: u8, updated: u8) -> Value {
    let status =
        json!({"replicas": replicas, "availableReplicas": updated, "updatedReplicas": updated});
    object(
        "apps/v1",
        "Deployment",
        "web",
        json!({"spec": {"replicas": replicas, "template": {"image": image}}, "status": status}),
    )
}

/// The timings of a cluster that begins as `first`, and has these changes at these seconds.
fn timings(first: &[Value], changes: &[(i64, Value)]) -> Vec<Timing> {
    let cluster = || "hub".into();
    let at = |second| Time::default() + TimeDelta::seconds(second);
    let put = |change, json: &Value| Event::Object {
        cluster: cluster(),
        change,
        object: Arc::new(Object::new(json).unwrap()),
    };
    let mut events =
        vec![(0, Event::Cluster { cluster: cluster(), role: Role::Hub, hosted_by: None })];
    events.extend(first.iter().map(|json| (0, put(Change::Added, json))));
    events.push((0, Event::Baseline { cluster: cluster() }));
    events.extend(changes.iter().map(|(second, json)| (*second, put(Change::Modified, json))));
    let (mut log, mut world) = (WorkLog::default(), World::default());
    for (second, event) in events {
        world.apply(&event);
        log.record(&Entry { at: at(second), event });
    }
    log.timings(&world, at(1000))
}

/// Each timing as its object's name, its seconds, and a `!` if it is critical.
fn outline(timings: &[Timing]) -> String {
    let one = |one: &Timing| {
        let name = one.object.rsplit('/').next().unwrap();
        format!("{name} {}{}", one.seconds, if one.critical { "!" } else { "" })
    };
    timings.iter().map(one).collect::<Vec<_>>().join(", ")
}

fn settled() -> Vec<Value> {
    let operators =
        ["etcd", "dns", "network", "machine-config"].map(|name| operator(name, "1", false));
    operators.into_iter().chain([version("Completed", "")]).collect()
}

#[rstest]
#[case::progressing_at_once(vec![(31, operator("network", "1", true)), (40, operator("dns", "2", false))], "network 600!, etcd 20!, dns 10, machine-config 5!")]
#[case::named_and_silent(vec![(31, version("Partial", "waiting on network")), (40, operator("dns", "2", false))], "network 600!, etcd 20!, dns 10, machine-config 5!")]
#[case::slow_to_show_a_sign(vec![(40, operator("dns", "2", false)), (620, operator("network", "1", true))], "network 590!, etcd 20!, dns 10!, machine-config 5!")]
fn a_slow_operator_gets_its_time_and_the_next_does_not(
    #[case] middle: Vec<(i64, Value)>,
    #[case] wanted: &str,
) {
    let start = vec![
        (10, version("Partial", "")),
        // It is disturbed by etcd's rollout, long before its turn.
        (12, operator("machine-config", "1", true)),
        (14, operator("machine-config", "1", false)),
        (30, operator("etcd", "2", false)),
    ];
    let end = vec![
        (630, operator("network", "2", false)),
        (635, operator("machine-config", "2", false)),
        (636, version("Completed", "")),
    ];
    assert_eq!(outline(&timings(&settled(), &[start, middle, end].concat())), wanted);
}

#[test]
fn changes_that_arrive_out_of_order_move_no_time_to_another_operator() {
    let written = |second, revision: u8, mut json: Value| {
        json["metadata"]["resourceVersion"] = revision.to_string().into();
        (second, json)
    };
    let changes = [
        written(10, 2, operator("etcd", "1", true)),
        written(10, 1, version("Partial", "")),
        written(300, 4, version("Partial", "waiting on dns")),
        written(301, 3, operator("etcd", "2", false)),
        written(320, 6, version("Completed", "")),
        written(321, 5, operator("dns", "2", false)),
    ];
    assert_eq!(outline(&timings(&settled(), &changes)), "etcd 291!, dns 20!");
}

#[test]
fn an_operator_that_is_stuck_is_unfinished_and_those_behind_it_have_no_time() {
    let found = timings(&settled(), &[(10, version("Partial", "waiting on etcd"))]);
    assert_eq!((outline(&found), found[0].unfinished), ("etcd 990!".into(), true));
}

#[test]
fn a_node_has_parts_and_is_within_its_pool() {
    let first = [pool("master", false), node("a", ""), node("b", ""), deployment("1", 1, 1)];
    let changes = [
        (10, pool("master", true)),
        (10, node("a", "updating draining cordoned")),
        (11, node("b", "updating")),
        (12, deployment("2", 1, 0)),
        (20, node("b", "")),
        (40, node("a", "updating cordoned")),
        (45, node("a", "updating cordoned down")),
        (100, node("a", "cordoned")),
        (110, node("a", "")),
        (111, pool("master", false)),
        (200, deployment("2", 1, 1)),
    ];
    let found = timings(&first, &changes);
    assert_eq!(outline(&found), "web 188, master 101!, a 100!, b 9");
    let parts = found[2].parts().into_iter().map(|(part, seconds)| format!("{part} {seconds}"));
    assert_eq!(Vec::from_iter(parts), ["drain 30", "update 5", "reboot 55", "ready 10"]);
    assert_eq!(found[2].within, Some(found[1].as_whole()));
}

#[test]
fn what_is_no_upgrade_s_work_has_no_time() {
    let first =
        [settled(), vec![node("a", "cordoned"), node("b", ""), deployment("1", 1, 1)]].concat();
    let changes = [
        (10, node("a", "cordoned down")),
        (10, node("b", "down")),
        (10, operator("dns", "1", true)),
        (10, deployment("1", 5, 1)),
    ];
    assert_eq!(outline(&timings(&first, &changes)), "");
}
