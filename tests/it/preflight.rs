//! What stops an upgrade before it is asked for, and the ways past that.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, Turn, UNHURRIED, VERSION, home, items, shared_turn, turn, until};

const WORKERS: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/worker";
const GATE: &str = "ack-4.18-kube-1.32-api-removals-in-4.19";

#[rstest]
fn blockers_stop_a_step_before_any_write(home: Home, _turn: Turn) {
    let clusters = "--profile hypershift --fault upgrade-gated --set newestHosted=4.18 --set upgradeType=Replace --set spareHosts=0";
    let _up = home.up(clusters);
    let api = home.api();
    // A step's own time limit cuts short the wait for a blocker to clear.
    let attempt = |upgrade: &str| {
        home.suite("one", &format!("steps: [{{upgrade: {{{upgrade}}}, timeout: 1s}}]"));
        home.run("e2e --profile hypershift --kubeconfig kc --yes --suite one")
            .exits(1)
            .says("nothing was written")
    };
    attempt("cluster: hub, to: 4.19.5, force: true")
        .says("`allow: [gates]`")
        .says("AdminAckRequired")
        .says(GATE);
    attempt("cluster: hub, to: 'r/ocp:4.20.0', allow: [gates]").says("`allow: [skipped-minor]`");
    attempt("cluster: hosted, to: 4.19.5")
        .says("`allow: [unsupported-version]`")
        .says("supports 4.18, 4.17");
    attempt("nodePool: workers, to: 4.18.1").says("`allow: [spare-hosts]`");

    api.send("PATCH", WORKERS, json!({"spec": {"paused": true}}));
    assert_eq!(
        attempt("cluster: hub, to: 4.18.1").findings().last().unwrap(),
        "step: MachineConfigPool/worker"
    );
    api.send("PATCH", WORKERS, json!({"spec": {"paused": false}}));

    let budget = "/apis/policy/v1/namespaces/openshift-ingress/poddisruptionbudgets/router-default";
    api.send("PATCH", budget, json!({"spec": {"maxUnavailable": 0}}));
    until("the budget closes", || {
        (api.get(budget)["status"]["disruptionsAllowed"] == 0).then_some(())
    });
    attempt("cluster: hub, to: 4.18.1")
        .says("`allow: [budgets]`")
        .says("caused by PodDisruptionBudget/openshift-ingress/router-default");
    api.send("DELETE", budget, Value::Null);

    api.send(
        "PATCH",
        "/api/v1/nodes/master-0/status",
        json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}),
    );
    let etcd = "/apis/config.openshift.io/v1/clusteroperators/etcd";
    until("etcd notices", || {
        api.get(etcd)["status"].to_string().contains("MasterNodesReady").then_some(())
    });
    attempt("cluster: hub, to: 4.18.1")
        .says("`allow: [unavailable-nodes, unhealthy-operators]`")
        .says("caused by Node/master-0");
    assert_eq!(api.get(VERSION)["metadata"]["generation"], 1);

    api.send("PATCH", VERSION, json!({"spec": {"desiredUpdate": {"version": "4.18.1"}}}));
    until("the update starts", || {
        (api.get(VERSION)["status"]["desired"]["version"] == "4.18.1").then_some(())
    });
    attempt("cluster: hub, to: 4.18.2, allow: unhealthy-operators")
        .says("`allow: [update-running]`");
}

#[rstest]
fn a_step_can_expect_a_refusal_pause_a_pool_and_acknowledge_a_gate(home: Home, _shared_turn: Turn) {
    let steps = format!(
        "steps:
- upgrade: {{to: 4.19.5, allow: [gates], expect: refusal}}
- assert: {{for: ClusterVersion/version, that: '!has(self.spec.desiredUpdate)'}}
- patch: {{for: MachineConfigPool/worker, json: [{{op: add, path: /spec/paused, value: true}}]}}
- upgrade: {{to: 4.19.5, acknowledge: [{GATE}]}}
- assert: {{for: Node/worker-0, that: \"self.status.nodeInfo.kubeletVersion == 'v1.31.4'\"}}"
    );
    home.suite("gated", &steps);
    let run = home
        .run(&format!("e2e --profile openshift --set masters=1 {UNHURRIED} --fault upgrade-gated --suite gated --seed 1"))
        .exits(0)
        .says("as expected, the request was refused");
    let reasons: Vec<_> =
        items(&run.result["findings"]).iter().map(|finding| finding["waived"].as_str()).collect();
    assert_eq!(reasons, [Some("the step allows `gates`"); 2], "{}", run.output);
    assert_eq!(
        run.result["clusters"][0]["pools"]["worker"],
        json!({"machines": 3, "updated": 0, "degraded": 0, "paused": true})
    );
}
