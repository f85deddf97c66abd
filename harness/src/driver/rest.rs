//! Whether the clusters are at rest, for a run that asked nothing of them.

use super::{Asked, Driver, Progress, Unmet, driver_of};
use crate::{
    journal::{Cluster, Facts, Fields, Missing, Object, Phase, World, relations::machine_config},
    model::{ObjectRef, Version, kinds},
};

/// Everything on the hub that takes a release.
fn subjects(hub: &Cluster) -> impl Iterator<Item = (Box<dyn Driver>, &Object)> {
    let all = [kinds::CLUSTER_VERSION, kinds::HOSTED_CLUSTER, kinds::NODE_POOL];
    let objects = all.into_iter().flat_map(|kind| hub.list(&kind)).filter(|one| !one.deleting());
    objects.map(|object| (driver_of(object.reference(&hub.name)), &**object))
}

/// The nodes of a plain Kubernetes cluster whose kubelets are of an older minor than its server.
fn stragglers(hub: &Cluster) -> impl Iterator<Item = &Object> {
    let minor = |version: &str| version.parse().ok().as_ref().map(Version::minor);
    let server = hub.server.as_deref().and_then(minor).filter(|_| hub.cluster_version().is_none());
    let nodes = hub.list(&kinds::NODE).map(|node| &**node);
    nodes.filter(move |node| {
        minor(node.text("status.nodeInfo.kubeletVersion"))
            .zip(server)
            .is_some_and(|(own, server)| own < server)
    })
}

/// Whether an install or an upgrade has begun and not ended. Mere ill health is neither.
pub fn under_way(world: &World) -> bool {
    let Some(hub) = world.hub().filter(|hub| hub.baselined) else { return false };
    let plain = hub.cluster_version().is_none();
    // A pool also rolls for any new MachineConfig, which is no upgrade.
    let rolling = |pool: &Object| {
        let release = |path| {
            hub.get(&kinds::MACHINE_CONFIG, "", pool.text(path))
                .map(|config| machine_config(config, "release-image-version"))
        };
        let releases = release("spec.configuration.name").zip(release("status.configuration.name"));
        !pool.flag("spec.paused") && releases.is_some_and(|(wanted, current)| wanted != current)
    };
    let hosted = |cluster: &Object| {
        cluster.text("status.version.history.0.state") != "Completed"
            || cluster.condition("Progressing").is_true()
    };
    let requested = |version: &Object| {
        let wanted = version.text("spec.desiredUpdate.image");
        !wanted.is_empty() && wanted != version.text("status.history.0.image")
    };
    Facts::of(hub).phase != Phase::Settled
        || hub.cluster_version().is_some_and(|version| requested(version))
        || hub.list(&kinds::CONFIG_POOL).any(|pool| rolling(pool))
        || hub.list(&kinds::HOSTED_CLUSTER).any(|cluster| !cluster.deleting() && hosted(cluster))
        || hub.list(&kinds::NODE_POOL).any(|pool| pool.condition("UpdatingVersion").is_true())
        || (plain && (hub.earlier_server.is_some() || stragglers(hub).next().is_some()))
}

/// What is left to do before everything has the release that it asks for, and is well.
pub fn unsettled(world: &World) -> Vec<Missing> {
    let (mut lacks, Some(hub)) = (Unmet::default(), world.hub()) else { return Vec::new() };
    for (driver, object) in subjects(hub) {
        let Some(release) = driver.standing(world, object) else {
            lacks.note(driver.object(), "has no release yet".into());
            continue;
        };
        let asked = Asked { release, generation: object.generation(), earlier: None };
        match driver.progress(world, &asked) {
            Progress::Done => {}
            Progress::Waiting(missing) | Progress::Refused(missing) => lacks.0.extend(missing),
            Progress::Overruled { missing, .. } => lacks.0.push(*missing),
        }
    }
    if hub.cluster_version().is_none() {
        let every = ObjectRef::new(&hub.name, &kinds::NODE, "", "*");
        lacks.unless(hub.blind.is_none(), &every, || "cannot be seen".into());
        lacks.unless(hub.list(&kinds::NODE).next().is_some(), &every, || "is not there".into());
        lacks.unless(Facts::of(hub).phase == Phase::Settled, &every, || "is being upgraded".into());
        for node in hub.list(&kinds::NODE) {
            lacks.serving(&node.reference(&hub.name), node);
        }
        for node in stragglers(hub) {
            let kubelet = node.text("status.nodeInfo.kubeletVersion");
            lacks.note(&node.reference(&hub.name), format!("still runs kubelet {kubelet}"));
        }
    }
    lacks.0
}
