//! Kubernetes YAML (manifests, captures, kubeconfigs). The one place that uses `serde_yaml`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Every document of a YAML stream that is not empty.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let (documents, damage) = documents_until_damage(text);
    damage.map_or(Ok(documents), Err)
}

/// The documents before the first that cannot be read, and what is wrong with that one.
pub fn documents_until_damage(text: &str) -> (Vec<Value>, Option<String>) {
    let mut documents = Vec::new();
    let outcome = serde_yaml::Deserializer::from_str(text).try_for_each(|document| {
        let mut value = serde_yaml::Value::deserialize(document).map_err(|e| e.to_string())?;
        value.apply_merge().map_err(|e| e.to_string())?;
        if !value.is_null() {
            documents.push(serde_json::to_value(value).map_err(|e| e.to_string())?);
        }
        Ok(())
    });
    (
        documents,
        outcome.err().map(|why: String| {
            let joined = if why.contains("duplicate entry with key \"apiVersion\"") {
                "; put a line of `---` between two outputs"
            } else {
                ""
            };
            format!("it is not valid YAML: {why}{joined}")
        }),
    )
}

pub fn to_string(value: &impl Serialize) -> String {
    // JSON is YAML too, should the emitter ever refuse.
    serde_yaml::to_string(value).or_else(|_| serde_json::to_string(value)).unwrap_or_default()
}

/// Decodes a text file as editors and PowerShell save them: UTF-8 or UTF-16, with or without a
/// byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16(&units)
            .map_err(|_| "it is not valid UTF-16; save it as UTF-8".to_owned())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=255, 0, 1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, 0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => {
                let line = rest[..error.valid_up_to()].iter().filter(|b| **b == b'\n').count() + 1;
                Err(format!("line {line} is not valid UTF-8; save the file as UTF-8"))
            }
        },
    }
}
