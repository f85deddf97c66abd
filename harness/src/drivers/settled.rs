//! Whether the clusters have settled, for a `watch`, which asked nothing of them.

use std::sync::Arc;

use super::unmet::Unmet;
use crate::{
    drivers,
    journal::{
        ClusterView, Fields, Missing, Object, Phase, Seen, View, hypershift,
        relations::{machine_config, pending_update},
    },
    model::{GroupKind, ObjectRef, Version, kinds},
    run::Progress,
};

/// The objects of a kind that can be seen. A watch goes by those: the rules about a kind that cannot
/// be read make it inconclusive, and waiting for that kind would make it endless.
fn visible<'a>(
    hub: ClusterView<'a>,
    kind: &GroupKind,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    hub.list(kind).into_iter().flatten()
}

fn is_plain(hub: ClusterView) -> bool {
    visible(hub, &kinds::CLUSTER_VERSION).next().is_none()
}

/// The nodes of a plain Kubernetes cluster whose kubelets are of an older minor than its server.
fn stragglers(hub: ClusterView<'_>) -> impl Iterator<Item = &Arc<Object>> {
    let minor = |version: &str| version.parse().ok().as_ref().map(Version::minor);
    let server = hub.server().and_then(minor);
    visible(hub, &kinds::NODE).filter(move |node| {
        let own = minor(node.text("status.nodeInfo.kubeletVersion"));
        own.zip(server).is_some_and(|(own, server)| own < server)
    })
}

fn is_updating(hub: ClusterView) -> bool {
    hub.facts().is_ok_and(|facts| facts.phase != Phase::Settled)
}

/// Whether an install or an upgrade is seen to have begun and not ended. Mere ill health is neither.
pub fn under_way(view: View) -> bool {
    let Some(hub) = view.hub().filter(|hub| hub.was_read()) else { return false };
    // A pool also rolls for any new MachineConfig, which is no upgrade.
    let rolling = |pool: &Arc<Object>| {
        let release = |path| {
            let config = hub.get(&kinds::MACHINE_CONFIG, "", pool.text(path)).ok()??;
            Some(machine_config(config, "release-image-version"))
        };
        let releases = release("spec.configuration.name").zip(release("status.configuration.name"));
        !pool.flag("spec.paused") && releases.is_some_and(|(wanted, current)| wanted != current)
    };
    let hosted = |cluster: &Arc<Object>| {
        let moving = cluster.text("status.version.history.0.state") != "Completed"
            || cluster.text("status.controlPlaneVersion.history.0.state") == "Partial"
            || cluster.condition("Progressing").is_true();
        moving && !cluster.deleting()
    };
    is_updating(hub)
        || visible(hub, &kinds::CLUSTER_VERSION).any(|version| pending_update(version).is_some())
        || visible(hub, &kinds::CONFIG_POOL).any(rolling)
        || visible(hub, &kinds::HOSTED_CLUSTER).any(hosted)
        || visible(hub, &kinds::NODE_POOL).any(|pool| hypershift::rolling(pool))
        || (is_plain(hub) && (hub.server_changed() || stragglers(hub).next().is_some()))
}

/// What is left to do before everything has the release that it asks for, and is well.
pub fn unsettled(view: View) -> Vec<Missing> {
    let Some(hub) = view.hub() else { return Vec::new() };
    let mut unmet = Unmet::default();
    for kind in [kinds::CLUSTER_VERSION, kinds::HOSTED_CLUSTER, kinds::NODE_POOL] {
        for object in visible(hub, &kind).filter(|one| !one.deleting()) {
            let at = object.reference(hub.name());
            match left_to_do(view, &at, object) {
                Ok(missing) => unmet.0.extend(missing),
                Err(unseen) => unmet.note(&at, format!("cannot be followed, since {unseen}")),
            }
        }
    }
    if is_plain(hub) {
        let every = ObjectRef::new(hub.name(), &kinds::NODE, "", "*");
        match hub.live().and_then(|hub| hub.list(&kinds::NODE)) {
            Ok(mut nodes) => unmet.unless(nodes.next().is_some(), &every, || "is not there".into()),
            Err(_) => unmet.note(&every, "cannot be seen".into()),
        }
        unmet.unless(!is_updating(hub), &every, || "is being upgraded".into());
        for node in visible(hub, &kinds::NODE) {
            unmet.serving(&node.reference(hub.name()), node);
        }
        for node in stragglers(hub) {
            let kubelet = node.text("status.nodeInfo.kubeletVersion");
            unmet.note(&node.reference(hub.name()), format!("still runs kubelet {kubelet}"));
        }
    }
    unmet.0
}

/// What one object lacks of the release that it is on its way to.
fn left_to_do(view: View, at: &ObjectRef, object: &Object) -> Seen<Vec<Missing>> {
    let Some(driver) = drivers::of_object(at) else { return Ok(Vec::new()) };
    let Some(asked) = driver.awaited(view, object, None)? else {
        return Ok(vec![Missing { object: at.clone(), what: "has no release yet".into() }]);
    };
    Ok(match driver.progress(view, &asked)? {
        Progress::Done => Vec::new(),
        Progress::Waiting(missing) | Progress::Refused(missing) => missing,
        Progress::Overruled { missing, .. } => vec![*missing],
    })
}
