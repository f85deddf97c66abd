//! Objects that are upgraded by a target. A branch of each suite plays the controller.

use rstest::rstest;
use serde_json::json;

use crate::support::{Home, Ran, Turn, home, shared_turn};

/// Runs a suite of `tests/targets`, after one that creates CRDs for these kinds. They have no status
/// subresource, so that a `patch` can write a status.
fn run(home: &Home, kinds: &[&str], arguments: &str) -> Ran {
    let crd = |written: &&str| {
        let (kind, group) = written.split_once('.').unwrap();
        let plural = kind.to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions},
        })
    };
    home.copy("tests/targets", "suites");
    home.suite(
        "kinds",
        &format!(
            "steps: {}",
            json!([{"apply": {"objects": kinds.iter().map(crd).collect::<Vec<_>>()}}])
        ),
    );
    home.run(&format!("e2e --profile kubernetes --suite kinds --suite {arguments}"))
}

#[rstest]
fn a_stale_ready_is_not_taken_for_done(home: Home, _shared_turn: Turn) {
    let run = run(&home, &["Queue.example.com"], "queue").exits(0);
    assert_eq!(run.journal()[0]["targets"][0]["name"], "queue");
}

#[rstest]
#[case("fails", "the upgrade has failed: Queue/default/orders has Failed=True (NoDisk)")]
#[case("stalls", "it has made no progress for 10s: Queue/default/orders is at 3.8, not 3.10")]
fn an_upgrade_that_fails_or_stalls_ends_the_step(
    home: Home,
    _shared_turn: Turn,
    #[case] ending: &str,
    #[case] why: &str,
) {
    let run = run(&home, &["Queue.example.com"], &format!("queue --set ending={ending}"))
        .exits(1)
        .says(why);
    assert!(run.findings().contains(&"step: Queue/default/orders".into()));
}

#[rstest]
fn a_subscription_s_plans_are_approved_up_to_the_version(home: Home, _shared_turn: Turn) {
    let kinds = [
        "Subscription.operators.coreos.com",
        "InstallPlan.operators.coreos.com",
        "ClusterServiceVersion.operators.coreos.com",
    ];
    run(&home, &kinds, "subscription").exits(0);
}

#[rstest]
fn cluster_api_is_done_when_its_machines_are(home: Home, _shared_turn: Turn) {
    let kinds = [
        "Cluster.cluster.x-k8s.io",
        "Machine.cluster.x-k8s.io",
        "MachineDeployment.cluster.x-k8s.io",
        "KubeadmControlPlane.controlplane.cluster.x-k8s.io",
    ];
    run(&home, &kinds, "cluster-api").exits(0);
}

#[rstest]
#[case("version: self", "version: slef", "did you mean `self`?")]
#[case("request: { merge:", "request: { marge:", "merge")]
#[case("    progress: self.?status.updated.orValue(0)\n", "", "`within` needs `progress`")]
fn a_slip_in_a_target_is_refused(
    home: Home,
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] why: &str,
) {
    home.copy("tests/targets", "suites");
    home.write(
        "slip.yaml",
        home.read("suites/queue.yaml").split("---\n").nth(1).unwrap().replace(right, wrong),
    );
    home.run("lint slip.yaml").exits(2).says("slip.yaml:").says(why);
}
