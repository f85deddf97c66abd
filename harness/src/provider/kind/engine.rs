//! Which container engine answers to `docker`, and what kind can do on it.

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::shell::{CommandError, Shell};

/// Why Podman is no use, and what is.
const NOT_PODMAN: &str = "uplevel works kind's nodes with Docker's commands, and does not support Podman: install Docker Engine (https://docs.docker.com/engine/install), or create and upgrade the cluster yourself, under `uplevel watch --kubeconfig FILE`";

/// The part of `docker info` that matters to kind.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Engine {
    server_version: String,
    operating_system: String,
    security_options: Option<Vec<String>>,
    cgroup_version: String,
    cgroup_driver: String,
    memory_limit: bool,
    pids_limit: bool,
    #[serde(rename = "CPUShares")]
    cpu_shares: bool,
}

impl Engine {
    /// Asks the engine. The error says what to install or start.
    pub async fn find(shell: &Shell) -> Result<Self> {
        match shell.docker("--version").run().await {
            // kind cannot list nodes through Podman. Run by a link, Podman takes the link's name,
            // whereas Docker has a capital.
            Ok(client) if client.starts_with("podman ") || client.starts_with("docker ") => {
                bail!("`docker` here is Podman (it says `{client}`); {NOT_PODMAN}")
            }
            Err(error) if !error.is::<CommandError>() => {
                match shell.podman("--version").run().await {
                    Ok(podman) => bail!("docker is not on the PATH, only {podman}; {NOT_PODMAN}"),
                    Err(_) => bail!(
                        "docker is not on the PATH: install Docker Engine (https://docs.docker.com/engine/install)"
                    ),
                }
            }
            _ => {}
        }
        // With a format, `docker info` succeeds although no engine answers.
        if let Err(error) = shell.docker("version --format {{.Server.Version}}").run().await {
            let words = CommandError::words_of(&error);
            bail!("the Docker engine does not answer: start it, or get access to it ({words})");
        }
        let info = shell.docker("info --format").arg("{{json .}}").run().await?;
        serde_json::from_str(&info).context("cannot read what `docker info` says")
    }

    fn is_rootless(&self) -> bool {
        let mut parts = self.security_options.iter().flatten().flat_map(|one| one.split(','));
        parts.any(|part| part == "name=rootless")
    }

    pub fn describe(&self) -> String {
        let engine = format!("Docker Engine {}", self.server_version);
        match self.hides_nodes() {
            Some(why) => format!("{engine}; {why}, so a probe of a node port may not get through"),
            None => engine,
        }
    }

    /// Why kind would refuse this engine, with the remedy.
    pub fn unfit(&self) -> Option<&'static str> {
        let limits = self.memory_limit && self.pids_limit && self.cpu_shares;
        if !self.is_rootless() {
            None
        } else if self.cgroup_version != "2" {
            Some(
                "kind runs on rootless Docker only with cgroup v2: boot with systemd.unified_cgroup_hierarchy=1, or use a Docker that runs as root",
            )
        } else if self.cgroup_driver == "none" || !limits {
            Some(
                "rootless Docker may not limit CPU, memory and processes, as kind must: set Delegate=yes on systemd's user@.service (https://kind.sigs.k8s.io/docs/user/rootless)",
            )
        } else {
            None
        }
    }

    /// Why this machine has no route to the nodes' addresses, unless its owner has added one.
    pub fn hides_nodes(&self) -> Option<&'static str> {
        if self.is_rootless() {
            Some("rootless Docker keeps the nodes' addresses in a network namespace of its own")
        } else if self.operating_system == "Docker Desktop" {
            Some("Docker Desktop keeps the nodes' addresses in its virtual machine")
        } else {
            None
        }
    }
}
