//! The drain controller: does what a node's `desiredDrain` asks, and then copies that to
//! `lastAppliedDrain`.

use futures::future::join_all;
use serde_json::json;

use super::handed_over;
use crate::sandbox::{
    error::Reconciled,
    operators::node_update::{annotate, drain, state},
    resources::Res,
    site::Site,
    store::SharedObject,
    unmodelled::Model,
};

/// One pass over every node.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    if handed_over(site, Model::MachineConfigDrain) {
        return Ok(());
    }
    let nodes = site.store.list(Res::Node);
    join_all(nodes.iter().map(|node| reconcile(site, node))).await.into_iter().collect()
}

/// Drains or uncordons a node, if its daemon is waiting for that.
pub async fn reconcile(site: &Site, node: &SharedObject) -> Reconciled {
    let asked = state(node, "desiredDrain");
    if asked == state(node, "lastAppliedDrain") {
        return Ok(());
    }
    if asked.starts_with("uncordon-") {
        site.store.patch(Res::Node, node, json!({"spec": {"unschedulable": null}})).await?;
    } else if !(asked.starts_with("drain-") && drain(site, node).await?) {
        return Ok(());
    }
    annotate(site, node, &[("lastAppliedDrain", asked)]).await
}
