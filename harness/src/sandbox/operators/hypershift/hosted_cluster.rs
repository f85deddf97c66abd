//! The HyperShift operator's HostedCluster controller.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{control_plane, ignition};
use crate::sandbox::operators::{bootstrap, workload::Rollout};
use crate::{
    model::{Version, kinds::control_plane_namespace},
    sandbox::{
        error::Reconciled,
        json_ext::{JsonExt, Status},
        releases::Payload,
        resources::Res,
        site::Site,
        store::SharedObject,
    },
};

/// The annotation that sends an upgrade through a closed gate.
const FORCE: &str = "hypershift.openshift.io/force-upgrade-to";
/// The conditions that no fault disturbs.
const ALWAYS_TRUE: [&str; 9] = [
    "Available",
    "ValidConfiguration",
    "ValidReleaseInfo",
    "SupportedHostedCluster",
    "ReconciliationSucceeded",
    "EtcdAvailable",
    "KubeAPIServerAvailable",
    "InfrastructureReady",
    "IgnitionEndpointAvailable",
];

/// A HostedCluster's control-plane namespace.
pub fn home(cluster: &Value) -> String {
    control_plane_namespace(cluster.namespace(), cluster.name())
}

/// The message of `ReconciliationActive=True`.
pub const ACTIVE: &str = "Reconciliation active on resource";

/// The message of `ReconciliationActive=False`, if an object's reconciliation is paused.
///
/// `pausedUntil` is the text `true`, or a time.
pub fn paused(object: &Value) -> Option<String> {
    match object.str("/spec/pausedUntil") {
        "true" => Some("Reconciliation paused until field removed".into()),
        until => crate::model::parse_time(until)
            .filter(|time| *time > chrono::Utc::now())
            .map(|_| format!("Reconciliation paused until: {until}")),
    }
}

/// One pass over every HostedCluster.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    join_all(hub.store.list(Res::HostedCluster).iter().map(|cluster| reconcile(hub, cluster)))
        .await
        .into_iter()
        .collect()
}

/// Why a HostedCluster's release is refused, in the real operator's words.
#[derive(Debug, thiserror::Error)]
enum HostedReleaseError {
    #[error("failed to look up the release image {image}")]
    NotFound { image: String },
    #[error("the latest version supported is: \"{newest}\". Attempting to use: \"{wanted}\"")]
    TooNew { newest: Version, wanted: Version },
    #[error("y-stream downgrade from \"{current}\" to \"{wanted}\" is not supported")]
    Downgrade { current: Version, wanted: Version },
}

/// The release that a HostedCluster asks for, if it may have it.
fn validate(hub: &Site, cluster: &Value) -> Result<Payload, HostedReleaseError> {
    let image = cluster.str("/spec/release/image");
    let payload = hub
        .settings()
        .releases
        .pull(image)
        .ok_or_else(|| HostedReleaseError::NotFound { image: image.to_owned() })?;
    let newest = &hub.settings().newest_hosted;
    if payload.version.minor() > newest.minor() {
        return Err(HostedReleaseError::TooNew { newest: newest.clone(), wanted: payload.version });
    }
    match cluster.str("/status/version/desired/version").parse::<Version>() {
        Ok(current) if current.minor() > payload.version.minor() => {
            Err(HostedReleaseError::Downgrade { current, wanted: payload.version })
        }
        _ => Ok(payload),
    }
}

/// Why the upgrade to this release may not begin, if it may not.
///
/// The force annotation counts only at a closed gate, where one left over from another image blocks.
/// The message never says which gate is closed: only `ClusterVersionUpgradeable` does.
fn blocked(cluster: &Value, payload: &Payload) -> Option<String> {
    let gate = cluster.condition("ClusterVersionUpgradeable");
    let current: Version = cluster.str("/status/version/desired/version").parse().ok()?;
    let own = Some(cluster.str("/spec/controlPlaneRelease/image")).filter(|own| !own.is_empty());
    let why = match cluster.annotation(FORCE) {
        _ if gate.is_null() || gate["status"] == "True" => return None,
        "" if own.is_some() || current.minor() == payload.version.minor() => return None,
        "" => "cluster version is not upgradeable",
        forced if forced == own.unwrap_or(&payload.image) => return None,
        _ => "force upgrade annotation is present but does not match desired release image",
    };
    Some(format!("ClusterVersionUpgradeable condition is false: {why}"))
}

/// The hosted cluster itself, which is started on first use.
async fn guest(hub: &Site, cluster: &Value, payload: &Payload) -> Reconciled<Arc<Site>> {
    let guest = match hub.sibling(&home(cluster)) {
        Some(guest) => guest,
        None => bootstrap::start(&hub.sandbox, &home(cluster), &payload.version).await?,
    };
    let name = format!("{}-admin-kubeconfig", cluster.name());
    if hub.store.get(Res::Secret, cluster.namespace(), &name).is_none() {
        let data = ignition::data([("kubeconfig", &*guest.plane()?.admin_kubeconfig()?)]);
        hub.store
            .apply(
                Res::Secret,
                json!({"metadata": {"namespace": cluster.namespace(), "name": name}, "data": data}),
            )
            .await?;
    }
    control_plane::publish_node_config(hub, &guest).await?;
    Ok(guest)
}

/// Writes one HostedCluster's status, and starts the upgrade that it asks for.
async fn reconcile(hub: &Site, cluster: &SharedObject) -> Reconciled {
    if !hub.after(format_args!("notice/{}/{}", cluster.name(), cluster.generation()), 100..400) {
        return Ok(());
    }
    let mut status = Status::stamped(cluster);
    let valid = validate(hub, cluster);
    let paused = paused(cluster);
    match &paused {
        Some(why) => status.set("ReconciliationActive", false, "ReconciliationPaused", why),
        None => status.set("ReconciliationActive", true, "AsExpected", ACTIVE),
    }
    status.expect(
        "ValidReleaseImage",
        true,
        valid.as_ref().err().map(|why| ("InvalidImage", why.to_string())),
    );
    let stop = match (&valid, &paused) {
        // The real controller gives up on an image that it cannot read before it gets this far.
        (Err(HostedReleaseError::NotFound { .. }), _) | (Ok(_), None) => None,
        (_, Some(why)) => Some(format!("ReconciliationActive condition is false: {why}")),
        (Err(why), None) => Some(format!("ValidReleaseImage condition is false: {why}")),
    };
    if let Some(why) = stop {
        status.set("Progressing", false, "Blocked", &why);
    }
    let mut accepted = None;
    if let Ok(payload) = valid
        && paused.is_none()
    {
        guest(hub, cluster, &payload).await?;
        let begun = control_plane::release(hub, &home(cluster)).as_ref() == Some(&payload);
        let arrived = cluster.str("/status/version/desired/image") == payload.image;
        match blocked(cluster, &payload).filter(|_| !begun) {
            Some(why) => status.set("Progressing", false, "Blocked", &why),
            // True only until the guest names the new image, which is early in the rollout.
            None if arrived => status.set(
                "Progressing",
                false,
                "AsExpected",
                "HostedCluster is at expected version",
            ),
            None => {
                status.set(
                    "Progressing",
                    true,
                    "Progressing",
                    "HostedCluster is deploying, upgrading, or reconfiguring",
                );
                accepted = Some(payload);
            }
        }
    }
    let guest = hub.sibling(&home(cluster));
    if let Some(guest) = &guest {
        mirror(hub, guest, cluster, &mut status);
    }
    hub.store.set_status(Res::HostedCluster, cluster, status.fields).await?;
    match guest.zip(accepted) {
        Some((guest, payload)) => control_plane::roll(hub, &guest, &payload).await,
        None => Ok(()),
    }
}

/// Copies the guest's ClusterVersion, and the health of the control plane's pods.
fn mirror(hub: &Site, guest: &Site, cluster: &Value, status: &mut Status) {
    status.fields["kubeconfig"] = json!({"name": format!("{}-admin-kubeconfig", cluster.name())});
    status.fields["ignitionEndpoint"] = format!("ignition.{}.invalid", guest.home).into();
    status.fields["payloadArch"] = "AMD64".into();
    if let Some(version) = control_plane::version(hub, guest, cluster) {
        status.fields["controlPlaneVersion"] = version;
    }
    ALWAYS_TRUE.iter().for_each(|condition| status.expect(condition, true, None));
    status.put(
        "ExternalDNSReachable",
        "Unknown",
        "StatusUnknown",
        "External DNS is not configured",
    );
    let short = hub
        .store
        .select(Res::Deployment, |found| {
            found.namespace() == guest.home && Rollout::of(found).short()
        })
        .pop();
    let short = short.map(|deployment| {
        (
            "UnavailableReplicas",
            format!("{} deployment has 1 unavailable replicas", deployment.name()),
        )
    });
    status.expect("Degraded", false, short);
    let Some(version) = guest.cluster_version().filter(|version| !version["status"].is_null())
    else {
        return;
    };
    let fields = ["desired", "history", "availableUpdates", "observedGeneration"];
    status.fields["version"] = Value::Object(
        fields.iter().map(|key| ((*key).to_owned(), version["status"][key].clone())).collect(),
    );
    for source in ["Available", "Progressing", "ReleaseAccepted", "Upgradeable", "Failing"] {
        let condition = version.condition(source);
        let (name, value) = match (source, condition.str("/status")) {
            ("Failing", "True") => ("Succeeding", "False"),
            ("Failing", "False") => ("Succeeding", "True"),
            ("Failing", other) => ("Succeeding", other),
            (_, "") => (source, "True"),
            (_, value) => (source, value),
        };
        let reason = Some(condition.str("/reason"))
            .filter(|reason| !reason.is_empty())
            .unwrap_or("FromClusterVersion");
        status.put(&format!("ClusterVersion{name}"), value, reason, condition.str("/message"));
    }
}
