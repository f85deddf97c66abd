//! What a sandbox is to consist of.

use std::{str::FromStr, time::Duration};

use serde_json::Value;

use super::{
    fault::Fault,
    images::BrokenImages,
    plane::Binaries,
    releases::Releases,
    unmodelled::{Model, Unmodelled},
};
use crate::model::Version;

/// The clusters, releases and fault of one sandbox.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The release that every cluster starts on.
    pub from: Version,
    pub releases: Releases,
    pub binaries: Binaries,
    /// Real CRDs, to use in place of the sandbox's own.
    pub crds: Vec<Value>,
    pub seed: u64,
    pub fault: Option<Fault>,
    /// How long the `api-outage` fault keeps the hub's API server away.
    pub api_outage: Duration,
    /// More flags for the hub's API server.
    pub api_server_flags: String,
    pub outer_hub: Option<OuterHub>,
    pub masters: usize,
    pub workers: usize,
    /// Hand the hub over before its install has finished.
    pub installing: bool,
    pub hosted: bool,
    pub hosted_cluster: String,
    pub node_pool: String,
    pub hosted_clusters: usize,
    pub replicas: usize,
    pub spare_hosts: usize,
    pub upgrade_type: UpgradeType,
    /// The newest minor that the HyperShift operator supports.
    pub newest_hosted: Version,
    pub unmodelled: Unmodelled,
    pub images: BrokenImages,
}

/// A real cluster to use as the hub. It gets the HyperShift operator's model, and no other.
#[derive(Clone, Debug)]
pub struct OuterHub {
    pub kubeconfig: String,
    /// The image that the hosted control plane's pods run there.
    pub pause: String,
}

/// The names of one HostedCluster and of its NodePool.
pub(super) struct GuestNames {
    pub cluster: String,
    pub pool: String,
}

impl Settings {
    /// Whether it is plain Kubernetes, with no OpenShift in it.
    pub fn is_plain(&self) -> bool {
        self.from.is_kubernetes()
    }

    /// Whether the user runs the NodePool controller.
    pub fn real_node_pools(&self) -> bool {
        self.unmodelled.contains(Model::NodePool)
    }

    /// The names of each HostedCluster and of its NodePool.
    pub(super) fn guests(&self) -> impl Iterator<Item = GuestNames> {
        let names = |number| {
            let suffix = if number == 1 { String::new() } else { format!("-{number}") };
            GuestNames {
                cluster: format!("{}{suffix}", self.hosted_cluster),
                pool: format!("{}{suffix}", self.node_pool),
            }
        };
        (1..=self.hosted_clusters).filter(|_| self.hosted).map(names)
    }

    /// The hub's topology, as its Infrastructure gives it.
    pub(super) fn topology(&self) -> &'static str {
        if self.masters + self.workers == 1 { "SingleReplica" } else { "HighlyAvailable" }
    }

    /// How long a node may be silent before it is taken for dead.
    ///
    /// A short grace would take healthy nodes for dead on a busy machine, so only the fault that
    /// needs a dead node gets one.
    pub(super) fn node_grace(&self) -> Duration {
        Duration::from_secs(if matches!(self.fault, Some(Fault::MasterNotReady { .. })) {
            4
        } else {
            50
        })
    }
}

/// How a NodePool's nodes reach a new release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpgradeType {
    InPlace,
    Replace,
}

/// Text that names no [`UpgradeType`].
#[derive(Debug, thiserror::Error)]
#[error("write InPlace or Replace")]
pub struct ParseUpgradeTypeError;

impl FromStr for UpgradeType {
    type Err = ParseUpgradeTypeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "InPlace" => Ok(Self::InPlace),
            "Replace" => Ok(Self::Replace),
            _ => Err(ParseUpgradeTypeError),
        }
    }
}
