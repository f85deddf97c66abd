//! Judges a stored journal.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::Digest;
use crate::journal::{Header, Reader};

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

impl Digest {
    /// Also counts its entries. `amend` may change the rules first.
    pub fn replay(
        path: &Path,
        amend: impl FnOnce(&mut Header) -> Result<()>,
    ) -> Result<(Self, usize)> {
        let (mut header, entries) = Reader::open(path)?;
        amend(&mut header)?;
        let mut last = header.started;
        let mut count = 0;
        let mut digest = Self::new(header).map_err(|why| anyhow!("{}: {why}", path.display()))?;
        read_ahead(entries, |entry| match entry {
            Ok(entry) => {
                (last, count) = (entry.at, count + 1);
                digest.feed(entry);
            }
            Err(damage) => digest.doubt(damage.to_string()),
        });
        digest.cut_short(last);
        Ok((digest, count))
    }
}
