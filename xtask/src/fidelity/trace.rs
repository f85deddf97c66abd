//! Reads a real trace, or a sandbox's journal, as a list of changes.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::family::{Cluster, Scenario};

/// One version of an object.
pub struct Change {
    pub cluster: Cluster,
    pub deleted: bool,
    pub object: Value,
}

impl Change {
    /// What tells the object from every other.
    pub fn identity(&self) -> String {
        let metadata = &self.object["metadata"];
        let parts = [&self.object["kind"], &metadata["namespace"], &metadata["name"]];
        parts.into_iter().chain([&metadata["uid"]]).map(Value::to_string).collect()
    }
}

/// The lines of a JSON Lines file, which may be compressed.
fn lines(path: &Path) -> Result<Vec<Value>> {
    let read = || {
        let mut bytes = std::fs::read(path)?;
        if path.extension().is_some_and(|extension| extension == "zst") {
            bytes = zstd::decode_all(&*bytes)?;
        }
        let lines = serde_json::Deserializer::from_slice(&bytes).into_iter();
        anyhow::Ok(lines.collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The changes in `NAME.jsonl`, and in `NAME.guest.jsonl` if there is one.
pub fn real(folder: &Path, name: &str) -> Result<Vec<Change>> {
    let hub = (Cluster::Hub, folder.join(format!("{name}.jsonl")));
    let guest = (Cluster::Guest, folder.join(format!("{name}.guest.jsonl")));
    let mut changes = Vec::new();
    for (cluster, path) in [hub].into_iter().chain(guest.1.is_file().then_some(guest)) {
        changes.extend(lines(&path)?.into_iter().map(|mut line| Change {
            cluster,
            deleted: line["type"] == "DELETED",
            object: line["object"].take(),
        }));
    }
    Ok(changes)
}

/// The changes in a run's journal during a scenario, led by the objects as they were at its start.
pub fn modelled(run: &Path, scenario: &Scenario) -> Result<Vec<Change>> {
    let plain = run.join("journal.jsonl");
    let mut entries = lines(&if plain.is_file() { plain } else { run.join("journal.jsonl.zst") })?;
    let start_of = |step: &Option<String>| {
        let find = |step: &String| {
            let found = entries.iter().position(|entry| entry["stepStart"]["name"] == **step);
            found.with_context(|| format!("{} has no step named `{step}`", run.display()))
        };
        step.as_ref().map(find).transpose()
    };
    let from = start_of(&scenario.from)?.unwrap_or(0);
    let until = start_of(&scenario.until)?.unwrap_or(entries.len());
    ensure!(from < until, "in {}, `until` does not come after `from`", run.display());
    let guests = entries.iter().map(|entry| &entry["cluster"]);
    let guests = guests.filter(|joined| joined["role"] == "hosted");
    let guests: Vec<_> = guests.map(|joined| joined["cluster"].clone()).collect();
    let change = |entry: &mut Value| {
        let entry = entry.get_mut("object")?;
        Some(Change {
            cluster: if guests.contains(&entry["cluster"]) { Cluster::Guest } else { Cluster::Hub },
            deleted: entry["change"] == "DELETED",
            object: entry["object"].take(),
        })
    };
    let (before, during) = entries[..until].split_at_mut(from);
    let latest: BTreeMap<_, _> =
        before.iter_mut().filter_map(change).map(|change| (change.identity(), change)).collect();
    let standing = latest.into_values().filter(|change| !change.deleted);
    Ok(standing.chain(during.iter_mut().filter_map(change)).collect())
}
