//! `check`: the same judge, on a capture, a stream or an earlier run.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use chrono::TimeDelta;

use super::{
    error::{JobError, JobResult},
    folder, output, partial_kinds,
    replay::StoredJournal,
    reproduce,
    spec::CheckSpec,
};
use crate::{
    analysis::{Digest, Verdict, plain},
    journal::{self, Entry, Header, ProviderKind},
    model::{KindRef, Time},
    observe::capture::{Capture, Times, Wanted},
    plan::RuleSet,
    report::{self, Console},
    rules::{Footprint, MetricQuery, Rule, RuleSpec},
    signals::PrometheusChoice,
};

/// The input as the judge took it.
struct JudgedInput {
    digest: Digest,
    /// A sentence on what was read.
    source: String,
}

/// The most notes on how files were read that are printed.
const MOST_NOTES: usize = 8;
/// An `--at` may be this much before a time in the input, since clocks differ.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(1);

/// Judges the files, shows where their clusters stand, and writes the reports.
pub fn run(spec: &CheckSpec, console: &Console) -> JobResult<Verdict> {
    let folder = folder::choose(spec.judging.artifacts.as_deref(), "check")?;
    // An earlier verdict must not be taken for this one, should the input be refused.
    report::remove_reports(&folder);
    let journal = spec.paths.iter().find_map(|path| journal::find(path));
    let judged = match &journal {
        Some(journal) => judge_run(journal, spec),
        None => judge_capture(spec),
    };
    let JudgedInput { digest, source } = judged.map_err(JobError::BadInput)?;
    console.print(&format!(
        "{}\n{source}",
        report::status(digest.judge().world(), digest.judged_until())
    ));
    let mut report = digest.report();
    if let Some(run) = journal.as_deref().and_then(Path::parent) {
        report.attachments = report::attachments::find(&report, run, &folder);
    }
    output::publish(&report, &folder, console)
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
    let recorded = journal.header.clone();
    RuleSet::amend(&mut journal.header, &spec.judging.rules, &spec.judging.settings)?;
    let Header { rules, vars, time_scale, .. } = journal.header.clone();
    let mut replayed = journal.replay()?;
    for rule in rules.iter().map(|one| &one.rule).filter(|rule| !has_lines_for(&recorded, rule)) {
        let why = format!("the run did not record the lines of {} that it reads", rule.target);
        replayed.digest.doubt_rule(&rule.name, &why);
    }
    for one in rules.iter().filter(|one| !one.is_best_effort() && !recorded.partial.is_empty()) {
        let rule = Rule::compile(&one.rule, &vars, time_scale).ok();
        if let Some(part) = rule.and_then(|rule| partial_kinds::lacking(&recorded, &rule)) {
            replayed.digest.doubt_rule(&one.rule.name, &format!("the run recorded only {part}"));
        }
    }
    for rule in rules.iter().map(|one| &one.rule) {
        let was_made = |asked: &MetricQuery| {
            recorded
                .queries
                .iter()
                .any(|one| (&one.name, &one.query) == (&asked.name, &asked.query))
        };
        if rule.metric().is_ok_and(|asked| asked.is_some_and(|asked| !was_made(&asked))) {
            replayed.digest.doubt_rule(&rule.name, "the run did not make its query");
        }
    }
    let source = format!("Replayed {} entries of {}.", replayed.entries, path.display());
    Ok(JudgedInput { digest: replayed.digest, source })
}

/// Whether a run kept the lines that a rule reads, if it reads any. It keeps only those that one of
/// its own rules matches.
fn has_lines_for(run: &Header, rule: &RuleSpec) -> bool {
    let pattern = |rule: &RuleSpec| rule.log.as_ref().map(|log| log.pattern.clone());
    let mut own = run.rules.iter().map(|recorded| &recorded.rule);
    rule.log.is_none() || own.any(|own| own.target == rule.target && pattern(own) == pattern(rule))
}

/// Judges captures, or an event stream.
fn judge_capture(spec: &CheckSpec) -> Result<JudgedInput> {
    let mut header = RuleSet::load(&spec.judging.rules, &spec.judging.settings)?
        .header(ProviderKind::Capture, Default::default());
    header.command = Some(reproduce::check(spec));
    refuse_prometheus(&header)?;
    let fresh = || Digest::new(header.clone());
    let mut digest = fresh()?;
    let scope = [&*header.scope, &header.background].concat();
    if let ([path], []) = (&*spec.paths, &*spec.logs) {
        if let Some(source) = stream(path, &scope, spec.at, &mut digest) {
            return Ok(JudgedInput { digest, source });
        }
        if digest.has_begun() {
            digest = fresh()?;
        }
    }
    let strict = header.rules.iter().filter(|recorded| !recorded.is_best_effort());
    let read: Vec<_> = strict.flat_map(|recorded| recorded.rule.kinds()).cloned().collect();
    // Each long file asks for it, and it takes a compilation of every rule.
    let footprint = std::cell::LazyCell::new(|| Digest::footprint_of(header.clone()));
    let seen = || footprint.clone();
    let (entries, source) = read_capture(spec, &header, &read, Some(&seen), &mut digest)?;
    entries.into_iter().for_each(|entry| digest.feed_captured(entry));
    Ok(JudgedInput { digest, source })
}

/// Reads captures whole, and returns their entries and what to say of the files. The loss of a kind
/// in `read` is noted in the digest as a doubt.
pub(super) fn read_capture(
    spec: &CheckSpec,
    header: &Header,
    read: &[KindRef],
    seen: Option<&dyn Fn() -> Footprint>,
    digest: &mut Digest,
) -> Result<(Vec<Entry>, String)> {
    refuse_prometheus(header)?;
    let scope = [&*header.scope, &header.background].concat();
    let wanted = Wanted { scope: &scope, read, seen };
    let mut capture = Capture::read(&spec.paths, wanted).map_err(|why| anyhow!(why))?;
    for (name, file) in &spec.logs {
        capture.read_log(name, file, header).map_err(|why| anyhow!(why))?;
    }
    let doubts = capture.doubts();
    let mut lines = vec![count_files(capture.files_read(), capture.skipped.len(), doubts.len())];
    lines.extend(capture.notes.iter().take(MOST_NOTES).map(|note| plain(note, 700)));
    doubts.into_iter().for_each(|why| digest.doubt(why));
    digest.note_skipped(std::mem::take(&mut capture.skipped));
    let (entries, times) = capture.entries(&scope, spec.at);
    lines.extend(check_time(times, spec.at, digest));
    Ok((entries, lines.join("\n")))
}

/// A live server's alerts are of another moment than a capture's objects.
fn refuse_prometheus(header: &Header) -> Result<()> {
    ensure!(
        !matches!(PrometheusChoice::of(&header.vars), Ok(PrometheusChoice::Named(_))),
        "--prometheus goes with --kubeconfig; for a capture, save the answer of /api/v1/alerts in a file, and give that too"
    );
    Ok(())
}

/// Judges a file as it is read, and says what was read. It gives `None` for a file that has to be
/// read whole.
fn stream(path: &Path, scope: &[KindRef], at: Option<Time>, digest: &mut Digest) -> Option<String> {
    let seen = path.is_file().then(|| digest.footprint())?;
    let streamed =
        Capture::read_stream(path, scope, &seen, at, &mut |entry| digest.feed_captured(entry))?;
    let mut lines = vec![count_files(1, 0, streamed.damage.iter().count())];
    if let Some(why) = streamed.damage {
        digest.doubt(format!("{} is damaged: {why}", path.display()));
    }
    lines.extend(check_time(streamed.times, at, digest));
    Some(lines.join("\n"))
}

fn count_files(read: usize, skipped: usize, damaged: usize) -> String {
    format!("Files: {read} read, {skipped} skipped, {damaged} damaged.")
}

/// Doubts an `--at` that is before the data, at which every problem would look new. Returns a
/// warning for one that only leaves out the end of a stream.
fn check_time(
    Times { first, last }: Times,
    at: Option<Time>,
    digest: &mut Digest,
) -> Option<String> {
    let after = |time: Option<Time>| {
        Some(time.filter(|time| Some(*time - CLOCK_MARGIN) > at && at.is_some())?.format("%FT%TZ"))
    };
    if let Some(first) = after(first) {
        digest.doubt(format!(
            "--at is before the data, which begins at {first}; check its date and zone"
        ));
        return None;
    }
    Some(format!(
        "warning: the input holds times after --at, up to {}; those changes were left out.",
        after(last)?
    ))
}
