//! `check`: the same judge, on a capture, a stream or an earlier run.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::{Outcome, args::Check, output, reproduce, watch};
use crate::{
    journal::{self, ProviderKind, Reader, Task},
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
    let (mut header, entries) = Reader::open(path)?;
    RuleSet::amend(&mut header, &args.judging.files(), &args.settings.pairs)?;
    let (digest, count) =
        Digest::replay(header, entries).map_err(|why| anyhow!("{}: {why}", path.display()))?;
    Ok((digest, format!("Replayed {count} entries of {}.", path.display())))
}

fn capture(args: &Check) -> Result<(Digest, String)> {
    let mut header = RuleSet::load(&args.judging.files(), &args.settings.pairs)?
        .header(ProviderKind::Capture, Default::default());
    header.command = Some(reproduce::check(args));
    let mut capture = Capture::read(&args.paths, &header.scope).map_err(|why| anyhow!(why))?;
    for (name, file) in &args.log {
        capture.read_log(name, Path::new(file), &header).map_err(|why| anyhow!(why))?;
    }
    let (damaged, read, skipped) =
        (std::mem::take(&mut capture.damaged), capture.files_read, capture.files_skipped);
    let later = capture.latest.filter(|latest| args.at.is_some_and(|at| at < *latest));
    let entries = capture.entries(&header.scope, args.at);
    header.started = entries.first().map_or(header.started, |entry| entry.at);
    let mut digest = Digest::new(header).map_err(|why| anyhow!(why))?;
    let mut note = format!("Files: {read} read, {skipped} skipped, {} damaged.", damaged.len());
    if let Some(latest) = later {
        note += &format!(
            "\nwarning: the input holds times after --at, up to {}; check its date and zone.",
            latest.format("%FT%TZ")
        );
    }
    damaged.into_iter().for_each(|why| digest.doubt(why));
    for entry in entries {
        digest.feed(entry);
    }
    Ok((digest, note))
}
