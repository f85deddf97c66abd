//! `check`: the same judge, on a capture, a stream or an earlier run.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::{Outcome, args::Check, output, reproduce, watch};
use crate::{
    journal::{self, Header, ProviderKind, Reader, Task},
    model::Time,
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
    if let ([path], []) = (&*args.paths, &*args.log)
        && let Some(judged) = stream(path, &header, args.at)?
    {
        return Ok(judged);
    }
    let mut capture = Capture::read(&args.paths, &header.scope).map_err(|why| anyhow!(why))?;
    for (name, file) in &args.log {
        capture.read_log(name, Path::new(file), &header).map_err(|why| anyhow!(why))?;
    }
    let damaged = std::mem::take(&mut capture.damaged);
    let note = account(
        [capture.files_read, capture.files_skipped, damaged.len()],
        capture.latest,
        args.at,
    );
    let entries = capture.entries(&header.scope, args.at);
    header.started = entries.first().map_or(header.started, |entry| entry.at);
    let mut digest = Digest::new(header).map_err(|why| anyhow!(why))?;
    damaged.into_iter().for_each(|why| digest.doubt(why));
    for entry in entries {
        digest.feed(entry);
    }
    Ok((digest, note))
}

/// `None` for a file that has to be read whole.
fn stream(path: &Path, header: &Header, at: Option<Time>) -> Result<Option<(Digest, String)>> {
    // Compiling the rules twice is not worth it for a short file.
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 1 << 16) {
        return Ok(None);
    }
    let seen = Digest::new(header.clone()).map_err(|why| anyhow!(why))?.judge().footprint();
    let mut digest = None;
    let streamed = Capture::stream(path, (&header.scope, &seen), at, &mut |entry| {
        let digest = digest
            .get_or_insert_with(|| Digest::new(Header { started: entry.at, ..header.clone() }));
        digest.as_mut().map(|digest| digest.feed(entry)).ok();
    });
    let Some((streamed, Ok(mut digest))) = streamed.zip(digest) else { return Ok(None) };
    let note = account([1, 0, streamed.damage.iter().count()], streamed.latest, at);
    streamed
        .damage
        .into_iter()
        .for_each(|why| digest.doubt(format!("{} is damaged: {why}", path.display())));
    Ok(Some((digest, note)))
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
