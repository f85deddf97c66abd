//! Reads the pieces of a long YAML List.

use super::{ParsedFile, latest_time};
use crate::{
    model::{Json, yaml},
    observe::capture::{
        limits::{self, OverLimit},
        long_lists::Piece,
    },
};

impl ParsedFile {
    /// Takes in a list whose items are still text, on several cores.
    pub(super) fn take_long_list(&mut self, list: &Json, pieces: &[Piece]) {
        let workers = std::thread::available_parallelism().map_or(1, usize::from).min(4);
        let read = |pieces: &[Piece]| {
            let mut part = Self { bulk: self.bulk.clone(), ..Self::default() };
            pieces.iter().for_each(|piece| part.take_piece(piece, list));
            part
        };
        let parts: Vec<_> = std::thread::scope(|threads| {
            let shares = pieces.chunks(pieces.len().div_ceil(workers));
            let started: Vec<_> = shares.map(|share| threads.spawn(|| read(share))).collect();
            let joined = started.into_iter().map(|thread| thread.join());
            joined.map(|part| part.unwrap_or_else(|why| std::panic::resume_unwind(why))).collect()
        });
        for part in parts {
            self.objects.extend(part.objects);
            self.uses.extend(part.uses);
            self.latest = self.latest.max(part.latest);
            self.damage.extend(part.damage);
        }
        self.check_list(list);
    }

    fn take_piece(&mut self, piece: &Piece, list: &Json) {
        let items = match yaml::documents(piece.text) {
            Ok(mut documents) => Json::from(documents.pop().unwrap_or_default()),
            Err(_) if !self.damage.is_empty() => return,
            Err(why) => {
                // In its own place, it gives the file's line numbers.
                let placed = "\n".repeat(piece.lines_before) + piece.text;
                return self.malformed(yaml::documents(&placed).err().unwrap_or(why).to_string());
            }
        };
        if limits::has_long_text(&items) {
            return self.damage.push(OverLimit::Text.into());
        }
        self.latest = self.latest.max(latest_time(&items));
        if let Json::List(items) = items {
            items.into_iter().for_each(|item| self.take_item(item, list));
        }
    }
}
