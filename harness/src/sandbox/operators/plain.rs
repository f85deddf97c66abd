//! The nodes of a cluster of plain Kubernetes, which has no operators.

use serde_json::json;

use super::kubelet;
use crate::{
    model::Version,
    sandbox::{error::Reconciled, json_ext::JsonExt, resources::Res, site::Site},
};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// Registers the cluster's first nodes.
pub async fn register_nodes(site: &Site) -> Reconciled {
    let settings = site.settings();
    for index in 0..settings.masters {
        let mut node = json!({"metadata": {"name": format!("control-plane-{index}"), "labels": {CONTROL_PLANE: ""}}});
        if settings.workers > 0 {
            node["spec"] = json!({"taints": [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]});
        }
        kubelet::register(site, node, &settings.from).await?;
    }
    for index in 0..settings.workers {
        register_worker(site, &worker(index), &settings.from).await?;
    }
    Ok(())
}

pub fn worker(index: usize) -> String {
    format!("worker-{index}")
}

pub async fn register_worker(site: &Site, name: &str, version: &Version) -> Reconciled {
    kubelet::register(site, json!({"metadata": {"name": name}}), version).await.map(drop)
}

/// Whether every node takes pods, which shows that the controller manager is at work too.
pub fn is_ready(site: &Site) -> bool {
    let nodes = site.store.list(Res::Node);
    nodes
        .iter()
        .flat_map(|node| node.all("/spec/taints"))
        .all(|taint| taint["key"] == CONTROL_PLANE)
}
