//! The HyperShift operator's NodePool controller: a pool becomes a MachineDeployment (Replace) or
//! a bare MachineSet (InPlace), and its status follows theirs.

use serde_json::{Value, json};

use super::{
    annotations::{CURRENT_CONFIG, MAX_UNAVAILABLE, POOL, TARGET_CONFIG},
    hosted_cluster::{home, paused},
    machine::node_of,
};
use crate::sandbox::operators::{cluster_operator, node_update::state};
use crate::{
    model::Version,
    sandbox::{
        Fault,
        error::Reconciled,
        json_ext::{JsonExt, Status, hash},
        releases::Payload,
        resources::Res,
        site::Site,
        store::SharedObject,
    },
};

/// One pass over every NodePool.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    for pool in hub.store.list(Res::NodePool) {
        let cluster =
            hub.store.get(Res::HostedCluster, pool.namespace(), pool.str("/spec/clusterName"));
        let cluster = cluster.filter(|cluster| !cluster["status"]["version"].is_null());
        if let Some(cluster) = cluster.filter(|_| {
            hub.after(format_args!("notice/{}/{}", pool.name(), pool.generation()), 100..400)
        }) {
            reconcile(hub, &cluster, &pool).await?;
        }
    }
    Ok(())
}

/// Why a NodePool's release is refused, in the real operator's words.
#[derive(Debug, thiserror::Error)]
enum PoolReleaseError {
    #[error("Failed to get release image: {image}")]
    NotFound { image: String },
    #[error("Failed to get release image: y-stream downgrade to \"{wanted}\" is not supported")]
    Downgrade { wanted: Version },
    #[error(
        "Failed to get release image: the latest version supported is: \"{plane}\". Attempting to use: \"{wanted}\""
    )]
    AheadOfControlPlane { plane: String, wanted: Version },
}

/// The release that a NodePool asks for, if it may have it.
fn validate(hub: &Site, cluster: &Value, pool: &Value) -> Result<Payload, PoolReleaseError> {
    let image = pool.str("/spec/release/image");
    let payload = hub
        .settings()
        .releases
        .pull(image)
        .ok_or_else(|| PoolReleaseError::NotFound { image: image.to_owned() })?;
    let history = cluster.all("/status/version/history");
    let ended = history.iter().find(|entry| !entry["completionTime"].is_null()).or(history.first());
    let minor = |text: &str| text.parse::<Version>().map(|version| version.minor()).ok();
    if minor(pool.str("/status/version")) > Some(payload.version.minor()) {
        return Err(PoolReleaseError::Downgrade { wanted: payload.version });
    }
    match ended
        .map(|entry| entry.str("/version"))
        .filter(|plane| minor(plane) < Some(payload.version.minor()))
    {
        Some(plane) => Err(PoolReleaseError::AheadOfControlPlane {
            plane: plane.to_owned(),
            wanted: payload.version,
        }),
        None => Ok(payload),
    }
}

/// What the pool's nodes should be running. A change to it rolls them.
fn config_hash(hub: &Site, cluster: &Value, version: &Version) -> String {
    let disturbed = match hub.fault() {
        Some(Fault::UpgradeRollsGuests { hosted: true }) => {
            cluster.all("/status/version/history").len() > 1
        }
        Some(Fault::UpgradeRollsGuests { hosted: false }) => {
            hub.has_updated() && cluster_operator::at_target(hub, "dns")
        }
        _ => false,
    };
    format!("{:08x}", hash((version, disturbed)) >> 32)
}

/// How many nodes a pool should have.
///
/// With an autoscaler there is no load to follow, so the size only keeps within its bounds.
fn size(pool: &Value, present: Option<i64>) -> i64 {
    let least = pool.int("/spec/autoScaling/min");
    let most = pool.int("/spec/autoScaling/max");
    pool["spec"]["replicas"].as_i64().unwrap_or(present.unwrap_or_default().min(most).max(least))
}

/// A pool's MachineDeployment or MachineSet.
fn group(cluster: &Value, pool: &Value, version: &Version, config: &str, replicas: i64) -> Value {
    let name = pool.name();
    let management = &pool["spec"]["management"];
    let labels = json!({POOL: name});
    let owner = format!("{}/{name}", pool.namespace());
    let mut group = json!({
        "metadata": {"namespace": home(cluster), "name": name, "annotations": {POOL: owner}},
        "spec": {
            "clusterName": cluster.name(),
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels, "annotations": {POOL: owner, CURRENT_CONFIG: config}},
                "spec": {
                    "clusterName": cluster.name(),
                    "version": version,
                    "bootstrap": {"dataSecretName": format!("user-data-{name}-{config}")},
                    "infrastructureRef": {"apiGroup": Res::AgentMachine.api().group, "kind": "AgentMachineTemplate", "name": name},
                },
            },
        },
    });
    let or =
        |field: &Value, default: i64| if field.is_null() { default.into() } else { field.clone() };
    if management["upgradeType"] == "InPlace" {
        let limit = or(&management["inPlace"]["maxUnavailable"], 1);
        group["metadata"]["annotations"][TARGET_CONFIG] = config.into();
        group["metadata"]["annotations"][MAX_UNAVAILABLE] = limit.to_string().into();
    } else {
        let rolling = &management["replace"]["rollingUpdate"];
        let limits = json!({"maxSurge": or(&rolling["maxSurge"], 1), "maxUnavailable": or(&rolling["maxUnavailable"], 0)});
        group["spec"]["rollout"] =
            json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}});
    }
    group
}

/// Applies one pool's MachineDeployment or MachineSet, and writes the pool's status.
async fn reconcile(hub: &Site, cluster: &Value, pool: &SharedObject) -> Reconciled {
    let mut status = Status::stamped(pool);
    let valid = validate(hub, cluster, pool);
    let paused = paused(pool);
    status.expect("AutoscalingEnabled", !pool["spec"]["autoScaling"].is_null(), None);
    status.expect("AutorepairEnabled", false, None);
    status.expect("ReconciliationActive", true, paused.clone());
    status.expect(
        "ValidReleaseImage",
        true,
        valid.as_ref().err().map(|why| ("ValidationFailed", why.to_string())),
    );
    // An invalid image stops everything, scaling included, and the other conditions go stale.
    let Some(payload) = valid.ok().filter(|_| paused.is_none()) else {
        return hub.store.set_status(Res::NodePool, pool, status.fields).await.map(drop);
    };
    let frozen = pool
        .str("/status/version")
        .parse()
        .ok()
        .filter(|_| hub.fault() == Some(Fault::NodePoolNeverRolls));
    let version = frozen.unwrap_or(payload.version);
    let config = config_hash(hub, cluster, &version);
    let in_place = pool.str("/spec/management/upgradeType") == "InPlace";
    let res = if in_place { Res::MachineSet } else { Res::MachineDeployment };
    let replicas = size(
        pool,
        hub.store.get(res, &home(cluster), pool.name()).map(|group| group.int("/spec/replicas")),
    );
    let group = hub.store.apply(res, group(cluster, pool, &version, &config, replicas)).await?;

    let owner = group.annotation(POOL);
    let machines = hub.store.select(Res::Machine, |machine| machine.annotation(POOL) == owner);
    let nodes: Vec<_> = machines.iter().filter_map(|machine| node_of(hub, machine)).collect();
    let available = group.int("/status/availableReplicas");
    let rolled = if in_place {
        group.annotation(CURRENT_CONFIG) == config
    } else {
        let counts = ["replicas", "upToDateReplicas", "availableReplicas"];
        group.int("/status/observedGeneration") >= group.generation()
            && counts.iter().all(|count| group["status"][count] == replicas)
    };
    // The version moves only at the very end.
    if rolled {
        status.fields["version"] = version.to_string().into();
    }
    let current = if rolled { &config } else { pool.annotation(CURRENT_CONFIG) };
    let failed = nodes.iter().find(|node| state(node, "state") == "Degraded");
    for (condition, differs, message) in [
        (
            "UpdatingVersion",
            status.fields["version"] != version.to_string(),
            format!("Updating version in progress. Target version: {version}"),
        ),
        (
            "UpdatingConfig",
            current != config,
            format!("Updating config in progress. Target config: {config}"),
        ),
    ] {
        match failed.filter(|_| differs) {
            Some(node) => status.set(
                condition,
                false,
                "InplaceUpgradeFailed",
                &format!("Node {} in nodepool degraded: {}", node.name(), state(node, "reason")),
            ),
            None => {
                status.set(condition, differs, "AsExpected", if differs { &message } else { "" })
            }
        }
    }
    status.fields["replicas"] = available.into();
    let scaling = format!("Scaling up {res:?} to {replicas} replicas (actual {available})");
    status.expect("Ready", true, (available < replicas).then_some(("ScalingUp", scaling)));
    let ready = nodes.iter().filter(|node| node.is("Ready")).count();
    let unready = match machines.len() {
        0 => Some(("NotFound", "No Machines are created".to_owned())),
        all => (ready < all).then(|| {
            ("WaitingForNodeRef", format!("{} of {all} machines are not ready", all - ready))
        }),
    };
    status.expect("AllMachinesReady", true, unready.clone());
    status.expect("AllNodesHealthy", true, unready);
    for condition in [
        "ValidMachineConfig",
        "ValidGeneratedPayload",
        "ReachedIgnitionEndpoint",
        "SupportedVersionSkew",
    ] {
        status.expect(condition, true, None);
    }
    status.expect("UpdatingPlatformMachineTemplate", false, None);
    let annotations = json!({"metadata": {"annotations": {CURRENT_CONFIG: current}}});
    let pool = hub.store.set_status(Res::NodePool, pool, status.fields).await?;
    hub.store.patch(Res::NodePool, &pool, annotations).await.map(drop)
}
