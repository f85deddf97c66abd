//! The lines of a journal. docs/formats.md is the reference; add to these, never change them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Backend, Intent, Memory, Object, Outage};
use crate::{
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Release, Revision, Role, Time},
    rules::RuleName,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The time of receipt. It never goes back.
    pub at: Time,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    /// A cluster joins the run. A hosted one names its HostedCluster.
    Cluster {
        cluster: ClusterName,
        role: Role,
        hosted_by: Option<ObjectRef>,
    },
    /// What tells the cluster from another at the same address.
    Identity {
        cluster: ClusterName,
        id: String,
    },
    /// A hosted cluster is being deleted, and is no longer judged.
    Left {
        cluster: ClusterName,
    },
    /// The cluster's clock is this far ahead of the journal's.
    Clock {
        cluster: ClusterName,
        ahead_seconds: i32,
    },
    /// The version that the API server reports.
    Server {
        cluster: ClusterName,
        version: String,
    },
    Kind {
        cluster: ClusterName,
        kind: KindRef,
        access: Access,
    },
    Object {
        cluster: ClusterName,
        change: Change,
        object: Arc<Object>,
    },
    /// A line of a log that some rule's pattern matches.
    Log {
        cluster: ClusterName,
        source: String,
        line: String,
        /// By its node's clock.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        written: Option<Time>,
    },
    /// The end of the log of a pod's container that crashed.
    LastWords {
        cluster: ClusterName,
        pod_uid: String,
        container: String,
        lines: Vec<String>,
    },
    /// A probe's totals so far.
    Backend(Backend),
    /// An outage that has ended, or that the run ended in.
    Outage(Outage),
    /// The opening lists are whole, and judging may begin.
    Baseline {
        cluster: ClusterName,
    },
    /// Every watched kind has been delivered up to this revision.
    Mark {
        cluster: ClusterName,
        revision: Revision,
    },
    /// What follows came after this revision, though changes up to it may still be on their way.
    Reached {
        cluster: ClusterName,
        revision: Revision,
    },
    /// All that had happened by `since` is in the journal.
    Fresh {
        cluster: ClusterName,
        since: Time,
    },
    /// The cluster stopped answering.
    Blind {
        cluster: ClusterName,
        why: String,
        /// When it may have, if that was noticed late.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        since: Option<Time>,
    },
    /// The cluster's store was restored, so its revisions start afresh.
    Rewound {
        cluster: ClusterName,
    },
    /// It answers again, and what could be recovered has been.
    Sighted {
        cluster: ClusterName,
    },
    /// Changes were lost for good: to one object, to a kind, or to anything in the cluster.
    Gap {
        cluster: ClusterName,
        kind: Option<GroupKind>,
        object: Option<ObjectRef>,
        why: String,
    },
    StepStart(StepStart),
    /// Something that preflight found and that did not stop the step.
    Concern {
        step: StepId,
        check: PreflightCheck,
        allowed: bool,
        missing: Missing,
    },
    Intent(Intent),
    /// A write that the API server accepted.
    Request(Request),
    StepEnd(StepEnd),
    /// A step was left out, because of an `if`.
    StepSkip {
        step: StepId,
        why: String,
    },
    /// The run was interrupted, and the steps from here on are its `finally`s.
    Tidying {},
    /// `resume` took the run up again.
    Resumed {},
    /// Time passed.
    Tick {},
    End {
        ending: Ending,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

/// How much of a kind the journal holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Watched,
    /// Watched, but stored apart from the rest, so its revisions say nothing about order.
    Unordered,
    NotServed,
    /// It may not be read, or the API that serves it is down.
    Denied(String),
}

/// A step's position among all the steps of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Upgrade,
    Scale,
    Patch,
    Apply,
    Delete,
    Drain,
    Run,
    Probe,
    Wait,
    Assert,
}

/// What preflight looks for. A step names these to allow them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum PreflightCheck {
    UpdateRunning,
    Gates,
    UnhealthyOperators,
    PausedPools,
    Budgets,
    SkippedMinor,
    UnsupportedVersion,
    SpareHosts,
}

impl std::fmt::Display for PreflightCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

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
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepVerdict {
    Passed,
    Failed,
    /// The step could not see enough to say.
    Inconclusive,
    Interrupted,
    Skipped,
}

/// A part of "done" that is not there yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub object: ObjectRef,
    pub what: String,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.object, self.what)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Finished,
    Interrupted,
    /// The run could not start or carry on, or part of its record is lost.
    Broken(String),
}
