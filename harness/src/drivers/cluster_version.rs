//! A self-managed cluster: its ClusterVersion, then its pools, nodes and operators.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Drained, DriverKind, Outlook, Standing,
    releases::{offered, previous, release},
    spec_driver::{Found, ReleaseSpec, SpecDriver},
    unmet::Unmet,
};
use crate::{
    journal::{
        Asked, ClusterView, Condition, Fields, Missing, Object, Seen, View,
        relations::{
            UPDATE_IN_PROGRESS, behind, machine_config, overridden, pending_update,
            pool_degradation, updating,
        },
    },
    model::{ClusterName, GroupKind, ObjectRef, Release, Role, kinds},
    run::{Inventory, Progress},
};

pub const DRIVER: DriverKind = DriverKind {
    kind: kinds::CLUSTER_VERSION,
    new: |at, _| Box::new(SpecDriver(ClusterVersion(at))),
    selectable: None,
    unsupported: |_, _, _| None,
};

/// What follows the refusal of an image with no valid signature.
const UNSIGNED_HINT: &str =
    "; if you trust this unsigned image, use `force: true` or --set force=true";

/// The hub's ClusterVersion.
struct ClusterVersion(ObjectRef);

impl ReleaseSpec for ClusterVersion {
    const FIELD: &'static str = "desiredUpdate";
    const VERSION_STATUS: Option<&'static str> = Some("status");
    const READS: &'static [(Role, GroupKind)] = &[
        (Role::Hub, kinds::CLUSTER_VERSION),
        (Role::Hub, kinds::OPERATOR),
        (Role::Hub, kinds::CONFIG_POOL),
        (Role::Hub, kinds::MACHINE_CONFIG),
        (Role::Hub, kinds::NODE),
    ];

    fn object(&self) -> &ObjectRef {
        &self.0
    }

    fn current(&self, version: &Object) -> Option<Release> {
        release(version.at("status.history.0"))
    }

    fn offers(&self, view: View) -> Seen<Vec<Release>> {
        Ok(view.get(&self.0)?.map(|version| offered(version.at("status"))).unwrap_or_default())
    }

    fn gated_by<'i>(&self, inventory: &'i Inventory) -> Option<&'i ClusterName> {
        Some(&inventory.hub)
    }

    fn standing(&self, Found { object, .. }: Found, outlook: &Outlook) -> Standing {
        Standing {
            pending: pending_update(object).unwrap_or_default().to_owned(),
            previous: previous(object.at("status"), outlook.from.as_ref()),
            ..Standing::default()
        }
    }

    fn drained(&self, Found { hub, .. }: Found) -> Seen<BTreeMap<String, Drained>> {
        let mut drained = BTreeMap::new();
        for pool in hub.list(&kinds::CONFIG_POOL)? {
            let place = || Drained { pool: pool.name().into(), paused: pool.flag("spec.paused") };
            drained.extend(hub.config_pool_nodes(pool)?.map(|node| (node.name().into(), place())));
        }
        Ok(drained)
    }

    fn under_way(&self, version: &Object) -> bool {
        version.text("status.history.0.state") != "Completed"
    }

    /// Every key is sent, or an earlier request's `force` would survive the merge.
    fn patch(&self, _: &Object, release: &Release, force: bool) -> Value {
        json!({"spec": {"desiredUpdate": {"version": release.version, "image": release.image, "force": force, "architecture": null}}})
    }

    fn withdrawal(&self, earlier: &Object) -> Value {
        let was = earlier.at("spec.desiredUpdate");
        let keys = ["version", "image", "force", "architecture"];
        let restored: Value = keys.into_iter().map(|key| (key, json!(was[key]))).collect();
        json!({"spec": {"desiredUpdate": (!was.is_null()).then_some(restored)}})
    }

    fn refuses(&self, version: &Object, asked: &Asked) -> bool {
        refusal(version, asked).is_some()
    }

    fn progress(&self, Found { hub, object: version, .. }: Found, asked: &Asked) -> Seen<Progress> {
        let control_plane = control_plane(&self.0, version, asked);
        if control_plane != Progress::Done {
            return Ok(control_plane);
        }
        let target = version.text("status.history.0.version");
        let mut unmet = Unmet::default();
        // A paused pool counts as done. Whether it should be paused is for the rules to say.
        for unpaused in hub.list(&kinds::CONFIG_POOL)?.filter(|pool| !pool.flag("spec.paused")) {
            pool(hub, unpaused, target, &mut unmet)?;
        }
        // Operators come and go with the reboots, so they are asked last.
        if !unmet.0.is_empty() {
            return Ok(unmet.into());
        }
        for operator in hub.list(&kinds::OPERATOR)?.filter(|one| !overridden(version, one)) {
            let at = operator.reference(hub.name());
            unmet.unless(!behind(version, operator), &at, || {
                format!("reports {:?}, not {target}", operator.version_of("operator"))
            });
            unmet.condition(&at, operator, "Available", true);
            unmet.condition(&at, operator, "Degraded", false);
            unmet.condition(&at, operator, "Progressing", false);
        }
        // Not every failure is an operator's.
        if unmet.0.is_empty() {
            unmet.condition(&self.0, version, "Failing", false);
        }
        Ok(unmet.into())
    }
}

/// The condition by which a ClusterVersion refuses this request, if it does.
fn refusal<'a>(version: &'a Object, asked: &Asked) -> Option<Condition<'a>> {
    let accepted = version.condition("ReleaseAccepted");
    let invalid = version.condition("Invalid");
    // An earlier request's refusal stays up while this one downloads.
    let ours = accepted.message().contains(asked.release.image.as_str())
        || !accepted.message().contains("image=");
    let stale = |condition: Condition| {
        let was = |earlier: &Object| earlier.condition(condition.kind()).to_string();
        asked.earlier.as_deref().is_some_and(|earlier| was(earlier) == condition.to_string())
            && version.number("status.observedGeneration") < asked.generation
    };
    let refused = accepted.is_false() && ours && !stale(accepted);
    (invalid.is_true() && !stale(invalid)).then_some(invalid).or(refused.then_some(accepted))
}

/// How far the ClusterVersion itself has come. The old release reads `Completed` until the new one
/// is downloaded, and after a refusal it does so with the generations equal. Only the history's
/// newest entry tells them apart.
fn control_plane(at: &ObjectRef, version: &Object, asked: &Asked) -> Progress {
    let mut unmet = Unmet::default();
    let newest = version.at("status.history.0");
    if newest.text("image") != asked.release.image.as_str() {
        // The last update's own gate can stay closed for minutes before it opens by itself.
        let lasting = |refusal: &Condition| {
            !UPDATE_IN_PROGRESS.iter().any(|reason| refusal.message().contains(reason))
        };
        if let Some(refusal) = refusal(version, asked).filter(lasting) {
            let unsigned = refusal.message().contains("cannot be verified");
            let hint = if unsigned { UNSIGNED_HINT } else { "" };
            let what = format!("has {refusal}{hint}");
            return Progress::Refused(vec![Missing { object: at.clone(), what }]);
        }
        let version = newest.text("version");
        unmet.note(
            at,
            format!("has not accepted the release; its history still starts with {version}"),
        );
    } else if newest["state"] != "Completed" {
        unmet.note(at, format!("is not complete: {}", version.condition("Progressing").message()));
    } else {
        let seen = version.number("status.observedGeneration");
        unmet.unless(seen >= asked.generation, at, || {
            format!("has observed generation {seen}, not {}", asked.generation)
        });
        unmet.condition(at, version, "Available", true);
        unmet.condition(at, version, "Progressing", false);
    }
    unmet.into()
}

/// Notes what a MachineConfigPool lacks. One that has not started looks done, so its config must be
/// of the new release too.
fn pool(cluster: ClusterView, pool: &Object, target: &str, unmet: &mut Unmet) -> Seen<()> {
    let at = pool.reference(cluster.name());
    let config = pool.text("spec.configuration.name");
    let counts = ["updatedMachineCount", "readyMachineCount", "machineCount"];
    let [updated, ready, machines] = counts.map(|count| pool.at("status").number(count));
    let rendered_for = cluster
        .get(&kinds::MACHINE_CONFIG, "", config)?
        .map(|found| machine_config(found, "release-image-version"));
    // 4.6 does not label its configs.
    if rendered_for.is_none_or(|release| !release.is_empty() && release != target) {
        unmet.unless(machines == 0, &at, || format!("has no config of {target} yet"));
        return Ok(());
    }
    let done = pool.number("status.observedGeneration") >= pool.generation()
        && pool.text("status.configuration.name") == config
        && pool.condition("Updated").is_true()
        && updated == machines
        && ready == machines;
    unmet.unless(done, &at, || {
        format!("is not updated: {updated} of {machines} nodes are, and {ready} are ready")
    });
    if !done {
        return Ok(());
    }
    if let Some(degradation) = pool_degradation(pool) {
        unmet.note(&at, format!("has {degradation}"));
    }
    // Windows nodes can match a pool's selector without being its to update.
    let nodes = cluster.config_pool_nodes(pool)?;
    for node in nodes.filter(|node| !machine_config(node, "currentConfig").is_empty()) {
        let at = node.reference(cluster.name());
        let [current, state] = ["currentConfig", "state"].map(|key| machine_config(node, key));
        unmet.unless(current == config && !updating(node) && state == "Done", &at, || {
            format!("is {state} on {current}, not Done on {config}")
        });
        unmet.serving(&at, node);
    }
    Ok(())
}
