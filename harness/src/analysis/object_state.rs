//! What an object of any kind shows on the timeline, by the conventions of Kubernetes status.
//! Like a tone, this is for the eye: rules and diagnosis decide what is unhealthy.

use super::indicators::{Indicator, Tone};
use crate::{
    journal::{Fields, Object, relations::pod_counts},
    model::{GroupKind, Json, Time, kinds},
};

/// The types of condition that a healthy object has as True.
const GOOD: [&str; 5] = ["Ready", "Available", "Healthy", "Established", "Synced"];
/// The endings of the types that it does not.
const BAD: [&str; 7] = ["Degraded", "Failed", "Failure", "Failing", "Stalled", "Error", "Denied"];

fn containers(pod: &Object) -> impl Iterator<Item = &Json> {
    let status = pod.at("status");
    status.items("initContainerStatuses").iter().chain(status.items("containerStatuses"))
}

/// When a pod stopped serving, or else when it was created.
fn unready_since(pod: &Object) -> Option<Time> {
    pod.condition("Ready").since().or_else(|| pod.time("metadata.creationTimestamp"))
}

/// What keeps a pod from running. Most of a journal is pods, so a running one costs few lookups.
fn pod_trouble(pod: &Object) -> Option<Indicator<'_>> {
    let status = pod.at("status");
    let bad = |label, says| Indicator {
        says,
        since: unready_since(pod),
        ..Indicator::new(Tone::Bad, label)
    };
    let stuck = |list| {
        let mut waits = status.items(list).iter().map(|container| container.at("state.waiting"));
        let waiting = waits.find(|waiting| {
            !matches!(waiting.text("reason"), "" | "ContainerCreating" | "PodInitializing")
        })?;
        Some(bad(waiting.text("reason"), waiting.text("message")))
    };
    match status.text("phase") {
        "Running" => stuck("containerStatuses"),
        "Failed" => Some(bad("Failed", status.text("message"))),
        _ => match pod.condition("PodScheduled") {
            unplaced if unplaced.is_false() => {
                Some(Indicator::of(Tone::Warning, "Unschedulable", unplaced))
            }
            _ => stuck("initContainerStatuses").or_else(|| stuck("containerStatuses")),
        },
    }
}

/// Every pod is pending and then not ready, so these are not trouble in themselves.
fn pod_starting(pod: &Object) -> Option<Indicator<'_>> {
    let label = match pod.text("status.phase") {
        _ if pod.condition("Ready").is_true() => return None,
        "Succeeded" => return None,
        "Running" => "NotReady",
        _ => "Pending",
    };
    Some(Indicator { since: unready_since(pod), ..Indicator::new(Tone::Busy, label) })
}

/// How a condition is shown, if it tells of trouble.
fn condition_trouble<'a>(object: &'a Object, condition: &'a Json) -> Option<Indicator<'a>> {
    let kind = condition.text("type");
    let (tone, label) = match (kind, condition.text("status")) {
        ("Available", "False") => (Tone::Bad, "Unavailable".into()),
        ("Progressing", "False") if condition["reason"] == "ProgressDeadlineExceeded" => {
            (Tone::Bad, "ProgressDeadlineExceeded".into())
        }
        ("DisruptionAllowed", "False") => (Tone::Warning, "No disruption allowed".into()),
        (_, "False") if GOOD.contains(&kind) => (Tone::Bad, format!("Not{kind}")),
        (_, "True") if BAD.iter().any(|ending| kind.ends_with(ending)) => (Tone::Bad, kind.into()),
        _ => return None,
    };
    Some(Indicator::of(tone, label, object.condition(kind)))
}

fn is_workload(object: &Object) -> bool {
    const KINDS: &[GroupKind] = &[kinds::DEPLOYMENT, kinds::DAEMON_SET, kinds::STATEFUL_SET];
    KINDS.contains(object.kind())
}

/// Whether any of its states is worse than busy.
pub fn is_in_trouble(object: &Object) -> bool {
    if *object.kind() == kinds::POD {
        pod_trouble(object).is_some()
    } else {
        unsteady(object).iter().any(|state| state.tone > Tone::Busy)
    }
}

/// The states of an object that are not steady.
pub fn unsteady(object: &Object) -> Vec<Indicator<'_>> {
    let mut states = Vec::new();
    if *object.kind() == kinds::POD {
        states.extend(pod_trouble(object).or_else(|| pod_starting(object)));
    } else {
        let conditions = object.items("status.conditions").iter();
        states.extend(conditions.filter_map(|condition| condition_trouble(object, condition)));
        let phase = object.text("status.phase");
        let tone = match phase {
            "Failed" | "Error" | "Lost" => Some(Tone::Bad),
            "Pending" => Some(Tone::Warning),
            _ => None,
        };
        let says = || object.text("status.message");
        states.extend(tone.map(|tone| Indicator { says: says(), ..Indicator::new(tone, phase) }));
    }
    if is_workload(object) {
        match pod_counts(object) {
            [wanted, updated, _] if updated < wanted => {
                states.push(Indicator::new(Tone::Busy, "Rolling out"))
            }
            [wanted, _, available] if available < wanted => {
                states.push(Indicator::new(Tone::Warning, "Pods unavailable"))
            }
            _ => {}
        }
    }
    if object.deleting() {
        let since = object.time("metadata.deletionTimestamp");
        states.push(Indicator { since, ..Indicator::new(Tone::Busy, "Deleting") });
    }
    states
}

/// What an object shows beneath those, so that its lane also tells when it was changed.
pub fn steady(object: &Object) -> Indicator<'_> {
    let mut parts = Vec::new();
    let phase = object.text("status.phase");
    if is_workload(object) {
        let [wanted, _, available] = pod_counts(object);
        parts.push(format!("{available}/{wanted} available"));
    } else if !matches!(phase, "" | "Pending" | "Failed" | "Error" | "Lost") {
        parts.push(phase.to_owned());
    } else {
        let mut good = GOOD.into_iter().chain(["Complete"]);
        parts.extend(good.find(|kind| object.condition(kind).is_true()).map(str::to_owned));
    }
    match containers(object).map(|container| container.number("restartCount")).max() {
        None | Some(0) => {}
        Some(1) => parts.push("1 restart".into()),
        Some(restarts) => parts.push(format!("{restarts} restarts")),
    }
    if object.generation() > 1 {
        parts.push(format!("generation {}", object.generation()));
    }
    Indicator::new(Tone::Plain, parts.join(", "))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn waiting(reason: &str) -> Value {
        json!([{"state": {"waiting": {"reason": reason}}, "restartCount": 2}])
    }

    fn condition(kind: &str, status: &str) -> Value {
        json!([{"type": kind, "status": status}])
    }

    #[rstest]
    #[case("Pod", json!({"phase": "Running", "conditions": condition("Ready", "True")}), "Running", false)]
    #[case("Pod", json!({"phase": "Succeeded", "conditions": condition("Ready", "False")}), "Succeeded", false)]
    #[case("Pod", json!({"phase": "Pending", "containerStatuses": waiting("ContainerCreating")}), "Pending|2 restarts", false)]
    #[case("Pod", json!({"phase": "Pending", "initContainerStatuses": waiting("ErrImagePull")}), "ErrImagePull|2 restarts", true)]
    #[case("Pod", json!({"phase": "Pending", "conditions": condition("PodScheduled", "False")}), "Unschedulable|", true)]
    #[case("PersistentVolumeClaim", json!({"phase": "Pending"}), "Pending|", true)]
    #[case("ReplicaSet", json!({"conditions": condition("ReplicaFailure", "True")}), "ReplicaFailure|", true)]
    #[case("Widget", json!({"conditions": condition("Ready", "False")}), "NotReady|", true)]
    #[case("Widget", json!({"conditions": condition("Ready", "True")}), "Ready", false)]
    #[case("Widget", json!({"conditions": "nonsense", "phase": 7}), "", false)]
    fn any_kind_is_shown_by_the_conventions(
        #[case] kind: &str,
        #[case] status: Value,
        #[case] labels: &str,
        #[case] troubled: bool,
    ) {
        let json =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "status": status});
        let object = Object::new(json).unwrap();
        let states = unsteady(&object).into_iter().chain([steady(&object)]);
        assert_eq!(states.map(|state| state.label).collect::<Vec<_>>().join("|"), labels);
        assert_eq!(is_in_trouble(&object), troubled);
    }
}
