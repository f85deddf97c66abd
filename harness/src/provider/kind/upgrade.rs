//! Upgrades nodes in place, with the tools and images of another node image.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::try_join_all;

use super::{CONTROL_PLANE, CTR, Kind, WORKER, pause, shell::Failed};
use crate::{
    driver::kubeadm::{Command, MachineError},
    model::{Image, Version},
};

pub async fn stage(kind: &Kind, image: &Image) -> Result<Version> {
    let staged = kind.state().staged.clone();
    if let Some((_, version)) = staged.filter(|(staged, _)| staged == image) {
        return Ok(version);
    }
    // The donor is the node image running nothing but containerd, so that its store can be read.
    let donor = kind.donor();
    let run = format!(
        "run --detach --pull never --network none --security-opt seccomp=unconfined --entrypoint containerd --name {donor} {image}"
    );
    kind.starting(kind.shell.docker(&run).run())
        .await
        .with_context(|| format!("{image} is not a kind node image"))?;
    let version = harvest(kind, &donor).await;
    kind.shell.docker("rm --force --volumes").arg(&donor).run().await?;
    let version = version?;
    // All need them at once: `upgrade apply` runs a Job, and rolls kube-proxy and CoreDNS.
    for (role, archive) in [(CONTROL_PLANE, "control-plane.tar"), (WORKER, "worker.tar")] {
        try_join_all(
            kind.containers(Some(role)).await?.iter().map(|node| kind.load(node, archive)),
        )
        .await?;
    }
    kind.state().staged = Some((image.clone(), version.clone()));
    Ok(version)
}

/// Takes the tools and the images out of the donor.
async fn harvest(kind: &Kind, donor: &str) -> Result<Version> {
    let on = |words: &str| kind.shell.on(donor, words);
    await_containerd(kind, donor).await?;
    let version: Version = on("cat /kind/version")
        .run()
        .await?
        .parse()
        .map_err(|why| anyhow!("/kind/version: {why}"))?;
    // Without the version, kubeadm would ask the internet for one.
    let wanted =
        on(&format!("kubeadm config images list --kubernetes-version v{version}")).run().await?;
    let wanted = wanted.lines().map(str::to_owned).collect::<Vec<_>>();
    let held = kind.held(donor).await?;
    if !held.iter().any(|name| Some(&**name) == pause(&wanted).ok()) {
        on(CTR).arg("tag").args([pause(&held)?, pause(&wanted)?]).run().await?;
    }
    let for_workers = |name: &&String| {
        ["/kube-proxy:", "/coredns:", "/pause:"].iter().any(|part| name.contains(part))
    };
    let export = |archive| on(CTR).words("export -").writing(&kind.file(archive));
    export("control-plane.tar").args(&wanted).run().await?;
    export("worker.tar").args(wanted.iter().filter(for_workers)).run().await?;
    for tool in ["kubeadm", "kubelet", "kubectl"] {
        on(&format!("cat /usr/bin/{tool}")).writing(&kind.file(tool)).run().await?;
    }
    Ok(version)
}

pub async fn await_containerd(kind: &Kind, container: &str) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    while let Err(error) = kind.shell.on(container, "ctr --connect-timeout 1s version").run().await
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
    error.downcast_ref::<Failed>().is_some_and(Failed::on_the_node)
}

/// Tells kubeadm's own verdict from a failure to run it.
pub fn verdict(error: anyhow::Error) -> MachineError {
    match error.downcast_ref::<Failed>() {
        Some(failed) if failed.on_the_node() => {
            MachineError::Kubeadm(format!("kubeadm says: {}", failed.words))
        }
        _ => MachineError::Host(error),
    }
}

fn staged(kind: &Kind) -> Result<(Image, Version)> {
    kind.state().staged.clone().context("no release is staged")
}

/// Writes beside the old file and renames, since the old one may be running.
async fn install(kind: &Kind, node: &str, tool: &str) -> Result<()> {
    let script = r#"cat >"$0.new"; chmod 755 "$0.new"; mv "$0.new" "$0""#;
    let call = kind.shell.on(node, "sh -ec").args([script, &format!("/usr/bin/{tool}")]);
    call.reading(&kind.file(tool)).run().await.map(drop)
}

pub async fn kubeadm(kind: &Kind, node: &str, command: Command) -> Result<(), MachineError> {
    let (image, version) = staged(kind)?;
    install(kind, node, "kubeadm").await?;
    let words = match command {
        Command::Apply { force } => format!("apply v{version} --yes --force={force}"),
        Command::Node => "node".to_owned(),
    };
    // SystemVerification judges the host's kernel, and kind skips it at creation too.
    let upgrade = format!("kubeadm upgrade {words} --ignore-preflight-errors=SystemVerification");
    kind.shell.on(node, &upgrade).logged().run().await.map_err(verdict)?;
    if command != Command::Node {
        kind.state().current = image;
    }
    Ok(())
}

pub async fn replace_kubelet(kind: &Kind, node: &str) -> Result<()> {
    let (_, version) = staged(kind)?;
    for tool in ["kubelet", "kubectl"] {
        install(kind, node, tool).await?;
    }
    let restart = format!("printf v{version} >/kind/version; systemctl restart kubelet");
    kind.shell.on(node, "sh -ec").arg(restart).run().await.map(drop)
}
