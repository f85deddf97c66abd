//! Writes a job's reports, and says where they are.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::error::{JobError, JobResult};
use crate::{
    analysis::{Report, Verdict},
    report::{self, Console, Reports, attachments},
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

/// Publishes the report of the run in the folder `run`, with links to its files. If it went wrong,
/// the state of its clusters is printed first, unless it is one run of many.
pub fn publish_run(
    report: &mut Report,
    run: &Path,
    folder: &Path,
    console: &Console,
) -> JobResult<Verdict> {
    report.attachments = attachments::find(report, run, folder);
    if let Some(state) = report::closing_state(report).filter(|_| console.is_main()) {
        console.print(&format!("\n{state}"));
    }
    publish(report, folder, console)
}

/// Adds to a run's reports the links to what was saved after them. The verdict is published first,
/// since a cluster may be slow to give its evidence.
pub fn link_saved_files(report: &mut Report, folder: &Path, console: &Console) {
    let found = attachments::find(report, folder, folder);
    if found != report.attachments {
        report.attachments = found;
        if let Err(error) = report::write_linking_reports(report, folder) {
            console.warn(&format!("the reports have no links to the evidence: {error}"));
        }
    }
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
