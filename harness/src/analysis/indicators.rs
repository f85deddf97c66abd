//! What one version of an object shows on the timeline.

use std::borrow::Cow;

use serde::Serialize;

use super::cluster::{config_pool, node_pool};
use crate::{
    journal::{
        Condition, Fields, Object, hypershift,
        relations::{machine_config, node_impairment, updating},
    },
    model::{GroupKind, Json, Time, kinds},
};

/// How alarming a state looks, from the calmest to the worst. It is no verdict: healthy upgrades
/// pass through all four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Busy,
    Warning,
    Bad,
}

/// What a lane is about, in the order in which a cluster shows its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LaneKind {
    Step,
    Findings,
    Gaps,
    Version,
    /// An object on a finding's chain, of a kind that is none of these.
    Chain,
    /// An object of the suite's own, of such a kind.
    Suite,
    Probe,
    Alert,
    Pool,
    Node,
    Host,
    Operator,
}

/// The work that an indicator shows, where other tools have their own name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// A cluster is moving to another release.
    Upgrade,
    Drain,
    Reboot,
}

/// One state that an object is in, such as its version, or being degraded.
pub struct Indicator<'a> {
    pub label: Cow<'a, str>,
    pub tone: Tone,
    pub says: &'a str,
    pub since: Option<Time>,
    pub condition: Option<Condition<'a>>,
    pub activity: Option<Activity>,
}

impl<'a> Indicator<'a> {
    pub fn new(tone: Tone, label: impl Into<Cow<'a, str>>) -> Self {
        Self { label: label.into(), tone, says: "", since: None, condition: None, activity: None }
    }

    pub(super) fn of(tone: Tone, label: impl Into<Cow<'a, str>>, condition: Condition<'a>) -> Self {
        Self {
            says: condition.message(),
            since: condition.since(),
            condition: Some(condition),
            ..Self::new(tone, label)
        }
    }
}

/// A status of a condition that is worth showing, and how it is shown.
struct ShownCondition {
    kind: &'static str,
    status: &'static str,
    tone: Tone,
    label: &'static str,
}

const fn show(
    kind: &'static str,
    status: &'static str,
    tone: Tone,
    label: &'static str,
) -> ShownCondition {
    ShownCondition { kind, status, tone, label }
}

/// How an operator or a hosted cluster that is not available is shown.
const UNAVAILABLE: ShownCondition = show("Available", "False", Tone::Bad, "Unavailable");
/// How one that is degraded is shown.
const DEGRADED: ShownCondition = show("Degraded", "True", Tone::Warning, "Degraded");

/// An indicator for each of these conditions that the object has.
fn conditions<'a>(object: &'a Object, shown: &[ShownCondition]) -> Vec<Indicator<'a>> {
    let indicator = |shown: &ShownCondition| {
        let condition = object.condition(shown.kind);
        (condition.status() == shown.status)
            .then(|| Indicator::of(shown.tone, shown.label, condition))
    };
    shown.iter().filter_map(indicator).collect()
}

/// The release that a history's newest entry has reached, or is on its way to.
fn release<'a>(history: &'a [Json], progress: Condition<'a>) -> Option<Indicator<'a>> {
    let (newest, earlier) = history.split_first()?;
    let version = newest.text("version");
    if newest["state"] == "Completed" {
        return Some(Indicator {
            since: newest.time("completionTime"),
            ..Indicator::new(Tone::Plain, version)
        });
    }
    let installing = earlier.is_empty();
    let label = format!("{} {version}", if installing { "Installing" } else { "Updating to" });
    Some(Indicator {
        says: progress.message(),
        since: newest.time("startedTime"),
        activity: (!installing).then_some(Activity::Upgrade),
        ..Indicator::new(Tone::Busy, label)
    })
}

/// The state of a node that is not simply in service.
pub fn node_state(node: &Object) -> Option<Indicator<'_>> {
    let ready = node.condition("Ready");
    let config = |key| machine_config(node, key);
    let updating = updating(node);
    // The same annotation asks for the node to be uncordoned.
    let asked = config("desiredDrain");
    let draining = asked.starts_with("drain-") && asked != config("lastAppliedDrain");
    Some(match config("state") {
        state @ ("Degraded" | "Unreconcilable") => {
            Indicator { says: config("reason"), ..Indicator::new(Tone::Bad, state) }
        }
        _ if !ready.is_true() && updating => Indicator {
            activity: Some(Activity::Reboot),
            ..Indicator::of(Tone::Busy, "Rebooting", ready)
        },
        _ if !ready.is_true() => Indicator::of(Tone::Bad, "NotReady", ready),
        _ if updating && draining => {
            Indicator { activity: Some(Activity::Drain), ..Indicator::new(Tone::Busy, "Draining") }
        }
        _ if updating => Indicator::new(Tone::Busy, "Updating"),
        _ if node.flag("spec.unschedulable") => Indicator::new(Tone::Warning, "Cordoned"),
        _ => return node_impairment(node).map(|one| Indicator::of(Tone::Warning, one.kind(), one)),
    })
}

/// Whether every object of this kind has a lane.
pub fn has_lanes(kind: &GroupKind) -> bool {
    use kinds::*;
    const KINDS: &[GroupKind] =
        &[NODE, OPERATOR, CLUSTER_VERSION, HOSTED_CLUSTER, CONFIG_POOL, NODE_POOL, HOST, ALERT];
    KINDS.contains(kind)
}

/// An object's kind of lane, and the states that it is in. It is `None` for a kind that has no
/// lanes.
pub fn indicators(object: &Object) -> Option<(LaneKind, Vec<Indicator<'_>>)> {
    let kind = object.kind();
    let plain = |label| Some(Indicator::new(Tone::Plain, label));
    let (lane, base, mut indicators) = if *kind == kinds::NODE {
        let kubelet = object.text("status.nodeInfo.kubeletVersion");
        (LaneKind::Node, plain(Cow::from(kubelet)), Vec::from_iter(node_state(object)))
    } else if *kind == kinds::OPERATOR {
        let shown = [UNAVAILABLE, DEGRADED, show("Progressing", "True", Tone::Busy, "Progressing")];
        (
            LaneKind::Operator,
            plain(object.version_of("operator").into()),
            conditions(object, &shown),
        )
    } else if *kind == kinds::CLUSTER_VERSION {
        let shown = [
            show("Failing", "True", Tone::Bad, "Failing"),
            show("ReleaseAccepted", "False", Tone::Warning, "Release not accepted"),
        ];
        (
            LaneKind::Version,
            release(object.items("status.history"), object.condition("Progressing")),
            conditions(object, &shown),
        )
    } else if *kind == kinds::HOSTED_CLUSTER {
        let progress = object.condition("ClusterVersionProgressing");
        (
            LaneKind::Version,
            release(object.items("status.version.history"), progress),
            conditions(object, &[UNAVAILABLE, DEGRADED]),
        )
    } else if *kind == kinds::CONFIG_POOL {
        let pool = config_pool(object);
        let mut indicators = conditions(
            object,
            &[
                show("Degraded", "True", Tone::Bad, "Degraded"),
                show("ImageBuildDegraded", "True", Tone::Bad, "Build failed"),
                show("Updating", "True", Tone::Busy, "Updating"),
            ],
        );
        indicators.extend(pool.paused.then(|| Indicator::new(Tone::Warning, "Paused")));
        (
            LaneKind::Pool,
            plain(format!("{}/{} updated", pool.updated, pool.machines).into()),
            indicators,
        )
    } else if *kind == kinds::NODE_POOL {
        let shown = [
            show("Ready", "False", Tone::Warning, "NotReady"),
            show("UpdatingVersion", "True", Tone::Busy, "Updating"),
            show("UpdatingConfig", "True", Tone::Busy, "Updating config"),
        ];
        let version = object.text("status.version");
        let size = node_pool(object).machines;
        let failure = hypershift::pool_failure(object);
        let failure = failure.map(|condition| Indicator::of(Tone::Bad, "Stopped", condition));
        let indicators = failure.into_iter().chain(conditions(object, &shown)).collect();
        (LaneKind::Pool, plain(format!("{version} × {size}").into()), indicators)
    } else if *kind == kinds::HOST {
        let state = object.text("status.provisioning.state");
        let error = object.text("status.errorType");
        let failure = Indicator {
            says: object.text("status.errorMessage"),
            ..Indicator::new(Tone::Bad, error)
        };
        let tone = if state.ends_with("ing") { Tone::Busy } else { Tone::Plain };
        (
            LaneKind::Host,
            Some(Indicator::new(tone, state)),
            Vec::from_iter((!error.is_empty()).then_some(failure)),
        )
    } else if *kind == kinds::ALERT {
        let (tone, label) = match (object.text("state"), object.text("labels.severity")) {
            ("pending", _) => (Tone::Plain, "Pending"),
            (_, "critical") => (Tone::Bad, "Firing"),
            (_, "info" | "none") => (Tone::Plain, "Firing"),
            _ => (Tone::Warning, "Firing"),
        };
        let (says, since) = (object.text("summary"), object.time("activeAt"));
        (
            LaneKind::Alert,
            Some(Indicator { says, since, ..Indicator::new(tone, label) }),
            Vec::new(),
        )
    } else {
        return None;
    };
    indicators.extend(object.deleting().then(|| Indicator::new(Tone::Busy, "Deleting")));
    indicators.extend(base.filter(|indicator| !indicator.label.is_empty()));
    Some((lane, indicators))
}
