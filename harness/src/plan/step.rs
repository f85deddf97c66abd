//! Steps, checked and ready to run.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use super::{Goal, Probe, origin::Origin};
use crate::{
    journal::{Action, PreflightCheck},
    model::{GroupKind, HumanDuration, KindRef, Role, Selector},
    rules::{Assertion, Expr, Selection},
};

#[derive(Clone, Debug)]
pub struct Step {
    pub suite: String,
    pub name: String,
    /// The limit in force. Zero, for an assertion, means one look.
    pub timeout: HumanDuration,
    pub body: Body,
    /// The variables that it gives to later steps.
    pub saves: Vec<(String, Expr)>,
    /// Whether an `if` may leave it out.
    pub conditional: bool,
    pub(super) origin: Arc<Origin>,
}

impl Step {
    /// What an upgrade step asks for, if that is known before the run.
    pub fn goal(&self) -> Option<&Goal> {
        match &self.body {
            _ if self.is_late() => None,
            Body::Upgrade(Upgrade { goal, .. }) | Body::Kubeadm(Kubeadm::Upgrade { goal, .. }) => {
                Some(goal)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Body {
    Upgrade(Upgrade),
    Scale {
        pool: String,
        size: Size,
        wait: bool,
    },
    /// An upgrade, a scale or a wait, on a kind cluster.
    Kubeadm(Kubeadm),
    Apply(Apply),
    Delete(Selection),
    Patch(Patch),
    Drain(Drain),
    Run(Command),
    /// One that a Rust test supplies, by its name.
    Custom(String),
    Probe(Probe),
    /// Waits until the subject has done all that it was asked to.
    Settle(Subject),
    Wait(Assertion),
    Assert(Assertion),
}

impl Body {
    pub fn action(&self) -> Action {
        match self {
            Self::Upgrade(_) | Self::Kubeadm(Kubeadm::Upgrade { .. }) => Action::Upgrade,
            Self::Scale { .. } | Self::Kubeadm(Kubeadm::Scale(_)) => Action::Scale,
            Self::Apply(_) => Action::Apply,
            Self::Probe(_) => Action::Probe,
            Self::Delete(_) => Action::Delete,
            Self::Drain(Drain { undo: false, .. }) => Action::Drain,
            Self::Run(_) | Self::Custom(_) => Action::Run,
            Self::Patch(_) | Self::Drain(_) => Action::Patch,
            Self::Settle(_) | Self::Wait(_) | Self::Kubeadm(Kubeadm::Settle) => Action::Wait,
            Self::Assert(_) => Action::Assert,
        }
    }

    /// Whether it is the user's code, which may do anything, and which no sandbox makes faster.
    pub fn is_own_program(&self) -> bool {
        self.action() == Action::Run
    }

    pub fn writes(&self) -> bool {
        !matches!(self.action(), Action::Wait | Action::Assert | Action::Probe)
    }

    pub fn subject(&self) -> Option<Subject> {
        match self {
            Self::Upgrade(Upgrade { subject, .. }) | Self::Settle(subject) => Some(subject.clone()),
            Self::Scale { pool, .. } => Some(Subject::NodePool(pool.clone())),
            _ => None,
        }
    }

    /// The cluster that the step is about.
    pub fn role(&self) -> Role {
        match self {
            Self::Wait(check) | Self::Assert(check) => {
                check.query.selection.cluster.unwrap_or(Role::Hub)
            }
            Self::Delete(objects) | Self::Drain(Drain { nodes: objects, .. }) => {
                objects.cluster.unwrap_or(Role::Hub)
            }
            Self::Run(Command { cluster, .. })
            | Self::Apply(Apply { cluster, .. })
            | Self::Patch(Patch { cluster, .. })
            | Self::Probe(Probe { cluster, .. }) => *cluster,
            Self::Kubeadm(_) | Self::Custom(_) => Role::Hub,
            _ if matches!(
                self.subject(),
                Some(Subject::Cluster(Role::Hub) | Subject::Fleet(_))
            ) =>
            {
                Role::Hub
            }
            _ => Role::Hosted,
        }
    }
}

/// What a step can upgrade.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Cluster(Role),
    NodePool(String),
    Fleet(Fleet),
}

/// The HostedClusters, or the NodePools, that have certain labels when the run starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fleet {
    pub kind: GroupKind,
    pub namespace: Option<String>,
    pub selector: Selector,
}

#[derive(Clone, Debug)]
pub struct Upgrade {
    pub subject: Subject,
    pub goal: Goal,
    /// The update channel to switch to first.
    pub channel: Option<String>,
    /// How many of a fleet are upgraded at a time.
    pub concurrency: usize,
    /// The cluster's own force flag, and nothing else.
    pub force: bool,
    pub wait: bool,
    pub allow: Vec<PreflightCheck>,
    /// The administrator's gates to acknowledge first.
    pub acknowledge: Vec<String>,
    pub expects_refusal: bool,
}

#[derive(Clone, Debug)]
pub enum Kubeadm {
    Upgrade { goal: Goal, part: Part, force: bool, allow: Vec<PreflightCheck> },
    Scale(Size),
    Settle,
}

/// The nodes of a kind cluster that a step upgrades.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    ControlPlane,
    Workers,
    All,
}

#[derive(Clone, Debug)]
pub struct Apply {
    pub cluster: Role,
    /// For the objects that name none.
    pub namespace: String,
    pub objects: Vec<serde_json::Value>,
    /// Whether what it creates is deleted after the run.
    pub cleanup: bool,
}

#[derive(Clone, Debug)]
pub struct Patch {
    pub cluster: Role,
    pub kind: KindRef,
    pub namespace: String,
    pub name: String,
    /// A map is a merge patch, and a list a JSON patch.
    pub document: serde_json::Value,
}

#[derive(Clone, Debug)]
pub struct Drain {
    pub nodes: Selection,
    /// Uncordon them instead.
    pub undo: bool,
}

#[derive(Clone, Debug)]
pub struct Command {
    pub cluster: Role,
    /// The program, and then its arguments.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub exit_code: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    By(i32),
    To(u32),
}

impl Size {
    /// The size that results, unless it would be below zero.
    pub fn from(self, now: i64) -> Option<i64> {
        match self {
            Self::By(change) => Some(now + i64::from(change)).filter(|size| *size >= 0),
            Self::To(replicas) => Some(replicas.into()),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(change) => write!(f, "by {change:+}"),
            Self::To(replicas) => write!(f, "to {replicas}"),
        }
    }
}
