//! From a HostedCluster into its guest, and from a NodePool through Machines and Agents to hosts.

use super::{DiagnosisCx, Inspection, Share, nodes, workloads};
use crate::{
    journal::{
        Condition, Fields, Object,
        relations::{
            agent_namespace, hosted_cluster_at, hosted_cluster_of, node_pool_machines,
            node_pool_nodes,
        },
    },
    model::{HumanDuration, kinds},
};

/// A host that has just been released is briefly `provisioning` too.
const PROVISIONING: HumanDuration = HumanDuration::minutes(15);

/// The first of these conditions that has the status given with it.
fn first<'a>(object: &'a Object, wanted: &[(&'a str, &str)]) -> Option<Condition<'a>> {
    object.conditions_at(wanted).next()
}

fn refusal(object: &Object) -> Option<Condition<'_>> {
    let blocked = Some(object.condition("Progressing"))
        .filter(|progressing| progressing.reason() == "Blocked");
    first(object, &[("ValidReleaseImage", "False"), ("ReconciliationActive", "False")]).or(blocked)
}

pub fn cluster<'a>(cx: DiagnosisCx<'a>, cluster: &'a Object) -> Inspection {
    if let Some(refusal) = refusal(cluster) {
        return Inspection::leaf(refusal);
    }
    let in_guest = first(
        cluster,
        &[("ClusterVersionSucceeding", "False"), ("ClusterVersionProgressing", "True")],
    );
    let on_hub =
        first(cluster, &[("Available", "False"), ("Degraded", "True"), ("Progressing", "True")]);
    let namespace = kinds::control_plane_namespace(cluster.namespace(), cluster.name());
    let plane = workloads::KINDS.iter().flat_map(|kind| cx.here.list_in(kind, &namespace));
    let mut leads = cx.leads(plane.filter(|workload| workloads::troubled(cx, workload)));
    if let Some(guest) = cx.guest(cluster).filter(|_| in_guest.is_some() && leads.is_empty()) {
        leads = guest.leads(guest.here.cluster_version());
    }
    Inspection::new(on_hub.or(in_guest).unwrap_or(cluster.condition("Available")), leads)
}

pub fn pool<'a>(cx: DiagnosisCx<'a>, pool: &'a Object) -> Inspection {
    if let Some(refusal) = refusal(pool) {
        return Inspection::leaf(refusal);
    }
    let news =
        first(pool, &[("Ready", "False"), ("UpdatingVersion", "True"), ("UpdatingConfig", "True")]);
    let wanted = pool.number("spec.replicas").max(pool.number("spec.autoScaling.min"));
    let says = format!(
        "is at {} with {} of {} nodes; {}",
        pool.text("status.version"),
        pool.number("status.replicas"),
        wanted,
        news.unwrap_or(pool.condition("UpdatingVersion")),
    );
    let unfinished = |machine: &&std::sync::Arc<Object>| {
        machine.deleting() || machine.at("status.nodeRef").is_null()
    };
    let machines = cx.leads(node_pool_machines(cx.here, pool).filter(unfinished));
    // A capture may hold a pool and its hosts, but not the Machines between them.
    let unfilled = node_pool_machines(cx.here, pool).next().is_none()
        && pool.number("status.replicas") < wanted;
    let machines =
        if unfilled { spare_hosts(cx, hosted_cluster_of(cx.here, pool)) } else { machines };
    let sick = cx.guest(pool).map(|guest| {
        guest.leads(node_pool_nodes(guest.here, pool).filter(|node| nodes::troubled(guest, node)))
    });
    let share = if machines.is_empty() { Share::WithItsLeads } else { Share::Never };
    Inspection {
        says,
        leads: machines.into_iter().chain(sick.unwrap_or_default()).collect(),
        share,
    }
}

pub fn machine<'a>(cx: DiagnosisCx<'a>, machine: &'a Object) -> Inspection {
    let trouble = first(machine, &[("InfrastructureReady", "False"), ("Ready", "False")]);
    let says = format!(
        "is {}{}",
        machine.text("status.phase"),
        trouble.map(|c| format!("; {c}")).unwrap_or_default()
    );
    let node = cx.guest(machine).map(|guest| {
        guest.leads(guest.here.get(&kinds::NODE, "", machine.text("status.nodeRef.name")))
    });
    let infrastructure = cx.here.get(
        &kinds::AGENT_MACHINE,
        machine.namespace(),
        machine.text("spec.infrastructureRef.name"),
    );
    Inspection::new(
        says,
        node.filter(|leads| !leads.is_empty()).unwrap_or_else(|| cx.leads(infrastructure)),
    )
}

pub fn agent_machine<'a>(cx: DiagnosisCx<'a>, machine: &'a Object) -> Inspection {
    let waiting =
        ["AgentReserved", "AgentSpecSynced", "AgentValidated", "AgentRequirementsMet", "Installed"]
            .map(|kind| (kind, "False"));
    let says = first(machine, &waiting).unwrap_or(machine.condition("Installed"));
    if let Some(agent) = cx.here.get(
        &kinds::AGENT,
        machine.text("status.agentRef.namespace"),
        machine.text("status.agentRef.name"),
    ) {
        return Inspection::new(says, vec![cx.lead(agent)]);
    }
    Inspection::new(says, spare_hosts(cx, hosted_cluster_at(cx.here, machine.namespace())))
}

/// No reference leads to spare hosts: they are whatever is in the cluster's agent namespace.
fn spare_hosts(cx: DiagnosisCx, cluster: Option<&std::sync::Arc<Object>>) -> Vec<super::Lead> {
    let inventory = cluster.map_or("", |cluster| agent_namespace(cluster));
    cx.leads(cx.here.list_in(&kinds::HOST, inventory).filter(|host| host_troubled(cx, host)))
}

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
    let host = cx.here.get(
        &kinds::HOST,
        agent.namespace(),
        agent.label("agent-install.openshift.io/bmh").unwrap_or_default(),
    );
    Inspection::new(says, cx.leads(host.filter(|host| host_troubled(cx, host))))
}

/// When the host entered a state that it should soon leave, if it is in one.
fn passing_since(host: &Object) -> Option<crate::model::Time> {
    let operation = match host.text("status.provisioning.state") {
        "registering" => "register",
        "inspecting" => "inspect",
        "provisioning" => "provision",
        "deprovisioning" => "deprovision",
        _ => return None,
    };
    host.at("status.operationHistory")[operation].time("start")
}

fn host_troubled(cx: DiagnosisCx, host: &Object) -> bool {
    !host.text("status.errorType").is_empty() || cx.lasted(passing_since(host), PROVISIONING)
}

pub fn host(host: &Object) -> Inspection {
    let since = passing_since(host)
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
