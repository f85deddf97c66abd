//! Adds and removes workers, which kind itself cannot do.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{CLUSTER_LABEL, Kind, ROLE_LABEL, WORKER, upgrade};
use crate::{driver::kubeadm::MachineError, journal::Fields, model::yaml};

const JOIN_CONFIG: &str = "/kind/kubeadm.conf";
const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";

/// One of the nodes that kind made, for later workers to be like: its mounts, proxies and patches.
pub struct Template {
    container: Value,
    join: Value,
    /// Only where the kind configuration patches it.
    containerd: Option<String>,
    workers: usize,
}

async fn inspect(kind: &Kind, container: &str) -> Result<Value> {
    let json = kind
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

impl Template {
    pub async fn read(kind: &Kind) -> Result<Self> {
        let workers = kind.containers(Some(WORKER)).await?;
        let node = workers.last().cloned().unwrap_or_else(|| kind.leader());
        let read = |path| kind.shell.on(&node, "cat").arg(path).run();
        let documents = yaml::documents(&read(JOIN_CONFIG).await?).map_err(|why| anyhow!(why))?;
        let join = documents.into_iter().find(|document| document["kind"] == "JoinConfiguration");
        let patched = !kind.settings.config.items("containerdConfigPatches").is_empty();
        Ok(Self {
            container: inspect(kind, &node).await?,
            join: join
                .with_context(|| format!("{JOIN_CONFIG} on {node} holds no JoinConfiguration"))?,
            containerd: if patched { Some(read(CONTAINERD_CONFIG).await?) } else { None },
            workers: workers.len(),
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
        (modes
            .into_iter()
            .filter(|(_, mode)| !mode.is_empty())
            .map(|(flag, mode)| format!("--{flag}={mode}")))
        .chain(texts("HostConfig.Binds").map(|bind| format!("--volume={bind}")))
        .chain(texts("Config.Env").filter(inherited).map(|pair| format!("--env={pair}")))
        .chain(
            sysctls.map(|(key, value)| {
                format!("--sysctl={key}={}", value.as_str().unwrap_or_default())
            }),
        )
        .collect()
    }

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

pub async fn add(kind: &Kind) -> Result<String, MachineError> {
    let shell = &kind.shell;
    let template = kind.template.as_ref().context("the cluster has not started")?;
    let (number, image) = {
        let mut state = kind.state();
        state.added += 1;
        (template.workers + state.added, state.current.clone())
    };
    let node = format!("{}-{WORKER}{number}", kind.name);
    // With these labels kind lists the node, saves its logs and deletes it.
    let run = format!(
        "run --detach --tty --pull never --name {node} --hostname {node} --init=false
         --label {CLUSTER_LABEL}={} --label {ROLE_LABEL}={WORKER}
         --privileged --security-opt seccomp=unconfined --security-opt apparmor=unconfined --cgroupns private
         --tmpfs /run --tmpfs /tmp --volume /var",
        kind.name
    );
    kind.starting(shell.docker(&run).args(template.options()).arg(image.as_str()).run()).await?;
    upgrade::await_containerd(kind, &node).await?;
    let write = |path: &str, text| shell.on(&node, "cp /dev/stdin").arg(path).given(text).run();
    if let Some(config) = &template.containerd {
        write(CONTAINERD_CONFIG, config.clone()).await?;
        shell.on(&node, "systemctl restart containerd").run().await?;
    }
    if !kind.settings.images.is_empty() {
        kind.load(&node, "own.tar").await?;
    }
    // The token of the cluster's creation lasts only a day.
    let token = shell
        .on(&kind.leader(), "kubeadm token create --ttl 30m")
        .run()
        .await
        .map_err(upgrade::verdict)?;
    write(JOIN_CONFIG, yaml::to_string(&template.join_for(&inspect(kind, &node).await?, &token)?))
        .await?;
    let join = shell.on(&node, "kubeadm join --skip-phases=preflight --config").arg(JOIN_CONFIG);
    join.logged().run().await.map_err(upgrade::verdict)?;
    Ok(node)
}

pub async fn remove(kind: &Kind, node: &str) -> Result<()> {
    // The name comes from a Node object, which anyone can create.
    let ours = kind.containers(Some(WORKER)).await?.iter().any(|worker| worker == node);
    ensure!(ours, "{node} is not one of the containers of {}", kind.name);
    kind.shell.docker("rm --force --volumes").arg(node).run().await.map(drop)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn container(name: &str, address: &str) -> Value {
        json!({
            "Config": {"Hostname": name, "Env": ["PATH=/bin", "https_proxy=http://proxy.example"]},
            "HostConfig": {"NetworkMode": "kind", "UsernsMode": "", "Binds": ["/data:/data:ro"]},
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
        let template = Template {
            container: container("c-control-plane", "10.0.0.2"),
            join,
            containerd: None,
            workers: 0,
        };
        assert_eq!(
            template.options(),
            ["--network=kind", "--volume=/data:/data:ro", "--env=https_proxy=http://proxy.example"]
        );
        let wanted = json!({
            "discovery": {"bootstrapToken": {"apiServerEndpoint": "c-control-plane:6443", "token": "new"}},
            "nodeRegistration": {"kubeletExtraArgs": {"node-ip": "10.0.0.3", "provider-id": "kind://docker/c/c-worker1"}},
        });
        assert_eq!(template.join_for(&container("c-worker1", "10.0.0.3"), "new").unwrap(), wanted);
    }
}
