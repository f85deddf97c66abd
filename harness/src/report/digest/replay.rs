//! Judges a stored journal.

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
    /// Also counts its entries.
    pub fn replay(header: Header, entries: Reader) -> Result<(Self, usize), String> {
        let (mut last, mut count, mut digest) = (header.started, 0, Self::new(header)?);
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
