//! A hosted control plane.

use serde_json::{Value, json};

use super::{
    Concern, DriverKind, Outlook, Selectable, Weight,
    concerns::Checks,
    gates::config_data,
    spec_driver::{Found, ReleaseSpec, SpecDriver, offered, release},
    unmet::Unmet,
};
use crate::{
    journal::{Asked, Fields, Missing, Object, PreflightCheck as Check, Seen, View},
    model::{ClusterName, GroupKind, Json, ObjectRef, Release, Role, Version, kinds},
    run::{Inventory, Progress, ReadCx},
};

pub const DRIVER: DriverKind = DriverKind {
    kind: kinds::HOSTED_CLUSTER,
    new: |at, _| Box::new(SpecDriver(HostedCluster(at))),
    selectable: Some(Selectable { plural: "hosted clusters", needs_hosted: true }),
    unsupported: |_, _, _| None,
};

const FORCE: &str = "hypershift.openshift.io/force-upgrade-to";

/// One HostedCluster on the hub.
pub struct HostedCluster(pub ObjectRef);

impl ReleaseSpec for HostedCluster {
    const READS: &'static [(Role, GroupKind)] = &[(Role::Hub, kinds::HOSTED_CLUSTER)];

    fn object(&self) -> &ObjectRef {
        &self.0
    }

    fn current(&self, cluster: &Object) -> Option<Release> {
        release(cluster.at("status.version.history.0"))
    }

    fn offers(&self, view: View) -> Seen<Vec<Release>> {
        Ok(view.get(&self.0)?.map(|one| offered(one.at("status.version"))).unwrap_or_default())
    }

    fn gated_by<'i>(&self, inventory: &'i Inventory) -> Option<&'i ClusterName> {
        inventory.guests.get(&self.0)
    }

    async fn look_ahead(&self, outlook: &mut Outlook, cx: ReadCx<'_>) {
        outlook.supported = supported_minors(cx).await;
    }

    fn blockers(&self, found: Found, outlook: &Outlook) -> Vec<Concern> {
        let mut checks = Checks::new(&self.0, outlook);
        let newest = found.object.at("status.version.history.0");
        if newest["state"] != "Completed" {
            let what = format!("is still on its way to {}", newest.text("version"));
            checks.note(Check::UpdateRunning, Weight::Blocks, &self.0, what);
        }
        checks.control_plane(found.object, "ClusterVersionUpgradeable");
        checks.reconciliation_active(found.object);
        if let Some(hosted) = found.hosted_last_seen() {
            checks.operators(hosted);
        }
        if let Some((to, supported)) = outlook.to.as_ref().zip(outlook.supported.as_ref())
            && supported.iter().all(|minor| minor.kubernetes_minor() != to.kubernetes_minor())
        {
            let list: Vec<_> =
                supported.iter().map(|one| format!("{}.{}", one.major(), one.minor())).collect();
            let what = format!(
                "cannot run {to}: the HyperShift operator supports {}; upgrade that first",
                list.join(", ")
            );
            checks.note(Check::UnsupportedVersion, Weight::Blocks, &self.0, what);
        }
        checks.found
    }

    /// An annotation left from an earlier forced upgrade would block this one, so it is removed.
    fn patch(&self, release: &Release, force: bool) -> Value {
        json!({"metadata": {"annotations": {FORCE: force.then_some(&release.image)}}, "spec": {"release": {"image": release.image}}})
    }

    /// `Progressing` is False for most of a rollout, and `status.version.observedGeneration`
    /// is the hosted cluster's own, so neither says that this one is done.
    fn progress(&self, Found { object: cluster, .. }: Found, asked: &Asked) -> Seen<Progress> {
        let at = &self.0;
        let mut unmet = Unmet::default();
        let newest = cluster.at("status.version.history.0");
        if newest.text("image") != asked.release.image.as_str()
            && let Some(refused) = refusal(at, cluster, asked.generation)
        {
            return Ok(refused);
        }
        if !is_target(newest, asked) {
            let version = newest.text("version");
            unmet.note(
                at,
                format!("has not started on the release; its history still starts with {version}"),
            );
        } else if newest["state"] != "Completed" {
            let progressing = cluster.condition("ClusterVersionProgressing");
            unmet.note(at, format!("is not complete: {}", progressing.message()));
        } else {
            let fresh = cluster.condition("Available").generation() >= asked.generation;
            unmet.unless(fresh, at, || {
                format!("has no conditions for generation {} yet", asked.generation)
            });
            let desired = cluster.at("status.version.desired.image") == newest.at("image");
            unmet.unless(desired, at, || "desires another release".into());
            unmet.condition(at, cluster, "Available", true);
            unmet.condition(at, cluster, "Progressing", false);
            unmet.condition(at, cluster, "ClusterVersionProgressing", false);
            unmet.condition(at, cluster, "ClusterVersionSucceeding", true);
        }
        Ok(unmet.into())
    }
}

/// The minors that the HyperShift operator says it supports.
async fn supported_minors(cx: ReadCx<'_>) -> Option<Vec<Version>> {
    let at =
        ObjectRef::new(&cx.inventory.hub, &kinds::CONFIG_MAP, "hypershift", "supported-versions");
    let data = config_data(&at, cx).await?;
    let listed: Value = serde_json::from_str(data.text("supported-versions")).ok()?;
    Some(listed.items("versions").iter().filter_map(|one| one.as_str()?.parse().ok()).collect())
}

/// A HyperShift object's refusal of a request, if it shows one. That arrives as a condition, some
/// time after the API server has taken the request.
pub fn refusal(at: &ObjectRef, object: &Object, generation: i64) -> Option<Progress> {
    let refusals = [
        ("ValidReleaseImage", ""),
        ("ReconciliationActive", ""),
        ("Progressing", "Blocked"),
        ("UpdatingVersion", "InplaceUpgradeFailed"),
    ];
    refusals.into_iter().find_map(|(kind, reason)| {
        let condition = object.condition(kind);
        let refuses = condition.is_false()
            && condition.generation() >= generation
            && (reason.is_empty() || condition.reason() == reason)
            // The last update's own gate opens by itself.
            && !condition.message().contains("already in progress");
        let missing = || Missing { object: at.clone(), what: format!("has {condition}") };
        refuses.then(|| Progress::Refused(vec![missing()]))
    })
}

/// Whether a history entry is for this request. The status may hold the digest of a tag that was
/// asked for, so images alone cannot be compared.
fn is_target(entry: &Json, asked: &Asked) -> bool {
    let earlier = asked.earlier.as_ref().map(|earlier| earlier.at("status.version.history.0"));
    let identity = |entry: &Json| (entry["image"].clone(), entry["startedTime"].clone());
    let new = earlier.is_none_or(|earlier| identity(earlier) != identity(entry));
    let version = asked.release.version.as_ref();
    entry.text("image") == asked.release.image.as_str()
        || (new
            && version
                .is_none_or(|version| entry.text("version").parse().ok().as_ref() == Some(version)))
}
