//! Chooses the folder for a job's journal and reports.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::error::{JobError, JobResult};
use crate::{analysis::Batch, journal, report::RESULT_FILE};

fn holds_a_run(folder: &Path) -> bool {
    journal::find(folder).is_some() || folder.join(Batch::FILE).exists()
}

/// The folder that OpenShift CI or Prow collects, if it is still free; or else a new one.
fn default_folder(label: &str) -> PathBuf {
    let collected = ["ARTIFACT_DIR", "ARTIFACTS"]
        .into_iter()
        .filter_map(std::env::var_os)
        .find(|path| !path.is_empty());
    match collected.map(PathBuf::from) {
        Some(folder) if !holds_a_run(&folder) && !folder.join(RESULT_FILE).exists() => folder,
        parent => fresh(&parent.unwrap_or("artifacts".into()), label),
    }
}

/// Names a new folder under `parent`, by the time and a label.
pub fn fresh(parent: &Path, label: &str) -> PathBuf {
    let label: String =
        label.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    parent.join(format!(
        "{}-{label}-{:04x}",
        chrono::Utc::now().format("%Y%m%d-%H%M%S"),
        fastrand::u16(..)
    ))
}

/// Picks the folder, and makes sure that it can be used, without creating it.
pub fn choose(chosen: Option<&Path>, label: &str) -> JobResult<PathBuf> {
    let folder = chosen.map_or_else(|| default_folder(label), Path::to_owned);
    let nearest = folder.ancestors().find(|path| path.exists());
    let obstacle = if nearest.is_some_and(|path| !path.is_dir()) {
        "cannot be a folder, because a file is in the way; choose another --artifacts"
    } else if holds_a_run(&folder) {
        "holds an earlier run, which is never overwritten; choose another --artifacts, or use `uplevel resume`"
    } else {
        return Ok(folder);
    };
    Err(JobError::BadInput(anyhow!("{} {obstacle}", folder.display())))
}
