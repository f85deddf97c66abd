//! What a step upgrades, resizes or waits for.

use std::fmt;

use crate::model::{GroupKind, Role, Selector, kinds};

/// Something that can be upgraded, as a suite names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// The OpenShift hub, or the hosted control plane.
    Cluster(Role),
    /// A NodePool of the run's hosted cluster.
    NodePool(String),
    /// Nodes of the hub that no operator looks after, so that the run works their machines itself.
    Nodes(NodeGroup),
    Fleet(Fleet),
}

/// The objects of one kind on the hub that have certain labels when the run starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fleet {
    pub kind: GroupKind,
    pub namespace: Option<String>,
    pub selector: Selector,
}

/// Some or all of a cluster's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeGroup {
    ControlPlane,
    Workers,
    All,
}

impl Subject {
    /// The kind of the objects that take the request.
    pub fn kind(&self) -> GroupKind {
        match self {
            Self::Cluster(Role::Hub) => kinds::CLUSTER_VERSION,
            Self::Cluster(Role::Hosted) => kinds::HOSTED_CLUSTER,
            Self::NodePool(_) => kinds::NODE_POOL,
            Self::Nodes(_) => kinds::NODE,
            Self::Fleet(fleet) => fleet.kind.clone(),
        }
    }

    /// The cluster that a step on it is about.
    pub fn role(&self) -> Role {
        match self {
            Self::Cluster(role) => *role,
            Self::NodePool(_) => Role::Hosted,
            Self::Nodes(_) | Self::Fleet(_) => Role::Hub,
        }
    }

    /// The cluster whose control plane an upgrade of it replaces, if it replaces one.
    pub fn control_plane(&self) -> Option<Role> {
        match self {
            Self::Cluster(role) => Some(*role),
            Self::Nodes(NodeGroup::ControlPlane | NodeGroup::All) => Some(Role::Hub),
            Self::Fleet(fleet) => (fleet.kind == kinds::HOSTED_CLUSTER).then_some(Role::Hosted),
            Self::NodePool(_) | Self::Nodes(NodeGroup::Workers) => None,
        }
    }

    /// The cluster whose control plane it must not get ahead of, if it is a pool of nodes.
    pub fn follows(&self) -> Option<Role> {
        matches!(self, Self::NodePool(_) | Self::Nodes(NodeGroup::Workers)).then(|| self.role())
    }

    /// Words for the plan, with a space after them, where the step's name does not say enough.
    pub fn label(&self) -> String {
        match self {
            Self::Cluster(_) => String::new(),
            Self::NodePool(name) => format!("{name} "),
            Self::Nodes(NodeGroup::ControlPlane) => "the control plane ".into(),
            Self::Nodes(NodeGroup::Workers) => "the workers ".into(),
            Self::Nodes(NodeGroup::All) => "every node ".into(),
            Self::Fleet(fleet) => format!("each with labels {} ", fleet.selector),
        }
    }
}

/// A pool's new size, as a suite gives it.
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
