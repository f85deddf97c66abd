//! A hosted control plane.

use serde_json::{Value, json};

use super::{
    DriverKind, Outlook, Selectable, Standing,
    gates::config_data,
    releases::{offered, previous, release},
    spec_driver::{Found, ReleaseSpec, SpecDriver},
    unmet::Unmet,
};
use crate::{
    journal::{Asked, ClusterView, Condition, Fields, Missing, Object, Seen, View, hypershift},
    model::{ClusterName, GroupKind, Image, Json, ObjectRef, Release, Role, Version, kinds},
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
    const VERSION_STATUS: Option<&'static str> = Some("status.version");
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
        outlook.supported =
            config_data(&support_list(&cx.inventory.hub), cx).await.and_then(supported_minors);
    }

    fn standing(&self, Found { object, .. }: Found, outlook: &Outlook) -> Standing {
        let pending = pending_release(object).filter(|_| !self.under_way(object));
        Standing {
            pending: pending.map(|image| image.to_string()).unwrap_or_default(),
            previous: previous(object.at("status.version"), outlook.from.as_ref()),
            ..Standing::default()
        }
    }

    fn under_way(&self, cluster: &Object) -> bool {
        cluster.text("status.version.history.0.state") != "Completed"
            || cluster.text("status.controlPlaneVersion.history.0.state") == "Partial"
    }

    fn always_forced(&self, cluster: &Object) -> bool {
        !cluster.at("spec.controlPlaneRelease").is_null()
    }

    /// The annotation must name the control plane's own image, where it has one. One that is left
    /// from an earlier forced upgrade would block this one, so it is removed.
    fn patch(&self, cluster: &Object, release: &Release, force: bool) -> Value {
        let own =
            Some(cluster.text("spec.controlPlaneRelease.image")).filter(|own| !own.is_empty());
        let forced = force.then(|| own.unwrap_or(release.image.as_str()));
        json!({"metadata": {"annotations": {FORCE: forced}}, "spec": {"release": {"image": release.image}}})
    }

    fn withdrawal(&self, earlier: &Object) -> Value {
        let forced = &earlier.at("metadata.annotations")[FORCE];
        json!({"metadata": {"annotations": {FORCE: forced}}, "spec": {"release": earlier.at("spec.release")}})
    }

    /// The control plane rolls long before the history shows it. `Progressing` is True meanwhile,
    /// so a new time on it means that it has been.
    fn committed(&self, now: &Object, earlier: &Object) -> bool {
        let [is, was] = [now, earlier].map(|cluster| cluster.condition("Progressing"));
        self.began(now, earlier) || (was.is_false() && (is.is_true() || is.since() != was.since()))
    }

    fn refuses(&self, cluster: &Object, asked: &Asked) -> bool {
        refusal(cluster, asked.generation).is_some()
    }

    /// `Progressing` is False for most of a rollout, and `status.version.observedGeneration`
    /// is the hosted cluster's own, so neither says that this one is done.
    fn progress(&self, Found { hub, object: cluster, .. }: Found, asked: &Asked) -> Seen<Progress> {
        let at = &self.0;
        let mut unmet = Unmet::default();
        let newest = cluster.at("status.version.history.0");
        if newest.text("image") != asked.release.image.as_str()
            && let Some(refusal) = refusal(cluster, asked.generation)
            && !(refusal.reason() == "Blocked" && hypershift::awaits_last_update(cluster))
        {
            return Ok(refused(at, refusal));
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
            control_plane(hub, cluster, &mut unmet);
        }
        Ok(unmet.into())
    }
}

/// The ConfigMap in which the HyperShift operator says what it supports.
pub fn support_list(hub: &ClusterName) -> ObjectRef {
    ObjectRef::new(hub, &kinds::CONFIG_MAP, "hypershift", "supported-versions")
}

/// The minors in that ConfigMap's data.
pub fn supported_minors(data: Value) -> Option<Vec<Version>> {
    let listed: Value = serde_json::from_str(data.text("supported-versions")).ok()?;
    Some(listed.items("versions").iter().filter_map(|one| one.as_str()?.parse().ok()).collect())
}

/// A HyperShift object's refusal of a request, if it shows one. That arrives as a condition, some
/// time after the API server has taken the request.
pub fn refusal(object: &Object, generation: i64) -> Option<Condition<'_>> {
    hypershift::refusals(object).find(|condition| condition.generation() >= generation)
}

/// The answer of a wait on an object that has this refusal.
pub fn refused(at: &ObjectRef, refusal: Condition) -> Progress {
    Progress::Refused(vec![Missing { object: at.clone(), what: format!("has {refusal}") }])
}

/// The release in the spec, if the hosted cluster has not started on it. The status may hold the
/// digest of a tag, so different pullspecs alone do not show that.
fn pending_release(cluster: &Object) -> Option<Image> {
    let wanted: Image = cluster.text("spec.release.image").parse().ok()?;
    let desired = release(cluster.at("status.version.desired"))?;
    let same = wanted == desired.image
        || (desired.version.is_some() && wanted.tagged_version() == desired.version);
    (!same && !has_arrived(cluster)).then_some(wanted)
}

/// Whether HyperShift says that the hosted cluster has been given the release in the spec.
pub fn has_arrived(cluster: &Object) -> bool {
    let progressing = cluster.condition("Progressing");
    progressing.is_false()
        && progressing.generation() >= cluster.generation()
        && hypershift::refusals(cluster).next().is_none()
}

/// Notes what the control plane on the hub lacks. It can finish after the hosted cluster has.
/// Older releases report neither its version nor its components.
fn control_plane(hub: ClusterView, cluster: &Object, unmet: &mut Unmet) {
    let own_release = !cluster.at("spec.controlPlaneRelease").is_null();
    let target = cluster.text("status.version.history.0.version");
    let newest = cluster.at("status.controlPlaneVersion.history.0");
    if !newest.is_null() {
        let [state, version] = ["state", "version"].map(|key| newest.text(key));
        let done = state == "Completed" && (own_release || version == target);
        let at = cluster.reference(hub.name());
        unmet.unless(done, &at, || format!("has its control plane {state} at {version}"));
    }
    // An account that was set up for an earlier uplevel may not read these.
    let namespace = kinds::control_plane_namespace(cluster.namespace(), cluster.name());
    for component in hub.list_in(&kinds::CONTROL_PLANE_COMPONENT, &namespace).into_iter().flatten()
    {
        let at = component.reference(hub.name());
        let version = component.text("status.version");
        unmet.unless(own_release || version == target, &at, || {
            format!("is at {version}, not {target}")
        });
        let rollout = component.condition("RolloutComplete");
        unmet.unless(!rollout.is_false(), &at, || format!("has {rollout}"));
    }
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
