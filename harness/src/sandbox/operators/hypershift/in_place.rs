//! HyperShift's in-place upgrader: the same nodes, drained and rebooted onto the pool's new config.

use serde_json::{Value, json};

use super::{
    annotations::{
        CURRENT_CONFIG, MAX_UNAVAILABLE, RELEASE_VERSION, TARGET_CONFIG, UPGRADE_FAILURE,
        UPGRADE_PROGRESS,
    },
    cluster_api::machine::node_of,
    ignition,
};
use crate::sandbox::operators::{
    machine_config::{daemon, drain_controller},
    node_update::{self, annotate, state, updating},
};
use crate::sandbox::{
    Fault, error::Reconciled, json_ext::JsonExt, resources::Res, site::Site, store::SharedObject,
};

/// One pass over every MachineSet that is not on its target config.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    let due = |set: &Value| {
        !set.annotation(TARGET_CONFIG).is_empty()
            && set.annotation(TARGET_CONFIG) != set.annotation(CURRENT_CONFIG)
    };
    for set in hub.store.select(Res::MachineSet, due) {
        if let Some(guest) = hub.sibling(set.namespace()) {
            roll(hub, &guest, &set).await?;
        }
    }
    Ok(())
}

/// Whether a node is between the start of an update and the end of its uncordoning.
fn busy(node: &Value) -> bool {
    updating(node) || state(node, "desiredDrain") != state(node, "lastAppliedDrain")
}

/// Whether a node has finished its update to this config.
///
/// A node has no config annotations before its first update, so one that joins during a rollout is
/// updated too, although it booted the new config.
fn upgraded(node: &Value, target: &str) -> bool {
    !busy(node) && node_update::done(node) && state(node, "currentConfig") == target
}

/// Advances one MachineSet's nodes towards its target config.
async fn roll(hub: &Site, guest: &Site, set: &SharedObject) -> Reconciled {
    let target = set.annotation(TARGET_CONFIG);
    let release_of = |config: &str| {
        let token = format!("{}{}-{config}", ignition::TOKEN, set.name());
        let token = hub.store.get(Res::Secret, set.namespace(), &token);
        ignition::release(hub, &*token.filter(|token| !token["data"]["payload"].is_null())?)
    };
    let Some(release) = release_of(target) else { return Ok(()) };
    let machines = hub.store.select(Res::Machine, |machine| machine.owned_by(set));
    // Only Machines that have a Node count, so a pool with none is done at once.
    let pairs: Vec<_> =
        machines.iter().filter_map(|machine| Some((machine, node_of(hub, machine)?))).collect();
    let done: Vec<_> = pairs.iter().filter(|(_, node)| upgraded(node, target)).collect();
    let degraded = pairs.iter().find(|(_, node)| state(node, "state") == "Degraded");
    let report = match degraded {
        _ if done.len() == pairs.len() => {
            json!({CURRENT_CONFIG: target, UPGRADE_PROGRESS: null, UPGRADE_FAILURE: null})
        }
        Some((_, node)) => {
            let why =
                format!("Node {} in nodepool degraded: {}", node.name(), state(node, "reason"));
            json!({UPGRADE_PROGRESS: null, UPGRADE_FAILURE: why})
        }
        None => {
            let progress = format!(
                "Nodepool update in progress. Target Config version: {target}. Total Nodes: {}. Upgraded: {}",
                pairs.len(),
                done.len()
            );
            json!({UPGRADE_PROGRESS: progress, UPGRADE_FAILURE: null})
        }
    };
    hub.store.patch(Res::MachineSet, set, json!({"metadata": {"annotations": report}})).await?;
    // The real upgrader returns once it has seen the last node done, before it marks that Machine.
    if done.len() == pairs.len() || hub.fault() == Some(Fault::HostsStuckProvisioning) {
        return Ok(());
    }
    for (machine, _) in done {
        let version = json!({"metadata": {"annotations": {RELEASE_VERSION: release}}});
        hub.store.patch(Res::Machine, machine, version).await?;
    }
    // Unlike the Machine Config Operator, it does not count a node that is down for another reason.
    let limit = set.annotation(MAX_UNAVAILABLE).parse().unwrap_or(1_usize);
    let mut room = limit.saturating_sub(pairs.iter().filter(|(_, node)| busy(node)).count());
    for (_, node) in pairs.iter().filter(|(machine, _)| !machine.deleting()) {
        if busy(node) {
            // The target may have moved since this node was given its config.
            let own = release_of(state(node, "desiredConfig"));
            daemon::advance(guest, node, own.as_ref().unwrap_or(&release)).await?;
            drain_controller::reconcile(guest, node).await?;
        } else if room > 0 && degraded.is_none() && !upgraded(node, target) {
            room -= 1;
            annotate(guest, node, &[("desiredConfig", target)]).await?;
        }
    }
    Ok(())
}
