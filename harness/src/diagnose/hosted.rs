//! From a HostedCluster into its guest, and from a NodePool through Machines and Agents to hosts.

use std::sync::Arc;

use super::{
    context::DiagnosisCx,
    inspection::{Inspection, SharedBlame, Suspect},
    nodes, workloads,
};
use crate::{
    journal::{Condition, Fields, Object, hypershift, relations::agent_namespace},
    model::{HumanDuration, Time, kinds},
};

/// How long a host may stay in a transient state before it is a suspect. One that has just been
/// released is briefly `provisioning` too.
const PROVISIONING_TIMEOUT: HumanDuration = HumanDuration::minutes(15);

/// The first of these conditions that has the status given with it.
fn first<'a>(object: &'a Object, wanted: &[(&'a str, &str)]) -> Option<Condition<'a>> {
    object.conditions_at(wanted).next()
}

/// Inspects a HostedCluster. Its suspects are its control plane's workloads, or else its own
/// ClusterVersion.
pub fn cluster<'a>(cx: DiagnosisCx<'a>, cluster: &'a Object) -> Inspection {
    if let Some(refusal) = hypershift::refusals(cluster).next() {
        return Inspection::leaf(refusal);
    }
    let in_guest = first(
        cluster,
        &[("ClusterVersionSucceeding", "False"), ("ClusterVersionProgressing", "True")],
    );
    let on_hub =
        first(cluster, &[("Available", "False"), ("Degraded", "True"), ("Progressing", "True")]);
    let namespace = kinds::control_plane_namespace(cluster.namespace(), cluster.name());
    let plane = workloads::KINDS.iter().flat_map(|kind| cx.each(cx.here.list_in(kind, &namespace)));
    let mut suspects = cx.suspects(plane.filter(|workload| workloads::troubled(cx, workload)));
    if let Some(guest) = cx.guest(cluster).filter(|_| in_guest.is_some() && suspects.is_empty()) {
        suspects = guest.suspects(guest.each(guest.here.cluster_version()));
    }
    Inspection::new(on_hub.or(in_guest).unwrap_or(cluster.condition("Available")), suspects)
}

/// Inspects a NodePool. Its suspects are its unfinished Machines and its troubled nodes.
pub fn pool<'a>(cx: DiagnosisCx<'a>, pool: &'a Object) -> Inspection {
    let stopped = hypershift::invalid_spec(pool).or_else(|| hypershift::ignition_failure(pool));
    if let Some(refusal) = hypershift::refusals(pool).next().or(stopped) {
        return Inspection::leaf(refusal);
    }
    let unsettled = [("Ready", "False"), ("UpdatingVersion", "True"), ("UpdatingConfig", "True")];
    let condition = hypershift::in_place_failure(pool).or_else(|| first(pool, &unsettled));
    let wanted = pool.number("spec.replicas").max(pool.number("spec.autoScaling.min"));
    let says = format!(
        "is at {} with {} of {} nodes; {}",
        pool.text("status.version"),
        pool.number("status.replicas"),
        wanted,
        condition.unwrap_or(pool.condition("UpdatingVersion")),
    );
    let unfinished =
        |machine: &&Arc<Object>| machine.deleting() || machine.at("status.nodeRef").is_null();
    let machines = cx.suspects(cx.each(cx.here.node_pool_machines(pool)).filter(unfinished));
    // A capture may hold a pool and its hosts, but not the Machines between them.
    let unfilled = cx.each(cx.here.node_pool_machines(pool)).next().is_none()
        && pool.number("status.replicas") < wanted;
    let machines = if unfilled {
        spare_hosts(cx, cx.seen(cx.here.hosted_cluster_of(pool)).flatten())
    } else {
        machines
    };
    let troubled_nodes = cx.guest(pool).map(|guest| {
        guest.suspects(
            guest
                .each(guest.here.node_pool_nodes(pool))
                .filter(|node| nodes::troubled(guest, node)),
        )
    });
    let blame = if machines.is_empty() { SharedBlame::WithRootCause } else { SharedBlame::Never };
    Inspection {
        says,
        suspects: machines.into_iter().chain(troubled_nodes.unwrap_or_default()).collect(),
        blame,
    }
}

/// Inspects a Machine. Its suspect is its node, or else its AgentMachine.
pub fn machine<'a>(cx: DiagnosisCx<'a>, machine: &'a Object) -> Inspection {
    // Once its host is installed, a Machine that still has no node is the end of the chain.
    let unjoined = machine.condition("InfrastructureReady").is_true()
        && machine.at("status.nodeRef").is_null()
        && !machine.deleting();
    let trouble = if unjoined {
        first(machine, &[("NodeHealthy", "Unknown"), ("NodeHealthy", "False")])
    } else {
        first(
            machine,
            &[("InfrastructureReady", "False"), ("Deleting", "True"), ("Ready", "False")],
        )
    };
    let says = format!(
        "is {}{}",
        machine.text("status.phase"),
        trouble.map(|c| format!("; {c}")).unwrap_or_default()
    );
    if unjoined {
        return Inspection::leaf(format!("{says}; no node has joined from it"));
    }
    let node = cx.guest(machine).map(|guest| {
        guest.suspects(guest.get(&kinds::NODE, "", machine.text("status.nodeRef.name")))
    });
    let infrastructure = cx.get(
        &kinds::AGENT_MACHINE,
        machine.namespace(),
        machine.text("spec.infrastructureRef.name"),
    );
    Inspection::new(
        says,
        node.filter(|suspects| !suspects.is_empty()).unwrap_or_else(|| cx.suspects(infrastructure)),
    )
}

/// Inspects an AgentMachine. Its suspects are its Agent, or else the spare hosts.
pub fn agent_machine<'a>(cx: DiagnosisCx<'a>, machine: &'a Object) -> Inspection {
    let waiting =
        ["AgentReserved", "AgentSpecSynced", "AgentValidated", "AgentRequirementsMet", "Installed"]
            .map(|kind| (kind, "False"));
    let says = first(machine, &waiting).unwrap_or(machine.condition("Installed"));
    if let Some(agent) = cx.get(
        &kinds::AGENT,
        machine.text("status.agentRef.namespace"),
        machine.text("status.agentRef.name"),
    ) {
        return Inspection::new(says, vec![cx.suspect(agent)]);
    }
    let cluster = cx.seen(cx.here.hosted_cluster_at(machine.namespace())).flatten();
    Inspection::new(says, spare_hosts(cx, cluster))
}

/// The troubled hosts in a HostedCluster's agent namespace. No reference leads to spare ones.
fn spare_hosts(cx: DiagnosisCx, cluster: Option<&Arc<Object>>) -> Vec<Suspect> {
    let inventory = cluster.map_or("", |cluster| agent_namespace(cluster));
    cx.suspects(
        cx.each(cx.here.list_in(&kinds::HOST, inventory)).filter(|host| host_troubled(cx, host)),
    )
}

/// Inspects an Agent. Its suspect is its host, if that is troubled.
pub fn agent<'a>(cx: DiagnosisCx<'a>, agent: &'a Object) -> Inspection {
    let trouble = first(
        agent,
        &["Connected", "Validated", "RequirementsMet", "Installed"].map(|kind| (kind, "False")),
    );
    let says = format!(
        "is {}{}",
        agent.text("status.debugInfo.state"),
        trouble.map(|c| format!("; {c}")).unwrap_or_default()
    );
    let host = cx.get(
        &kinds::HOST,
        agent.namespace(),
        agent.label("agent-install.openshift.io/bmh").unwrap_or_default(),
    );
    Inspection::new(says, cx.suspects(host.filter(|host| host_troubled(cx, host))))
}

/// When the host entered a state that it should soon leave, if it is in one.
fn transient_since(host: &Object) -> Option<Time> {
    let operation = match host.text("status.provisioning.state") {
        "registering" => "register",
        "inspecting" => "inspect",
        "provisioning" => "provision",
        "deprovisioning" => "deprovision",
        _ => return None,
    };
    host.at("status.operationHistory")[operation].time("start")
}

/// Whether a BareMetalHost reports an error, or is stuck in a transient state.
fn host_troubled(cx: DiagnosisCx, host: &Object) -> bool {
    !host.text("status.errorType").is_empty()
        || cx.lasted(transient_since(host), PROVISIONING_TIMEOUT)
}

/// Inspects a BareMetalHost, which ends a chain.
pub fn host(host: &Object) -> Inspection {
    let since = transient_since(host)
        .map(|time| format!(" since {}", time.format("%FT%TZ")))
        .unwrap_or_default();
    let power = if host.flag("spec.online") { "online" } else { "offline" };
    let error = match host.text("status.errorType") {
        "" => "no error".to_owned(),
        kind => format!("{kind}: {}", host.text("status.errorMessage")),
    };
    Inspection::leaf(format!(
        "is {}{since}, {power}, with {error}",
        host.text("status.provisioning.state")
    ))
}
