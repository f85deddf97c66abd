//! One of the user's programs, with its arguments.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use super::{ReadCx, StepError};
use crate::{
    journal::StepId,
    model::{
        Role,
        process::{self, Child},
    },
};

/// A command, with its variables filled in.
#[derive(Clone, Debug)]
pub struct Program {
    /// The program, and then its arguments.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    /// The cluster that is in its `$KUBECONFIG`.
    pub cluster: Role,
}

/// What a program answered. It is kept nowhere.
pub struct Answer {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn name(&self) -> &str {
        &self.words[0]
    }

    /// Its name without its folder.
    pub fn short_name(&self) -> String {
        Path::new(self.name()).file_name().unwrap_or_default().display().to_string()
    }

    fn find(&self) -> Option<PathBuf> {
        process::find_program(self.name(), &self.dir, self.env.get("PATH").map(String::as_str))
    }

    /// Its name, if this machine lacks it.
    pub fn missing(&self) -> Option<&str> {
        self.find().is_none().then(|| self.name())
    }

    /// The end of a step that could not run it.
    pub fn cannot(&self, error: io::Error) -> StepError {
        StepError::inconclusive(format!(
            "cannot run `{}` in {}: {error}",
            self.name(),
            self.dir.display()
        ))
    }

    /// Where a step's output is kept in the run's folder, but for the extension.
    pub fn stem(step: StepId) -> String {
        format!("steps/{:02}", step.0 + 1)
    }

    /// The command, as the arguments of `wrapper` if that is not empty.
    pub fn expression(
        &self,
        wrapper: &[OsString],
        kubeconfig: &Path,
    ) -> io::Result<duct::Expression> {
        let path = self.find().ok_or_else(|| io::Error::other("there is no such program"))?;
        let own = [path.into()].into_iter().chain(self.words[1..].iter().map(OsString::from));
        let words: Vec<_> = wrapper.iter().cloned().chain(own).collect();
        let command =
            duct::cmd(&words[0], &words[1..]).dir(&self.dir).env("KUBECONFIG", kubeconfig);
        Ok(self.env.iter().fold(command, |command, (name, value)| command.env(name, value)))
    }

    /// Runs it for its answer.
    pub async fn ask(&self, cx: ReadCx<'_>) -> Result<Answer, StepError> {
        let kubeconfig = cx.kubeconfig(self.cluster).await?;
        let ask = async {
            let (out, err) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
            let command = self.expression(&[], kubeconfig.path())?.stdin_null();
            let status = Child::start(&command.stdout_path(out.path()).stderr_path(err.path()))?
                .wait()
                .await?;
            let text = |file| {
                std::fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            };
            Ok(Answer {
                succeeded: status.success(),
                stdout: text(out.path())?,
                stderr: text(err.path())?,
            })
        };
        // A preview has no time limit of its own.
        let limit = cx.deadline.length.duration().max(std::time::Duration::from_secs(120));
        let asked = tokio::time::timeout(limit, ask).await;
        asked.unwrap_or_else(|late| Err(io::Error::other(late))).map_err(|error| self.cannot(error))
    }
}
