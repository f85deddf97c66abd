//! Keeps what a command prints.

use std::{
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::observe::Scrubber;

/// More of an output than this cannot be saved as a value, though its file is whole.
const MOST_BYTES: u64 = 1 << 20;

/// One of a command's outputs. It reaches the run's folder, without credentials, however the step ends.
pub struct Transcript {
    pub raw: NamedTempFile,
    kept: PathBuf,
}

impl Transcript {
    /// A transcript that will be kept at `kept`. If the step is being run again, what it said before
    /// is kept too, under a numbered name.
    pub fn new(kept: PathBuf) -> io::Result<Self> {
        let stream = kept.extension().unwrap_or_default().display().to_string();
        let mut earlier = (1..).map(|attempt| kept.with_extension(format!("{attempt}.{stream}")));
        earlier.find(|path| !path.exists()).map(|path| std::fs::rename(&kept, path));
        NamedTempFile::new().map(|raw| Self { raw, kept })
    }

    /// The output as a value to save.
    pub fn text(&self) -> io::Result<String> {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(self.raw.reopen()?, MOST_BYTES), &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    /// Writes it into the run's folder. Returns the last line that says anything.
    pub fn keep(&self) -> io::Result<String> {
        Self::copy(self.raw.path(), &self.kept)
    }

    /// The same for any file of output.
    pub fn copy(raw: &Path, kept: &Path) -> io::Result<String> {
        kept.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = io::BufWriter::new(std::fs::File::create(kept)?);
        let mut last = String::new();
        let mut scrubber = Scrubber::default();
        for line in BufReader::new(std::fs::File::open(raw)?).split(b'\n') {
            let line = scrubber.line(&String::from_utf8_lossy(&line?));
            writeln!(file, "{line}")?;
            if !line.trim().is_empty() {
                last = line;
            }
        }
        file.flush().map(|()| last.chars().take(300).collect())
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        if !self.kept.exists() {
            self.keep().ok();
        }
    }
}
