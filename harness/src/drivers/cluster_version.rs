//! A self-managed cluster: its ClusterVersion, then its pools, nodes and operators.

use serde_json::{Value, json};

use super::{
    Concern, DriverKind, Outlook, Weight,
    concerns::Checks,
    spec_driver::{Found, ReleaseSpec, SpecDriver, offered, release},
    unmet::Unmet,
};
use crate::{
    journal::{
        Asked, ClusterView, Fields, Missing, Object, Phase, PreflightCheck as Check, Seen, View,
        relations::{behind, machine_config, overridden},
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

/// The hub's ClusterVersion.
struct ClusterVersion(ObjectRef);

impl ReleaseSpec for ClusterVersion {
    const FIELD: &'static str = "desiredUpdate";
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

    fn blockers(&self, Found { hub, object, .. }: Found, outlook: &Outlook) -> Vec<Concern> {
        let mut checks = Checks::new(&self.0, outlook);
        checks.look(Check::UpdateRunning, |checks| {
            let facts = hub.facts()?;
            if facts.phase != Phase::Settled {
                let what = format!("is still {} {}", facts.phase, facts.to);
                checks.note(Check::UpdateRunning, Weight::Blocks, &self.0, what);
            }
            Ok(())
        });
        checks.control_plane(object, "Upgradeable");
        checks.operators(hub);
        // The pools say which nodes are drained.
        checks.look(Check::Budgets, |_| hub.readable(&kinds::CONFIG_POOL));
        checks.look(Check::PausedPools, |checks| {
            for pool in hub.list(&kinds::CONFIG_POOL)? {
                let at = pool.reference(hub.name());
                if !pool.flag("spec.paused") {
                    checks.budgets(hub, hub.config_pool_nodes(pool));
                } else if !outlook.paused.contains(&at) {
                    let weight = Weight::blocks_if(pool.number("status.machineCount") > 0);
                    let what = "is paused, so it would never take the release".into();
                    checks.note(Check::PausedPools, weight, &at, what);
                }
            }
            Ok(())
        });
        checks.found
    }

    /// Every key is sent, or an earlier request's `force` would survive the merge.
    fn patch(&self, release: &Release, force: bool) -> Value {
        json!({"spec": {"desiredUpdate": {"version": release.version, "image": release.image, "force": force, "architecture": null}}})
    }

    fn withdrawal(&self, earlier: &Object) -> Value {
        match self.wanted(earlier) {
            Some(release) => self.patch(&release, earlier.flag("spec.desiredUpdate.force")),
            None => json!({"spec": {"desiredUpdate": null}}),
        }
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

/// How far the ClusterVersion itself has come. The old release reads `Completed` until the new one
/// is downloaded, and after a refusal it does so with the generations equal. Only the history's
/// newest entry tells them apart.
fn control_plane(at: &ObjectRef, version: &Object, asked: &Asked) -> Progress {
    let mut unmet = Unmet::default();
    let newest = version.at("status.history.0");
    if newest.text("image") != asked.release.image.as_str() {
        let accepted = version.condition("ReleaseAccepted");
        let invalid = version.condition("Invalid");
        // An earlier request's refusal stays up while this one downloads, and the last
        // update's own gate can stay closed for minutes before it opens by itself.
        let ours = accepted.message().contains(asked.release.image.as_str())
            || !accepted.message().contains("image=");
        let as_before = asked.earlier.as_ref().is_some_and(|earlier| {
            earlier.condition("ReleaseAccepted").to_string() == accepted.to_string()
        });
        let stale = as_before && version.number("status.observedGeneration") < asked.generation;
        let refused = accepted.is_false()
            && ours
            && !stale
            && !accepted.message().contains("UpdateInProgress");
        if let Some(refusal) = invalid.is_true().then_some(invalid).or(refused.then_some(accepted))
        {
            let what = format!("has {refusal}");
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
    unmet.condition(&at, pool, "Degraded", false);
    // Windows nodes can match a pool's selector without being its to update.
    let nodes = cluster.config_pool_nodes(pool)?;
    for node in nodes.filter(|node| !machine_config(node, "currentConfig").is_empty()) {
        let at = node.reference(cluster.name());
        let [current, desired, state] =
            ["currentConfig", "desiredConfig", "state"].map(|key| machine_config(node, key));
        unmet.unless(current == config && desired == config && state == "Done", &at, || {
            format!("is {state} on {current}, not Done on {config}")
        });
        unmet.serving(&at, node);
    }
    Ok(())
}
