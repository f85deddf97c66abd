//! Reads the Kubernetes objects that a suite applies.

use std::path::Path;

use serde_json::Value;

use super::{Problem, catalog, decode::Manifest, document::File};
use crate::journal::{Fields, Vars};

/// Operators' CRDs run to megabytes.
const MAX_BYTES: u64 = 4 << 20;

/// Why a document is not an object that can be applied.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("this object has no `{0}`; add it, as text")]
    Lacks(&'static str),
    #[error("{0} is not a valid name; correct it")]
    InvalidName(String),
}

/// The objects of a file, or of a folder's YAML and JSON files in order of name.
pub fn read(path: &Path, vars: Option<&Vars>) -> Result<Vec<Value>, Problem> {
    let mut files = vec![path.to_owned()];
    if let Ok(entries) = std::fs::read_dir(path) {
        let wanted = |file: &std::path::PathBuf| {
            file.extension().is_some_and(|e| ["yaml", "yml", "json"].iter().any(|x| e == *x))
        };
        files = entries.flatten().map(|entry| entry.path()).filter(wanted).collect();
        files.sort();
    }
    let mut objects = Vec::new();
    for file in files {
        let bytes = catalog::read_bounded(&file, MAX_BYTES)?;
        for document in File::parse(file.display().to_string(), Some(file), &bytes)? {
            let Manifest(object) = document.decode(&document.root, vars)?;
            objects.extend(unpack(object).map_err(|why| document.problem(&document.root, why))?);
        }
    }
    if objects.is_empty() {
        return Err(Problem::in_file(
            &path.display().to_string(),
            "it holds no objects; check the path",
        ));
    }
    Ok(objects)
}

/// The object itself, or the items of a `List`.
pub fn unpack(mut object: Value) -> Result<Vec<Value>, ManifestError> {
    let listed = object.text("kind").ends_with("List");
    let mut objects = match object.get_mut("items").filter(|_| listed).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => vec![object],
    };
    for object in &mut objects {
        quote_text(object);
        let needed = ["apiVersion", "kind", "metadata.name"];
        if let Some(key) = needed.into_iter().find(|key| object.text(key).is_empty()) {
            return Err(ManifestError::Lacks(key));
        }
        let namespace = object.text("metadata.namespace");
        let name = object.text("metadata.name");
        if [namespace, name].iter().any(|part| part.contains(['/', '%', '?', '#', ' '])) {
            return Err(ManifestError::InvalidName(label(object)));
        }
    }
    Ok(objects)
}

/// Where Kubernetes takes only text, a variable that holds a number or a flag means its text.
fn quote_text(object: &mut Value) {
    let plain = object["apiVersion"] == "v1";
    let maps = ["/metadata/labels", "/metadata/annotations"]
        .into_iter()
        .chain(["/data", "/stringData"].into_iter().filter(|_| plain));
    for map in maps {
        let values = object
            .pointer_mut(map)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|map| map.values_mut());
        values
            .filter(|value| value.is_number() || value.is_boolean())
            .for_each(|value| *value = value.to_string().into());
    }
}

/// An object as `Kind/name`.
pub fn label(object: &Value) -> String {
    format!("{}/{}", object.text("kind"), object.text("metadata.name"))
}
