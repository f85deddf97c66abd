//! Upgrades nodes in place, with the tools and images of another node image.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    archive::Archive,
    cluster::{CONTROL_PLANE, CTR, KindCluster, WORKER, pause},
    images,
    shell::CommandError,
};
use crate::{
    model::{Image, Version},
    run::{KubeadmCommand, MachineError},
};

/// How long containerd may take to start in a new container.
const CONTAINERD_START_TIMEOUT: Duration = Duration::from_secs(120);

/// Loads a node image's container images into every node, and keeps its tools at hand. Returns its
/// version.
pub async fn stage(cluster: &KindCluster, image: &Image) -> Result<Version> {
    let staged = cluster.state().staged.clone();
    if let Some((_, version)) = staged.filter(|(staged, _)| staged == image) {
        return Ok(version);
    }
    // The donor is the node image running nothing but containerd, so that its store can be read.
    let donor = cluster.donor();
    let run = format!(
        "run --detach --pull never --network none --security-opt seccomp=unconfined --entrypoint containerd --name {donor} {image}"
    );
    cluster
        .starting(cluster.shell.docker(&run).run())
        .await
        .with_context(|| format!("{image} is not a kind node image"))?;
    let version = extract_release(cluster, &donor).await;
    cluster.shell.docker("rm --force --volumes").arg(&donor).run().await?;
    let version = version?;
    // All need them at once: `upgrade apply` runs a Job, and rolls kube-proxy and CoreDNS.
    for (role, archive) in [(CONTROL_PLANE, Archive::ControlPlane), (WORKER, Archive::Worker)] {
        images::load(cluster, &cluster.containers(Some(role)).await?, archive).await?;
    }
    cluster.state().staged = Some((image.clone(), version.clone()));
    Ok(version)
}

/// Takes the tools and the images out of the donor.
async fn extract_release(cluster: &KindCluster, donor: &str) -> Result<Version> {
    let on = |words: &str| cluster.shell.on(donor, words);
    await_containerd(cluster, donor).await?;
    let version: Version = on("cat /kind/version")
        .run()
        .await?
        .parse()
        .map_err(|why| anyhow!("/kind/version: {why}"))?;
    // Without the version, kubeadm would ask the internet for one.
    let wanted =
        on(&format!("kubeadm config images list --kubernetes-version v{version}")).run().await?;
    let wanted = wanted.lines().map(str::to_owned).collect::<Vec<_>>();
    let held = cluster.held(donor).await?;
    if !held.iter().any(|name| Some(&**name) == pause(&wanted).ok()) {
        on(CTR).arg("tag").args([pause(&held)?, pause(&wanted)?]).run().await?;
    }
    let for_workers = |name: &&String| {
        ["/kube-proxy:", "/coredns:", "/pause:"].iter().any(|part| name.contains(part))
    };
    images::export(cluster, donor, &wanted, Archive::ControlPlane).await?;
    images::export(cluster, donor, wanted.iter().filter(for_workers), Archive::Worker).await?;
    for tool in ["kubeadm", "kubelet", "kubectl"] {
        on(&format!("cat /usr/bin/{tool}")).writing(&cluster.file(tool)).run().await?;
    }
    Ok(version)
}

/// Waits until a container's containerd answers.
pub async fn await_containerd(cluster: &KindCluster, container: &str) -> Result<()> {
    let deadline = Instant::now() + CONTAINERD_START_TIMEOUT;
    while let Err(error) =
        cluster.shell.on(container, "ctr --connect-timeout 1s version").run().await
    {
        ensure!(
            Instant::now() < deadline && on_the_node(&error),
            "containerd did not start in {container}: {error}"
        );
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

fn on_the_node(error: &anyhow::Error) -> bool {
    error.downcast_ref::<CommandError>().is_some_and(CommandError::on_the_node)
}

/// Tells kubeadm's own verdict from a failure to run it.
pub fn classify(error: anyhow::Error) -> MachineError {
    match error.downcast_ref::<CommandError>() {
        Some(failed) if failed.on_the_node() => {
            MachineError::Kubeadm(format!("kubeadm says: {}", failed.words))
        }
        _ => MachineError::Host(error),
    }
}

fn staged(cluster: &KindCluster) -> Result<(Image, Version)> {
    cluster.state().staged.clone().context("no release is staged")
}

/// Copies a staged tool onto a node. It writes beside the old file and renames, since the old one
/// may be running.
async fn install(cluster: &KindCluster, node: &str, tool: &str) -> Result<()> {
    let script = r#"cat >"$0.new"; chmod 755 "$0.new"; mv "$0.new" "$0""#;
    let call = cluster.shell.on(node, "sh -ec").args([script, &format!("/usr/bin/{tool}")]);
    call.reading(&cluster.file(tool)).run().await.map(drop)
}

/// Runs the staged `kubeadm upgrade` on a node.
pub async fn kubeadm(
    cluster: &KindCluster,
    node: &str,
    command: KubeadmCommand,
) -> Result<(), MachineError> {
    let (image, version) = staged(cluster)?;
    install(cluster, node, "kubeadm").await?;
    let words = match command {
        KubeadmCommand::Apply { force } => format!("apply v{version} --yes --force={force}"),
        KubeadmCommand::Node => "node".to_owned(),
    };
    // SystemVerification judges the host's kernel, and kind skips it at creation too.
    let upgrade = format!("kubeadm upgrade {words} --ignore-preflight-errors=SystemVerification");
    cluster.shell.on(node, &upgrade).logged().run().await.map_err(classify)?;
    if command != KubeadmCommand::Node {
        cluster.state().current = image;
    }
    Ok(())
}

/// Installs the staged kubelet and kubectl on a node, and restarts the kubelet.
pub async fn replace_kubelet(cluster: &KindCluster, node: &str) -> Result<()> {
    let (_, version) = staged(cluster)?;
    for tool in ["kubelet", "kubectl"] {
        install(cluster, node, tool).await?;
    }
    let restart = format!("printf v{version} >/kind/version; systemctl restart kubelet");
    cluster.shell.on(node, "sh -ec").arg(restart).run().await.map(drop)
}
