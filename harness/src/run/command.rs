//! The `run` step, and a Rust test's own steps.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tempfile::NamedTempFile;

use super::{Outputs, Runner, StepError, wait::Deadline};
use crate::{
    journal::{StepId, Vars},
    model::{
        Json, Role,
        process::{self, Child},
    },
    observe::{Scrubber, scrub_text},
    plan::Command,
    rules::CelValue,
};

/// More of an output than this cannot be saved as a value, though its file is whole.
const MOST_BYTES: u64 = 1 << 20;

/// What a step written in Rust is given.
#[derive(Debug)]
pub struct StepContext {
    kubeconfigs: BTreeMap<Role, NamedTempFile>,
    vars: Vars,
}

impl StepContext {
    /// The kubeconfig of the hub, or of the only cluster. The file goes when the step ends.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfigs[&Role::Hub].path()
    }

    /// The hosted cluster's, if the run has one.
    pub fn hosted_kubeconfig(&self) -> Option<&Path> {
        self.kubeconfigs.get(&Role::Hosted).map(NamedTempFile::path)
    }

    /// A variable or a saved value, as text.
    pub fn var(&self, name: &str) -> Option<String> {
        self.vars.get(name).map(|value| value.as_str().map_or(value.to_string(), str::to_owned))
    }
}

pub type CustomStep = Arc<dyn Fn(&StepContext) -> anyhow::Result<()> + Send + Sync>;

/// One of a command's outputs. It reaches the run's folder, without credentials, however the step ends.
struct Transcript {
    raw: NamedTempFile,
    kept: PathBuf,
}

impl Transcript {
    fn text(&self) -> io::Result<String> {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(self.raw.reopen()?, MOST_BYTES), &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    /// Returns the last line that says anything.
    fn keep(&self) -> io::Result<String> {
        self.kept.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = io::BufWriter::new(std::fs::File::create(&self.kept)?);
        let mut last = String::new();
        let mut scrubber = Scrubber::default();
        for line in BufReader::new(self.raw.reopen()?).split(b'\n') {
            let line = scrubber.line(&String::from_utf8_lossy(&line?));
            writeln!(file, "{line}")?;
            if !line.trim().is_empty() {
                last = line;
            }
        }
        file.flush().map(|()| last.chars().take(300).collect())
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        if !self.kept.exists() {
            self.keep().ok();
        }
    }
}

pub fn find_program(command: &Command) -> Option<PathBuf> {
    process::find_program(
        command.words.first()?,
        &command.dir,
        command.env.get("PATH").map(String::as_str),
    )
}

impl Runner<'_> {
    /// Only its owner can read it.
    async fn kubeconfig(&self, role: Role) -> Result<NamedTempFile, StepError> {
        let text = self.api(role)?.kubeconfig().await;
        let written = NamedTempFile::with_prefix("uplevel-kubeconfig-")
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        written.map_err(|error| {
            StepError::unknown(format!("cannot write the step's kubeconfig: {error}; check TMPDIR"))
        })
    }

    pub(super) async fn command(
        &self,
        step: StepId,
        command: &Command,
        limit: &Deadline,
    ) -> Result<Outputs, StepError> {
        let program = &command.words[0];
        let kubeconfig = self.kubeconfig(command.cluster).await?;
        let cannot = |error: io::Error| {
            StepError::unknown(format!(
                "cannot run `{program}` in {}: {error}",
                command.dir.display()
            ))
        };
        let path = find_program(command)
            .ok_or_else(|| cannot(io::Error::other("there is no such program")))?;
        let stem = format!("steps/{:02}", step.0 + 1);
        let transcript = |stream: &str| {
            let kept = self.session.folder.join(format!("{stem}.{stream}"));
            // The step is being run again, and what it said the first time is worth keeping.
            let mut earlier =
                (1..).map(|attempt| kept.with_extension(format!("{attempt}.{stream}")));
            earlier.find(|path| !path.exists()).map(|path| std::fs::rename(&kept, path));
            NamedTempFile::new().map(|raw| Transcript { raw, kept }).map_err(cannot)
        };
        let out = transcript("stdout")?;
        let err = transcript("stderr")?;
        let expression = duct::cmd(path, &command.words[1..])
            .dir(&command.dir)
            .env("KUBECONFIG", kubeconfig.path());
        let expression = command
            .env
            .iter()
            .fold(expression, |expression, (name, value)| expression.env(name, value));
        let child = Child::start(
            &expression.stdin_null().stdout_path(out.raw.path()).stderr_path(err.raw.path()),
        )
        .map_err(cannot)?;
        self.session.console.status(&format!("running {program}"));
        let ended = self.attend(limit, Vec::new(), child.wait()).await;
        drop(child);
        let last = [err.keep().map_err(cannot)?, out.keep().map_err(cannot)?]
            .into_iter()
            .find(|line| !line.is_empty());
        let said = last.map_or(String::new(), |line| {
            format!("; it last said: {line} (all of it is in {stem}.*)")
        });
        let status = ended
            .map_err(|stop| StepError { message: format!("{}{said}", stop.message), ..stop })?
            .map_err(cannot)?;
        if status.code() != Some(command.exit_code) {
            return Err(StepError::failed(
                format!("`{program}` ended with {status}, not {}{said}", command.exit_code),
                Vec::new(),
            ));
        }
        let stdout = out.text().map_err(cannot)?;
        let stderr = err.text().map_err(cannot)?;
        let values = [("stdout", stdout), ("stderr", stderr)]
            .map(|(name, text)| (name, CelValue::from(&Json::from(text))));
        Ok(Outputs { values: values.into(), watched: false })
    }

    /// A thread cannot be stopped, so one that outstays its limit is left behind.
    pub(super) async fn custom(
        &self,
        name: &str,
        vars: &Vars,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let step = self
            .custom
            .get(name)
            .cloned()
            .ok_or_else(|| StepError::unknown(format!("there is no custom step `{name}`")))?;
        let mut kubeconfigs = BTreeMap::from([(Role::Hub, self.kubeconfig(Role::Hub).await?)]);
        kubeconfigs
            .extend(self.kubeconfig(Role::Hosted).await.ok().map(|file| (Role::Hosted, file)));
        let context = StepContext { kubeconfigs, vars: vars.clone() };
        let (done, outcome) = tokio::sync::oneshot::channel();
        // Not one of the runtime's, so that the step may start a runtime of its own.
        std::thread::spawn(move || {
            let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| step(&context)));
            done.send(caught.unwrap_or_else(|panic| {
                let words = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(anyhow::anyhow!("it panicked: {}", words.unwrap_or_default()))
            }))
        });
        let outcome = self.attend(limit, Vec::new(), outcome).await?;
        outcome
            .unwrap_or_else(|lost| Err(lost.into()))
            .map_err(|why| StepError::failed(scrub_text(&format!("{why:#}")), Vec::new()))
    }
}
