//! The journal on disk: JSON Lines, a header and then one entry a line.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Entry, Event, FORMAT, Header};

pub const FILE_NAME: &str = "journal.jsonl";

/// It holds a lock on the file, so that a run that is alive cannot be resumed.
pub struct Writer {
    file: File,
    /// Whether the run can be resumed, and so must outlast a loss of power.
    durable: bool,
}

impl Writer {
    /// Fails if the folder already holds a journal.
    pub fn create(folder: &Path, header: &Header) -> io::Result<Self> {
        let file = File::create_new(folder.join(FILE_NAME))?;
        // Some network file systems have no locks, which is no reason not to run.
        file.try_lock().ok();
        let mut writer = Self { file, durable: header.invocation.is_some() };
        writer.line(header)?;
        Ok(writer)
    }

    /// Opens a journal to carry it on, and changes nothing yet. The error for one that is being
    /// written is `WouldBlock`.
    pub fn reopen(folder: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).open(folder.join(FILE_NAME))?;
        match file.try_lock() {
            Err(busy @ std::fs::TryLockError::WouldBlock) => Err(busy.into()),
            _ => Ok(Self { file, durable: true }),
        }
    }

    /// Ends a last line that is whole, and cuts off one that is torn.
    pub fn mend(&mut self) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(0))?;
        let (mut lines, mut line, mut whole) = (BufReader::new(&self.file), Vec::new(), 0);
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            whole += line.len() as u64;
            line.clear();
        }
        match whole == 0 || serde_json::from_slice::<Entry>(&line).is_ok() {
            true => self.file.write_all(b"\n"),
            false => self.file.set_len(whole),
        }
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.line(entry)?;
        let binding = matches!(
            entry.event,
            Event::StepStart(_) | Event::Intent(_) | Event::Request(_) | Event::StepEnd(_)
        );
        if self.durable && binding { self.file.sync_data() } else { Ok(()) }
    }

    /// One unbuffered write a line, so that a killed run loses at most its last line.
    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.file.write_all(&line)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}:{line}: this line is damaged ({why})", path.display())]
    Damaged { path: PathBuf, line: usize, why: String },
    #[error("{}: this journal has format {found}, and this uplevel reads up to {FORMAT}; use a newer uplevel", path.display())]
    TooNew { path: PathBuf, found: u64 },
}

/// Yields the entries. It carries on past a damaged line, drops a torn last one, and passes
/// over the end of a run that was then resumed.
pub struct Reader {
    path: PathBuf,
    file: Option<BufReader<File>>,
    line: usize,
    ahead: Option<Result<Entry, ReadError>>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<(Header, Self), ReadError> {
        let file =
            File::open(path).map_err(|source| ReadError::Io { path: path.into(), source })?;
        let mut reader =
            Self { path: path.into(), file: Some(BufReader::new(file)), line: 0, ahead: None };
        let first = reader.next_line().transpose()?.unwrap_or_default();
        let loose: serde_json::Value = reader.parse(&first)?;
        match loose["format"].as_u64() {
            Some(found) if found > FORMAT.into() => {
                Err(ReadError::TooNew { path: path.into(), found })
            }
            _ => Ok((reader.parse(&first)?, reader)),
        }
    }

    fn next_line(&mut self) -> Option<Result<Vec<u8>, ReadError>> {
        let mut line = Vec::new();
        self.line += 1;
        match self.file.as_mut()?.read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(_) => Some(Ok(line)),
            Err(source) => {
                self.file = None;
                Some(Err(ReadError::Io { path: self.path.clone(), source }))
            }
        }
    }

    fn next_entry(&mut self) -> Option<Result<Entry, ReadError>> {
        match self.next_line()? {
            Ok(line) if line.ends_with(b"\n") => Some(self.parse(&line)),
            Ok(unfinished) => self.parse(&unfinished).ok().map(Ok),
            Err(error) => Some(Err(error)),
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, line: &[u8]) -> Result<T, ReadError> {
        serde_json::from_slice(line).map_err(|error| ReadError::Damaged {
            path: self.path.clone(),
            line: self.line,
            why: error.to_string(),
        })
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.ahead.take().or_else(|| self.next_entry())?;
        if let Ok(Entry { event: Event::End { .. }, .. }) = next {
            self.ahead = self.next_entry();
            if let Some(Ok(Entry { event: Event::Resumed {}, .. })) = self.ahead {
                return self.ahead.take();
            }
        }
        Some(next)
    }
}
