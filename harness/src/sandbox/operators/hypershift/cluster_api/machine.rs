//! Cluster API's Machine controller: a Machine takes a spare host and becomes a node, and gives
//! both up when it is deleted.

use serde_json::{Value, json};

use super::{
    super::{annotations::POOL, ignition},
    agent_machine,
    machine_status::{Deletion, report},
};
use crate::sandbox::operators::{config_pool, kubelet, node_update};
use crate::sandbox::{
    error::Reconciled, json_ext::JsonExt, resources::Res, site::Site, store::SharedObject,
};

/// Holds a Machine until its node and host are given up.
pub const FINALIZER: &str = "machine.cluster.x-k8s.io";
/// The annotation that names a node's Machine.
const MACHINE: &str = "cluster.x-k8s.io/machine";

/// The node that a Machine has become.
pub fn node_of(hub: &Site, machine: &Value) -> Option<SharedObject> {
    let node = hub.sibling(machine.namespace())?.store.get(
        Res::Node,
        "",
        machine.str("/status/nodeRef/name"),
    )?;
    // A host that is used again comes back under the same name.
    (node.annotation(MACHINE) == machine.name()).then_some(node)
}

/// One pass over every Machine.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    for machine in hub.store.list(Res::Machine) {
        let Some(guest) = hub.sibling(machine.namespace()) else { continue };
        if machine.deleting() {
            remove(hub, &guest, &machine).await?;
        } else if let Some(node) = node_of(hub, &machine) {
            report(hub, &machine, Some(&node), None).await?;
            // The label comes a moment after the node has joined.
            if hub.after(format_args!("label/{}", machine.name()), 50..200) {
                let pool = machine.annotation(POOL).rsplit('/').next();
                let label = json!({"metadata": {"labels": {POOL: pool}}});
                guest.store.patch(Res::Node, &node, label).await?;
            }
        } else {
            provision(hub, &guest, &machine).await?;
        }
    }
    Ok(())
}

/// Takes the next step from a new Machine to a node.
async fn provision(hub: &Site, guest: &Site, machine: &SharedObject) -> Reconciled {
    let installed = agent_machine::reconcile(hub, machine).await?.is("Ready");
    let Some(agent) = agent_machine::agent_of(hub, machine).filter(|_| installed) else {
        return report(hub, machine, None, None).await.map(drop);
    };
    let provider = json!({"providerID": format!("agent://{}", agent.name())});
    let machine = hub.store.patch(Res::Machine, machine, json!({"spec": provider})).await?;
    let machine = report(hub, &machine, None, None).await?;
    // A host that gets no payload is installed, and yet never joins.
    let Some(release) = ignition::fetch(hub, &machine).await? else { return Ok(()) };
    let node = json!({
        "metadata": {
            "name": agent.str("/spec/hostname"),
            "labels": {config_pool::role("worker"): ""},
            "annotations": {MACHINE: machine.name()},
        },
        "spec": provider,
    });
    let node = kubelet::register(guest, node, &release).await?;
    report(hub, &machine, Some(&node), None).await.map(drop)
}

/// Drains and deletes a Machine's node, and releases its host.
async fn remove(hub: &Site, guest: &Site, machine: &SharedObject) -> Reconciled {
    let node =
        guest.store.select(Res::Node, |node| node.annotation(MACHINE) == machine.name()).pop();
    let mut machine = machine.clone();
    if let Some(node) = &node {
        machine = report(hub, &machine, Some(node), Some(Deletion::DrainingNode)).await?;
        // A node that is down cannot see its pods off, so it is not waited for.
        if node.is("Ready") && !node_update::drain(guest, node).await? {
            return Ok(());
        }
        guest.store.delete(Res::Node, node).await?;
    }
    // Kubernetes would take most of a minute to collect the pods of a node that is gone.
    let orphaned = |pod: &Value| {
        !matches!(pod.str("/spec/nodeName"), "")
            && guest.store.get(Res::Node, "", pod.str("/spec/nodeName")).is_none()
    };
    for pod in guest.store.select(Res::Pod, orphaned) {
        guest.store.delete(Res::Pod, &pod).await?;
    }
    agent_machine::release(hub, &machine).await?;
    let machine = report(hub, &machine, node.as_deref(), Some(Deletion::Completed)).await?;
    let gone = json!({"metadata": {"finalizers": null}});
    hub.store.patch(Res::Machine, &machine, gone).await.map(drop)
}
