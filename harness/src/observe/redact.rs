//! Keeps secrets out of the journal, and so out of everything made from it.

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use crate::journal::{Fields, Header};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Text that is, or holds, a key, a kubeconfig or an ignition file.
static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"PRIVATE KEY-----|client-key-data|current-context"?:|"ignition"\s*:|\signition:\s*\n|"auths"\s*:"#,
    )
});
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)pass(word|wd|phrase|$|_)|pwd|secret|token|credential|[_-]key$|(access|api|private)_?key",
    )
});
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?<user>://[^/:@\s]*:) [^/\s]+ (?<host>@)
              | (?<bearer>Bearer\x20) [A-Za-z0-9._~+/=-]{16,}
              | (?<key>(?i:password|passwd|pwd|secret|token|(?:api|access|secret)[_-]?key)=) [^\s&;"']+"#,
    )
});

/// Stands in for a value. It changes when the value does, but its key dies with the process, so
/// nothing can be guessed from it.
fn stand_in(value: &Value) -> Value {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("redacted:{:016x}", KEY.hash_one(value.to_string())).into()
}

/// Masks the passwords in URLs, bearer tokens, and the likes of `--password=…`.
pub fn scrub_text(text: &str) -> Cow<'_, str> {
    match text.contains(['@', '=']) || text.contains("Bearer ") {
        true => CREDENTIAL.replace_all(text, "${user}${bearer}${key}redacted${host}"),
        false => text.into(),
    }
}

/// Masks a program's output a line at a time: besides what [`scrub_text`] does, a kubeconfig's
/// credentials, bare tokens and private keys.
#[derive(Default)]
pub struct Scrubber {
    in_key: bool,
}

impl Scrubber {
    pub fn line(&mut self, line: &str) -> String {
        static BARE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) (?<key>(?i:token|password|client-key-data|client-secret|kubeconfig|tls\.key|dockerconfigjson)"?:\s*"?) [^\s",{]+
                      | sha256~[\w-]{20,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"#,
            )
        });
        let marks = |edge| line.contains(edge) && line.contains("PRIVATE KEY-----");
        let hidden = self.in_key || marks("-----BEGIN");
        self.in_key = hidden && !marks("-----END");
        if hidden {
            "redacted".into()
        } else {
            BARE.replace_all(&scrub_text(line), "${key}redacted").into_owned()
        }
    }
}

/// Masks the variables that are named like credentials, unless a rule needs their values.
pub fn redact_vars(header: &mut Header) {
    let rules = serde_json::to_string(&header.rules).unwrap_or_default();
    for (name, value) in &mut header.vars {
        match value {
            _ if rules.contains(&format!("vars.{name}"))
                || rules.contains(&format!("vars.?{name}")) => {}
            _ if SECRET_NAME.is_match(name) => *value = stand_in(value),
            Value::String(text) => *text = scrub_text(text).into_owned(),
            _ => {}
        }
    }
}

/// Each kind, its maps whose values are secret, and its fields that are secret whole.
const SENSITIVE: [(&str, &[&str], &[&str]); 4] = [
    (
        "Secret",
        &["/data", "/stringData"],
        &["/metadata/annotations/openshift.io~1token-secret.value"],
    ),
    ("MachineConfig", &[], &["/spec/config"]),
    ("Agent", &["/spec/ignitionEndpointHTTPHeaders"], &[]),
    ("Route", &[], &["/spec/tls/key"]),
];

pub fn redact(object: &mut Value) {
    let kind = object.text("kind").to_owned();
    hide(&kind, object);
}

fn hide(kind: &str, object: &mut Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
        // It repeats the object, secrets included.
        metadata
            .get_mut("annotations")
            .and_then(Value::as_object_mut)
            .map(|all| all.remove(LAST_APPLIED));
    }
    let (_, maps, wholes) =
        SENSITIVE.into_iter().find(|(name, ..)| kind == *name).unwrap_or_default();
    for path in maps {
        let values = object.pointer_mut(path).and_then(Value::as_object_mut);
        values
            .into_iter()
            .flat_map(|map| map.values_mut())
            .for_each(|value| *value = stand_in(value));
    }
    for path in wholes {
        object.pointer_mut(path).into_iter().for_each(|value| *value = stand_in(value));
    }
    scrub(object);
}

/// A patch as the journal may keep it.
pub fn redact_patch(kind: &crate::model::GroupKind, patch: &Value) -> Value {
    let mut kept = patch.clone();
    if let Some(operations) = kept.as_array_mut() {
        // An operation's path is too free to tell a secret field by.
        let guarded = SENSITIVE.iter().any(|(name, ..)| kind.kind == *name);
        let values = operations.iter_mut().filter_map(|operation| operation.get_mut("value"));
        values.for_each(|value| if guarded { *value = stand_in(value) } else { scrub(value) });
    } else {
        hide(&kind.kind, &mut kept);
    }
    kept
}

fn scrub(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > 12 && SECRET_TEXT.is_match(text) => {
            *value = stand_in(value)
        }
        Value::String(text) => {
            if let Cow::Owned(masked) = scrub_text(text) {
                *text = masked;
            }
        }
        Value::Array(items) => {
            // A command line: `--token`, and then its value.
            let mut announced = false;
            for item in items {
                let flag = item.as_str().is_some_and(|text| {
                    text.starts_with("--") && !text.contains('=') && SECRET_NAME.is_match(text)
                });
                if std::mem::replace(&mut announced, flag) {
                    *item = stand_in(item)
                } else {
                    scrub(item)
                }
            }
        }
        Value::Object(fields) => {
            // A container's environment variable.
            let named =
                fields.get("name").and_then(Value::as_str).filter(|_| fields.contains_key("value"));
            if named.is_some_and(|name| SECRET_NAME.is_match(name)) {
                fields["value"] = stand_in(&fields["value"]);
            }
            fields.values_mut().for_each(scrub);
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
    fn removes(#[case] mut object: Value) {
        redact(&mut object);
        assert!(!object.to_string().contains("PLANTED"), "{object}");
    }

    #[test]
    fn keeps_what_is_no_secret() {
        let mut object = json!({"kind": "Pod", "spec": {
            "image": "example.com:5000/a@sha256:abc",
            "env": [{"name": "RELEASE_VERSION", "value": "4.19.5"}],
            "message": "Get https://10.0.0.1:6443/a@b: ignition endpoint: down",
        }});
        let original = object.clone();
        redact(&mut object);
        assert_eq!(object, original);
    }

    #[test]
    fn a_change_to_a_secret_still_shows() {
        let redacted = |value: &str| {
            let mut secret = json!({"kind": "Secret", "data": {"a": value}});
            redact(&mut secret);
            secret
        };
        assert_eq!(redacted("one"), redacted("one"));
        assert_ne!(redacted("one"), redacted("two"));
    }
}
