//! Where a node is in an update. Its annotations hold that state, as they do between the real
//! machine-config daemon and controllers.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::sandbox::{
    error::Reconciled, json_ext::JsonExt, resources::Res, site::Site, store::SharedObject,
};

/// One of the node's `machineconfiguration.openshift.io/` annotations.
pub fn state<'a>(node: &'a Value, key: &str) -> &'a str {
    node.annotation(&format!("machineconfiguration.openshift.io/{key}"))
}

/// Sets some of the node's `machineconfiguration.openshift.io/` annotations.
pub async fn annotate(site: &Site, node: &SharedObject, pairs: &[(&str, &str)]) -> Reconciled {
    let pairs = pairs.iter().map(|(key, value)| {
        (format!("machineconfiguration.openshift.io/{key}"), Value::from(*value))
    });
    let patch = json!({"metadata": {"annotations": Value::Object(pairs.collect())}});
    site.store.patch(Res::Node, node, patch).await.map(drop)
}

/// Whether a node has been given a config that it does not run yet.
pub fn updating(node: &Value) -> bool {
    state(node, "desiredConfig") != state(node, "currentConfig")
}

/// Whether a node's daemon runs the config that it was given, and has nothing left to do.
pub fn done(node: &Value) -> bool {
    !updating(node) && state(node, "state") == "Done"
}

/// Whether a node's daemon reports a failure.
pub fn degraded(node: &Value) -> bool {
    matches!(state(node, "state"), "Degraded" | "Unreconcilable")
}

/// Whether a node is Ready and schedulable, and has disk and network.
pub fn in_service(node: &Value) -> bool {
    let clear = |kind| node.condition(kind).is_null() || node.condition(kind)["status"] == "False";
    node.is("Ready")
        && node["spec"]["unschedulable"] != true
        && clear("DiskPressure")
        && clear("NetworkUnavailable")
}

/// Cordons the node and evicts its pods. Returns whether they are gone; a budget may refuse.
pub async fn drain(site: &Site, node: &SharedObject) -> Reconciled<bool> {
    // With nowhere for pods to go, a single node is not drained.
    if site.store.list(Res::Node).len() == 1 {
        return Ok(true);
    }
    site.store.patch(Res::Node, node, json!({"spec": {"unschedulable": true}})).await?;
    let pods = site.store.select(Res::Pod, |pod| {
        pod.str("/spec/nodeName") == node.name()
            && pod.str("/metadata/ownerReferences/0/kind") != "DaemonSet"
    });
    let evictions = pods.iter().filter(|pod| !pod.deleting()).map(|pod| site.store.evict(pod));
    if join_all(evictions).await.iter().any(Result::is_err) {
        site.control().retry_soon();
    }
    Ok(pods.is_empty())
}
