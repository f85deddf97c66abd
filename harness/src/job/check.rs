//! `check`: the same judge, on a capture, a stream or an earlier run.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::{
    error::{JobError, JobResult},
    folder, output,
    replay::StoredJournal,
    reproduce,
    spec::CheckSpec,
};
use crate::{
    analysis::{Digest, Verdict},
    journal::{self, ProviderKind},
    model::{KindRef, Time},
    observe::capture::Capture,
    plan::RuleSet,
    report::{self, Console},
};

/// The input as the judge took it.
struct JudgedInput {
    digest: Digest,
    /// A sentence on what was read.
    source: String,
}

/// How many of a capture's files were of each sort.
struct FileCounts {
    read: usize,
    skipped: usize,
    damaged: usize,
}

/// Judges the files, shows where their clusters stand, and writes the reports.
pub fn run(spec: &CheckSpec, console: &Console) -> JobResult<Verdict> {
    let folder = folder::choose(spec.judging.artifacts.as_deref(), "check")?;
    let judged = match spec.paths.iter().find_map(|path| journal::find(path)) {
        Some(journal) => judge_run(&journal, spec),
        None => judge_capture(spec),
    };
    let JudgedInput { digest, source } = judged.map_err(JobError::BadInput)?;
    console.print(&format!(
        "{}\n{source}",
        report::status(digest.judge().world(), digest.judged_until())
    ));
    output::publish(&digest.report(), &folder, console)
}

/// Replays an earlier run's journal, with any rules and variables that were given.
fn judge_run(path: &Path, spec: &CheckSpec) -> Result<JudgedInput> {
    let alone = spec.paths.len() == 1 && spec.at.is_none() && spec.logs.is_empty();
    ensure!(
        alone,
        "{} is a run, which is judged as it was recorded; give it alone, with no --at or --log",
        path.display()
    );
    let mut journal = StoredJournal::open(path)?;
    RuleSet::amend(&mut journal.header, &spec.judging.rules, &spec.judging.settings)?;
    let replayed = journal.replay()?;
    let source = format!("Replayed {} entries of {}.", replayed.entries, path.display());
    Ok(JudgedInput { digest: replayed.digest, source })
}

/// Judges captures, or an event stream.
fn judge_capture(spec: &CheckSpec) -> Result<JudgedInput> {
    let mut header = RuleSet::load(&spec.judging.rules, &spec.judging.settings)?
        .header(ProviderKind::Capture, Default::default());
    header.command = Some(reproduce::check(spec));
    let fresh = || Digest::new(header.clone());
    let mut digest = fresh()?;
    if let ([path], []) = (&*spec.paths, &*spec.logs) {
        if let Some(source) = stream(path, &header.scope, spec.at, &mut digest) {
            return Ok(JudgedInput { digest, source });
        }
        if digest.has_begun() {
            digest = fresh()?;
        }
    }
    let mut capture = Capture::read(&spec.paths, &header.scope).map_err(|why| anyhow!(why))?;
    for (name, file) in &spec.logs {
        capture.read_log(name, file, &header).map_err(|why| anyhow!(why))?;
    }
    let counts = FileCounts {
        read: capture.files_read,
        skipped: capture.files_skipped,
        damaged: capture.damaged.len(),
    };
    let source = describe_files(counts, capture.latest, spec.at);
    capture.damaged.drain(..).for_each(|why| digest.doubt(why));
    capture
        .entries(&header.scope, spec.at)
        .into_iter()
        .for_each(|entry| digest.feed_captured(entry));
    Ok(JudgedInput { digest, source })
}

/// Judges a file as it is read, and says what was read. It gives `None` for a file that has to be
/// read whole.
fn stream(path: &Path, scope: &[KindRef], at: Option<Time>, digest: &mut Digest) -> Option<String> {
    let seen = digest.judge().footprint();
    let streamed =
        Capture::read_stream(path, scope, &seen, at, &mut |entry| digest.feed_captured(entry))?;
    let counts = FileCounts { read: 1, skipped: 0, damaged: streamed.damage.iter().count() };
    let source = describe_files(counts, streamed.latest, at);
    if let Some(why) = streamed.damage {
        digest.doubt(format!("{} is damaged: {why}", path.display()));
    }
    Some(source)
}

/// Says how many files were read, and warns if they hold times after `at`.
fn describe_files(counts: FileCounts, latest: Option<Time>, at: Option<Time>) -> String {
    let FileCounts { read, skipped, damaged } = counts;
    let later = latest.filter(|latest| at.is_some_and(|at| at < *latest)).map(|latest| {
        format!(
            "\nwarning: the input holds times after --at, up to {}; check its date and zone.",
            latest.format("%FT%TZ")
        )
    });
    format!(
        "Files: {read} read, {skipped} skipped, {damaged} damaged.{}",
        later.unwrap_or_default()
    )
}
