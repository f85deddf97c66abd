//! A self-managed cluster: its ClusterVersion, then its pools, nodes and operators.

use serde_json::{Value, json};

use super::{Asked, Driver, Progress, Unmet, locate, offered, release, still_ours};
use crate::{
    journal::{
        Cluster, Fields, Missing, Object, World,
        relations::{behind, config_pool_nodes, machine_config, overridden},
    },
    model::{ClusterName, GroupKind, ObjectRef, Release, Role, kinds},
};

pub struct ClusterVersion(ObjectRef);

impl ClusterVersion {
    pub fn of(cluster: &ClusterName) -> Self {
        Self(ObjectRef::new(cluster, &kinds::CLUSTER_VERSION, "", "version"))
    }

    /// The old release reads `Completed` until the new one is downloaded, and after a refusal it
    /// does so with the generations equal. Only the history's newest entry tells them apart.
    fn control_plane(&self, version: &Object, asked: &Asked) -> Result<(), Progress> {
        let at = &self.0;
        let mut lacks = Unmet::default();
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
            if let Some(refusal) =
                invalid.is_true().then_some(invalid).or(refused.then_some(accepted))
            {
                return Err(Progress::Refused(vec![Missing {
                    object: at.clone(),
                    what: format!("has {refusal}"),
                }]));
            }
            lacks.note(
                at,
                format!(
                    "has not accepted the release; its history still starts with {}",
                    newest.text("version")
                ),
            );
        } else if newest["state"] != "Completed" {
            lacks.note(
                at,
                format!("is not complete: {}", version.condition("Progressing").message()),
            );
        } else {
            let seen = version.number("status.observedGeneration");
            lacks.unless(seen >= asked.generation, at, || {
                format!("has observed generation {seen}, not {}", asked.generation)
            });
            lacks.condition(at, version, "Available", true);
            lacks.condition(at, version, "Progressing", false);
        }
        if lacks.0.is_empty() { Ok(()) } else { Err(Progress::Waiting(lacks.0)) }
    }
}

/// A pool that has not started looks done, so its config must be of the new release too.
fn pool(cluster: &Cluster, pool: &Object, target: &str, lacks: &mut Unmet) {
    let at = pool.reference(&cluster.name);
    let config = pool.text("spec.configuration.name");
    let counts = ["updatedMachineCount", "readyMachineCount", "machineCount"];
    let [updated, ready, machines] = counts.map(|count| pool.at("status").number(count));
    let rendered_for = cluster
        .get(&kinds::MACHINE_CONFIG, "", config)
        .map(|found| machine_config(found, "release-image-version"));
    // 4.6 does not label its configs.
    if rendered_for.is_none_or(|release| !release.is_empty() && release != target) {
        return lacks.unless(machines == 0, &at, || format!("has no config of {target} yet"));
    }
    let done = pool.number("status.observedGeneration") >= pool.generation()
        && pool.text("status.configuration.name") == config
        && pool.condition("Updated").is_true()
        && (updated, ready) == (machines, machines);
    lacks.unless(done, &at, || {
        format!("is not updated: {updated} of {machines} nodes are, and {ready} are ready")
    });
    if !done {
        return;
    }
    lacks.condition(&at, pool, "Degraded", false);
    // Windows nodes can match a pool's selector without being its to update.
    for node in config_pool_nodes(cluster, pool)
        .filter(|node| !machine_config(node, "currentConfig").is_empty())
    {
        let at = node.reference(&cluster.name);
        let [current, desired, state] =
            ["currentConfig", "desiredConfig", "state"].map(|key| machine_config(node, key));
        lacks.unless((current, desired, state) == (config, config, "Done"), &at, || {
            format!("is {state} on {current}, not Done on {config}")
        });
        lacks.serving(&at, node);
    }
}

impl Driver for ClusterVersion {
    fn object(&self) -> &ObjectRef {
        &self.0
    }

    fn reads(&self) -> Vec<(Role, GroupKind)> {
        let read = [
            kinds::CLUSTER_VERSION,
            kinds::OPERATOR,
            kinds::CONFIG_POOL,
            kinds::MACHINE_CONFIG,
            kinds::NODE,
        ];
        read.map(|kind| (Role::Hub, kind)).into()
    }

    fn current(&self, version: &Object) -> Option<Release> {
        release(version.at("status.history.0"))
    }

    fn wanted(&self, version: &Object) -> Option<Release> {
        release(version.at("spec.desiredUpdate"))
    }

    fn offers(&self, world: &World) -> Vec<Release> {
        world.get(&self.0).map(|version| offered(version.at("status"))).unwrap_or_default()
    }

    /// Every key is sent, or an earlier request's `force` would survive the merge.
    fn request(&self, release: &Release, force: bool) -> Value {
        json!({"spec": {"desiredUpdate": {"version": release.version, "image": release.image, "force": force, "architecture": null}}})
    }

    fn withdrawal(&self, earlier: &Object) -> Value {
        match self.wanted(earlier) {
            Some(release) => self.request(&release, earlier.flag("spec.desiredUpdate.force")),
            None => json!({"spec": {"desiredUpdate": null}}),
        }
    }

    fn progress(&self, world: &World, asked: &Asked) -> Progress {
        let checked = || {
            let (cluster, version) = locate(world, &self.0, asked.generation)?;
            still_ours(self, version, asked)?;
            self.control_plane(version, asked)?;
            let target = version.text("status.history.0.version");
            let mut lacks = Unmet::default();
            // A paused pool counts as done. Whether it should be paused is for the rules to say.
            for unpaused in
                cluster.list(&kinds::CONFIG_POOL).filter(|pool| !pool.flag("spec.paused"))
            {
                pool(cluster, unpaused, target, &mut lacks);
            }
            // Operators come and go with the reboots, so they are asked last.
            if !lacks.0.is_empty() {
                return Ok(lacks.0.into());
            }
            for operator in
                cluster.list(&kinds::OPERATOR).filter(|operator| !overridden(version, operator))
            {
                let at = operator.reference(&cluster.name);
                lacks.unless(!behind(version, operator), &at, || {
                    format!("reports {:?}, not {target}", operator.version_of("operator"))
                });
                lacks.condition(&at, operator, "Available", true);
                lacks.condition(&at, operator, "Degraded", false);
                lacks.condition(&at, operator, "Progressing", false);
            }
            // Not every failure is an operator's.
            if lacks.0.is_empty() {
                lacks.condition(&self.0, version, "Failing", false);
            }
            Ok(lacks.0.into())
        };
        checked().unwrap_or_else(|early: Progress| early)
    }
}
