//! What a provider offers whose machines are uplevel's own, as kind's and the sandbox's are.

use futures::future::BoxFuture;

use super::Goal;
use crate::model::{Image, Release, Version};

/// Why work on a machine failed.
#[derive(Debug, thiserror::Error)]
pub enum MachineError {
    /// kubeadm ran and gave up, which says something about the cluster.
    #[error("{0}")]
    Kubeadm(String),
    /// The machines could not be worked, which does not.
    #[error("{0:#}")]
    Host(#[from] anyhow::Error),
}

/// Work on a machine.
pub type MachineFuture<'a, T = ()> = BoxFuture<'a, Result<T, MachineError>>;

/// Which `kubeadm upgrade` a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeadmCommand {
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
    fn stage<'a>(&'a self, image: &'a Image) -> MachineFuture<'a, Version>;

    /// Runs the staged kubeadm.
    fn kubeadm<'a>(&'a self, node: &'a str, command: KubeadmCommand) -> MachineFuture<'a>;

    /// Restarts a node's kubelet as the staged one.
    fn replace_kubelet<'a>(&'a self, node: &'a str) -> MachineFuture<'a>;

    /// Whether a new kubelet restarts the control plane too.
    fn has_static_pods(&self) -> bool;

    /// Starts a worker on the control plane's version, and joins it. Returns its name.
    fn add_worker(&self) -> MachineFuture<'_, String>;

    fn remove_worker<'a>(&'a self, node: &'a str) -> MachineFuture<'a>;

    /// Kills the API servers. They come back even if this call is dropped.
    fn restart_api_server(&self) -> MachineFuture<'_>;

    /// Cuts a node's power. It comes back even if this call is dropped.
    fn reboot<'a>(&'a self, node: &'a str) -> MachineFuture<'a>;
}
