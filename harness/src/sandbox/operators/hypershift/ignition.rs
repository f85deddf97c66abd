//! The ignition server. The NodePool controller puts a release and a config in a token Secret, and
//! the server answers in that Secret whether it could make a payload of them.

use std::io::{Read, Write};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use super::annotations::{IGNITION_CONFIG, IGNITION_REACHED, UPGRADE_TYPE};
use crate::{
    model::{Version, yaml},
    sandbox::{
        error::Reconciled, json_ext::JsonExt, resources::Res, site::Site, store::SharedObject,
    },
};

/// The Secret, in a control-plane namespace, with the server's certificate authority.
pub const AUTHORITY: &str = "ignition-server-ca-cert";
/// What the name of a token Secret starts with. The pool's name and a hash follow.
pub const TOKEN: &str = "token-";
/// What the name of the Secret that a host boots from starts with. It ends as its token's does.
pub const USER_DATA: &str = "user-data-";
/// The versions of Ignition's format that a MachineConfig may have.
const FORMATS: [&str; 7] = ["2.2.0", "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0"];

/// One entry of a Secret.
fn bytes(secret: &Value, key: &str) -> Vec<u8> {
    STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap_or_default()
}

/// One entry of a Secret, as text.
pub fn entry(secret: &Value, key: &str) -> String {
    String::from_utf8_lossy(&bytes(secret, key)).into_owned()
}

/// A Secret's `data`.
pub fn data<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    entries.into_iter().map(|(key, text)| (key, STANDARD.encode(text))).collect()
}

/// A config as a token Secret holds it.
pub fn pack(config: &str) -> Result<String> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(config.as_bytes())?;
    Ok(STANDARD.encode(packed.finish()?))
}

/// The config in a token Secret. For an old control plane, it is only compressed.
fn unpack(token: &Value) -> std::io::Result<String> {
    let packed = bytes(token, "config");
    let compressed = STANDARD.decode(&packed).unwrap_or(packed);
    let mut config = String::new();
    GzDecoder::new(&*compressed).read_to_string(&mut config).map(|_| config)
}

/// Why a token Secret gets no payload.
#[derive(Debug, thiserror::Error)]
enum PayloadError {
    #[error("failed to decode and decompress config: {0}")]
    Packing(#[from] std::io::Error),
    #[error("error parsing manifests: {0}")]
    Syntax(#[from] yaml::YamlError),
    #[error("failed to look up the release image {0}")]
    Release(String),
    #[error("parsing Ignition config failed: unknown version {0:?}")]
    Format(String),
}

/// The payload of a token Secret. No host reads it, so it is just the config.
fn payload(hub: &Site, token: &Value) -> Result<String, PayloadError> {
    let image = entry(token, "release");
    hub.settings().releases.pull(&image).ok_or(PayloadError::Release(image))?;
    for manifest in yaml::documents(&unpack(token)?)? {
        let format = manifest.str("/spec/config/ignition/version");
        if !format.is_empty() && !FORMATS.contains(&format) {
            return Err(PayloadError::Format(format.to_owned()));
        }
    }
    Ok(entry(token, "config"))
}

/// One pass over every token Secret that has no answer yet.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    let unanswered = |secret: &Value| {
        secret.annotation(IGNITION_CONFIG) == "true" && secret["data"]["reason"].is_null()
    };
    for token in hub.store.select(Res::Secret, unanswered) {
        if !hub.after(format_args!("payload/{}", token.uid()), 40..120) {
            continue;
        }
        let answer = match payload(hub, &token) {
            // Only an in-place update reads the payload from the Secret.
            Ok(payload) => data(
                [("reason", "AsExpected"), ("message", "Payload generated successfully")]
                    .into_iter()
                    .chain(
                        (token.annotation(UPGRADE_TYPE) == "InPlace")
                            .then_some(("payload", &*payload)),
                    ),
            ),
            Err(why) => data([
                ("reason", "InvalidConfig"),
                ("message", &*format!("failed to generate payload: {why}")),
            ]),
        };
        hub.store.patch(Res::Secret, &token, json!({"data": answer})).await?;
    }
    Ok(())
}

/// The release in a token Secret's payload, once it has one.
pub fn release(hub: &Site, token: &Value) -> Option<Version> {
    let payload = hub.settings().releases.pull(&entry(token, "release"))?;
    (entry(token, "reason") == "AsExpected").then_some(payload.version)
}

/// Fetches a Machine's payload as its host would, and returns the release that the host boots.
pub async fn fetch(hub: &Site, machine: &Value) -> Reconciled<Option<Version>> {
    let Some(token) = token_of(hub, machine) else { return Ok(None) };
    let release = release(hub, &token);
    if release.is_some() {
        let reached = json!({"metadata": {"annotations": {IGNITION_REACHED: "True"}}});
        hub.store.patch(Res::Secret, &token, reached).await?;
    }
    Ok(release)
}

/// The token Secret that a Machine's user data refers to.
fn token_of(hub: &Site, machine: &Value) -> Option<SharedObject> {
    let suffix = machine.str("/spec/bootstrap/dataSecretName").strip_prefix(USER_DATA)?;
    hub.store.get(Res::Secret, machine.namespace(), &format!("{TOKEN}{suffix}"))
}
