//! The sandbox's servers with nothing else, for benchmarks to compare with.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::plane::{Binaries, Plane, Scratch};
use crate::model::Version;

/// Parses the name of a release.
fn version(release: &str) -> Result<Version> {
    release.parse::<Version>().map_err(|why| anyhow!("{why}"))
}

/// One control plane with no simulated operators.
///
/// Dropping it ends its processes.
pub struct BarePlane {
    plane: Plane,
    _scratch: Scratch,
}

impl BarePlane {
    /// Starts etcd and the API server of an OpenShift release.
    pub async fn start(release: &str) -> Result<Self> {
        Self::start_with(release, "").await
    }

    /// The same, with more flags for the API server.
    pub async fn start_with(release: &str, flags: &str) -> Result<Self> {
        crate::model::tls::provider();
        let scratch = Scratch::new()?;
        let release = version(release)?;
        let plane = Plane::start(
            "bare",
            scratch.path(),
            &Binaries::of_environment(),
            &release,
            Duration::from_secs(50),
            flags,
        )
        .await?;
        Ok(Self { plane, _scratch: scratch })
    }

    /// Starts the controller manager and the scheduler.
    pub fn start_controllers(&self) -> Result<()> {
        self.plane.start_controllers()
    }

    /// Swaps in the servers of another release.
    pub async fn replace(&self, release: &str) -> Result<()> {
        self.plane.move_to(&version(release)?, Duration::ZERO).await
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> Result<String> {
        self.plane.admin_kubeconfig()
    }
}
