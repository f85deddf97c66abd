//! Steps, checked and ready to run.

use std::fmt;

use crate::{
    journal::{Action, PreflightCheck},
    model::{Image, KindRef, Role, Span, Version},
    rules::{Expr, Query},
};

#[derive(Clone, Debug)]
pub struct Step {
    pub suite: String,
    pub name: String,
    /// The limit in force. Zero, for an assertion, means one look.
    pub timeout: Span,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Upgrade(Upgrade),
    Scale {
        pool: String,
        size: Size,
        wait: bool,
    },
    Patch(Patch),
    /// Waits until the subject has done all that it was asked to.
    Settle(Subject),
    Wait(Assertion),
    Assert(Assertion),
}

impl Body {
    pub fn action(&self) -> Action {
        match self {
            Self::Upgrade(_) => Action::Upgrade,
            Self::Scale { .. } => Action::Scale,
            Self::Patch(_) => Action::Patch,
            Self::Settle(_) | Self::Wait(_) => Action::Wait,
            Self::Assert(_) => Action::Assert,
        }
    }

    pub fn writes(&self) -> bool {
        !matches!(self.action(), Action::Wait | Action::Assert)
    }

    pub fn subject(&self) -> Option<Subject> {
        match self {
            Self::Upgrade(Upgrade { subject, .. }) | Self::Settle(subject) => Some(subject.clone()),
            Self::Scale { pool, .. } => Some(Subject::NodePool(pool.clone())),
            Self::Patch(_) | Self::Wait(_) | Self::Assert(_) => None,
        }
    }

    /// The cluster that the step is about.
    pub fn role(&self) -> Role {
        match self {
            Self::Wait(check) | Self::Assert(check) => {
                check.query.selection.cluster.unwrap_or(Role::Hub)
            }
            Self::Patch(patch) => patch.cluster,
            _ if self.subject() == Some(Subject::Cluster(Role::Hub)) => Role::Hub,
            _ => Role::Hosted,
        }
    }
}

/// What a step can upgrade.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Cluster(Role),
    NodePool(String),
}

#[derive(Clone, Debug)]
pub struct Upgrade {
    pub subject: Subject,
    pub goal: Goal,
    /// The cluster's own force flag, and nothing else.
    pub force: bool,
    pub wait: bool,
    pub allow: Vec<PreflightCheck>,
    /// The administrator's gates to acknowledge first.
    pub acknowledge: Vec<String>,
    pub expects_refusal: bool,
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

/// A release as a suite names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Version(Version),
    Image(Image),
}

impl std::str::FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('/') {
            text.parse().map(Self::Image)
        } else {
            text.parse().map(Self::Version)
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => version.fmt(f),
            Self::Image(image) => image.fmt(f),
        }
    }
}

crate::model::text_serde!(Goal);

#[derive(Clone, Copy, Debug)]
pub enum Size {
    By(i32),
    To(u32),
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(change) => write!(f, "by {change:+}"),
            Self::To(replicas) => write!(f, "to {replicas}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assertion {
    pub query: Query,
    pub that: Option<Expr>,
    /// How many objects must match. Without it, at least one.
    pub count: Option<usize>,
}
