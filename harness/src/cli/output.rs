//! Where a command's results go.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Failure, Outcome};
use crate::{
    journal,
    report::{self, Console, Report},
};

/// Picks the folder, and makes sure that it can be used, without creating it.
pub fn folder(chosen: Option<&Path>, label: &str) -> Result<PathBuf> {
    let Some(folder) = chosen else {
        let label: String =
            label.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let name = format!(
            "{}-{label}-{:04x}",
            chrono::Utc::now().format("%Y%m%d-%H%M%S"),
            fastrand::u16(..)
        );
        return Ok(Path::new("artifacts").join(name));
    };
    let nearest = folder.ancestors().find(|path| path.exists());
    ensure!(
        nearest.is_none_or(Path::is_dir),
        "{} cannot be a folder, because a file is in the way; choose another --artifacts",
        folder.display()
    );
    ensure!(
        !folder.join(journal::FILE_NAME).exists(),
        "{} holds an earlier run, which is never overwritten; choose another --artifacts",
        folder.display()
    );
    Ok(folder.to_owned())
}

pub fn conclude(report: &Report, folder: &Path, console: &Console) -> Outcome {
    let written = report::write(report, folder);
    console.print(&format!("\n{}; reports are in {}", report::summary(report), folder.display()));
    written
        .with_context(|| format!("cannot write the reports to {}", folder.display()))
        .map_err(Failure::Trouble)?;
    Ok(report.verdict)
}
