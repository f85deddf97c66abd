//! Keeps secrets out of the journal, and so out of everything made from it.

use std::{
    borrow::Cow,
    fmt::Display,
    hash::{BuildHasher, RandomState},
    io::Write,
    path::Path,
    sync::OnceLock,
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::scrub::{
    MASK, SECRET_NAME, SECRET_TEXT, has_keyword, is_harmless, is_secret_key, learn_secret,
    looks_secret, mask_credentials,
};
use crate::{
    journal::{Fields, RecordedRule, Vars},
    model::{GroupKind, Json, Tree},
};

/// The annotation in which kubectl keeps a copy of the object.
pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The key with which stand-ins are hashed.
static KEY: OnceLock<String> = OnceLock::new();

fn random_key() -> String {
    // The standard library seeds these from the system.
    let part = |index: u8| format!("{:016x}", RandomState::new().hash_one(index));
    (0..2).map(part).collect()
}

/// Keeps the key of the stand-ins in a file, so that a resumed run makes the same ones.
pub fn use_key(file: &Path) {
    KEY.get_or_init(|| {
        let fresh = random_key();
        let create = |folder: &Path| {
            std::fs::create_dir_all(folder)?;
            let mut private = tempfile::NamedTempFile::new_in(folder)?;
            private.write_all(fresh.as_bytes())?;
            private.persist_noclobber(file).map_err(|failure| failure.error)
        };
        // If there is a key already, or can be none, this fails.
        file.parent().map(create);
        std::fs::read_to_string(file).ok().filter(|key| key.len() == fresh.len()).unwrap_or(fresh)
    });
}

/// Stands in for a value. It changes when the value does, and its key is in no run's folder, so
/// nothing can be guessed from it.
fn stand_in(value: &impl Display) -> String {
    let hash = Sha256::digest(format!("{}{value}", KEY.get_or_init(random_key)));
    format!("{MASK}:{}", hex::encode(&hash[..8]))
}

/// Masks the variables that look like credentials, unless a rule needs their values.
pub fn redact_vars(vars: &mut Vars, rules: &[RecordedRule]) {
    let rules = serde_json::to_string(rules).unwrap_or_default();
    let read = |name: &str| {
        rules.contains(&format!("vars.{name}")) || rules.contains(&format!("vars.?{name}"))
    };
    for (_, value) in
        vars.iter_mut().filter(|(name, value)| looks_secret(name, value) && !read(name))
    {
        value.as_str().into_iter().for_each(learn_secret);
        *value = stand_in(value).into();
    }
}

/// Paths into an object, each a list of keys.
type Paths = &'static [&'static [&'static str]];

/// Where the objects of one kind keep secrets.
#[derive(Clone, Copy, Default)]
struct SecretFields {
    /// The maps whose values are secret.
    maps: Paths,
    /// The fields that are secret whole.
    wholes: Paths,
}

/// Where a kind keeps secrets, if it is known to.
fn secret_fields(kind: &str) -> Option<SecretFields> {
    Some(match kind {
        "Secret" => SecretFields {
            maps: &[&["data"], &["stringData"]],
            wholes: &[&["metadata", "annotations", "openshift.io/token-secret.value"]],
        },
        "MachineConfig" => SecretFields { maps: &[], wholes: &[&["spec", "config"]] },
        "Agent" => SecretFields { maps: &[&["spec", "ignitionEndpointHTTPHeaders"]], wholes: &[] },
        "Route" => SecretFields { maps: &[], wholes: &[&["spec", "tls", "key"]] },
        _ => return None,
    })
}

/// Replaces an object's secrets with stand-ins, and drops its managed fields.
pub fn redact(object: &mut Json) {
    hide(secret_fields(object.text("kind")), object);
}

/// The value at a path, if there is one.
fn reach<'a>(object: &'a mut Json, path: &[&str]) -> Option<&'a mut Json> {
    path.iter().try_fold(object, |value, key| value.get_mut(key))
}

/// Replaces a value with its stand-in.
fn mask(value: &mut Json) {
    *value = stand_in(value).into();
}

/// Redacts an object, or a merge patch, whose kind keeps its secrets in these fields.
fn hide(sensitive: Option<SecretFields>, object: &mut Json) {
    if let Some(metadata) = object.get_mut("metadata") {
        metadata.remove("managedFields");
        // It repeats the object, secrets included.
        metadata.get_mut("annotations").into_iter().for_each(|all| all.remove(LAST_APPLIED));
    }
    let SecretFields { maps, wholes } = sensitive.unwrap_or_default();
    for path in maps {
        if let Some(Json::Map(map)) = reach(object, path) {
            map.values_mut().for_each(mask);
        }
    }
    for path in wholes {
        reach(object, path).into_iter().for_each(mask);
    }
    scrub(object);
}

/// A patch as the journal may keep it.
pub fn redact_patch(kind: &GroupKind, patch: &Value) -> Value {
    let mut kept = Json::from(patch);
    let sensitive = secret_fields(&kind.kind);
    if let Json::List(operations) = &mut kept {
        let values = operations.iter_mut().filter_map(|operation| operation.get_mut("value"));
        // An operation's path is too free to tell a secret field by.
        values.for_each(if sensitive.is_some() { mask } else { scrub });
    } else {
        hide(sensitive, &mut kept);
    }
    Value::from(&kept)
}

/// Masks whatever looks like a secret, at any depth.
fn scrub(value: &mut Json) {
    match value {
        Json::Text(text) if !has_keyword(text) => {}
        Json::Text(text) if text.len() > 12 && SECRET_TEXT.is_match(text) => mask(value),
        Json::Text(text) => {
            if let Cow::Owned(masked) = mask_credentials(text, |secret| stand_in(&secret)) {
                *text = masked.into();
            }
        }
        Json::List(items) => {
            // A command line: `--token`, and then its value.
            let mut announced = false;
            for item in items {
                let flag = item.as_str().is_some_and(|text| {
                    text.starts_with("--") && !text.contains('=') && SECRET_NAME.is_match(text)
                });
                if std::mem::replace(&mut announced, flag) { mask(item) } else { scrub(item) }
            }
        }
        Json::Map(fields) => {
            // A container's environment variable.
            let name = fields.get("value").and_then(|_| fields.get("name")?.as_str());
            let secret = name.is_some_and(|name| SECRET_NAME.is_match(name));
            if secret {
                fields.get_mut("value").into_iter().for_each(mask);
            }
            for (key, field) in fields.iter_mut() {
                let secret =
                    field.as_str().is_some_and(|text| is_secret_key(key) && !is_harmless(text));
                if secret { mask(field) } else { scrub(field) }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case(json!({"kind": "Secret", "data": {"a": "PLANTED"}, "stringData": {"b": "PLANTED"}}))]
    #[case(json!({"kind": "Secret", "metadata": {"annotations": {LAST_APPLIED: "PLANTED"}}}))]
    #[case(json!({"kind": "Node", "metadata": {"managedFields": ["PLANTED"]}}))]
    #[case(json!({"kind": "MachineConfig", "spec": {"config": {"storage": "PLANTED"}}}))]
    #[case(json!({"kind": "Agent", "spec": {"ignitionConfigOverrides": "{\"ignition\": \"PLANTED\"}"}}))]
    #[case(json!({"kind": "ConfigMap", "data": {"config": "spec:\n  config:\n    ignition:\n      PLANTED"}}))]
    #[case(json!({"kind": "ConfigMap", "data": {"k": "current-context: a\nusers: [{token: PLANTED}]"}}))]
    #[case(json!({"kind": "HostedCluster", "spec": {"httpProxy": "http://me:PLANTED@proxy:3128"}}))]
    #[case(json!({"kind": "Pod", "spec": {"env": [{"name": "REGISTRY_HTTP_SECRET", "value": "PLANTED"}]}}))]
    #[case(json!({"kind": "Pod", "spec": {"env": [{"name": "DB_PASS", "value": "PLANTED"}, {"name": "SIGNING_KEY", "value": "PLANTED"}]}}))]
    #[case(json!({"kind": "Pod", "spec": {"args": ["--db-password=PLANTED", "--token", "PLANTED", "db://h?a=b&password=PLANTED"]}}))]
    #[case(json!({"kind": "ConfigMap", "data": {"password": "PLANTED", "app.ini": "a = b\napi_key = PLANTED"}}))]
    #[case(json!({"kind": "Pod", "spec": {"httpHeaders": [{"name": "Authorization", "value": "Basic PLANTED"}]}}))]
    fn removes(#[case] object: Value) {
        let mut object = Json::from(object);
        redact(&mut object);
        assert!(!object.to_string().contains("PLANTED"), "{object}");
    }

    #[rstest]
    #[case("adminPassword", "PLANTED")]
    #[case("registry", r#"{"auths": {"r": {"auth": "PLANTED"}}}"#)]
    #[case("login", "sha256~PLANTEDPLANTEDPLANTED")]
    #[case("proxy", "http://me:PLANTED@proxy")]
    fn a_variable_is_secret_by_its_name_or_its_value(#[case] name: &str, #[case] value: &str) {
        let mut vars = Vars::from([(name.into(), value.into()), ("to".into(), "4.19.5".into())]);
        redact_vars(&mut vars, &[]);
        assert!(vars[name].to_string().starts_with("\"redacted:") && vars["to"] == "4.19.5");
    }

    #[test]
    fn keeps_what_is_no_secret() {
        let mut object = Json::from(json!({"kind": "Pod", "spec": {
            "image": "example.com:5000/a@sha256:abc",
            "env": [{"name": "RELEASE_VERSION", "value": "4.19.5"}],
            "existingSecret": "db",
            "automountServiceAccountToken": true,
            "message": "Get https://10.0.0.1:6443/a@b: ignition endpoint: down",
        }}));
        let original = object.clone();
        redact(&mut object);
        assert_eq!(object, original);
    }

    #[test]
    fn a_change_to_a_secret_still_shows() {
        let redacted = |value: &str| {
            let mut secret = Json::from(json!({"kind": "Secret", "data": {"a": value}}));
            redact(&mut secret);
            secret
        };
        assert_eq!(redacted("one"), redacted("one"));
        assert_ne!(redacted("one"), redacted("two"));
    }
}
