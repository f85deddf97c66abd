//! What the rest of uplevel may know of a step without knowing which step it is.

use std::sync::Arc;

use super::{Goal, Size, Subject};
use crate::{
    journal::{Action, PreflightCheck},
    model::{KindRef, ObjectRef, Role},
    rules::{MetricQuery, UpgradeTarget},
};

/// What a step does, for the linter, the inventory and the journal.
#[derive(Clone, Debug)]
pub struct StepFacts {
    pub action: Action,
    /// The cluster that it is about.
    pub cluster: Role,
    /// The kinds that the journal must hold for it.
    pub reads: Vec<KindRef>,
    /// The PromQL query whose series it reads.
    pub metric: Option<MetricQuery>,
    /// What it upgrades, resizes or waits for.
    pub subject: Option<Subject>,
    /// What it asks of its subject, if it is an upgrade.
    pub upgrade: Option<UpgradeRequest>,
    /// The object that it upgrades, where that is no subject. The cluster's name is left empty.
    pub object: Option<ObjectRef>,
    /// The target by which it upgrades that object.
    pub target: Option<Arc<UpgradeTarget>>,
    /// The preflight checks that do not stop it.
    pub allow: Vec<PreflightCheck>,
    /// What it leaves for later steps to name.
    pub makes: Option<Handle>,
    /// What it names, and an earlier step must have made.
    pub uses: Option<Handle>,
    /// How it depends on containers that really run.
    pub containers: Vec<Containers>,
    /// The size that it gives its subject.
    pub resize: Option<Size>,
    /// What it pauses or unpauses.
    pub pause: Option<Pause>,
    /// Whether it might change a release, other than by `upgrade`.
    pub may_upgrade: bool,
    /// Whether it might change a pool's size, other than by `resize`.
    pub may_resize: bool,
    /// Whether it is sure to end long before an upgrade that was begun just before it.
    pub brief: bool,
    /// Whether the run needs one hosted cluster to be chosen for it, where there is a fleet.
    pub needs_one_hosted: bool,
    /// The name of what it leaves running, which no other such step may use.
    pub starts: Option<String>,
    /// The name of the Rust test's step that it calls.
    pub calls: Option<String>,
}

impl StepFacts {
    /// The cautious facts for an action: a step that writes might change anything.
    pub fn new(action: Action, cluster: Role) -> Self {
        Self {
            action,
            cluster,
            reads: Vec::new(),
            metric: None,
            subject: None,
            upgrade: None,
            object: None,
            target: None,
            allow: Vec::new(),
            makes: None,
            uses: None,
            containers: Vec::new(),
            resize: None,
            pause: None,
            may_upgrade: writes(action),
            may_resize: writes(action),
            brief: false,
            needs_one_hosted: cluster == Role::Hosted,
            starts: None,
            calls: None,
        }
    }

    /// The facts of a step that changes no release and no size but as its other facts say.
    pub fn without_side_effects(action: Action, cluster: Role) -> Self {
        Self { may_upgrade: false, may_resize: false, ..Self::new(action, cluster) }
    }

    pub fn writes(&self) -> bool {
        writes(self.action)
    }

    /// Whether it is the user's code, which may do anything, and which no sandbox makes faster.
    pub fn is_own_program(&self) -> bool {
        self.action == Action::Run
    }
}

fn writes(action: Action) -> bool {
    !matches!(action, Action::Wait | Action::Assert | Action::Probe)
}

/// Something that one step makes, and others name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Handle {
    Snapshot(String),
    Process(String),
}

/// What a step has to do with containers, of which the sandbox runs none. A Service is `NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Containers {
    /// It relies on what these do, such as "the Job shop/migrate".
    Run(String),
    /// It needs this Service to answer.
    Serve(String),
    /// It has a process answer for this Service.
    StoodInFor(String),
}

/// A request for one release.
#[derive(Clone, Debug)]
pub struct UpgradeRequest {
    pub goal: Goal,
    /// The update channel to switch to first.
    pub channel: Option<String>,
    /// The cluster's own force flag, and nothing else.
    pub force: bool,
    /// Whether the step waits until the upgrade is done.
    pub wait: bool,
    /// The preflight checks that do not stop it.
    pub allow: Vec<PreflightCheck>,
    /// The administrator's gates to acknowledge first.
    pub acknowledge: Vec<String>,
    pub expects_refusal: bool,
    /// Whether other objects get the same request, so that this one may have the release already.
    pub in_fleet: bool,
}

/// A change to whether something is paused.
#[derive(Clone, Debug)]
pub struct Pause {
    pub subject: Subject,
    /// Whether it is certain to be paused afterwards.
    pub paused: bool,
}
