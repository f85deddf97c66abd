//! The keys through which HyperShift's controllers speak to each other.

/// Names the NodePool: an annotation on Cluster API objects, and a label on nodes.
pub const POOL: &str = "hypershift.openshift.io/nodePool";
/// The config that an in-place pool's nodes are to run.
pub const TARGET_CONFIG: &str = "hypershift.openshift.io/nodePoolTargetConfigVersion";
/// The config that a pool or a Machine runs.
pub const CURRENT_CONFIG: &str = "hypershift.openshift.io/nodePoolCurrentConfigVersion";
/// How many of an in-place pool's nodes may be out of service at once.
pub const MAX_UNAVAILABLE: &str = "hypershift.openshift.io/nodePoolMaxUnavailable";
