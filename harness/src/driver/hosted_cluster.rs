//! A hosted control plane.

use serde_json::{Value, json};

use super::{Asked, Driver, Progress, Unmet, locate, offered, release, still_ours};
use crate::{
    journal::{Fields, Missing, Object, World},
    model::{GroupKind, Json, ObjectRef, Release, Role, kinds},
};

const FORCE: &str = "hypershift.openshift.io/force-upgrade-to";

pub struct HostedCluster(pub ObjectRef);

/// A refusal arrives as a condition, some time after the API server has taken the request.
pub(super) fn refusal(at: &ObjectRef, object: &Object, generation: i64) -> Result<(), Progress> {
    let refusals = [
        ("ValidReleaseImage", ""),
        ("ReconciliationActive", ""),
        ("Progressing", "Blocked"),
        ("UpdatingVersion", "InplaceUpgradeFailed"),
    ];
    let found = refusals.into_iter().map(|(kind, reason)| (object.condition(kind), reason)).find(
        |(condition, reason)| {
            condition.is_false()
                && condition.generation() >= generation
                && (reason.is_empty() || condition.reason() == *reason)
            // The last update's own gate opens by itself.
            && !condition.message().contains("already in progress")
        },
    );
    found.map_or(Ok(()), |(refusal, _)| {
        Err(Progress::Refused(vec![Missing { object: at.clone(), what: format!("has {refusal}") }]))
    })
}

/// The status may hold the digest of a tag that was asked for, so images alone cannot be compared.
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

impl Driver for HostedCluster {
    fn object(&self) -> &ObjectRef {
        &self.0
    }

    fn reads(&self) -> Vec<(Role, GroupKind)> {
        vec![(Role::Hub, kinds::HOSTED_CLUSTER)]
    }

    fn current(&self, cluster: &Object) -> Option<Release> {
        release(cluster.at("status.version.history.0"))
    }

    fn wanted(&self, cluster: &Object) -> Option<Release> {
        release(cluster.at("spec.release"))
    }

    fn offers(&self, world: &World) -> Vec<Release> {
        world.get(&self.0).map(|cluster| offered(cluster.at("status.version"))).unwrap_or_default()
    }

    /// An annotation left from an earlier forced upgrade would block this one, so it is removed.
    fn request(&self, release: &Release, force: bool) -> Value {
        json!({"metadata": {"annotations": {FORCE: force.then_some(&release.image)}}, "spec": {"release": {"image": release.image}}})
    }

    /// `Progressing` is False for most of a rollout, and `status.version.observedGeneration`
    /// is the guest's, so neither says that this one is done.
    fn progress(&self, world: &World, asked: &Asked) -> Progress {
        let checked = || {
            let at = &self.0;
            let mut lacks = Unmet::default();
            let (_, cluster) = locate(world, at, asked.generation)?;
            still_ours(self, cluster, asked)?;
            let newest = cluster.at("status.version.history.0");
            if newest.text("image") != asked.release.image.as_str() {
                refusal(at, cluster, asked.generation)?;
            }
            if !is_target(newest, asked) {
                lacks.note(
                    at,
                    format!(
                        "has not started on the release; its history still starts with {}",
                        newest.text("version")
                    ),
                );
            } else if newest["state"] != "Completed" {
                lacks.note(
                    at,
                    format!(
                        "is not complete: {}",
                        cluster.condition("ClusterVersionProgressing").message()
                    ),
                );
            } else {
                let fresh = cluster.condition("Available").generation() >= asked.generation;
                lacks.unless(fresh, at, || {
                    format!("has no conditions for generation {} yet", asked.generation)
                });
                lacks.unless(
                    cluster.at("status.version.desired.image") == newest.at("image"),
                    at,
                    || "desires another release".into(),
                );
                lacks.condition(at, cluster, "Available", true);
                lacks.condition(at, cluster, "Progressing", false);
                lacks.condition(at, cluster, "ClusterVersionProgressing", false);
                lacks.condition(at, cluster, "ClusterVersionSucceeding", true);
            }
            Ok(lacks.0.into())
        };
        checked().unwrap_or_else(|early: Progress| early)
    }
}
