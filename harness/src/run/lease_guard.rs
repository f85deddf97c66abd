//! A run's hold on its cluster's Lease, from taking it to giving it back.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::{Lease, LeaseError};

/// Holds a Lease and keeps it renewed. With no Lease, it does nothing and is never lost.
#[derive(Default)]
pub struct LeaseGuard {
    pub lease: Option<Arc<Lease>>,
    /// It renews the Lease, and ends only if that is lost.
    keeper: Option<AbortOnDropHandle<String>>,
}

impl LeaseGuard {
    /// Takes the Lease. `cluster` is the cluster's identity.
    pub async fn begin(&mut self, cluster: Option<String>) -> Result<(), LeaseError> {
        let Some(lease) = self.lease.clone() else { return Ok(()) };
        lease.take().await?;
        let keep = async move { lease.keep(cluster.as_deref()).await };
        self.keeper = Some(AbortOnDropHandle::new(tokio::spawn(keep)));
        Ok(())
    }

    /// Resolves, with the reason, if the cluster is no longer this run's.
    pub async fn lost(&mut self) -> String {
        match &mut self.keeper {
            Some(keeper) => keeper.await.unwrap_or_else(|crash| crash.to_string()),
            None => std::future::pending().await,
        }
    }

    pub fn was_lost(&self) -> bool {
        self.keeper.as_ref().is_some_and(AbortOnDropHandle::is_finished)
    }

    pub async fn end(self) {
        drop(self.keeper);
        if let Some(lease) = self.lease {
            lease.release(false).await;
        }
    }
}
