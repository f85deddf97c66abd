//! A kubeadm cluster. No operator upgrades it, so the run does, with a provider's help.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{Progress, Unmet};
use crate::{
    journal::{
        Cluster, Fields, Object,
        relations::{evictable, is_control_plane, pod_counts},
    },
    model::{GroupKind, Image, ObjectRef, Release, Version, kinds},
    plan::{Goal, Part},
};

/// The kinds that the tests here read.
pub const READS: [GroupKind; 4] = [kinds::NODE, kinds::POD, kinds::DEPLOYMENT, kinds::DAEMON_SET];
const SYSTEM: &str = "kube-system";

#[derive(Debug, thiserror::Error)]
pub enum MachineError {
    /// kubeadm ran and gave up, which says something about the cluster.
    #[error("{0}")]
    Kubeadm(String),
    /// The machines could not be worked, which does not.
    #[error("{0:#}")]
    Host(#[from] anyhow::Error),
}

pub type Work<'a, T = ()> = BoxFuture<'a, Result<T, MachineError>>;

/// Which `kubeadm upgrade` a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// On the first control-plane node.
    Apply {
        force: bool,
    },
    Node,
}

/// All that an upgrade needs of the nodes' machines. Dropping a call ends its commands.
pub trait Machines: Send + Sync {
    /// The node image that a step means, with the Kubernetes version in it if that is known.
    fn release(&self, goal: &Goal) -> anyhow::Result<Release>;

    /// Takes the tools out of a node image, and puts its images on every node.
    fn stage<'a>(&'a self, image: &'a Image) -> Work<'a, Version>;

    /// Runs the staged kubeadm.
    fn kubeadm<'a>(&'a self, node: &'a str, command: Command) -> Work<'a>;

    /// Restarts a node's kubelet as the staged one.
    fn replace_kubelet<'a>(&'a self, node: &'a str) -> Work<'a>;

    /// Starts a worker on the control plane's version, and joins it. Returns its name.
    fn add_worker(&self) -> Work<'_, String>;

    fn remove_worker<'a>(&'a self, node: &'a str) -> Work<'a>;
}

/// In the order of upgrading: the control plane first, and then by age.
pub fn nodes(cluster: &Cluster, part: Part) -> Vec<Arc<Object>> {
    let wanted = |node: &&Arc<Object>| {
        part == Part::All || is_control_plane(node) == (part == Part::ControlPlane)
    };
    let mut nodes: Vec<_> = cluster.list(&kinds::NODE).filter(wanted).cloned().collect();
    nodes.sort_by_key(|node| (!is_control_plane(node), node.time("metadata.creationTimestamp")));
    nodes
}

pub fn kubelet(node: &Object) -> Option<Version> {
    node.text("status.nodeInfo.kubeletVersion").parse().ok()
}

/// The pods that a drain would evict.
pub fn tenants<'a>(cluster: &'a Cluster, node: &'a str) -> impl Iterator<Item = &'a Arc<Object>> {
    cluster.list(&kinds::POD).filter(move |pod| pod.text("spec.nodeName") == node && evictable(pod))
}

/// A node is there and Ready, on this kubelet if one is given.
pub fn arrived(cluster: &Cluster, name: &str, version: Option<&Version>) -> Progress {
    let mut lacks = Unmet::default();
    let node = cluster.get(&kinds::NODE, "", name);
    let at = ObjectRef::new(&cluster.name, &kinds::NODE, "", name);
    lacks.unless(node.is_some(), &at, || "is not there".into());
    if let Some(node) = node {
        lacks.condition(&at, node, "Ready", true);
        lacks.unless(version.is_none() || kubelet(node).as_ref() == version, &at, || {
            format!("runs kubelet {}", node.text("status.nodeInfo.kubeletVersion"))
        });
    }
    lacks.0.into()
}

/// Every node is Ready and the system's own pods are rolled out. With a version, the API server
/// and that part's kubelets run it too.
pub fn settled(cluster: &Cluster, target: Option<(&Version, Part)>) -> Progress {
    let mut lacks = Unmet::default();
    let upgraded = target.map(|(_, part)| nodes(cluster, part)).unwrap_or_default();
    for node in cluster.list(&kinds::NODE) {
        let at = node.reference(&cluster.name);
        lacks.condition(&at, node, "Ready", true);
        if let Some((version, _)) =
            target.filter(|_| upgraded.iter().any(|one| one.name() == node.name()))
        {
            lacks.unless(kubelet(node).as_ref() == Some(version), &at, || {
                format!(
                    "runs kubelet {}, not {version}",
                    node.text("status.nodeInfo.kubeletVersion")
                )
            });
        }
        let server = cluster.server.as_deref().unwrap_or_default();
        if let Some((version, _)) = target.filter(|_| is_control_plane(node)) {
            lacks.unless(
                server.parse().as_ref() == Ok(version)
                    || target.is_some_and(|(_, part)| part == Part::Workers),
                &at,
                || format!("serves the API as {server}, not {version}"),
            );
        }
    }
    for pod in cluster
        .list_in(&kinds::POD, SYSTEM)
        .filter(|pod| pod.label("tier") == Some("control-plane"))
    {
        lacks.condition(&pod.reference(&cluster.name), pod, "Ready", true);
    }
    for workload in
        [kinds::DAEMON_SET, kinds::DEPLOYMENT].iter().flat_map(|kind| cluster.list_in(kind, SYSTEM))
    {
        let [desired, updated, available] = pod_counts(workload);
        let seen = workload.number("status.observedGeneration") >= workload.generation();
        // A Deployment's old pods count as available until they have gone.
        let surplus = workload.number("status.replicas") > desired;
        lacks.unless(
            seen && !surplus && updated >= desired && available >= desired,
            &workload.reference(&cluster.name),
            || format!("has {available} of {desired} pods available, and {updated} up to date"),
        );
    }
    lacks.0.into()
}
