//! Real control planes on loopback, with OpenShift's operators modelled on top of them.

#[cfg(feature = "bench")]
mod bare;
mod control;
mod doc;
mod fault;
mod install;
mod logs;
mod operators;
mod plane;
mod releases;
mod resources;
mod settings;
mod site;
mod store;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use futures::future::try_join_all;

#[cfg(feature = "bench")]
pub use self::bare::BarePlane;
pub use self::{
    fault::{CATALOGUE, Chosen, Fault, Known, Trigger},
    plane::{Binaries, KUBECONFIG_MARK, Scratch, write_private},
    releases::{Releases, supported},
    resources::read_crds,
    settings::{OuterHub, Settings},
};
use self::{
    plane::{ETCD, Package, Plane},
    site::{Common, Site},
};
use crate::model::kinds::control_plane_namespace;

/// What is not real, for every run and report to say.
pub fn modelled(hosted: bool, outer_hub: bool) -> Vec<String> {
    let always = match outer_hub {
        false => {
            ["kubelets", "Cluster Version Operator", "cluster operators", "Machine Config Operator"]
        }
        true => [
            "hosted kubelets",
            "hosted Cluster Version Operator",
            "hosted cluster operators",
            "hosted control plane's pods",
        ],
    };
    let with_guests = ["HyperShift operator", "Cluster API machines", "agents", "bare-metal hosts"];
    always
        .into_iter()
        .chain(with_guests.into_iter().filter(|_| hosted))
        .map(str::to_owned)
        .collect()
}

/// Dropping it ends every process and removes every file.
pub struct Sandbox {
    common: Arc<Common>,
    scratch: Scratch,
}

impl Settings {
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
    /// Starts nothing yet.
    pub fn new(settings: Settings) -> Result<Self> {
        let scratch = Scratch::new().context("cannot make a temporary folder; check TMPDIR")?;
        Ok(Self { common: Common::new(settings, scratch.path().to_owned()), scratch })
    }

    /// Returns the hub's kubeconfig, once its clusters are installed.
    pub async fn start(&self) -> Result<String> {
        let Common { settings, control, .. } = &*self.common;
        try_join_all(
            settings.packages().into_iter().map(|package| settings.binaries.fetch(package)),
        )
        .await?;
        let common = self.common.clone();
        control.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_millis(500)).await;
                if let Err(error) = common
                    .sites()
                    .values()
                    .filter_map(|site| site.plane().ok())
                    .try_for_each(Plane::check)
                {
                    common.control.fail(format!("{error:#}"));
                }
            }
        });
        let guests =
            settings.guests().map(|[name, _]| control_plane_namespace(install::CLUSTERS, &name));
        let homes: Vec<_> = std::iter::once(String::new()).chain(guests).collect();
        let installed = async {
            let sites = try_join_all(
                homes.iter().map(|home| install::cluster(&self.common, home, &settings.from)),
            )
            .await?;
            if settings.hosted {
                site::persist(|| install::hosted(&sites[0])).await?;
            }
            control.signals.until(|| sites.iter().all(|site| install::finished(site))).await;
            control.slow_down();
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

    /// Resolves only if the sandbox itself breaks, after which a verdict would mean nothing.
    pub async fn failure(&self) -> String {
        self.common.control.failure().await
    }

    /// Holds the servers' logs.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub async fn stop(self) {
        self.common.control.cancel();
        self.common.control.stopped().await;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.common.control.cancel();
        let sites: Vec<Arc<Site>> =
            std::mem::take(&mut *self.common.sites()).into_values().collect();
        sites.iter().filter_map(|site| site.plane().ok()).for_each(Plane::stop);
    }
}
