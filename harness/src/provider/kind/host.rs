//! What the machine must have before a cluster is created.

use anyhow::{Result, anyhow, bail};

use super::{
    settings::KindSettings,
    shell::{CommandError, Shell},
};
use crate::{model::Image, provider::Need, report::Console};

/// Finds whether kind and Docker work.
async fn tools(shell: &Shell) -> Vec<Need> {
    let kind = match shell.kind("version").run().await {
        Ok(version) => Need::Met(version),
        Err(_) => Need::Unmet("kind is not on the PATH: install 0.31 or later (https://kind.sigs.k8s.io, or conda-forge's kubernetes-kind)".into()),
    };
    let docker = match shell.docker("version --format {{.Server.Version}}").run().await {
        Ok(version) => Need::Met(format!("Docker Engine {version}")),
        Err(error) => Need::Unmet(match error.downcast_ref::<CommandError>() {
            Some(failed) => format!("the Docker engine does not answer: start it, or get access to it ({})", failed.words),
            None => "docker is not on the PATH: install Docker Engine (https://docs.docker.com/engine/install)".into(),
        }),
    };
    vec![kind, docker]
}

/// Finds what kind has and lacks on this machine.
pub async fn examine() -> Vec<Need> {
    match tempfile::tempdir() {
        Ok(folder) => tools(&Shell::new(folder.path())).await,
        Err(error) => {
            vec![Need::Unmet(format!("no temporary folder can be made ({error}): set TMPDIR"))]
        }
    }
}

/// Makes sure that the tools work and that Docker holds every image, pulling the node images that
/// it lacks.
pub async fn check(shell: &Shell, settings: &KindSettings, console: &Console) -> Result<()> {
    let lack = |need| if let Need::Unmet(lack) = need { Some(lack) } else { None };
    let lacks: Vec<_> = tools(shell).await.into_iter().filter_map(lack).collect();
    if !lacks.is_empty() {
        bail!(lacks.join("; "));
    }
    for image in &settings.images {
        if !holds(shell, image).await {
            bail!("Docker has no image {image}, which `images` names; build or pull it first");
        }
    }
    for image in [&settings.first].into_iter().chain(&settings.later) {
        if !holds(shell, image.as_str()).await {
            pull(shell, image, console).await?;
        }
    }
    Ok(())
}

async fn holds(shell: &Shell, image: &str) -> bool {
    shell.docker("image inspect --format {{.Id}}").arg(image).run().await.is_ok()
}

/// Pulls a node image, or says how to build it.
async fn pull(shell: &Shell, image: &Image, console: &Console) -> Result<()> {
    let version = image.tagged_version().map_or("VERSION".into(), |version| version.to_string());
    let build = format!("`cargo xtask node-image {version}` builds local-node:v{version}");
    // A bare name would be looked for among Docker Hub's own images, which hold no nodes.
    if !image.as_str().contains('/') {
        bail!("Docker has no image {image}; build it first: {build}");
    }
    console.say(&format!("pulling {image}"));
    shell.docker("pull --quiet").arg(image.as_str()).run().await.map(drop).map_err(|error| {
        anyhow!("Docker has no image {image}, and {error}. kind publishes only the versions in its release notes, and `kind build node-image v{version} --image {image}` makes any other. With no registry, {build}, and --set nodeImage=local-node selects it")
    })
}
