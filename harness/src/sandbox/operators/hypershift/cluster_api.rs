//! Cluster API, with the Agent provider. Its objects are of `v1beta2`, and keep the counts and
//! conditions of `v1beta1`, which HyperShift reads, under `status.deprecated`.

mod agent_machine;
pub mod machine;
pub mod machine_deployment;
pub mod machine_set;
mod machine_status;

use serde_json::{Value, json};

use super::annotations::PAUSED;

/// An object whose status is the `v1beta1` part of this one's.
pub fn deprecated(object: &Value) -> Value {
    json!({"status": object["status"]["deprecated"]["v1beta1"]})
}

/// Whether an object has an annotation whose value does not matter.
fn marked(object: &Value, annotation: &str) -> bool {
    object["metadata"]["annotations"].get(annotation).is_some()
}

/// Whether Cluster API is to act on an object.
fn active(object: &Value) -> bool {
    !marked(object, PAUSED) && object["metadata"]["deletionTimestamp"].is_null()
}

/// The parts of a Machine's spec that only a new Machine can change.
fn identity(spec: &Value) -> [&Value; 2] {
    [&spec["version"], &spec["bootstrap"]["dataSecretName"]]
}
