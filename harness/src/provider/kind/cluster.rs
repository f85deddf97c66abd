//! The containers of one kind cluster, and the commands that reach them.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};

use super::{archive::Archive, settings::KindSettings, shell::Shell};
use crate::{
    model::{Image, Version},
    sandbox::Scratch,
};

/// The label by which kind knows a container's cluster.
pub const CLUSTER_LABEL: &str = "io.x-k8s.kind.cluster";
/// The label by which kind knows a container's role.
pub const ROLE_LABEL: &str = "io.x-k8s.kind.role";
/// The role of a control-plane node.
pub const CONTROL_PLANE: &str = "control-plane";
/// The role of a worker.
pub const WORKER: &str = "worker";
/// The options with which kind starts every node's container.
pub const NODE_OPTIONS: &str =
    "--privileged --security-opt seccomp=unconfined --security-opt apparmor=unconfined
     --cgroupns private --tmpfs /run --tmpfs /tmp --volume /var";
/// The start of a command on the images in a node's containerd.
pub const CTR: &str = "ctr --namespace k8s.io images";

/// What changes as the nodes are upgraded and added to.
pub struct NodeState {
    /// The node image whose Kubernetes the control plane runs.
    pub current: Image,
    pub staged: Option<(Image, Version)>,
    pub added: usize,
    /// What every node was given from Docker.
    pub preloaded: Vec<Archive>,
    /// Whether a container may be on its way.
    pub starting: bool,
}

/// One kind cluster, whether or not it has been created yet.
pub struct KindCluster {
    /// Random, so that deleting it can never hit a cluster of the user's.
    pub name: String,
    pub settings: KindSettings,
    pub shell: Shell,
    state: Mutex<NodeState>,
    pub scratch: Scratch,
}

impl KindCluster {
    /// Names a cluster, and makes the folder for its files.
    pub fn new(settings: KindSettings) -> Result<Self> {
        let scratch = Scratch::new().context("cannot make a temporary folder; check TMPDIR")?;
        let state = NodeState {
            current: settings.first.clone(),
            staged: None,
            added: 0,
            preloaded: Vec::new(),
            starting: false,
        };
        Ok(Self {
            name: format!("uplevel-{:06x}", fastrand::u32(..1 << 24)),
            shell: Shell::new(scratch.path()),
            state: Mutex::new(state),
            settings,
            scratch,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, NodeState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The name of the container from which a node image's tools and images are taken.
    pub fn donor(&self) -> String {
        format!("{}-donor", self.name)
    }

    /// The first control-plane node, as kind names it.
    pub fn leader(&self) -> String {
        format!("{}-{CONTROL_PLANE}", self.name)
    }

    /// The names of the cluster's containers, or of those with one role.
    pub async fn containers(&self, role: Option<&str>) -> Result<Vec<String>> {
        let role =
            role.map(|role| format!("--filter label={ROLE_LABEL}={role}")).unwrap_or_default();
        let list = format!(
            "ps --all --format {{{{.Names}}}} --filter label={CLUSTER_LABEL}={} {role}",
            self.name
        );
        let mut names: Vec<_> =
            self.shell.docker(&list).run().await?.lines().map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }

    pub async fn nodes(&self) -> Result<Vec<String>> {
        Ok([self.containers(Some(CONTROL_PLANE)).await?, self.containers(Some(WORKER)).await?]
            .concat())
    }

    /// Awaits a command that starts a container, and notes meanwhile that one may be on its way.
    pub async fn starting<T>(&self, start: impl Future<Output = T>) -> T {
        self.state().starting = true;
        let outcome = start.await;
        self.state().starting = false;
        outcome
    }

    /// The names of the images in a container's containerd.
    pub async fn held(&self, container: &str) -> Result<Vec<String>> {
        let names = self.shell.on(container, CTR).words("list --quiet").run().await?;
        Ok(names.lines().map(str::to_owned).collect())
    }
}

/// Finds containerd's sandbox image, which need not be the pause that kubeadm names.
pub fn pause(held: &[String]) -> Result<&str> {
    let found = held.iter().find(|name| name.contains("/pause:"));
    found.map(String::as_str).context("the node image holds no pause image")
}
