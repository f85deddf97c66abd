//! Turns a profile's variables into a kind cluster's settings. docs/guides/kind.md describes each.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::{
    journal::Fields,
    model::{Image, Release, Version, yaml},
    plan::{Draft, PlanStep},
    provider::vars,
    run::{Goal, Subject},
};

/// The image that suites use for their own pods, by default.
pub const BUSYBOX: &str = "busybox:1.37";
/// The most nodes of either role. kind waits for each node in turn, and a host's inotify limits
/// give out long before this.
const MOST_NODES: usize = 20;
/// The Kubernetes that stands in for a hub of each OpenShift minor. Each has an official image.
const HUBS: [(u64, u64); 4] = [(31, 12), (32, 8), (33, 4), (34, 3)];

/// kind's variables, with their default values.
pub fn defaults() -> Value {
    json!({
        "masters": 1, "workers": 2, "nodePool": "workers",
        "nodeImage": "kindest/node", "kindConfig": "", "images": "", "busybox": BUSYBOX,
    })
}

/// What a kind cluster is made from.
#[derive(Clone, Debug)]
pub struct KindSettings {
    pub first: Image,
    /// The node images that the steps go on to.
    pub later: Vec<Image>,
    pub config: Value,
    /// The user's own, for every node to hold.
    pub images: Vec<String>,
    pub node_images: NodeImages,
}

/// Which node image a version means.
#[derive(Clone, Debug)]
pub struct NodeImages {
    repository: String,
    named: BTreeMap<Version, Image>,
    /// Whether the suite speaks of OpenShift releases, of which the hub runs only the Kubernetes.
    hub: bool,
}

impl NodeImages {
    /// The node image that a step's goal means, with its version of Kubernetes.
    pub fn release(&self, goal: &Goal) -> Result<Release> {
        let version =
            match goal {
                Goal::Version(version) if self.hub => hub_version(version)?,
                Goal::Version(version) => version.clone(),
                Goal::Image(image) if self.hub => {
                    let tagged = image.tagged_version();
                    hub_version(&tagged.with_context(|| {
                        format!("{image} names no version for the hub; add --to")
                    })?)?
                }
                Goal::Image(image) => {
                    return Ok(Release { version: image.tagged_version(), image: image.clone() });
                }
            };
        ensure!(
            version.major() == 1,
            "kind runs Kubernetes, which has no {version}; write a version such as 1.34.3"
        );
        let image = match self.named.get(&version) {
            Some(image) => image.clone(),
            None => format!("{}:v{version}", self.repository)
                .parse()
                .map_err(|why| anyhow!("nodeImage: {why}"))?,
        };
        Ok(Release { version: Some(version), image })
    }
}

/// The Kubernetes that a kind hub runs in place of an OpenShift release.
fn hub_version(release: &Version) -> Result<Version> {
    let found =
        HUBS.iter().find(|(minor, _)| release.major() == 4 && *minor == release.kubernetes_minor());
    let (minor, patch) = found.with_context(|| {
        format!("a kind hub stands in for 4.18 to 4.21, not {release}; choose one of those")
    })?;
    Ok(Version::new(1, *minor, *patch))
}

/// Reads the user's own kind configuration.
fn read_config(path: &Path) -> Result<Value> {
    let read = || anyhow::Ok(yaml::documents(&yaml::decode(&std::fs::read(path)?)?)?);
    match read().as_deref() {
        Ok([config])
            if config.text("kind") == "Cluster"
                && config.text("apiVersion").starts_with("kind.x-k8s.io/") =>
        {
            Ok(config.clone())
        }
        Ok(_) => bail!(
            "kindConfig: {} is not a kind configuration; give it one document, with `kind: Cluster` and `apiVersion: kind.x-k8s.io/v1alpha4`",
            path.display()
        ),
        Err(why) => bail!("kindConfig: cannot read {}: {why}", path.display()),
    }
}

impl KindSettings {
    /// Checks the variables, and makes the settings.
    pub fn of(draft: &Draft, steps: &[PlanStep]) -> Result<Self> {
        let repository: String = draft.parse("nodeImage")?;
        ensure!(
            repository.parse::<Image>().is_err(),
            "nodeImage={repository}: leave out the tag, since each version has its own; `releases` in a profile pins whole images"
        );
        let node_images =
            NodeImages { repository, named: draft.releases.clone(), hub: draft.hosted };
        let goals = steps
            .iter()
            .filter(|step| matches!(step.facts.subject, Some(Subject::Nodes(_))))
            .filter_map(PlanStep::goal);
        let mut later =
            goals.map(|goal| Ok(node_images.release(goal)?.image)).collect::<Result<Vec<_>>>()?;
        later.dedup();
        let plain = || Ok(json!({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4"}));
        let mut config = draft.path("kindConfig").map_or_else(plain, |path| read_config(&path))?;
        if config.items("nodes").is_empty() {
            let nodes = |key, role, least| {
                let count = vars::count(draft, key, least..=MOST_NODES)?;
                anyhow::Ok(std::iter::repeat_n(json!({"role": role}), count))
            };
            config["nodes"] = nodes("masters", "control-plane", 1)?
                .chain(nodes("workers", "worker", 0)?)
                .collect();
        }
        let images = draft.text("images").unwrap_or_default();
        let images: Vec<_> = images
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
        if let Some(bad) =
            images.iter().find(|name| name.starts_with('-') || name.contains(char::is_whitespace))
        {
            bail!(
                "images: `{bad}` is not the name of an image; write it as `docker images` shows it"
            );
        }
        let first = node_images.release(&Goal::Version(draft.from()?))?.image;
        Ok(Self { first, later, config, images, node_images })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(false, "1.34.3", "nodes:v1.34.3")]
    #[case(false, "v1.33.4", "example.com/pinned@sha256:abc")]
    #[case(false, "example.com/other:latest", "example.com/other:latest")]
    #[case(true, "4.21.7", "nodes:v1.34.3")]
    #[case(true, "example.com/release:4.20.1-x86_64", "example.com/pinned@sha256:abc")]
    #[case(false, "4.21", "kind runs Kubernetes")]
    #[case(true, "4.22", "stands in for 4.18 to 4.21")]
    #[case(true, "1.34.3", "stands in for 4.18 to 4.21")]
    fn a_goal_means_a_node_image(#[case] hub: bool, #[case] goal: Goal, #[case] meant: &str) {
        let named = BTreeMap::from([(
            Version::new(1, 33, 4),
            "example.com/pinned@sha256:abc".parse().unwrap(),
        )]);
        match (NodeImages { repository: "nodes".into(), named, hub }).release(&goal) {
            Ok(release) => assert_eq!(release.image.as_str(), meant),
            Err(error) => assert!(error.to_string().contains(meant), "{error}"),
        }
    }
}
