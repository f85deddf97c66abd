//! The outlook of an upgrade that no step is about to ask for, for `uplevel preflight`.

use serde_json::Value;

use super::{
    Driver, Outlook, Purpose, gates,
    hosted_cluster::{support_list, supported_minors},
};
use crate::{
    journal::{ClusterView, Fields, View, relations::is_control_plane},
    model::{ObjectRef, Version, kinds},
    run::Goal,
};

/// The version of plain Kubernetes. A capture may show it only by its kubelets.
fn kubernetes(cluster: ClusterView) -> Option<Version> {
    let by_nodes = || {
        let nodes = cluster.list(&kinds::NODE).ok()?;
        let kubelets = nodes.filter_map(|node| {
            Some((
                is_control_plane(node),
                node.text("status.nodeInfo.kubeletVersion").parse().ok()?,
            ))
        });
        kubelets.max().map(|(_, version)| version)
    };
    cluster.facts().ok().and_then(|facts| facts.kubernetes.parse().ok()).or_else(by_nodes)
}

/// Gathers what the rules need beyond the view. `read` gives a ConfigMap's data.
pub async fn outlook(
    driver: &dyn Driver,
    view: View<'_>,
    to: &Version,
    purpose: Purpose,
    read: impl AsyncFn(&ObjectRef) -> Option<Value>,
) -> Outlook {
    let at = driver.object();
    // What cannot be read here, the rules report.
    let hub = view.cluster(&at.cluster).ok();
    let from = if at.kind == kinds::NODE {
        hub.and_then(kubernetes)
    } else {
        driver.current(view).ok().flatten().and_then(|current| current.version)
    };
    let mut outlook = Outlook { purpose, ..Outlook::new(from, &Goal::Version(to.clone()), None) };
    let mut gated = hub.filter(|_| at.kind == kinds::CLUSTER_VERSION);
    if at.kind == kinds::HOSTED_CLUSTER {
        gated = view.get(at).ok().flatten().and_then(|object| view.hosted_of(hub?, object));
        outlook.supported = read(&support_list(&at.cluster)).await.and_then(supported_minors);
    }
    if let Some(cluster) = gated {
        let due = gates::due(cluster.name(), &[], outlook.from.as_ref(), read).await;
        outlook.gates = due.ok().flatten();
    }
    outlook
}
