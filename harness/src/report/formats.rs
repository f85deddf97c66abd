//! The formats of one run's report.

use std::{
    io::{self, Write},
    path::Path,
};

use super::{
    files::{Reports, write_file, write_files},
    github, html, intervals, junit, markdown, summary,
};
use crate::analysis::{Report, Verdict};

/// Writes again the reports that link to a run's files, after more of those have been saved.
pub fn write_linking_reports(report: &Report, folder: &Path) -> io::Result<()> {
    let texts = [("summary.md", report.markdown()), ("report.html", html::render(report)?)];
    texts
        .iter()
        .try_for_each(|(name, text)| write_file(folder, name, |out| out.write_all(text.as_bytes())))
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
