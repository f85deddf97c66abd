//! From a MachineConfigPool to its nodes, and from a node to what keeps it from draining.

use super::{
    budgets::budgets_blocking,
    context::DiagnosisCx,
    inspection::{Inspection, SharedBlame},
    mentions,
};
use crate::{
    journal::{
        Fields, Object,
        relations::{machine_config, node_impairment, pool_degradation, updating},
    },
    model::{HumanDuration, Tree},
};

/// How long a reboot or a drain may take before the node is a suspect.
const REBOOT_OR_DRAIN_TIMEOUT: HumanDuration = HumanDuration::minutes(20);

/// Whether the machine-config daemon has given up on a node.
fn degraded(node: &Object) -> bool {
    matches!(machine_config(node, "state"), "Degraded" | "Unreconcilable")
}

/// Whether a node is not ready, and not merely rebooting for its update.
pub fn down(cx: DiagnosisCx, node: &Object) -> bool {
    let ready = node.condition("Ready");
    !ready.is_true()
        && !ready.is_absent()
        && (!updating(node) || cx.lasted(ready.since(), REBOOT_OR_DRAIN_TIMEOUT))
}

/// Whether a node is down, degraded, short of disk or network, or has been cordoned for too long.
pub fn troubled(cx: DiagnosisCx, node: &Object) -> bool {
    let taint = node
        .items("spec.taints")
        .iter()
        .find(|taint| taint["key"] == "node.kubernetes.io/unschedulable");
    let cordoned = node.flag("spec.unschedulable")
        && cx.lasted(taint.and_then(|taint| taint.time("timeAdded")), REBOOT_OR_DRAIN_TIMEOUT);
    down(cx, node) || degraded(node) || node_impairment(node).is_some() || cordoned
}

/// Inspects a Node. While it is being drained, its suspects are the budgets that block that.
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
    says.extend(node_impairment(node).map(|condition| condition.to_string()));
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
    let suspects =
        if draining { cx.suspects(cx.each(budgets_blocking(cx.here, node))) } else { Vec::new() };
    Inspection { says: says.join("; "), suspects, blame: SharedBlame::Always }
}

/// Whether a MachineConfigPool is degraded, is paused with work to do, or has a troubled node.
pub fn pool_troubled<'a>(cx: DiagnosisCx<'a>, pool: &'a Object) -> bool {
    let pending = pool.flag("spec.paused") && pool.condition("Updated").is_false();
    pool_degradation(pool).is_some()
        || pending
        || cx.each(cx.here.config_pool_nodes(pool)).any(|node| troubled(cx, node))
}

/// Inspects a MachineConfigPool. Its suspects are its degraded, troubled or updating nodes.
pub fn pool<'a>(cx: DiagnosisCx<'a>, pool: &'a Object) -> Inspection {
    let counts = format!(
        "{} of {} nodes are updated",
        pool.number("status.updatedMachineCount"),
        pool.number("status.machineCount")
    );
    if pool.flag("spec.paused") {
        // Until a new config is rendered, the counts are of the old one.
        let pending = pool.condition("Updated").is_false();
        let state = if pending { &counts } else { "it has no new config yet" };
        return Inspection::leaf(format!("is paused; {state}"));
    }
    let node_degraded = pool.condition("NodeDegraded");
    let degradation = pool_degradation(pool);
    // These fail before any node is asked to do anything.
    let own_fault = degradation.is_some_and(|condition| {
        matches!(condition.kind(), "RenderDegraded" | "ImageBuildDegraded" | "BuildFailed")
    });
    let state = pool.conditions_at(&[("Updating", "True"), ("Updated", "True")]).next();
    let says = degradation.or(state).map_or(counts.clone(), |first| format!("{counts}; {first}"));
    let tests: [&dyn Fn(&Object) -> bool; 3] = [&degraded, &|node| troubled(cx, node), &updating];
    let candidates = tests.iter().map(|test| {
        cx.suspects(cx.each(cx.here.config_pool_nodes(pool)).filter(|node| test(node)))
    });
    let suspects = candidates.into_iter().find(|suspects| !suspects.is_empty() && !own_fault);
    let suspects =
        suspects.unwrap_or_else(|| mentions::unrecorded_nodes(cx, node_degraded.message()));
    Inspection { says, suspects, blame: SharedBlame::WithRootCause }
}
