//! `report`: one run's reports again, or those of many as one.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::{
    error::{JobError, JobResult},
    folder, gather, output, replay,
};
use crate::{
    analysis::{Batch, Merged, Verdict},
    journal,
    report::{Console, RESULT_FILE},
};

/// Rebuilds the reports of one run from its journal, or merges those of the runs under `folders`.
pub fn run(folders: &[PathBuf], artifacts: Option<&Path>, console: &Console) -> JobResult<Verdict> {
    let only = if let [only] = folders { Some(only) } else { None };
    let journal =
        only.and_then(|only| journal::find(only).filter(|_| !gather::holds_nested_runs(only)));
    let whole =
        only.filter(|only| only.is_dir() && (journal.is_some() || only.join(Batch::FILE).exists()));
    let is_target =
        |only: &Path| artifacts.is_none_or(|to| to.canonicalize().ok() == only.canonicalize().ok());
    let folder = match whole.filter(|only| is_target(only)) {
        Some(itself) => itself.clone(),
        None => folder::choose(artifacts, "report")
            .and_then(|folder| refuse_to_overwrite(&folder).map(|()| folder))?,
    };
    if let Some(path) = journal {
        let mut report = replay::report_of(&path).map_err(JobError::BadInput)?;
        let run = path.parent().unwrap_or(&folder);
        return output::publish_run(&mut report, run, &folder, console);
    }
    let gathered = gather::under(folders, &folder).map_err(JobError::BadInput)?;
    output::publish(&Merged::of(gathered, false), &folder, console)
}

/// Refuses a folder that holds the result of a `check`, which has no journal to be made again from.
fn refuse_to_overwrite(folder: &Path) -> JobResult<()> {
    let result = std::fs::read(folder.join(RESULT_FILE)).unwrap_or_default();
    let result: serde_json::Value = serde_json::from_slice(&result).unwrap_or_default();
    if result.is_null() || result.get("runs").is_some() {
        return Ok(());
    }
    Err(JobError::BadInput(anyhow!(
        "{} holds the result of a `check`; choose another --artifacts",
        folder.display()
    )))
}
