//! HyperShift's objects on a hub: HostedClusters, NodePools and Cluster API's Machines.

use serde_json::{Value, json};

use super::{Condition, Maker, Verb, conditions_of, name_of, platform};

const API: &str = "hypershift.openshift.io/v1beta1";
const NAMESPACE: &str = "clusters";
/// The label of the hosted clusters that `watch` is to follow.
pub const FOLLOWED: (&str, &str) = ("example.com/wave", "first");

/// The Secret that holds a hosted cluster's kubeconfig.
pub fn secret_name(cluster: &str) -> String {
    format!("{cluster}-admin-kubeconfig")
}

pub fn control_plane_namespace(cluster: &str) -> String {
    format!("{NAMESPACE}-{cluster}")
}

/// Those that are true, given by their types alone, and then the others.
fn conditions(maker: &mut Maker, well: &str, others: &[Condition]) -> Vec<Value> {
    let well = well.split_whitespace().map(|kind| (kind, "True", "AsExpected", "All is well"));
    let mut all = maker.conditions(&well.chain(others.iter().copied()).collect::<Vec<_>>());
    all.iter_mut().for_each(|condition| condition["observedGeneration"] = 1.into());
    all
}

pub fn hosted_cluster(maker: &mut Maker, index: usize, followed: bool) -> Value {
    let name = format!("{}-{index}", maker.word());
    let infra = format!("{name}-{}", maker.suffix(5));
    let patch = maker.random.i64(3..16);
    let history = maker.list(1..=4, |maker, age| {
        let image = platform::release_image(maker);
        platform::completed(
            maker,
            &format!("4.19.{}", patch - age as i64),
            &image,
            15 + 20 * age as i64,
        )
    });
    let (version, image) =
        (history[0]["version"].as_str().unwrap_or_default(), &history[0]["image"]);
    let desired = json!({"version": version, "image": image});
    let updates = maker.list(0..=6, |maker, later| {
        let version = format!("4.19.{}", patch + 1 + later as i64);
        json!({"image": platform::release_image(maker), "url": format!("https://errata.example.com/{version}"), "version": version, "channels": ["candidate-4.19", "fast-4.19", "stable-4.19"]})
    });
    let conditions = conditions(
        maker,
        "Available ValidConfiguration SupportedHostedCluster ValidReleaseImage ValidReleaseInfo ReconciliationActive
         ReconciliationSucceeded IgnitionEndpointAvailable EtcdAvailable KubeAPIServerAvailable InfrastructureReady
         ExternalDNSReachable ValidHostedControlPlaneConfiguration ValidOIDCConfiguration ValidAWSIdentityProvider
         PlatformCredentialsFound AWSEndpointAvailable AWSEndpointServiceAvailable AWSDefaultSecurityGroupCreated
         ClusterVersionSucceeding ClusterVersionUpgradeable ClusterVersionRetrievedUpdates",
        &[
            ("ClusterVersionAvailable", "True", "FromClusterVersion", &format!("Done applying {version}")),
            ("ClusterVersionProgressing", "False", "FromClusterVersion", &format!("Cluster version is {version}")),
            ("ClusterVersionReleaseAccepted", "True", "PayloadLoaded", &format!("Payload loaded version=\"{version}\" image={image}")),
            ("Progressing", "False", "AsExpected", "HostedCluster is at expected version"),
            NOT_DEGRADED,
        ],
    );
    let account = maker.random.u64(100_000_000_000..999_999_999_999);
    let roles = [
        "controlPlaneOperator",
        "imageRegistry",
        "ingress",
        "kubeCloudController",
        "network",
        "nodePoolManagement",
        "storage",
    ];
    let roles: Value = roles
        .iter()
        .map(|role| (format!("{role}ARN"), format!("arn:aws:iam::{account}:role/{infra}-{role}")))
        .collect();
    let services = ["APIServer", "OAuthServer", "Konnectivity", "Ignition"].map(|service| {
        let host = format!("{}.{name}.hosted.example.com", service.to_lowercase());
        json!({"service": service, "servicePublishingStrategy": {"type": "Route", "route": {"hostname": host}}})
    });
    let network = json!({"vpc": format!("vpc-{}", maker.hex(17)), "subnet": {"id": format!("subnet-{}", maker.hex(17))}, "zone": "east-1a"});
    json!({
        "apiVersion": API, "kind": "HostedCluster",
        "metadata": {
            "name": name, "namespace": NAMESPACE, "uid": maker.uid(), "generation": 1, "creationTimestamp": maker.ago(8_000_000 + index as i64),
            "finalizers": ["hypershift.openshift.io/finalizer"], "labels": {FOLLOWED.0: if followed { FOLLOWED.1 } else { "later" }, "example.com/id": maker.hex(32)},
        },
        "spec": {
            "channel": "stable-4.19", "clusterID": maker.uid(), "infraID": infra, "release": {"image": image}, "services": services,
            "controllerAvailabilityPolicy": "HighlyAvailable", "infrastructureAvailabilityPolicy": "HighlyAvailable", "olmCatalogPlacement": "management",
            "dns": {"baseDomain": "hosted.example.com", "privateZoneID": maker.hex(20), "publicZoneID": maker.hex(20)}, "issuerURL": format!("https://oidc.example.com/{infra}"),
            "etcd": {"managementType": "Managed", "managed": {"storage": {"type": "PersistentVolume", "persistentVolume": {"size": "8Gi"}}}},
            "networking": {"networkType": "OVNKubernetes", "clusterNetwork": [{"cidr": "10.132.0.0/14"}], "machineNetwork": [{"cidr": "10.0.0.0/16"}], "serviceNetwork": [{"cidr": "172.31.0.0/16"}]},
            "platform": {"type": "AWS", "aws": {"region": "east-1", "endpointAccess": "PublicAndPrivate", "cloudProviderConfig": network, "rolesRef": roles}},
            "pullSecret": {"name": format!("{name}-pull-secret")}, "sshKey": {"name": format!("{name}-ssh-key")},
        },
        "status": {
            "conditions": conditions, "controlPlaneEndpoint": {"host": format!("api.{name}.hosted.example.com"), "port": 443},
            "ignitionEndpoint": format!("ignition.{name}.hosted.example.com"), "kubeconfig": {"name": secret_name(&name)}, "payloadArch": "AMD64",
            "version": {"availableUpdates": updates, "desired": desired, "history": history, "observedGeneration": 1},
        },
    })
}

pub const NOT_DEGRADED: Condition =
    ("Degraded", "False", "AsExpected", "The hosted cluster is not degraded");

pub fn node_pool(maker: &mut Maker, cluster: &Value, zone: char, replicas: usize) -> Value {
    let name = format!("{}-{zone}", name_of(cluster));
    let release = &cluster["status"]["version"]["desired"];
    let using = format!("Using release image: {}", release["image"].as_str().unwrap_or_default());
    let conditions = conditions(
        maker,
        "UpdateManagementEnabled ValidArchPlatform ReconciliationActive SupportedVersionSkew ValidMachineConfig
         ValidGeneratedPayload ReachedIgnitionEndpoint AllMachinesReady AllNodesHealthy ValidPlatformConfig
         ValidPlatformImage ValidTuningConfig AWSSecurityGroupAvailable AutorepairEnabled Ready",
        &[
            ("ValidReleaseImage", "True", "AsExpected", &using),
            ("AutoscalingEnabled", "False", "AsExpected", ""),
            ("UpdatingConfig", "False", "AsExpected", ""),
            ("UpdatingVersion", "False", "AsExpected", ""),
            ("UpdatingPlatformMachineTemplate", "False", "AsExpected", ""),
        ],
    );
    let machines = json!({
        "instanceProfile": format!("{name}-worker"), "instanceType": maker.pick(&["m6i.xlarge", "m6i.2xlarge", "r6i.4xlarge"]),
        "rootVolume": {"size": 120, "type": "gp3"}, "subnet": {"id": format!("subnet-{}", maker.hex(17))},
    });
    json!({
        "apiVersion": API, "kind": "NodePool",
        "metadata": {
            "name": name, "namespace": NAMESPACE, "uid": maker.uid(), "generation": 1, "creationTimestamp": cluster["metadata"]["creationTimestamp"],
            "finalizers": ["hypershift.openshift.io/finalizer"],
            "annotations": {
                "hypershift.openshift.io/nodePoolCurrentConfig": maker.hex(8), "hypershift.openshift.io/nodePoolCurrentConfigVersion": maker.hex(8),
                "hypershift.openshift.io/nodePoolPlatformMachineTemplate": format!("{name}-{}", maker.hex(8)),
            },
            "ownerReferences": [{"apiVersion": API, "kind": "HostedCluster", "name": name_of(cluster), "uid": cluster["metadata"]["uid"]}],
        },
        "spec": {
            "arch": "amd64", "clusterName": name_of(cluster), "replicas": replicas, "release": {"image": release["image"]}, "nodeDrainTimeout": "10m0s",
            "management": {"autoRepair": true, "upgradeType": "Replace", "replace": {"strategy": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}},
            "platform": {"type": "AWS", "aws": machines},
        },
        "status": {"conditions": conditions, "replicas": replicas, "version": release["version"]},
    })
}

/// The conditions of a Machine that are true only while it has a working node.
const WORKING: [&str; 5] =
    ["Available", "Ready", "InfrastructureReady", "NodeHealthy", "NodeReady"];

/// One that is running. `set` is the metadata of its MachineSet.
pub fn machine(maker: &mut Maker, pool: &Value, set: &Value) -> Value {
    let api = "cluster.x-k8s.io/v1beta2";
    let cluster = pool["spec"]["clusterName"].as_str().unwrap_or_default();
    let name = format!("{}-{}", set["name"].as_str().unwrap_or_default(), maker.suffix(5));
    let version = &pool["status"]["version"];
    let [a, b] = [(); 2].map(|()| maker.random.u8(..));
    let node = format!("ip-10-0-{a}-{b}.east-1.compute.internal");
    let conditions = conditions(
        maker,
        &(WORKING.join(" ") + " UpToDate BootstrapConfigReady HealthCheckSucceeded"),
        &[
            ("Updating", "False", "NotUpdating", ""),
            ("Paused", "False", "NotPaused", ""),
            ("Deleting", "False", "NotDeleting", ""),
        ],
    );
    json!({
        "apiVersion": api, "kind": "Machine",
        "metadata": {
            "name": name, "namespace": control_plane_namespace(cluster), "uid": maker.uid(), "generation": 1, "creationTimestamp": maker.long_ago(),
            "finalizers": ["machine.cluster.x-k8s.io"],
            "annotations": {"hypershift.openshift.io/nodePool": format!("{NAMESPACE}/{}", name_of(pool)), "hypershift.openshift.io/release-version": version},
            "labels": {"cluster.x-k8s.io/cluster-name": cluster, "cluster.x-k8s.io/deployment-name": name_of(pool), "cluster.x-k8s.io/set-name": set["name"]},
            "ownerReferences": [{"apiVersion": api, "kind": "MachineSet", "name": set["name"], "uid": set["uid"], "controller": true, "blockOwnerDeletion": true}],
        },
        "spec": {
            "bootstrap": {"dataSecretName": format!("user-data-{}", name_of(pool))}, "clusterName": cluster, "version": version,
            "infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachine", "name": name}, "providerID": format!("aws:///east-1a/i-{}", maker.hex(17)),
        },
        "status": {
            "addresses": [{"type": "InternalIP", "address": format!("10.0.{a}.{b}")}, {"type": "InternalDNS", "address": node}],
            "conditions": conditions, "observedGeneration": 1, "phase": "Running", "nodeRef": {"name": node},
            "nodeInfo": {
                "architecture": "amd64", "bootID": maker.uid(), "kubeletVersion": "v1.32.6", "machineID": maker.hex(32), "operatingSystem": "linux",
                "osImage": "Red Hat Enterprise Linux CoreOS 9.6.20250715-0 (Plow)", "systemUUID": maker.uid(),
            },
        },
    })
}

/// Records a running Machine as it is in a phase.
pub fn record_machine(maker: &mut Maker, machine: &Value, verb: Verb, phase: &str) {
    let mut machine = machine.clone();
    machine["status"]["phase"] = phase.into();
    conditions_of(&mut machine)
        .filter(|condition| WORKING.iter().any(|kind| condition["type"] == *kind))
        .for_each(|condition| condition["lastTransitionTime"] = maker.now().into());
    if phase != "Running" {
        let message = format!("* NodeHealthy: the Machine is in the phase {phase}");
        for kind in WORKING {
            maker.set_condition(&mut machine, (kind, "False", "NotReady", &message));
        }
    }
    if let Some(status) = machine["status"].as_object_mut()
        && !matches!(phase, "Running" | "Deleting")
    {
        status.retain(|field, _| !field.starts_with("node"));
    }
    maker.record(verb, &mut machine);
}
