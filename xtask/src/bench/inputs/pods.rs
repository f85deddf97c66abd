//! Pods, at each stage of their lives.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    Maker, Verb,
    apps::{App, Sort},
    name_of,
    template::Template,
};
use crate::items;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Pending,
    Creating,
    Started,
    Ready,
    Crashing,
    Stopping,
    Stopped,
}

/// What follows the creation of a pod.
pub const START: [(Verb, Stage); 4] = [
    (Verb::Create, Stage::Pending),
    (Verb::Status, Stage::Creating),
    (Verb::Status, Stage::Started),
    (Verb::Status, Stage::Ready),
];
pub const STOP: [(Verb, Stage); 3] = [
    (Verb::Terminate, Stage::Stopping),
    (Verb::Status, Stage::Stopped),
    (Verb::Remove, Stage::Stopped),
];

/// The copy of an application in one namespace, which its pods belong to.
#[derive(Clone)]
pub struct Owner {
    pub app: usize,
    pub namespace: String,
    pub hash: String,
    uid: String,
}

impl Owner {
    pub fn new(maker: &mut Maker, app: usize, namespace: String) -> Self {
        Self { app, namespace, hash: maker.suffix(10), uid: maker.uid() }
    }
}

pub struct Pod {
    pub owner: Owner,
    pub name: String,
    pub uid: String,
    pub node: String,
    pub ip: String,
    pub restarts: u8,
    host_ip: String,
    /// Each container's ID is a different part of this.
    ids: String,
    born: String,
    /// When it last became ready, or stopped being so.
    changed: String,
}

fn container_status(container: &Value, index: usize, stage: Stage, restarts: u8) -> Value {
    let id = format!("cri-o://~{index}~");
    let ended = |code: u8| json!({"terminated": {"containerID": id, "exitCode": code, "reason": if code == 0 { "Completed" } else { "Error" }, "startedAt": "~born~", "finishedAt": "~changed~"}});
    let state = match stage {
        Stage::Pending | Stage::Creating => json!({"waiting": {"reason": "ContainerCreating"}}),
        Stage::Started | Stage::Ready | Stage::Stopping => {
            json!({"running": {"startedAt": "~born~"}})
        }
        Stage::Crashing => {
            json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 2m40s restarting failed container in pod=~name~_~namespace~(~uid~)"}})
        }
        Stage::Stopped => ended(0),
    };
    let mut status = json!({
        "name": container["name"], "image": container["image"], "imageID": "", "restartCount": restarts,
        "ready": matches!(stage, Stage::Ready | Stage::Stopping), "started": state.get("running").is_some(), "state": state,
        "lastState": if restarts == 0 { json!({}) } else { ended(u8::from(stage == Stage::Crashing)) },
    });
    if stage != Stage::Creating {
        status["containerID"] = id.into();
        status["imageID"] = container["image"].clone();
    }
    status
}

fn status(spec: &Value, stage: Stage, restarts: u8) -> Value {
    let met = |kind, at| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": at});
    let mut conditions = vec![met("PodScheduled", "~born~")];
    if stage == Stage::Pending {
        return json!({"phase": "Pending", "qosClass": "Burstable", "conditions": conditions});
    }
    conditions.extend(["PodReadyToStartContainers", "Initialized"].map(|kind| met(kind, "~born~")));
    let names: Vec<_> = items(&spec["containers"]).filter_map(|one| one["name"].as_str()).collect();
    for kind in ["Ready", "ContainersReady"] {
        let mut condition = met(kind, "~changed~");
        if !matches!(stage, Stage::Ready | Stage::Stopping) {
            condition["status"] = "False".into();
            condition["reason"] = "ContainersNotReady".into();
            condition["message"] =
                format!("containers with unready status: [{}]", names.join(" ")).into();
        }
        conditions.push(condition);
    }
    let containers = items(&spec["containers"]).enumerate();
    let containers: Vec<_> =
        containers.map(|(index, one)| container_status(one, index + 1, stage, restarts)).collect();
    let phase = match stage {
        Stage::Creating => "Pending",
        Stage::Stopped => "Succeeded",
        _ => "Running",
    };
    let mut status = json!({
        "phase": phase, "qosClass": "Burstable", "conditions": conditions, "containerStatuses": containers,
        "hostIP": "~host~", "hostIPs": [{"ip": "~host~"}], "startTime": "~born~",
    });
    if stage != Stage::Creating {
        status["podIP"] = "~ip~".into();
        status["podIPs"] = json!([{"ip": "~ip~"}]);
    }
    if let Some(first) = spec["initContainers"].get(0) {
        let stage = if stage == Stage::Creating { stage } else { Stage::Stopped };
        let mut first = container_status(first, 0, stage, 0);
        first["ready"] = (stage == Stage::Stopped).into();
        status["initContainerStatuses"] = json!([first]);
    }
    status
}

fn template(app: &App, stage: Stage, restarts: u8) -> Template {
    let (kind, owner, hash) = match app.sort {
        Sort::DaemonSet => ("DaemonSet", app.name.clone(), "controller-revision-hash"),
        _ => ("ReplicaSet", format!("{}-~hash~", app.name), "pod-template-hash"),
    };
    let mut metadata = json!({
        "name": "~name~", "generateName": format!("{owner}-"), "namespace": "~namespace~", "uid": "~uid~", "resourceVersion": "~revision~",
        "creationTimestamp": "~born~", "labels": app.labels, "annotations": app.annotations,
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": "~owner~", "controller": true, "blockOwnerDeletion": true}],
    });
    metadata["labels"][hash] = "~hash~".into();
    if app.sort == Sort::ControlPlane {
        metadata["labels"]["hypershift.openshift.io/hosted-control-plane"] = "~namespace~".into();
        metadata["labels"]["hypershift.openshift.io/control-plane-component"] = json!(app.name);
    }
    let network = json!([{"name": "ovn-kubernetes", "interface": "eth0", "ips": ["~ip~"], "default": true, "dns": {}}]);
    let routes = json!({"default": {"ip_addresses": ["~ip~/23"], "gateway_ips": ["10.128.0.1"], "routes": [{"dest": "172.30.0.0/16", "nextHop": "10.128.0.1"}], "role": "primary"}});
    metadata["annotations"]["k8s.v1.cni.cncf.io/network-status"] = format!("{network:#}").into();
    metadata["annotations"]["k8s.ovn.org/pod-networks"] = routes.to_string().into();
    if matches!(stage, Stage::Stopping | Stage::Stopped) {
        metadata["deletionTimestamp"] = "~changed~".into();
        metadata["deletionGracePeriodSeconds"] = app.spec["terminationGracePeriodSeconds"].clone();
    }
    let mut spec = app.spec.clone();
    spec["nodeName"] = "~node~".into();
    let status = status(&spec, stage, restarts);
    Template::new(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}),
    )
}

/// A cluster's applications, and the text of their pods.
pub struct Pods {
    pub apps: Vec<App>,
    templates: HashMap<(usize, Stage, u8), Template>,
}

impl Pods {
    pub fn new(apps: Vec<App>) -> Self {
        Self { apps, templates: HashMap::new() }
    }

    /// One that is yet to be created.
    pub fn fresh(&self, maker: &mut Maker, owner: Owner, node: &Value) -> Pod {
        let app = &self.apps[owner.app];
        let name = match app.sort {
            Sort::DaemonSet => format!("{}-{}", app.name, maker.suffix(7)),
            _ => format!("{}-{}-{}", app.name, owner.hash, maker.suffix(5)),
        };
        let [a, b, c] = [128..132, 0..255, 2..255].map(|range| maker.random.u8(range));
        Pod {
            owner,
            name,
            uid: maker.uid(),
            node: name_of(node).to_owned(),
            ip: format!("10.{a}.{b}.{c}"),
            restarts: 0,
            host_ip: node["status"]["addresses"][0]["address"].as_str().unwrap_or_default().into(),
            ids: maker.hex(256),
            born: maker.now(),
            changed: maker.now(),
        }
    }

    /// Records one that has been running for long.
    pub fn running(&mut self, maker: &mut Maker, owner: Owner, node: &Value) -> Pod {
        let mut pod = self.fresh(maker, owner, node);
        pod.born = maker.long_ago();
        pod.changed = pod.born.clone();
        pod.restarts = maker.pick(&[0, 0, 0, 0, 0, 0, 0, 0, 1, 2]);
        self.record_as_is(maker, &pod, (Verb::Create, Stage::Ready));
        pod
    }

    pub fn record(&mut self, maker: &mut Maker, pod: &mut Pod, step: (Verb, Stage)) {
        if matches!(step.1, Stage::Ready | Stage::Stopping) {
            pod.changed = maker.now();
        }
        self.record_as_is(maker, pod, step);
    }

    fn record_as_is(&mut self, maker: &mut Maker, pod: &Pod, (verb, stage): (Verb, Stage)) {
        let app = pod.owner.app;
        let template = self
            .templates
            .entry((app, stage, pod.restarts))
            .or_insert_with(|| template(&self.apps[app], stage, pod.restarts));
        let revision = maker.next_revision();
        let text = template.fill(|hole| match hole {
            "born" => &pod.born,
            "changed" => &pod.changed,
            "name" => &pod.name,
            "namespace" => &pod.owner.namespace,
            "hash" => &pod.owner.hash,
            "owner" => &pod.owner.uid,
            "uid" => &pod.uid,
            "revision" => &revision,
            "node" => &pod.node,
            "host" => &pod.host_ip,
            "ip" => &pod.ip,
            container => {
                let index: usize = container.parse().expect("any other hole is a container's");
                &pod.ids[16 * index..][..64]
            }
        });
        maker.record_text(verb, text);
    }
}
