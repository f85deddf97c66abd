//! The kinds that the simulated operators work with, and small CRDs for those that need one.

use std::{fmt::Display, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::model::yaml;

/// A kind of object that the simulated operators read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Res {
    Namespace,
    Node,
    Pod,
    Secret,
    ConfigMap,
    Service,
    Lease,
    Deployment,
    DaemonSet,
    Budget,
    Crd,
    ClusterVersion,
    ClusterOperator,
    Infrastructure,
    MachineConfigPool,
    MachineConfig,
    ControllerConfig,
    MachineOSConfig,
    MachineOSBuild,
    MachineConfigNode,
    MachineConfiguration,
    Scheduler,
    HostedCluster,
    NodePool,
    MachineDeployment,
    MachineSet,
    Machine,
    MachineHealthCheck,
    AgentMachineTemplate,
    AgentMachine,
    Agent,
    BareMetalHost,
}

use Res::*;

/// The custom kinds of every cluster, and all that a hosted one has.
pub const GUEST: &[Res] = &[ClusterVersion, ClusterOperator, Infrastructure];
/// The further custom kinds of a cluster that manages its own nodes.
pub const SELF_MANAGED: &[Res] = &[MachineConfigPool, MachineConfig];
/// The further custom kinds of a hub with hosted clusters.
pub const HYPERSHIFT: &[Res] = &[
    HostedCluster,
    NodePool,
    MachineDeployment,
    MachineSet,
    Machine,
    AgentMachine,
    Agent,
    BareMetalHost,
];
/// The further custom kinds that a real NodePool controller watches, and no model does.
pub const NODE_POOL_CONTROLLER: &[Res] = &[MachineHealthCheck, AgentMachineTemplate];

impl Res {
    /// How many kinds there are.
    pub const COUNT: usize = BareMetalHost as usize + 1;

    /// The kind's group and version.
    fn api_version(self) -> &'static str {
        match self {
            Namespace | Node | Pod | Secret | ConfigMap | Service => "v1",
            Lease => "coordination.k8s.io/v1",
            Deployment | DaemonSet => "apps/v1",
            Budget => "policy/v1",
            Crd => "apiextensions.k8s.io/v1",
            ClusterVersion | ClusterOperator | Infrastructure => "config.openshift.io/v1",
            MachineConfigPool | MachineConfig => "machineconfiguration.openshift.io/v1",
            ControllerConfig | MachineOSConfig | MachineOSBuild | MachineConfigNode => {
                "machineconfiguration.openshift.io/v1"
            }
            MachineConfiguration => "operator.openshift.io/v1",
            Scheduler => "config.openshift.io/v1",
            HostedCluster | NodePool => "hypershift.openshift.io/v1beta1",
            MachineDeployment | MachineSet | Machine => "cluster.x-k8s.io/v1beta2",
            MachineHealthCheck => "cluster.x-k8s.io/v1beta1",
            AgentMachine | AgentMachineTemplate => {
                "capi-provider.agent-install.openshift.io/v1beta1"
            }
            Agent => "agent-install.openshift.io/v1beta1",
            BareMetalHost => "metal3.io/v1alpha1",
        }
    }

    /// The kind's names, as `kube` needs them.
    pub fn api(self) -> ApiResource {
        let kind = match self {
            Budget => "PodDisruptionBudget".to_owned(),
            Crd => "CustomResourceDefinition".to_owned(),
            _ => format!("{self:?}"),
        };
        let api_version = self.api_version();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let plural = format!("{}s", kind.to_lowercase());
        ApiResource {
            group: group.into(),
            version: version.into(),
            api_version: api_version.into(),
            kind,
            plural,
        }
    }

    /// An `ownerReferences` list that names this object.
    pub fn owner(self, object: &Value) -> Value {
        let api = self.api();
        let metadata = &object["metadata"];
        json!([{"apiVersion": api.api_version, "kind": api.kind, "name": metadata["name"], "uid": metadata["uid"]}])
    }

    /// The abbreviations that `kubectl` takes for the kind.
    fn short_names(self) -> &'static [&'static str] {
        match self {
            ClusterOperator => &["co"],
            MachineConfigPool => &["mcp"],
            MachineConfig => &["mc"],
            HostedCluster => &["hc", "hcs"],
            NodePool => &["np", "nps"],
            MachineDeployment => &["md"],
            MachineSet => &["ms"],
            Machine => &["ma"],
            BareMetalHost => &["bmh"],
            _ => &[],
        }
    }

    /// The columns that `kubectl get` prints.
    ///
    /// Each is `Heading=path`, or `Heading=Type/field` for a condition; a condition's own name
    /// alone shows its status. `#` marks a number and `@` a time.
    fn columns(self) -> &'static [&'static str] {
        const AGE: &str = "@Age=.metadata.creationTimestamp";
        match self {
            ClusterVersion => &[
                r#"Version=.status.history[?(@.state=="Completed")].version"#,
                "Available",
                "Progressing",
                "@Since=Progressing/lastTransitionTime",
                "Status=Progressing/message",
            ],
            ClusterOperator => &[
                r#"Version=.status.versions[?(@.name=="operator")].version"#,
                "Available",
                "Progressing",
                "Degraded",
                "@Since=Available/lastTransitionTime",
            ],
            MachineConfigPool => &[
                "Config=.status.configuration.name",
                "Updated",
                "Updating",
                "Degraded",
                "#MachineCount=.status.machineCount",
                "#ReadyMachineCount=.status.readyMachineCount",
                "#UpdatedMachineCount=.status.updatedMachineCount",
                "#DegradedMachineCount=.status.degradedMachineCount",
                AGE,
            ],
            HostedCluster => &[
                r#"Version=.status.version.history[?(@.state=="Completed")].version"#,
                "KubeConfig=.status.kubeconfig.name",
                "Progress=.status.version.history[0].state",
                "Available",
                "Progressing",
                "Message=Available/message",
            ],
            NodePool => &[
                "Cluster=.spec.clusterName",
                "#Desired Nodes=.spec.replicas",
                "#Current Nodes=.status.replicas",
                "Autoscaling=AutoscalingEnabled/status",
                "Autorepair=AutorepairEnabled/status",
                "Version=.status.version",
                "UpdatingVersion",
                "UpdatingConfig",
                "Message=Ready/message",
            ],
            MachineDeployment | MachineSet => &[
                "#Desired=.spec.replicas",
                "#Current=.status.replicas",
                "#Available=.status.availableReplicas",
                AGE,
                "Version=.spec.template.spec.version",
            ],
            Machine => &[
                "Node Name=.status.nodeRef.name",
                "Phase=.status.phase",
                AGE,
                "Version=.spec.version",
            ],
            Agent => &[
                "Cluster=.spec.clusterDeploymentName.name",
                "Role=.status.role",
                "State=.status.debugInfo.state",
            ],
            BareMetalHost => &[
                "State=.status.provisioning.state",
                "Consumer=.spec.consumerRef.name",
                "Error=.status.errorType",
                AGE,
            ],
            _ => &[AGE],
        }
    }

    /// The name of the kind's CRD.
    pub fn crd_name(self) -> String {
        let api = self.api();
        format!("{}.{}", api.plural, api.group)
    }

    /// A CRD for the kind.
    ///
    /// It accepts any fields; `--set crds=DIR` brings the real schemas.
    pub fn crd(self) -> Value {
        let api = self.api();
        let mut subresources =
            if self == MachineConfig { json!({}) } else { json!({"status": {}}) };
        if self == NodePool {
            subresources["scale"] = json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
        }
        let namespaced = HYPERSHIFT.contains(&self) || NODE_POOL_CONTROLLER.contains(&self);
        json!({
            "metadata": {"name": self.crd_name()},
            "spec": {
                "group": api.group,
                "scope": if namespaced { "Namespaced" } else { "Cluster" },
                "names": {"kind": api.kind, "plural": api.plural, "shortNames": self.short_names()},
                "versions": [{
                    "name": api.version, "served": true, "storage": true, "subresources": subresources,
                    "additionalPrinterColumns": self.columns().iter().map(|text| column(text)).collect::<Value>(),
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        })
    }
}

/// A CRD's printer column, from the notation of [`Res::columns`].
fn column(text: &str) -> Value {
    let kind = match text.chars().next() {
        Some('#') => "integer",
        Some('@') => "date",
        _ => "string",
    };
    let text = text.trim_start_matches(['#', '@']);
    let (name, source) = text.split_once('=').unwrap_or((text, text));
    let (condition, field) = source.split_once('/').unwrap_or((source, "status"));
    let path = if source.starts_with('.') {
        source.to_owned()
    } else {
        format!(r#".status.conditions[?(@.type=="{condition}")].{field}"#)
    };
    json!({"name": name, "type": kind, "jsonPath": path})
}

/// Reads every CRD in a folder's YAML and JSON files.
pub fn read_crds(folder: &Path) -> Result<Vec<Value>> {
    let entries = std::fs::read_dir(folder)
        .with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let mut crds = Vec::new();
    for path in entries.flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|e| e == "yaml" || e == "yml" || e == "json") {
            let invalid = |why: &dyn Display| anyhow!("{}: {why}", path.display());
            let bytes = std::fs::read(&path)?;
            let text = yaml::decode(&bytes).map_err(|why| invalid(&why))?;
            let documents = yaml::documents(&text).map_err(|why| invalid(&why))?;
            crds.extend(
                documents
                    .into_iter()
                    .filter(|document| document["kind"] == "CustomResourceDefinition"),
            );
        }
    }
    ensure!(
        !crds.is_empty(),
        "{} holds no CustomResourceDefinition; name the folder that does",
        folder.display()
    );
    Ok(crds)
}
