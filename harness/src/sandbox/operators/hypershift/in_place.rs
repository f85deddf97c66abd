//! HyperShift's in-place upgrader: the same nodes, drained and rebooted onto the pool's new config.

use serde_json::{Value, json};

use super::{
    annotations::{CURRENT_CONFIG, MAX_UNAVAILABLE, TARGET_CONFIG},
    machine::node_of,
};
use crate::sandbox::operators::node_update::{self, annotate, state, unavailable, updating};
use crate::sandbox::{
    Fault,
    error::Reconciled,
    json_ext::{JsonExt, portion},
    resources::Res,
    site::Site,
    store::SharedObject,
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

/// The config that a node runs.
///
/// A node has no config annotations before its first update; its Machine says what it booted.
fn running<'a>(machine: &'a Value, node: &'a Value) -> &'a str {
    Some(state(node, "currentConfig"))
        .filter(|config| !config.is_empty())
        .unwrap_or(machine.annotation(CURRENT_CONFIG))
}

/// Advances one MachineSet's nodes towards its target config.
async fn roll(hub: &Site, guest: &Site, set: &SharedObject) -> Reconciled {
    let target = set.annotation(TARGET_CONFIG);
    let Ok(release) = set.str("/spec/template/spec/version").parse() else { return Ok(()) };
    let machines = hub.store.select(Res::Machine, |machine| machine.owned_by(set));
    let pairs: Vec<_> =
        machines.iter().filter_map(|machine| Some((machine, node_of(hub, machine)?))).collect();
    // Only Machines that have a Node count, so a pool with none is done at once.
    if pairs.iter().all(|(machine, node)| running(machine, node) == target) {
        return hub
            .store
            .patch(
                Res::MachineSet,
                set,
                json!({"metadata": {"annotations": {CURRENT_CONFIG: target}}}),
            )
            .await
            .map(drop);
    }
    if hub.fault() == Some(Fault::HostsStuckProvisioning)
        || !guest.after(format_args!("roll/{}/{target}", set.name()), 150..400)
    {
        return Ok(());
    }
    let limit = serde_json::from_str(set.annotation(MAX_UNAVAILABLE)).unwrap_or_default();
    let limit = portion(&limit, pairs.len(), false).unwrap_or(1).max(1);
    let mut room =
        limit.saturating_sub(pairs.iter().filter(|(_, node)| unavailable(guest, node)).count());
    for (machine, node) in pairs.iter().filter(|(machine, _)| !machine.deleting()) {
        if updating(node) {
            node_update::advance(guest, node, &release).await?;
        } else if room > 0 && running(machine, node) != target && !unavailable(guest, node) {
            room -= 1;
            annotate(
                guest,
                node,
                &[
                    ("currentConfig", running(machine, node)),
                    ("desiredConfig", target),
                    ("state", "Done"),
                ],
            )
            .await?;
        }
    }
    Ok(())
}
