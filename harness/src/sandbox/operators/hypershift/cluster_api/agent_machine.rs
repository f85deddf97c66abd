//! The Agent provider: an AgentMachine holds a spare host for its Machine.

use serde_json::{Value, json};

use super::super::{annotations::POOL, hosted_cluster::home, hosts};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, Status},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// The label that names an Agent's Machine.
const CLAIM: &str = "agentMachineRef";

/// The Agent that a Machine holds.
pub fn agent_of(hub: &Site, machine: &Value) -> Option<SharedObject> {
    hub.store.select(Res::Agent, |agent| agent.label(CLAIM) == Some(machine.name())).pop()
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

/// Creates a Machine's AgentMachine, finds it a host, and reports on that host's installation.
pub async fn reconcile(hub: &Site, machine: &Value) -> Reconciled<SharedObject> {
    let metadata = json!({
        "namespace": machine.namespace(), "name": machine.name(),
        "annotations": {POOL: machine.annotation(POOL)}, "ownerReferences": Res::Machine.owner(machine),
    });
    let own = hub.store.apply(Res::AgentMachine, json!({"metadata": metadata})).await?;
    let user_data = machine.str("/spec/bootstrap/dataSecretName");
    let agent = match agent_of(hub, machine) {
        // A host is told where its config is as it is claimed.
        None if hub.store.get(Res::Secret, machine.namespace(), user_data).is_none() => {
            return Ok(own);
        }
        None => reserve(hub, machine).await?,
        held => held,
    };
    let mut status = Status::of(&own);
    let (ready, reason, message) = match &agent {
        None => (false, "NoSuitableAgents", "No suitable agents found"),
        Some(agent) if agent.is("Installed") => (true, "", ""),
        Some(_) => (false, "InstallationInProgress", "The installation is in progress"),
    };
    match &agent {
        None => status.set("AgentReserved", false, reason, message),
        Some(agent) => {
            status.fields["agentRef"] =
                json!({"namespace": agent.namespace(), "name": agent.name()});
            status.set("AgentReserved", true, "", "");
            status.set("Installed", ready, reason, message);
        }
    }
    status.set("Ready", ready, reason, message);
    status.fields["ready"] = ready.into();
    hub.store.set_status(Res::AgentMachine, &own, status.fields).await
}

/// Gives a Machine's host back, and deletes its AgentMachine.
pub async fn release(hub: &Site, machine: &Value) -> Reconciled {
    if let Some(agent) = agent_of(hub, machine) {
        let release = json!({
            "metadata": {"labels": {CLAIM: null}, "annotations": {"agentMachineRefNamespace": null}},
            "spec": {"clusterDeploymentName": null},
        });
        hub.store.patch(Res::Agent, &agent, release).await?;
    }
    match hub.store.get(Res::AgentMachine, machine.namespace(), machine.name()) {
        Some(own) => hub.store.delete(Res::AgentMachine, &own).await,
        None => Ok(()),
    }
}
