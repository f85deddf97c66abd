//! Kinds of object, and the ones that uplevel knows by name.

use std::{borrow::Cow, cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::ParseError;

/// A kind, whatever version of its API is served.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GroupKind {
    pub group: Cow<'static, str>,
    pub kind: Cow<'static, str>,
}

impl GroupKind {
    const fn known(kind: &'static str, group: &'static str) -> Self {
        // A slice of other text has a real address; see `compare`.
        let group = if group.is_empty() { kind.split_at(0).0 } else { group };
        Self { group: Cow::Borrowed(group), kind: Cow::Borrowed(kind) }
    }

    /// Makes a kind. One in [`RECORDED`] allocates nothing.
    pub fn new(group: &str, kind: &str) -> Self {
        let known = RECORDED.iter().find(|known| known.kind == kind && known.group == group);
        known.cloned().unwrap_or_else(|| Self {
            group: group.to_owned().into(),
            kind: kind.to_owned().into(),
        })
    }

    /// Whether its objects are Prometheus's series. Those of one name differ in their namespace,
    /// which is a hash of their labels.
    pub fn is_series(&self) -> bool {
        *self == ALERT || *self == METRIC
    }

    /// Makes a kind from an object's `apiVersion` and `kind`.
    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }
}

/// Compares text in the usual order, without `memcmp` if either is empty. An empty string has a
/// made-up address, over which glibc's `memcmp` stalls on some processors, and groups and
/// namespaces are often empty.
pub(super) fn compare(one: &str, other: &str) -> Ordering {
    if one.is_empty() || other.is_empty() || std::ptr::eq(one, other) {
        one.len().cmp(&other.len())
    } else {
        one.cmp(other)
    }
}

impl Ord for GroupKind {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.group, &other.group).then_with(|| compare(&self.kind, &other.kind))
    }
}

impl PartialOrd for GroupKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)
    }
}

// API groups.
const CONFIG: &str = "config.openshift.io";
const MACHINE_CONFIGURATION: &str = "machineconfiguration.openshift.io";
const HYPERSHIFT: &str = "hypershift.openshift.io";
const CLUSTER_API: &str = "cluster.x-k8s.io";
const MACHINE_API: &str = "machine.openshift.io";

// The kinds of Kubernetes, OpenShift and HyperShift that the code names.
pub const NODE: GroupKind = GroupKind::known("Node", "");
pub const POD: GroupKind = GroupKind::known("Pod", "");
pub const NAMESPACE: GroupKind = GroupKind::known("Namespace", "");
pub const SECRET: GroupKind = GroupKind::known("Secret", "");
pub const CONFIG_MAP: GroupKind = GroupKind::known("ConfigMap", "");
pub const SERVICE: GroupKind = GroupKind::known("Service", "");
pub const EVENT: GroupKind = GroupKind::known("Event", "");
pub const SERVICE_ACCOUNT: GroupKind = GroupKind::known("ServiceAccount", "");
pub const CLAIM: GroupKind = GroupKind::known("PersistentVolumeClaim", "");
pub const VOLUME: GroupKind = GroupKind::known("PersistentVolume", "");
pub const QUOTA: GroupKind = GroupKind::known("ResourceQuota", "");
pub const LIMIT_RANGE: GroupKind = GroupKind::known("LimitRange", "");
pub const ENDPOINTS: GroupKind = GroupKind::known("Endpoints", "");
pub const CRD: GroupKind = GroupKind::known("CustomResourceDefinition", "apiextensions.k8s.io");
pub const REPLICA_SET: GroupKind = GroupKind::known("ReplicaSet", "apps");
pub const DEPLOYMENT: GroupKind = GroupKind::known("Deployment", "apps");
pub const DAEMON_SET: GroupKind = GroupKind::known("DaemonSet", "apps");
pub const STATEFUL_SET: GroupKind = GroupKind::known("StatefulSet", "apps");
pub const BUDGET: GroupKind = GroupKind::known("PodDisruptionBudget", "policy");
pub const LEASE: GroupKind = GroupKind::known("Lease", "coordination.k8s.io");
pub const CLUSTER_VERSION: GroupKind = GroupKind::known("ClusterVersion", CONFIG);
pub const OPERATOR: GroupKind = GroupKind::known("ClusterOperator", CONFIG);
pub const INFRASTRUCTURE: GroupKind = GroupKind::known("Infrastructure", CONFIG);
pub const CONFIG_POOL: GroupKind = GroupKind::known("MachineConfigPool", MACHINE_CONFIGURATION);
pub const MACHINE_CONFIG: GroupKind = GroupKind::known("MachineConfig", MACHINE_CONFIGURATION);
pub const HOSTED_CLUSTER: GroupKind = GroupKind::known("HostedCluster", HYPERSHIFT);
pub const NODE_POOL: GroupKind = GroupKind::known("NodePool", HYPERSHIFT);
pub const CONTROL_PLANE_COMPONENT: GroupKind =
    GroupKind::known("ControlPlaneComponent", HYPERSHIFT);
pub const MACHINE_DEPLOYMENT: GroupKind = GroupKind::known("MachineDeployment", CLUSTER_API);
pub const MACHINE_SET: GroupKind = GroupKind::known("MachineSet", CLUSTER_API);
pub const MACHINE: GroupKind = GroupKind::known("Machine", CLUSTER_API);
pub const AGENT_MACHINE: GroupKind =
    GroupKind::known("AgentMachine", "capi-provider.agent-install.openshift.io");
pub const AGENT: GroupKind = GroupKind::known("Agent", "agent-install.openshift.io");
pub const HOST: GroupKind = GroupKind::known("BareMetalHost", "metal3.io");

/// The group of the kinds that no cluster serves, and that uplevel shows to rules itself.
const OWN: &str = "uplevel";
/// The latest line of a log.
pub const LOG: GroupKind = GroupKind::known("Log", OWN);
/// What a disruption probe has measured.
pub const BACKEND: GroupKind = GroupKind::known("Backend", OWN);
pub const PROCESS: GroupKind = GroupKind::known("Process", OWN);
pub const SCHEMA_CHANGE: GroupKind = GroupKind::known("SchemaChange", OWN);
/// One series of one of Prometheus's alerts.
pub const ALERT: GroupKind = GroupKind::known("Alert", OWN);
/// One series of a PromQL query's result.
pub const METRIC: GroupKind = GroupKind::known("Metric", OWN);
/// One use of an API that Kubernetes removes.
pub const DEPRECATED_API: GroupKind = GroupKind::known("DeprecatedAPI", OWN);
/// Helm keeps no such object, but reports need a name for a release.
pub const HELM_RELEASE: GroupKind = GroupKind::known("Release", "helm.sh");

/// The kinds that every journal keeps, so that new rules can be judged on old runs.
pub const RECORDED: &[GroupKind] = &[
    NODE,
    POD,
    DEPLOYMENT,
    DAEMON_SET,
    STATEFUL_SET,
    BUDGET,
    CLUSTER_VERSION,
    OPERATOR,
    INFRASTRUCTURE,
    CONFIG_POOL,
    MACHINE_CONFIG,
    HOSTED_CLUSTER,
    NODE_POOL,
    CONTROL_PLANE_COMPONENT,
    MACHINE_DEPLOYMENT,
    MACHINE_SET,
    MACHINE,
    AGENT_MACHINE,
    AGENT,
    HOST,
];

/// The kinds that a run watches only if the user names them, since they are many, and the first two
/// hold other people's data. Built-in rules and links read them from captures.
pub const WATCHED_ON_REQUEST: &[GroupKind] = &[SECRET, CONFIG_MAP, SERVICE_ACCOUNT, ENDPOINTS];

/// Where HyperShift keeps a HostedCluster's control plane and Machines.
pub fn control_plane_namespace(namespace: &str, hosted_cluster: &str) -> String {
    format!("{namespace}-{}", hosted_cluster.replace('.', "-"))
}

/// Kinds whose bare name has one obvious meaning, although other groups reuse it.
fn well_known() -> impl Iterator<Item = &'static GroupKind> {
    const OTHERS: &[GroupKind] = &[
        SECRET,
        CONFIG_MAP,
        SERVICE,
        EVENT,
        LOG,
        BACKEND,
        ALERT,
        METRIC,
        NAMESPACE,
        SERVICE_ACCOUNT,
        CLAIM,
        VOLUME,
        QUOTA,
        LIMIT_RANGE,
    ];
    RECORDED.iter().chain(OTHERS)
}

/// Whether both Cluster API and OpenShift's Machine API have a kind of this name.
fn is_in_both_machine_apis(kind: &str) -> bool {
    kind == MACHINE.kind || kind == MACHINE_SET.kind
}

/// A kind as a suite or rule writes it: `Kind` or `Kind.group`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KindRef {
    kind: String,
    group: Option<String>,
}

impl KindRef {
    const ANY: &str = "*";

    /// Reads a kind, or else `*` for every kind, or `*.group` for those of a group and its subgroups.
    pub fn pattern(text: &str) -> Result<Self, ParseError> {
        match text.split_once('.').map_or((text, None), |(kind, group)| (kind, Some(group))) {
            (Self::ANY, group) => Ok(Self { kind: Self::ANY.into(), group: group.map(Into::into) }),
            _ => text.parse(),
        }
    }

    /// Whether it stands for many kinds.
    pub fn is_wildcard(&self) -> bool {
        self.kind == Self::ANY
    }

    pub fn matches(&self, kind: &GroupKind) -> bool {
        if self.is_wildcard() {
            let within = |group: &String| {
                let rest = kind.group.strip_suffix(group.as_str());
                rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            };
            // Events and uplevel's own measurements tell of objects, and are not objects to judge.
            return self.group.as_ref().is_none_or(within) && kind.group != OWN && *kind != EVENT;
        }
        self.kind == kind.kind
            && self.group.as_ref().is_none_or(|group| compare(group, &kind.group).is_eq())
    }

    /// Whether it is a bare `Machine` or `MachineSet`, which means that of whichever API is served.
    pub fn has_two_meanings(&self) -> bool {
        self.group.is_none() && is_in_both_machine_apis(&self.kind)
    }

    /// The kinds to ask a cluster for, the likelier first.
    pub fn meanings(&self) -> Vec<Self> {
        let of = |group: &str| Self { kind: self.kind.clone(), group: Some(group.into()) };
        if self.has_two_meanings() {
            [CLUSTER_API, MACHINE_API].map(of).into()
        } else {
            vec![self.clone()]
        }
    }

    /// Whether a recording of `self` holds everything that `other` could mean.
    pub fn covers(&self, other: &Self) -> bool {
        self.kind == other.kind && (self.group.is_none() || self.group == other.group)
    }

    /// Whether it is one of uplevel's own, which no cluster is asked for.
    pub fn is_own(&self) -> bool {
        self.group() == Some(OWN)
    }

    /// Whether its objects have a namespace, where that is known without asking a cluster.
    pub fn namespaced(&self) -> Option<bool> {
        let global = [
            NODE,
            CLUSTER_VERSION,
            OPERATOR,
            INFRASTRUCTURE,
            CONFIG_POOL,
            MACHINE_CONFIG,
            NAMESPACE,
            VOLUME,
        ];
        well_known()
            .find(|known| self.matches(known) && !self.is_own())
            .map(|known| !global.contains(known))
    }

    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }
}

impl From<&GroupKind> for KindRef {
    fn from(kind: &GroupKind) -> Self {
        Self { kind: kind.kind.to_string(), group: Some(kind.group.to_string()) }
    }
}

impl FromStr for KindRef {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (kind, group) = text.split_once('.').map_or((text, None), |(k, g)| (k, Some(g)));
        let known = well_known().find(|known| known.kind == kind);
        // The distance is slow to work out, and every built-in file has hundreds of kinds.
        let may_be_a_slip = known.is_none() && group.is_none();
        let meant = well_known().filter(|_| may_be_a_slip).find(|known| {
            let singular = kind.strip_suffix('s').unwrap_or(kind);
            let typo = kind.len() > 6
                && kind.len().abs_diff(known.kind.len()) <= 1
                && strsim::damerau_levenshtein(&known.kind, kind) == 1;
            typo || known.kind.eq_ignore_ascii_case(singular)
        });
        if let Some(meant) = meant {
            return Err(ParseError::new(format!("`{text}` is not a kind; write `{meant}`")));
        }
        if !kind.starts_with(|c: char| c.is_ascii_uppercase())
            || !kind.chars().all(|c| c.is_ascii_alphanumeric())
        {
            return Err(ParseError::new(format!(
                "`{text}` is not a kind; write it as an object's `kind` has it, like `Node` or \
                 `Machine.machine.openshift.io`"
            )));
        }
        if let Some((known, group)) = known
            .zip(group)
            .filter(|(known, group)| strsim::damerau_levenshtein(&known.group, group) == 1)
        {
            return Err(ParseError::new(format!(
                "`{group}` is not the group of {kind}; write `{known}`"
            )));
        }
        let group =
            group.or(known.filter(|_| !is_in_both_machine_apis(kind)).map(|known| &*known.group));
        Ok(Self { kind: kind.to_owned(), group: group.map(str::to_owned) })
    }
}

impl fmt::Display for KindRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            Some(group)
                if is_in_both_machine_apis(&self.kind)
                    || self.is_wildcard()
                    || !well_known().any(|known| self.matches(known)) =>
            {
                write!(f, "{}.{group}", self.kind)
            }
            _ => f.write_str(&self.kind),
        }
    }
}

super::text_serde!(KindRef);

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("Node", "", true)]
    #[case("Node", "config.openshift.io", false)]
    #[case("Node.config.openshift.io", "config.openshift.io", true)]
    #[case("Machine", "machine.openshift.io", true)]
    #[case("Machine.cluster.x-k8s.io", "machine.openshift.io", false)]
    #[case("Widget", "example.com", true)]
    #[case("Widget.example.org", "example.com", false)]
    fn a_bare_name_means_the_well_known_kind(
        #[case] written: KindRef,
        #[case] group: &str,
        #[case] matches: bool,
    ) {
        assert_eq!(written.matches(&GroupKind::new(group, written.kind())), matches);
        assert_eq!(written.to_string().parse(), Ok(written));
    }

    #[rstest]
    #[case("*", "example.com", "Widget", true)]
    #[case("*", "", "Event", false)]
    #[case("*.example.com", "apps.example.com", "Widget", true)]
    #[case("*.example.com", "myexample.com", "Widget", false)]
    fn a_wildcard_means_many_kinds(
        #[case] pattern: &str,
        #[case] group: &str,
        #[case] kind: &str,
        #[case] matches: bool,
    ) {
        let written = KindRef::pattern(pattern).unwrap();
        assert_eq!(written.matches(&GroupKind::new(group, kind)), matches);
        assert_eq!(written.to_string(), pattern);
    }

    #[rstest]
    fn corrects_resource_names(
        #[values("nodepool", "nodepools", "Nodepool", "NodePol", "NodePools")] text: &str,
    ) {
        assert!(text.parse::<KindRef>().unwrap_err().to_string().ends_with("write `NodePool`"));
    }
}
