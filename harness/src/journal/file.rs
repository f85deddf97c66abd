//! The journal on disk: JSON Lines, a header and then one entry a line. A long one is packed.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    Entry, Event, Header,
    location::{PACKED_NAME, PLAIN_NAME, find},
    reader::{open_text, read_line},
};

/// The size at which a journal is packed. Up to it, one is easy to follow with `tail` and `jq`.
const MOST_PLAIN_BYTES: usize = 32 << 20;

/// Compresses what is written to a journal's file.
type Packer = zstd::Encoder<'static, File>;

/// Appends to a journal. It locks the file, so that a run that is alive cannot be resumed.
pub struct Writer {
    path: PathBuf,
    file: File,
    packer: Option<Packer>,
    /// How much more it takes before it is packed.
    room: Option<usize>,
    /// Whether the run can be resumed, and so must outlast a loss of power.
    durable: bool,
}

impl Writer {
    /// Starts a journal with its header. Fails if the folder already holds one.
    pub fn create(folder: &Path, header: &Header) -> io::Result<Self> {
        if find(folder).is_some() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let path = folder.join(PLAIN_NAME);
        let file = File::create_new(&path)?;
        // Some network file systems have no locks, which is no reason not to run.
        file.try_lock().ok();
        let mut writer = Self {
            path,
            file,
            packer: None,
            room: Some(MOST_PLAIN_BYTES),
            durable: header.invocation.is_some(),
        };
        writer.write_line(header)?;
        Ok(writer)
    }

    /// Opens a journal to carry it on, and changes nothing until [`Self::repair_tail`]. The error
    /// for one that is being written is `WouldBlock`.
    pub fn reopen(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).open(path)?;
        match file.try_lock() {
            Err(busy @ std::fs::TryLockError::WouldBlock) => Err(busy.into()),
            _ => Ok(Self { path: path.to_owned(), file, packer: None, room: None, durable: true }),
        }
    }

    /// Hands on each line with its ending, but for a last one that is torn. Returns their length.
    fn whole_lines(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<usize> {
        let mut text = open_text(&self.path)?;
        let mut length = 0;
        loop {
            let mut line = read_line(&mut text)?;
            if !line.ends_with(b"\n") {
                if line.is_empty()
                    || (length > 0 && serde_json::from_slice::<Entry>(&line).is_err())
                {
                    return Ok(length);
                }
                line.push(b'\n');
            }
            take(&line)?;
            length += line.len();
        }
    }

    /// Ends a last line that is whole, and cuts off one that is torn.
    pub fn repair_tail(&mut self) -> io::Result<()> {
        // A frame that was left open cannot be carried on.
        if self.path.ends_with(PACKED_NAME) {
            return self.pack();
        }
        let length = self.whole_lines(|_| Ok(()))?;
        self.room = Some(MOST_PLAIN_BYTES.saturating_sub(length));
        if length as u64 > self.file.metadata()?.len() {
            self.file.write_all(b"\n")
        } else {
            self.file.set_len(length as u64)
        }
    }

    /// Rewrites the journal compressed. The new file replaces the old only once it holds
    /// everything.
    fn pack(&mut self) -> io::Result<()> {
        let [partial, packed, plain] = [".journal.partial", PACKED_NAME, PLAIN_NAME]
            .map(|name| self.path.with_file_name(name));
        let file = File::create(&partial)?;
        file.try_lock().ok();
        let copy = || {
            let mut packer = Packer::new(file.try_clone()?, 1)?;
            packer.include_checksum(true)?;
            self.whole_lines(|line| packer.write_all(line))?;
            packer.flush()?;
            file.sync_all()?;
            std::fs::rename(&partial, &packed).map(|()| packer)
        };
        self.packer = Some(copy().inspect_err(|_| drop(std::fs::remove_file(&partial)))?);
        self.file = file;
        self.path = packed;
        std::fs::remove_file(plain).ok();
        Ok(())
    }

    /// Writes an entry, and syncs to disk those that `resume` depends on.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.write_line(entry)?;
        match entry.event {
            Event::StepStart(_) | Event::Intent(_) | Event::Request(_) | Event::StepEnd(_)
                if self.durable =>
            {
                self.file.sync_data()
            }
            Event::End { .. } => self.packer.as_mut().map_or(Ok(()), Packer::do_finish),
            _ => Ok(()),
        }
    }

    /// Writes one line with no buffering, so that a killed run loses at most its last line.
    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = Vec::with_capacity(8192);
        serde_json::to_writer(&mut line, value)?;
        line.push(b'\n');
        if self.room.take_if(|room| *room < line.len()).is_some() {
            // If there is no space for a copy, it carries on as it is.
            self.pack().ok();
        }
        self.room = self.room.map(|room| room - line.len());
        match &mut self.packer {
            Some(packer) => packer.write_all(&line).and_then(|()| packer.flush()),
            None => self.file.write_all(&line),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::{
        super::{Ending, Reader},
        *,
    };

    fn entry(event: Event) -> Entry {
        Entry { at: Default::default(), event }
    }

    fn count(path: &Path) -> usize {
        Reader::open(path).unwrap().1.map(Result::unwrap).count()
    }

    #[rstest]
    fn a_journal_outlasts_a_crash_at_any_byte(#[values(false, true)] packed: bool) {
        let header = json!({
            "format": 1, "uplevel": "0", "started": "2025-07-01T00:00:00Z", "provider": "kind", "modelled": [],
            "timeScale": {"factor": 1, "floor": "0s"}, "scope": [], "vars": {}, "rules": [], "waivers": [], "steps": [],
        });
        let folder = tempfile::tempdir().unwrap();
        let mut writer =
            Writer::create(folder.path(), &serde_json::from_value(header).unwrap()).unwrap();
        writer.room = packed.then_some(100);
        let mut sizes = Vec::new();
        for _ in 0..6 {
            writer.append(&entry(Event::Tick {})).unwrap();
            sizes.push(writer.file.metadata().unwrap().len() as usize);
        }
        let path = find(folder.path()).unwrap();
        assert_eq!(path.ends_with(PACKED_NAME), packed);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        assert!(Writer::reopen(&path).is_err(), "the lock was lost");
        drop(writer);
        let bytes = std::fs::read(&path).unwrap();
        for cut in sizes[3]..=bytes.len() {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join(path.file_name().unwrap());
            std::fs::write(&path, &bytes[..cut]).unwrap();
            let kept = count(&path);
            let whole = 4 + sizes[4..].iter().filter(|size| **size <= cut).count();
            assert!(kept == whole || kept == whole + 1, "{kept} entries at byte {cut}");
            let mut writer = Writer::reopen(&path).unwrap();
            writer.repair_tail().unwrap();
            writer.append(&entry(Event::End { ending: Ending::Finished })).unwrap();
            assert_eq!(count(&path), kept + 1);
            assert!(!packed || zstd::decode_all(File::open(&path).unwrap()).is_ok());
        }
    }
}
