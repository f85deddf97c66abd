//! The operators of a release, in the run levels in which they are updated.

use super::workload::Workload;
use crate::sandbox::site::Site;

/// What becomes of an operator in a hosted cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hosted {
    Absent,
    /// Its operands run on the hub, and its status is wired to healthy.
    StandIn,
    Runs,
}

/// One cluster operator of a release.
#[derive(Debug)]
pub struct Operator {
    pub name: &'static str,
    pub level: u8,
    pub hosted: Hosted,
    pub operand: Option<Workload<'static>>,
}

/// An operator with no operand.
const fn plain(name: &'static str, level: u8, hosted: Hosted) -> Operator {
    Operator { name, level, hosted, operand: None }
}

/// An operator that rolls a workload.
const fn running(
    name: &'static str,
    level: u8,
    hosted: Hosted,
    operand: Workload<'static>,
) -> Operator {
    Operator { name, level, hosted, operand: Some(operand) }
}

/// The network operator's DaemonSet.
pub const OVN: Workload = Workload {
    sidecars: &[
        "ovn-controller",
        "ovn-acl-logging",
        "kube-rbac-proxy",
        "kube-rbac-proxy-ovn-metrics",
    ],
    ..Workload::daemon_set("openshift-ovn-kubernetes", "ovnkube-node")
};
/// The Machine Config Operator's DaemonSet.
pub const CONFIG_DAEMON: Workload =
    Workload::daemon_set("openshift-machine-config-operator", "machine-config-daemon");

/// Every simulated operator, by run level.
const OPERATORS: &[Operator] = &[
    plain("etcd", 20, Hosted::Absent),
    plain("kube-apiserver", 20, Hosted::StandIn),
    plain("kube-controller-manager", 25, Hosted::StandIn),
    plain("kube-scheduler", 25, Hosted::StandIn),
    running(
        "ingress",
        50,
        Hosted::Runs,
        Workload::deployment("openshift-ingress", "router-default", 2),
    ),
    running(
        "monitoring",
        50,
        Hosted::Runs,
        Workload::daemon_set("openshift-monitoring", "node-exporter"),
    ),
    plain("node-tuning", 50, Hosted::Runs),
    plain("storage", 50, Hosted::Runs),
    running("dns", 70, Hosted::Runs, Workload::daemon_set("openshift-dns", "dns-default")),
    running("network", 70, Hosted::Runs, OVN),
    running("machine-config", 80, Hosted::Absent, CONFIG_DAEMON),
];

/// The operators that this cluster has.
pub fn operators(site: &Site) -> impl Iterator<Item = &'static Operator> + use<> {
    let hub = site.is_hub();
    OPERATORS.iter().filter(move |operator| hub || operator.hosted != Hosted::Absent)
}

impl Operator {
    /// Whether, in this cluster, the operator has a status and no pod.
    pub fn stands_in(&self, site: &Site) -> bool {
        !site.is_hub() && self.hosted == Hosted::StandIn
    }

    /// The namespace and name of the operator's own Deployment.
    pub fn home(&self) -> (String, String) {
        (format!("openshift-{}-operator", self.name), format!("{}-operator", self.name))
    }
}
