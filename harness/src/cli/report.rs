//! `report`: one run's reports again, or those of many as one.

use anyhow::{anyhow, ensure};

use super::{Outcome, args::Report, output};
use crate::{
    journal::{self, Reader},
    report::{Batch, Console, Digest, Gathered, Merged},
};

pub fn run(args: &Report, console: &Console) -> Outcome {
    let only = if let [only] = &*args.folders { Some(only) } else { None };
    let whole = only.filter(|only| {
        only.is_dir() && (journal::find(only).is_some() || only.join(Batch::FILE).exists())
    });
    let is_target = |folder: &std::path::Path| {
        args.artifacts.as_ref().is_some_and(|to| {
            to.canonicalize().ok().zip(folder.canonicalize().ok()).is_some_and(|(a, b)| a == b)
        })
    };
    let folder = match whole.filter(|only| args.artifacts.is_none() || is_target(only)) {
        Some(itself) => itself.clone(),
        None => {
            let folder = output::folder(args.artifacts.as_deref(), "report")?;
            refuse_to_overwrite(&folder)?;
            folder
        }
    };
    match only.and_then(|only| journal::find(only)) {
        Some(path) => {
            let (header, entries) = Reader::open(&path)?;
            let (digest, _) = Digest::replay(header, entries)
                .map_err(|why| anyhow!("{}: {why}", path.display()))?;
            output::conclude(&digest.report(), &folder, console)
        }
        None => output::conclude(
            &Merged::of(Gathered::under(&args.folders, &folder)?, false),
            &folder,
            console,
        ),
    }
}

/// The result of a `check` has no journal from which to make it again.
fn refuse_to_overwrite(folder: &std::path::Path) -> anyhow::Result<()> {
    let result = std::fs::read(folder.join(crate::report::RESULT_FILE)).unwrap_or_default();
    let result: serde_json::Value = serde_json::from_slice(&result).unwrap_or_default();
    ensure!(
        result["provider"] != "capture" || result.get("runs").is_some(),
        "{} holds the only result of a `check`; choose another --artifacts",
        folder.display()
    );
    Ok(())
}
