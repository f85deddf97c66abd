//! Whether some trouble began before a cluster's latest upgrade, by what its objects say.

use chrono::TimeDelta;
use serde::Serialize;

use super::{Cluster, Fields, Object};
use crate::model::{Time, kinds};

/// When trouble began, relative to the upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Onset {
    Before,
    During,
    /// Long after the upgrade had ended, and not lately.
    After,
    /// The record does not show when the upgrade was.
    Unknown,
}

/// How long after a control plane's upgrade its nodes and add-ons may still be following it.
const AFTERMATH: TimeDelta = TimeDelta::hours(24);
/// How long before an API server is replaced the upgrade may have begun.
const LEAD: TimeDelta = TimeDelta::hours(6);
/// Trouble that is this much older than the latest rollout was there before it.
const CHRONIC: TimeDelta = TimeDelta::days(7);

impl Onset {
    /// Places trouble that began at `since`.
    pub fn of(cluster: &Cluster, since: Time, now: Time) -> Self {
        match cluster.cluster_version() {
            Some(version) => Self::by_history(version, since, now),
            None => Self::by_creation_times(cluster, since, now),
        }
    }

    fn by_history(version: &Object, since: Time, now: Time) -> Self {
        let [newest, earlier @ .., _install] = version.items("status.history") else {
            return Self::Unknown;
        };
        // An update that was redirected began with the first of its entries.
        let first = earlier.iter().take_while(|entry| entry["state"] == "Partial").last();
        let long_after = |ended| since > ended + AFTERMATH && now > since + AFTERMATH;
        match first.unwrap_or(newest).time("startedTime") {
            None => Self::Unknown,
            Some(began) if since < began => Self::Before,
            Some(_) if newest.time("completionTime").is_some_and(long_after) => Self::After,
            Some(_) => Self::During,
        }
    }

    /// Plain Kubernetes keeps no history, but an upgrade replaces the API servers' pods or the nodes.
    fn by_creation_times(cluster: &Cluster, since: Time, now: Time) -> Self {
        let created = |object: &std::sync::Arc<Object>| object.time("metadata.creationTimestamp");
        let pods = cluster.list_in(&kinds::POD, "kube-system");
        let servers = pods.filter(|pod| pod.label("component") == Some("kube-apiserver"));
        let nodes = || cluster.list(&kinds::NODE).filter_map(created);
        let replaced = servers.filter_map(created).min().max(nodes().min());
        let rolled_out = || nodes().chain(cluster.list(&kinds::REPLICA_SET).filter_map(created));
        let chronic = since + CHRONIC < now && rolled_out().any(|time| since + CHRONIC < time);
        if chronic || replaced.is_some_and(|time| since + LEAD < time) {
            Self::Before
        } else {
            Self::Unknown
        }
    }
}
