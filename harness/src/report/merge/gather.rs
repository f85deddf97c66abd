//! Finds the runs under some folders, and those that should be there and are not.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Batch, Run};
use crate::{
    journal,
    model::numbered,
    report::{Digest, RESULT_FILE},
};

/// In place of a result, why a run of a batch was refused.
pub const REFUSAL_FILE: &str = "refused.txt";
/// A CI system puts a few folders of its own around each artifact.
const DEEPEST: usize = 8;

#[derive(Clone, Default)]
pub struct Gathered {
    pub(super) runs: Vec<Run>,
    pub(super) missing: Vec<String>,
}

/// A run's result or, if it was killed before it had one, what its journal comes to. `None` is
/// for a folder that is no single run.
fn read(folder: &Path) -> Result<Option<Run>> {
    let file = folder.join(RESULT_FILE);
    let stored = file
        .exists()
        .then(|| Ok::<Value, anyhow::Error>(serde_json::from_slice(&std::fs::read(&file)?)?));
    let result = match (stored, journal::find(folder)) {
        (Some(Ok(result)), _) if result["rules"].is_array() && result.get("runs").is_none() => {
            result
        }
        (_, Some(journal)) => {
            serde_json::to_value(Digest::replay(&journal, |_| Ok(()))?.0.report())?
        }
        (Some(Err(error)), None) => {
            return Err(error).context(format!("{} is damaged", file.display()));
        }
        _ => return Ok(None),
    };
    ensure!(
        result["format"] == 1,
        "{} has format {}; use a newer uplevel",
        file.display(),
        result["format"]
    );
    let mut run: Run =
        serde_json::from_value(result).with_context(|| format!("{} is damaged", file.display()))?;
    if let Some(first) = run.clusters.first().filter(|_| run.to.is_none()) {
        (run.from, run.to) = (first.from.clone(), first.to.clone());
    }
    Ok(Some(run))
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

impl Gathered {
    fn add(&mut self, run: Run, name: &str, folder: &Path, output: &Path) {
        // The same artifact is easily downloaded twice. The same run judged anew is another result.
        let substance = |run: &Run| {
            serde_json::to_string(&(
                run.started,
                run.seconds,
                run.seed,
                &run.command,
                run.verdict,
                &run.doubts,
                &run.findings,
                &run.rules,
            ))
            .ok()
        };
        if self
            .runs
            .iter()
            .any(|known| known.started == run.started && substance(known) == substance(&run))
        {
            return;
        }
        let name = numbered(name)
            .find(|name| self.runs.iter().all(|known| known.name != *name))
            .unwrap_or_default();
        self.runs.push(Run { name, folder: relative(output, folder), ..run });
    }

    fn add_planned(&mut self, name: &str, parent: &Path, output: &Path) {
        let folder = parent.join(name);
        match (read(&folder), std::fs::read_to_string(folder.join(REFUSAL_FILE))) {
            (Ok(Some(run)), _) => self.add(run, name, &folder, output),
            (_, Ok(why)) => self.missing.push(format!("{name}: {}", why.trim())),
            (Err(error), _) => self.missing.push(format!("{name}: {error:#}")),
            _ => self.missing.push(format!("{name} has left no result")),
        }
    }

    /// One run of a batch, which has ended.
    pub fn of_run(name: &str, folder: &Path) -> Self {
        let mut gathered = Self::default();
        gathered.add_planned(name, folder, folder);
        gathered
    }

    /// One shard by itself, which answers for no other. `ended` is by place in the batch.
    pub fn of_shard(batch: &Batch, ended: &BTreeMap<usize, Self>) -> Self {
        let mut gathered = Self::default();
        for (index, name) in batch.runs_of(batch.shard) {
            match ended.get(&index).cloned() {
                Some(Self { runs, missing }) => {
                    gathered.runs.extend(runs);
                    gathered.missing.extend(missing);
                }
                None => gathered.missing.push(format!("{name} has not been run to its end")),
            }
        }
        gathered
    }

    /// Whether a folder holds another run or batch beneath it, as a CI system's may.
    pub fn nests(folder: &Path) -> bool {
        let is_mark = |name: &std::ffi::OsStr| name == RESULT_FILE || name == Batch::FILE;
        let mut beneath =
            walkdir::WalkDir::new(folder).min_depth(1).max_depth(DEEPEST).into_iter().flatten();
        beneath.any(|entry| {
            entry.depth() > 1
                && (is_mark(entry.file_name()) || journal::find(entry.path()).is_some())
        })
    }

    /// `output` is where the merged reports will go.
    pub fn under(folders: &[PathBuf], output: &Path) -> Result<Self> {
        let mut gathered = Self::default();
        let mut batches = Vec::new();
        let mut seen = BTreeSet::new();
        for given in folders {
            ensure!(
                given.is_dir(),
                "there is no folder {}; pass the folders of runs",
                given.display()
            );
            let walk = walkdir::WalkDir::new(given)
                .follow_links(true)
                .max_depth(DEEPEST)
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
                    batches.push((batch, folder));
                    any = true;
                } else if let Some(read) = read(&folder).transpose() {
                    match read {
                        Ok(run) => {
                            gathered.add(run, &folder.display().to_string(), &folder, output)
                        }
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
        let mut commands = BTreeMap::<_, Vec<_>>::new();
        batches.iter().for_each(|one| {
            commands.entry((&one.0.id, one.0.shard.count())).or_default().push(one)
        });
        commands.values().for_each(|shards| gathered.add_shards(shards, output));
        Ok(gathered)
    }

    /// In the order of the whole batch, whichever order the shards were given in.
    fn add_shards(&mut self, shards: &[&(Batch, PathBuf)], output: &Path) {
        let whole = &shards[0].0;
        for absent in
            whole.shard.siblings().filter(|one| shards.iter().all(|(batch, _)| batch.shard != *one))
        {
            let runs: Vec<_> = whole.runs_of(absent).map(|(_, name)| name).collect();
            self.missing.push(format!(
                "shard {absent} of batch {} is missing, with its runs: {}",
                whole.id,
                if runs.is_empty() { "none".into() } else { runs.join(", ") }
            ));
        }
        for (index, name) in whole.runs.iter().enumerate() {
            let holders = shards.iter().filter(|(batch, _)| batch.shard.holds(index));
            holders.for_each(|(_, folder)| self.add_planned(name, folder, output));
        }
    }
}
