//! The journal on disk: JSON Lines, a header and then one entry a line.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Entry, FORMAT, Header};

pub const FILE_NAME: &str = "journal.jsonl";

pub struct Writer(File);

impl Writer {
    /// Fails if the folder already holds a journal.
    pub fn create(folder: &Path, header: &Header) -> io::Result<Self> {
        let mut writer = Self(File::create_new(folder.join(FILE_NAME))?);
        writer.line(header)?;
        Ok(writer)
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.line(entry)
    }

    /// One unbuffered write a line, so that a killed run loses at most its last line.
    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.0.write_all(&line)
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

/// Yields the entries. It carries on past a damaged line, and drops a torn last one.
pub struct Reader {
    path: PathBuf,
    file: Option<BufReader<File>>,
    line: usize,
}

impl Reader {
    pub fn open(path: &Path) -> Result<(Header, Self), ReadError> {
        let file =
            File::open(path).map_err(|source| ReadError::Io { path: path.into(), source })?;
        let mut reader = Self { path: path.into(), file: Some(BufReader::new(file)), line: 0 };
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
        match self.next_line()? {
            Ok(line) if line.ends_with(b"\n") => Some(self.parse(&line)),
            Ok(unfinished) => self.parse(&unfinished).ok().map(Ok),
            Err(error) => Some(Err(error)),
        }
    }
}
