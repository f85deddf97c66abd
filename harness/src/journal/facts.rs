//! What `cluster` means to an expression, and to result.json.

use serde::{Deserialize, Serialize};

use super::{
    Cluster, Fields, Object,
    relations::{UPGRADING_TO, is_control_plane},
};
use crate::model::{ClusterName, ObjectRef, Role, Version, kinds};

/// Where the control plane stands. Settled does not mean healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Its first version is not complete yet.
    Installing,
    /// It is moving from one version to another.
    Updating,
    /// Its latest version is complete.
    Settled,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A cluster's phase, versions and topology. Versions are kept as the cluster spells them, since
/// operators are compared with that text. One that is not known is empty.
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

/// A cluster's latest update, whether under way or done.
struct LatestUpdate {
    phase: Phase,
    from: String,
    to: String,
}

impl LatestUpdate {
    /// Reads it from a ClusterVersion's history.
    fn of_openshift(version: &Object) -> Self {
        let phase = match version.items("status.history") {
            [newest, ..] if newest["state"] == "Completed" => Phase::Settled,
            [] | [_] => Phase::Installing,
            _ => Phase::Updating,
        };
        let from = version.text("status.history.1.version").to_owned();
        let to = version.text("status.history.0.version").to_owned();
        Self { phase, from, to }
    }

    /// Reads it from the marks that uplevel puts on nodes, since plain Kubernetes keeps no record.
    fn of_kubernetes(cluster: &Cluster, server: &str) -> Self {
        let earlier = cluster.earlier_server.clone().unwrap_or_default();
        let planes = cluster.list(&kinds::NODE).filter(|node| is_control_plane(node));
        let marked = planes.map(|node| node.annotation(UPGRADING_TO)).find(|to| !to.is_empty());
        let reached = |to: &str| {
            let [to, server] = [to, server].map(|text| text.parse::<Version>().ok());
            to.zip(server).is_some_and(|(to, server)| to.stands_for(&server))
        };
        let commanded =
            cluster.upgrading_to.as_deref().map(|to| if reached(to) { server } else { to });
        match marked.or(commanded) {
            Some(to) if to != server => {
                Self { phase: Phase::Updating, from: server.into(), to: to.into() }
            }
            Some(to) => Self { phase: Phase::Updating, from: earlier, to: to.into() },
            None => Self { phase: Phase::Settled, from: earlier, to: server.into() },
        }
    }
}

impl Facts {
    /// Works out the facts from what the journal holds of a cluster.
    pub fn of(cluster: &Cluster) -> Self {
        let server = cluster.server.clone().unwrap_or_default();
        let LatestUpdate { phase, from, to } = match cluster.cluster_version() {
            Some(version) => LatestUpdate::of_openshift(version),
            None => LatestUpdate::of_kubernetes(cluster, &server),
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
