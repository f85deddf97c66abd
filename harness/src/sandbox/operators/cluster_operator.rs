//! The cluster operators. Each learns its release from its own pod, rolls its operand, and reports.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{
    config_pool, kubelet,
    machine_config::render_controller,
    payload::{self, Operator},
    workload::{self, Rollout, Workload},
};
use crate::sandbox::{
    Fault,
    error::Reconciled,
    json_ext::{JsonExt, Status},
    releases::{Payload, kubelet_version},
    resources::Res,
    site::Site,
};

/// The operators that run static pods on the masters, and so notice each reboot.
const ON_MASTERS: [&str; 2] = ["etcd", "kube-apiserver"];
/// How many times the `operator-flaps` fault turns Degraded on.
const FLAPS: usize = 8;

/// The version that a ClusterOperator reports.
fn reported(operator: &Value) -> &str {
    operator.str("/status/versions/0/version")
}

/// Whether the operator reports the ClusterVersion's desired version.
pub fn at_target(site: &Site, name: &str) -> bool {
    let both = site.store.get(Res::ClusterOperator, "", name).zip(site.cluster_version());
    both.is_some_and(|(operator, version)| {
        reported(&operator) == version.str("/status/desired/version")
    })
}

/// One pass over every cluster operator.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    join_all(payload::operators(site).map(|operator| reconcile(site, operator)))
        .await
        .into_iter()
        .collect()
}

/// The release of the operator's pod, once one of the newest kind is running.
fn running(site: &Site, operator: &Operator) -> Option<Payload> {
    if operator.stands_in(site) {
        return site.settings().releases.pull(site.cluster_version()?.str("/status/desired/image"));
    }
    let (namespace, name) = operator.home();
    let wanted = workload::release(&*site.store.get(Res::Deployment, &namespace, &name)?)?;
    let current = |pod: &Value| pod.is("Ready") && workload::release(pod).as_ref() == Some(&wanted);
    let stuck = site.hub_fault() == Some(Fault::HubWaitsOnNetwork)
        && operator.name == "network"
        && site.has_updated();
    (!stuck && site.store.list_in(Res::Pod, &namespace).iter().any(|pod| current(pod)))
        .then_some(wanted)
}

/// Rolls one operator's operand, and writes its status.
async fn reconcile(site: &Site, operator: &Operator) -> Reconciled {
    let Some(object) = site.store.get(Res::ClusterOperator, "", operator.name) else {
        return Ok(());
    };
    let mut status = Status::of(&object);
    let mut progressing = None;
    let mut degraded = None;
    match running(site, operator).filter(|payload| payload.version.to_string() != reported(&object))
    {
        Some(payload) => {
            let flap = flap(site, operator);
            degraded = flap
                .filter(|on| *on)
                .map(|_| ("SyncError", "conflict while updating the configuration".to_owned()));
            if roll_out(site, operator, &payload).await? && flap.is_none() {
                let kubernetes = kubelet_version(&payload.version);
                let operand = (operator.name == "kube-apiserver")
                    .then(|| json!({"name": operator.name, "version": kubernetes[1..]}));
                let own = json!({"name": "operator", "version": payload.version});
                status.fields["versions"] = std::iter::once(own).chain(operand).collect();
            } else {
                progressing = Some(("RollingOut", format!("Working towards {}", payload.version)));
            }
        }
        None if object["status"].is_null() => return Ok(()),
        None => {}
    }
    let mut unavailable = status.fields["versions"]
        .is_null()
        .then(|| ("Installing", "The operand is not running yet".to_owned()));
    if let Some(operand) = operator.operand {
        let rollout = site
            .store
            .get(operand.res, operand.namespace, operand.name)
            .map(|found| Rollout::of(&found));
        let short = rollout.filter(|rollout| rollout.short());
        if let Some(rollout) = short.filter(|_| operator.name == "network") {
            let awaited = rollout.desired - rollout.available;
            let message = format!(
                "DaemonSet \"/{}/{}\" is not available (awaiting {awaited} nodes)",
                operand.namespace, operand.name
            );
            progressing = Some(("Deploying", message));
        }
        if site.has_lasted(format_args!("short/{}", operator.name), short.is_some(), 4000) {
            degraded = short.map(|rollout| degraded_reason(operator, &operand, rollout));
            unavailable = unavailable.or(degraded
                .clone()
                .filter(|_| matches!(operator.name, "monitoring" | "machine-config")));
        }
    }
    if !operator.stands_in(site) {
        degraded = degraded.or_else(|| degraded_by_nodes(site, operator));
        progressing = progressing.or_else(|| unrelated_progress(site, operator));
    }
    status.fields["relatedObjects"] = related(operator);
    status.expect("Available", true, unavailable);
    status.expect("Progressing", false, progressing);
    status.expect("Degraded", false, degraded);
    // Left alone after that, so that a suite can close the gate.
    if object.condition("Upgradeable").is_null() {
        status.expect("Upgradeable", true, None);
    }
    site.store.set_status(Res::ClusterOperator, &object, status.fields).await.map(drop)
}

/// Rolls the operand, and returns whether the operator may now report the release.
async fn roll_out(site: &Site, operator: &Operator, payload: &Payload) -> Reconciled<bool> {
    if !site.after(format_args!("start/{}/{}", operator.name, payload.version), 30..200) {
        return Ok(false);
    }
    if operator.name == "kube-apiserver" && site.is_hub() {
        let away = site.settings().api_outage;
        let away =
            Some(away).filter(|_| site.fault() == Some(Fault::ApiOutage)).unwrap_or_default();
        site.plane()?.move_to(&payload.version, away).await?;
    }
    if operator.name == "machine-config" {
        render_controller::write_base_configs(site, &payload.version).await?;
    }
    if let Some(operand) = operator.operand {
        site.namespace(operand.namespace).await?;
        if operand.res == Res::Deployment {
            let limit = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
            site.store.apply(Res::Budget, operand.budget(limit)).await?;
        }
        if !Rollout::of(&*site.store.apply(operand.res, operand.manifest(payload)).await?).done() {
            return Ok(false);
        }
    }
    Ok(operator.name != "machine-config"
        || config_pool::required_pools_done(site, &payload.version))
}

/// The reason and message of `Degraded` for an operand that is short of pods.
///
/// Operators word the same problem in their own ways, and some name nothing.
fn degraded_reason(
    operator: &Operator,
    operand: &Workload,
    rollout: Rollout,
) -> (&'static str, String) {
    let Workload { namespace, name, .. } = operand;
    let Rollout { desired, updated, available, .. } = rollout;
    match operator.name {
        "network" => (
            "RolloutHung",
            format!("DaemonSet \"/{namespace}/{name}\" rollout is not making progress"),
        ),
        "dns" => ("DNSDegraded", "DNS default is degraded".into()),
        "monitoring" => (
            "UpdatingNodeExporterFailed",
            format!(
                "waiting for DaemonSetRollout of {namespace}/{name}: got {} unavailable nodes",
                desired - available
            ),
        ),
        "machine-config" => (
            "MachineConfigDaemonFailed",
            format!(
                "Daemonset {name} is not ready. status: (desired: {desired}, updated: {updated}, ready: {available}, unavailable: {})",
                desired - available
            ),
        ),
        _ => (
            "DeploymentReplicasUnavailable",
            format!("{available}/{desired} of replicas are available"),
        ),
    }
}

/// The reason and message of `Degraded`, if a node or a pool causes it.
fn degraded_by_nodes(site: &Site, operator: &Operator) -> Option<(&'static str, String)> {
    if operator.name == "machine-config" {
        let pool = site.store.select(Res::MachineConfigPool, |pool| pool.is("Degraded")).pop()?;
        return Some((
            "RequiredPoolsFailed",
            format!("error MachineConfigPool {} is not ready, retrying", pool.name()),
        ));
    }
    let down =
        |node: &Value| node.label(&config_pool::role("master")).is_some() && !node.is("Ready");
    let node =
        site.store.select(Res::Node, down).pop().filter(|_| ON_MASTERS.contains(&operator.name))?;
    let ready = node.condition("Ready");
    let message = format!(
        "NodeControllerDegraded: The master nodes not ready: node {:?} not ready since {} because {} ({})",
        node.name(),
        ready.str("/lastTransitionTime"),
        ready.str("/reason"),
        ready.str("/message"),
    );
    Some(("NodeController_MasterNodesReady", message))
}

/// The reason and message of an operator that is busy during a fault, without being part of it.
fn unrelated_progress(site: &Site, operator: &Operator) -> Option<(&'static str, String)> {
    let crashing =
        site.fault() == Some(Fault::HostedNetworkCrashloop) && !site.is_hub() && site.has_updated();
    match operator.name {
        "node-tuning" if crashing => {
            Some(("ProfileProgressing", "Waiting for 1/2 Profiles to be applied".into()))
        }
        "storage" if kubelet::master_is_dead(site) => {
            Some(("Deploying", "Waiting for the driver to deploy".into()))
        }
        _ => None,
    }
}

/// While the operator is flapping, whether it is Degraded just now.
fn flap(site: &Site, operator: &Operator) -> Option<bool> {
    if site.hub_fault() != Some(Fault::OperatorFlaps)
        || operator.name != "ingress"
        || !site.has_updated()
    {
        return None;
    }
    (0..FLAPS * 2)
        .find(|turn| !site.after(format_args!("flap/{turn}"), 40..160))
        .map(|turn| turn % 2 == 0)
}

/// An operator's `status.relatedObjects`.
fn related(operator: &Operator) -> Value {
    let namespaces =
        [Some(operator.home().0), operator.operand.map(|operand| operand.namespace.to_owned())];
    let mut namespaces: Vec<_> = namespaces.into_iter().flatten().collect();
    namespaces.dedup();
    let pools = json!({"group": Res::MachineConfigPool.api().group, "resource": "machineconfigpools", "name": ""});
    let namespaces = namespaces
        .into_iter()
        .map(|name| json!({"group": "", "resource": "namespaces", "name": name}));
    namespaces.chain((operator.name == "machine-config").then_some(pools)).collect()
}
