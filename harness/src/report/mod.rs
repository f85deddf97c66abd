//! Turns a journal's entries into a report, and the report into each format.

mod backends;
mod cluster;
mod console;
mod digest;
mod github;
mod junit;
mod markdown;
mod result;
mod status;
mod summary;
mod text;

use std::{io, path::Path};

pub use console::Console;
pub use digest::Digest;
pub use github::annotations;
pub use markdown::render as markdown;
pub use result::{Report, Reported, Verdict};
pub use status::status;
pub use summary::summary;
pub use text::plain;

/// Writes every format straight into the folder.
pub fn write(report: &Report, folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("result.json"), serde_json::to_string_pretty(report)? + "\n")?;
    std::fs::write(folder.join("summary.md"), markdown(report))?;
    std::fs::write(folder.join("junit.xml"), junit::render(report).map_err(io::Error::other)?)
}
