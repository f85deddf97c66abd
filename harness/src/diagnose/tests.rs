//! What diagnosis says of the kinds that it could not read. The stories test the rest.

use std::sync::Arc;

use rstest::rstest;
use serde_json::json;

use super::*;
use crate::{
    journal::{Access, Change, Event, Object, View, World},
    judge::Finding,
    model::{ClusterName, GroupKind, ObjectRef, Role, TimeScale, kinds},
    rules::{RuleName, Severity},
};

/// A cordoned node whose pod a budget protects. `kind` has `access`, and the rest are watched.
fn blocked_drain(kind: &GroupKind, access: Option<Access>) -> World {
    let cluster = || ClusterName::from("hub");
    let mut world = World::default();
    world.apply(&Event::Cluster { cluster: cluster(), role: Role::Hub, hosted_by: None });
    for recorded in kinds::RECORDED {
        let access = if recorded == kind { access.clone() } else { Some(Access::Watched) };
        if let Some(access) = access {
            world.apply(&Event::Kind { cluster: cluster(), kind: recorded.into(), access });
        }
    }
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let objects = [
        json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": "w0"},
            "spec": {"unschedulable": true}, "status": {"conditions": ready},
        }),
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": "shop", "name": "app-1", "labels": {"app": "a"}},
            "spec": {"nodeName": "w0"}, "status": {"phase": "Running", "conditions": ready},
        }),
        json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"namespace": "shop", "name": "app"},
            "spec": {"selector": {"matchLabels": {"app": "a"}}},
            "status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1},
        }),
    ];
    for json in objects {
        let object = Arc::new(Object::new(json).unwrap());
        world.apply(&Event::Object { cluster: cluster(), change: Change::Added, object });
    }
    world.apply(&Event::Baseline { cluster: cluster() });
    world
}

fn node() -> ObjectRef {
    ObjectRef::new(&"hub".into(), &kinds::NODE, "", "w0")
}

fn denied() -> Option<Access> {
    Some(Access::Denied("a long reason".into()))
}

#[rstest]
#[case::all_seen(kinds::BUDGET, Some(Access::Watched), &["Ready but cordoned", "allows 0 disruptions: 1 pods are healthy, and it needs 1"])]
#[case::not_followed(kinds::DAEMON_SET, denied(), &["Ready but cordoned", "allows 0 disruptions: 1 pods are healthy, and it needs 1"])]
#[case::denied(kinds::BUDGET, denied(), &["Ready but cordoned; PodDisruptionBudget cannot be read on hub"])]
#[case::not_recorded(kinds::POD, None, &["Ready but cordoned; Pod was not recorded on hub"])]
#[case::the_symptom_itself(kinds::NODE, denied(), &["is stuck; Node cannot be read on hub"])]
fn a_link_says_what_it_could_not_see(
    #[case] kind: GroupKind,
    #[case] access: Option<Access>,
    #[case] expected: &[&str],
) {
    let finding = Finding {
        rule: RuleName("drained".into()),
        severity: Severity::Error,
        cluster: "hub".into(),
        step: None,
        at: Default::default(),
        since: Default::default(),
        message: "is stuck".into(),
        objects: vec![node()],
        blamed: false,
        preexisting: false,
        halts: false,
        trigger: None,
        stall: false,
        early: false,
    };
    let world = blocked_drain(&kind, access);
    let chain = built_in().diagnose(&finding, View::of(&world)).chain;
    assert_eq!(chain.iter().map(|link| &*link.says).collect::<Vec<_>>(), expected);
}

fn built_in() -> Diagnoser {
    Diagnoser::with(built_in_links(), Default::default(), TimeScale::REAL, false)
}
