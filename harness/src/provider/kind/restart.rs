//! Restarts a node or an API server. Docker and the kubelet finish each, whatever becomes of the run.

use anyhow::{Result, ensure};

use super::{
    cluster::{CONTROL_PLANE, KindCluster},
    upgrade::await_containerd,
};

/// Kills each API server, which its kubelet then starts again.
pub async fn api_servers(cluster: &KindCluster) -> Result<()> {
    // A node image need not have pkill.
    let script = "for name in $(grep -lsx kube-apiserver /proc/[0-9]*/comm); do name=${name#/proc/}; kill -9 ${name%/comm}; done";
    for node in cluster.containers(Some(CONTROL_PLANE)).await? {
        cluster.shell.on(&node, "sh -ec").arg(script).run().await?;
    }
    Ok(())
}

/// Kills a node's container, and starts it again.
pub async fn node(cluster: &KindCluster, node: &str) -> Result<()> {
    // Anybody who can write a Node can choose its name.
    let own = cluster.containers(None).await?;
    ensure!(own.iter().any(|name| name == node), "{node} is not a container of this cluster");
    cluster.shell.docker("restart -t 0").arg(node).run().await?;
    await_containerd(cluster, node).await
}
