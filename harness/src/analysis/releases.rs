//! The releases that clusters and pools were on, are on, and were asked for.

use serde::{Deserialize, Serialize};

use crate::{
    journal::{
        Cluster, Fields, Object, World, hypershift,
        relations::{hosted_cluster_of, machine_config, pending_update},
    },
    model::{Image, Json, ObjectRef, kinds},
};

/// What a release is to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReleaseStage {
    /// It was complete before the current one.
    Previous,
    /// It is the latest that is complete.
    Current,
    /// It was begun, and is not complete.
    Partial,
    /// The spec asks for it, and the status does not show that it was begun.
    Requested,
}

/// One release of a ClusterVersion, a HostedCluster or a NodePool. The version and the pullspec are
/// as the cluster spells them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectRelease {
    #[serde(flatten)]
    pub object: ObjectRef,
    pub stage: ReleaseStage,
    pub version: Option<String>,
    pub image: Option<String>,
}

/// The versions of a MachineConfigPool or a NodePool, as far as they are known.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolVersions {
    /// The latest that the whole pool has reached.
    pub version: Option<String>,
    /// The one that it is to move to, if that is another.
    pub target_version: Option<String>,
}

/// A release, whose version or image is empty where it is not known.
#[derive(Clone, PartialEq)]
struct Staged<'a> {
    stage: ReleaseStage,
    version: String,
    image: &'a str,
}

fn known(text: &str) -> Option<String> {
    Some(text.to_owned()).filter(|text| !text.is_empty())
}

/// The version of an image, by a history that has it or else by its tag.
fn version_of(image: &str, history: &[Json]) -> String {
    let entry = history.iter().find(|entry| entry["image"] == image);
    let tagged = || Some(image.parse::<Image>().ok()?.tagged_version()?.to_string());
    entry.map(|entry| entry.text("version").to_owned()).or_else(tagged).unwrap_or_default()
}

/// The entries of a history that the latest update involves, oldest first.
fn latest_update(history: &[Json]) -> Vec<Staged<'_>> {
    /// A cluster may have been sent from one unfinished update to the next many times.
    const MOST: usize = 5;
    let mut releases = Vec::new();
    let mut complete = ReleaseStage::Current;
    for entry in history.iter().take(MOST) {
        let completed = entry["state"] == "Completed";
        let stage = if completed { complete } else { ReleaseStage::Partial };
        let version = entry.text("version").to_owned();
        releases.insert(0, Staged { stage, version, image: entry.text("image") });
        if completed && releases.len() > 1 {
            break;
        } else if completed {
            complete = ReleaseStage::Previous;
        }
    }
    releases
}

fn of_cluster_version(cluster_version: &Object) -> Vec<Staged<'_>> {
    let history = cluster_version.items("status.history");
    let requested = pending_update(cluster_version).map(|_| {
        let image = cluster_version.text("spec.desiredUpdate.image");
        let version = known(cluster_version.text("spec.desiredUpdate.version"));
        let version = version.unwrap_or_else(|| version_of(image, history));
        Staged { stage: ReleaseStage::Requested, version, image }
    });
    latest_update(history).into_iter().chain(requested).collect()
}

fn of_hosted_cluster(hosted: &Object) -> Vec<Staged<'_>> {
    let history = hosted.items("status.version.history");
    let image = hosted.text("spec.release.image");
    let pending = !image.is_empty() && image != hosted.text("status.version.history.0.image");
    let requested = pending.then(|| Staged {
        stage: ReleaseStage::Requested,
        version: version_of(image, history),
        image,
    });
    latest_update(history).into_iter().chain(requested).collect()
}

/// A NodePool's status has a version and no image, so its HostedCluster's history pairs them.
fn of_node_pool<'a>(world: &'a World, pool: &'a Object) -> Vec<Staged<'a>> {
    let hosted = world.hub().and_then(|hub| hosted_cluster_of(hub, pool));
    let history = hosted.map_or(&[][..], |hosted| hosted.items("status.version.history"));
    let running = pool.text("status.version");
    let image = pool.text("spec.release.image");
    let wanted = version_of(image, history);
    let rolling = hypershift::rolling(pool);
    if !rolling && wanted == running {
        return vec![Staged { stage: ReleaseStage::Current, version: wanted, image }];
    }
    let entry = history.iter().find(|entry| entry["version"] == running);
    let current = Staged {
        stage: ReleaseStage::Current,
        version: running.to_owned(),
        image: entry.map_or("", |entry| entry.text("image")),
    };
    let stage = if rolling { ReleaseStage::Partial } else { ReleaseStage::Requested };
    vec![current, Staged { stage, version: wanted, image }]
}

/// The releases of a cluster, of the HostedClusters on it, and of its NodePools.
pub(super) fn of<'a>(
    world: &'a World,
    cluster: &'a Cluster,
    node_pools: impl Iterator<Item = &'a Object>,
) -> Vec<ObjectRelease> {
    let hub = world.hub().unwrap_or(cluster);
    let own = cluster.cluster_version().map(|one| (cluster, &**one, of_cluster_version(one)));
    let hosted = cluster.list(&kinds::HOSTED_CLUSTER).filter_map(|hosted| {
        let releases = of_hosted_cluster(hosted);
        // It has nothing to add where the hosted cluster's own ClusterVersion says the same.
        let guest = world.hosted_of(cluster, hosted).and_then(Cluster::cluster_version);
        let repeats = guest.is_some_and(|guest| of_cluster_version(guest) == releases);
        (!repeats).then_some((cluster, &**hosted, releases))
    });
    let pools = node_pools.map(|pool| (hub, pool, of_node_pool(world, pool)));
    let mut all = Vec::new();
    for (home, object, releases) in own.into_iter().chain(hosted).chain(pools) {
        all.extend(releases.into_iter().map(|Staged { stage, version, image }| ObjectRelease {
            object: object.reference(&home.name),
            stage,
            version: known(&version),
            image: known(image),
        }));
    }
    all.retain(|release| release.version.is_some() || release.image.is_some());
    all
}

impl PoolVersions {
    fn new(version: &str, target: &str) -> Self {
        Self {
            version: known(version),
            target_version: known(target).filter(|_| target != version),
        }
    }
}

/// A MachineConfigPool's versions are those of the releases that rendered its configs.
pub(super) fn config_pool_versions(cluster: &Cluster, pool: &Object) -> PoolVersions {
    let [version, target] = ["status.configuration.name", "spec.configuration.name"].map(|path| {
        let config = cluster.get(&kinds::MACHINE_CONFIG, "", pool.text(path));
        config.map_or("", |config| machine_config(config, "release-image-version"))
    });
    PoolVersions::new(version, target)
}

pub(super) fn node_pool_versions(world: &World, pool: &Object) -> PoolVersions {
    let target = of_node_pool(world, pool).pop().map(|release| release.version);
    PoolVersions::new(pool.text("status.version"), &target.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::{ReleaseStage::*, *};

    #[rstest]
    #[case::settled("CCC", json!(null), &[(Previous, "1"), (Current, "0")])]
    #[case::updating("PCC", json!({"image": "image:0"}), &[(Current, "1"), (Partial, "0")])]
    #[case::retargeted("PPCC", json!(null), &[(Current, "2"), (Partial, "1"), (Partial, "0")])]
    #[case::over_a_partial("CPC", json!(null), &[(Previous, "2"), (Partial, "1"), (Current, "0")])]
    #[case::installing("P", json!(null), &[(Partial, "0")])]
    #[case::refused("C", json!({"image": "image:4.19.5"}), &[(Current, "0"), (Requested, "4.19.5")])]
    fn the_latest_update_s_releases_are_listed_oldest_first(
        #[case] states: &str,
        #[case] desired: Value,
        #[case] expected: &[(ReleaseStage, &str)],
    ) {
        let history = states.char_indices().map(|(age, state)| {
            let state = if state == 'C' { "Completed" } else { "Partial" };
            json!({"state": state, "version": age.to_string(), "image": format!("image:{age}")})
        });
        let object = Object::new(json!({
            "kind": "ClusterVersion", "metadata": {"name": "version"},
            "spec": {"desiredUpdate": desired}, "status": {"history": history.collect::<Vec<_>>()},
        }))
        .unwrap();
        let releases = of_cluster_version(&object);
        let found: Vec<_> = releases.iter().map(|one| (one.stage, &*one.version)).collect();
        assert_eq!(found, expected);
    }
}
