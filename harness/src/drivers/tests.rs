use std::sync::Arc;

use rstest::rstest;
use serde_json::{Value, json};

use super::{Driver, Outlook, Preflight, Weight, of_object};
use crate::{
    journal::{Access, Asked, Change, Event, Object, Unseen, View, World},
    model::{ClusterName, GroupKind, ObjectRef, Role, kinds},
    plan::{RuleFiles, RuleSet},
    run::Progress,
};

fn hub() -> ClusterName {
    ClusterName::HUB.into()
}

/// A healthy cluster of two workers at 4.18.0, in which one kind may not be read.
fn cluster(denied: Option<&GroupKind>) -> World {
    let node = |name: &str| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"role": "worker"}}});
    let pool = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfigPool",
        "metadata": {"name": "worker"},
        "spec": {"nodeSelector": {"matchLabels": {"role": "worker"}}},
    });
    let version = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
        "metadata": {"name": "version"},
        "status": {
            "history": [{"state": "Completed", "version": "4.18.0", "image": "example.com/ocp:4.18.0"}],
            "conditions": [{"type": "Available", "status": "True"}],
        },
    });
    let mut world = World::default();
    world.apply(&Event::Cluster { cluster: hub(), role: Role::Hub, hosted_by: None });
    for kind in kinds::RECORDED {
        let access =
            if Some(kind) == denied { Access::Denied("403".into()) } else { Access::Watched };
        world.apply(&Event::Kind { cluster: hub(), kind: kind.into(), access });
    }
    let objects: [Value; 4] = [node("a"), node("b"), pool, version];
    for object in objects.map(|json| Arc::new(Object::new(json).unwrap())) {
        world.apply(&Event::Object { cluster: hub(), change: Change::Added, object });
    }
    world
}

fn driver() -> Box<dyn Driver> {
    of_object(&ObjectRef::new(&hub(), &kinds::CLUSTER_VERSION, "", "version")).unwrap()
}

#[rstest]
#[case::all_is_seen(None, &[])]
#[case::only_a_warning_needs_it(Some(kinds::STATEFUL_SET), &[])]
#[case(Some(kinds::BUDGET), &["budgets"])]
#[case(Some(kinds::NODE), &["unavailable-nodes", "budgets"])]
#[case(Some(kinds::OPERATOR), &["unhealthy-operators"])]
#[case(Some(kinds::CONFIG_POOL), &["paused-pools", "degraded-pools", "unavailable-nodes", "budgets"])]
fn a_preflight_check_that_cannot_look_says_so(
    #[case] denied: Option<GroupKind>,
    #[case] unseen: &[&str],
) {
    let rules = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
    let (world, preflight) =
        (cluster(denied.as_ref()), Preflight::new(&rules.preflight, &rules.vars));
    let checked =
        preflight.check(&*driver(), View::of(&world), &Outlook::default(), Default::default());
    let stopping: Vec<_> =
        checked.concerns.iter().filter(|one| one.weight != Weight::Warns).collect();
    assert!(stopping.iter().all(|one| matches!(one.weight, Weight::Unseen(_))), "{stopping:?}");
    assert_eq!(stopping.iter().map(|one| one.check.as_str()).collect::<Vec<_>>(), unseen);
}

#[rstest]
fn an_upgrade_is_not_done_while_a_kind_is_unseen(
    #[values(kinds::OPERATOR, kinds::CONFIG_POOL, kinds::MACHINE_CONFIG)] kind: GroupKind,
) {
    let seen = cluster(None);
    let release = driver().current(View::of(&seen)).unwrap().unwrap();
    let asked = Asked { release, generation: 0, earlier: None };
    assert_eq!(driver().progress(View::of(&seen), &asked), Ok(Progress::Done));
    let progress = driver().progress(View::of(&cluster(Some(&kind))), &asked);
    assert_eq!(progress, Err(Unseen::Denied { cluster: hub(), kind, why: "403".into() }));
}

#[test]
fn a_kind_with_no_driver_is_taken_for_no_other() {
    assert!(of_object(&ObjectRef::new(&hub(), &kinds::CONFIG_MAP, "default", "a")).is_none());
}
