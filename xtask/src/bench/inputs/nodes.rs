//! Nodes, each with its own addresses and its own choice of images.

use serde_json::{Value, json};

use super::{Condition, MCO, Maker, Verb, conditions_of};

pub const READY: Condition = ("Ready", "True", "KubeletReady", "kubelet is posting ready status");
pub const SILENT: Condition =
    ("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.");
pub const FULL: Condition =
    ("DiskPressure", "True", "KubeletHasDiskPressure", "kubelet has disk pressure");

/// The images that a cluster's nodes may have pulled.
pub fn images(maker: &mut Maker) -> Vec<Value> {
    maker.list(150..=150, |maker, _| json!({"names": [maker.image()], "sizeBytes": maker.random.u32(200_000_000..1_400_000_000)}))
}

pub fn node(maker: &mut Maker, index: usize, role: &str, config: &str, images: &[Value]) -> Value {
    let ip = format!("10.0.{}.{}", index / 4 % 256, index % 4 * 60 + maker.random.usize(4..60));
    let name = format!("ip-{}.east-{}.compute.internal", ip.replace('.', "-"), 1 + index / 1024);
    let zone = format!("east-1{}", maker.pick(&['a', 'b', 'c']));
    let (size, cores) = maker.pick(&[("m6i.xlarge", 4), ("m6i.2xlarge", 8), ("r6i.4xlarge", 16)]);
    let instance = format!("i-{}", maker.hex(17));
    let memory = cores * 4_020_000 + maker.random.u32(..9_000);
    let resources = |cpu: String, memory: u32| json!({"cpu": cpu, "ephemeral-storage": "125238252Ki", "hugepages-1Gi": "0", "hugepages-2Mi": "0", "memory": format!("{memory}Ki"), "pods": "250"});
    let conditions = maker.conditions(&[
        (
            "MemoryPressure",
            "False",
            "KubeletHasSufficientMemory",
            "kubelet has sufficient memory available",
        ),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
        READY,
    ]);
    // A kubelet reports 50 at most.
    let count = maker.random.usize(18..=50);
    let mut node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {
            "name": name, "uid": maker.uid(), "creationTimestamp": maker.ago(1_300_000 + index as i64),
            "labels": {
                "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/instance-type": size, "beta.kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", format!("node-role.kubernetes.io/{role}"): "",
                "node.kubernetes.io/instance-type": size, "node.openshift.io/os_id": "rhcos", "topology.kubernetes.io/region": "east-1", "topology.kubernetes.io/zone": zone,
            },
            "annotations": {
                "csi.volume.kubernetes.io/nodeid": json!({"ebs.csi.aws.com": instance}).to_string(), "k8s.ovn.org/node-chassis-id": maker.uid(),
                "k8s.ovn.org/host-cidrs": format!("[\"{ip}/19\"]"), "volumes.kubernetes.io/controller-managed-attach-detach": "true",
                format!("{MCO}/controlPlaneTopology"): "HighlyAvailable", format!("{MCO}/currentConfig"): config, format!("{MCO}/desiredConfig"): config,
                format!("{MCO}/desiredDrain"): format!("uncordon-{config}"), format!("{MCO}/lastAppliedDrain"): format!("uncordon-{config}"),
                format!("{MCO}/reason"): "", format!("{MCO}/state"): "Done",
            },
        },
        "spec": {"providerID": format!("aws:///{zone}/{instance}")},
        "status": {
            "addresses": [{"type": "InternalIP", "address": ip}, {"type": "InternalDNS", "address": name}, {"type": "Hostname", "address": name}],
            "allocatable": resources(format!("{}m", cores * 1000 - 500), memory - 1_150_976), "capacity": resources(cores.to_string(), memory),
            "conditions": conditions, "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}}, "images": maker.random.choose_multiple(images, count),
            "nodeInfo": {
                "architecture": "amd64", "bootID": maker.uid(), "containerRuntimeVersion": "cri-o://1.32.6-2.rhaos4.19.el9", "kernelVersion": "5.14.0-570.27.1.el9_6.x86_64",
                "kubeProxyVersion": "", "kubeletVersion": "v1.32.6", "machineID": maker.hex(32), "operatingSystem": "linux",
                "osImage": "Red Hat Enterprise Linux CoreOS 9.6.20250715-0 (Plow)", "systemUUID": maker.uid(),
            },
        },
    });
    let seconds = maker.random.i64(10..300);
    stamp(&mut node, &maker.ago(seconds));
    node
}

fn stamp(node: &mut Value, time: &str) {
    conditions_of(node).for_each(|condition| condition["lastHeartbeatTime"] = time.into());
}

/// Records the status that a kubelet sends when nothing has changed.
pub fn report(maker: &mut Maker, node: &mut Value) {
    stamp(node, &maker.now());
    maker.record(Verb::Status, node);
}

pub fn cordon(maker: &mut Maker, node: &mut Value, cordoned: bool) {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": maker.now()});
    let provider = node["spec"]["providerID"].take();
    node["spec"] = match cordoned {
        true => json!({"providerID": provider, "unschedulable": true, "taints": [taint]}),
        false => json!({"providerID": provider}),
    };
    maker.record(Verb::Edit, node);
}

/// Records a change to the annotations of the machine config daemon.
pub fn annotate(maker: &mut Maker, node: &mut Value, notes: &[(&str, &str)]) {
    for (key, value) in notes {
        node["metadata"]["annotations"][format!("{MCO}/{key}")] = (*value).into();
    }
    maker.record(Verb::Edit, node);
}

pub fn config_of(node: &Value) -> &str {
    node["metadata"]["annotations"][format!("{MCO}/currentConfig")].as_str().unwrap_or_default()
}
