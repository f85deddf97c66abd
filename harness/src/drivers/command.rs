//! A cluster of plain Kubernetes that somebody's command upgrades. Only its state can say when that is done.

use super::{kubeadm::nodes::settled, unmet::Unmet};
use crate::{
    journal::{Backend, ClusterView, Fields, Seen},
    model::{ObjectRef, Version, kinds},
    run::{NodeGroup, Progress},
};

/// The parts of a cluster that do not run a version yet. The nodes count only if all are to have it.
pub fn behind(cluster: ClusterView, group: NodeGroup, version: &Version) -> Seen<Progress> {
    let is_there =
        |running: &str| running.parse().is_ok_and(|running| version.stands_for(&running));
    let mut unmet = Unmet::default();
    let server = cluster.server().unwrap_or_default();
    let api = ObjectRef::new(cluster.name(), &kinds::BACKEND, "", Backend::API);
    unmet.unless(is_there(server), &api, || format!("serves the API as {server}, not {version}"));
    for node in cluster.list(&kinds::NODE)?.filter(|_| group == NodeGroup::All) {
        let kubelet = node.text("status.nodeInfo.kubeletVersion");
        unmet.unless(is_there(kubelet), &node.reference(cluster.name()), || {
            format!("runs kubelet {kubelet}, not {version}")
        });
    }
    Ok(unmet.into())
}

/// Whether it runs the version, and is well.
pub fn progress(cluster: ClusterView, group: NodeGroup, version: &Version) -> Seen<Progress> {
    match behind(cluster, group, version)? {
        Progress::Done => settled(cluster, group, None),
        behind => Ok(behind),
    }
}
