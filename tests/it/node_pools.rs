//! The HyperShift models off the ordinary path, and the sandbox without its NodePool controller.

use base64::{Engine, engine::general_purpose::STANDARD};
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Api, Home, Turn, home, items, shared_turn, until};

const SMALLEST: &str = "--profile hypershift --set masters=1 --set workers=0";
const CLUSTER: &str =
    "/apis/hypershift.openshift.io/v1beta1/namespaces/clusters/hostedclusters/hosted";
const POOL: &str = "/apis/hypershift.openshift.io/v1beta1/namespaces/clusters/nodepools/workers";
const SECRETS: &str = "/api/v1/namespaces/clusters-hosted/secrets";

fn cluster_api(version: &str, resource: &str) -> String {
    format!("/apis/cluster.x-k8s.io/{version}/namespaces/clusters-hosted/{resource}")
}

/// A condition, as `status/reason`.
fn condition(object: &Value, kind: &str) -> String {
    let found = items(&object["status"]["conditions"]).iter().find(|one| one["type"] == kind);
    let field = |key| found.and_then(|one| one[key].as_str()).unwrap_or_default();
    format!("{}/{}", field("status"), field("reason"))
}

fn until_reports(api: &Api, path: &str, kind: &str, state: &str) -> Value {
    until(&format!("{path} has {kind}={state}"), || {
        Some(api.get(path)).filter(|object| condition(object, kind) == state)
    })
}

#[rstest]
fn a_pool_stops_for_what_stops_a_real_one(home: Home, _shared_turn: Turn) {
    let _up = home.up(&format!("{SMALLEST} --set upgradeType=Replace"));
    let api = &home.api();
    let set = |spec: Value| api.send("PATCH", POOL, json!({"spec": spec}));
    let machines = || items(&api.get(&cluster_api("v1beta2", "machines"))["items"]).to_vec();

    api.send("PATCH", CLUSTER, json!({"spec": {"pausedUntil": "true"}}));
    until_reports(api, CLUSTER, "Progressing", "False/Blocked");
    api.send("PATCH", CLUSTER, json!({"spec": {"pausedUntil": null}}));

    set(json!({"arch": "arm64"}));
    until_reports(api, POOL, "ValidArchPlatform", "False/InvalidArchPlatform");
    set(json!({"arch": "amd64", "config": [{"name": "mine"}]}));
    until_reports(api, POOL, "ValidMachineConfig", "False/ValidationFailed");

    // The new host is installed, but gets no payload, so its node never joins.
    let config =
        json!({"kind": "MachineConfig", "spec": {"config": {"ignition": {"version": "9.0.0"}}}});
    let map = json!({"metadata": {"name": "mine"}, "data": {"config": config.to_string()}});
    api.send("POST", "/api/v1/namespaces/clusters/configmaps", map);
    until_reports(api, POOL, "ValidGeneratedPayload", "/InvalidConfig");
    let pool = until_reports(api, POOL, "AllNodesHealthy", "False/NodeProvisioning");
    assert_eq!(condition(&pool, "Ready"), "True/AsExpected");
    let stuck = machines().into_iter().find(|one| one["status"]["phase"] == "Provisioned");
    assert_eq!(condition(&stuck.unwrap(), "NodeHealthy"), "Unknown/InspectionFailed");
    set(json!({"config": null}));
    until_reports(api, POOL, "AllNodesHealthy", "True/AsExpected");

    let on_delete = json!({"replace": {"strategy": "OnDelete", "rollingUpdate": null}});
    set(
        json!({"pausedUntil": "true", "release": {"image": "r/ocp:4.18.1"}, "management": on_delete}),
    );
    let pool = until_reports(api, POOL, "UpdatingVersion", "True/AsExpected");
    assert_eq!(condition(&pool, "ValidGeneratedPayload"), "False/NotFound");
    assert_eq!(condition(&pool, "SupportedVersionSkew"), "False/UnsupportedSkew");
    let old = machines();
    set(json!({"pausedUntil": null}));
    until_reports(api, POOL, "ValidGeneratedPayload", "True/AsExpected");
    until("the new MachineSet is there", || {
        let sets = api.get(&cluster_api("v1beta2", "machinesets"));
        let new = |set: &Value| set["spec"]["template"]["spec"]["version"] == "4.18.1";
        items(&sets["items"]).iter().any(new).then_some(())
    });
    for (replaced, machine) in old.iter().enumerate() {
        let new = |one: &&Value| one["spec"]["version"] == "4.18.1";
        let joined = |one: &&Value| one["status"]["phase"] == "Running";
        until("each deleted Machine is replaced, and no other", || {
            let now = machines();
            (now.len() == 2 && now.iter().filter(new).filter(joined).count() == replaced)
                .then_some(())
        });
        let name = machine["metadata"]["name"].as_str().unwrap();
        api.send("DELETE", &cluster_api("v1beta2", &format!("machines/{name}")), Value::Null);
    }
    let pool = until_reports(api, POOL, "UpdatingVersion", "False/AsExpected");
    assert_eq!(pool["status"]["version"], "4.18.1");
}

/// The test takes the place of the NodePool controller, and speaks `v1beta1` as the real one does.
#[rstest]
fn cluster_api_obeys_a_node_pool_controller_from_outside(home: Home, _shared_turn: Turn) {
    let _up = home.up(&format!("{SMALLEST} --set unmodelled=node-pool"));
    let api = &home.api();
    assert_eq!(api.get(CLUSTER)["status"]["version"]["history"][0]["state"], "Partial");
    assert!(api.get(&format!("{SECRETS}/ignition-server-ca-cert"))["data"]["tls.crt"].is_string());

    let empty = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let token = json!({
        "metadata": {"name": "token-workers-1", "annotations": {"hypershift.openshift.io/ignition-config": "true"}},
        "stringData": {"release": "r/ocp:4.18.0", "config": STANDARD.encode(empty.finish().unwrap())},
    });
    api.send("POST", SECRETS, token);
    api.send("POST", SECRETS, json!({"metadata": {"name": "user-data-workers-1"}}));
    let reference = json!({"apiVersion": "capi-provider.agent-install.openshift.io/v1beta1", "kind": "AgentMachineTemplate", "name": "workers"});
    let template = json!({
        "metadata": {"annotations": {"hypershift.openshift.io/nodePool": "clusters/workers"}},
        "spec": {"version": "4.18.0", "bootstrap": {"dataSecretName": "user-data-workers-1"}, "infrastructureRef": reference},
    });
    let set = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineSet",
        "metadata": {"name": "workers"}, "spec": {"replicas": 2, "template": template},
    });
    api.send("POST", &cluster_api("v1beta1", "machinesets"), set);

    let set = until_reports(api, &cluster_api("v1beta1", "machinesets/workers"), "Ready", "True/");
    assert_eq!(set["status"]["availableReplicas"], 2);
    until_reports(api, CLUSTER, "ClusterVersionAvailable", "True/FromClusterVersion");
    let token = api.get(&format!("{SECRETS}/token-workers-1"));
    assert_eq!(
        token["metadata"]["annotations"]["hypershift.openshift.io/ignition-reached"],
        "True"
    );
    assert!(api.get(POOL)["status"].is_null(), "the model would have written it");
}
