//! What makes a cluster OpenShift: its version, its operators and its machine config pools.

use serde_json::{Value, json};

use super::{MCO, Maker, RELEASE, Verb, name_of};

const EARLIER: &str = "4.19.2";

pub fn release_image(maker: &mut Maker) -> String {
    format!("registry.example.com/openshift-release/ocp-release@sha256:{}", maker.hex(64))
}

/// An entry of a history, which ended this many days ago.
pub fn completed(maker: &Maker, version: &str, image: &str, days: i64) -> Value {
    let ended = days * 86_400;
    json!({"state": "Completed", "version": version, "image": image, "verified": true, "startedTime": maker.ago(ended + 4_000), "completionTime": maker.ago(ended)})
}

/// Of a cluster whose control plane has finished an update.
pub fn version(maker: &mut Maker) -> Value {
    let [image, earlier] = [(); 2].map(|()| release_image(maker));
    let conditions = maker.conditions(&[
        ("RetrievedUpdates", "True", "", ""),
        (
            "ImplicitlyEnabledCapabilities",
            "False",
            "AsExpected",
            "Capabilities match configured spec",
        ),
        (
            "ReleaseAccepted",
            "True",
            "PayloadLoaded",
            &format!("Payload loaded version=\"{RELEASE}\" image=\"{image}\""),
        ),
        ("Available", "True", "", &format!("Done applying {RELEASE}")),
        ("Failing", "False", "", ""),
        ("Progressing", "False", "", &format!("Cluster version is {RELEASE}")),
    ]);
    let history = [completed(maker, RELEASE, &image, 0), completed(maker, EARLIER, &earlier, 30)];
    json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
        "metadata": {"name": "version", "uid": maker.uid(), "generation": 3, "creationTimestamp": maker.ago(2_600_000)},
        "spec": {"channel": "stable-4.19", "clusterID": maker.uid(), "desiredUpdate": {"version": RELEASE, "image": image}},
        "status": {"availableUpdates": null, "conditions": conditions, "desired": {"version": RELEASE, "image": image}, "history": history, "observedGeneration": 3},
    })
}

pub fn operator(maker: &mut Maker, index: usize) -> Value {
    let name = format!("{}-{index}", maker.word());
    let conditions = maker.conditions(&[
        ("Degraded", "False", "AsExpected", "All is well"),
        ("Progressing", "False", "AsExpected", "All is well"),
        ("Available", "True", "AsExpected", "All is well"),
        ("Upgradeable", "True", "AsExpected", "All is well"),
    ]);
    let most = maker.pick(&[8, 8, 16, 50]);
    let related = maker.list(3..=most, |maker, _| {
        let resource = maker.pick(&["configmaps", "secrets", "services", "serviceaccounts"]);
        json!({"group": "", "resource": resource, "namespace": format!("openshift-{name}"), "name": maker.words()})
    });
    json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator",
        "metadata": {"name": name, "uid": maker.uid(), "generation": 1, "creationTimestamp": maker.ago(2_600_000), "annotations": {"include.release.openshift.io/self-managed-high-availability": "true"}},
        "spec": {},
        "status": {"conditions": conditions, "extension": null, "relatedObjects": related, "versions": [{"name": "operator", "version": RELEASE}]},
    })
}

pub fn config(maker: &mut Maker, role: &str) -> String {
    format!("rendered-{role}-{}", maker.hex(32))
}

pub fn pool(maker: &mut Maker, role: &str, config: &str, nodes: usize) -> Value {
    let source = maker.list(8..=8, |maker, index| json!({"apiVersion": format!("{MCO}/v1"), "kind": "MachineConfig", "name": format!("{index}0-{role}-{}", maker.word())}));
    let configuration = json!({"name": config, "source": source});
    let conditions = maker.conditions(&[
        ("RenderDegraded", "False", "", ""),
        ("NodeDegraded", "False", "", ""),
        ("Degraded", "False", "", ""),
        ("Updated", "True", "", &format!("All nodes are updated with {config}")),
        ("Updating", "False", "", ""),
    ]);
    json!({
        "apiVersion": format!("{MCO}/v1"), "kind": "MachineConfigPool",
        "metadata": {"name": role, "uid": maker.uid(), "generation": 4, "creationTimestamp": maker.ago(2_600_000), "labels": {format!("pools.operator.{MCO}/{role}"): ""}},
        "spec": {
            "configuration": configuration, "paused": false, "machineConfigSelector": {"matchLabels": {format!("{MCO}/role"): role}},
            "nodeSelector": {"matchLabels": {format!("node-role.kubernetes.io/{role}"): ""}},
        },
        "status": {
            "conditions": conditions, "configuration": configuration, "observedGeneration": 4, "machineCount": nodes,
            "readyMachineCount": nodes, "updatedMachineCount": nodes, "unavailableMachineCount": 0, "degradedMachineCount": 0,
        },
    })
}

/// Records how many of a pool's nodes have the config of its spec.
pub fn report_pool(maker: &mut Maker, pool: &mut Value, updated: usize) {
    let done = pool["status"]["machineCount"] == updated;
    let message =
        format!("The {} nodes take {}", name_of(pool), pool["spec"]["configuration"]["name"]);
    let (yes, no) = if done { ("Updated", "Updating") } else { ("Updating", "Updated") };
    maker.set_condition(pool, (yes, "True", "", &message));
    maker.set_condition(pool, (no, "False", "", ""));
    if done {
        pool["status"]["configuration"] = pool["spec"]["configuration"].clone();
    }
    pool["status"]["observedGeneration"] = pool["metadata"]["generation"].clone();
    pool["status"]["updatedMachineCount"] = updated.into();
    pool["status"]["readyMachineCount"] = updated.into();
    pool["status"]["unavailableMachineCount"] = u8::from(!done).into();
    maker.record(Verb::Status, pool);
}
