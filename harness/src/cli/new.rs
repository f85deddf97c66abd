//! `new`: a suite to start from.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, anyhow, ensure};

use crate::{
    job::{JobError, JobResult},
    plan::{FileKind, schema},
    report::Console,
    steps::STEPS,
};

/// What the scaffolds need to know of a chart.
struct Chart {
    /// From the working directory.
    folder: String,
    /// A kind of which installing it makes an object that an upgrade should keep.
    kept: &'static str,
}

impl Chart {
    fn read(folder: &Path) -> anyhow::Result<Self> {
        let shown = folder.display();
        ensure!(
            folder.join("Chart.yaml").is_file(),
            "there is no {shown}/Chart.yaml; give --helm the chart's folder"
        );
        let here = std::env::current_dir()?.canonicalize()?;
        let within = folder.canonicalize()?.strip_prefix(here).map(Path::to_owned);
        let within = within.map_err(|_| {
            anyhow!(
                "{shown} is not under this folder; run this at the top of the chart's repository"
            )
        })?;
        let files = walkdir::WalkDir::new(folder.join("templates")).into_iter().flatten();
        let mut texts = files.filter_map(|file| fs::read_to_string(file.path()).ok());
        let has_service =
            texts.any(|text| text.lines().any(|line| line.trim_end() == "kind: Service"));
        let folder =
            if within.as_os_str().is_empty() { ".".into() } else { within.display().to_string() };
        Ok(Self { folder, kept: if has_service { "Service" } else { "ServiceAccount" } })
    }

    fn fill(&self, scaffold: &str, name: &str) -> String {
        let release = name.to_lowercase().replace('_', "-");
        let parts = [
            ("%name%", name),
            ("%release%", &release),
            ("%kept%", self.kept),
            ("%chart%", &self.folder),
        ];
        parts.into_iter().fold(scaffold.to_owned(), |text, (place, part)| text.replace(place, part))
    }
}

/// Writes suites/NAME.yaml and, if it is missing, the schema that the suite refers to. For a chart
/// it writes a workflow too.
pub fn run(name: &str, chart: Option<&Path>, console: &Console) -> JobResult<()> {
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
    let workflow = format!(".github/workflows/{name}.yaml");
    let (written, profile) = match chart {
        None => {
            create(&suite, include_str!("scaffold.yaml").replace("NAME", name))
                .map_err(JobError::BadInput)?;
            (suite, "openshift")
        }
        Some(chart) => {
            let chart = Chart::read(chart).map_err(JobError::BadInput)?;
            if Path::new(&workflow).exists() {
                return Err(JobError::BadInput(anyhow!(
                    "there is a {workflow} already; choose another name"
                )));
            }
            create(&suite, chart.fill(include_str!("scaffold-helm.yaml"), name))
                .map_err(JobError::BadInput)?;
            create(&workflow, chart.fill(include_str!("scaffold-workflow.yaml"), name))
                .map_err(JobError::BadInput)?;
            (format!("{suite} and {workflow}"), "kubernetes")
        }
    };
    if !Path::new(schema_file).exists() {
        create(schema_file, schema(Some(FileKind::Suite), STEPS) + "\n")
            .map_err(JobError::CouldNotRun)?;
    }
    console.print(&format!(
        "Wrote {written}. Next:\n  uplevel lint\n  uplevel e2e --profile {profile} --suite {name}"
    ));
    Ok(())
}
