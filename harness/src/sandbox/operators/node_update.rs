//! Takes one node through an update: cordon, drain, reboot, uncordon. Its annotations hold the
//! state, as they do between the real machine-config daemon and controller.

use futures::future::join_all;
use serde_json::{Value, json};

use super::kubelet;
use crate::{
    model::Version,
    sandbox::{
        Fault,
        error::Reconciled,
        json_ext::{JsonExt, uuid},
        resources::Res,
        site::Site,
        store::SharedObject,
    },
};

/// The node that `node-left-behind` and `node-left-cordoned` affect.
const LEFT_BEHIND: &str = "worker-1";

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

/// Whether a fault keeps this node cordoned.
fn left_cordoned(site: &Site, node: &Value) -> bool {
    site.hub_fault() == Some(Fault::NodeLeftCordoned) && node.name() == LEFT_BEHIND
}

/// Whether a node counts against its pool's `maxUnavailable`.
pub fn unavailable(site: &Site, node: &Value) -> bool {
    updating(node)
        || !node.is("Ready")
        || (node["spec"]["unschedulable"] == true && !left_cordoned(site, node))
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

/// Takes the next step towards the node's `desiredConfig`, which is of this release.
pub async fn advance(site: &Site, node: &SharedObject, release: &Version) -> Reconciled {
    let name = node.name();
    let desired = state(node, "desiredConfig");
    let drained = format!("drain-{desired}");
    let uncordoned = format!("uncordon-{desired}");
    let asked = state(node, "desiredDrain");
    let applied = state(node, "lastAppliedDrain");
    let boot_id = uuid((node.uid(), desired));
    if asked == uncordoned && applied == uncordoned {
        annotate(site, node, &[("currentConfig", desired), ("state", "Done")]).await
    } else if asked == uncordoned {
        if !left_cordoned(site, node) {
            site.store.patch(Res::Node, node, json!({"spec": {"unschedulable": null}})).await?;
        }
        annotate(site, node, &[("lastAppliedDrain", &uncordoned)]).await
    } else if asked != drained {
        annotate(site, node, &[("state", "Working"), ("desiredDrain", &drained)]).await
    } else if applied != drained {
        let empty = drain(site, node).await?;
        if site.has_lasted(format_args!("drain/{name}"), !empty, 8000) {
            let reason = format!(
                "failed to drain node: {name} after 1 hour. Please see machine-config-controller logs for more information"
            );
            annotate(site, node, &[("state", "Degraded"), ("reason", &reason)]).await?;
        }
        if !empty {
            return Ok(());
        }
        annotate(
            site,
            node,
            &[("lastAppliedDrain", &drained), ("state", "Rebooting"), ("reason", "")],
        )
        .await
    } else if node.str("/status/nodeInfo/bootID") == boot_id {
        annotate(site, node, &[("state", "Working"), ("desiredDrain", &uncordoned)]).await
    } else if node.is("Ready") {
        kubelet::shut_down(site, node).await
    } else {
        // Workers are slower, so that their pool usually finishes after the ClusterVersion.
        let slow = site.is_hub() && name.starts_with("worker");
        if site
            .after(format_args!("reboot/{name}/{desired}"), if slow { 300..700 } else { 150..400 })
        {
            let stale = site.hub_fault() == Some(Fault::NodeLeftBehind) && name == LEFT_BEHIND;
            kubelet::boot(site, node, &boot_id, Some(release).filter(|_| !stale)).await?;
        }
        Ok(())
    }
}
