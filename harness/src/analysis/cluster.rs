//! The last state seen of each cluster. docs/reference/formats.md says how each value is computed.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::releases::{self, ObjectRelease, PoolVersions};
use crate::{
    journal::{
        Cluster, Facts, Fields, Object, Phase, World,
        relations::{bad_condition, config_pool_nodes, node_pool_nodes},
    },
    model::{ClusterName, Json, Tree, Version, kinds},
};

/// A cluster as it was last seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterSummary {
    pub name: ClusterName,
    pub phase: Phase,
    pub from: Option<String>,
    pub to: Option<String>,
    /// What the API server reported first and last.
    pub kubernetes: ServerVersions,
    pub operators: OperatorCounts,
    pub pools: BTreeMap<String, PoolCounts>,
    /// Apart from `pools`, whose entries scripts compare whole.
    #[serde(default, rename = "poolVersions")]
    pub pool_versions: BTreeMap<String, PoolSummary>,
    /// How many nodes run each version of the kubelet.
    #[serde(default)]
    pub kubelets: BTreeMap<String, usize>,
    /// The releases of its ClusterVersion and NodePools, and of the HostedClusters on it.
    #[serde(default)]
    pub releases: Vec<ObjectRelease>,
    /// The infrastructure that it runs on, such as `AWS` or `Agent`.
    pub platform: Option<String>,
    pub channel: Option<String>,
    /// The version of the HyperShift operator on it, or else that operator's image.
    pub hypershift: Option<String>,
    /// Whether it is plain Kubernetes, whose users have `kubectl` and no `oc`.
    #[serde(skip)]
    pub plain: bool,
}

/// The first and last versions of a cluster's API server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerVersions {
    pub from: Option<String>,
    pub to: Option<String>,
}

/// How many ClusterOperators there are and have reached the target, and which are unhealthy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorCounts {
    pub total: usize,
    pub at_target: usize,
    pub unhealthy: Vec<String>,
}

/// How far the machines of a MachineConfigPool or a NodePool have got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PoolCounts {
    pub machines: i64,
    pub updated: i64,
    pub degraded: i64,
    pub paused: bool,
}

/// What a MachineConfigPool or a NodePool runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PoolSummary {
    #[serde(flatten)]
    pub versions: PoolVersions,
    /// How many of its nodes run each version of the kubelet.
    #[serde(default)]
    pub kubelets: BTreeMap<String, usize>,
}

/// Counts the machines of a MachineConfigPool.
pub fn config_pool(pool: &Object) -> PoolCounts {
    PoolCounts {
        machines: pool.number("status.machineCount"),
        updated: pool.number("status.updatedMachineCount"),
        degraded: pool.number("status.degradedMachineCount"),
        paused: pool.flag("spec.paused"),
    }
}

/// Counts the machines of a NodePool.
pub fn node_pool(pool: &Object) -> PoolCounts {
    let machines = pool.number("status.replicas");
    let groups = pool.items("status.nodesInfo.nodeVersions");
    let rolling = pool.condition("UpdatingVersion").is_true();
    // `status.version` is the old release until a rollout ends.
    let current = groups.iter().filter(|group| {
        (group["ocpVersion"] == pool.text("status.version")) != rolling
            && !(rolling && mislabelled(group))
    });
    PoolCounts {
        machines,
        updated: match groups {
            [] if rolling => 0,
            [] => machines,
            _ => current
                .map(|group| group.number("readyNodeCount") + group.number("unreadyNodeCount"))
                .sum(),
        },
        degraded: groups.iter().map(|group| group.number("unreadyNodeCount")).sum(),
        paused: pool.condition("ReconciliationActive").reason() == "ReconciliationPaused",
    }
}

/// Whether a group of a pool's nodes has the kubelet of an older release than it is listed under.
/// Cluster API copies the new release's annotation onto the old Machines too.
fn mislabelled(group: &Json) -> bool {
    let minor = |key| group.text(key).parse().ok().as_ref().map(Version::kubernetes_minor);
    minor("kubeletVersion").is_some() && minor("kubeletVersion") < minor("ocpVersion")
}

/// The NodePools to list with a cluster. Each goes with its hosted cluster, or with its hub if that
/// was not observed.
pub fn node_pools<'a>(world: &'a World, cluster: &'a Cluster) -> impl Iterator<Item = &'a Object> {
    let on_hub = world
        .hub()
        .into_iter()
        .flat_map(|hub| hub.list(&kinds::NODE_POOL).map(move |pool| (hub, &**pool)));
    on_hub
        .filter(|(hub, pool)| world.hosted_of(hub, pool).unwrap_or(hub).name == cluster.name)
        .map(|(_, pool)| pool)
}

/// Counts nodes by the version of their kubelets.
fn kubelets<'a>(nodes: impl Iterator<Item = &'a Arc<Object>>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    let versions = nodes.map(|node| node.text("status.nodeInfo.kubeletVersion"));
    for version in versions.filter(|version| !version.is_empty()) {
        *counts.entry(version.to_owned()).or_default() += 1;
    }
    counts
}

/// The HostedCluster is asked first, since a cluster on the Agent platform calls its own `None`.
fn platform<'a>(world: &'a World, cluster: &'a Cluster) -> Option<&'a str> {
    let hosted = cluster.hosted_by.as_ref().and_then(|at| world.get(at));
    let own = cluster.get(&kinds::INFRASTRUCTURE, "", "cluster");
    let fields = [
        (hosted, "spec.platform.type"),
        (own, "status.platformStatus.type"),
        (own, "status.platform"),
    ];
    let mut stated = fields.into_iter().filter_map(|(object, path)| Some(object?.text(path)));
    stated.find(|platform| !platform.is_empty())
}

/// The version that the HyperShift operator publishes, or else its image.
fn hypershift_operator(hub: &Cluster) -> Option<&str> {
    let published = hub.get(&kinds::CONFIG_MAP, "hypershift", "supported-versions");
    let version = published.and_then(|map| map.at("data.server-version").as_str());
    let operator = hub.get(&kinds::DEPLOYMENT, "hypershift", "operator");
    version.or(operator.map(|one| one.text("spec.template.spec.containers.0.image")))
}

/// Sums up a cluster. `first_server` is the version that its API server first reported.
pub fn summarise(world: &World, cluster: &Cluster, first_server: Option<String>) -> ClusterSummary {
    let facts = Facts::of(cluster);
    let known = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let lone_pool =
        || node_pools(world, cluster).next().filter(|_| cluster.cluster_version().is_none());
    let operators = || cluster.list(&kinds::OPERATOR);
    let config_pools = cluster.list(&kinds::CONFIG_POOL).map(|pool| {
        let versions = releases::config_pool_versions(cluster, pool);
        let kubelets = kubelets(config_pool_nodes(cluster, pool));
        let name = || pool.name().to_owned();
        ((name(), config_pool(pool)), (name(), PoolSummary { versions, kubelets }))
    });
    let hosted_pools = node_pools(world, cluster).map(|pool| {
        let versions = releases::node_pool_versions(world, pool);
        let kubelets = kubelets(node_pool_nodes(cluster, pool));
        let name = || pool.name().to_owned();
        ((name(), node_pool(pool)), (name(), PoolSummary { versions, kubelets }))
    });
    let (pools, pool_versions) = hosted_pools.chain(config_pools).unzip();
    ClusterSummary {
        kubelets: kubelets(cluster.list(&kinds::NODE)),
        releases: releases::of(world, cluster, node_pools(world, cluster)),
        platform: platform(world, cluster).and_then(known),
        channel: cluster.cluster_version().and_then(|version| known(version.text("spec.channel"))),
        hypershift: hypershift_operator(cluster).and_then(known),
        plain: cluster.server.is_some() && cluster.cluster_version().is_none(),
        name: facts.name,
        phase: facts.phase,
        from: known(&facts.from),
        to: known(&facts.to).or_else(|| known(lone_pool()?.text("status.version"))),
        kubernetes: ServerVersions { from: first_server, to: cluster.server.clone() },
        operators: OperatorCounts {
            total: operators().count(),
            at_target: operators()
                .filter(|operator| {
                    !facts.to.is_empty() && operator.version_of("operator") == facts.to
                })
                .count(),
            unhealthy: operators()
                .filter(|operator| bad_condition(operator).is_some())
                .map(|operator| operator.name().to_owned())
                .collect(),
        },
        pools,
        pool_versions,
    }
}
