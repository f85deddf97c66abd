//! A finding as result.json has it.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::change::ObjectChange;
use crate::{
    diagnose::Link,
    model::{ClusterName, GroupKind, ObjectRef, Time},
    rules::{RuleName, Severity},
};

/// A finding with its diagnosis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub rule: RuleName,
    pub severity: Severity,
    pub cluster: ClusterName,
    pub step: Option<String>,
    pub at: Time,
    pub since: Time,
    pub message: String,
    #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
    pub blame: Vec<ObjectRef>,
    pub chain: Vec<Link>,
    /// What to do about something that preflight found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    pub preexisting: bool,
    /// The waiver's reason.
    pub waived: Option<String>,
    pub change: Option<ObjectChange>,
    #[serde(skip)]
    pub halts: bool,
    /// Whether it is the warning that comes before its rule's tolerance has run out.
    #[serde(skip)]
    pub early: bool,
    /// The container that keeps crashing, if the first object blamed is such a pod.
    #[serde(skip)]
    pub crashed: Option<String>,
}

impl Reported {
    /// Whether it makes the run fail.
    pub fn fails(&self) -> bool {
        self.severity == Severity::Error && self.waived.is_none()
    }
}

fn as_text<S: Serializer>(objects: &[ObjectRef], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(objects.iter().map(ObjectRef::to_string))
}

/// Reads each `Kind/name` or `Kind/namespace/name`. The text has no cluster and no API group, so
/// [`deserialize_all`] fills those in.
fn from_text<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<ObjectRef>, D::Error> {
    let parse = |text: &String| {
        let (kind, rest) = text.split_once('/').unwrap_or((text, ""));
        let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
        ObjectRef::new(&"".into(), &GroupKind::new("", kind), namespace, name)
    };
    Ok(Vec::<String>::deserialize(source)?.iter().map(parse).collect())
}

/// Reads a report's findings, and takes each blamed object's cluster and API group from the chain.
pub fn deserialize_all<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Reported>, D::Error> {
    let mut findings = Vec::<Reported>::deserialize(source)?;
    for finding in &mut findings {
        let mut located = Vec::new();
        for blamed in &finding.blame {
            let text = blamed.to_string();
            // Two clusters may each have an object of one name, and causes are at a chain's end.
            let mut chain = finding.chain.iter().rev().map(|link| &link.object);
            let found = chain.find(|at| at.to_string() == text && !located.contains(*at));
            let unchained = || ObjectRef { cluster: finding.cluster.clone(), ..blamed.clone() };
            located.push(found.cloned().unwrap_or_else(unchained));
        }
        finding.blame = located;
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::analysis::Report;

    #[test]
    fn the_earliest_result_is_read_with_its_blame_in_the_right_cluster() {
        let link = |cluster, depth| json!({"cluster": cluster, "group": "apps", "kind": "Deployment", "namespace": "a", "name": "b", "says": "", "depth": depth});
        let at = "2025-07-01T00:00:00Z";
        let blame = json!(["Deployment/a/b", "Node/n"]);
        let stored = json!({
            "format": 1, "verdict": "failed", "doubts": [], "provider": "sandbox", "modelled": [], "seed": 1,
            "timeScale": {"factor": 1, "floor": "0s"}, "started": at, "seconds": 1.0,
            "suites": [], "rules": [], "waivers": [],
            "clusters": [{
                "name": "hub", "phase": "settled", "from": null, "to": null, "kubernetes": {}, "pools": {},
                "operators": {"total": 0, "atTarget": 0, "unhealthy": []},
            }],
            "findings": [{
                "rule": "r", "severity": "error", "cluster": "hosted", "step": null, "at": at, "since": at, "message": "",
                "blame": blame, "chain": [link("hosted", 0), link("hub", 1)], "preexisting": false, "waived": null,
            }],
        });
        let report: Report = serde_json::from_value(stored).unwrap();
        let finding = &report.findings[0];
        assert_eq!(finding.blame[0], finding.chain[1].object);
        assert_eq!(finding.blame[1].cluster.as_str(), "hosted");
        assert_eq!(serde_json::to_value(finding).unwrap()["blame"], blame);
    }
}
