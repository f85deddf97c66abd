//! Turns a journal's entries into a report, and the report into each format.

mod backends;
mod causes;
mod change;
mod cluster;
mod console;
mod digest;
mod explain;
mod github;
mod html;
mod intervals;
mod junit;
mod markdown;
mod merge;
mod result;
mod signs;
mod status;
mod suites;
mod summary;
mod text;
mod timeline;

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

pub use console::{Console, Verbosity};
pub use digest::Digest;
pub use merge::{Batch, Gathered, Merged, REFUSAL_FILE};
pub use result::{Report, Reported, Verdict};
pub use status::status;
pub use text::{inert, plain};

pub const RESULT_FILE: &str = "result.json";

/// One run's result, or that of many.
pub trait Reports {
    fn verdict(&self) -> Verdict;
    /// Writes every format straight into the folder.
    fn write(&self, folder: &Path) -> io::Result<()>;
    /// For the terminal.
    fn summary(&self) -> String;
    fn markdown(&self) -> String;
    /// GitHub's workflow commands.
    fn annotations(&self) -> Vec<String>;
}

/// The file appears whole, so that a job that is killed leaves the earlier one.
fn write_file(
    folder: &Path,
    name: &str,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let partial = folder.join(format!(".{name}.partial"));
    let mut out = BufWriter::new(File::create(&partial)?);
    fill(&mut out)
        .and_then(|()| out.flush())
        .and_then(|()| std::fs::rename(&partial, folder.join(name)))
        .inspect_err(|_| drop(std::fs::remove_file(&partial)))
}

fn write_files<const N: usize>(
    folder: &Path,
    result: &impl serde::Serialize,
    others: [(&str, String); N],
) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for (name, text) in
        [(RESULT_FILE, serde_json::to_string_pretty(result)? + "\n")].into_iter().chain(others)
    {
        write_file(folder, name, |out| out.write_all(text.as_bytes()))?;
    }
    Ok(())
}

/// For a run that is about to write others, and may be killed before it does.
pub fn remove_reports(folder: &Path) {
    for name in [RESULT_FILE, "summary.md", "junit.xml", "report.html"] {
        std::fs::remove_file(folder.join(name)).ok();
    }
}

impl Reports for Report {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let others = [
            ("summary.md", self.markdown()),
            ("junit.xml", junit::render(self).map_err(io::Error::other)?),
            ("report.html", html::render(self)?),
        ];
        write_files(folder, self, others)?;
        // After a long run this is by far the largest, so its text is never held.
        write_file(folder, &intervals::file_name(self), |out| Ok(intervals::write(self, out)?))
    }

    fn summary(&self) -> String {
        summary::summary(self)
    }

    fn markdown(&self) -> String {
        markdown::render(self)
    }

    fn annotations(&self) -> Vec<String> {
        github::annotations(self)
    }
}
