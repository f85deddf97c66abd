//! The simulated operators. Apart from starting and replacing control planes, they act only
//! through the API.

pub mod bootstrap;
mod cluster_operator;
mod config_pool;
pub mod hypershift;
pub mod kubelet;
mod machine_config;
mod node_update;
mod payload;
pub mod plain;
mod pod_status;
mod third_party;
mod version_gates;
mod version_operator;
mod workload;

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;

use super::{
    resources::Res::*,
    site::{SandboxState, Site},
};
use crate::model::Version;

/// Starts the hub, or the hosted cluster of a control-plane namespace, with all of its operators.
pub async fn start_cluster(
    sandbox: &Arc<SandboxState>,
    home: &str,
    release: &Version,
) -> Result<Arc<Site>> {
    let site = bootstrap::start(sandbox, home, release).await?;
    if site.is_hub() && !site.is_outer() && !site.settings().is_plain() {
        machine_config::start(&site).await?;
        site.run_controller("bystander", &[ClusterVersion], |site| {
            third_party::reconcile_all(site).boxed()
        });
    }
    if site.is_hub() && site.settings().hosted {
        hypershift::start(&site);
    }
    Ok(site)
}
