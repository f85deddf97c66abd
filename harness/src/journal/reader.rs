//! Reads a journal, packed or not, as far as it goes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use super::{Entry, Event, FORMAT, Header, location::PACKED_NAME};

/// The text of a journal. One that is packed and was never closed ends in `UnexpectedEof`.
pub(super) fn open_text(path: &Path) -> io::Result<Box<dyn BufRead + Send>> {
    const BUFFER: usize = 1 << 18;
    let file = File::open(path)?;
    Ok(if path.ends_with(PACKED_NAME) {
        Box::new(BufReader::with_capacity(BUFFER, zstd::Decoder::new(file)?))
    } else {
        Box::new(BufReader::with_capacity(BUFFER, file))
    })
}

/// Reads a line with its ending. It is empty at the end, and the last may be torn.
pub(super) fn read_line(text: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match text.read_until(b'\n', &mut line) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(line),
    }
}

/// Why a journal, or one line of it, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file cannot be read.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    /// A line is not a header or an entry.
    #[error("{}:{line}: this line is damaged ({why})", path.display())]
    Damaged { path: PathBuf, line: usize, why: String },
    /// A later release wrote the journal, in a format that this one does not know.
    #[error("{}: this journal has format {found}, and this uplevel reads up to {FORMAT}; use a newer uplevel", path.display())]
    TooNew { path: PathBuf, found: u64 },
}

/// Yields the entries. It carries on past a damaged line, drops a torn last one, and passes
/// over the end of a run that was then resumed.
pub struct Reader {
    path: PathBuf,
    file: Option<Box<dyn BufRead + Send>>,
    line: usize,
    ahead: Option<Result<Entry, ReadError>>,
}

impl Reader {
    /// Reads a journal's header, and returns it with a reader of the entries.
    pub fn open(path: &Path) -> Result<(Header, Self), ReadError> {
        let file = open_text(path).map_err(|source| ReadError::Io { path: path.into(), source })?;
        let mut reader = Self { path: path.into(), file: Some(file), line: 0, ahead: None };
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
        self.line += 1;
        match read_line(self.file.as_mut()?) {
            Ok(line) => (!line.is_empty()).then_some(Ok(line)),
            Err(source) => {
                self.file = None;
                Some(Err(ReadError::Io { path: self.path.clone(), source }))
            }
        }
    }

    /// The next line as an entry. A last line that is torn gives `None`.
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
