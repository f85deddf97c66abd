//! Adds and removes workers, which kind itself cannot do.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    cluster::{CLUSTER_LABEL, KindCluster, NODE_OPTIONS, ROLE_LABEL, WORKER},
    images, upgrade,
};
use crate::{journal::Fields, model::yaml, run::MachineError};

/// Where kind keeps a node's kubeadm configuration.
const JOIN_CONFIG: &str = "/kind/kubeadm.conf";
/// Where a node keeps containerd's configuration.
const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";

/// One of the nodes that kind made, for later workers to be like: its mounts, proxies and patches.
pub struct WorkerTemplate {
    container: Value,
    join: Value,
    /// Only where the kind configuration patches it.
    containerd: Option<String>,
    workers: usize,
    /// The images that its node image holds.
    pub built_in: Vec<String>,
}

/// What Docker knows of a container.
async fn inspect(cluster: &KindCluster, container: &str) -> Result<Value> {
    let json = cluster
        .shell
        .docker("container inspect --format")
        .args(["{{json .}}", container])
        .run()
        .await?;
    Ok(serde_json::from_str(&json)?)
}

/// What tells one node's join configuration from another's.
fn identity(container: &Value) -> [&str; 3] {
    let network =
        &container["NetworkSettings"]["Networks"][container.text("HostConfig.NetworkMode")];
    [
        container.text("Config.Hostname"),
        network.text("IPAddress"),
        network.text("GlobalIPv6Address"),
    ]
}

impl WorkerTemplate {
    /// Reads the last worker or, with none, the first control-plane node, before it is given any image.
    pub async fn read(cluster: &KindCluster) -> Result<Self> {
        let workers = cluster.containers(Some(WORKER)).await?;
        let node = workers.last().cloned().unwrap_or_else(|| cluster.leader());
        let read = |path| cluster.shell.on(&node, "cat").arg(path).run();
        let documents = yaml::documents(&read(JOIN_CONFIG).await?)?;
        let join = documents.into_iter().find(|document| document["kind"] == "JoinConfiguration");
        let patched = !cluster.settings.config.items("containerdConfigPatches").is_empty();
        Ok(Self {
            container: inspect(cluster, &node).await?,
            join: join
                .with_context(|| format!("{JOIN_CONFIG} on {node} holds no JoinConfiguration"))?,
            containerd: if patched { Some(read(CONTAINERD_CONFIG).await?) } else { None },
            workers: workers.len(),
            built_in: cluster.held(&node).await?,
        })
    }

    /// The options of `docker run` that vary with the kind configuration and the engine.
    fn options(&self) -> Vec<String> {
        let host = &self.container["HostConfig"];
        let texts =
            |list: &'static str| self.container.items(list).iter().filter_map(Value::as_str);
        let inherited = |pair: &&str| {
            pair.split_once('=').is_some_and(|(key, _)| {
                key.to_uppercase().ends_with("_PROXY") || key.starts_with("KIND_")
            })
        };
        let sysctls = host["Sysctls"].as_object().into_iter().flatten();
        let modes = [("network", "NetworkMode"), ("userns", "UsernsMode")]
            .map(|(flag, key)| (flag, host.text(key)));
        // Rootless Docker gives a privileged container no /dev/fuse unless asked, and its containerd needs that.
        let devices = self.container.items("HostConfig.Devices").iter();
        let fuse =
            devices.map(|device| device.text("PathOnHost")).find(|path| *path == "/dev/fuse");
        (modes
            .into_iter()
            .filter(|(_, mode)| !mode.is_empty())
            .map(|(flag, mode)| format!("--{flag}={mode}")))
        .chain(texts("HostConfig.Binds").map(|bind| format!("--volume={bind}")))
        .chain(fuse.map(|path| format!("--device={path}")))
        .chain(texts("Config.Env").filter(inherited).map(|pair| format!("--env={pair}")))
        .chain(
            sysctls.map(|(key, value)| {
                format!("--sysctl={key}={}", value.as_str().unwrap_or_default())
            }),
        )
        .collect()
    }

    /// The configuration with which a new container joins as a worker.
    fn join_for(&self, container: &Value, token: &str) -> Result<Value> {
        let mut join = self.join.clone();
        let mut registration = join["nodeRegistration"].to_string();
        for (old, new) in identity(&self.container)
            .into_iter()
            .zip(identity(container))
            .filter(|(old, _)| !old.is_empty())
        {
            registration = registration.replace(old, new);
        }
        join["nodeRegistration"] = serde_json::from_str(&registration)?;
        join["discovery"]["bootstrapToken"]["token"] = token.into();
        // A control plane's labels are not a worker's.
        if join.as_object_mut().and_then(|join| join.remove("controlPlane")).is_some() {
            match &mut join["nodeRegistration"]["kubeletExtraArgs"] {
                Value::Object(flags) => drop(flags.remove("node-labels")),
                Value::Array(flags) => flags.retain(|flag| flag["name"] != "node-labels"),
                _ => {}
            }
        }
        Ok(join)
    }
}

/// Starts a container, and joins it to the cluster. Returns the node's name.
pub async fn add(cluster: &KindCluster, template: &WorkerTemplate) -> Result<String, MachineError> {
    let shell = &cluster.shell;

    let added = {
        let mut state = cluster.state();
        state.added += 1;
        state.added
    };
    let number = template.workers + added;
    let image = cluster.state().current.clone();
    let node = format!("{}-{WORKER}{number}", cluster.name);
    // With these labels kind lists the node, saves its logs and deletes it.
    let run = format!(
        "run --detach --tty --pull never --name {node} --hostname {node} --init=false
         --label {CLUSTER_LABEL}={} --label {ROLE_LABEL}={WORKER} {NODE_OPTIONS}",
        cluster.name
    );
    cluster.starting(shell.docker(&run).args(template.options()).arg(image.as_str()).run()).await?;
    upgrade::await_containerd(cluster, &node).await?;
    let write = |path: &str, text| shell.on(&node, "cp /dev/stdin").arg(path).given(text).run();
    if let Some(config) = &template.containerd {
        write(CONTAINERD_CONFIG, config.clone()).await?;
        shell.on(&node, "systemctl restart containerd").run().await?;
    }
    images::supply(cluster, &node, &template.built_in).await?;
    // The token of the cluster's creation lasts only a day.
    let token = shell
        .on(&cluster.leader(), "kubeadm token create --ttl 30m")
        .run()
        .await
        .map_err(upgrade::classify)?;
    write(
        JOIN_CONFIG,
        yaml::to_string(&template.join_for(&inspect(cluster, &node).await?, &token)?),
    )
    .await?;
    let join = shell.on(&node, "kubeadm join --skip-phases=preflight --config").arg(JOIN_CONFIG);
    join.logged().run().await.map_err(upgrade::classify)?;
    Ok(node)
}

/// Deletes a worker's container.
pub async fn remove(cluster: &KindCluster, node: &str) -> Result<()> {
    // The name comes from a Node object, which anyone can create.
    let ours = cluster.containers(Some(WORKER)).await?.iter().any(|worker| worker == node);
    ensure!(ours, "{node} is not one of the containers of {}", cluster.name);
    cluster.shell.docker("rm --force --volumes").arg(node).run().await.map(drop)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn container(name: &str, address: &str) -> Value {
        json!({
            "Config": {"Hostname": name, "Env": ["PATH=/bin", "https_proxy=http://proxy.example"]},
            "HostConfig": {"NetworkMode": "kind", "UsernsMode": "", "Binds": ["/data:/data:ro"],
                "Devices": [{"PathOnHost": "/dev/fuse"}]},
            "NetworkSettings": {"Networks": {"kind": {"IPAddress": address, "GlobalIPv6Address": ""}}},
        })
    }

    #[test]
    fn a_worker_modelled_on_a_control_plane_is_itself_and_a_worker() {
        let join = json!({
            "controlPlane": {"localAPIEndpoint": {}},
            "discovery": {"bootstrapToken": {"apiServerEndpoint": "c-control-plane:6443", "token": "old"}},
            "nodeRegistration": {"kubeletExtraArgs": {
                "node-ip": "10.0.0.2", "provider-id": "kind://docker/c/c-control-plane", "node-labels": "ingress=true",
            }},
        });
        let template = WorkerTemplate {
            container: container("c-control-plane", "10.0.0.2"),
            join,
            containerd: None,
            workers: 0,
            built_in: Vec::new(),
        };
        assert_eq!(
            template.options(),
            [
                "--network=kind",
                "--volume=/data:/data:ro",
                "--device=/dev/fuse",
                "--env=https_proxy=http://proxy.example"
            ]
        );
        let wanted = json!({
            "discovery": {"bootstrapToken": {"apiServerEndpoint": "c-control-plane:6443", "token": "new"}},
            "nodeRegistration": {"kubeletExtraArgs": {"node-ip": "10.0.0.3", "provider-id": "kind://docker/c/c-worker1"}},
        });
        assert_eq!(template.join_for(&container("c-worker1", "10.0.0.3"), "new").unwrap(), wanted);
    }
}
