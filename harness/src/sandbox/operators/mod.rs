//! The modelled operators. Apart from starting and replacing control planes, they act only
//! through the API.

mod cluster_operator;
pub mod config_pool;
mod hosted_cluster;
pub mod hosts;
mod in_place;
pub mod kubelet;
mod machine;
mod machine_set;
mod meddling;
mod node_pool;
mod node_update;
mod payload;
mod version_gates;
mod version_operator;
mod workload;

use std::sync::Arc;

use super::{resources::Res::*, site::Site};

pub fn start(site: &Arc<Site>) {
    macro_rules! run {
        ($name:literal, $pass:path, $kinds:expr) => {{
            let shared = site.clone();
            site.control().controller($name, $kinds, move || {
                let site = shared.clone();
                async move { $pass(&site).await }
            });
        }};
    }
    if !site.is_outer() {
        site.control().spawn(kubelet::heartbeats(site.clone()));
        run!("kubelet", kubelet::pass, &[Pod, Node]);
        run!(
            "Cluster Version Operator",
            version_operator::pass,
            &[ClusterVersion, ClusterOperator, Deployment, ConfigMap]
        );
        run!(
            "cluster operators",
            cluster_operator::pass,
            &[ClusterVersion, ClusterOperator, Deployment, DaemonSet, Node, MachineConfigPool]
        );
    }
    if site.is_hub() && !site.is_outer() {
        run!(
            "Machine Config Operator",
            config_pool::pass,
            &[MachineConfigPool, MachineConfig, Node, Pod, ClusterVersion]
        );
        run!("bystander", meddling::pass, &[ClusterVersion]);
    }
    if site.is_hub() && site.settings().hosted {
        run!(
            "HostedCluster controller",
            hosted_cluster::pass,
            &[HostedCluster, Deployment, ClusterVersion]
        );
        run!(
            "NodePool controller",
            node_pool::pass,
            &[NodePool, HostedCluster, MachineDeployment, MachineSet, Machine, Node]
        );
        run!("in-place upgrader", in_place::pass, &[MachineSet, Machine, Node, Pod]);
        run!(
            "MachineSet controller",
            machine_set::pass,
            &[MachineDeployment, MachineSet, Machine, Node]
        );
        run!("Machine controller", machine::pass, &[Machine, AgentMachine, Agent, Node, Pod]);
        run!("host inventory", hosts::pass, &[Agent, BareMetalHost]);
    }
}
