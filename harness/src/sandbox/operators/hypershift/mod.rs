//! The simulated HyperShift operator, Cluster API and host inventory.

mod annotations;
mod hosted_cluster;
pub mod hosts;
mod in_place;
mod machine;
mod machine_set;
mod node_pool;

use std::sync::Arc;

use futures::FutureExt;

use crate::sandbox::{resources::Res::*, site::Site};

/// Starts the controllers on the hub.
pub fn start(site: &Arc<Site>) {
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
    site.run_controller("Machine controller", &[Machine, AgentMachine, Agent, Node, Pod], |site| {
        machine::reconcile_all(site).boxed()
    });
    site.run_controller("host inventory", &[Agent, BareMetalHost], |site| {
        hosts::reconcile_all(site).boxed()
    });
}
