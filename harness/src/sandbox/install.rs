//! Installs HyperShift and its hosted clusters on the hub, and says when a cluster is ready.

use serde_json::{Value, json};

use super::{
    error::Reconciled,
    json_ext::JsonExt,
    operators::{bootstrap::config_map, hypershift::hosts},
    resources::Res,
    settings::GuestNames,
    site::Site,
};

/// The namespace of the HostedCluster and its NodePool.
pub const CLUSTERS: &str = "clusters";
/// The namespace of the Agents and their bare-metal hosts.
const HOSTS: &str = "hardware-inventory";

/// Installs HyperShift on the hub, with an inventory of hosts and the hosted clusters.
pub async fn hosted(hub: &Site) -> Reconciled {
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

/// Creates one HostedCluster and its NodePool.
async fn guest(hub: &Site, names: &GuestNames) -> Reconciled {
    let GuestNames { cluster: name, pool } = names;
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
    let healthy = |object: &Value| {
        object.is("Available") && !object.is("Progressing") && !object.is("Degraded")
    };
    let unfinished = operators.iter().filter(|operator| !healthy(operator)).count();
    (site.is_outer()
        || site.completed() && unfinished == 0
        || held_back && operators.len() > 1 && unfinished <= 1)
        && store
            .list(Res::HostedCluster)
            .iter()
            .all(|hc| healthy(hc) && hc.is("ClusterVersionAvailable"))
        && store
            .list(Res::NodePool)
            .iter()
            .all(|pool| pool.is("Ready") && !pool.is("UpdatingVersion"))
        && store.list(Res::Budget).iter().all(|budget| budget.int("/status/disruptionsAllowed") > 0)
}
