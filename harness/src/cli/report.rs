//! `report`: one run's reports again, or those of many as one.

use std::path::Path;

use anyhow::ensure;

use super::{Outcome, args::Report, output};
use crate::{
    journal,
    report::{Batch, Console, Digest, Gathered, Merged, RESULT_FILE},
};

pub fn run(args: &Report, console: &Console) -> Outcome {
    let only = if let [only] = &*args.folders { Some(only) } else { None };
    let journal = only.and_then(|only| journal::find(only).filter(|_| !Gathered::nests(only)));
    let whole =
        only.filter(|only| only.is_dir() && (journal.is_some() || only.join(Batch::FILE).exists()));
    let is_target = |only: &Path| {
        args.artifacts.as_ref().is_none_or(|to| to.canonicalize().ok() == only.canonicalize().ok())
    };
    let folder = match whole.filter(|only| is_target(only)) {
        Some(itself) => itself.clone(),
        None => output::folder(args.artifacts.as_deref(), "report")
            .and_then(|folder| refuse_to_overwrite(&folder).map(|()| folder))?,
    };
    match journal {
        Some(path) => {
            let (digest, _) = Digest::replay(&path, |_| Ok(()))?;
            output::conclude(&digest.report(), &folder, console)
        }
        None => output::conclude(
            &Merged::of(Gathered::under(&args.folders, &folder)?, false),
            &folder,
            console,
        ),
    }
}

/// The result of a `check` has no journal beside it from which to make it again.
fn refuse_to_overwrite(folder: &Path) -> anyhow::Result<()> {
    let result = std::fs::read(folder.join(RESULT_FILE)).unwrap_or_default();
    let result: serde_json::Value = serde_json::from_slice(&result).unwrap_or_default();
    ensure!(
        result.is_null() || result.get("runs").is_some(),
        "{} holds the result of a `check`; choose another --artifacts",
        folder.display()
    );
    Ok(())
}
