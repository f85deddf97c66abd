//! The assisted service and the bare-metal operator: Agents are installed when bound, and their
//! hosts boot into discovery again when released.

use serde_json::{Value, json};

use crate::sandbox::{
    Fault,
    error::Reconciled,
    json_ext::{JsonExt, Status, now, uuid},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// The label that names an Agent's BareMetalHost.
const HOST: &str = "agent-install.openshift.io/bmh";
/// The state of an Agent that is free to be used.
const SPARE: &str = "known-unbound";
/// The state of an Agent whose host has to boot into discovery again.
const RELEASED: &str = "unbinding-pending-user-action";

/// Whether a Machine may take this Agent.
pub fn eligible(agent: &Value) -> bool {
    agent["spec"]["approved"] == true && agent.str("/status/debugInfo/state") == SPARE
}

/// Adds a provisioned BareMetalHost.
pub async fn add_host(hub: &Site, namespace: &str, name: &str, labels: Value) -> Reconciled {
    let host = json!({"metadata": {"namespace": namespace, "name": name, "labels": labels}, "spec": {"online": true}});
    set_host(hub, &hub.store.apply(Res::BareMetalHost, host).await?, "provisioned").await
}

/// Adds a spare host. It reads `provisioned` and has no consumer, since it runs the discovery image.
pub async fn discover(hub: &Site, namespace: &str, name: &str) -> Reconciled {
    add_host(hub, namespace, name, json!({"infraenvs.agent-install.openshift.io": "inventory"}))
        .await?;
    let agent = json!({
        "metadata": {"namespace": namespace, "name": uuid(name), "labels": {HOST: name}},
        "spec": {"approved": true, "role": "", "hostname": name},
    });
    hub.store.apply(Res::Agent, agent).await.map(drop)
}

/// Writes a BareMetalHost's provisioning state.
async fn set_host(hub: &Site, host: &SharedObject, state: &str) -> Reconciled {
    if host.str("/status/provisioning/state") == state {
        return Ok(());
    }
    let started = host
        .pointer("/status/operationHistory/provision/start")
        .filter(|_| state != "provisioning");
    let mut provision = json!({"start": started.cloned().unwrap_or_else(|| now().into())});
    if state != "provisioning" {
        provision["end"] = now().into();
    }
    let status = json!({
        "operationalStatus": "OK", "errorCount": 0, "errorMessage": "", "provisioningFailCount": 0, "poweredOn": true,
        "provisioning": {"ID": uuid(host.uid()), "state": state},
        "operationHistory": {"provision": provision},
    });
    hub.store.set_status(Res::BareMetalHost, host, status).await.map(drop)
}

/// One pass over every Agent and its host.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    let agents = hub.store.list(Res::Agent);
    // The first release of a host sets the fault off, for every host that is not in use.
    let stuck = hub.fault() == Some(Fault::HostsStuckProvisioning)
        && agents.iter().any(|agent| {
            agent.str("/status/debugInfo/state") == RELEASED
                || agent.str("/status/debugInfo/state") == "disconnected-unbound"
        });
    for agent in &agents {
        let Some(host) = hub.store.get(
            Res::BareMetalHost,
            agent.namespace(),
            agent.label(HOST).unwrap_or_default(),
        ) else {
            continue;
        };
        let bound = !agent["spec"]["clusterDeploymentName"].is_null();
        let state = agent.str("/status/debugInfo/state");
        let stage = host.str("/status/provisioning/state");
        let due = || {
            hub.after(
                format_args!("agent/{}/{}/{state}/{stage}", agent.name(), agent.generation()),
                60..220,
            )
        };
        let (next_state, next_stage) = match (bound, state, stage) {
            (true, SPARE, _) => ("binding", stage),
            (true, "binding", _) if due() => ("installing-in-progress", stage),
            (true, "installing-in-progress", _) if due() => ("added-to-existing-cluster", stage),
            (true, ..) => (state, stage),
            (false, SPARE | "disconnected-unbound", _) if stuck => {
                ("disconnected-unbound", "provisioning")
            }
            (false, "" | SPARE, _) => (SPARE, stage),
            (false, RELEASED, "deprovisioning") if due() => (RELEASED, "provisioning"),
            (false, RELEASED, "provisioning") if !stuck && due() => (SPARE, "provisioned"),
            (false, RELEASED, _) => (state, stage),
            (false, ..) => (RELEASED, "deprovisioning"),
        };
        set_host(hub, &host, next_stage).await?;
        report(hub, agent, next_state).await?;
    }
    Ok(())
}

/// Writes an Agent's state and conditions.
async fn report(hub: &Site, agent: &SharedObject, state: &str) -> Reconciled {
    let (bound, installed) = match state {
        "binding" => ("Binding", "InstallationNotStarted"),
        "installing-in-progress" => ("Bound", "InstallationInProgress"),
        "added-to-existing-cluster" => ("Bound", "InstallationCompleted"),
        RELEASED => ("UnbindingPendingUserAction", "UnbindingPendingUserAction"),
        _ => ("Unbound", "InstallationNotStarted"),
    };
    let connected = state != "disconnected-unbound";
    let mut status = Status::of(agent);
    status.fields["debugInfo"] = json!({"state": state});
    status.fields["role"] = if bound == "Bound" { "worker" } else { "auto-assign" }.into();
    status.set(
        "Connected",
        connected,
        if connected { "AgentIsConnected" } else { "AgentIsDisconnected" },
        "",
    );
    status.set(
        "Validated",
        state != RELEASED,
        if state == RELEASED { bound } else { "ValidationsPassing" },
        "",
    );
    status.set("Bound", bound == "Bound", bound, "");
    status.set("Installed", installed == "InstallationCompleted", installed, "");
    hub.store.set_status(Res::Agent, agent, status.fields).await.map(drop)
}
