//! A hosted control plane on the hub: its Deployments, its own version history, and what it gives
//! the NodePool controller to make a node's config from.

use std::time::Duration;

use serde_json::{Value, json};

use super::{annotations::CORE_CONFIG, ignition};
use crate::sandbox::{
    Fault,
    error::Reconciled,
    json_ext::{JsonExt, now},
    logs::VERSION_OPERATOR,
    operators::{
        bootstrap::config_map,
        cluster_operator,
        workload::{self, Rollout, Workload},
    },
    releases::Payload,
    resources::Res,
    site::Site,
};

/// The name of the Deployment that stands for a hosted API server.
const API_SERVER: &str = "kube-apiserver";
/// The MachineConfigs that every node gets. The NodePool controller waits for exactly this many.
pub const CORE_CONFIGS: [&str; 2] = ["fips", "worker-ssh"];

/// The release that a control plane is on, or on its way to.
pub fn release(hub: &Site, home: &str) -> Option<Payload> {
    workload::release(&*hub.store.get(Res::Deployment, home, API_SERVER)?)
}

/// Moves a hosted control plane to this release.
///
/// The API server goes first; the guest's version operator follows it onto the new release.
pub async fn roll(hub: &Site, guest: &Site, payload: &Payload) -> Reconciled {
    let manifest = |name, replicas| {
        let mut manifest = Workload::deployment(&guest.home, name, replicas).manifest(payload);
        // Real kubelets need an image that exists. The servers themselves run beside uplevel.
        if let Some(outer) = &hub.settings().outer_hub {
            let pod = &mut manifest["spec"]["template"]["spec"];
            pod["containers"][0]["image"] = outer.pause.as_str().into();
            pod["terminationGracePeriodSeconds"] = 1.into();
        }
        manifest
    };
    let servers = hub.store.apply(Res::Deployment, manifest(API_SERVER, 2)).await?;
    if Rollout::of(&servers).done() {
        guest.plane()?.move_to(&payload.version, Duration::ZERO).await?;
        hub.store.apply(Res::Deployment, manifest(VERSION_OPERATOR, 1)).await?;
    }
    Ok(())
}

/// Writes the ignition server's authority and the core configs. A change to those rolls every pool.
pub async fn publish_node_config(hub: &Site, guest: &Site) -> Reconciled {
    let home = &guest.home;
    hub.namespace(home).await?;
    if hub.store.get(Res::Secret, home, ignition::AUTHORITY).is_none() {
        let data = ignition::data([("tls.crt", &*guest.plane()?.authority.pem())]);
        let metadata = json!({"namespace": home, "name": ignition::AUTHORITY});
        hub.store.apply(Res::Secret, json!({"metadata": metadata, "data": data})).await?;
    }
    let disturbed = match hub.fault() {
        Some(Fault::UpgradeRollsGuests { hosted: true }) => guest.has_updated(),
        Some(Fault::UpgradeRollsGuests { hosted: false }) => {
            hub.has_updated() && cluster_operator::at_target(hub, "dns")
        }
        _ => false,
    };
    for (index, name) in CORE_CONFIGS.into_iter().enumerate() {
        let format = if disturbed && index == 0 { "3.4.0" } else { "3.2.0" };
        let api = Res::MachineConfig.api();
        let config = json!({
            "apiVersion": api.api_version, "kind": api.kind, "metadata": {"name": name},
            "spec": {"config": {"ignition": {"version": format}}},
        });
        let data = json!({"config": crate::model::yaml::to_string(&config)});
        let mut map = config_map(home, &format!("ignition-config-{name}"), data);
        map["metadata"]["labels"] = json!({CORE_CONFIG: "true"});
        hub.store.apply(Res::ConfigMap, map).await?;
    }
    Ok(())
}

/// A HostedCluster's `status.controlPlaneVersion`, once its control plane exists.
pub fn version(hub: &Site, guest: &Site, cluster: &Value) -> Option<Value> {
    let payload = release(hub, &guest.home)?;
    let mut history = cluster.all("/status/controlPlaneVersion/history").to_vec();
    if history.first().is_none_or(|newest| newest["image"] != payload.image) {
        if let Some(superseded) = history.first_mut().filter(|old| old["completionTime"].is_null())
        {
            superseded["completionTime"] = now().into();
        }
        let mut entry = payload.json();
        entry["state"] = "Partial".into();
        entry["startedTime"] = now().into();
        history.insert(0, entry);
    } else if history[0]["state"] == "Partial" && finished(hub, guest, &payload, history.len()) {
        history[0]["state"] = "Completed".into();
        history[0]["completionTime"] = now().into();
    }
    Some(json!({"desired": payload.json(), "history": history}))
}

/// Whether the rollout that is a control plane's `number`th is over.
///
/// Nothing orders its end and the guest's, so on half of the seeds the guest is the first.
fn finished(hub: &Site, guest: &Site, payload: &Payload, number: usize) -> bool {
    let rolled = |name| {
        hub.store.get(Res::Deployment, &guest.home, name).is_some_and(|deployment| {
            workload::release(&deployment).as_ref() == Some(payload)
                && Rollout::of(&deployment).done()
        })
    };
    let guest_done = || {
        let arrived = |version: &Value| version.str("/status/history/0/image") == payload.image;
        guest.cluster_version().is_some_and(|version| arrived(&version))
            && guest.completed()
            && guest.after(format_args!("control-plane/{number}"), 40..120)
    };
    let lags = number > 1 && hub.control().pick("control-plane", 2) == 0;
    rolled(API_SERVER) && rolled(VERSION_OPERATOR) && (!lags || guest_done())
}
