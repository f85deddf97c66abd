//! What an administrator would do on the hub's machines: upgrade them, add one, or restart one.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};

use super::{
    json_ext::{JsonExt, now, uuid},
    operators::{kubelet, plain},
    resources::Res,
    site::{SandboxState, Site, retry_transient},
};
use crate::model::Version;

/// How long a restart keeps a server or a node away.
const AWAY: Duration = Duration::from_secs(1);

/// The machines of a sandbox's hub.
pub struct Machines(pub(super) Arc<SandboxState>);

/// Reports a node as up, on a new kubelet if one is given, and with a new boot ID if one is.
async fn boot(
    hub: &Site,
    name: &str,
    boot_id: Option<&str>,
    version: Option<&Version>,
) -> Result<()> {
    retry_transient(|| async {
        let Some(node) = hub.store.get(Res::Node, "", name) else { return Ok(()) };
        let boot_id = boot_id.unwrap_or(node.str("/status/nodeInfo/bootID"));
        kubelet::boot(hub, &node, boot_id, version).await.map(drop)
    })
    .await
}

impl Machines {
    /// Does some work to its end even if the caller goes away, so that nothing is left stopped.
    async fn work<T, F>(&self, work: impl FnOnce(Arc<Site>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let hub = self.0.sites().get("").cloned().context("the sandbox is not running")?;
        let (sender, outcome) = tokio::sync::oneshot::channel();
        let work = work(hub);
        self.0.control.spawn(async move { drop(sender.send(work.await)) });
        outcome.await.context("the sandbox is stopping")?
    }

    /// Swaps in the servers of a version.
    pub async fn replace_servers(&self, version: Version) -> Result<()> {
        self.work(async move |hub| hub.plane()?.move_to(&version, Duration::ZERO).await).await
    }

    /// Gives a node the kubelet of the control plane's version.
    pub async fn replace_kubelet(&self, name: String) -> Result<()> {
        self.work(async move |hub| boot(&hub, &name, None, hub.plane()?.version().as_ref()).await)
            .await
    }

    /// Registers a worker of the control plane's version, and returns its name.
    pub async fn add_worker(&self) -> Result<String> {
        self.work(async |hub| {
            let version = hub.plane()?.version().context("no servers are running")?;
            let mut names = (hub.settings().workers..).map(plain::worker);
            let name =
                names.find(|name| hub.store.get(Res::Node, "", name).is_none()).unwrap_or_default();
            retry_transient(|| plain::register_worker(&hub, &name, &version)).await?;
            Ok(name)
        })
        .await
    }

    pub async fn restart_servers(&self) -> Result<()> {
        self.work(async |hub| hub.plane()?.restart(AWAY).await).await
    }

    /// Takes a node down, and brings it up as it was.
    pub async fn reboot(&self, name: String) -> Result<()> {
        self.work(async move |hub| {
            retry_transient(|| async {
                let Some(node) = hub.store.get(Res::Node, "", &name) else { return Ok(()) };
                kubelet::shut_down(&hub, &node).await
            })
            .await?;
            tokio::time::sleep(AWAY).await;
            // The modelled machine-config daemon keeps its progress in the boot ID.
            let boot_id = hub.settings().is_plain().then(|| uuid((&name, now())));
            boot(&hub, &name, boot_id.as_deref(), None).await
        })
        .await
    }
}
