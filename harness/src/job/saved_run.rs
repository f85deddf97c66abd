//! A run that was cut short, read back from its folder.

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::replay::StoredJournal;
use crate::{
    analysis::Report,
    drivers::settled,
    journal::{self, Ending, Event, View, Writer},
    report::RESULT_FILE,
    run::{Record, ResumeState},
};

/// A run that can be resumed. It holds the journal's lock.
pub struct SavedRun {
    pub folder: PathBuf,
    pub record: Record,
    pub finished: bool,
    pub state: ResumeState,
}

impl SavedRun {
    /// Reads a run's folder, and changes nothing in it.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = journal::find(folder).filter(|_| folder.is_dir());
        let path = path.with_context(|| {
            format!("{} holds no journal; pass the folder of a run", folder.display())
        })?;
        let writer = match Writer::reopen(&path) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                bail!("the run in {} is still going; stop it first", folder.display())
            }
            opened => opened.with_context(|| {
                format!("cannot open {}; pass the folder of a run", path.display())
            })?,
        };
        let stored = StoredJournal::open(&path)?;
        let digest = stored.empty_digest()?;
        let StoredJournal { header, entries, .. } = stored;
        let mut past = Self {
            folder: folder.to_owned(),
            record: Record::new(header, digest, writer),
            finished: false,
            state: ResumeState::of_a_resumed_run(),
        };
        for entry in entries {
            // What a lost line said of a step cannot be guessed.
            let entry =
                entry.context("the run cannot be resumed; `uplevel check` judges the rest")?;
            past.state.take(&entry, entry.at - past.record.latest);
            past.record.latest = entry.at;
            match &entry.event {
                Event::End { ending: Ending::Finished } => past.finished = true,
                Event::End { .. } => {
                    past.state.cleaned_up = true;
                    continue;
                }
                _ => {}
            }
            let marked = matches!(entry.event, Event::Mark { .. });
            past.record.take(entry);
            past.state.saw_upgrade |= marked && settled::under_way(View::of(&past.record.world));
        }
        // Where the journal was lost, only the reports show that the run got to its end.
        past.state.unrecorded = !past.state.cleaned_up && lost_its_journal(folder);
        past.state.cleaned_up |= past.state.unrecorded;
        Ok(past)
    }

    /// The report of one that has finished.
    pub fn report(&self) -> Report {
        self.record.report()
    }
}

/// Whether the run's result.json says that its journal could not be written to the end.
fn lost_its_journal(folder: &Path) -> bool {
    /// 0.1.0 had no field for this, and wrote these words among the doubts.
    const IN_0_1_0: &str = "the journal could not be written";
    let text = std::fs::read_to_string(folder.join(RESULT_FILE)).unwrap_or_default();
    serde_json::from_str::<Report>(&text).is_ok_and(|report| {
        report.journal_lost || report.doubts.iter().any(|doubt| doubt.contains(IN_0_1_0))
    })
}
