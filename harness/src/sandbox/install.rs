//! Installs HyperShift and its hosted clusters on the hub, and says when a cluster is ready.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    error::Reconciled,
    json_ext::{JsonExt, hash},
    operators::{bootstrap::config_map, hypershift::hosts, plain},
    resources::Res,
    settings::{GuestNames, UpgradeType},
    site::Site,
};

/// The namespace of the HostedCluster and its NodePool.
pub const CLUSTERS: &str = "clusters";
/// The namespace of the Agents and their bare-metal hosts.
const HOSTS: &str = "hardware-inventory";
/// The Secret that every HostedCluster names for pulling images. It holds no credentials.
const PULL_SECRET: &str = "pull-secret";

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
    let pull_secret = json!({
        "metadata": {"namespace": CLUSTERS, "name": PULL_SECRET},
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": STANDARD.encode(r#"{"auths":{}}"#)},
    });
    store.apply(Res::Secret, pull_secret).await?;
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

/// Creates one HostedCluster and its NodePool, with the defaults that real CRDs would add.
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
            "infraID": format!("{name}-{:05x}", hash(name) >> 44),
            "networking": {
                "networkType": "OVNKubernetes",
                "clusterNetwork": [{"cidr": "10.132.0.0/14"}],
                "serviceNetwork": [{"cidr": "172.31.0.0/16"}],
            },
            "pullSecret": {"name": PULL_SECRET},
            "services": [
                service("APIServer", "LoadBalancer"),
                service("OAuthServer", "Route"),
                service("Konnectivity", "Route"),
                service("Ignition", "Route"),
            ],
        },
    });
    store.apply(Res::HostedCluster, cluster).await?;
    let mut management = json!({"upgradeType": format!("{:?}", settings.upgrade_type)});
    if settings.upgrade_type == UpgradeType::Replace {
        let limits = json!({"maxSurge": 1, "maxUnavailable": 0});
        management["replace"] = json!({"strategy": "RollingUpdate", "rollingUpdate": limits});
    }
    let pool = json!({
        "metadata": {"namespace": CLUSTERS, "name": pool, "labels": labels},
        "spec": {
            "clusterName": name,
            "replicas": settings.replicas,
            "release": release,
            "platform": {"type": "Agent"},
            "arch": "amd64",
            "management": management,
        },
    });
    store.apply(Res::NodePool, pool).await.map(drop)
}

/// Whether the cluster is ready to be handed over.
///
/// Until the user starts their own NodePool controller, a hosted cluster has no nodes to install on.
pub fn finished(site: &Site) -> bool {
    if site.settings().is_plain() {
        return plain::is_ready(site);
    }
    let nodeless = site.settings().real_node_pools();
    if nodeless && !site.is_hub() {
        return true;
    }
    let store = &site.store;
    let held_back = site.is_hub() && site.settings().installing;
    let operators = store.list(Res::ClusterOperator);
    let healthy = |object: &Value| {
        object.is("Available") && !object.is("Progressing") && !object.is("Degraded")
    };
    let plane_done =
        |cluster: &Value| cluster.str("/status/controlPlaneVersion/history/0/state") == "Completed";
    let at_rest = |pool: &Value| {
        ["Ready", "AllNodesHealthy", "ReachedIgnitionEndpoint"].iter().all(|kind| pool.is(kind))
            && !pool.is("UpdatingVersion")
            && !pool.is("UpdatingConfig")
    };
    let unfinished = operators.iter().filter(|operator| !healthy(operator)).count();
    (site.is_outer()
        || site.completed() && unfinished == 0
        || held_back && operators.len() > 1 && unfinished <= 1)
        && store.list(Res::HostedCluster).iter().all(|hc| {
            healthy(hc) && plane_done(hc) && (nodeless || hc.is("ClusterVersionAvailable"))
        })
        && (nodeless || store.list(Res::NodePool).iter().all(|pool| at_rest(pool)))
        && store.list(Res::Budget).iter().all(|budget| budget.int("/status/disruptionsAllowed") > 0)
}
