//! From a workload to its pods, and from a pod to its container or its node.

use std::sync::Arc;

use super::{
    context::DiagnosisCx,
    inspection::{Inspection, SharedBlame},
    nodes,
};
use crate::{
    journal::{Fields, Object, relations::pod_counts},
    model::{GroupKind, HumanDuration, Json, kinds},
};

/// The kinds that run pods.
pub static KINDS: [GroupKind; 3] = [kinds::DAEMON_SET, kinds::DEPLOYMENT, kinds::STATEFUL_SET];

/// How long a pod may take to start before it is a suspect.
const POD_START_TIMEOUT: HumanDuration = HumanDuration::minutes(5);

/// Whether a workload has a troubled pod or, where no pods are known, too few available. One that
/// is short only because a node is rebooting, or a pod is starting, is not troubled.
pub fn troubled<'a>(cx: DiagnosisCx<'a>, workload: &'a Object) -> bool {
    let [desired, _, available] = pod_counts(workload);
    let mut pods = cx.each(cx.here.selected_pods(workload)).peekable();
    if pods.peek().is_none() { available < desired } else { pods.any(|pod| pod_troubled(cx, pod)) }
}

/// Inspects a Deployment, DaemonSet or StatefulSet. Its suspects are its troubled pods.
pub fn workload<'a>(cx: DiagnosisCx<'a>, workload: &'a Object) -> Inspection {
    let [desired, updated, available] = pod_counts(workload);
    let mut says =
        format!("{available} of {desired} pods are available, and {updated} are up to date");
    if workload.condition("ReplicaFailure").is_true() {
        says += &format!("; {}", workload.condition("ReplicaFailure"));
    }
    Inspection::new(
        says,
        cx.suspects(cx.each(cx.here.selected_pods(workload)).filter(|pod| pod_troubled(cx, pod))),
    )
}

/// A pod's node, if that is down.
fn dead_node<'a>(cx: DiagnosisCx<'a>, pod: &Object) -> Option<&'a Arc<Object>> {
    cx.get(&kinds::NODE, "", pod.text("spec.nodeName")).filter(|node| nodes::down(cx, node))
}

/// The container that cannot start, or keeps ending.
pub fn crashing(pod: &Object) -> Option<&Json> {
    let mut containers = pod
        .items("status.initContainerStatuses")
        .iter()
        .chain(pod.items("status.containerStatuses"));
    containers.find(|container| {
        let restarting = container.number("restartCount") > 1
            && container.number("lastState.terminated.exitCode") != 0;
        let stuck = !matches!(
            container.text("state.waiting.reason"),
            "" | "ContainerCreating" | "PodInitializing"
        );
        !container.flag("ready")
            && (stuck || (restarting && *container.at("state.terminated.exitCode") != 0))
    })
}

/// Whether an unfinished pod is on a node that is down, is crashing, or is slow to become ready.
pub fn pod_troubled(cx: DiagnosisCx, pod: &Object) -> bool {
    let ready = pod.condition("Ready");
    let slow = !ready.is_true()
        && cx.lasted(ready.since().or(pod.time("metadata.creationTimestamp")), POD_START_TIMEOUT);
    let rebooting = cx
        .get(&kinds::NODE, "", pod.text("spec.nodeName"))
        .is_some_and(|node| !node.condition("Ready").is_true());
    !matches!(pod.text("status.phase"), "Succeeded" | "Failed")
        && (dead_node(cx, pod).is_some() || crashing(pod).is_some() || (slow && !rebooting))
}

/// Inspects a Pod. Its suspect is its node, if that is down.
pub fn pod<'a>(cx: DiagnosisCx<'a>, pod: &'a Object) -> Inspection {
    if let Some(node) = dead_node(cx, pod) {
        return Inspection::new(
            format!("is {} on {}, which is down", pod.text("status.phase"), node.name()),
            vec![cx.suspect(node)],
        );
    }
    let containers = pod.items("status.containerStatuses");
    let ready = format!(
        "{}/{} ready",
        containers.iter().filter(|container| container.flag("ready")).count(),
        containers.len()
    );
    let Some(container) = crashing(pod) else {
        let scheduled = pod.condition("PodScheduled");
        return Inspection::leaf(if scheduled.is_false() {
            scheduled.to_string()
        } else {
            format!("{ready}; {}", pod.condition("Ready"))
        });
    };
    let state = Some(container.text("state.waiting.reason"))
        .filter(|reason| !reason.is_empty())
        .unwrap_or("failing");
    let mut says = format!(
        "{ready}; container {} is {state} after {} restarts",
        container.text("name"),
        container.number("restartCount")
    );
    let words = ["lastState.terminated.message", "state.waiting.message"]
        .map(|path| container.text(path).trim());
    let logged = cx.here.crash_log(pod, container.text("name"));
    if !logged.is_empty() {
        says += &format!("; its log ends: {}", logged.join(" | "));
    } else if let Some(last) = words.iter().find_map(|words| words.lines().next_back()) {
        says += &format!(": {last}");
    }
    Inspection::leaf(says)
}

/// Inspects a PodDisruptionBudget. Its suspects are the troubled pods that use it up.
pub fn budget<'a>(cx: DiagnosisCx<'a>, budget: &'a Object) -> Inspection {
    let [allowed, healthy, needed] = ["disruptionsAllowed", "currentHealthy", "desiredHealthy"]
        .map(|key| budget.at("status").number(key));
    let says =
        format!("allows {allowed} disruptions: {healthy} pods are healthy, and it needs {needed}");
    Inspection {
        says,
        suspects: cx
            .suspects(cx.each(cx.here.selected_pods(budget)).filter(|pod| pod_troubled(cx, pod))),
        blame: SharedBlame::Always,
    }
}
