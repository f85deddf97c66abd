//! Applications, each with a pod spec of its own shape, and their workloads.

use serde_json::{Value, json};

use super::{Maker, add};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Deployment,
    DaemonSet,
    /// A Deployment that each hosted control plane has a copy of.
    ControlPlane,
}

pub struct App {
    pub name: String,
    pub sort: Sort,
    pub labels: Value,
    pub annotations: Value,
    pub spec: Value,
}

fn variable(maker: &mut Maker, index: usize) -> Value {
    let name = format!("{}_{index}", maker.words().replace('-', "_").to_uppercase());
    match maker.random.u8(..6) {
        0 | 1 => json!({"name": name + "_IMAGE", "value": maker.image()}),
        2 => {
            json!({"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}})
        }
        3 => json!({"name": name, "value": maker.random.u16(..).to_string()}),
        _ => json!({"name": name, "value": format!("https://{}.svc:8443", maker.words())}),
    }
}

fn script(maker: &mut Maker) -> String {
    let step = |maker: &mut Maker, _| {
        let file = format!("/run/{}/{}.pem", maker.word(), maker.words());
        format!(
            "until [ -s \"{file}\" ]; do\n  echo \"$(date -Is) no {file} yet\"\n  sleep 5\ndone\n"
        )
        .into()
    };
    let steps = maker.list(2..=16, step);
    steps
        .iter()
        .filter_map(Value::as_str)
        .fold("set -euo pipefail\n".to_owned(), |all, one| all + one)
}

fn container(maker: &mut Maker, name: String, port: usize, volumes: &[Value]) -> Value {
    let mut mounts = vec![
        json!({"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}),
    ];
    for name in volumes.iter().filter_map(|volume| volume["name"].as_str()) {
        if maker.chance(60) {
            mounts
                .push(json!({"name": name, "mountPath": format!("/etc/{}/{name}", maker.word())}));
        }
    }
    let requests = json!({"cpu": format!("{}m", maker.random.u8(1..200)), "memory": format!("{}Mi", maker.random.u16(10..900))});
    let flag = |maker: &mut Maker, _| {
        format!("--{}=/etc/{}/{}.yaml", maker.words(), maker.word(), maker.word()).into()
    };
    let mut container = json!({
        "name": name, "image": maker.image(), "imagePullPolicy": "IfNotPresent", "command": [format!("/usr/bin/{name}")],
        "args": maker.list(1..=6, flag), "resources": {"requests": requests}, "volumeMounts": mounts,
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    if maker.chance(15) {
        container["command"] = json!(["/bin/bash", "-c", script(maker)]);
    }
    if maker.chance(70) {
        let most = maker.pick(&[3, 3, 6, 14]);
        container["env"] = maker.list(1..=most, variable).into();
    }
    if maker.chance(60) {
        container["ports"] =
            json!([{"containerPort": port, "name": format!("https-{port}"), "protocol": "TCP"}]);
    }
    for probe in ["livenessProbe", "readinessProbe"] {
        if maker.chance(35) {
            container[probe] = json!({
                "httpGet": {"path": "/healthz", "port": port, "scheme": "HTTPS"}, "failureThreshold": 3,
                "periodSeconds": maker.random.u8(5..60), "successThreshold": 1, "timeoutSeconds": maker.random.u8(1..10),
            });
        }
    }
    if maker.chance(50) {
        container["securityContext"] = json!({"capabilities": {"drop": ["ALL"]}, "runAsUser": 1_000_000_000 + maker.random.u32(..900) * 10_000});
    }
    container
}

fn volume(maker: &mut Maker, index: usize) -> Value {
    let name = format!("{}-{index}", maker.word());
    match maker.random.u8(..5) {
        0 | 1 => json!({"name": name, "secret": {"secretName": maker.words(), "defaultMode": 420}}),
        2 | 3 => json!({"name": name, "configMap": {"name": maker.words(), "defaultMode": 420}}),
        _ => json!({"name": name, "emptyDir": {}}),
    }
}

fn account_volume() -> Value {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    json!({"name": "kube-api-access", "projected": {"defaultMode": 420, "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]}})
}

fn spec(maker: &mut Maker, name: &str) -> Value {
    // In OpenShift, two pods in three have one container, and a few have many.
    let count = match maker.random.u8(..100) {
        0..66 => 1,
        66..86 => 2,
        86..92 => 3,
        92..98 => maker.random.usize(4..=5),
        _ => maker.random.usize(7..=11),
    };
    let mut volumes = maker.list(1..=3 + count, volume);
    let containers = maker.list(count..=count, |maker, index| {
        let name = format!("{}-{index}", maker.word());
        container(maker, name, 8443 + index, &volumes)
    });
    let first = maker.chance(15).then(|| container(maker, "setup".into(), 8080, &volumes));
    volumes.push(account_volume());
    let tolerations = ["not-ready", "unreachable"].map(|taint| json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
    let mut spec = json!({
        "containers": containers, "volumes": volumes, "tolerations": tolerations, "dnsPolicy": "ClusterFirst", "enableServiceLinks": true,
        "nodeSelector": {"kubernetes.io/os": "linux"}, "preemptionPolicy": "PreemptLowerPriority", "priority": 0, "restartPolicy": "Always",
        "schedulerName": "default-scheduler", "securityContext": {}, "serviceAccount": name, "serviceAccountName": name,
        "terminationGracePeriodSeconds": maker.pick(&[30, 30, 70, 135]),
    });
    if let Some(Value::Object(mut first)) = first {
        first.retain(|field, _| !field.ends_with("Probe"));
        spec["initContainers"] = json!([first]);
    }
    if maker.chance(50) {
        spec["priorityClassName"] = "system-cluster-critical".into();
        spec["priority"] = 2_000_000_000.into();
    }
    if maker.chance(30) {
        let apart = json!({"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": "kubernetes.io/hostname"});
        spec["affinity"] = json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]}});
    }
    spec
}

impl App {
    pub fn new(maker: &mut Maker, sort: Sort, index: usize) -> Self {
        let name = format!("{}-{index}", maker.words());
        let mut labels = json!({"app": name});
        let mut annotations = json!({"openshift.io/scc": "restricted-v2"});
        for _ in 0..maker.random.u8(..4) {
            labels[format!("example.com/{}", maker.word())] = maker.words().into();
        }
        for _ in 0..maker.random.u8(..3) {
            annotations[format!("example.com/{}-hash", maker.words())] = maker.hex(32).into();
        }
        Self { spec: spec(maker, &name), name, sort, labels, annotations }
    }

    /// Its Deployment or DaemonSet, with every pod available.
    pub fn workload(&self, maker: &mut Maker, namespace: &str, pods: usize) -> Value {
        let generation = maker.random.u8(1..9);
        let mut workload = json!({
            "apiVersion": "apps/v1",
            "metadata": {"name": self.name, "namespace": namespace, "uid": maker.uid(), "generation": generation, "creationTimestamp": maker.long_ago(), "labels": self.labels},
            "spec": {"revisionHistoryLimit": 10, "selector": {"matchLabels": {"app": self.name}}, "template": {"metadata": {"labels": self.labels, "annotations": self.annotations}, "spec": self.spec}},
        });
        let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}});
        if self.sort == Sort::DaemonSet {
            workload["kind"] = "DaemonSet".into();
            workload["spec"]["updateStrategy"] = strategy;
            workload["status"] = json!({
                "currentNumberScheduled": pods, "desiredNumberScheduled": pods, "numberAvailable": pods,
                "numberMisscheduled": 0, "numberReady": pods, "updatedNumberScheduled": pods,
            });
        } else {
            let conditions = maker.conditions(&[
                (
                    "Available",
                    "True",
                    "MinimumReplicasAvailable",
                    "Deployment has minimum availability.",
                ),
                (
                    "Progressing",
                    "True",
                    "NewReplicaSetAvailable",
                    &format!("ReplicaSet \"{}\" has successfully progressed.", self.name),
                ),
            ]);
            workload["kind"] = "Deployment".into();
            workload["spec"]["strategy"] = strategy;
            workload["spec"]["replicas"] = pods.into();
            workload["status"] = json!({"availableReplicas": pods, "readyReplicas": pods, "replicas": pods, "updatedReplicas": pods, "conditions": conditions});
        }
        workload["status"]["observedGeneration"] = generation.into();
        workload
    }
}

/// Changes how many of a workload's pods are ready.
pub fn count_ready(workload: &mut Value, more: i64) {
    for field in ["availableReplicas", "readyReplicas", "numberAvailable", "numberReady"] {
        if let Some(count) = workload["status"].get_mut(field) {
            add(count, more);
        }
    }
}
