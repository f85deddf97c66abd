//! Whether every MachineConfigPool could take a release.

use super::Checks;
use crate::{
    drivers::Weight,
    journal::{
        ClusterView, Fields, Object, PreflightCheck as Check,
        relations::{machine_config, node_impairment, pool_degradation, updating},
    },
    model::kinds,
};

impl Checks<'_> {
    /// No pool may be paused or degraded, nor have nodes that cannot be drained. On a cluster that
    /// is `settled`, none may be short of nodes either.
    pub fn config_pools(&mut self, cluster: ClusterView, settled: bool) {
        // The pools say which nodes are drained.
        self.look(Check::Budgets, |_| cluster.readable(&kinds::CONFIG_POOL));
        self.look(Check::PausedPools, |checks| {
            for pool in cluster.list(&kinds::CONFIG_POOL)? {
                let at = pool.reference(cluster.name());
                // Any degraded pool holds the machine-config operator back, even a paused one.
                if let Some(condition) = pool_degradation(pool) {
                    let what = format!("has {condition}");
                    checks.note(Check::DegradedPools, Weight::BlocksForNow, &at, what);
                }
                if !pool.flag("spec.paused") {
                    checks.budgets(cluster, cluster.config_pool_nodes(pool));
                    if settled {
                        checks.unavailable_nodes(cluster, pool);
                    }
                } else if !checks.outlook.paused.contains(&at) {
                    let weight = Weight::blocks_if(pool.number("status.machineCount") > 0);
                    let what = "is paused, so it would never take the release".into();
                    checks.note(Check::PausedPools, weight, &at, what);
                }
            }
            Ok(())
        });
    }

    /// A node that is unavailable already counts against its pool's `maxUnavailable`.
    fn unavailable_nodes(&mut self, cluster: ClusterView, pool: &Object) {
        // `budgets` reports it if the nodes cannot be read.
        let Ok(nodes) = cluster.config_pool_nodes(pool) else { return };
        let nodes: Vec<_> =
            nodes.filter(|node| !machine_config(node, "currentConfig").is_empty()).collect();
        let idle = nodes.iter().filter(|node| !updating(node));
        let unavailable: Vec<_> =
            idle.filter_map(|node| Some((node, why_unavailable(node)?))).collect();
        let (weight, outcome) = if unavailable.len() >= max_unavailable(pool, nodes.len()) {
            (Weight::BlocksForNow, "would update no node")
        } else {
            (Weight::Warns, "would update fewer nodes at a time")
        };
        for (node, why) in unavailable {
            let what = format!("{why}, so the {} pool {outcome}", pool.name());
            self.note(
                Check::UnavailableNodes,
                weight.clone(),
                &node.reference(cluster.name()),
                what,
            );
        }
    }
}

fn why_unavailable(node: &Object) -> Option<String> {
    let unready = Some(node.condition("Ready")).filter(|one| !one.is_true() && !one.is_absent());
    match unready.or_else(|| node_impairment(node)) {
        Some(condition) => Some(format!("has {condition}")),
        None => node.flag("spec.unschedulable").then(|| "is cordoned".into()),
    }
}

/// How many of its `size` nodes a pool may have out of service. A percentage is rounded down.
fn max_unavailable(pool: &Object, size: usize) -> usize {
    let percent = pool.text("spec.maxUnavailable").strip_suffix('%');
    let limit = match percent.and_then(|percent| percent.parse::<usize>().ok()) {
        Some(percent) => size.saturating_mul(percent) / 100,
        None => pool.number("spec.maxUnavailable").try_into().unwrap_or_default(),
    };
    limit.max(1)
}
