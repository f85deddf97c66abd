//! Where a command's results go.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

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
        "{} holds an earlier run, which is never overwritten; choose another --artifacts, or use `uplevel resume`",
        folder.display()
    );
    Ok(folder.to_owned())
}

pub fn conclude(report: &Report, folder: &Path, console: &Console) -> Outcome {
    let written = report::write(report, folder);
    console.print(&format!("\n{}; reports are in {}", report::summary(report), folder.display()));
    tell_github(report, console);
    written
        .with_context(|| format!("cannot write the reports to {}", folder.display()))
        .map_err(Failure::Trouble)?;
    Ok(report.verdict)
}

/// `None` is for a saving that was interrupted.
pub fn mention_evidence(saved: Option<std::io::Result<Option<PathBuf>>>, console: &Console) {
    match saved {
        Some(Ok(Some(saved))) => console.print(&format!(
            "The objects, events and logs along the chains are in {}",
            saved.display()
        )),
        Some(Err(error)) => console.print(&format!("The evidence could not be saved: {error}")),
        _ => {}
    }
}

/// In a GitHub Actions job, adds annotations and the job's summary.
fn tell_github(report: &Report, console: &Console) {
    // A quiet run is one of many, which may be meant to fail.
    if console.is_quiet() || std::env::var_os("GITHUB_ACTIONS").is_none_or(|set| set != "true") {
        return;
    }
    report::annotations(report).iter().for_each(|line| console.print(line));
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return };
    let file = File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "{}", report::markdown(report))) {
        console.print(&format!(
            "The job's summary could not be written to {}: {error}",
            path.display()
        ));
    }
}
