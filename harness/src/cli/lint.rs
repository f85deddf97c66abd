//! `lint`: prints what is wrong with suites, profiles and rules.

use std::collections::BTreeSet;

use anyhow::anyhow;

use crate::{
    job::{self, JobError, JobResult, LintSpec, lint::Linted},
    report::Console,
};

/// Lints the files. Any problem in them is bad input.
pub fn run(spec: &LintSpec, console: &Console) -> JobResult<()> {
    let Linted { files, problems, warnings } = job::lint::run(spec)?;
    let warnings: BTreeSet<_> = warnings.iter().map(|one| format!("warning: {one}")).collect();
    warnings.iter().for_each(|warning| console.print(warning));
    let counted =
        |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let files = counted(files, "file");
    if problems.count() > 0 {
        let count = counted(problems.count(), "problem");
        return Err(JobError::BadInput(anyhow!("{problems}\n\n{count} in {files}")));
    }
    console.print(&format!("no problems in {files}"));
    Ok(())
}
