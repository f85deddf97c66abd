//! What the Cluster Version Operator checks before it accepts a release.

use serde_json::Value;

use crate::{
    model::Version,
    sandbox::{Fault, json_ext::JsonExt, releases::Payload, resources::Res, site::Site},
};

/// Why a release is refused, or a gate is closed: a condition's reason and message.
#[derive(Debug, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct GateError {
    pub reason: String,
    pub message: String,
}

impl GateError {
    /// Pairs a reason with its message.
    fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into() }
    }
}

/// Fails with this reason and message.
fn refuse<T>(reason: &str, message: String) -> Result<T, GateError> {
    Err(GateError::new(reason, message))
}

/// The reason for a request that names no known release.
pub const INVALID: &str = "InvalidClusterVersion";
/// The reason of the gate that overrides close.
const OVERRIDES_SET: &str = "ClusterVersionOverridesSet";

/// Why `Upgradeable` is False, if it is.
pub fn closed_gate(site: &Site, version: &Value) -> Option<GateError> {
    if version.all("/spec/overrides").iter().any(|entry| entry["unmanaged"] == true) {
        let message = "Disabling ownership via cluster version overrides prevents upgrades. Please remove overrides before continuing.";
        return Some(GateError::new(OVERRIDES_SET, message));
    }
    let gates = site
        .store
        .get(Res::ConfigMap, "openshift-config-managed", "admin-gates")
        .unwrap_or_default();
    let acks = site.store.get(Res::ConfigMap, "openshift-config", "admin-acks").unwrap_or_default();
    let running: Version = version.str("/status/history/0/version").parse().ok()?;
    let due = |gate: &str| {
        gate.starts_with(&format!("ack-4.{}-", running.minor())) && acks["data"][gate] != "true"
    };
    if let Some((_, message)) =
        gates["data"].as_object().into_iter().flatten().find(|(gate, _)| due(gate))
    {
        return Some(GateError::new("AdminAckRequired", message.as_str().unwrap_or_default()));
    }
    let operators = site.store.list(Res::ClusterOperator);
    if let Some(operator) =
        operators.iter().find(|operator| operator.condition("Upgradeable")["status"] == "False")
    {
        let gate = operator.condition("Upgradeable");
        let message = format!(
            "Cluster operator {} should not be upgraded between minor versions: {}",
            operator.name(),
            gate.str("/message")
        );
        return Some(GateError::new(gate.str("/reason"), message));
    }
    // As on a real cluster, this outlives the update that it is about.
    let entries = version.all("/status/history").len();
    let over = site.completed() && site.after(format_args!("upgradeable/{entries}"), 300..1200);
    let message =
        "An update is already in progress and the details are in the Progressing condition";
    (!over).then(|| GateError::new("UpdateInProgress", message))
}

/// The pullspec that `spec.desiredUpdate` stands for, if it asks for anything.
pub fn requested_image(version: &Value) -> Result<Option<String>, GateError> {
    let image = version.str("/spec/desiredUpdate/image");
    let wanted = version.str("/spec/desiredUpdate/version");
    if !image.is_empty() || wanted.is_empty() {
        return Ok(Some(image.to_owned()).filter(|image| !image.is_empty()));
    }
    let mut known =
        version.all("/status/availableUpdates").iter().chain(version.all("/status/history"));
    match known.find(|release| release["version"] == wanted) {
        Some(release) => Ok(Some(release.str("/image").to_owned())),
        None => refuse(
            INVALID,
            format!(
                "The cluster version is invalid: spec.desiredUpdate.version: Invalid value: {wanted:?}: when image is empty the update must be an available update"
            ),
        ),
    }
}

/// The release in this image, if the cluster may go to it.
///
/// Unlike the real operator, this takes a tag without `force`: there are no signatures to check.
pub fn accept(site: &Site, version: &Value, image: &str) -> Result<Payload, GateError> {
    let asked = version.str("/spec/desiredUpdate/version");
    let force = version["spec"]["desiredUpdate"]["force"] == true;
    let subject = format!("version={asked:?} image={image:?}");
    let Some(payload) = site.settings().releases.pull(image) else {
        return refuse(
            "RetrievePayload",
            format!(
                "Retrieving payload failed {subject} failure=Unable to download and prepare the update"
            ),
        );
    };
    if site.fault() == Some(Fault::ReleaseNotAccepted) && !force {
        let failure = "The update cannot be verified: unable to verify the signature against keyrings: verifier-public-key-redhat";
        return refuse(
            "RetrievePayload",
            format!("Retrieving payload failed {subject} failure={failure}"),
        );
    }
    if !asked.is_empty() && asked != payload.version.to_string() {
        let failure = format!(
            "release image version {} does not match the expected upstream version {asked}",
            payload.version
        );
        return refuse(
            "VerifyPayloadVersion",
            format!("Verifying payload failed {subject} failure={failure}"),
        );
    }
    let current: Version =
        version.str("/status/history/0/version").parse().unwrap_or(payload.version.clone());
    let minor = payload.version.minor() != current.minor();
    let rollback = !minor && version.str("/status/history/1/image") == image;
    let failure = match closed_gate(site, version) {
        _ if force => None,
        _ if payload.version < current && !rollback => {
            Some(format!("{} is less than the current target {current}", payload.version))
        }
        _ if payload.version.minor() > current.minor() + 1 => {
            Some(format!("{} is more than one minor version beyond {current}", payload.version))
        }
        Some(GateError { reason, message }) if minor || reason == OVERRIDES_SET => Some(format!(
            "Precondition \"ClusterVersionUpgradeable\" failed because of {reason:?}: {message}"
        )),
        _ => None,
    };
    match failure {
        Some(failure) => refuse(
            "PreconditionChecks",
            format!("Preconditions failed for payload loaded {subject}: {failure}"),
        ),
        None => Ok(payload),
    }
}
