//! `new`: a suite to start from.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, anyhow};

use crate::{
    job::{JobError, JobResult},
    plan::{FileKind, schema},
    report::Console,
    steps::STEPS,
};

/// Writes suites/NAME.yaml and, if it is missing, the schema that the suite refers to.
pub fn run(name: &str, _chart: Option<&Path>, console: &Console) -> JobResult<()> {
    if name.is_empty()
        || name.starts_with('-')
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    {
        return Err(JobError::BadInput(anyhow!(
            "`{name}` cannot name a suite; use letters, digits and hyphens, and it goes into suites/"
        )));
    }
    if FileKind::Suite.names().contains(name) {
        return Err(JobError::BadInput(anyhow!(
            "there is a suite named `{name}` already; choose another name"
        )));
    }
    let suite = format!("suites/{name}.yaml");
    let schema_file = "schemas/suite.json";
    let create = |path: &str, text: String| {
        let made = Path::new(path)
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::File::create_new(path));
        made.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {path}"))
    };
    create(&suite, include_str!("scaffold.yaml").replace("NAME", name))
        .map_err(JobError::BadInput)?;
    if !Path::new(schema_file).exists() {
        create(schema_file, schema(Some(FileKind::Suite), STEPS) + "\n")
            .map_err(JobError::CouldNotRun)?;
    }
    console.print(&format!(
        "Wrote {suite}. Next:\n  uplevel lint\n  uplevel e2e --profile openshift --suite {name}"
    ));
    Ok(())
}
