//! The keys through which HyperShift's controllers speak to each other.

/// Names the NodePool: an annotation on Cluster API objects and Secrets, and a label on nodes.
pub const POOL: &str = "hypershift.openshift.io/nodePool";
/// The config that an in-place pool's nodes are to run.
pub const TARGET_CONFIG: &str = "hypershift.openshift.io/nodePoolTargetConfigVersion";
/// The config that all the nodes of a pool, or of an in-place MachineSet, are taken to run.
pub const CURRENT_CONFIG: &str = "hypershift.openshift.io/nodePoolCurrentConfigVersion";
/// How many of an in-place pool's nodes may be out of service at once.
pub const MAX_UNAVAILABLE: &str = "hypershift.openshift.io/nodePoolMaxUnavailable";
/// How far the in-place upgrader has come with a MachineSet.
pub const UPGRADE_PROGRESS: &str = "hypershift.openshift.io/nodePoolUpgradeInProgressTrue";
/// Why the in-place upgrader has stopped on a MachineSet.
pub const UPGRADE_FAILURE: &str = "hypershift.openshift.io/nodePoolUpgradeInProgressFalse";
/// The release that HyperShift takes a Machine to run.
pub const RELEASE_VERSION: &str = "hypershift.openshift.io/release-version";
/// Marks a token Secret, for which the ignition server is to make a payload.
pub const IGNITION_CONFIG: &str = "hypershift.openshift.io/ignition-config";
/// Marks a token Secret whose payload a host has fetched.
pub const IGNITION_REACHED: &str = "hypershift.openshift.io/ignition-reached";
/// The `upgradeType` of a token Secret's pool.
pub const UPGRADE_TYPE: &str = "hypershift.openshift.io/node-pool-upgrade-type";
/// The label of the ConfigMaps that a control plane wants on every node.
pub const CORE_CONFIG: &str = "hypershift.openshift.io/core-ignition-config";
/// Tells Cluster API to leave an object alone.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
