//! The sandbox's temporary folder.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use tempfile::TempDir;

/// The start of every such folder's name.
const PREFIX: &str = "uplevel-sandbox-";
/// The file that a folder's owner keeps locked.
const LOCK: &str = "in-use";

/// A sandbox's temporary folder.
///
/// It is private, since it holds keys, and is removed when dropped. A killed run cannot remove
/// its own, so each new one clears those whose lock nobody holds.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    /// Clears the folders of dead runs, and makes a new one.
    pub fn new() -> io::Result<Self> {
        for entry in fs::read_dir(std::env::temp_dir())?.flatten() {
            let ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
            let lock = ours.then(|| File::open(entry.path().join(LOCK)).ok()).flatten();
            // An empty lock file is one that its owner is about to take.
            if lock.is_some_and(|lock| {
                lock.metadata().is_ok_and(|m| m.len() > 0) && lock.try_lock().is_ok()
            }) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir()?;
        let mut lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        write!(lock, "{}", std::process::id())?;
        Ok(Self { folder, _lock: lock })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Writes a file that only its owner can read. It appears whole or not at all.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
