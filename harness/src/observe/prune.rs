//! The bulk of an object, which need be neither read nor kept where no rule looks at it.

use crate::{
    model::{GroupKind, json::Omissions, kinds},
    rules::Footprint,
};

/// The fields that hold most of an object's bytes. Neither diagnosis nor the reports read them.
const BULK: &str = "spec.affinity spec.dnsPolicy spec.priorityClassName spec.restartPolicy spec.schedulerName \
    spec.securityContext spec.serviceAccountName spec.terminationGracePeriodSeconds spec.tolerations spec.volumes \
    status.addresses status.allocatable status.capacity status.hostIP status.images status.podIP status.qosClass \
    status.containerStatuses.containerID status.containerStatuses.image status.containerStatuses.imageID \
    spec.enableServiceLinks spec.imagePullSecrets spec.preemptionPolicy spec.priority spec.serviceAccount \
    spec.topologySpreadConstraints status.daemonEndpoints status.hostIPs status.podIPs status.runtimeHandlers \
    status.containerStatuses.allocatedResources status.containerStatuses.resources status.containerStatuses.user \
    status.containerStatuses.volumeMounts";
/// The same for each container of a pod.
const CONTAINER_BULK: &str = "args command env imagePullPolicy lifecycle livenessProbe ports readinessProbe resources \
    securityContext startupProbe terminationMessagePath terminationMessagePolicy volumeMounts";

/// Whether a kind is one whose objects are both many and mostly bulk.
pub fn has_bulk(kind: &GroupKind) -> bool {
    *kind == kinds::POD || *kind == kinds::NODE
}

/// The bulk of an object that the footprint does not reach.
pub fn unseen_bulk(seen: &Footprint) -> Omissions {
    let of = |list| CONTAINER_BULK.split(' ').map(move |field| vec!["spec", list, field]);
    let bulk = BULK.split(' ').map(|path| path.split('.').collect());
    let bulk = bulk.chain(of("containers")).chain(of("initContainers"));
    let mut omissions = Omissions::default();
    // Redaction would take this one away in any case.
    omissions.part_of("metadata").omit("managedFields");
    bulk.for_each(|path: Vec<_>| seen.omit_unseen(&path, &mut omissions));
    omissions
}
