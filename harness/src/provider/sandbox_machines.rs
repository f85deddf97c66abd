//! Lets a run work the sandbox's machines as it works kind's.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;

use crate::{
    model::{Image, Release, Version},
    run::{Goal, KubeadmCommand, MachineFuture, Machines},
    sandbox,
};

/// The sandbox's machines, and the version that they have been readied for.
pub struct SandboxMachines {
    machines: sandbox::Machines,
    staged: Mutex<Option<Version>>,
}

/// The sandbox's own version of Kubernetes that this one stands for.
pub fn runnable(wanted: &Version) -> Result<Version> {
    sandbox::kubernetes(wanted).with_context(|| {
        format!("the sandbox runs Kubernetes 1.31.4, 1.32.3, 1.33.4 and 1.34.3, not {wanted}; choose one of those, or use --profile kind")
    })
}

impl SandboxMachines {
    pub fn new(machines: sandbox::Machines) -> Self {
        Self { machines, staged: Mutex::default() }
    }
}

impl Machines for SandboxMachines {
    fn release(&self, goal: &Goal) -> Result<Release> {
        let version =
            runnable(&goal.version().context("the sandbox takes a version, and no image")?)?;
        let image = format!("sandbox:v{version}").parse().map_err(|why| anyhow!("{why}"))?;
        Ok(Release { version: Some(version), image })
    }

    fn stage<'a>(&'a self, image: &'a Image) -> MachineFuture<'a, Version> {
        async {
            let version = image.tagged_version().context("the image names no version")?;
            *self.staged.lock().unwrap_or_else(PoisonError::into_inner) = Some(version.clone());
            Ok(version)
        }
        .boxed()
    }

    fn kubeadm<'a>(&'a self, _: &'a str, command: KubeadmCommand) -> MachineFuture<'a> {
        let staged = self.staged.lock().unwrap_or_else(PoisonError::into_inner).clone();
        async move {
            if command != KubeadmCommand::Node {
                self.machines.replace_servers(staged.context("no release is staged")?).await?;
            }
            Ok(())
        }
        .boxed()
    }

    fn replace_kubelet<'a>(&'a self, node: &'a str) -> MachineFuture<'a> {
        async { Ok(self.machines.replace_kubelet(node.to_owned()).await?) }.boxed()
    }

    fn has_static_pods(&self) -> bool {
        false
    }

    fn add_worker(&self) -> MachineFuture<'_, String> {
        async { Ok(self.machines.add_worker().await?) }.boxed()
    }

    /// A modelled kubelet ends with its Node.
    fn remove_worker<'a>(&'a self, _: &'a str) -> MachineFuture<'a> {
        async { Ok(()) }.boxed()
    }

    fn restart_api_server(&self) -> MachineFuture<'_> {
        async { Ok(self.machines.restart_servers().await?) }.boxed()
    }

    fn reboot<'a>(&'a self, node: &'a str) -> MachineFuture<'a> {
        async { Ok(self.machines.reboot(node.to_owned()).await?) }.boxed()
    }
}
