//! What `cluster` means to an expression, and to result.json.

use serde::{Deserialize, Serialize};

use super::{
    Cluster, Fields,
    relations::{UPGRADING_TO, is_control_plane},
};
use crate::model::{ClusterName, ObjectRef, Role, kinds};

/// Where the control plane stands. Settled does not mean healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Installing,
    Updating,
    Settled,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Versions are kept as the cluster spells them, since operators are compared with that text.
/// One that is not known is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    pub name: ClusterName,
    pub role: Role,
    pub phase: Phase,
    pub from: String,
    pub to: String,
    pub topology: String,
    pub kubernetes: String,
    pub hosted_cluster: Option<ObjectRef>,
}

/// Plain Kubernetes keeps no record of an upgrade, so uplevel marks the nodes while it runs one.
fn plain(cluster: &Cluster, server: &str) -> (Phase, String, String) {
    let earlier = cluster.earlier_server.clone().unwrap_or_default();
    let planes = cluster.list(&kinds::NODE).filter(|node| is_control_plane(node));
    match planes.map(|node| node.annotation(UPGRADING_TO)).find(|to| !to.is_empty()) {
        Some(to) if to != server => (Phase::Updating, server.to_owned(), to.to_owned()),
        Some(to) => (Phase::Updating, earlier, to.to_owned()),
        None => (Phase::Settled, earlier, server.to_owned()),
    }
}

impl Facts {
    pub fn of(cluster: &Cluster) -> Self {
        let server = cluster.server.clone().unwrap_or_default();
        let (phase, from, to) = match cluster.cluster_version() {
            Some(version) => {
                let phase = match version.items("status.history") {
                    [newest, ..] if newest["state"] == "Completed" => Phase::Settled,
                    [] | [_] => Phase::Installing,
                    _ => Phase::Updating,
                };
                let entry = |path| version.text(path).to_owned();
                (phase, entry("status.history.1.version"), entry("status.history.0.version"))
            }
            None => plain(cluster, &server),
        };
        let infrastructure = cluster.get(&kinds::INFRASTRUCTURE, "", "cluster");
        let topology = match infrastructure.map_or("", |i| i.text("status.controlPlaneTopology")) {
            "" if cluster.role == Role::Hosted => "External",
            "" => "HighlyAvailable",
            stated => stated,
        };
        // A capture has no server to ask, but the operator reports its operand's version.
        let operand = cluster.get(&kinds::OPERATOR, "", "kube-apiserver");
        let operand = operand.map_or("", |operator| operator.version_of("kube-apiserver"));
        Self {
            name: cluster.name.clone(),
            role: cluster.role,
            phase,
            from,
            to,
            topology: topology.to_owned(),
            kubernetes: if server.is_empty() { operand.to_owned() } else { server },
            hosted_cluster: cluster.hosted_by.clone(),
        }
    }
}
