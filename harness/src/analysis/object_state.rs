//! What an object of any kind shows on the timeline, by the conventions of Kubernetes status.
//! Like a tone, this is for the eye: rules and diagnosis decide what is unhealthy.

use super::indicators::{Indicator, Tone};
use crate::{
    journal::{Fields, Object, relations::pod_counts},
    model::{Json, kinds},
};

/// The types of condition that a healthy object has as True.
const GOOD: [&str; 5] = ["Ready", "Available", "Healthy", "Established", "Synced"];
/// The endings of the types that it does not.
const BAD: [&str; 7] = ["Degraded", "Failed", "Failure", "Failing", "Stalled", "Error", "Denied"];

fn containers(pod: &Object) -> impl Iterator<Item = &Json> {
    let status = pod.at("status");
    status.items("initContainerStatuses").iter().chain(status.items("containerStatuses"))
}

/// Why a pod does not serve. Every pod is pending and then not ready, so those are only busy.
fn pod_trouble(pod: &Object) -> Option<Indicator<'_>> {
    let ready = pod.condition("Ready");
    let status = pod.at("status");
    let phase = status.text("phase");
    if ready.is_true() || phase == "Succeeded" {
        return None;
    }
    let stuck = containers(pod).map(|container| container.at("state.waiting")).find(|waiting| {
        !matches!(waiting.text("reason"), "" | "ContainerCreating" | "PodInitializing")
    });
    let scheduled = pod.condition("PodScheduled");
    let unready = |tone, label| Indicator {
        since: ready.since().or_else(|| pod.time("metadata.creationTimestamp")),
        ..Indicator::new(tone, label)
    };
    Some(match stuck {
        Some(waiting) => Indicator {
            says: waiting.text("message"),
            ..unready(Tone::Bad, waiting.text("reason"))
        },
        None if phase == "Failed" => {
            Indicator { says: status.text("message"), ..unready(Tone::Bad, phase) }
        }
        None if scheduled.is_false() => Indicator::of(Tone::Warning, "Unschedulable", scheduled),
        None => unready(Tone::Busy, if phase == "Running" { "NotReady" } else { "Pending" }),
    })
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
    const KINDS: &[crate::model::GroupKind] =
        &[kinds::DEPLOYMENT, kinds::DAEMON_SET, kinds::STATEFUL_SET];
    KINDS.contains(object.kind())
}

/// The states of an object that are not steady. Most objects have none, and that costs no
/// allocation.
pub fn unsteady(object: &Object) -> Vec<Indicator<'_>> {
    let mut states = Vec::new();
    if *object.kind() == kinds::POD {
        states.extend(pod_trouble(object));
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
