//! The sandbox's servers with nothing else, for benchmarks to compare with.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{Binaries, Scratch, plane::Plane};

/// Dropping it ends its processes.
pub struct BarePlane {
    plane: Plane,
    _scratch: Scratch,
}

impl BarePlane {
    /// Starts etcd and the API server of an OpenShift release.
    pub async fn start(release: &str) -> Result<Self> {
        crate::model::tls::provider();
        let scratch = Scratch::new()?;
        let release = release.parse().map_err(|why: String| anyhow!(why))?;
        let plane = Plane::start(
            "bare",
            scratch.path(),
            &Binaries::of_environment(),
            &release,
            Duration::from_secs(50),
            "",
        )
        .await?;
        Ok(Self { plane, _scratch: scratch })
    }

    pub fn start_controllers(&self) -> Result<()> {
        self.plane.start_controllers()
    }

    pub async fn replace(&self, release: &str) -> Result<()> {
        self.plane
            .move_to(&release.parse().map_err(|why: String| anyhow!(why))?, Duration::ZERO)
            .await
    }

    pub fn kubeconfig(&self) -> Result<String> {
        self.plane.admin_kubeconfig()
    }
}
