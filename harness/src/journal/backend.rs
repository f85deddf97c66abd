//! What probes have measured of one backend: an API server, a URL or a Service.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Object;
use crate::model::{ClusterName, HumanDuration, Time};

/// How a probe's request reaches its backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Connection {
    /// Over a connection that is opened for it.
    New,
    /// Over a connection that is kept open.
    Reused,
}

impl std::fmt::Display for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The running totals for one kind of connection. An outage that is still open is included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub requests: u64,
    pub failed: u64,
    pub outages: u64,
    pub down_seconds: f64,
    pub longest_seconds: f64,
    pub down: bool,
    /// Why the latest outage began.
    pub error: String,
}

/// What is probed, and the totals so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    pub cluster: ClusterName,
    pub name: String,
    pub target: String,
    pub interval: HumanDuration,
    /// How long it may be down in the whole run, on either kind of connection.
    pub budget: HumanDuration,
    pub new: Tally,
    pub reused: Tally,
}

impl Backend {
    /// The name under which each cluster's API is probed.
    pub const API: &str = "kube-api";

    /// The backend as an object, which is how rules see it.
    pub fn object(&self) -> Option<Arc<Object>> {
        let json = json!({
            "apiVersion": "uplevel/v1",
            "kind": "Backend",
            "metadata": {"name": self.name, "uid": self.name},
            "spec": {
                "target": self.target,
                "interval": self.interval,
                "budget": self.budget,
                "budgetSeconds": self.budget.duration().as_secs_f64(),
            },
            "status": {"new": self.new, "reused": self.reused},
        });
        Object::new(json).ok().map(Arc::new)
    }
}

/// A time during which a backend was down: from the start of the first request that failed to the
/// start of the next that did not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub cluster: ClusterName,
    pub backend: String,
    pub connection: Connection,
    pub from: Time,
    pub to: Time,
    pub error: String,
}
