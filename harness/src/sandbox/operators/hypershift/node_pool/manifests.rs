//! The objects that the NodePool controller makes of a pool.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    super::{
        annotations::{
            CURRENT_CONFIG, IGNITION_CONFIG, MAX_UNAVAILABLE, POOL, RELEASE_VERSION, TARGET_CONFIG,
            UPGRADE_TYPE,
        },
        hosted_cluster::home,
        ignition,
    },
    in_place,
    validation::Target,
};
use crate::sandbox::{
    json_ext::{JsonExt, portion},
    resources::Res,
};

/// A pool's name as other objects' annotations give it.
fn owner(pool: &Value) -> String {
    format!("{}/{}", pool.namespace(), pool.name())
}

/// A target's token Secret, and then its user data.
pub fn secrets(cluster: &Value, pool: &Value, target: &Target) -> Result<[Value; 2]> {
    let upgrade_type = pool.str("/spec/management/upgradeType");
    let annotations =
        json!({POOL: owner(pool), IGNITION_CONFIG: "true", UPGRADE_TYPE: upgrade_type});
    let token = json!({
        "metadata": {"namespace": home(cluster), "name": target.token(pool), "annotations": annotations},
        "data": ignition::data([
            ("release", &*target.payload.image),
            ("release-version", &target.payload.version.to_string()),
            ("config", &ignition::pack(&target.config)?),
        ]),
    });
    let source = format!("https://{}/ignition", cluster.str("/status/ignitionEndpoint"));
    let pointer =
        json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": source}]}}});
    let user_data = json!({
        "metadata": {"namespace": home(cluster), "name": target.user_data(pool), "annotations": {POOL: owner(pool)}},
        "data": ignition::data([("value", &*pointer.to_string())]),
    });
    Ok([token, user_data])
}

/// How many nodes a pool should have.
///
/// With an autoscaler there is no load to follow, so the size only keeps within its bounds.
fn size(pool: &Value, present: Option<&Value>) -> i64 {
    let least = pool.int("/spec/autoScaling/min");
    let most = pool.int("/spec/autoScaling/max");
    let present = present.map_or(0, |group| group.int("/spec/replicas"));
    pool["spec"]["replicas"].as_i64().unwrap_or(present.min(most).max(least))
}

/// A pool's MachineDeployment or MachineSet, given the one that it has.
pub fn group(cluster: &Value, pool: &Value, target: &Target, present: Option<&Value>) -> Value {
    let name = pool.name();
    let management = &pool["spec"]["management"];
    let labels = json!({POOL: name});
    let cluster_name = cluster["spec"]["infraID"].as_str().unwrap_or(cluster.name());
    let mut group = json!({
        "metadata": {"namespace": home(cluster), "name": name, "annotations": {POOL: owner(pool)}},
        "spec": {
            "clusterName": cluster_name,
            "replicas": size(pool, present),
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels, "annotations": {POOL: owner(pool)}},
                "spec": {
                    "clusterName": cluster_name,
                    "version": target.payload.version,
                    "bootstrap": {"dataSecretName": target.user_data(pool)},
                    "infrastructureRef": {"apiGroup": Res::AgentMachine.api().group, "kind": "AgentMachineTemplate", "name": name},
                },
            },
        },
    });
    if in_place(pool) {
        let replicas = pool.int("/spec/replicas") as usize;
        let limit = portion(&management["inPlace"]["maxUnavailable"], replicas, false);
        let annotations = &mut group["metadata"]["annotations"];
        annotations[MAX_UNAVAILABLE] = limit.unwrap_or(1).max(1).to_string().into();
        annotations[TARGET_CONFIG] = target.hash.as_str().into();
        // From then on, this one is the in-place upgrader's to move.
        if present.is_none() {
            annotations[CURRENT_CONFIG] = target.hash.as_str().into();
        }
        return group;
    }
    let rolling = &management["replace"]["rollingUpdate"];
    let limit = |key, default: i64| rolling.get(key).cloned().unwrap_or(default.into());
    let limits =
        json!({"maxSurge": limit("maxSurge", 1), "maxUnavailable": limit("maxUnavailable", 0)});
    group["spec"]["rollout"]["strategy"] = match management.str("/replace/strategy") {
        "OnDelete" => json!({"type": "OnDelete"}),
        _ => json!({"type": "RollingUpdate", "rollingUpdate": limits}),
    };
    group["spec"]["template"]["metadata"]["annotations"][RELEASE_VERSION] =
        target.payload.version.to_string().into();
    group
}
