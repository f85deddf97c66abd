//! `check`: the same judge, on a capture, a stream or an earlier run.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::{Outcome, args::Check, output, reproduce, watch};
use crate::{
    journal::{self, ProviderKind, Task},
    model::{KindRef, Time},
    observe::capture::Capture,
    plan::RuleSet,
    report::{self, Console, Digest},
};

pub async fn run(args: &Check, console: &Console) -> Outcome {
    if let Some(kubeconfig) = &args.kubeconfig {
        let cluster = (&**kubeconfig, &args.access);
        return watch::start(Task::Check, cluster, &args.judging, &args.settings, console).await;
    }
    let folder = output::folder(args.judging.artifacts.as_deref(), "check")?;
    let (digest, source) = match args.paths.iter().find_map(|path| journal::find(path)) {
        Some(journal) => replay(&journal, args)?,
        None => capture(args)?,
    };
    console.print(&format!(
        "{}\n{source}",
        report::status(digest.judge().world(), digest.judged_until())
    ));
    output::conclude(&digest.report(), &folder, console)
}

fn replay(path: &Path, args: &Check) -> Result<(Digest, String)> {
    let alone = args.paths.len() == 1 && args.at.is_none() && args.log.is_empty();
    ensure!(
        alone,
        "{} is a run, which is judged as it was recorded; give it alone, with no --at or --log",
        path.display()
    );
    let (digest, count) = Digest::replay(path, |header| {
        Ok(RuleSet::amend(header, &args.judging.files(), &args.settings.pairs)?)
    })?;
    Ok((digest, format!("Replayed {count} entries of {}.", path.display())))
}

fn capture(args: &Check) -> Result<(Digest, String)> {
    let mut header = RuleSet::load(&args.judging.files(), &args.settings.pairs)?
        .header(ProviderKind::Capture, Default::default());
    header.command = Some(reproduce::check(args));
    let fresh = || Digest::new(header.clone()).map_err(|why| anyhow!(why));
    let mut digest = fresh()?;
    if let ([path], []) = (&*args.paths, &*args.log) {
        if let Some(note) = stream(path, &header.scope, args.at, &mut digest) {
            return Ok((digest, note));
        }
        if digest.has_begun() {
            digest = fresh()?;
        }
    }
    let mut capture = Capture::read(&args.paths, &header.scope).map_err(|why| anyhow!(why))?;
    for (name, file) in &args.log {
        capture.read_log(name, Path::new(file), &header).map_err(|why| anyhow!(why))?;
    }
    let counts = [capture.files_read, capture.files_skipped, capture.damaged.len()];
    let note = account(counts, capture.latest, args.at);
    capture.damaged.drain(..).for_each(|why| digest.doubt(why));
    capture
        .entries(&header.scope, args.at)
        .into_iter()
        .for_each(|entry| digest.feed_captured(entry));
    Ok((digest, note))
}

/// `None` for a file that has to be read whole.
fn stream(path: &Path, scope: &[KindRef], at: Option<Time>, digest: &mut Digest) -> Option<String> {
    let seen = digest.judge().footprint();
    let streamed =
        Capture::stream(path, (scope, &seen), at, &mut |entry| digest.feed_captured(entry))?;
    let note = account([1, 0, streamed.damage.iter().count()], streamed.latest, at);
    if let Some(why) = streamed.damage {
        digest.doubt(format!("{} is damaged: {why}", path.display()));
    }
    Some(note)
}

fn account([read, skipped, damaged]: [usize; 3], latest: Option<Time>, at: Option<Time>) -> String {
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
