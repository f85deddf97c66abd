//! Writes the reports' files.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use crate::analysis::Verdict;

/// The name of the report that programs read.
pub const RESULT_FILE: &str = "result.json";

/// A result that has every format: one run's, or that of many.
pub trait Reports {
    fn verdict(&self) -> Verdict;
    /// Writes every format straight into the folder.
    fn write(&self, folder: &Path) -> io::Result<()>;
    /// The closing summary for the terminal.
    fn summary(&self) -> String;
    /// The text of summary.md.
    fn markdown(&self) -> String;
    /// GitHub's workflow commands.
    fn annotations(&self) -> Vec<String>;
}

/// Writes a file so that it appears whole, and a job that is killed leaves the earlier one.
pub fn write_file(
    folder: &Path,
    name: &str,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    // A temporary file is otherwise private, and reports are for others to read.
    let partial = tempfile::Builder::new()
        .prefix(&format!(".{name}."))
        .suffix(".partial")
        .make_in(folder, |path| File::create_new(path))?;
    let mut out = BufWriter::new(partial.as_file());
    fill(&mut out)?;
    out.flush()?;
    drop(out);
    partial.persist(folder.join(name))?;
    Ok(())
}

/// Writes result.json and the other files, each given by its name and its text.
pub fn write_files<const N: usize>(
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

/// Removes a folder's reports, for a run that is about to write others and may be killed before it
/// does.
pub fn remove_reports(folder: &Path) {
    for name in [RESULT_FILE, "summary.md", "junit.xml", "report.html"] {
        std::fs::remove_file(folder.join(name)).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_ordinary_permissions_and_a_failed_write_leaves_the_earlier_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        std::fs::write(path("ordinary"), "").unwrap();
        write_file(folder.path(), "report", |out| out.write_all(b"first")).unwrap();
        write_file(folder.path(), "report", |_| Err(io::Error::other("full"))).unwrap_err();
        assert_eq!(std::fs::read(path("report")).unwrap(), b"first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
        let permissions = |name| path(name).metadata().unwrap().permissions();
        assert_eq!(permissions("report"), permissions("ordinary"));
    }
}
