//! What an installer and an administrator would create. The operators take it from there.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Fault,
    doc::{Doc, uuid},
    logs,
    operators::{self, config_pool, hosts, kubelet},
    resources::Res,
    site::{Common, Site, persist},
    store::Pass,
};
use crate::model::Version;

/// The namespace of the HostedCluster and its NodePool.
pub const CLUSTERS: &str = "clusters";
const HOSTS: &str = "hardware-inventory";

/// Starts the hub, or the guest of a control-plane namespace, with its operators.
pub async fn cluster(common: &Arc<Common>, home: &str, release: &Version) -> Result<Arc<Site>> {
    let site = Site::start(common, home, release).await?;
    if !site.is_outer() {
        logs::serve(&site)?;
        persist(|| identity(&site)).await?;
        if site.is_hub() {
            persist(|| machines(&site)).await?;
        }
    }
    operators::start(&site);
    Ok(site)
}

fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    json!({"metadata": {"namespace": namespace, "name": name}, "data": data})
}

async fn identity(site: &Site) -> Pass {
    let store = &site.store;
    let settings = site.settings();
    let (topology, workers) = match (site.is_hub(), settings.masters + settings.workers) {
        (false, _) => ("External", "HighlyAvailable"),
        (true, 1) => ("SingleReplica", "SingleReplica"),
        (true, _) => ("HighlyAvailable", "HighlyAvailable"),
    };
    let infrastructure = store
        .apply(Res::Infrastructure, json!({"metadata": {"name": "cluster"}, "spec": {}}))
        .await?;
    let status = json!({
        "apiServerURL": site.plane()?.url(),
        "controlPlaneTopology": topology,
        "infrastructureTopology": workers,
        "platform": "None",
        "platformStatus": {"type": "None"},
    });
    store.set_status(Res::Infrastructure, &infrastructure, status).await?;
    site.namespace("openshift-config").await?;
    site.namespace("openshift-config-managed").await?;
    let mut gates = json!({});
    if site.hub_fault() == Some(Fault::UpgradeGated) {
        let minor = settings.from.minor();
        let kubernetes = settings.from.kubernetes_minor() + 1;
        let gate = format!("ack-4.{minor}-kube-1.{kubernetes}-api-removals-in-4.{}", minor + 1);
        gates[gate] =
            format!("Kubernetes 1.{kubernetes} removes APIs which require admin consideration.")
                .into();
    }
    store
        .apply(Res::ConfigMap, config_map("openshift-config-managed", "admin-gates", gates))
        .await?;
    store.apply(Res::ConfigMap, config_map("openshift-config", "admin-acks", json!({}))).await?;
    let spec = json!({"clusterID": uuid(site.plane()?.authority.pem()), "channel": format!("stable-4.{}", settings.from.minor() + 1)});
    store
        .apply(Res::ClusterVersion, json!({"metadata": {"name": "version"}, "spec": spec}))
        .await
        .map(drop)
}

async fn machines(site: &Site) -> Pass {
    let settings = site.settings();
    for (role, count) in [("master", settings.masters), ("worker", settings.workers)] {
        for index in 0..count {
            let mut node = json!({"metadata": {"name": format!("{role}-{index}"), "labels": {config_pool::role(role): ""}}});
            if role == "master" && settings.workers == 0 {
                node["metadata"]["labels"][config_pool::role("worker")] = "".into();
            } else if role == "master" {
                node["spec"] =
                    json!({"taints": [{"key": config_pool::role(role), "effect": "NoSchedule"}]});
            }
            kubelet::register(site, node, &settings.from).await?;
        }
        site.store.apply(Res::MachineConfigPool, config_pool::manifest(role)).await?;
    }
    Ok(())
}

/// Installs HyperShift on the hub, with an inventory of hosts and the hosted clusters.
pub async fn hosted(hub: &Site) -> Pass {
    let store = &hub.store;
    let settings = hub.settings();
    for namespace in ["hypershift", "openshift-machine-api", CLUSTERS, HOSTS] {
        hub.namespace(namespace).await?;
    }
    let minors: Vec<_> =
        (14..=settings.newest_hosted.minor()).rev().map(|minor| format!("4.{minor}")).collect();
    let data = json!({"supported-versions": json!({"versions": minors}).to_string()});
    let mut supported = config_map("hypershift", "supported-versions", data);
    supported["metadata"]["labels"] = json!({"hypershift.openshift.io/supported-versions": "true"});
    store.apply(Res::ConfigMap, supported).await?;
    for index in 0..settings.masters {
        hosts::add_host(hub, "openshift-machine-api", &format!("master-{index}"), json!({}))
            .await?;
    }
    for index in 0..settings.replicas * settings.hosted_clusters + settings.spare_hosts {
        hosts::discover(hub, HOSTS, &format!("host-{index}")).await?;
    }
    for names in settings.guests() {
        guest(hub, &names).await?;
    }
    Ok(())
}

async fn guest(hub: &Site, [name, pool]: &[String; 2]) -> Pass {
    let store = &hub.store;
    let settings = hub.settings();
    let labels = json!({"fleet": "sandbox"});
    let release = json!({"image": settings.releases.of(&settings.from).image});
    let service =
        |service, way| json!({"service": service, "servicePublishingStrategy": {"type": way}});
    let cluster = json!({
        "metadata": {"namespace": CLUSTERS, "name": name, "labels": labels},
        "spec": {
            "release": release,
            "platform": {"type": "Agent", "agent": {"agentNamespace": HOSTS}},
            "pullSecret": {"name": "pull-secret"},
            "services": [
                service("APIServer", "LoadBalancer"),
                service("OAuthServer", "Route"),
                service("Konnectivity", "Route"),
                service("Ignition", "Route"),
            ],
        },
    });
    store.apply(Res::HostedCluster, cluster).await?;
    let pool = json!({
        "metadata": {"namespace": CLUSTERS, "name": pool, "labels": labels},
        "spec": {
            "clusterName": name,
            "replicas": settings.replicas,
            "release": release,
            "platform": {"type": "Agent"},
            "management": {"upgradeType": format!("{:?}", settings.upgrade_type)},
        },
    });
    store.apply(Res::NodePool, pool).await.map(drop)
}

/// Whether the cluster is ready to be handed over.
pub fn finished(site: &Site) -> bool {
    let store = &site.store;
    let held_back = site.is_hub() && site.settings().installing;
    let operators = store.list(Res::ClusterOperator);
    let calm = |object: &Value| {
        object.is("Available") && !object.is("Progressing") && !object.is("Degraded")
    };
    let unfinished = operators.iter().filter(|operator| !calm(operator)).count();
    (site.is_outer()
        || site.completed() && unfinished == 0
        || held_back && operators.len() > 1 && unfinished <= 1)
        && store
            .list(Res::HostedCluster)
            .iter()
            .all(|hc| calm(hc) && hc.is("ClusterVersionAvailable"))
        && store
            .list(Res::NodePool)
            .iter()
            .all(|pool| pool.is("Ready") && !pool.is("UpdatingVersion"))
        && store.list(Res::Budget).iter().all(|budget| budget.int("/status/disruptionsAllowed") > 0)
}
