//! The checks that a NodePool passes before its controller acts, in the real order and words.

use serde_json::Value;

use super::super::{
    annotations::CORE_CONFIG,
    control_plane::CORE_CONFIGS,
    hosted_cluster::{ACTIVE, home, paused},
    ignition,
};
use crate::{
    model::Version,
    sandbox::{
        Fault,
        json_ext::{JsonExt, Status, hash},
        releases::Payload,
        resources::Res,
        site::Site,
    },
};

/// The reason of most conditions that stop a pool.
const INVALID: &str = "ValidationFailed";
/// How many minors a pool may be behind its control plane.
const MOST_SKEW: u64 = 3;

/// What a pool's nodes should be running.
pub struct Target {
    pub payload: Payload,
    /// The manifests of the core configs and of the pool's own.
    pub config: String,
    /// Stands for both. A change to it rolls the nodes.
    pub hash: String,
}

impl Target {
    /// The name of its token Secret.
    pub fn token(&self, pool: &Value) -> String {
        format!("{}{}-{}", ignition::TOKEN, pool.name(), self.hash)
    }

    /// The name of the Secret that new hosts boot from.
    pub fn user_data(&self, pool: &Value) -> String {
        format!("{}{}-{}", ignition::USER_DATA, pool.name(), self.hash)
    }
}

/// Sets the condition of each check in turn, and returns the target if none of them stops the pool.
pub fn validate(hub: &Site, cluster: &Value, pool: &Value, status: &mut Status) -> Option<Target> {
    let scaling = &pool["spec"]["autoScaling"];
    let bounds =
        format!("Maximum nodes: {}, Minimum nodes: {}", scaling.int("/max"), scaling.int("/min"));
    let bounds = if scaling.is_null() { "" } else { &bounds };
    status.set("AutoscalingEnabled", !scaling.is_null(), "AsExpected", bounds);
    record(status, "UpdateManagementEnabled", INVALID, "", management(pool))?;
    let using = format!("Using release image: {}", pool.str("/spec/release/image"));
    let release = release(hub, cluster, pool);
    let release = release.map_err(|why| format!("Failed to get release image: {why}"));
    let mut payload = record(status, "ValidReleaseImage", INVALID, &using, release)?;
    // This condition is there only while it is False.
    if let Some((reason, message)) = missing_endpoint(hub, cluster) {
        status.set("IgnitionEndpointAvailable", false, reason, message);
        return None;
    }
    status.remove("IgnitionEndpointAvailable");
    record(status, "ValidArchPlatform", "InvalidArchPlatform", "", architecture(cluster, pool))?;
    match paused(pool) {
        Some(why) => status.set("ReconciliationActive", false, "ReconciliationPaused", &why),
        None => status.set("ReconciliationActive", true, "ReconciliationActive", ACTIVE),
    }
    // An unsupported skew is only reported.
    let skew = skew(cluster, &payload.version);
    record(
        status,
        "SupportedVersionSkew",
        "UnsupportedSkew",
        "Release image version is valid",
        skew,
    );
    let config = record(status, "ValidMachineConfig", INVALID, "", config(hub, cluster, pool))?;
    if let Ok(running) = pool.str("/status/version").parse()
        && hub.fault() == Some(Fault::NodePoolNeverRolls)
    {
        payload = hub.settings().releases.of(&running);
    }
    let hash = format!("{:08x}", hash((&payload.version, &config)) >> 32);
    Some(Target { payload, config, hash })
}

/// Sets a check's condition: False with `reason` and the error, or else True with `message`.
fn record<T>(
    status: &mut Status,
    condition: &str,
    reason: &str,
    message: &str,
    outcome: Result<T, String>,
) -> Option<T> {
    match &outcome {
        Ok(_) => status.set(condition, true, "AsExpected", message),
        Err(why) => status.set(condition, false, reason, why),
    }
    outcome.ok()
}

/// A rolling update needs its limits. The real CRD supplies them if `replace` is absent altogether.
fn management(pool: &Value) -> Result<(), String> {
    let replace = &pool["spec"]["management"]["replace"];
    if !super::in_place(pool)
        && replace["strategy"] == "RollingUpdate"
        && replace["rollingUpdate"].is_null()
    {
        return Err(r#"this is unsupported. "Replace" upgrade type with strategy "RollingUpdate" require a MaxUnavailable and MaxSurge"#.into());
    }
    Ok(())
}

/// Why a NodePool's release is refused.
#[derive(Debug, thiserror::Error)]
enum PoolReleaseError {
    #[error("failed to look up release image metadata: {image} was not found")]
    NotFound { image: String },
    #[error("y-stream downgrade from \"{current}\" to \"{wanted}\" is not supported")]
    Downgrade { current: Version, wanted: Version },
    #[error("the latest version supported is: \"{plane}\". Attempting to use: \"{wanted}\"")]
    AheadOfControlPlane { plane: String, wanted: Version },
}

/// The version in the newest of a HostedCluster's history entries that passes a test, or else in
/// the newest of all.
fn plane_version(cluster: &Value, counts: impl Fn(&Value) -> bool) -> Option<Version> {
    let history = cluster.all("/status/version/history");
    history.iter().find(|entry| counts(entry)).or(history.first())?.str("/version").parse().ok()
}

/// The release that a NodePool asks for, if it may have it.
fn release(hub: &Site, cluster: &Value, pool: &Value) -> Result<Payload, PoolReleaseError> {
    let image = pool.str("/spec/release/image");
    let payload = hub.settings().releases.pull(image);
    let payload = payload.ok_or_else(|| PoolReleaseError::NotFound { image: image.to_owned() })?;
    let wanted = payload.version.clone();
    if let Ok(current) = pool.str("/status/version").parse::<Version>()
        && current.minor() > wanted.minor()
    {
        return Err(PoolReleaseError::Downgrade { current, wanted });
    }
    match plane_version(cluster, |entry| !entry["completionTime"].is_null()) {
        Some(plane) if plane.minor() < wanted.minor() => {
            let plane = plane.to_string();
            let plane = plane.strip_suffix(".0").unwrap_or(&plane).to_owned();
            Err(PoolReleaseError::AheadOfControlPlane { plane, wanted })
        }
        _ => Ok(payload),
    }
}

/// The reason and message, if hosts have nowhere to fetch their config from.
fn missing_endpoint(hub: &Site, cluster: &Value) -> Option<(&'static str, &'static str)> {
    if cluster.str("/status/ignitionEndpoint").is_empty() {
        return Some(("IgnitionEndpointMissing", "Ignition endpoint not available, waiting"));
    }
    let authority = hub.store.get(Res::Secret, &home(cluster), ignition::AUTHORITY);
    authority
        .is_none()
        .then_some(("IgnitionCACertMissing", "still waiting for ignition CA cert Secret to exist"))
}

/// A pool's processors must be those that its cluster's release was built for.
fn architecture(cluster: &Value, pool: &Value) -> Result<(), String> {
    let wanted = pool["spec"]["arch"].as_str().unwrap_or("amd64");
    let built = cluster.str("/status/payloadArch");
    if built.eq_ignore_ascii_case(wanted) {
        return Ok(());
    }
    Err(format!(
        "NodePool CPU arch, {wanted}, is not supported by the HostedCluster payload type, {built}"
    ))
}

/// A pool may not be ahead of its control plane even by a patch, nor far behind it.
fn skew(cluster: &Value, wanted: &Version) -> Result<(), String> {
    match plane_version(cluster, |entry| entry["state"] == "Completed") {
        Some(plane) if *wanted > plane => Err(format!(
            "NodePool version {wanted} cannot be higher than the HostedCluster version {plane}"
        )),
        Some(plane) if wanted.minor() + MOST_SKEW < plane.minor() => Err(format!(
            "NodePool minor version 4.{} is less than 4.{}, which is the minimum NodePool version compatible with the 4.{} HostedCluster",
            wanted.minor(),
            plane.minor() - MOST_SKEW,
            plane.minor()
        )),
        _ => Ok(()),
    }
}

/// The manifests in the control plane's core ConfigMaps and in those of `spec.config`.
fn config(hub: &Site, cluster: &Value, pool: &Value) -> Result<String, String> {
    let home = home(cluster);
    let core = |map: &Value| map.namespace() == home && map.label(CORE_CONFIG) == Some("true");
    let mut maps = hub.store.select(Res::ConfigMap, core);
    if maps.len() != CORE_CONFIGS.len() {
        let expected = CORE_CONFIGS.len();
        return Err(format!("expected {expected} core ignition configs, found {}", maps.len()));
    }
    for name in pool.all("/spec/config").iter().map(|reference| reference.str("/name")) {
        let map = hub.store.get(Res::ConfigMap, pool.namespace(), name);
        maps.push(map.ok_or_else(|| format!("ConfigMap {name:?} not found"))?);
    }
    Ok(maps.iter().map(|map| map.str("/data/config")).collect::<Vec<_>>().join("\n---\n"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case("4.22.1", "")]
    #[case("4.19.0", "")]
    #[case("4.22.2", "cannot be higher than the HostedCluster version 4.22.1")]
    #[case("4.18.9", "4.18 is less than 4.19")]
    fn skew_is_from_the_last_completed_release(#[case] pool: &str, #[case] complaint: &str) {
        let history = json!([
            {"version": "4.22.2", "state": "Partial"},
            {"version": "4.22.1", "state": "Completed"},
        ]);
        let cluster = json!({"status": {"version": {"history": history}}});
        let said = super::skew(&cluster, &pool.parse().unwrap()).err().unwrap_or_default();
        assert!(said.contains(complaint) && said.is_empty() == complaint.is_empty(), "{said}");
    }
}
