//! Opens a stored journal, and judges it again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{
    analysis::{Digest, Report},
    journal::{Header, Reader},
};

/// A journal whose header has been read, and whose entries have not.
pub struct StoredJournal {
    /// Its rules may be changed before the entries are judged.
    pub header: Header,
    pub entries: Reader,
    path: PathBuf,
}

/// A journal that has been judged to its end.
pub struct Replayed {
    pub digest: Digest,
    /// How many entries could be read.
    pub entries: usize,
}

impl StoredJournal {
    pub fn open(path: &Path) -> Result<Self> {
        let (header, entries) = Reader::open(path)?;
        Ok(Self { header, entries, path: path.to_owned() })
    }

    /// A digest with the header's rules, and no entries yet.
    pub fn empty_digest(&self) -> Result<Digest> {
        Digest::new(self.header.clone()).with_context(|| self.path.display().to_string())
    }

    /// Judges every entry. A damaged line, or a missing end, becomes a doubt.
    pub fn replay(self) -> Result<Replayed> {
        let mut digest = self.empty_digest()?;
        let mut last = self.header.started;
        let mut entries = 0;
        read_ahead(self.entries, |entry| match entry {
            Ok(entry) => {
                last = entry.at;
                entries += 1;
                digest.feed(entry);
            }
            Err(damage) => digest.doubt(damage.to_string()),
        });
        digest.cut_short(last);
        Ok(Replayed { digest, entries })
    }
}

/// The report that a journal comes to under its own rules.
pub fn report_of(journal: &Path) -> Result<Report> {
    Ok(StoredJournal::open(journal)?.replay()?.digest.report())
}

/// Parses on one core while `take` judges on another.
fn read_ahead<T: Send>(mut items: impl Iterator<Item = T> + Send, take: impl FnMut(T)) {
    let (send, batches) = std::sync::mpsc::sync_channel(4);
    std::thread::scope(|threads| {
        let batch = move || {
            Some(items.by_ref().take(64).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
        };
        threads
            .spawn(move || std::iter::from_fn(batch).try_for_each(|batch| send.send(batch).ok()));
        batches.into_iter().flatten().for_each(take);
    });
}
