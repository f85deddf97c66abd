//! From a workload to its pods, and from a pod to its container or its node.

use std::sync::Arc;

use super::{DiagnosisCx, Inspection, Share, nodes};
use crate::{
    journal::{
        Cluster, Fields, Object,
        relations::{evictable, pod_counts, selects},
    },
    model::{GroupKind, HumanDuration, Json, kinds},
};

pub static KINDS: [GroupKind; 3] = [kinds::DAEMON_SET, kinds::DEPLOYMENT, kinds::STATEFUL_SET];

/// How long a pod may take to start before it is a suspect.
const STARTING: HumanDuration = HumanDuration::minutes(5);

fn pods<'a>(cluster: &'a Cluster, owner: &'a Object) -> impl Iterator<Item = &'a Arc<Object>> {
    cluster
        .list_in(&kinds::POD, owner.namespace())
        .filter(|pod| selects(owner, "spec.selector", pod))
}

/// One that is short of a pod only because a node is rebooting, or a pod is starting, is not.
pub fn troubled(cx: DiagnosisCx, workload: &Object) -> bool {
    let [desired, _, available] = pod_counts(workload);
    let mut pods = pods(cx.here, workload).peekable();
    if pods.peek().is_none() { available < desired } else { pods.any(|pod| pod_troubled(cx, pod)) }
}

pub fn workload<'a>(cx: DiagnosisCx<'a>, workload: &'a Object) -> Inspection {
    let [desired, updated, available] = pod_counts(workload);
    let mut says =
        format!("{available} of {desired} pods are available, and {updated} are up to date");
    if workload.condition("ReplicaFailure").is_true() {
        says += &format!("; {}", workload.condition("ReplicaFailure"));
    }
    Inspection::new(says, cx.leads(pods(cx.here, workload).filter(|pod| pod_troubled(cx, pod))))
}

fn dead_node<'a>(cx: DiagnosisCx<'a>, pod: &Object) -> Option<&'a Arc<Object>> {
    cx.here.get(&kinds::NODE, "", pod.text("spec.nodeName")).filter(|node| nodes::down(cx, node))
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

pub fn pod_troubled(cx: DiagnosisCx, pod: &Object) -> bool {
    let ready = pod.condition("Ready");
    let slow = !ready.is_true()
        && cx.lasted(ready.since().or(pod.time("metadata.creationTimestamp")), STARTING);
    let rebooting = cx
        .here
        .get(&kinds::NODE, "", pod.text("spec.nodeName"))
        .is_some_and(|node| !node.condition("Ready").is_true());
    !matches!(pod.text("status.phase"), "Succeeded" | "Failed")
        && (dead_node(cx, pod).is_some() || crashing(pod).is_some() || (slow && !rebooting))
}

pub fn pod<'a>(cx: DiagnosisCx<'a>, pod: &'a Object) -> Inspection {
    if let Some(node) = dead_node(cx, pod) {
        return Inspection::new(
            format!("is {} on {}, which is down", pod.text("status.phase"), node.name()),
            vec![cx.lead(node)],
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

/// The budgets that keep a node's pods from being evicted.
pub fn budgets_blocking<'a>(
    cluster: &'a Cluster,
    node: &'a Object,
) -> impl Iterator<Item = &'a Arc<Object>> {
    let evicted = |pod: &&Arc<Object>| {
        pod.text("spec.nodeName") == node.name()
            && matches!(pod.text("status.phase"), "Running" | "Unknown")
            && !pod.deleting()
            && evictable(pod)
    };
    let closed = cluster
        .list(&kinds::BUDGET)
        .filter(|budget| budget.number("status.disruptionsAllowed") == 0);
    closed.filter(move |budget| pods(cluster, budget).any(|pod| evicted(&pod)))
}

pub fn budget<'a>(cx: DiagnosisCx<'a>, budget: &'a Object) -> Inspection {
    let [allowed, healthy, needed] = ["disruptionsAllowed", "currentHealthy", "desiredHealthy"]
        .map(|key| budget.at("status").number(key));
    let says =
        format!("allows {allowed} disruptions: {healthy} pods are healthy, and it needs {needed}");
    Inspection {
        says,
        leads: cx.leads(pods(cx.here, budget).filter(|pod| pod_troubled(cx, pod))),
        share: Share::Always,
    }
}
