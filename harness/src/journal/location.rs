//! Where a journal is in a run's folder.

use std::path::{Path, PathBuf};

/// The file name of a journal that is plain text.
pub const PLAIN_NAME: &str = "journal.jsonl";
/// The file name of a journal that is compressed with zstd.
pub const PACKED_NAME: &str = "journal.jsonl.zst";

/// The journal that a path is, or holds. A run that died while packing leaves both, each whole.
pub fn find(path: &Path) -> Option<PathBuf> {
    let itself =
        [PACKED_NAME, PLAIN_NAME].iter().any(|name| path.ends_with(name)).then(|| path.to_owned());
    [path.join(PACKED_NAME), path.join(PLAIN_NAME)]
        .into_iter()
        .chain(itself)
        .find(|file| file.is_file())
}
