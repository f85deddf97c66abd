//! Starts and stops clusters. All that a run gets from here is a connection to its hub.

mod sandbox;

use std::path::PathBuf;

use anyhow::{Result, anyhow};

pub use self::sandbox::{SandboxOptions, defaults};
use crate::{
    journal::{Header, ProviderKind},
    model::TimeScale,
    observe::Api,
    plan::Draft,
    sandbox::{Sandbox, Settings},
};

pub enum Provider {
    Sandbox {
        settings: Box<Settings>,
        scale: TimeScale,
        running: Option<(Sandbox, Option<String>)>,
    },
    /// A cluster that already exists.
    Kubeconfig(Api),
}

impl Provider {
    /// Checks the settings, and starts nothing.
    pub fn sandbox(draft: &mut Draft, options: &SandboxOptions) -> Result<Self> {
        let (settings, scale) = sandbox::configure(draft, options)?;
        Ok(Self::Sandbox { settings: Box::new(settings), scale, running: None })
    }

    pub async fn kubeconfig(path: &std::path::Path, context: Option<&str>) -> Result<Self> {
        Api::from_file(path, context).await.map(Self::Kubeconfig).map_err(|why| anyhow!(why))
    }

    /// Only the sandbox shortens time, so a real cluster never inherits its limits.
    pub fn time_scale(&self) -> TimeScale {
        match self {
            Self::Sandbox { scale, .. } => *scale,
            Self::Kubeconfig(_) => TimeScale::REAL,
        }
    }

    pub fn kind(&self) -> ProviderKind {
        match self {
            Self::Sandbox { .. } => ProviderKind::Sandbox,
            Self::Kubeconfig(_) => ProviderKind::Kubeconfig,
        }
    }

    /// Adds what a report must say about where it ran.
    pub fn describe(&self, header: &mut Header) {
        if let Self::Sandbox { settings, .. } = self {
            (header.modelled, header.seed) =
                (crate::sandbox::modelled(settings.hosted), Some(settings.seed));
        }
    }

    /// It may be dropped part-way, and [`Self::stop`] must follow either way.
    pub async fn start(&mut self) -> Result<Api> {
        match self {
            Self::Kubeconfig(api) => Ok(api.clone()),
            Self::Sandbox { settings, running, .. } => {
                let (sandbox, kubeconfig) =
                    running.insert((Sandbox::new((**settings).clone())?, None));
                Api::from_text(kubeconfig.insert(sandbox.start().await?))
                    .await
                    .map_err(|why| anyhow!(why))
            }
        }
    }

    /// Writes the kubeconfig of the clusters that this provider started, by default beside their
    /// other files. Returns where.
    pub fn export(&self, path: Option<PathBuf>) -> Result<Option<PathBuf>> {
        let Self::Sandbox { running: Some((sandbox, Some(kubeconfig))), .. } = self else {
            return Ok(None);
        };
        let path = path.unwrap_or_else(|| sandbox.folder().join("kubeconfig"));
        crate::sandbox::write_private(&path, kubeconfig)
            .map_err(|error| anyhow!("cannot write {}: {error}", path.display()))?;
        Ok(Some(path))
    }

    /// Resolves only if the provider itself breaks.
    pub async fn failure(&self) -> String {
        match self {
            Self::Sandbox { running: Some((sandbox, _)), .. } => {
                format!("the sandbox broke: {}", sandbox.failure().await)
            }
            _ => std::future::pending().await,
        }
    }

    pub async fn stop(self) {
        if let Self::Sandbox { running: Some((sandbox, _)), .. } = self {
            sandbox.stop().await;
        }
    }
}
