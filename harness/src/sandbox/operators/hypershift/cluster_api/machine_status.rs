//! A Machine's phase and conditions, in the words of both of Cluster API's versions.

use serde_json::{Value, json};

use super::{deprecated, identity};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, Status},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// How far the deletion of a Machine has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    DrainingNode,
    Completed,
}

/// Writes a Machine's status, from its AgentMachine, its node and its deployment.
pub async fn report(
    hub: &Site,
    machine: &SharedObject,
    node: Option<&Value>,
    deletion: Option<Deletion>,
) -> Reconciled<SharedObject> {
    let mut status = Status::stamped(machine);
    let mut old = Status::of(&deprecated(machine));
    let provisioned = !machine.str("/spec/providerID").is_empty();
    status.fields["observedGeneration"] = machine.generation().into();
    status.fields["phase"] = match (deletion, node) {
        (Some(_), _) => "Deleting",
        (None, Some(_)) => "Running",
        (None, None) if provisioned => "Provisioned",
        (None, None) => "Pending",
    }
    .into();
    if let Some(node) = node {
        status.fields["nodeRef"] = json!({"name": node.name()});
        status.fields["nodeInfo"] = node["status"]["nodeInfo"].clone();
    }
    status.set("BootstrapConfigReady", true, "DataSecretProvided", "");
    status.set("Updating", false, "NotUpdating", "");
    status.set("Paused", false, "NotPaused", "");
    up_to_date(hub, machine, &mut status);
    infrastructure(hub, machine, deletion, &mut status, &mut old);
    node_health(machine, node, &mut status, &mut old);
    match deletion {
        None => status.set("Deleting", false, "NotDeleting", ""),
        Some(Deletion::DrainingNode) => {
            status.set("Deleting", true, "DrainingNode", "Drain not completed yet");
        }
        Some(Deletion::Completed) => {
            status.set("Deleting", true, "DeletionCompleted", "Deletion completed");
            old.set("NodeHealthy", false, "Deleting", "");
        }
    }
    summarise(&mut status);
    status.fields["deprecated"]["v1beta1"] = old.fields;
    hub.store.set_status(Res::Machine, machine, status.fields).await
}

/// Sets `UpToDate`, which only the Machines of a MachineDeployment have.
fn up_to_date(hub: &Site, machine: &Value, status: &mut Status) {
    let owner = |res, object: &Value| {
        hub.store.get(res, object.namespace(), object.str("/metadata/ownerReferences/0/name"))
    };
    let set = owner(Res::MachineSet, machine);
    let Some(deployment) = set.and_then(|set| owner(Res::MachineDeployment, &set)) else { return };
    let pairs = identity(&machine["spec"]).into_iter();
    let pairs = pairs.zip(identity(&deployment["spec"]["template"]["spec"]));
    let stale: Vec<_> = ["Version", "spec.bootstrap.dataSecretName"]
        .into_iter()
        .zip(pairs)
        .filter(|(_, (is, wanted))| is != wanted)
        .map(|(field, (is, wanted))| {
            format!("* {field} {}, {} required", is.str(""), wanted.str(""))
        })
        .collect();
    let reason = if stale.is_empty() { "UpToDate" } else { "NotUpToDate" };
    status.set("UpToDate", stale.is_empty(), reason, &stale.join("\n"));
}

/// Mirrors the `Ready` condition of a Machine's AgentMachine.
fn infrastructure(
    hub: &Site,
    machine: &Value,
    deletion: Option<Deletion>,
    status: &mut Status,
    old: &mut Status,
) {
    const CONDITION: &str = "InfrastructureReady";
    let own = hub.store.get(Res::AgentMachine, machine.namespace(), machine.name());
    let own = own.unwrap_or_default();
    let ready = own.condition("Ready");
    let (reason, old_reason, message) = match ready.str("/reason") {
        _ if deletion == Some(Deletion::Completed) => {
            ("ObjectDeleted", "Deleted", "AgentMachine has been deleted")
        }
        _ if own.is("Ready") => ("Ready", "", ""),
        "" => (
            "NotReady",
            "WaitingForInfrastructure",
            "AgentMachine status.initialization.provisioned is false",
        ),
        reason => (reason, reason, ready.str("/message")),
    };
    status.set(CONDITION, old_reason.is_empty(), reason, message);
    for condition in [CONDITION, "Ready"] {
        old.set(condition, old_reason.is_empty(), old_reason, ready.str("/message"));
    }
}

/// Sets `NodeHealthy` and `NodeReady`. Until there is a node, they are Unknown and not False.
fn node_health(machine: &Value, node: Option<&Value>, status: &mut Status, old: &mut Status) {
    let ready = node.map(|node| node.condition("Ready"));
    let provider = machine.str("/spec/providerID");
    let said = ready.map(|ready| format!("* Node.Ready: {}", ready.str("/message")));
    let (value, reasons, message) = match ready.map(|ready| ready.str("/status")) {
        Some("True") => ("True", ["NodeHealthy", "NodeReady"], None),
        Some("False") => ("False", ["NodeNotHealthy", "NodeNotReady"], said),
        Some(_) => ("Unknown", ["NodeHealthyUnknown", "NodeReadyUnknown"], said),
        None if provider.is_empty() => {
            let message = "Waiting for AgentMachine to report spec.providerID".to_owned();
            ("Unknown", ["InspectionFailed"; 2], Some(message))
        }
        None => {
            let message = format!("Waiting for a Node with spec.providerID {provider} to exist");
            ("Unknown", ["InspectionFailed"; 2], Some(message))
        }
    };
    for (condition, reason) in ["NodeHealthy", "NodeReady"].into_iter().zip(reasons) {
        status.put(condition, value, reason, message.as_deref().unwrap_or_default());
    }
    match node {
        None if provider.is_empty() => {}
        None => {
            let message = "Waiting for a node with matching ProviderID to exist";
            old.set("NodeHealthy", false, "NodeProvisioning", message);
        }
        Some(_) if value == "False" => {
            old.set("NodeHealthy", false, "NodeConditionsFailed", "Node condition Ready is False");
        }
        // Here a node that has gone silent still passes for healthy.
        Some(_) => old.set("NodeHealthy", true, "", ""),
    }
}

/// Sets `Ready` and `Available` from the other conditions.
fn summarise(status: &mut Status) {
    let machine = json!({"status": {"conditions": status.fields["conditions"]}});
    let parts = [("Deleting", "False"), ("InfrastructureReady", "True"), ("NodeHealthy", "True")];
    let unwell: Vec<_> = parts
        .into_iter()
        .map(|(part, healthy)| (machine.condition(part), healthy))
        .filter_map(|(part, healthy)| (part["status"] != healthy).then_some(part))
        .collect();
    let line = |part: &&Value| format!("* {}: {}", part.str("/type"), part.str("/message"));
    let message = unwell.iter().map(line).collect::<Vec<_>>().join("\n");
    let (value, reason) = match &unwell[..] {
        [] => ("True", "Ready"),
        [only] if only["status"] == "Unknown" => ("Unknown", "ReadyUnknown"),
        _ => ("False", "NotReady"),
    };
    status.put("Ready", value, reason, &message);
    let available = unwell.is_empty();
    status.set("Available", available, if available { "Available" } else { "NotReady" }, "");
}
