//! A hash of everything that decides what a recording holds, apart from uplevel's own steps.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{items, repository};

/// The start of a text's SHA-256.
fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// Rust source without its comments, imports, unit tests or layout.
fn essence_of_rust(source: &str) -> Result<String> {
    let code = source.split("\n#[cfg(test)]\nmod ").next().unwrap_or_default();
    let ignored = Regex::new(r"(?m)^\s*//.*$|^\s*(pub(\(\w+\))? )?use [^;]*;")?;
    let code = ignored.replace_all(code, "");
    // rustfmt adds and removes trailing commas as it wraps lines.
    Ok(code.chars().filter(|c| !c.is_whitespace() && *c != ',').collect())
}

/// The hash of the sandbox's source.
pub fn of_sandbox() -> Result<String> {
    let mut text = String::new();
    for entry in walkdir::WalkDir::new(repository("harness/src/sandbox")).sort_by_file_name() {
        let path = entry?.into_path();
        // Only the benchmarks use bare.rs.
        if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("bare.rs")
        {
            text += &essence_of_rust(&std::fs::read_to_string(&path)?)?;
        }
    }
    Ok(hash(&text))
}

/// The names under every `include` key, at any depth.
fn includes(value: &Value) -> Vec<&str> {
    let own = value["include"].as_str();
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    own.into_iter().chain(fields.chain(items(value)).flat_map(includes)).collect()
}

/// Adds the hash of a built-in profile or suite, and of those that it extends or includes.
pub fn add_file(folder: &str, name: &str, hashes: &mut BTreeMap<String, String>) -> Result<()> {
    let file = format!("{folder}/{name}.yaml");
    if hashes.contains_key(&file) {
        return Ok(());
    }
    let mut document: Value = read_yaml(&repository(&file))?;
    document["description"].take();
    hashes.insert(file, hash(&document.to_string()));
    let others = document["extends"].as_str().into_iter().chain(includes(&document));
    others.into_iter().try_for_each(|other| add_file(folder, other, hashes))
}

/// A YAML file with one document.
pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_yaml::from_str(&std::fs::read_to_string(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::essence_of_rust;

    #[test]
    fn only_a_change_of_code_counts() {
        let essence = |source| essence_of_rust(source).unwrap();
        let original = essence("use a::b;\nfn f() { g(1, 2) }");
        let laid_out = "use a::{\n    b, c,\n};\n/// Doc.\nfn f() {\n    // Why.\n    g(\n1,\n2,\n)\n}\n#[cfg(test)]\nmod tests {}";
        assert_eq!(original, essence(laid_out));
        assert_ne!(original, essence("use a::b;\nfn f() { g(1, 3) }"));
    }
}
