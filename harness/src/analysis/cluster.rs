//! The last state seen of each cluster. docs/reference/formats.md says how each value is computed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    journal::{Cluster, Facts, Fields, Object, Phase, World, relations::bad_condition},
    model::{ClusterName, Json, Version, kinds},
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
    /// How many nodes run each version of the kubelet.
    #[serde(default)]
    pub kubelets: BTreeMap<String, usize>,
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

/// Sums up a cluster. `first_server` is the version that its API server first reported.
pub fn summarise(world: &World, cluster: &Cluster, first_server: Option<String>) -> ClusterSummary {
    let facts = Facts::of(cluster);
    let known = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let lone_pool =
        || node_pools(world, cluster).next().filter(|_| cluster.cluster_version().is_none());
    let operators = || cluster.list(&kinds::OPERATOR);
    let config_pools =
        cluster.list(&kinds::CONFIG_POOL).map(|pool| (pool.name().to_owned(), config_pool(pool)));
    let mut kubelets = BTreeMap::new();
    for version in cluster
        .list(&kinds::NODE)
        .filter_map(|node| known(node.text("status.nodeInfo.kubeletVersion")))
    {
        *kubelets.entry(version).or_default() += 1;
    }
    ClusterSummary {
        kubelets,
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
        pools: node_pools(world, cluster)
            .map(|pool| (pool.name().to_owned(), node_pool(pool)))
            .chain(config_pools)
            .collect(),
    }
}
