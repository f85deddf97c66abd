//! Cluster API's Machine controller, with the Agent provider: a Machine takes a spare host and
//! becomes a node, and gives both up when it is deleted.

use serde_json::{Value, json};

use super::{annotations::POOL, hosted_cluster::home, hosts};
use crate::sandbox::operators::{config_pool, kubelet, node_update};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, Status},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// Holds a Machine until its node and host are given up.
pub const FINALIZER: &str = "machine.cluster.x-k8s.io";
/// The annotation that names a node's Machine.
const MACHINE: &str = "cluster.x-k8s.io/machine";
/// The label that names an Agent's Machine.
const CLAIM: &str = "agentMachineRef";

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
        let agent =
            hub.store.select(Res::Agent, |agent| agent.label(CLAIM) == Some(machine.name())).pop();
        if machine.deleting() {
            remove(hub, &guest, &machine, agent).await?;
        } else {
            provision(hub, &guest, &machine, agent).await?;
        }
    }
    Ok(())
}

/// Writes a Machine's phase and, if one is given, its node.
async fn set_phase(
    hub: &Site,
    machine: &SharedObject,
    phase: &str,
    node: Option<&str>,
) -> Reconciled<SharedObject> {
    let mut status = Status::of(machine);
    status.fields["phase"] = phase.into();
    if let Some(name) = node {
        status.fields["nodeRef"] = json!({"name": name});
    }
    hub.store.set_status(Res::Machine, machine, status.fields).await
}

/// Claims a spare Agent for a Machine, if there is one.
async fn reserve(hub: &Site, machine: &Value) -> Reconciled<Option<SharedObject>> {
    let Some(cluster) =
        hub.store.select(Res::HostedCluster, |cluster| home(cluster) == machine.namespace()).pop()
    else {
        return Ok(None);
    };
    let spares = hub.store.select(Res::Agent, |agent| {
        agent.namespace() == cluster.str("/spec/platform/agent/agentNamespace")
            && agent.label(CLAIM).is_none()
            && hosts::eligible(agent)
    });
    let Some(agent) = spares.get(hub.control().pick(machine.name(), spares.len())) else {
        return Ok(None);
    };
    let claim = json!({
        "metadata": {"labels": {CLAIM: machine.name()}, "annotations": {"agentMachineRefNamespace": machine.namespace()}},
        "spec": {"clusterDeploymentName": {"namespace": machine.namespace(), "name": cluster.name()}},
    });
    hub.store.patch(Res::Agent, agent, claim).await.map(Some)
}

/// Takes the next step from a new Machine to a labelled node.
async fn provision(
    hub: &Site,
    guest: &Site,
    machine: &SharedObject,
    agent: Option<SharedObject>,
) -> Reconciled {
    let pool = machine.annotation(POOL);
    if let Some(node) = node_of(hub, machine) {
        // The label comes a moment after the node has joined.
        if hub.after(format_args!("label/{}", machine.name()), 50..250) {
            let label = json!({"metadata": {"labels": {POOL: pool.rsplit('/').next()}}});
            guest.store.patch(Res::Node, &node, label).await?;
        }
        return Ok(());
    }
    let metadata = json!({
        "namespace": machine.namespace(), "name": machine.name(),
        "annotations": {POOL: pool}, "ownerReferences": Res::Machine.owner(machine),
    });
    let infrastructure = hub.store.apply(Res::AgentMachine, json!({"metadata": metadata})).await?;
    let agent = if agent.is_some() { agent } else { reserve(hub, machine).await? };
    let installed = agent.as_ref().filter(|agent| agent.is("Installed"));
    let mut status = Status::of(&infrastructure);
    status.set(
        "AgentReserved",
        agent.is_some(),
        if agent.is_some() { "" } else { "NoSuitableAgents" },
        "",
    );
    status.fields["ready"] = installed.is_some().into();
    if let Some(agent) = &agent {
        status.fields["agentRef"] = json!({"namespace": agent.namespace(), "name": agent.name()});
        status.set(
            "Installed",
            installed.is_some(),
            agent.condition("Installed").str("/reason"),
            "",
        );
    }
    hub.store.set_status(Res::AgentMachine, &infrastructure, status.fields).await?;
    let (Some(agent), Ok(release)) = (installed, machine.str("/spec/version").parse()) else {
        return set_phase(hub, machine, "Provisioning", None).await.map(drop);
    };
    let node = json!({
        "metadata": {
            "name": agent.str("/spec/hostname"),
            "labels": {config_pool::role("worker"): ""},
            "annotations": {MACHINE: machine.name()},
        },
        "spec": {"providerID": format!("agent://{}", agent.name())},
    });
    let node = kubelet::register(guest, node, &release).await?;
    set_phase(hub, machine, "Running", Some(node.name())).await.map(drop)
}

/// Drains and deletes a Machine's node, and releases its host.
async fn remove(
    hub: &Site,
    guest: &Site,
    machine: &SharedObject,
    agent: Option<SharedObject>,
) -> Reconciled {
    let machine = &set_phase(hub, machine, "Deleting", None).await?;
    for node in guest.store.select(Res::Node, |node| node.annotation(MACHINE) == machine.name()) {
        // A node that is down cannot see its pods off, so it is not waited for.
        if node.is("Ready") && !node_update::drain(guest, &node).await? {
            return Ok(());
        }
        guest.store.delete(Res::Node, &node).await?;
    }
    // Kubernetes would take most of a minute to collect the pods of a node that is gone.
    let orphaned = |pod: &Value| {
        !matches!(pod.str("/spec/nodeName"), "")
            && guest.store.get(Res::Node, "", pod.str("/spec/nodeName")).is_none()
    };
    for pod in guest.store.select(Res::Pod, orphaned) {
        guest.store.delete(Res::Pod, &pod).await?;
    }
    if let Some(agent) = agent {
        let release = json!({
            "metadata": {"labels": {CLAIM: null}, "annotations": {"agentMachineRefNamespace": null}},
            "spec": {"clusterDeploymentName": null},
        });
        hub.store.patch(Res::Agent, &agent, release).await?;
    }
    if let Some(infrastructure) =
        hub.store.get(Res::AgentMachine, machine.namespace(), machine.name())
    {
        hub.store.delete(Res::AgentMachine, &infrastructure).await?;
    }
    hub.store
        .patch(Res::Machine, machine, json!({"metadata": {"finalizers": null}}))
        .await
        .map(drop)
}
