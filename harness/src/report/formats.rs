//! The formats of one run's report.

use std::{io, path::Path};

use super::{
    files::{Reports, write_file, write_files},
    github, html, intervals, junit, markdown, summary,
};
use crate::analysis::{Report, Verdict};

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
