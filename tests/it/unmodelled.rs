//! The Machine Config models, and the sandbox with some of them left out.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Api, Home, Turn, home, shared_turn, until};

const GROUP: &str = "/apis/machineconfiguration.openshift.io/v1";
const TWO_WORKERS: &str = "--profile openshift --set masters=1 --set workers=2";

fn key(name: &str) -> String {
    format!("machineconfiguration.openshift.io/{name}")
}

fn node(api: &Api, name: &str) -> Value {
    api.get(&format!("/api/v1/nodes/{name}"))
}

fn annotation(api: &Api, name: &str, which: &str) -> Value {
    node(api, name)["metadata"]["annotations"][key(which)].take()
}

fn until_annotated(api: &Api, name: &str, which: &str, value: &str) {
    until(&format!("{name} has {which}={value}"), || {
        (annotation(api, name, which) == value).then_some(())
    });
}

fn workers(api: &Api) -> Value {
    api.get(&format!("{GROUP}/machineconfigpools/worker"))
}

/// Gives the worker pool another MachineConfig. Returns its old and its new rendered config.
fn reconfigure_workers(api: &Api) -> (String, String) {
    let target = || workers(api)["spec"]["configuration"]["name"].as_str().unwrap().to_owned();
    let old = target();
    let config = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
        "metadata": {"name": "99-quiet", "labels": {key("role"): "worker"}},
        "spec": {"kernelArguments": ["quiet"]},
    });
    api.send("POST", &format!("{GROUP}/machineconfigs"), config);
    let new = until("the config is rendered", || Some(target()).filter(|new| *new != old));
    (old, new)
}

/// The test takes the place of both controllers.
#[rstest]
fn the_daemon_obeys_controllers_from_outside(home: Home, _shared_turn: Turn) {
    let up = home
        .up(&format!("{TWO_WORKERS} --set unmodelled=machine-config-node,machine-config-drain"));
    up.until_it_says("operators, Machine Config render controller, Machine Config daemon\n");
    up.until_it_says("machine-config-drain is left out");
    let api = &home.api();
    let config = api.get(&format!("{GROUP}/controllerconfigs/machine-config-controller"));
    assert_eq!(config["spec"]["infra"]["status"]["controlPlaneTopology"], "HighlyAvailable");
    let scheduler = api.get("/apis/config.openshift.io/v1/schedulers/cluster");
    assert_eq!(scheduler["spec"]["mastersSchedulable"], false);
    for kind in ["machineosconfigs", "machineosbuilds"] {
        assert_eq!(api.get(&format!("{GROUP}/{kind}"))["items"], json!([]), "{kind}");
    }
    let installed = workers(api)["status"].take();
    assert_eq!(installed["readyMachineCount"], 2);
    let boot = || node(api, "worker-1")["status"]["nodeInfo"]["bootID"].take();
    let first_boot = boot();

    let (old, new) = reconfigure_workers(api);
    let write = |which: &str, value: &str, spec: Value| {
        let patch = json!({"metadata": {"annotations": {key(which): value}}, "spec": spec});
        api.send("PATCH", "/api/v1/nodes/worker-1", patch);
    };
    write("desiredConfig", &new, json!({}));
    let (drain, uncordon) = (format!("drain-{new}"), format!("uncordon-{new}"));
    until_annotated(api, "worker-1", "desiredDrain", &drain);
    assert_eq!(boot(), first_boot);
    write("lastAppliedDrain", &drain, json!({"unschedulable": true}));
    until_annotated(api, "worker-1", "desiredDrain", &uncordon);
    assert_ne!(boot(), first_boot);
    assert_eq!(annotation(api, "worker-1", "currentConfig"), old);
    write("lastAppliedDrain", &uncordon, json!({}));
    until_annotated(api, "worker-1", "currentConfig", &new);

    // The models would have done all of these by now.
    assert_eq!(node(api, "worker-1")["spec"]["unschedulable"], true);
    assert_eq!(annotation(api, "worker-0", "desiredConfig"), old);
    assert_eq!(workers(api)["status"], installed);
}

#[rstest]
fn a_full_disk_holds_a_pool_and_a_new_node_gets_its_old_config(home: Home, _shared_turn: Turn) {
    let _up = home.up(TWO_WORKERS);
    let api = &home.api();
    let report_pressure = |status: &str| {
        let conditions = json!([{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": status}]);
        let patch = json!({"status": {"conditions": conditions}});
        api.send("PATCH", "/api/v1/nodes/worker-1/status", patch);
    };
    report_pressure("True");
    until("the pool notices", || {
        (workers(api)["status"]["unavailableMachineCount"] == 1).then_some(())
    });
    let (old, new) = reconfigure_workers(api);
    // The controller chooses its nodes before it writes this.
    until("the pool has seen its config", || {
        (workers(api)["status"]["updatedMachineCount"] == 0).then_some(())
    });
    assert_eq!(annotation(api, "worker-0", "desiredConfig"), old);
    assert!(node(api, "worker-0")["spec"]["taints"].to_string().contains("UpdateInProgress"));

    let labels = json!({"node-role.kubernetes.io/worker": ""});
    api.send("POST", "/api/v1/nodes", json!({"metadata": {"name": "late", "labels": labels}}));
    until_annotated(api, "late", "state", "Done");
    assert_eq!(annotation(api, "late", "currentConfig"), old);
    api.send("DELETE", "/api/v1/nodes/late", Value::Null);

    report_pressure("False");
    until("the pool is updated", || {
        (workers(api)["status"]["configuration"]["name"] == new).then_some(())
    });
    assert!(!node(api, "worker-0")["spec"].to_string().contains("UpdateInProgress"));
}

#[rstest]
#[case("unmodelled=daemon", "write any of machine-config-node,")]
#[case("unmodelled=node-pool", "needs a hosted cluster")]
#[case("unmodelled=machine-config-node --fault master-pool-lags:one-write", "choose another fault")]
fn what_cannot_be_left_out_is_refused(home: Home, #[case] arguments: &str, #[case] remedy: &str) {
    let up = format!("up --profile openshift --kubeconfig-out kc --set {arguments}");
    home.run(&up).exits(2).says(remedy);
}
