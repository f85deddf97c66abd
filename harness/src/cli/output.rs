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
    report::{Batch, Console, RESULT_FILE, Reports},
};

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
        parent => new_folder(&parent.unwrap_or("artifacts".into()), label),
    }
}

pub fn new_folder(parent: &Path, label: &str) -> PathBuf {
    let label: String =
        label.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    parent.join(format!(
        "{}-{label}-{:04x}",
        chrono::Utc::now().format("%Y%m%d-%H%M%S"),
        fastrand::u16(..)
    ))
}

/// Picks the folder, and makes sure that it can be used, without creating it.
pub fn folder(chosen: Option<&Path>, label: &str) -> Result<PathBuf> {
    let folder = &chosen.map_or_else(|| default_folder(label), Path::to_owned);
    let nearest = folder.ancestors().find(|path| path.exists());
    ensure!(
        nearest.is_none_or(Path::is_dir),
        "{} cannot be a folder, because a file is in the way; choose another --artifacts",
        folder.display()
    );
    ensure!(
        !holds_a_run(folder),
        "{} holds an earlier run, which is never overwritten; choose another --artifacts, or use `uplevel resume`",
        folder.display()
    );
    Ok(folder.to_owned())
}

pub fn conclude(report: &impl Reports, folder: &Path, console: &Console) -> Outcome {
    let written = report.write(folder);
    let place = if console.is_main() { "reports are in" } else { "saved in" };
    console.print(&format!("\n{}; {place} {}", report.summary(), folder.display()));
    tell_github(report, console);
    written
        .with_context(|| format!("cannot write the reports to {}", folder.display()))
        .map_err(Failure::Trouble)?;
    Ok(report.verdict())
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
fn tell_github(report: &impl Reports, console: &Console) {
    if !console.is_main() || std::env::var_os("GITHUB_ACTIONS").is_none_or(|set| set != "true") {
        return;
    }
    report.annotations().iter().for_each(|line| console.command(line));
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return };
    let file = File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "{}", report.markdown())) {
        console.print(&format!(
            "The job's summary could not be written to {}: {error}",
            path.display()
        ));
    }
}
