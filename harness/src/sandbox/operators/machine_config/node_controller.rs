//! The node controller: chooses which nodes update next, and writes each pool's status.

use futures::future::join_all;
use serde_json::{Value, json};

use super::handed_over;
use crate::sandbox::{
    error::Reconciled,
    fault::Lag,
    json_ext::{JsonExt, Status, portion},
    operators::{
        config_pool::{finished, lag, members, target, updated},
        node_update::{annotate, degraded, done, in_service, state, updating},
    },
    resources::Res,
    site::Site,
    store::SharedObject,
    unmodelled::Model,
};

/// The key of the taint that steers pods away from nodes whose update is still to come.
const UPDATE_IN_PROGRESS: &str = "UpdateInProgress";

/// One pass over every MachineConfigPool that has a config.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    if handed_over(site, Model::MachineConfigNode) {
        return Ok(());
    }
    // The real controller lets changes gather, so a pool with a new config still reads Updated.
    let noticed = |pool: &Value| {
        !target(pool).is_empty() && site.after(format_args!("roll/{}", target(pool)), 100..300)
    };
    let pools = site.store.select(Res::MachineConfigPool, noticed);
    let pools = pools.iter().map(|pool| async move {
        if pool["spec"]["paused"] != true {
            roll(site, pool).await?;
        }
        report(site, pool).await
    });
    join_all(pools).await.into_iter().collect()
}

/// Whether a node's daemon has given up on an update.
fn failing(node: &Value) -> bool {
    updating(node) && degraded(node)
}

/// Whether a node is out of service, or may be at any moment. A failing one stays as it is.
fn unavailable(node: &Value) -> bool {
    !in_service(node) || !(done(node) || failing(node))
}

/// Starts on as many nodes as the pool allows.
async fn roll(site: &Site, pool: &Value) -> Reconciled {
    let nodes = members(site, pool);
    let waiting = |node: &Value| ![target(pool), ""].contains(&state(node, "desiredConfig"));
    let marks = nodes.iter().map(|node| mark(site, node, waiting(node)));
    join_all(marks).await.into_iter().collect::<Reconciled>()?;
    let limit = portion(&pool["spec"]["maxUnavailable"], nodes.len(), false).unwrap_or(1).max(1);
    // A node that is both unavailable and failing counts twice, as it does in the real controller.
    let taken = nodes.iter().filter(|node| unavailable(node)).count()
        + nodes.iter().filter(|node| !waiting(node) && failing(node)).count();
    let candidates = nodes.iter().filter(|node| waiting(node) && in_service(node));
    for node in candidates.take(limit.saturating_sub(taken)) {
        annotate(site, node, &[("desiredConfig", target(pool))]).await?;
    }
    Ok(())
}

/// Tells a node the control plane's topology, and taints it for as long as it waits for its turn.
async fn mark(site: &Site, node: &SharedObject, waiting: bool) -> Reconciled {
    annotate(site, node, &[("controlPlaneTopology", site.settings().topology())]).await?;
    let (ours, mut taints): (Vec<_>, Vec<_>) = (node.all("/spec/taints").iter().cloned())
        .partition(|taint| taint["key"] == UPDATE_IN_PROGRESS);
    if ours.is_empty() != waiting {
        return Ok(());
    }
    taints
        .extend(waiting.then(|| json!({"key": UPDATE_IN_PROGRESS, "effect": "PreferNoSchedule"})));
    // The patch replaces the whole list, which Kubernetes' own node controller edits too.
    let unchanged = json!({"resourceVersion": node["metadata"]["resourceVersion"]});
    let patch = json!({"metadata": unchanged, "spec": {"taints": taints}});
    site.store.patch(Res::Node, node, patch).await.map(drop)
}

/// Writes a pool's status.
async fn report(site: &Site, pool: &SharedObject) -> Reconciled {
    let nodes = members(site, pool);
    let target = target(pool);
    let count = |test: &dyn Fn(&Value) -> bool| nodes.iter().filter(|node| test(node)).count();
    let ready = count(&|node| finished(pool, node));
    let complete = ready == nodes.len();
    if complete && lag(site, pool) == Some(Lag::OneWrite) {
        return Ok(());
    }
    let mut status = Status::of(pool);
    status.fields["observedGeneration"] = pool.generation().into();
    status.fields["machineCount"] = nodes.len().into();
    status.fields["updatedMachineCount"] = count(&|node| updated(pool, node)).into();
    status.fields["readyMachineCount"] = ready.into();
    status.fields["unavailableMachineCount"] = count(&unavailable).into();
    status.fields["degradedMachineCount"] = count(&degraded).into();
    let paused = pool["spec"]["paused"] == true;
    if complete {
        status.fields["configuration"] = json!({"name": target});
        let message = format!("All nodes are updated with MachineConfig {target}");
        status.set("Updated", true, "", &message);
        status.set("Updating", false, "", "");
    } else {
        let message =
            if paused { "Pool is paused; will not update to" } else { "All nodes are updating to" };
        status.set("Updated", false, "", "");
        status.set("Updating", !paused, "", &format!("{message} MachineConfig {target}"));
    }
    report_degraded(&mut status, &nodes);
    site.store.set_status(Res::MachineConfigPool, pool, status.fields).await.map(drop)
}

/// Sets `NodeDegraded` and `Degraded`, which both quote the nodes.
fn report_degraded(status: &mut Status, nodes: &[SharedObject]) {
    let degraded: Vec<_> = nodes.iter().filter(|node| degraded(node)).collect();
    let explained = degraded.iter().filter(|node| !state(node, "reason").is_empty());
    let reports: Vec<_> = explained
        .map(|node| format!("Node {} is reporting: {:?}", node.name(), state(node, "reason")))
        .collect();
    let message = reports.join(", ");
    let reason = match degraded.len() {
        0 => String::new(),
        count => format!("{count} nodes are reporting degraded status on sync"),
    };
    status.set("NodeDegraded", !degraded.is_empty(), &reason, &message);
    status.set("Degraded", !degraded.is_empty(), "", &message);
}
