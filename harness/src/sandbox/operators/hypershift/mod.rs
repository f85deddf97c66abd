//! The simulated HyperShift operator, ignition server, Cluster API and host inventory.
//!
//! They speak to each other only through the objects that the real ones use, so a real NodePool
//! controller can take the place of the model.

mod annotations;
pub mod cluster_api;
mod control_plane;
mod hosted_cluster;
pub mod hosts;
mod ignition;
mod in_place;
mod node_pool;

use std::sync::Arc;

use futures::FutureExt;

use self::cluster_api::{machine, machine_deployment, machine_set};
use crate::sandbox::{resources::Res::*, site::Site};

/// Starts the controllers on the hub.
pub fn start(site: &Arc<Site>) {
    site.run_controller(
        "HostedCluster controller",
        &[HostedCluster, Deployment, ClusterVersion],
        |site| hosted_cluster::reconcile_all(site).boxed(),
    );
    if !site.settings().real_node_pools() {
        site.run_controller(
            "NodePool controller",
            &[NodePool, HostedCluster, MachineDeployment, MachineSet, Machine, Secret, ConfigMap],
            |site| node_pool::reconcile_all(site).boxed(),
        );
    }
    site.run_controller("ignition server", &[Secret], |site| ignition::reconcile_all(site).boxed());
    site.run_controller("in-place upgrader", &[MachineSet, Machine, Secret, Node, Pod], |site| {
        in_place::reconcile_all(site).boxed()
    });
    site.run_controller(
        "MachineDeployment controller",
        &[MachineDeployment, MachineSet, Machine],
        |site| machine_deployment::reconcile_all(site).boxed(),
    );
    site.run_controller("MachineSet controller", &[MachineSet, Machine], |site| {
        machine_set::reconcile_all(site).boxed()
    });
    site.run_controller(
        "Machine controller",
        &[Machine, MachineDeployment, AgentMachine, Agent, Secret, Node, Pod],
        |site| machine::reconcile_all(site).boxed(),
    );
    site.run_controller("host inventory", &[Agent, BareMetalHost], |site| {
        hosts::reconcile_all(site).boxed()
    });
}
