//! The core/v1 Events that kubelets and controllers write, repeat and let expire.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::{
    Maker, Verb, add,
    apps::App,
    name_of,
    pods::{Pod, Stage},
};
use crate::items;

/// As OpenShift sets it.
const LIFETIME_MILLIS: i64 = 3 * 3600 * 1000;

/// Its type, source, reason and message.
type Said<'a> = (&'a str, &'a str, &'a str, &'a str);

/// Those that have yet to expire, the oldest first, each with the time of its last write.
#[derive(Default)]
pub struct Events(VecDeque<(i64, Value)>);

impl Events {
    fn record(&mut self, maker: &mut Maker, about: &Value, host: &str, said: Said) {
        let (kind, source, reason, message) = said;
        let nanos = maker.millis * 1_000_000 + maker.random.i64(0..1_000_000);
        let name = format!("{}.{nanos:x}", about["name"].as_str().unwrap_or_default());
        let namespace = about["namespace"].as_str().unwrap_or("default");
        let now = maker.now();
        let mut event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "namespace": namespace, "uid": maker.uid(), "creationTimestamp": now},
            "involvedObject": about, "type": kind, "reason": reason, "message": message, "count": 1, "eventTime": null, "firstTimestamp": now,
            "lastTimestamp": now, "source": {"component": source, "host": host}, "reportingComponent": source, "reportingInstance": host,
        });
        maker.record(Verb::Create, &mut event);
        let repeats = if kind == "Warning" { maker.random.u8(..4) } else { 0 };
        for _ in 0..repeats {
            add(&mut event["count"], 1);
            event["lastTimestamp"] = maker.now().into();
            maker.record(Verb::Edit, &mut event);
        }
        self.0.push_back((maker.millis, event));
    }

    pub fn expire(&mut self, maker: &mut Maker) {
        let oldest = maker.millis - LIFETIME_MILLIS;
        while let Some((_, mut event)) = self.0.pop_front_if(|(written, _)| *written < oldest) {
            maker.record(Verb::Remove, &mut event);
        }
    }

    pub fn of_node(&mut self, maker: &mut Maker, node: &Value, kind: &str, reason: &str) {
        let name = name_of(node);
        let about = json!({"kind": "Node", "name": name, "uid": node["metadata"]["uid"]});
        let message = format!("Node {name} status is now: {reason}");
        self.record(maker, &about, name, (kind, "kubelet", reason, &message));
    }

    /// Records what is said as a pod reaches a stage.
    pub fn of_pod(&mut self, maker: &mut Maker, pod: &Pod, app: &App, stage: Stage) {
        let Pod { name, node, ip, .. } = pod;
        let namespace = &pod.owner.namespace;
        let about = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "namespace": namespace, "uid": pod.uid, "resourceVersion": maker.revision.to_string()});
        let containers = items(&app.spec["containers"]).map(|container| {
            let name = container["name"].as_str().unwrap_or_default();
            let mut about = about.clone();
            about["fieldPath"] = format!("spec.containers{{{name}}}").into();
            (about, name, &container["image"])
        });
        let mut say = |maker: &mut Maker, about: &Value, said: Said| {
            self.record(maker, about, node, said);
        };
        match stage {
            Stage::Pending => {
                if maker.chance(10) {
                    let message = format!(
                        "no nodes are available: 1 node(s) were unschedulable, {} Insufficient cpu. preemption: No preemption victims found for incoming pod.",
                        maker.random.u8(2..120)
                    );
                    say(
                        maker,
                        &about,
                        ("Warning", "default-scheduler", "FailedScheduling", &message),
                    );
                }
                let message = format!("Successfully assigned {namespace}/{name} to {node}");
                say(maker, &about, ("Normal", "default-scheduler", "Scheduled", &message));
            }
            Stage::Creating => {
                if maker.chance(10) {
                    let message = format!(
                        "MountVolume.SetUp failed for volume {} : failed to sync secret cache: timed out waiting for the condition",
                        app.spec["volumes"][0]["name"]
                    );
                    say(maker, &about, ("Warning", "kubelet", "FailedMount", &message));
                }
                let message = format!("Add eth0 [{ip}/23] from ovn-kubernetes");
                say(maker, &about, ("Normal", "multus", "AddedInterface", &message));
                for (about, name, image) in containers {
                    for (reason, message) in [
                        ("Pulled", format!("Container image {image} already present on machine")),
                        ("Created", format!("Created container: {name}")),
                        ("Started", format!("Started container {name}")),
                    ] {
                        say(maker, &about, ("Normal", "kubelet", reason, &message));
                    }
                }
            }
            Stage::Started | Stage::Stopped if maker.chance(20) => {
                let message = format!(
                    "Readiness probe failed: Get \"https://{ip}:8443/healthz\": dial tcp {ip}:8443: connect: connection refused"
                );
                say(maker, &about, ("Warning", "kubelet", "Unhealthy", &message));
            }
            Stage::Stopping => {
                for (about, name, _) in containers {
                    let message = format!("Stopping container {name}");
                    say(maker, &about, ("Normal", "kubelet", "Killing", &message));
                }
            }
            _ => {}
        }
    }
}
