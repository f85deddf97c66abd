//! What a kubeadm cluster's nodes and system pods must show before its upgrade goes on.

use std::sync::Arc;

use crate::{
    drivers::unmet::Unmet,
    journal::{
        ClusterView, Fields, Object, Seen,
        relations::{evictable, is_control_plane, pod_counts},
    },
    model::{ObjectRef, Version, kinds},
    run::{NodeGroup, Progress},
};

const SYSTEM: &str = "kube-system";

fn is_in(group: NodeGroup, node: &Object) -> bool {
    group == NodeGroup::All || is_control_plane(node) == (group == NodeGroup::ControlPlane)
}

/// The group's nodes in the order of upgrading: the control plane first, and then by age.
pub fn in_order(cluster: ClusterView<'_>, group: NodeGroup) -> Seen<Vec<&Arc<Object>>> {
    let mut nodes: Vec<_> = cluster.list(&kinds::NODE)?.filter(|node| is_in(group, node)).collect();
    nodes.sort_by_key(|node| (!is_control_plane(node), node.time("metadata.creationTimestamp")));
    Ok(nodes)
}

fn kubelet(node: &Object) -> &str {
    node.text("status.nodeInfo.kubeletVersion")
}

fn is(version: &Version, reported: &str) -> bool {
    reported.parse::<Version>().is_ok_and(|reported| reported == *version)
}

/// How many pods a drain of the node would evict.
pub fn evictable_pods(cluster: ClusterView, node: &str) -> Seen<usize> {
    let pods = cluster.list(&kinds::POD)?;
    Ok(pods.filter(|pod| pod.text("spec.nodeName") == node && evictable(pod)).count())
}

/// Whether a node is there and Ready, on this kubelet if one is given.
pub fn arrived(cluster: ClusterView, name: &str, version: Option<&Version>) -> Seen<Progress> {
    let mut unmet = Unmet::default();
    let at = ObjectRef::new(cluster.name(), &kinds::NODE, "", name);
    match cluster.get(&kinds::NODE, "", name)? {
        None => unmet.note(&at, "is not there".into()),
        Some(node) => {
            unmet.condition(&at, node, "Ready", true);
            let current = version.is_none_or(|version| is(version, kubelet(node)));
            unmet.unless(current, &at, || format!("runs kubelet {}", kubelet(node)));
        }
    }
    Ok(unmet.into())
}

/// Whether every node is Ready and the system's own pods are rolled out. With a version, the group's
/// kubelets must run it too, and so must the API server unless the group is the workers.
pub fn settled(
    cluster: ClusterView,
    group: NodeGroup,
    version: Option<&Version>,
) -> Seen<Progress> {
    let mut unmet = Unmet::default();
    for node in cluster.list(&kinds::NODE)? {
        let at = node.reference(cluster.name());
        unmet.condition(&at, node, "Ready", true);
        let Some(version) = version.filter(|_| is_in(group, node)) else { continue };
        unmet.unless(is(version, kubelet(node)), &at, || {
            format!("runs kubelet {}, not {version}", kubelet(node))
        });
        let server = cluster.server().unwrap_or_default();
        unmet.unless(!is_control_plane(node) || is(version, server), &at, || {
            format!("serves the API as {server}, not {version}")
        });
    }
    let pods = cluster.list_in(&kinds::POD, SYSTEM)?;
    for pod in pods.filter(|pod| pod.label("tier") == Some("control-plane")) {
        unmet.condition(&pod.reference(cluster.name()), pod, "Ready", true);
    }
    let daemon_sets = cluster.list_in(&kinds::DAEMON_SET, SYSTEM)?;
    for workload in daemon_sets.chain(cluster.list_in(&kinds::DEPLOYMENT, SYSTEM)?) {
        let [desired, updated, available] = pod_counts(workload);
        let seen = workload.number("status.observedGeneration") >= workload.generation();
        // A Deployment's old pods count as available until they have gone.
        let surplus = workload.number("status.replicas") > desired;
        unmet.unless(
            seen && !surplus && updated >= desired && available >= desired,
            &workload.reference(cluster.name()),
            || format!("has {available} of {desired} pods available, and {updated} up to date"),
        );
    }
    Ok(unmet.into())
}
