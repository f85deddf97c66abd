//! Finds the runs under some folders, and those that should be there and are not.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    replay,
    shards::{self, FoundShard},
};
use crate::{
    analysis::{Batch, Gathered, Report},
    journal,
    report::RESULT_FILE,
};

/// The file that says, in place of a result, why a run of a batch was refused.
pub const REFUSAL_FILE: &str = "refused.txt";
/// How deep to look for runs. A CI system puts a few folders of its own around each artifact.
const MAX_DEPTH: usize = 8;

/// A run's result or, if it was killed before it had one, what its journal comes to. `None` is
/// for a folder that is no single run.
fn read(folder: &Path) -> Result<Option<Report>> {
    let file = folder.join(RESULT_FILE);
    let stored = file
        .exists()
        .then(|| Ok::<Value, anyhow::Error>(serde_json::from_slice(&std::fs::read(&file)?)?));
    let result = match (stored, journal::find(folder)) {
        (Some(Ok(result)), _) if result["rules"].is_array() && result.get("runs").is_none() => {
            result
        }
        (_, Some(journal)) => return replay::report_of(&journal).map(Some),
        (Some(Err(error)), None) => {
            return Err(error).context(format!("{} is damaged", file.display()));
        }
        _ => return Ok(None),
    };
    ensure!(
        result["format"] == Report::FORMAT,
        "{} has format {}; use a newer uplevel",
        file.display(),
        result["format"]
    );
    serde_json::from_value(result)
        .map(Some)
        .with_context(|| format!("{} is damaged", file.display()))
}

/// The way from one folder to another, for links that survive a move of both.
fn relative(from: &Path, to: &Path) -> String {
    let [from, to] = [from, to]
        .map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default());
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let way = from
        .components()
        .skip(shared)
        .map(|_| Component::ParentDir)
        .chain(to.components().skip(shared));
    way.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// Adds a run that a batch lists, or else the reason why it is missing.
fn add_planned(gathered: &mut Gathered, name: &str, parent: &Path, output: &Path) {
    let folder = parent.join(name);
    match (read(&folder), std::fs::read_to_string(folder.join(REFUSAL_FILE))) {
        (Ok(Some(report)), _) => gathered.add(report, name, relative(output, &folder)),
        (_, Ok(why)) => gathered.missing.push(format!("{name}: {}", why.trim())),
        (Err(error), _) => gathered.missing.push(format!("{name}: {error:#}")),
        _ => gathered.missing.push(format!("{name} has left no result")),
    }
}

/// Reads one run of a batch, which has ended.
pub fn one_run(name: &str, folder: &Path) -> Gathered {
    let mut gathered = Gathered::default();
    add_planned(&mut gathered, name, folder, folder);
    gathered
}

/// Whether a folder holds another run or batch beneath it, as a CI system's may.
pub fn holds_nested_runs(folder: &Path) -> bool {
    let is_mark = |name: &std::ffi::OsStr| name == RESULT_FILE || name == Batch::FILE;
    let mut beneath =
        walkdir::WalkDir::new(folder).min_depth(1).max_depth(MAX_DEPTH).into_iter().flatten();
    beneath.any(|entry| {
        entry.depth() > 1 && (is_mark(entry.file_name()) || journal::find(entry.path()).is_some())
    })
}

/// Finds every run and batch under the folders. `output` is where the merged reports will go.
pub fn under(folders: &[PathBuf], output: &Path) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    let mut batches = Vec::new();
    let mut seen = BTreeSet::new();
    for given in folders {
        ensure!(given.is_dir(), "there is no folder {}; pass the folders of runs", given.display());
        let walk = walkdir::WalkDir::new(given)
            .follow_links(true)
            .max_depth(MAX_DEPTH)
            .sort_by_file_name();
        let mut any = false;
        for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != "lost+found") {
            let folder = match entry {
                Ok(entry) if entry.file_type().is_dir() => entry.into_path(),
                Err(error) if error.loop_ancestor().is_none() => {
                    gathered.missing.push(error.to_string());
                    continue;
                }
                _ => continue,
            };
            let manifest = folder.join(Batch::FILE);
            if !seen.insert(folder.canonicalize()?) {
                any = true;
            } else if manifest.exists() {
                let batch = serde_json::from_slice::<Batch>(&std::fs::read(&manifest)?);
                let batch = batch.with_context(|| {
                    format!("{} is damaged; download it again", manifest.display())
                })?;
                let own = batch.runs_of(batch.shard);
                seen.extend(own.filter_map(|(_, name)| folder.join(name).canonicalize().ok()));
                batches.push(FoundShard { batch, folder });
                any = true;
            } else if let Some(read) = read(&folder).transpose() {
                match read {
                    Ok(report) => gathered.add(
                        report,
                        &folder.display().to_string(),
                        relative(output, &folder),
                    ),
                    Err(error) => gathered.missing.push(format!("{error:#}")),
                }
                any = true;
            }
        }
        ensure!(
            any,
            "{} holds no run; pass the --artifacts folder of an `e2e`, `watch` or `check`",
            given.display()
        );
    }
    for batch in shards::batches(batches) {
        gathered.missing.extend(shards::missing(&batch));
        let mut runs = Vec::new();
        for FoundShard { batch, folder } in &batch {
            runs.extend(batch.runs_of(batch.shard).map(|(place, name)| (place, name, folder)));
        }
        runs.sort_by_key(|(place, ..)| *place);
        runs.into_iter()
            .for_each(|(_, name, folder)| add_planned(&mut gathered, name, folder, output));
    }
    Ok(gathered)
}
