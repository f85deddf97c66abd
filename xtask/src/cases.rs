//! The runs that `sweep` and `record` know, and what each must find.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Ran, items};

/// The shipped files that need real kind, and so have no recording.
pub const KIND_FILES: [&str; 3] =
    ["profiles/kind.yaml", "profiles/hypershift-kind.yaml", "suites/kind-upgrade.yaml"];

/// Arguments for `e2e`, with the start of the name of every object that it must blame, and of no other.
pub struct Case {
    pub arguments: String,
    pub blamed: &'static [&'static str],
    /// What else is wrong with its result.json, if anything.
    pub check: fn(&Value) -> Option<String>,
}

impl Case {
    /// The value of one of its options.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.arguments.split(' ').skip_while(|word| *word != name).nth(1)
    }

    /// The name of its recording: its fault, or else its suite or profile.
    pub fn name(&self) -> String {
        match self.option("--fault") {
            Some(fault) => format!("fault-{}", fault.replace(':', "-")),
            None => self.option("--suite").or(self.option("--profile")).unwrap_or_default().into(),
        }
    }

    /// What is wrong with a run of it, if anything. A healthy one has nothing to blame.
    pub fn mismatch(&self, ran: &Ran) -> Option<String> {
        let unwaived = items(&ran.result["findings"]).filter(|finding| finding["waived"].is_null());
        let blame: BTreeSet<_> = unwaived
            .flat_map(|finding| items(&finding["blame"]))
            .filter_map(Value::as_str)
            .collect();
        let code = i32::from(!self.blamed.is_empty());
        if ran.code != Some(code) {
            return Some(format!("it exited with {:?}, not {code}", ran.code));
        }
        let exact = blame.len() == self.blamed.len()
            && blame.iter().zip(self.blamed).all(|(actual, wanted)| actual.starts_with(wanted));
        if !exact {
            return Some(format!("it blames {blame:?}, not {:?}", self.blamed));
        }
        (self.check)(&ran.result)
    }
}

fn case(arguments: &str, blamed: &'static [&'static str]) -> Case {
    Case { arguments: arguments.to_owned(), blamed, check: |_| None }
}

/// Every shipped suite, on healthy clusters. The main job comes first.
pub fn healthy() -> Vec<Case> {
    HEALTHY.map(|arguments| case(arguments, &[])).into()
}

/// Every variant of every fault.
pub fn faults() -> Vec<Case> {
    FAULTS
        .map(|(fault, blamed)| case(&format!("--profile hypershift --fault {fault}"), blamed))
        .into()
}

/// The runs on real kind clusters.
pub fn kind() -> Vec<Case> {
    let example =
        |name, blamed| case(&format!("--profile kind --suite examples/kind/{name}.yaml"), blamed);
    vec![
        Case {
            check: |result| really_upgraded(result).or_else(|| lost_requests(result)),
            ..case("--profile kind --suite kind-upgrade", &[])
        },
        Case { check: really_upgraded, ..case("--profile hypershift-kind", &[]) },
        example("blocked-drain", &["Node/uplevel-", "PodDisruptionBudget/default/ledger"]),
        Case {
            check: unquoted_log,
            ..example("crashing-daemonset", &["Pod/default/node-agent-"; 2])
        },
    ]
}

fn backend<'a>(result: &'a Value, name: &str) -> &'a Value {
    let cluster = &result["clusters"][0]["name"];
    items(&result["backends"])
        .find(|backend| backend["name"] == name && backend["cluster"] == *cluster)
        .unwrap_or(&Value::Null)
}

fn really_upgraded(result: &Value) -> Option<String> {
    let cluster = &result["clusters"][0];
    let api = backend(result, "kube-api");
    let arrived = cluster["kubernetes"] == serde_json::json!({"from": "v1.33.4", "to": "v1.34.3"})
        && cluster["kubelets"] == serde_json::json!({"v1.34.3": 3});
    if !arrived {
        return Some(format!("it ends as {cluster}"));
    }
    (api["new"]["downSeconds"].as_f64() <= Some(0.0))
        .then(|| format!("no API outage was measured: {api}"))
}

fn lost_requests(result: &Value) -> Option<String> {
    let web = backend(result, "web");
    let whole = |tally: &Value| tally["requests"].as_u64() > Some(100) && tally["failed"] == 0;
    (!whole(&web["new"]) || !whole(&web["reused"]))
        .then(|| format!("the workload was not served throughout: {web}"))
}

fn unquoted_log(result: &Value) -> Option<String> {
    let line = "fatal: kubelet v1.34.3 is not supported";
    let mut links = items(&result["findings"]).flat_map(|finding| items(&finding["chain"]));
    let quoted = links.any(|link| link["says"].as_str().is_some_and(|says| says.contains(line)));
    (!quoted).then(|| format!("no chain quotes `{line}`"))
}

const HEALTHY: [&str; 17] = [
    "--profile hypershift",
    "--profile kubernetes --suite workloads",
    "--profile hypershift --suite hosted-only --set upgradeType=Replace",
    "--profile hypershift --suite scale-mid-rollout",
    "--profile openshift",
    "--profile kubernetes",
    "--profile installing",
    "--profile installing --suite install-retarget",
    "--profile z-stream",
    "--profile three-hops",
    "--profile control-plane-only",
    "--profile retarget",
    "--profile replace-pool",
    "--profile autoscaled-pool",
    "--profile pool-ahead",
    "--profile fleet",
    "--profile single-node",
];

const FAULTS: [(&str, &[&str]); 21] = [
    ("master-pool-lags:rolling", &["MachineConfigPool/master"]),
    ("master-pool-lags:one-write", &["MachineConfigPool/master"]),
    ("master-pool-lags:not-started", &["MachineConfigPool/master"]),
    ("hosts-stuck-provisioning", &["BareMetalHost/hardware-inventory/"; 5]),
    ("hosted-network-crashloop", &["Pod/openshift-ovn-kubernetes/ovnkube-node-"]),
    ("hub-waits-on-network", &["ClusterOperator/network"]),
    ("master-not-ready", &["Node/master-1"]),
    (
        "master-not-ready:second-cause",
        &["Node/master-1", "Pod/openshift-machine-config-operator/machine-config-daemon-"],
    ),
    ("install-overrides-ignored", &["ClusterVersion/version"]),
    ("install-overrides-ignored:updating", &["ClusterVersion/version"]),
    ("pdb-blocks-drain", &["Node/worker-", "PodDisruptionBudget/shop/ledger"]),
    ("worker-pool-paused", &["MachineConfigPool/worker"]),
    ("release-not-accepted", &["ClusterVersion/version"]),
    (
        "upgrade-gated",
        &["ClusterVersion/version", "ConfigMap/openshift-config-managed/admin-gates"],
    ),
    ("node-left-behind", &["Node/worker-1"]),
    ("node-left-cordoned", &["Node/worker-1"]),
    ("nodepool-never-rolls", &["NodePool/clusters/workers"]),
    ("hub-upgrade-rolls-guests:hub", &["NodePool/clusters/workers"]),
    ("hub-upgrade-rolls-guests:hosted", &["NodePool/clusters/workers"]),
    ("operator-flaps", &["ClusterOperator/ingress"]),
    ("api-outage", &["Backend/kube-api"]),
];
