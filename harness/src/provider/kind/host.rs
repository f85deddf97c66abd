//! What the machine must have before a cluster is created.

use anyhow::{Result, anyhow, bail};

use super::{engine::Engine, settings::KindSettings, shell::Shell, trial};
use crate::{model::Image, provider::Need, report::Console};

/// Finds kind's version.
async fn find_kind(shell: &Shell) -> Result<String> {
    shell.kind("version").run().await.map_err(|_| {
        anyhow!("kind is not on the PATH: install 0.31 or later (https://kind.sigs.k8s.io, or conda-forge's kubernetes-kind)")
    })
}

/// Finds an engine that kind accepts.
async fn find_engine(shell: &Shell) -> Result<Engine> {
    let engine = Engine::find(shell).await?;
    engine.unfit().map_or(Ok(engine), |why| Err(anyhow!(why)))
}

/// Finds what kind has and lacks on this machine.
pub async fn examine() -> Vec<Need> {
    let folder = match tempfile::tempdir() {
        Ok(folder) => folder,
        Err(error) => {
            let lack = format!("no temporary folder can be made ({error}): set TMPDIR");
            return vec![Need::Unmet(lack)];
        }
    };
    let shell = Shell::new(folder.path());
    let mut found = vec![find_kind(&shell).await];
    match find_engine(&shell).await {
        Ok(engine) => found.extend([
            Ok(engine.describe()),
            trial::start_container(&shell).await.map(str::to_owned),
        ]),
        Err(lack) => found.push(Err(lack)),
    }
    let unmet = |lack: anyhow::Error| Need::Unmet(format!("{lack:#}"));
    found.into_iter().map(|found| found.map_or_else(unmet, Need::Met)).collect()
}

/// Makes sure that the tools work and that Docker holds every image, pulling the node images that
/// it lacks.
pub async fn check(shell: &Shell, settings: &KindSettings, console: &Console) -> Result<()> {
    let engine = match (find_kind(shell).await, find_engine(shell).await) {
        (Err(kind), Err(engine)) => bail!("{kind}; {engine:#}"),
        (kind, engine) => kind.and(engine)?,
    };
    if engine.hides_nodes().is_some() {
        console.warn(&format!("this is {}", engine.describe()));
    }
    if let Ok(other) = std::env::var("KIND_EXPERIMENTAL_PROVIDER")
        && !["", "docker"].contains(&&*other)
    {
        console.warn(&format!(
            "KIND_EXPERIMENTAL_PROVIDER is {other}, but uplevel supports only Docker, and uses that"
        ));
    }
    for image in &settings.images {
        if !shell.holds(image).await {
            bail!("Docker has no image {image}, which `images` names; build or pull it first");
        }
    }
    for image in [&settings.first].into_iter().chain(&settings.later) {
        if !shell.holds(image.as_str()).await {
            pull(shell, image, console).await?;
        }
    }
    Ok(())
}

/// Pulls a node image, or says how to build it.
async fn pull(shell: &Shell, image: &Image, console: &Console) -> Result<()> {
    let version = image.tagged_version().map_or("VERSION".into(), |version| version.to_string());
    let build = format!(
        "`cargo xtask node-image {version}` in a checkout of uplevel builds local-node:v{version}"
    );
    // A bare name would be looked for among Docker Hub's own images, which hold no nodes.
    if !image.as_str().contains('/') {
        bail!("Docker has no image {image}; build it first: {build}");
    }
    console.say(&format!("pulling {image}"));
    shell.docker("pull --quiet").arg(image.as_str()).run().await.map(drop).map_err(|error| {
        anyhow!("Docker has no image {image}, and {error}. kind publishes only the versions in its release notes, and `kind build node-image v{version} --image {image}` makes any other. With no registry, {build}, and --set nodeImage=local-node selects it")
    })
}
