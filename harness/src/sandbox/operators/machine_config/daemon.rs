//! The machine-config daemon: takes its node to `desiredConfig`. It asks for a drain, reboots, and
//! asks to be uncordoned.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    model::Version,
    sandbox::{
        Fault,
        error::Reconciled,
        fault::Lag,
        json_ext::{JsonExt, uuid},
        operators::{
            config_pool::{lag, pool_of, release_of, target},
            kubelet,
            node_update::{annotate, state, updating},
        },
        resources::Res,
        site::Site,
        store::SharedObject,
        unmodelled::Model,
    },
};

/// The node that `node-left-behind` and `node-left-cordoned` affect.
const LEFT_BEHIND: &str = "worker-1";
/// The annotation that reads `Rebooting` during a reboot. `state` stays `Working`.
const ACTION: &str = "post-config-action";

/// One pass over every node that is in a pool.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    let pools = &site.store.list(Res::MachineConfigPool);
    let nodes = site.store.list(Res::Node).into_iter().map(|node| async move {
        let Some(pool) = pool_of(pools, &node) else { return Ok(()) };
        if state(&node, "currentConfig").is_empty() {
            return join(site, pool, &node).await;
        }
        // An update that is called off part-way must still be brought to an end.
        let busy = updating(&node) || state(&node, "state") == "Working";
        let due = busy && lag(site, pool) != Some(Lag::Rolling);
        match release_of(site, state(&node, "desiredConfig")).filter(|_| due) {
            Some(release) => advance(site, &node, &release).await,
            None => Ok(()),
        }
    });
    join_all(nodes).await.into_iter().collect()
}

/// Annotates a new node with the config that the Machine Config Server would have given it.
///
/// That is the pool's old config, until some node has shown that the new one works.
async fn join(site: &Site, pool: &Value, node: &SharedObject) -> Reconciled {
    let config = match pool.str("/status/configuration/name") {
        old if !old.is_empty() && pool.int("/status/updatedMachineCount") == 0 => old,
        _ => target(pool),
    };
    if config.is_empty() {
        return Ok(());
    }
    let annotations = [
        ("currentConfig", config),
        ("desiredConfig", config),
        ("desiredDrain", &format!("uncordon-{config}")),
        ("state", "Done"),
    ];
    annotate(site, node, &annotations).await
}

/// Takes the next step towards the node's `desiredConfig`, which is of this release.
pub async fn advance(site: &Site, node: &SharedObject, release: &Version) -> Reconciled {
    let desired = state(node, "desiredConfig");
    let boot_id = uuid((node.uid(), desired));
    if !matches!(state(node, "state"), "Working" | "Degraded") {
        annotate(site, node, &[("state", "Working")]).await?;
    }
    if node.str("/status/nodeInfo/bootID") == boot_id {
        finish(site, node).await
    } else if drained(site, node).await? {
        reboot(site, node, &boot_id, release).await
    } else {
        Ok(())
    }
}

/// Asks for a drain, and returns whether the node may reboot. One that takes too long degrades it.
async fn drained(site: &Site, node: &SharedObject) -> Reconciled<bool> {
    // With nowhere for pods to go, a single node is not drained.
    if state(node, "controlPlaneTopology") == "SingleReplica" {
        return Ok(true);
    }
    let name = node.name();
    let request = format!("drain-{}", state(node, "desiredConfig"));
    annotate(site, node, &[("desiredDrain", &request)]).await?;
    let applied = state(node, "lastAppliedDrain") == request;
    // A real drain controller takes real time, so it gets the real hour.
    let real = site.is_hub() && site.settings().unmodelled.contains(Model::MachineConfigDrain);
    if site.has_lasted(format_args!("drain/{name}"), !applied, if real { 3_600_000 } else { 8000 })
    {
        let reason = format!(
            "failed to drain node: {name} after 1 hour. Please see machine-config-controller logs for more information"
        );
        annotate(site, node, &[("state", "Degraded"), ("reason", &reason)]).await?;
    }
    Ok(applied)
}

/// Takes the node down, and after a while brings it up on the new release.
async fn reboot(site: &Site, node: &SharedObject, boot_id: &str, release: &Version) -> Reconciled {
    let name = node.name();
    // Workers are slower, so that their pool usually finishes after the ClusterVersion.
    let millis = if site.is_hub() && name.starts_with("worker") { 300..700 } else { 150..400 };
    let over = site.after(format_args!("reboot/{name}/{boot_id}"), millis);
    if state(node, ACTION) != "Rebooting" {
        annotate(site, node, &[(ACTION, "Rebooting"), ("state", "Working"), ("reason", "")]).await
    } else if node.is("Ready") {
        kubelet::shut_down(site, node).await
    } else if over {
        let stale = site.hub_fault() == Some(Fault::NodeLeftBehind) && name == LEFT_BEHIND;
        kubelet::boot(site, node, boot_id, Some(release).filter(|_| !stale)).await.map(drop)
    } else {
        Ok(())
    }
}

/// After the reboot, asks to be uncordoned, and then reports the new config.
async fn finish(site: &Site, node: &SharedObject) -> Reconciled {
    let desired = state(node, "desiredConfig");
    let request = format!("uncordon-{desired}");
    annotate(site, node, &[(ACTION, ""), ("desiredDrain", &request)]).await?;
    if state(node, "lastAppliedDrain") != request {
        return Ok(());
    }
    // This cordon is somebody else's. It is written here so as to come before the pool moves on.
    if site.hub_fault() == Some(Fault::NodeLeftCordoned) && node.name() == LEFT_BEHIND {
        site.store.patch(Res::Node, node, json!({"spec": {"unschedulable": true}})).await?;
    }
    annotate(site, node, &[("currentConfig", desired), ("state", "Done"), ("reason", "")]).await
}
