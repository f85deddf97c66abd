//! The Deployments and DaemonSets that a release consists of. Kubernetes' own controllers roll them.

use serde_json::{Value, json};

use crate::sandbox::{json_ext::JsonExt, releases::Payload, resources::Res};

/// A Deployment or a DaemonSet, apart from its release.
#[derive(Clone, Copy, Debug)]
pub struct Workload<'a> {
    pub res: Res,
    pub namespace: &'a str,
    pub name: &'a str,
    pub replicas: u32,
    /// Beside the container that is named after the workload.
    pub sidecars: &'a [&'a str],
    pub on_masters: bool,
}

impl<'a> Workload<'a> {
    /// A Deployment with one container.
    pub const fn deployment(namespace: &'a str, name: &'a str, replicas: u32) -> Self {
        Self { res: Res::Deployment, namespace, name, replicas, sidecars: &[], on_masters: false }
    }

    /// A DaemonSet with one container.
    pub const fn daemon_set(namespace: &'a str, name: &'a str) -> Self {
        Self { res: Res::DaemonSet, ..Self::deployment(namespace, name, 0) }
    }

    /// The workload on this release.
    pub fn manifest(&self, payload: &Payload) -> Value {
        let labels = json!({"app": self.name});
        let env = json!([{"name": "RELEASE_VERSION", "value": payload.version}, {"name": "RELEASE_IMAGE", "value": payload.image}]);
        let image = |name| format!("example.invalid/{name}:{}", payload.version);
        let mut containers =
            vec![json!({"name": self.name, "image": image(&self.name), "env": env})];
        containers
            .extend(self.sidecars.iter().map(|name| json!({"name": name, "image": image(name)})));
        let mut pod = json!({"automountServiceAccountToken": false, "containers": containers});
        let mut spec = json!({"selector": {"matchLabels": labels}});
        if self.res == Res::DaemonSet {
            pod["tolerations"] = json!([{"operator": "Exists"}]);
            spec["updateStrategy"] = json!({"rollingUpdate": {"maxUnavailable": "34%"}});
        } else {
            spec["replicas"] = self.replicas.into();
        }
        if self.on_masters {
            pod["tolerations"] =
                json!([{"key": "node-role.kubernetes.io/master", "operator": "Exists"}]);
        }
        spec["template"] = json!({"metadata": {"labels": labels}, "spec": pod});
        json!({"metadata": {"namespace": self.namespace, "name": self.name}, "spec": spec})
    }

    /// A PodDisruptionBudget over the workload's pods.
    pub fn budget(&self, limit: Value) -> Value {
        let mut budget =
            json!({"metadata": {"namespace": self.namespace, "name": self.name}, "spec": limit});
        budget["spec"]["selector"] = json!({"matchLabels": {"app": self.name}});
        budget
    }
}

/// The release that a workload's template, or a pod, belongs to.
pub fn release(object: &Value) -> Option<Payload> {
    let spec = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
    let version = spec.str("/containers/0/env/0/value").parse().ok()?;
    Some(Payload { version, image: spec.str("/containers/0/env/1/value").to_owned() })
}

/// How far a Deployment or a DaemonSet has rolled.
#[derive(Clone, Copy, Debug)]
pub struct Rollout {
    pub desired: i64,
    pub updated: i64,
    pub available: i64,
    current: bool,
}

impl Rollout {
    /// Reads a workload's status.
    pub fn of(workload: &Value) -> Self {
        let seen = workload.int("/status/observedGeneration") >= workload.generation();
        let status = |field: &str| workload["status"][field].as_i64().unwrap_or_default();
        match workload["spec"]["replicas"].as_i64() {
            Some(desired) => {
                let updated = status("updatedReplicas");
                let available = status("availableReplicas");
                Self { desired, updated, available, current: seen && status("replicas") == desired }
            }
            None => {
                let desired = status("desiredNumberScheduled");
                let updated = status("updatedNumberScheduled");
                Self {
                    desired,
                    updated,
                    available: status("numberAvailable"),
                    current: seen && desired > 0,
                }
            }
        }
    }

    /// Whether fewer pods are available than are wanted.
    pub fn short(self) -> bool {
        self.available < self.desired
    }

    /// Whether every pod is new and available.
    pub fn done(self) -> bool {
        self.current && self.updated == self.desired && !self.short()
    }
}
