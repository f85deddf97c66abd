//! The shipped profiles and suites, on healthy clusters.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, SMALL, Turn, UNHURRIED, home, items, shared_turn, turn};

#[rstest]
fn hypershift_passes_and_replays(home: Home, _turn: Turn) {
    // This rule puts the guest's kubeconfig Secret within the journal's scope.
    home.write("secrets.yaml", "apiVersion: uplevel/v1\nkind: Rules\nrules: [{name: secrets, for: Secret, always: has(self.data)}]");
    // `.ci/run` names a folder of OpenShift's real CRDs, which refuse a write that breaks them.
    let crds = std::env::var("UPLEVEL_TEST_CRDS").ok().map(|folder| {
        home.copy(&folder, "crds");
        "--set crds=crds"
    });
    let crds = crds.unwrap_or_default();
    let run = home
        .run(&format!(
            "e2e --profile hypershift --seed 1 --rules secrets.yaml --artifacts run {crds}"
        ))
        .exits(0)
        .says("certifies no release");
    assert_eq!(run.findings(), [""; 0]);
    assert_eq!(
        (&run.result["verdict"], &run.result["provider"]),
        (&json!("passed"), &json!("sandbox"))
    );
    assert_eq!(
        items(&run.result["suites"][0]["steps"])
            .iter()
            .filter(|step| step["verdict"] == "passed")
            .count(),
        6
    );
    for (cluster, name) in items(&run.result["clusters"]).iter().zip(["hub", "hosted"]) {
        assert_eq!(
            json!([cluster["name"], cluster["phase"], cluster["from"], cluster["to"]]),
            json!([name, "settled", "4.18.0", "4.19.5"])
        );
        assert_eq!(cluster["kubernetes"], json!({"from": "v1.31.4", "to": "v1.32.3"}));
    }
    for rule in [
        "pools-before-level",
        "node-pool-not-ahead",
        "kubelet-skew",
        "max-unavailable",
        "guest-nodes-left-alone",
        "secrets",
    ] {
        assert_eq!(run.outcome(rule), "held", "{rule}");
    }
    let junit = run.file("junit.xml");
    assert!(
        junit.contains(r#"name="upgrade hub""#) && junit.contains(r#"failures="0" errors="0""#),
        "{junit}"
    );

    let journal = run.journal();
    assert_eq!(journal[0]["format"], 1);
    awkward_states_were_modelled(&journal);
    let text = run.file("journal.jsonl");
    // The last is the start of a base64 kubeconfig.
    for secret in
        ["modelled-ignition-contents", "client-key-data", "managedFields", "IyBBbiB1cGxldmVs"]
    {
        assert!(!text.contains(secret), "the journal holds {secret}");
    }
    assert!(text.contains(r#""kubeconfig":"redacted:"#));

    assert_eq!(home.run("check run").exits(0).result, run.result);
    home.write("new.yaml", "apiVersion: uplevel/v1\nkind: Rules\nrules:\n- {name: never-shrinks, for: NodePool, onChange: self.spec.replicas >= oldSelf.spec.replicas}");
    let again = home.run("check run --rules new.yaml").exits(1);
    assert_eq!(again.findings(), ["never-shrinks: NodePool/clusters/workers"]);
    assert_eq!(again.result["findings"][0]["step"], "scale node pool by -1");
    home.write("unseen.yaml", "apiVersion: uplevel/v1\nkind: Rules\nrules: [{name: unseen, for: RoleBinding, always: 'true'}]");
    home.run("check run --only-rules unseen.yaml").exits(3).says("RoleBinding was not recorded");

    home.write("torn/journal.jsonl", &text[..text.len() / 2]);
    home.run("check torn").exits(3).says("the journal stops before the end of its run");
    home.run("e2e --profile hypershift --artifacts run").exits(2).says("never overwritten");
}

/// The states that mislead a naive checker are all there to mislead it.
fn awkward_states_were_modelled(journal: &[Value]) {
    let seen = |kind: &str, test: &dyn Fn(&Value) -> bool| {
        journal
            .iter()
            .filter(|entry| entry["object"]["cluster"] == "hub")
            .map(|entry| &entry["object"]["object"])
            .any(|o| o["kind"] == kind && test(o))
    };
    let is = |object: &Value, kind: &str, status: &str| {
        items(&object["status"]["conditions"])
            .iter()
            .any(|c| c["type"] == kind && c["status"] == status)
    };
    let old_completed = |version: &Value| {
        version["status"]["history"][0]["version"] == "4.18.0"
            && !is(version, "Progressing", "True")
    };
    assert!(seen("ClusterVersion", &|version| version["metadata"]["generation"] == 2
        && old_completed(version)));
    assert!(seen("ClusterVersion", &|version| is(version, "Failing", "True")));
    assert!(seen("HostedCluster", &|hc| hc["status"]["version"]["history"][0]["state"]
        == "Partial"
        && is(hc, "Progressing", "False")));
    assert!(
        seen("Node", &|node| node["spec"]["unschedulable"] == true && is(node, "Ready", "False"))
    );
    assert!(seen("Pod", &|pod| items(&pod["status"]["conditions"])
        .iter()
        .any(|c| c["reason"] == "EvictionByEvictionAPI")));
    assert!(
        seen("BareMetalHost", &|host| host["status"]["provisioning"]["state"] == "deprovisioning")
    );
}

#[rstest]
fn hosted_only_replaces_nodes_and_leaves_the_hub_alone(home: Home, _shared_turn: Turn) {
    let run = home
        .run(&format!("e2e --profile hypershift {SMALL} {UNHURRIED} --suite hosted-only --set upgradeType=Replace --seed 2"))
        .exits(0);
    assert_eq!(
        (&run.result["clusters"][0]["to"], &run.result["clusters"][1]["to"]),
        (&json!("4.18.0"), &json!("4.19.5"))
    );
    let journal = run.journal();
    let deleted = journal.iter().filter(|entry| {
        entry["object"]["change"] == "DELETED" && entry["object"]["object"]["kind"] == "Node"
    });
    assert_eq!(deleted.count(), 3, "two nodes are replaced, and one is scaled away");
}

#[rstest]
fn overrides_come_and_go_during_an_install(home: Home, _turn: Turn) {
    let run = home.run(&format!("e2e --profile installing {SMALL} --seed 1")).exits(0);
    for rule in [
        "install-ends-in-one-step",
        "install-stays-initializing",
        "overrides-close-the-gate",
        "operators-before-level",
    ] {
        assert_eq!(run.outcome(rule), "held", "{rule}");
    }
}

#[rstest]
fn a_step_that_times_out_says_what_was_missing(home: Home, _shared_turn: Turn) {
    // With its master pool paused, the update cannot finish.
    let steps = "steps:
- patch: {for: MachineConfigPool/master, merge: {spec: {paused: true}}}
- upgrade: {to: 4.18.1, wait: false}
- wait: {for: ClusterVersion/version, that: \"self.condition('Progressing').message.endsWith('machine-config')\"}
- {wait: {cluster: hub}, timeout: 100ms}
- assert: {for: Node}";
    home.suite("hasty", steps);
    let run =
        home.run(&format!("e2e --profile openshift {SMALL} {UNHURRIED} --suite hasty")).exits(1);
    let run = run
        .says("not done in 100ms: ClusterVersion/version is not complete: Working towards 4.18.1");
    assert_eq!(run.result["suites"][0]["steps"][4]["verdict"], "skipped");
    assert!(run.findings().len() == 1 && run.findings()[0].starts_with("step: "), "{}", run.output);
}
