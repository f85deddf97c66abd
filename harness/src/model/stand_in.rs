//! How a run tells a cluster that runs no containers that a process stands in for a Service's pods.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a node that runs no containers gives as its runtime.
pub const NO_RUNTIME: &str = "modelled://0";

/// A Service, and the loopback port that answers for each of its ports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StandIn {
    pub namespace: String,
    pub service: String,
    pub ports: BTreeMap<u16, u16>,
}

impl StandIn {
    /// The namespace of the ConfigMaps. The Service's own may not exist yet.
    pub const NAMESPACE: &str = "kube-system";
    const KEY: &str = "uplevel-stand-in";

    /// The ConfigMap that announces it.
    pub fn config_map(&self) -> Value {
        let name = format!("uplevel.{}.{}", self.namespace, self.service);
        json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"namespace": Self::NAMESPACE, "name": name},
            "data": {Self::KEY: json!(self).to_string()},
        })
    }

    /// Reads such a ConfigMap.
    pub fn of(config_map: &Value) -> Option<Self> {
        let ours = config_map["metadata"]["namespace"] == Self::NAMESPACE;
        serde_json::from_str(config_map["data"][Self::KEY].as_str().filter(|_| ours)?).ok()
    }
}
