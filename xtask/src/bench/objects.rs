//! Made-up objects with the shapes and sizes of an OpenShift cluster's. They are built as text,
//! since a stream of them runs to gigabytes.

use std::sync::LazyLock;

use serde_json::{Value, json};

const MCO: &str = "machineconfiguration.openshift.io";
const START: i64 = 1_750_000_000;

pub fn time(millis: i64) -> String {
    let time = chrono::DateTime::from_timestamp_millis(START * 1000 + millis).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

fn image(index: usize) -> String {
    format!(
        "registry.example.com/ocp/release-content@sha256:{:064x}",
        (index as u128 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835)
    )
}

fn list(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

fn condition(kind: &str, status: bool, message: &str) -> String {
    let status = if status { "True" } else { "False" };
    format!(
        r#"{{"type":"{kind}","status":"{status}","reason":"AsExpected","message":"{message}","lastTransitionTime":"2025-06-15T15:00:00Z"}}"#
    )
}

/// Without its closing brace. An object that is yet to be created has no revision.
pub struct Metadata<'a> {
    pub name: &'a str,
    pub life: u64,
    pub revision: Option<u64>,
}

impl Metadata<'_> {
    fn text(&self) -> String {
        let Self { name, life, revision } = self;
        let stored = revision.map(|revision| format!(r#","uid":"{name}-{life:012x}","resourceVersion":"{revision}","creationTimestamp":"2025-06-01T00:00:00Z""#));
        format!(r#""metadata":{{"name":"{name}"{}"#, stored.unwrap_or_default())
    }
}

/// How far a node is through its update to `config`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Asked,
    Cordoned,
    Rebooting,
    Booted,
    #[default]
    Done,
}

pub fn node_conditions(ready: bool, full: bool, beat: &str) -> String {
    let each = [
        ("MemoryPressure", false),
        ("DiskPressure", full),
        ("PIDPressure", false),
        ("Ready", ready),
    ]
    .map(|(kind, status)| {
        condition(kind, status, "kubelet is posting its status")
            .replace('}', &format!(r#","lastHeartbeatTime":"{beat}"}}"#))
    });
    format!(r#""conditions":[{}]"#, each.join(","))
}

pub fn node(
    metadata: &Metadata,
    role: &str,
    (config, stage): (u64, Stage),
    conditions: &str,
) -> String {
    static FIXED: LazyLock<String> = LazyLock::new(|| {
        let resources = json!({"cpu": "16", "ephemeral-storage": "125238252Ki", "hugepages-1Gi": "0", "hugepages-2Mi": "0", "memory": "64786400Ki", "pods": "250"});
        let system = json!({
            "architecture": "amd64", "bootID": "6b3f1c52-90aa-4f0e-8a11-2c7d5e0b9f44", "containerRuntimeVersion": "cri-o://1.32.2", "kernelVersion": "5.14.0-570.el9.x86_64",
            "kubeletVersion": "v1.32.3", "machineID": "0f6e2b1a7c9d4e58a3b6c1d2e7f80941", "operatingSystem": "linux", "osImage": "Red Hat Enterprise Linux CoreOS 9.6",
        });
        let images =
            list(30, |index| json!({"names": [image(index)], "sizeBytes": 400_000_000 + index}));
        let addresses = json!([{"type": "InternalIP", "address": "10.0.1.7"}, {"type": "Hostname", "address": "node.example.com"}]);
        format!(
            r#""addresses":{addresses},"allocatable":{resources},"capacity":{resources},"images":{images},"nodeInfo":{system}"#
        )
    });
    let name = metadata.name;
    let metadata = metadata.text();
    let current = config - u64::from(stage < Stage::Booted);
    let cordoned = (Stage::Cordoned..Stage::Done).contains(&stage);
    let drain = format!("{}-rendered-{config}", if cordoned { "drain" } else { "uncordon" });
    let state = if stage == Stage::Done { "Done" } else { "Working" };
    format!(
        r#"{{"apiVersion":"v1","kind":"Node",{metadata},"labels":{{"kubernetes.io/arch":"amd64","kubernetes.io/hostname":"{name}","kubernetes.io/os":"linux","node-role.kubernetes.io/{role}":"","node.kubernetes.io/instance-type":"large","node.openshift.io/os_id":"rhcos","topology.kubernetes.io/region":"east","topology.kubernetes.io/zone":"east-1"}},"annotations":{{"{MCO}/currentConfig":"rendered-{current}","{MCO}/desiredConfig":"rendered-{config}","{MCO}/desiredDrain":"{drain}","{MCO}/lastAppliedDrain":"{drain}","{MCO}/state":"{state}","{MCO}/reason":"","volumes.kubernetes.io/controller-managed-attach-detach":"true"}}}},"spec":{{"unschedulable":{cordoned}}},"status":{{{conditions},{}}}}}"#,
        *FIXED
    )
}

static POD_SPEC: LazyLock<String> = LazyLock::new(|| {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8443, "scheme": "HTTPS"}, "failureThreshold": 3, "periodSeconds": 10, "timeoutSeconds": 1});
    let container = |index| {
        json!({
            "name": format!("part-{index}"), "image": image(index), "imagePullPolicy": "IfNotPresent",
            "args": list(4, |flag| format!("--option-{flag}=/var/run/configmaps/config/value-{flag}.yaml").into()),
            "env": list(4, |name| json!({"name": format!("OPERAND_IMAGE_{name}"), "value": format!("operand-{name}:4.19.5")})),
            "ports": [{"containerPort": 8443, "name": "metrics", "protocol": "TCP"}], "readinessProbe": probe,
            "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}}, "securityContext": {"capabilities": {"drop": ["ALL"]}, "runAsUser": 1_000_420_000},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": list(3, |name| json!({"name": format!("volume-{name}"), "mountPath": format!("/var/run/volumes/volume-{name}"), "readOnly": true})),
        })
    };
    json!({
        "containers": list(2, container), "dnsPolicy": "ClusterFirst", "nodeName": "node-5", "priorityClassName": "system-cluster-critical",
        "restartPolicy": "Always", "schedulerName": "default-scheduler", "serviceAccountName": "operand", "terminationGracePeriodSeconds": 30,
        "tolerations": list(3, |key| json!({"key": format!("node.kubernetes.io/taint-{key}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300})),
        "volumes": list(3, |name| json!({"name": format!("volume-{name}"), "configMap": {"name": format!("config-{name}"), "defaultMode": 420}})),
    })
    .to_string()
});

pub fn pod(metadata: &Metadata, ready: bool) -> String {
    static IMAGE: LazyLock<String> = LazyLock::new(|| image(0));
    let restarts = metadata.life % 2;
    let image = &*IMAGE;
    let containers = [0, 1].map(|index| format!(r#"{{"name":"part-{index}","containerID":"cri-o://{:064x}","image":"{image}","imageID":"{image}","ready":{ready},"restartCount":{restarts},"started":true,"lastState":{{}},"state":{{"running":{{"startedAt":"2025-06-15T15:00:00Z"}}}}}}"#, metadata.life));
    let conditions = [
        ("Initialized", true),
        ("Ready", ready),
        ("ContainersReady", ready),
        ("PodScheduled", true),
    ]
    .map(|(kind, status)| condition(kind, status, ""));
    format!(
        r#"{{"apiVersion":"v1","kind":"Pod",{},"namespace":"openshift-operand","labels":{{"app":"operand","pod-template-hash":"6d9c7b5f48"}},"annotations":{{"k8s.v1.cni.cncf.io/network-status":"[{{\"name\":\"ovn-kubernetes\",\"interface\":\"eth0\",\"ips\":[\"10.128.2.14\"],\"default\":true,\"dns\":{{}}}}]","openshift.io/scc":"restricted-v2"}},"ownerReferences":[{{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"operand-6d9c7b5f48","uid":"3c1d9e7a-52b4-4c86-9f20-7a8b1e6d4c35","controller":true}}]}},"spec":{},"status":{{"conditions":[{}],"containerStatuses":[{}],"hostIP":"10.0.1.7","phase":"Running","podIP":"10.128.2.14","qosClass":"Burstable","startTime":"2025-06-15T15:00:00Z"}}}}"#,
        metadata.text(),
        *POD_SPEC,
        conditions.join(","),
        containers.join(",")
    )
}

/// A Deployment or a DaemonSet, of which `updated` pods are new.
pub fn workload(kind: &str, metadata: &Metadata, updated: u64) -> String {
    let generation = 1 + u64::from(updated > 0);
    let counts = match kind {
        "DaemonSet" => format!(
            r#""desiredNumberScheduled":{updated},"numberAvailable":{updated},"updatedNumberScheduled":{updated}"#
        ),
        _ => format!(r#""replicas":3,"availableReplicas":3,"updatedReplicas":{}"#, updated % 4),
    };
    format!(
        r#"{{"apiVersion":"apps/v1","kind":"{kind}",{},"namespace":"openshift-operand","generation":{generation}}},"spec":{{"selector":{{"matchLabels":{{"app":"operand"}}}},"template":{{"metadata":{{"labels":{{"app":"operand"}}}},"spec":{}}}}},"status":{{"observedGeneration":{generation},{counts}}}}}"#,
        metadata.text(),
        *POD_SPEC
    )
}

pub fn operator(metadata: &Metadata, progressing: bool, turn: u64) -> String {
    static RELATED: LazyLock<Value> = LazyLock::new(|| {
        list(
            10,
            |index| json!({"group": "apps", "resource": "deployments", "namespace": "openshift-operand", "name": format!("operand-{index}")}),
        )
    });
    let conditions = [
        ("Available", true),
        ("Progressing", progressing),
        ("Degraded", false),
        ("Upgradeable", true),
    ];
    let conditions = conditions.map(|(kind, status)| {
        condition(kind, status, &format!("3 nodes are at revision {turn}; all else is as expected"))
    });
    format!(
        r#"{{"apiVersion":"config.openshift.io/v1","kind":"ClusterOperator",{}}},"spec":{{}},"status":{{"conditions":[{}],"relatedObjects":{},"versions":[{{"name":"operator","version":"4.18.0"}}]}}}}"#,
        metadata.text(),
        conditions.join(","),
        *RELATED
    )
}

pub fn pool(metadata: &Metadata, config: u64, [updated, machines]: [usize; 2]) -> String {
    let role = metadata.name;
    let done = updated == machines;
    let conditions = [("Updated", done), ("Updating", !done), ("Degraded", false)]
        .map(|(kind, status)| condition(kind, status, ""));
    format!(
        r#"{{"apiVersion":"{MCO}/v1","kind":"MachineConfigPool",{}}},"spec":{{"configuration":{{"name":"rendered-{config}"}},"nodeSelector":{{"matchLabels":{{"node-role.kubernetes.io/{role}":""}}}}}},"status":{{"conditions":[{}],"configuration":{{"name":"rendered-{}"}},"observedGeneration":{config},"machineCount":{machines},"updatedMachineCount":{updated},"degradedMachineCount":0}}}}"#,
        metadata.text(),
        conditions.join(","),
        config - u64::from(!done)
    )
}

/// In the middle of an update.
pub fn version(metadata: &Metadata, done: u64) -> String {
    let history = json!([
        {"state": "Partial", "version": "4.19.5", "image": image(1), "startedTime": time(0)},
        {"state": "Completed", "version": "4.18.0", "image": image(0), "startedTime": "2025-06-01T00:00:00Z", "completionTime": "2025-06-01T01:00:00Z"},
    ]);
    let conditions =
        [("Available", true), ("Failing", false), ("Progressing", true)].map(|(kind, status)| {
            condition(kind, status, &format!("Working towards 4.19.5: {done} done"))
        });
    format!(
        r#"{{"apiVersion":"config.openshift.io/v1","kind":"ClusterVersion",{},"generation":2}},"spec":{{"clusterID":"bench"}},"status":{{"conditions":[{}],"desired":{{"image":"{}"}},"history":{history},"observedGeneration":2}}}}"#,
        metadata.text(),
        conditions.join(","),
        image(1)
    )
}

pub fn node_pool_status(replicas: u64) -> Value {
    let kinds = [
        "AutoscalingEnabled",
        "UpdateManagementEnabled",
        "ValidReleaseImage",
        "ValidMachineConfig",
        "ReconciliationActive",
        "AllMachinesReady",
        "AllNodesHealthy",
        "Ready",
    ];
    let conditions = kinds.map(|kind| {
        serde_json::from_str::<Value>(&condition(kind, true, "All is well")).unwrap_or_default()
    });
    json!({"conditions": conditions, "replicas": replicas, "version": "4.19.5"})
}
