//! What the conditions of a HostedCluster and of a NodePool mean.

use super::{Condition, Fields, Object, relations::UPDATE_IN_PROGRESS};
use crate::model::Version;

/// The annotation that holds the config which all of a pool's nodes are taken to run.
pub const CURRENT_CONFIG: &str = "hypershift.openshift.io/nodePoolCurrentConfigVersion";

/// The conditions that say whether a pool is rolling out a release or a config.
const ROLLOUTS: [&str; 2] = ["UpdatingVersion", "UpdatingConfig"];

pub fn paused(object: &Object) -> bool {
    object.condition("ReconciliationActive").is_false()
}

/// The conditions by which HyperShift refuses to act on an object's release.
pub fn refusals(object: &Object) -> impl Iterator<Item = Condition<'_>> {
    let blocked = Some(object.condition("Progressing")).filter(|one| one.reason() == "Blocked");
    let invalid = &[("ValidReleaseImage", "False"), ("ReconciliationActive", "False")];
    object.conditions_at(invalid).chain(blocked)
}

/// Whether a HostedCluster is blocked only by the gate of its last update, which opens unaided.
pub fn awaits_last_update(cluster: &Object) -> bool {
    cluster.condition("Progressing").message().contains("not upgradeable")
        && UPDATE_IN_PROGRESS.contains(&cluster.condition("ClusterVersionUpgradeable").reason())
}

/// Whether a pool is refused only until its control plane has reached the same minor.
pub fn awaits_control_plane(pool: &Object, cluster: &Object) -> bool {
    let refusal = pool.condition("ValidReleaseImage").message();
    let newest = cluster.at("status.version.history.0");
    let begun = newest.text("version").parse().is_ok_and(|version: Version| {
        refusal.contains(&format!("use: \"{}.{}.", version.major(), version.minor()))
    });
    let on_its_way = if begun {
        newest["state"] == "Partial"
    } else {
        cluster.condition("Progressing").is_true()
            || cluster.at("spec.release.image") == pool.at("spec.release.image")
    };
    refusal.contains("the latest version supported is") && on_its_way
}

/// The condition by which a pool's controller gives up on its spec, whatever the release.
pub fn invalid_spec(pool: &Object) -> Option<Condition<'_>> {
    let stops = &[
        ("ValidMachineConfig", "False"),
        ("ValidTuningConfig", "False"),
        ("ValidPlatformImage", "False"),
        ("UpdateManagementEnabled", "False"),
        ("ValidArchPlatform", "False"),
    ];
    // The controller says this of many a healthy pool, and carries on.
    let harmless = |condition: &Condition| {
        condition.kind() == "ValidArchPlatform"
            && condition.message().contains("is not supported for platform")
    };
    pool.conditions_at(stops).find(|one| one.generation() >= pool.generation() && !harmless(one))
}

/// The condition by which a pool cannot give a node its config. That can clear by itself.
pub fn ignition_failure(pool: &Object) -> Option<Condition<'_>> {
    let payload = pool.condition("ValidGeneratedPayload");
    // A failure's status is empty, and every rollout passes through `NotFound` and no reason.
    let failed = !matches!(payload.reason(), "" | "AsExpected" | "NotFound") && !payload.is_true();
    let endpoint = Some(pool.condition("IgnitionEndpointAvailable")).filter(|one| one.is_false());
    endpoint.or(failed.then_some(payload))
}

/// The condition by which an in-place rollout has given up on a node.
pub fn in_place_failure(pool: &Object) -> Option<Condition<'_>> {
    let rollouts = ROLLOUTS.map(|kind| pool.condition(kind));
    rollouts.into_iter().find(|condition| condition.reason() == "InplaceUpgradeFailed")
}

/// Whatever keeps a pool from rolling out, other than a refusal of its release.
pub fn pool_failure(pool: &Object) -> Option<Condition<'_>> {
    invalid_spec(pool).or_else(|| ignition_failure(pool)).or_else(|| in_place_failure(pool))
}

/// Whether a pool has started on a release, and has not finished.
pub fn rolling(pool: &Object) -> bool {
    let rollout = pool.condition("UpdatingVersion");
    matches!(rollout.status(), "True" | "unknown") || rollout.reason() == "InplaceUpgradeFailed"
}

/// Whether a pool's nodes are joined by hand, so that it has no Machines and counts no replicas.
pub fn user_provisioned(pool: &Object) -> bool {
    pool.text("spec.platform.type") == "None"
        || pool.text("spec.platform.ibmcloud.providerType") == "UPI"
}

pub fn in_place(pool: &Object) -> bool {
    pool.text("spec.management.upgradeType") == "InPlace"
}
