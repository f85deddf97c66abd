//! The HyperShift operator's NodePool controller: a pool becomes a token Secret, and a
//! MachineDeployment (Replace) or a bare MachineSet (InPlace), and its status follows theirs.

mod conditions;
mod manifests;
mod validation;

use serde_json::{Value, json};

use self::validation::Target;
use super::{
    annotations::{CURRENT_CONFIG, PAUSED, TARGET_CONFIG},
    cluster_api::deprecated,
    hosted_cluster::{home, paused},
};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, Status},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// One pass over every NodePool.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    for pool in hub.store.list(Res::NodePool) {
        let cluster =
            hub.store.get(Res::HostedCluster, pool.namespace(), pool.str("/spec/clusterName"));
        let cluster = cluster.filter(|cluster| !cluster["status"]["version"].is_null());
        if let Some(cluster) = cluster.filter(|_| {
            hub.after(format_args!("notice/{}/{}", pool.name(), pool.generation()), 80..300)
        }) {
            reconcile(hub, &cluster, &pool).await?;
        }
    }
    Ok(())
}

/// Whether a pool keeps its nodes through an upgrade.
fn in_place(pool: &Value) -> bool {
    pool.str("/spec/management/upgradeType") == "InPlace"
}

/// The kind of the Cluster API object that a pool becomes.
fn group_kind(pool: &Value) -> Res {
    if in_place(pool) { Res::MachineSet } else { Res::MachineDeployment }
}

/// Writes one pool's status, and acts on its spec.
///
/// The conditions come first, so they are a pass behind: the write that moves `status.version`
/// still says `UpdatingVersion=True`.
async fn reconcile(hub: &Site, cluster: &Value, pool: &SharedObject) -> Reconciled {
    let mut status = Status::stamped(pool);
    let mut pool = pool.clone();
    // Whatever is invalid stops everything, scaling included, and the later conditions go stale.
    if let Some(target) = validation::validate(hub, cluster, &pool, &mut status) {
        let group = hub.store.get(group_kind(&pool), &home(cluster), pool.name());
        conditions::rollout(&pool, &target, group.as_deref(), &mut status);
        conditions::ignition(hub, cluster, &pool, &target, &mut status);
        conditions::machines(hub, &pool, &mut status);
        status.set("ValidPlatformConfig", true, "AsExpected", conditions::ALL_WELL);
        status.expect("ValidTuningConfig", true, None);
        if paused(&pool).is_some() {
            if let Some(group) = group {
                let pause = json!({"metadata": {"annotations": {PAUSED: "true"}}});
                hub.store.patch(group_kind(&pool), &group, pause).await?;
            }
        } else if roll(hub, cluster, &pool, &target, group, &mut status).await? {
            status.fields["version"] = target.payload.version.to_string().into();
            let current = json!({"metadata": {"annotations": {CURRENT_CONFIG: target.hash}}});
            let patched = hub.store.patch(Res::NodePool, &pool, current).await?;
            // A spec that has changed meanwhile must not take the status of the one before it.
            if patched.generation() == pool.generation() {
                pool = patched;
            }
        }
    }
    hub.store.set_status(Res::NodePool, &pool, status.fields).await.map(drop)
}

/// Hands the target to the ignition server and to Cluster API. Returns whether the nodes have it.
async fn roll(
    hub: &Site,
    cluster: &Value,
    pool: &Value,
    target: &Target,
    group: Option<SharedObject>,
    status: &mut Status,
) -> Reconciled<bool> {
    if hub.store.get(Res::Secret, &home(cluster), &target.user_data(pool)).is_none() {
        for secret in manifests::secrets(cluster, pool, target)? {
            hub.store.apply(Res::Secret, secret).await?;
        }
    }
    // Nodes are joined by hand there, so there is nothing to roll or to count.
    if pool.str("/spec/platform/type") == "None" {
        return Ok(true);
    }
    status.expect("UpdatingPlatformMachineTemplate", false, None);
    status.expect("AutorepairEnabled", false, None);
    let kind = group_kind(pool);
    let mut wanted = manifests::group(cluster, pool, target, group.as_deref());
    let Some(group) = group else {
        return hub.store.apply(kind, wanted).await.map(|_| false);
    };
    let template = "/spec/template/spec/bootstrap/dataSecretName";
    let starting = group.str(template) != wanted.str(template);
    wanted["metadata"]["annotations"][PAUSED] = Value::Null;
    if !in_place(pool) && wanted.pointer("/spec/rollout/strategy/rollingUpdate").is_none() {
        wanted["spec"]["rollout"]["strategy"]["rollingUpdate"] = Value::Null;
    }
    let group = hub.store.patch(kind, &group, wanted).await?;
    if starting {
        return Ok(false);
    }
    let reported = deprecated(&group);
    status.fields["replicas"] = reported.int("/status/availableReplicas").into();
    let ready = reported.condition("Ready");
    if !ready.is_null() {
        let reason = ready["reason"].as_str().unwrap_or("AsExpected");
        status.put("Ready", ready.str("/status"), reason, ready.str("/message"));
    }
    Ok(if in_place(pool) {
        group.annotation(CURRENT_CONFIG) == group.annotation(TARGET_CONFIG)
    } else {
        let counts = ["replicas", "upToDateReplicas", "availableReplicas"];
        group.int("/status/observedGeneration") >= group.generation()
            && counts.iter().all(|count| group["status"][count] == group["spec"]["replicas"])
    })
}
