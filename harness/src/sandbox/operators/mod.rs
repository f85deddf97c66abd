//! The simulated operators. Apart from starting and replacing control planes, they act only
//! through the API.

mod annotations;
pub mod bootstrap;
mod cluster_operator;
mod config_pool;
mod hosted_cluster;
pub mod hosts;
mod in_place;
mod kubelet;
mod machine;
mod machine_set;
mod node_pool;
mod node_update;
mod payload;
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
    if site.is_hub() && !site.is_outer() {
        site.run_controller(
            "Machine Config Operator",
            &[MachineConfigPool, MachineConfig, Node, Pod, ClusterVersion],
            |site| config_pool::reconcile_all(site).boxed(),
        );
        site.run_controller("bystander", &[ClusterVersion], |site| {
            third_party::reconcile_all(site).boxed()
        });
    }
    if site.is_hub() && site.settings().hosted {
        site.run_controller(
            "HostedCluster controller",
            &[HostedCluster, Deployment, ClusterVersion],
            |site| hosted_cluster::reconcile_all(site).boxed(),
        );
        site.run_controller(
            "NodePool controller",
            &[NodePool, HostedCluster, MachineDeployment, MachineSet, Machine, Node],
            |site| node_pool::reconcile_all(site).boxed(),
        );
        site.run_controller("in-place upgrader", &[MachineSet, Machine, Node, Pod], |site| {
            in_place::reconcile_all(site).boxed()
        });
        site.run_controller(
            "MachineSet controller",
            &[MachineDeployment, MachineSet, Machine, Node],
            |site| machine_set::reconcile_all(site).boxed(),
        );
        site.run_controller(
            "Machine controller",
            &[Machine, AgentMachine, Agent, Node, Pod],
            |site| machine::reconcile_all(site).boxed(),
        );
        site.run_controller("host inventory", &[Agent, BareMetalHost], |site| {
            hosts::reconcile_all(site).boxed()
        });
    }
    Ok(site)
}
