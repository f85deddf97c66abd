//! Kubelets that run no containers: they register nodes, report pods as running, and let
//! deleted ones go.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{payload, pod_status, workload};
use crate::{
    model::{Version, stand_in::NO_RUNTIME},
    sandbox::{
        Fault,
        error::Reconciled,
        json_ext::{JsonExt, Status, uuid},
        releases::kubelet_version,
        resources::Res,
        site::Site,
        store::SharedObject,
    },
};

/// The node that the `master-not-ready` fault stops.
const DEAD_MASTER: &str = "master-1";

/// A node's conditions of pressure, each with the reason that it has while it is False.
const NO_PRESSURE: [(&str, &str); 3] = [
    ("MemoryPressure", "KubeletHasSufficientMemory"),
    ("DiskPressure", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "KubeletHasSufficientPID"),
];

fn capacity() -> Value {
    json!({"cpu": "8", "memory": "32Gi", "pods": "250"})
}

/// Creates a node, and boots it on this release.
pub async fn register(site: &Site, mut node: Value, release: &Version) -> Reconciled<SharedObject> {
    node["metadata"]["labels"]["kubernetes.io/hostname"] = node.name().into();
    node["metadata"]["labels"]["kubernetes.io/os"] = "linux".into();
    // As a kubelet does. On a node with no room, a DaemonSet's pod would wait out the scheduler's backoff.
    node["status"] = json!({"capacity": capacity(), "allocatable": capacity()});
    let node = site.store.apply(Res::Node, node).await?;
    boot(site, &node, &uuid(node.uid()), Some(release)).await
}

/// Brings a node up, on a new release if one is given.
pub async fn boot(
    site: &Site,
    node: &SharedObject,
    boot_id: &str,
    release: Option<&Version>,
) -> Reconciled<SharedObject> {
    let mut status = Status::of(node);
    status.fields["capacity"] = capacity();
    status.fields["allocatable"] = capacity();
    status.fields["addresses"] = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
    status.fields["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": site.logs.port}});
    status.fields["nodeInfo"]["bootID"] = boot_id.into();
    status.fields["nodeInfo"]["containerRuntimeVersion"] = NO_RUNTIME.into();
    if let Some(release) = release {
        let system =
            if release.is_kubernetes() { "Linux".into() } else { format!("CoreOS {release}") };
        status.fields["nodeInfo"]["kubeletVersion"] = kubelet_version(release).into();
        status.fields["nodeInfo"]["osImage"] = format!("Modelled {system}").into();
    }
    status.set("Ready", true, "KubeletReady", "kubelet is posting ready status");
    // The node controller adds these as Unknown when a node misses its heartbeats.
    for (kind, reason) in NO_PRESSURE {
        if node.condition(kind)["status"] == "Unknown" {
            status.set(kind, false, reason, "");
        }
    }
    site.store.set_status(Res::Node, node, status.fields).await
}

/// Reports a node as not ready, as for a reboot.
pub async fn shut_down(site: &Site, node: &SharedObject) -> Reconciled {
    let mut status = Status::of(node);
    status.set("Ready", false, "KubeletNotReady", "node is shutting down");
    site.store.set_status(Res::Node, node, status.fields).await.map(drop)
}

/// Whether a fault has stopped a master's kubelet. It does so as the machine-config daemons start to roll.
pub fn master_is_dead(site: &Site) -> bool {
    matches!(site.hub_fault(), Some(Fault::MasterNotReady { .. }))
        && site
            .store
            .get(Res::DaemonSet, payload::CONFIG_DAEMON.namespace, payload::CONFIG_DAEMON.name)
            .is_some_and(|daemons| daemons.generation() > 1)
}

/// Whether this node's kubelet has stopped.
fn silent(site: &Site, node: &Value) -> bool {
    node.name() == DEAD_MASTER && master_is_dead(site)
}

/// Renews every live node's Lease, for ever.
pub async fn heartbeats(site: Arc<Site>) {
    loop {
        let time = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        for node in site.store.select(Res::Node, |node| !silent(&site, node)) {
            let lease = json!({
                "metadata": {"namespace": "kube-node-lease", "name": node.name()},
                "spec": {"holderIdentity": node.name(), "leaseDurationSeconds": 40, "renewTime": time},
            });
            // The next beat makes up for a lost one.
            site.store.apply(Res::Lease, lease).await.ok();
        }
        tokio::time::sleep(site.settings().node_grace() / 6).await;
    }
}

/// Whether a pod needs nothing more from its kubelet.
fn settled(pod: &Value) -> bool {
    (pod.is("Ready") && pod.all("/spec/readinessGates").is_empty())
        || matches!(pod.str("/status/phase"), "Succeeded" | "Failed")
}

/// One pass over every node and its pods.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    let due = &site.store.select(Res::Pod, |pod| pod.deleting() || !settled(pod));
    let work = site.store.select(Res::Node, |node| !silent(site, node)).into_iter().map(
        |node| async move {
            // The node controller's verdict on a missed heartbeat stands until the kubelet rewrites it.
            if node.condition("Ready")["status"] == "Unknown"
                && !node.str("/status/nodeInfo/bootID").is_empty()
            {
                boot(site, &node, node.str("/status/nodeInfo/bootID"), None).await?;
            }
            let pods = due
                .iter()
                .filter(|pod| pod.str("/spec/nodeName") == node.name() && node.is("Ready"));
            join_all(pods.map(|pod| run(site, pod))).await.into_iter().collect::<Reconciled>()
        },
    );
    join_all(work).await.into_iter().collect()
}

/// The last log line of a pod's first container, if the fault has it crash.
fn crash(site: &Site, pod: &Value) -> Option<&'static str> {
    let (workload, last_line) = match site.fault()? {
        Fault::HostedNetworkCrashloop if !site.is_hub() => (
            payload::OVN,
            "F0101 ovnkube.go:133] error waiting for node readiness: timed out waiting for the condition",
        ),
        Fault::MasterNotReady { second_cause: true } if site.is_hub() => (
            payload::CONFIG_DAEMON,
            "F0101 start.go:112] failed to initialize: error reading osImageURL from rpm-ostree",
        ),
        _ => return None,
    };
    let node = site.store.list(Res::Node).pop()?;
    let upgraded = workload::release(pod)?.version != site.settings().from;
    (upgraded
        && pod.label("app") == Some(workload.name)
        && pod.str("/spec/nodeName") == node.name())
    .then_some(last_line)
}

/// Reports a pod as running, finished or crashing; or lets a deleted one go.
async fn run(site: &Site, pod: &SharedObject) -> Reconciled {
    if pod.deleting() {
        return site.store.delete(Res::Pod, pod).await;
    }
    let status = if pod.all("/status/containerStatuses").is_empty() {
        pod_status::started(pod, &site.settings().images, crash(site, pod))
    } else {
        pod_status::with_readiness(pod)
    };
    site.store.set_status(Res::Pod, pod, status).await.map(drop)
}
