//! Runs `check` on labelled captures and recordings, and compares what it says with the labels.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{Ran, count_failures, items, read_json};

#[derive(clap::Args)]
pub struct Args {
    /// A folder with expected.json files somewhere under it
    folder: PathBuf,
}

/// Each label, and where result.json holds the same fact.
const FIELDS: [(&str, &str); 8] = [
    ("verdict", "/verdict"),
    ("phase", "/clusters/0/phase"),
    ("from", "/clusters/0/from"),
    ("to", "/clusters/0/to"),
    ("operators_total", "/clusters/0/operators/total"),
    ("operators_at_target", "/clusters/0/operators/atTarget"),
    ("unhealthy_operators", "/clusters/0/operators/unhealthy"),
    ("pools", "/clusters/0/pools"),
];

/// An expected.json describes either its own folder, or each file in it by name.
fn cases(folder: &Path, found: &mut Vec<(PathBuf, Value)>) -> Result<()> {
    let labels = folder.join("expected.json");
    if labels.is_file() {
        match read_json(&labels)? {
            Value::Object(files) if !files.contains_key("verdict") => {
                found.extend(
                    files.into_iter().map(|(name, expected)| (folder.join(name), expected)),
                );
            }
            expected => found.push((folder.to_owned(), expected)),
        }
        return Ok(());
    }
    let entries = std::fs::read_dir(folder)
        .with_context(|| format!("cannot read the folder {}", folder.display()))?;
    entries
        .flatten()
        .filter(|entry| entry.path().is_dir())
        .try_for_each(|entry| cases(&entry.path(), found))
}

fn differences(ran: &Ran, expected: &Value) -> Vec<String> {
    // A null verdict depends on the tolerances chosen, but is never inconclusive.
    let open = expected["verdict"].is_null();
    let mut differences = Vec::new();
    for (label, pointer) in FIELDS {
        let actual = ran.result.pointer(pointer).unwrap_or(&Value::Null);
        let agrees = match expected.get(label) {
            _ if label == "verdict" && open => *actual == "passed" || *actual == "failed",
            wanted => wanted.is_none_or(|wanted| wanted == actual),
        };
        if !agrees {
            differences.push(format!("{label} is {actual}, not {}", expected[label]));
        }
    }
    // Stricter than the labels ask: nothing may be blamed beyond what they list.
    let wanted = items(&expected["blame"]).filter_map(Value::as_str).collect();
    let actual = ran.blame();
    let only_warned = expected["verdict"] == "passed" && expected.get("as_of").is_none();
    if actual != wanted && !open && !(only_warned && actual.is_superset(&wanted)) {
        differences.push(format!("blame is {actual:?}, not {wanted:?}"));
    }
    differences
}

pub fn run(args: &Args) -> Result<bool> {
    let mut found = Vec::new();
    cases(&args.folder, &mut found)?;
    ensure!(!found.is_empty(), "there is no expected.json under {}", args.folder.display());
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let jobs = std::thread::available_parallelism().map_or(1, usize::from);
    let failed = count_failures(&found, jobs, |(path, expected)| {
        let at = expected["as_of"]
            .as_str()
            .into_iter()
            .flat_map(|time| ["--at", time])
            .map(OsString::from);
        let arguments: Vec<OsString> =
            ["check".into(), path.into()].into_iter().chain(at).collect();
        let ran = Ran::new(&arguments)?;
        let mut differences = differences(&ran, expected);
        // A recording must agree by its status alone, and again with the operator's log beside it.
        let log = path.with_extension("log");
        if path.is_file() && log.is_file() {
            let mut named = OsString::from("--log=cluster-version-operator=");
            named.push(log);
            let with_log =
                self::differences(&Ran::new(arguments.iter().chain([&named]))?, expected);
            differences.extend(
                with_log.into_iter().map(|difference| format!("with its log, {difference}")),
            );
        }
        let name = path.strip_prefix(&args.folder).unwrap_or(path).display();
        let verdict = ran.result["verdict"].as_str().unwrap_or("no verdict");
        if differences.is_empty() {
            println!("agrees   {name}: {verdict}");
        } else {
            println!("DIFFERS  {name}: {}\n{}", differences.join("; "), ran.output);
        }
        Ok(differences.is_empty())
    })?;
    println!("corpus: {} passed, {failed} failed", found.len() - failed);
    Ok(failed == 0)
}
