//! From a MachineConfigPool to its nodes, and from a node to what keeps it from draining.

use super::{DiagnosisCx, Inspection, Share, mentions, workloads};
use crate::{
    journal::{
        Fields, Object,
        relations::{config_pool_nodes, machine_config, updating},
    },
    model::{HumanDuration, Tree},
};

/// How long a reboot or a drain may take before the node is a suspect.
const PATIENCE: HumanDuration = HumanDuration::minutes(20);

fn degraded(node: &Object) -> bool {
    matches!(machine_config(node, "state"), "Degraded" | "Unreconcilable")
}

/// Not ready, and not merely rebooting for its update.
pub fn down(cx: DiagnosisCx, node: &Object) -> bool {
    let ready = node.condition("Ready");
    !ready.is_true()
        && !ready.is_absent()
        && (!updating(node) || cx.lasted(ready.since(), PATIENCE))
}

pub fn troubled(cx: DiagnosisCx, node: &Object) -> bool {
    let taint = node
        .items("spec.taints")
        .iter()
        .find(|taint| taint["key"] == "node.kubernetes.io/unschedulable");
    let cordoned = node.flag("spec.unschedulable")
        && cx.lasted(taint.and_then(|taint| taint.time("timeAdded")), PATIENCE);
    down(cx, node) || degraded(node) || cordoned
}

pub fn node<'a>(cx: DiagnosisCx<'a>, node: &'a Object) -> Inspection {
    let ready = node.condition("Ready");
    let cordoned = node.flag("spec.unschedulable");
    let kubelet = node
        .at("status.nodeInfo.kubeletVersion")
        .as_str()
        .map(|version| format!("kubelet {version}"));
    let mut says: Vec<_> = std::iter::once(ready.to_string()).chain(kubelet).collect();
    if ready.is_true() {
        says[0] = if cordoned { "Ready but cordoned" } else { "Ready" }.into();
    }
    if degraded(node) {
        says.push(format!("{}: {}", machine_config(node, "state"), machine_config(node, "reason")));
    } else if updating(node) {
        says.push(format!(
            "{} on {}",
            machine_config(node, "state"),
            machine_config(node, "desiredConfig")
        ));
    }
    // A node that has finished its update is no longer being drained, even if it stays cordoned.
    let finished = !updating(node) && machine_config(node, "desiredDrain").starts_with("uncordon");
    let leaving = !node.annotation("cluster.x-k8s.io/machine").is_empty();
    let draining = cordoned && ready.is_true() && (!finished || leaving);
    let leads = cx.leads(workloads::budgets_blocking(cx.here, node).filter(|_| draining));
    Inspection { says: says.join("; "), leads, share: Share::Always }
}

pub fn pool_troubled(cx: DiagnosisCx, pool: &Object) -> bool {
    let pending = pool.flag("spec.paused") && pool.condition("Updated").is_false();
    pool.condition("Degraded").is_true()
        || pending
        || config_pool_nodes(cx.here, pool).any(|node| troubled(cx, node))
}

pub fn pool<'a>(cx: DiagnosisCx<'a>, pool: &'a Object) -> Inspection {
    let counts = format!(
        "{} of {} nodes are updated",
        pool.number("status.updatedMachineCount"),
        pool.number("status.machineCount")
    );
    if pool.flag("spec.paused") {
        return Inspection::leaf(format!("is paused; {counts}"));
    }
    let conditions =
        ["RenderDegraded", "NodeDegraded", "Updating", "Updated"].map(|kind| pool.condition(kind));
    let says = conditions
        .iter()
        .find(|condition| condition.is_true())
        .map_or(counts.clone(), |first| format!("{counts}; {first}"));
    let tests: [&dyn Fn(&Object) -> bool; 3] = [&degraded, &|node| troubled(cx, node), &updating];
    let suspects = tests
        .iter()
        .map(|test| cx.leads(config_pool_nodes(cx.here, pool).filter(|node| test(node))));
    let leads = suspects.into_iter().find(|leads| !leads.is_empty() && !conditions[0].is_true());
    let leads = leads.unwrap_or_else(|| mentions::unrecorded_nodes(cx, conditions[1].message()));
    Inspection { says, leads, share: Share::WithItsLeads }
}
