//! Writes a job's reports, and says where they are.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::error::{JobError, JobResult};
use crate::{
    analysis::Verdict,
    report::{Console, Reports},
};

/// Writes every format into the folder, and prints the summary.
pub fn publish(report: &impl Reports, folder: &Path, console: &Console) -> JobResult<Verdict> {
    let written = report.write(folder);
    let place = if console.is_main() { "reports are in" } else { "saved in" };
    console.print(&format!("\n{}; {place} {}", report.summary(), folder.display()));
    tell_github(report, console);
    written
        .with_context(|| format!("cannot write the reports to {}", folder.display()))
        .map_err(JobError::CouldNotRun)?;
    Ok(report.verdict())
}

/// Says where the evidence was saved, or why it was not. `None` is for a saving that was
/// interrupted.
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
