//! Starts one cluster: what an installer would create, and the operators that every cluster has.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use serde_json::{Value, json};

use super::{cluster_operator, config_pool, kubelet, plain, version_operator};
use crate::{
    model::Version,
    sandbox::{
        error::Reconciled,
        fault::Fault,
        json_ext::uuid,
        log_server,
        resources::Res,
        services,
        site::{SandboxState, Site, retry_transient},
    },
};

/// Starts the hub, or the hosted cluster of a control-plane namespace.
pub async fn start(
    sandbox: &Arc<SandboxState>,
    home: &str,
    release: &Version,
) -> Result<Arc<Site>> {
    use Res::*;
    let site = Site::start(sandbox, home, release).await?;
    if site.is_outer() {
        return Ok(site);
    }
    log_server::serve(&site)?;
    services::route(&site)?;
    let is_plain = site.settings().is_plain();
    if is_plain {
        retry_transient(|| plain::register_nodes(&site)).await?;
    } else {
        retry_transient(|| identity(&site)).await?;
        if site.is_hub() {
            retry_transient(|| machines(&site)).await?;
        }
    }
    site.control().spawn(kubelet::heartbeats(site.clone()));
    site.run_controller("kubelet", &[Pod, Node], |site| kubelet::reconcile_all(site).boxed());
    if is_plain {
        return Ok(site);
    }
    site.run_controller(
        "Cluster Version Operator",
        &[ClusterVersion, ClusterOperator, Deployment, ConfigMap],
        |site| version_operator::reconcile_all(site).boxed(),
    );
    site.run_controller(
        "cluster operators",
        &[ClusterVersion, ClusterOperator, Deployment, DaemonSet, Node, MachineConfigPool],
        |site| cluster_operator::reconcile_all(site).boxed(),
    );
    Ok(site)
}

/// A ConfigMap's manifest.
pub fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    json!({"metadata": {"namespace": namespace, "name": name}, "data": data})
}

/// Creates the Infrastructure, the administrator's gates and the ClusterVersion.
async fn identity(site: &Site) -> Reconciled {
    let store = &site.store;
    let settings = site.settings();
    let (topology, workers) = if site.is_hub() {
        (settings.topology(), settings.topology())
    } else {
        ("External", "HighlyAvailable")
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

/// Registers the hub's nodes, and creates their pools.
async fn machines(site: &Site) -> Reconciled {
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
