//! How objects refer to one another.

use std::sync::Arc;

use super::{Cluster, Fields, Object};
use crate::model::{Json, Selector, kinds};

/// The key that names a NodePool: an annotation on Machines (`namespace/name`), and a label on
/// nodes (`name`).
pub const NODE_POOL: &str = "hypershift.openshift.io/nodePool";

/// The annotation on a control-plane node while uplevel upgrades it with kubeadm. It holds the
/// version that the node is to run.
pub const UPGRADING_TO: &str = "uplevel/upgrading-to";
/// The annotation on a node while uplevel drains it.
pub const DRAINING: &str = "uplevel/draining";

/// The reasons of the gate that every update closes behind itself, and that opens unaided. Newer
/// releases give the second.
pub const UPDATE_IN_PROGRESS: [&str; 2] = ["UpdateInProgress", "ClusterVersionUpdating"];

pub fn is_control_plane(node: &Object) -> bool {
    node.label("node-role.kubernetes.io/control-plane").is_some()
}

/// Whether a drain removes the pod. A DaemonSet's would come back, and a static one is the node's.
pub fn evictable(pod: &Object) -> bool {
    !matches!(pod.text("metadata.ownerReferences.0.kind"), "DaemonSet" | "Node")
}

/// A Deployment's, StatefulSet's or DaemonSet's desired, updated and available pods.
pub fn pod_counts(workload: &Object) -> [i64; 3] {
    let paths = if *workload.kind() == kinds::DAEMON_SET {
        ["status.desiredNumberScheduled", "status.updatedNumberScheduled", "status.numberAvailable"]
    } else {
        ["spec.replicas", "status.updatedReplicas", "status.availableReplicas"]
    };
    paths.map(|path| workload.number(path))
}

/// One of an object's `machineconfiguration.openshift.io/` annotations.
pub fn machine_config<'a>(object: &'a Object, key: &str) -> &'a str {
    object.annotation(&format!("machineconfiguration.openshift.io/{key}"))
}

/// Whether a node has been told to take a config, or an OS image, that it does not run yet.
pub fn updating(node: &Object) -> bool {
    machine_config(node, "currentConfig") != machine_config(node, "desiredConfig")
        || machine_config(node, "currentImage") != machine_config(node, "desiredImage")
}

/// The condition for which the Machine Config Operator counts even a Ready node as unavailable.
pub fn node_impairment(node: &Object) -> Option<super::Condition<'_>> {
    node.conditions_at(&[("DiskPressure", "True"), ("NetworkUnavailable", "True")]).next()
}

/// The condition that says why a MachineConfigPool is degraded, if it is. After a failed build,
/// `Degraded` itself can stay False.
pub fn pool_degradation(pool: &Object) -> Option<super::Condition<'_>> {
    let kinds = [
        "RenderDegraded",
        "ImageBuildDegraded",
        "BuildFailed",
        "PinnedImageSetsDegraded",
        "NodeDegraded",
        "Degraded",
    ];
    kinds.into_iter().map(|kind| pool.condition(kind)).find(|condition| condition.is_true())
}

/// What a ClusterVersion's spec asks for, if its history does not start with that yet.
pub fn pending_update(version: &Object) -> Option<&str> {
    let wanted = version.at("spec.desiredUpdate");
    let key = if wanted.text("image").is_empty() { "version" } else { "image" };
    Some(wanted.text(key))
        .filter(|wanted| !wanted.is_empty() && *wanted != version.at("status.history.0").text(key))
}

/// Where a HostedCluster on the Agent platform finds its hosts.
pub fn agent_namespace(hosted_cluster: &Object) -> &str {
    hosted_cluster.text("spec.platform.agent.agentNamespace")
}

/// Whether the selector at `path` in `owner` selects `object`.
pub fn selects(owner: &Object, path: &str, object: &Object) -> bool {
    Selector::from_json(owner.at(path)).is_some_and(|selector| selector.matches(object.labels()))
}

/// The nodes of a MachineConfigPool. A node that several pools select is the master pool's if it
/// can be, and the worker pool's last.
pub fn config_pool_nodes<'a>(
    cluster: &'a Cluster,
    pool: &'a Object,
) -> impl Iterator<Item = &'a Arc<Object>> {
    let claims = |pool: &Object, node: &Object| selects(pool, "spec.nodeSelector", node);
    let rank = |pool: &Object| (pool.name() == "master", pool.name() != "worker");
    cluster.list(&kinds::NODE).filter(move |node| {
        let mut rivals = cluster.list(&kinds::CONFIG_POOL).filter(|other| rank(other) > rank(pool));
        claims(pool, node) && !rivals.any(|rival| claims(rival, node))
    })
}

/// The nodes of a NodePool, in its hosted cluster.
pub fn node_pool_nodes<'a>(
    guest: &'a Cluster,
    pool: &'a Object,
) -> impl Iterator<Item = &'a Arc<Object>> {
    guest.list(&kinds::NODE).filter(|node| node.label(NODE_POOL) == Some(pool.name()))
}

/// The Machines of a NodePool, on the hub.
pub fn node_pool_machines<'a>(
    hub: &'a Cluster,
    pool: &Object,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    let owner = format!("{}/{}", pool.namespace(), pool.name());
    let namespace = kinds::control_plane_namespace(pool.namespace(), pool.text("spec.clusterName"));
    let all = hub.of_kind(&kinds::MACHINE).map(|all| all.in_namespace(&namespace));
    all.into_iter().flatten().filter(move |machine| machine.annotation(NODE_POOL) == owner)
}

/// The HostedCluster of a NodePool.
pub fn hosted_cluster_of<'a>(hub: &'a Cluster, pool: &Object) -> Option<&'a Arc<Object>> {
    hub.get(&kinds::HOSTED_CLUSTER, pool.namespace(), pool.text("spec.clusterName"))
}

/// Whether the ClusterVersion has been told to leave this operator alone.
pub fn overridden(version: &Object, operator: &Object) -> bool {
    let names =
        |entry: &Json| entry["kind"] == "ClusterOperator" && entry["name"] == operator.name();
    version.items("spec.overrides").iter().any(|entry| entry.flag("unmanaged") && names(entry))
}

/// Whether an operator of the release has yet to report the ClusterVersion's newest version.
/// Add-ons report ClusterOperators too, with versions of their own. One that is part of the release
/// is owned by the ClusterVersion or, on old clusters, reports a version from its history.
pub fn behind(version: &Object, operator: &Object) -> bool {
    let reported = operator.version_of("operator");
    let owned = operator
        .items("metadata.ownerReferences")
        .iter()
        .any(|owner| owner["kind"] == "ClusterVersion");
    reported != version.text("status.history.0.version")
        && (owned
            || version.items("status.history").iter().any(|entry| entry["version"] == reported))
}

/// The condition that makes an operator unhealthy, if one does.
pub fn bad_condition(operator: &Object) -> Option<super::Condition<'_>> {
    let available = operator.condition("Available");
    let degraded = operator.condition("Degraded");
    if available.is_true() { degraded.is_true().then_some(degraded) } else { Some(available) }
}
