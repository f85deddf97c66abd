//! What the path of a file says about it, in the layouts of the tools that collect captures.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{KindRef, Time};

/// The short names that `kubectl` and `oc` have for kinds, and some that people use.
const SHORT_NAMES: [(&str, &str); 14] = [
    ("co", "ClusterOperator"),
    ("operators", "ClusterOperator"),
    ("cv", "ClusterVersion"),
    ("mcp", "MachineConfigPool"),
    ("pools", "MachineConfigPool"),
    ("no", "Node"),
    ("po", "Pod"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("sts", "StatefulSet"),
    ("pdb", "PodDisruptionBudget"),
    ("hc", "HostedCluster"),
    ("np", "NodePool"),
    ("bmh", "BareMetalHost"),
];

/// The names of files that people often save beside the others, and that few rules read.
const OTHER_KINDS: &str = "events configmaps cm secrets services svc endpoints routes ingresses \
    namespaces ns crds pv pvc jobs cronjobs replicasets rs csr alerts metrics pdb";

/// The endings of compressed files.
const COMPRESSED: [&str; 4] = [".gz", ".zst", ".bz2", ".xz"];

/// What a file's name says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// YAML or JSON.
    Data,
    Archive,
    /// A log, in which an object is only a quotation.
    Log,
    /// A must-gather's record of when it ran.
    Timestamp,
    /// The metrics in an Insights archive, among which an old one has its alerts.
    Metrics,
    /// Anything else, which is read only if it begins as objects do.
    Unknown,
}

/// A file's name in lower case, without an ending that says how it is compressed.
fn plain_name(label: &str) -> String {
    let name = label.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    COMPRESSED.iter().fold(&*name, |name, end| name.trim_end_matches(end)).to_owned()
}

impl FileType {
    pub fn of(label: &str) -> Self {
        let name = plain_name(label);
        let mut endings = name.split('.').skip(1);
        match endings.clone().last().unwrap_or_default() {
            // macOS adds a `._` twin of every file to the archives that it makes.
            _ if name.starts_with("._") => Self::Log,
            "yaml" | "yml" | "json" | "jsonl" | "ndjson" => Self::Data,
            "tar" | "tgz" | "tzst" | "tbz2" | "txz" | "zip" => Self::Archive,
            // These cannot be read, and must not be passed over as if they held nothing.
            "7z" | "rar" => Self::Archive,
            _ if name == "logs.txt"
                || endings.any(|end| end == "log" || end.starts_with("log-")) =>
            {
                Self::Log
            }
            _ if name == "timestamp" => Self::Timestamp,
            _ if label.ends_with("config/metrics") => Self::Metrics,
            _ => Self::Unknown,
        }
    }
}

/// Whether the start of a file looks like what `kubectl get` prints as YAML or JSON.
pub fn begins_as_objects(head: &[u8]) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let start = r#"(?m)^(apiVersion|kind): |^[\[{]\s*\{?\s*"(apiVersion|kind|type|at|items|metadata|object)": ?"#;
        Regex::new(start).expect("the pattern is valid")
    });
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    START.is_match(&text) && !text.contains("audit.k8s.io/")
}

/// When a must-gather began to collect: the first line of its `timestamp`, in Go's default form.
/// Its objects were read no earlier, and perhaps long before its last line.
pub fn collection_time(text: &str) -> Option<Time> {
    let words: Vec<_> = text.split_whitespace().take(3).collect();
    let time = chrono::DateTime::parse_from_str(&words.join(" "), "%F %T%.f %z");
    Some(time.ok()?.to_utc())
}

/// The name of the guest whose objects `hypershift dump` puts in a folder of this name.
pub fn guest_of(folder: &str) -> Option<&str> {
    folder.strip_prefix("hostedcluster-")
}

/// Whether a file is one of the archives that the Insights operator keeps of earlier hours.
pub fn is_insights_archive(name: &str) -> bool {
    name.strip_prefix("insights-")
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether a file is where a support bundle notes what it could not collect.
pub fn holds_errors(label: &str) -> bool {
    let mut parts = label.rsplit('/');
    let stem = parts.next().and_then(|name| name.strip_suffix(".json")).unwrap_or_default();
    stem == "errors" || parts.take(2).chain([stem]).any(|part| part.ends_with("-errors"))
}

/// Whether a word is a name for a kind, as `nodes`, `co`, `pod-disruption-budgets` and
/// `machines.cluster.x-k8s.io` are.
pub fn is_name_of(word: &str, kind: &KindRef) -> bool {
    let (resource, group) = word.split_once('.').unwrap_or((word, ""));
    let resource = resource.trim_end_matches("-errors").replace(['-', '_'], "").to_lowercase();
    let own = kind.kind().to_lowercase();
    let named = [&*resource, resource.trim_end_matches('s')].contains(&&*own)
        || SHORT_NAMES.contains(&(&*resource, kind.kind()));
    named && (!group.contains('.') || kind.group().is_none_or(|own| own == group))
}

/// A file's place in a capture.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub label: &'a str,
    /// Whether the user named it, or it lies straight in a folder that the user named. Such a file
    /// was saved by hand, under any name.
    pub is_loose: bool,
}

impl Place<'_> {
    /// The file's name without its endings.
    fn stem(self) -> String {
        let name = plain_name(self.label);
        let endings = [".txt", ".yaml", ".yml", ".json", ".jsonl", ".ndjson"];
        endings.iter().fold(&*name, |name, end| name.trim_end_matches(end)).to_owned()
    }

    /// The words that may name its kind.
    fn words(self) -> Vec<String> {
        let stem = self.stem();
        if self.is_loose {
            let parts = stem.split(['-', '_', '.', ' ']).map(str::to_owned);
            return parts.chain([stem.clone()]).collect();
        }
        let folders: Vec<_> = self.label.rsplit('/').skip(1).take(2).collect();
        let [parent, above] = [0, 1].map(|index| folders.get(index).copied().unwrap_or_default());
        // A must-gather has `GROUP/RESOURCE.yaml`, `GROUP/RESOURCE/NAME.yaml` and `pods/NAME/NAME.yaml`.
        let within = |resource: &str, group: &str| match group.rsplit_once('.') {
            Some((_, "io" | "com" | "dev" | "org")) => format!("{resource}.{group}"),
            _ => resource.to_owned(),
        };
        let mut words = vec![within(&stem, parent), within(parent, above)];
        words.extend((stem == parent).then(|| above.to_owned()));
        // An Insights archive has `config/version.json`.
        words.extend((parent == "config" && stem == "version").then(|| "cv".to_owned()));
        words
    }

    /// The first of these kinds that its path names.
    pub fn kind(self, kinds: &[KindRef]) -> Option<&KindRef> {
        let words = self.words();
        kinds.iter().find(|kind| words.iter().any(|word| is_name_of(word, kind)))
    }

    /// Whether it was saved by hand, under a name that leaves open what it was to hold.
    pub fn may_hold_anything(self) -> bool {
        let is_other = |word: &String| OTHER_KINDS.split(' ').any(|other| other == word);
        self.is_loose && !self.words().iter().any(is_other)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("in/4.15-broken-co.yaml", true, Some("ClusterOperator"))]
    #[case("mg/cluster-scoped-resources/core/nodes/m1.yaml", false, Some("Node"))]
    #[case("mg/cluster-scoped-resources/config.openshift.io/nodes/cluster.yaml", false, None)]
    #[case(
        "mg/cluster-scoped-resources/config.openshift.io/clusteroperators.yaml",
        false,
        Some("ClusterOperator")
    )]
    #[case("mg/namespaces/a/pods/web-1/web-1.yaml", false, Some("Pod"))]
    #[case("mg/nodes/m1/pods_info.json", false, None)]
    #[case("bundle/cluster-resources/pods-errors.json", false, Some("Pod"))]
    #[case("bundle/cluster-resources/custom-resources/nodes.longhorn.io/a.yaml", false, None)]
    fn a_path_names_its_kind(
        #[case] label: &str,
        #[case] is_loose: bool,
        #[case] kind: Option<&str>,
    ) {
        let kinds = ["ClusterOperator", "Node", "Pod"].map(|kind| kind.parse().unwrap());
        assert_eq!(Place { label, is_loose }.kind(&kinds).map(KindRef::kind), kind);
    }
}
