//! Real control planes on loopback, with OpenShift's operators simulated on top of them.

#[cfg(feature = "bench")]
mod bare;
mod control;
mod conversion;
mod conversion_webhook;
mod error;
mod fault;
mod images;
mod install;
mod json_ext;
mod log_server;
mod logs;
mod machines;
mod operators;
mod plane;
mod releases;
mod resources;
mod services;
mod settings;
mod site;
mod store;
mod unmodelled;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use futures::future::try_join_all;

#[cfg(feature = "bench")]
pub use self::bare::BarePlane;
pub use self::{
    fault::{CATALOGUE, Chosen, Fault, Known, Trigger},
    images::{BrokenImages, Fate},
    machines::Machines,
    plane::{Binaries, KUBECONFIG_MARK, Scratch, write_private},
    releases::{Releases, kubernetes, supported},
    resources::read_crds,
    settings::{OuterHub, Settings},
    unmodelled::Model,
};
use self::{
    plane::{ETCD, Package, Plane},
    site::{SandboxState, Site},
};
use crate::model::kinds::control_plane_namespace;

/// What is not real, for every run and report to say.
pub fn modelled(settings: &Settings, outer_hub: bool) -> Vec<String> {
    let runs = |model| !settings.unmodelled.contains(model);
    let mut parts = Vec::new();
    if settings.is_plain() {
        parts.push("kubelets");
    } else if outer_hub {
        parts.extend([
            "hosted kubelets",
            "hosted Cluster Version Operator",
            "hosted cluster operators",
            "hosted control plane's pods",
        ]);
    } else {
        parts.extend(["kubelets", "Cluster Version Operator", "cluster operators"]);
        let (node, drain) = (runs(Model::MachineConfigNode), runs(Model::MachineConfigDrain));
        if node && drain {
            parts.push("Machine Config Operator");
        } else {
            parts.extend(["Machine Config render controller", "Machine Config daemon"]);
            parts.extend(node.then_some("Machine Config node controller"));
            parts.extend(drain.then_some("Machine Config drain controller"));
        }
    }
    if settings.hosted {
        let whole = runs(Model::NodePool);
        parts.push(if whole { "HyperShift operator" } else { "HostedCluster controller" });
        parts.extend(["Cluster API machines", "agents", "bare-metal hosts"]);
    }
    parts.into_iter().map(str::to_owned).collect()
}

/// A hub and its hosted clusters, running on this machine.
///
/// Dropping it ends every process and removes every file.
pub struct Sandbox {
    state: Arc<SandboxState>,
    scratch: Scratch,
}

impl Settings {
    /// The servers that the starting release and the offered ones need.
    fn packages(&self) -> Vec<Package> {
        let versions = self.releases.offered.iter().chain([&self.from]);
        let mut packages: Vec<_> =
            versions.filter_map(Package::for_release).chain([ETCD]).collect();
        packages.sort_by_key(Package::version);
        packages.dedup_by_key(|package| package.version());
        packages
    }

    /// Finds out, without touching anything, whether this machine can run the sandbox.
    pub fn check(&self) -> Result<()> {
        match &self.binaries.folder {
            Some(folder) => self
                .packages()
                .into_iter()
                .try_for_each(|package| Binaries::local(folder, package).map(drop)),
            None => Binaries::check_platform(),
        }
    }
}

impl Sandbox {
    /// Makes the sandbox's folder, and starts nothing yet.
    pub fn new(settings: Settings) -> Result<Self> {
        let scratch = Scratch::new().context("cannot make a temporary folder; check TMPDIR")?;
        Ok(Self { state: SandboxState::new(settings, scratch.path().to_owned()), scratch })
    }

    /// Starts and installs the clusters, and returns the hub's kubeconfig.
    pub async fn start(&self) -> Result<String> {
        let SandboxState { settings, control, .. } = &*self.state;
        try_join_all(
            settings.packages().into_iter().map(|package| settings.binaries.fetch(package)),
        )
        .await?;
        let state = self.state.clone();
        control.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_millis(500)).await;
                if let Err(error) = state
                    .sites()
                    .values()
                    .filter_map(|site| site.plane().ok())
                    .try_for_each(Plane::check)
                {
                    state.control.fail(format!("{error:#}"));
                }
            }
        });
        let guests = settings
            .guests()
            .map(|names| control_plane_namespace(install::CLUSTERS, &names.cluster));
        let homes: Vec<_> = std::iter::once(String::new()).chain(guests).collect();
        let installed = async {
            let sites = try_join_all(
                homes
                    .iter()
                    .map(|home| operators::start_cluster(&self.state, home, &settings.from)),
            )
            .await?;
            if settings.hosted {
                site::retry_transient(|| install::hosted(&sites[0])).await?;
            }
            control.changes.until(|| sites.iter().all(|site| install::finished(site))).await;
            control.finish_setup();
            match &settings.outer_hub {
                Some(hub) => Ok(hub.kubeconfig.clone()),
                None => sites[0].plane()?.admin_kubeconfig(),
            }
        };
        tokio::select! {
            outcome = tokio::time::timeout(Duration::from_secs(300), installed) => {
                outcome.context("the sandbox did not finish installing in five minutes; UPLEVEL_LOG=debug shows why")?
            }
            why = control.failure() => Err(anyhow!(why)),
        }
    }

    /// The machines that its hub runs on.
    pub fn machines(&self) -> Machines {
        Machines(self.state.clone())
    }

    /// Waits until the sandbox itself breaks, after which a verdict would mean nothing.
    pub async fn failure(&self) -> String {
        self.state.control.failure().await
    }

    /// The folder that holds the servers' logs.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Stops the simulated operators, and then the servers.
    pub async fn stop(self) {
        self.state.control.cancel();
        self.state.control.stopped().await;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.state.control.cancel();
        let sites: Vec<Arc<Site>> =
            std::mem::take(&mut *self.state.sites()).into_values().collect();
        sites.iter().filter_map(|site| site.plane().ok()).for_each(Plane::stop);
    }
}
