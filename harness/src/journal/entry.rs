//! The lines of a journal. docs/reference/formats.md is the reference; add to these, never change them.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Backend, Intent, Memory, Missing, Object, Outage, PreflightCheck, Readiness, StepId};
use crate::{
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Release, Revision, Role, Time},
    rules::RuleName,
};

/// One line of a journal after its header: an event and its time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The time of receipt. It never goes back.
    pub at: Time,
    #[serde(flatten)]
    pub event: Event,
}

/// Something that was observed or done during a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    /// A cluster joins the run. A hosted one names its HostedCluster.
    Cluster { cluster: ClusterName, role: Role, hosted_by: Option<ObjectRef> },
    /// What tells the cluster from another at the same address.
    Identity { cluster: ClusterName, id: String },
    /// A hosted cluster is being deleted, and is no longer judged.
    Left { cluster: ClusterName },
    /// The cluster's clock is this far ahead of the journal's.
    Clock { cluster: ClusterName, ahead_seconds: i32 },
    /// The version that the API server reports.
    Server { cluster: ClusterName, version: String },
    /// A command is upgrading a cluster of plain Kubernetes to this version, or has ceased to.
    Upgrading { cluster: ClusterName, to: Option<String> },
    /// The journal's access to a kind is known, or has changed.
    Kind {
        cluster: ClusterName,
        #[serde(deserialize_with = "recorded_kind")]
        kind: KindRef,
        access: Access,
    },
    /// An object was added, changed or deleted.
    Object { cluster: ClusterName, change: Change, object: Arc<Object> },
    /// A line of a log that some rule's pattern matches.
    Log {
        cluster: ClusterName,
        source: String,
        line: String,
        /// By its node's clock.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        written: Option<Time>,
    },
    /// A log has been read, whether or not any line of it was wanted.
    LogRead { cluster: ClusterName, source: String },
    /// The end of the log of a pod's container that crashed.
    #[serde(rename = "lastWords")]
    CrashLog { cluster: ClusterName, pod_uid: String, container: String, lines: Vec<String> },
    /// A probe's totals so far.
    Backend(Backend),
    /// An outage that has ended, or that the run ended in.
    Outage(Outage),
    /// The opening lists are whole, and judging may begin.
    Baseline { cluster: ClusterName },
    /// Every watched kind has been delivered up to this revision.
    Mark { cluster: ClusterName, revision: Revision },
    /// What follows came after this revision, though changes up to it may still be on their way.
    Reached { cluster: ClusterName, revision: Revision },
    /// All that had happened by `since` is in the journal.
    Fresh { cluster: ClusterName, since: Time },
    /// The cluster stopped answering.
    Blind {
        cluster: ClusterName,
        why: String,
        /// When it may have, if that was noticed late.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        since: Option<Time>,
    },
    /// The cluster's store was restored, so its revisions start afresh.
    Rewound { cluster: ClusterName },
    /// The cluster answers again, and what could be recovered has been.
    Sighted { cluster: ClusterName },
    /// Changes were lost for good: to one object, to a kind, or to anything in the cluster.
    Gap { cluster: ClusterName, kind: Option<GroupKind>, object: Option<ObjectRef>, why: String },
    /// A step began.
    StepStart(StepStart),
    /// Something that preflight found and that did not stop the step.
    Concern {
        step: StepId,
        check: PreflightCheck,
        allowed: bool,
        missing: Missing,
        /// Whether it fails the run all the same.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        fails: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remedy: Option<String>,
    },
    /// What `uplevel preflight` found.
    Readiness(Readiness),
    /// A write is about to be sent.
    Intent(Intent),
    /// A write that the API server accepted.
    Request(Request),
    /// A step began one part of its work on a node or, with no part, ended it.
    Work { object: ObjectRef, part: Option<Part> },
    /// The objects of a kind that is not watched, as the steps left them. An empty namespace is for
    /// a kind that has none.
    Listed { cluster: ClusterName, kind: GroupKind, namespace: String, objects: Vec<Arc<Object>> },
    /// A step ended.
    StepEnd(StepEnd),
    /// A step was left out, because of an `if`.
    StepSkip { step: StepId, why: String },
    /// The run was interrupted, and the steps from here on are its `finally`s.
    Tidying {},
    /// `resume` took the run up again.
    Resumed {},
    /// Time passed.
    Tick {},
    /// The run ended.
    End { ending: Ending },
}

/// Reads a kind that was recorded. Version 0.1.0 wrote a bare `Machine` for Cluster API's.
fn recorded_kind<'de, D: Deserializer<'de>>(source: D) -> Result<KindRef, D::Error> {
    Ok(KindRef::deserialize(source)?.meanings().swap_remove(0))
}

/// What happened to an object, as a watch reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    /// It was created, or is seen for the first time.
    Added,
    /// It was changed.
    Modified,
    /// It was deleted, and the entry holds its last state.
    Deleted,
}

/// How much of a kind the journal holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    /// The journal holds every object and change, in the order of revisions.
    Watched,
    /// Watched, but stored apart from the rest, so its revisions say nothing about order.
    Unordered,
    /// The cluster has no such kind.
    NotServed,
    /// It may not be read, or the API that serves it is down.
    Denied(String),
}

impl Access {
    /// Whether the cluster has the kind, and it can be read.
    pub fn is_served(&self) -> bool {
        matches!(self, Self::Watched | Self::Unordered)
    }
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Moves a cluster or a pool to another release.
    Upgrade,
    /// Changes a number of replicas.
    Scale,
    /// Changes fields of an object.
    Patch,
    /// Creates or updates objects from manifests.
    Apply,
    /// Deletes objects.
    Delete,
    /// Evicts a node's pods.
    Drain,
    /// Runs a program.
    Run,
    /// Restarts an API server, a node or a started process.
    Restart,
    /// Starts or stops measuring a backend.
    Probe,
    /// Waits for a condition, or for a length of time.
    Wait,
    /// Checks a condition once.
    Assert,
}

/// One part of the work on a node or a Machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    /// The release's images are put on the nodes.
    Images,
    /// `kubeadm upgrade` runs.
    Kubeadm,
    Drain,
    /// The node takes its new config or OS image.
    Update,
    /// The kubelet is replaced.
    Kubelet,
    Reboot,
    /// The static pods come back, and take up their leases.
    ControlPlane,
    /// The node is up, and not yet back in service.
    Ready,
    Provision,
    Delete,
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The record of a step's beginning.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepStart {
    pub step: StepId,
    pub name: String,
    pub action: Action,
    /// The cluster that the step is about.
    pub cluster: ClusterName,
    /// The object that it writes to.
    pub object: Option<ObjectRef>,
    /// The preflight checks that it allows.
    pub allow: Vec<PreflightCheck>,
    pub expects_refusal: bool,
}

/// The record of a write that the API server accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub step: StepId,
    pub action: Action,
    pub object: ObjectRef,
    /// The object's generation after the write.
    pub generation: i64,
    pub release: Option<Release>,
    pub allow: Vec<PreflightCheck>,
    pub patch: serde_json::Value,
    /// Whether it takes back the step's request for a release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawal: bool,
}

/// The record of how a step ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepEnd {
    pub step: StepId,
    pub verdict: StepVerdict,
    pub message: String,
    pub missing: Vec<Missing>,
    /// The rule whose finding ended the step.
    pub halted_by: Option<RuleName>,
    /// Whether the missing objects are themselves the causes, as preflight's blockers are.
    pub blamed: bool,
    /// In a run that can be resumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Box<Memory>>,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepVerdict {
    /// The step did what it was to do.
    Passed,
    /// The step did not, or a finding halted it.
    Failed,
    /// The step could not see enough to say.
    Inconclusive,
    /// The run was stopped during the step.
    Interrupted,
    /// The step was not carried out.
    Skipped,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    /// The run came to its end, whatever the verdict.
    Finished,
    /// The run was stopped before its end.
    Interrupted,
    /// The run could not start or carry on, or part of its record is lost.
    Broken(String),
}
