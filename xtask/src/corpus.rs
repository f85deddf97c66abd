//! Runs `check` on labelled captures and recordings, and compares what it says with the labels.

use std::{
    collections::BTreeSet,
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

/// The files of a case. A hub's recording may have its hosted cluster's beside it.
fn inputs(path: &Path) -> Vec<PathBuf> {
    let guest = path.with_extension("guest.jsonl");
    let beside = [path.with_file_name("hub-version.json"), guest.clone()];
    let beside = beside.into_iter().filter(|file| guest.is_file() && file.is_file());
    [path.to_owned()].into_iter().chain(beside).collect()
}

/// Runs `check` on a case, as of the time `at` if there is one.
fn check(path: &Path, at: &Value, more: Option<OsString>) -> Result<Ran> {
    let at = at.as_str().into_iter().flat_map(|time| ["--at", time]).map(OsString::from);
    let inputs = inputs(path).into_iter().map(OsString::from);
    Ran::new(["check".into()].into_iter().chain(inputs).chain(at).chain(more))
}

fn blamed_by_errors(ran: &Ran) -> BTreeSet<&str> {
    let errors = items(&ran.result["findings"]).filter(|finding| finding["severity"] == "error");
    errors.flat_map(|finding| items(&finding["blame"])).filter_map(Value::as_str).collect()
}

/// Compares a recording, judged some hours after its end, with its label `later`.
fn later_differences(ran: &Ran, later: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    if ran.result["verdict"] != later["verdict"] {
        differences.push(format!("verdict is {}, not {}", ran.result["verdict"], later["verdict"]));
    }
    let actual = blamed_by_errors(ran);
    let wanted: BTreeSet<_> = items(&later["blame"]).filter_map(Value::as_str).collect();
    // These labels name the deepest cause only. A node's pool shares its blame, and the recordings'
    // scripted operator does not say which pool it waits for.
    let shares = ["MachineConfigPool/", "NodePool/", "ClusterOperator/machine-config"];
    let explained = |object: &&str| {
        wanted.iter().any(|cause| cause.starts_with("Node/"))
            && shares.iter().any(|kind| object.starts_with(kind))
    };
    if !actual.is_superset(&wanted) || !actual.difference(&wanted).all(explained) {
        differences.push(format!("blame is {actual:?}, not {wanted:?}"));
    }
    differences
}

/// Compares the blame with labels that name the causes, the objects on their chains, and the rest.
fn blame_differences(ran: &Ran, expected: &Value) -> Vec<String> {
    let labelled = |key| items(&expected[key]).filter_map(Value::as_str).collect::<BTreeSet<_>>();
    let (causes, also_fine) = (labelled("blame"), labelled("also_fine"));
    let blamed = ran.blame();
    let missed = causes.difference(&blamed).map(|cause| format!("{cause} is not blamed"));
    let by_errors = blamed_by_errors(ran);
    // An absent object is in no list, so anything but a cause and its chain counts as innocent.
    let wronged =
        by_errors.iter().filter(|one| !causes.contains(*one) && !also_fine.contains(*one));
    missed.chain(wronged.map(|object| format!("{object} is blamed, and is innocent"))).collect()
}

fn differences(ran: &Ran, path: &Path, expected: &Value) -> Vec<String> {
    // Where there is a hosted cluster's recording, the labels describe that cluster.
    let cluster = if inputs(path).len() > 1 { "/clusters/1/" } else { "/clusters/0/" };
    // A null verdict depends on the tolerances chosen, but is never inconclusive.
    let open = expected["verdict"].is_null();
    let mut differences = Vec::new();
    for (label, pointer) in FIELDS {
        let actual =
            ran.result.pointer(&pointer.replace("/clusters/0/", cluster)).unwrap_or(&Value::Null);
        let agrees = match expected.get(label) {
            _ if label == "verdict" && open => *actual == "passed" || *actual == "failed",
            wanted => wanted.is_none_or(|wanted| wanted == actual),
        };
        if !agrees {
            differences.push(format!("{label} is {actual}, not {}", expected[label]));
        }
    }
    if expected.get("innocent").is_some() {
        differences.extend(blame_differences(ran, expected));
        return differences;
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
        let mut ran = check(path, &expected["as_of"], None)?;
        let mut differences = differences(&ran, path, expected);
        // A recording must agree by its status alone, and again with the operator's log beside it.
        let log = path.with_extension("log");
        if path.is_file() && log.is_file() {
            let mut named = OsString::from("--log=cluster-version-operator=");
            named.push(log);
            let with_log =
                self::differences(&check(path, &expected["as_of"], Some(named))?, path, expected);
            differences.extend(
                with_log.into_iter().map(|difference| format!("with its log, {difference}")),
            );
        }
        if let Some(later) = expected.get("later").filter(|_| differences.is_empty()) {
            ran = check(path, &later["at"], None)?;
            let found = later_differences(&ran, later).into_iter();
            differences.extend(found.map(|difference| format!("later, {difference}")));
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
