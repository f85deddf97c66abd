//! Finds the container whose log tells why a pod is in trouble.

use crate::{
    journal::{Fields, Object},
    model::Json,
};

/// The container that cannot start, or keeps ending.
pub fn crashing(pod: &Object) -> Option<&Json> {
    let mut containers = pod
        .items("status.initContainerStatuses")
        .iter()
        .chain(pod.items("status.containerStatuses"));
    containers.find(|container| {
        let restarting = container.number("restartCount") > 1
            && container.number("lastState.terminated.exitCode") != 0;
        let stuck = !matches!(
            container.text("state.waiting.reason"),
            "" | "ContainerCreating" | "PodInitializing"
        );
        !container.flag("ready")
            && (stuck || (restarting && *container.at("state.terminated.exitCode") != 0))
    })
}
