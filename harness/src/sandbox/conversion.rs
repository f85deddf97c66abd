//! Converts Cluster API's objects between `v1beta2`, which is stored, and `v1beta1`.
//!
//! It moves the fields that the models or the NodePool controller use, and leaves the others as
//! they are.

use serde_json::{Value, json};

use super::json_ext::JsonExt;

/// The version that HyperShift's NodePool controller speaks.
pub const OLD: &str = "v1beta1";

/// Each field's place in `v1beta2`, and its place in `v1beta1`.
const MOVED: [(&str, &str); 12] = [
    ("spec.rollout.strategy", "spec.strategy"),
    ("status.conditions", "status.v1beta2.conditions"),
    ("status.readyReplicas", "status.v1beta2.readyReplicas"),
    ("status.availableReplicas", "status.v1beta2.availableReplicas"),
    ("status.upToDateReplicas", "status.v1beta2.upToDateReplicas"),
    ("status.deprecated.v1beta1.conditions", "status.conditions"),
    ("status.deprecated.v1beta1.readyReplicas", "status.readyReplicas"),
    ("status.deprecated.v1beta1.availableReplicas", "status.availableReplicas"),
    ("status.deprecated.v1beta1.updatedReplicas", "status.updatedReplicas"),
    ("status.deprecated.v1beta1.unavailableReplicas", "status.unavailableReplicas"),
    ("status.initialization.bootstrapDataSecretCreated", "status.bootstrapReady"),
    ("status.initialization.infrastructureProvisioned", "status.infrastructureReady"),
];

/// Removes a field, and the objects that it leaves empty.
fn take(object: &mut Value, path: &str) -> Option<Value> {
    let fields = object.as_object_mut()?;
    let Some((key, rest)) = path.split_once('.') else { return fields.remove(path) };
    let taken = take(fields.get_mut(key)?, rest)?;
    if fields[key] == json!({}) {
        fields.remove(key);
    }
    Some(taken)
}

/// Sets a field, unless something on the way to it is not an object.
fn put(object: &mut Value, path: &str, value: Value) {
    let place = path.split('.').try_fold(object, |parent, key| {
        Some(parent.as_object_mut()?.entry(key).or_insert_with(|| json!({})))
    });
    if let Some(place) = place {
        *place = value;
    }
}

/// An object as it reads in this group and version.
pub fn convert(mut object: Value, api_version: &str) -> Value {
    if object["apiVersion"] == api_version {
        return object;
    }
    let to_old = api_version.ends_with(OLD);
    // The two versions use some of the same places, so everything leaves before anything arrives.
    let moving = MOVED.map(|(new, old)| {
        let (from, to) = if to_old { (new, old) } else { (old, new) };
        (to, take(&mut object, from))
    });
    for (to, value) in moving {
        value.into_iter().for_each(|value| put(&mut object, to, value));
    }
    let namespace = object.namespace().to_owned();
    for path in ["/spec/infrastructureRef", "/spec/template/spec/infrastructureRef"] {
        let Some(reference) = object.pointer_mut(path) else { continue };
        let (kind, name) = (&reference["kind"], &reference["name"]);
        *reference = if to_old {
            // The Agent provider's kinds are of that version too.
            let api_version = format!("{}/{OLD}", reference.str("/apiGroup"));
            json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name})
        } else {
            let group = reference.str("/apiVersion").split('/').next();
            json!({"apiGroup": group, "kind": kind, "name": name})
        };
    }
    put(&mut object, "apiVersion", api_version.into());
    object
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_version_has_its_own_counts_and_a_round_trip_loses_nothing() {
        let new = json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2",
            "metadata": {"namespace": "home"},
            "spec": {
                "rollout": {"strategy": {"type": "OnDelete"}},
                "template": {"spec": {"infrastructureRef": {"apiGroup": "g", "kind": "K", "name": "n"}}},
            },
            "status": {"replicas": 3, "availableReplicas": 2, "deprecated": {"v1beta1": {"availableReplicas": 3}}},
        });
        let reference =
            json!({"apiVersion": "g/v1beta1", "kind": "K", "namespace": "home", "name": "n"});
        let old = json!({
            "apiVersion": "cluster.x-k8s.io/v1beta1",
            "metadata": {"namespace": "home"},
            "spec": {"strategy": {"type": "OnDelete"}, "template": {"spec": {"infrastructureRef": reference}}},
            "status": {"replicas": 3, "availableReplicas": 3, "v1beta2": {"availableReplicas": 2}},
        });
        assert_eq!(super::convert(new.clone(), "cluster.x-k8s.io/v1beta1"), old);
        assert_eq!(super::convert(old, "cluster.x-k8s.io/v1beta2"), new);
    }
}
