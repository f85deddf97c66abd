//! What one version of an object shows on the timeline.

use std::borrow::Cow;

use serde::Serialize;

use super::cluster::{config_pool, node_pool};
use crate::{
    journal::{
        Condition, Fields, Object,
        relations::{machine_config, updating},
    },
    model::{Json, Time, kinds},
};

/// From the calmest to the worst. A tone is no verdict: healthy upgrades pass through all four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Busy,
    Warning,
    Bad,
}

/// What a lane is of, in the order in which a cluster shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    Step,
    Findings,
    Gaps,
    Version,
    Probe,
    Pool,
    Node,
    Host,
    Operator,
}

/// One thing that is so of an object.
pub struct Sign<'a> {
    pub label: Cow<'a, str>,
    pub tone: Tone,
    pub says: &'a str,
    pub since: Option<Time>,
    pub condition: Option<Condition<'a>>,
}

impl<'a> Sign<'a> {
    pub fn new(tone: Tone, label: impl Into<Cow<'a, str>>) -> Self {
        Self { label: label.into(), tone, says: "", since: None, condition: None }
    }

    fn of(tone: Tone, label: impl Into<Cow<'a, str>>, condition: Condition<'a>) -> Self {
        Self {
            says: condition.message(),
            since: condition.since(),
            condition: Some(condition),
            ..Self::new(tone, label)
        }
    }
}

/// A condition's type, the status that shows, and how.
type Shown = (&'static str, &'static str, Tone, &'static str);

const UNAVAILABLE: Shown = ("Available", "False", Tone::Bad, "Unavailable");
const DEGRADED: Shown = ("Degraded", "True", Tone::Warning, "Degraded");

fn conditions<'a>(object: &'a Object, shown: &[Shown]) -> Vec<Sign<'a>> {
    let sign = |(kind, status, tone, label): &Shown| {
        let condition = object.condition(kind);
        (condition.status() == *status).then(|| Sign::of(*tone, *label, condition))
    };
    shown.iter().filter_map(sign).collect()
}

fn release<'a>(history: &'a [Json], progress: Condition<'a>) -> Option<Sign<'a>> {
    let (newest, earlier) = history.split_first()?;
    let version = newest.text("version");
    Some(match (newest["state"] == "Completed", earlier.is_empty()) {
        (true, _) => {
            Sign { since: newest.time("completionTime"), ..Sign::new(Tone::Plain, version) }
        }
        (_, first) => {
            let label = format!("{} {version}", if first { "Installing" } else { "Updating to" });
            Sign {
                says: progress.message(),
                since: newest.time("startedTime"),
                ..Sign::new(Tone::Busy, label)
            }
        }
    })
}

/// How a node is not simply in service.
pub fn node_trouble(node: &Object) -> Option<Sign<'_>> {
    let ready = node.condition("Ready");
    let config = |key| machine_config(node, key);
    let updating = updating(node);
    Some(match config("state") {
        state @ ("Degraded" | "Unreconcilable") => {
            Sign { says: config("reason"), ..Sign::new(Tone::Bad, state) }
        }
        _ if !ready.is_true() && updating => Sign::of(Tone::Busy, "Rebooting", ready),
        _ if !ready.is_true() => Sign::of(Tone::Bad, "NotReady", ready),
        _ if updating && config("desiredDrain") != config("lastAppliedDrain") => {
            Sign::new(Tone::Busy, "Draining")
        }
        _ if updating => Sign::new(Tone::Busy, "Updating"),
        _ if node.flag("spec.unschedulable") => Sign::new(Tone::Warning, "Cordoned"),
        _ => return None,
    })
}

/// `None` for a kind that has no lanes.
pub fn signs(object: &Object) -> Option<(Sort, Vec<Sign<'_>>)> {
    let kind = object.kind();
    let plain = |label| Some(Sign::new(Tone::Plain, label));
    let (sort, base, mut signs) = if *kind == kinds::NODE {
        let kubelet = object.text("status.nodeInfo.kubeletVersion");
        (Sort::Node, plain(Cow::from(kubelet)), Vec::from_iter(node_trouble(object)))
    } else if *kind == kinds::OPERATOR {
        let shown = [UNAVAILABLE, DEGRADED, ("Progressing", "True", Tone::Busy, "Progressing")];
        (Sort::Operator, plain(object.version_of("operator").into()), conditions(object, &shown))
    } else if *kind == kinds::CLUSTER_VERSION {
        let shown = [
            ("Failing", "True", Tone::Bad, "Failing"),
            ("ReleaseAccepted", "False", Tone::Warning, "Release not accepted"),
        ];
        (
            Sort::Version,
            release(object.items("status.history"), object.condition("Progressing")),
            conditions(object, &shown),
        )
    } else if *kind == kinds::HOSTED_CLUSTER {
        let progress = object.condition("ClusterVersionProgressing");
        (
            Sort::Version,
            release(object.items("status.version.history"), progress),
            conditions(object, &[UNAVAILABLE, DEGRADED]),
        )
    } else if *kind == kinds::CONFIG_POOL {
        let pool = config_pool(object);
        let mut signs = conditions(
            object,
            &[
                ("Degraded", "True", Tone::Bad, "Degraded"),
                ("Updating", "True", Tone::Busy, "Updating"),
            ],
        );
        signs.extend(pool.paused.then(|| Sign::new(Tone::Warning, "Paused")));
        (Sort::Pool, plain(format!("{}/{} updated", pool.updated, pool.machines).into()), signs)
    } else if *kind == kinds::NODE_POOL {
        let shown = [
            ("Ready", "False", Tone::Warning, "NotReady"),
            ("UpdatingVersion", "True", Tone::Busy, "Updating"),
            ("UpdatingConfig", "True", Tone::Busy, "Updating config"),
        ];
        let version = object.text("status.version");
        let size = node_pool(object).machines;
        (Sort::Pool, plain(format!("{version} × {size}").into()), conditions(object, &shown))
    } else if *kind == kinds::HOST {
        let state = object.text("status.provisioning.state");
        let error = object.text("status.errorType");
        let failure =
            Sign { says: object.text("status.errorMessage"), ..Sign::new(Tone::Bad, error) };
        let tone = if state.ends_with("ing") { Tone::Busy } else { Tone::Plain };
        (
            Sort::Host,
            Some(Sign::new(tone, state)),
            Vec::from_iter((!error.is_empty()).then_some(failure)),
        )
    } else {
        return None;
    };
    signs.extend(object.deleting().then(|| Sign::new(Tone::Busy, "Deleting")));
    signs.extend(base.filter(|sign| !sign.label.is_empty()));
    Some((sort, signs))
}
