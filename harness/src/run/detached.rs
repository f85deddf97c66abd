//! A command that asks for an upgrade. Cut short, it would leave the upgrade half done, and it must
//! not be run twice. So in a run that can be resumed it outlives uplevel, and `resume` finds it again.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    time::Duration,
};

use super::{Program, ReadCx, StepError, Transcript, poll_until};
use crate::{
    journal::StepId,
    model::process::{self, Child, Signal},
    observe::scrub_output,
};

/// Runs the command, and leaves its exit code in the folder `$0`.
const WRAPPER: &str =
    r#"echo $$ >"$0/pid"; "$@"; echo $? >"$0/new"; mv "$0/new" "$0/code"; rm -f "$0/kubeconfig""#;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a command gets to tidy up, once it has been told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// A command that has been started, by this process or by the one that it resumes.
pub struct Detached {
    /// A private folder with its kubeconfig and its output. It holds a lock on a file there.
    folder: PathBuf,
    /// Where its output is to be kept, but for the extension.
    stem: PathBuf,
    /// In a run that cannot be resumed, the command and its folder end with the step.
    tied: Option<(Child, tempfile::TempDir)>,
}

/// How a command ended.
pub struct Exit {
    /// `None` says that it was killed, as by a reboot.
    pub code: Option<i32>,
    /// Its last line that says anything.
    pub said: String,
    pub stderr: String,
}

impl Detached {
    /// The folder of a step's command, in a run that can be resumed.
    fn lasting_folder(step: StepId, cx: ReadCx) -> Option<PathBuf> {
        let run = &cx.session.header.invocation.as_ref()?.run;
        let run = run.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Some(std::env::temp_dir().join(format!("uplevel-command-{run}-{}", step.0 + 1)))
    }

    /// The command that this step had started before the run was resumed.
    pub fn find(step: StepId, cx: ReadCx) -> Option<Self> {
        let folder = Self::lasting_folder(step, cx).filter(|folder| folder.join("pid").exists())?;
        Some(Self { folder, stem: cx.session.folder.join(Program::stem(step)), tied: None })
    }

    /// Starts a command. Without `keeps_stdout`, what it prints there is thrown away.
    pub async fn start(
        program: &Program,
        keeps_stdout: bool,
        step: StepId,
        cx: ReadCx<'_>,
    ) -> Result<Self, StepError> {
        let kubeconfig = cx.kubeconfig(program.cluster).await?;
        let start = || {
            let private = tempfile::Builder::new().prefix("uplevel-command-").tempdir()?;
            #[cfg(unix)]
            fs::set_permissions(&private, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            let lasting = Self::lasting_folder(step, cx);
            if let Some(lasting) = &lasting {
                fs::remove_dir_all(lasting).ok();
                fs::rename(&private, lasting)?;
            }
            let folder = lasting.clone().unwrap_or_else(|| private.path().to_owned());
            fs::copy(&kubeconfig, folder.join("kubeconfig"))?;
            File::create(folder.join("lock"))?;
            let lock = File::open(folder.join("lock"))?;
            lock.lock()?;
            let wrapper = ["/bin/sh".into(), "-c".into(), WRAPPER.into(), folder.clone().into()];
            let command = program.expression(&wrapper, &folder.join("kubeconfig"))?;
            let command = command.stdin_file(lock).stderr_path(folder.join("stderr"));
            let command = if keeps_stdout {
                command.stdout_path(folder.join("stdout"))
            } else {
                command.stdout_null()
            };
            let tied = match lasting {
                Some(_) => process::start_detached(&command).map(|()| None)?,
                None => Some((Child::start(&command)?, private)),
            };
            Ok(Self { folder, stem: cx.session.folder.join(Program::stem(step)), tied })
        };
        start().map_err(|error| program.cannot(error))
    }

    fn number(&self, file: &str) -> Option<i32> {
        fs::read_to_string(self.folder.join(file)).ok()?.trim().parse().ok()
    }

    /// Returns once it has ended. Something that it left running may hold the lock for longer.
    async fn ended(&self) {
        let is_free =
            || File::open(self.folder.join("lock")).map_or(true, |lock| lock.try_lock().is_ok());
        poll_until(POLL_INTERVAL, async || {
            (self.number("code").is_some() || is_free()).then_some(())
        })
        .await;
    }

    /// Waits for it, and keeps its output. If the step ends first, the command is stopped.
    pub async fn finish(self, program: &Program, cx: ReadCx<'_>) -> Result<Exit, StepError> {
        cx.session.console.status(&format!("running {}", program.name()));
        let waited = cx.supervise(Vec::new(), self.ended()).await;
        for signal in [Signal::Terminate, Signal::Kill].into_iter().filter(|_| waited.is_err()) {
            self.number("pid")
                .into_iter()
                .for_each(|pid| process::signal_group(pid.cast_unsigned(), signal));
            if tokio::time::timeout(GRACE, self.ended()).await.is_ok() {
                break;
            }
        }
        let exit = self.keep_output().map_err(|error| program.cannot(error));
        if self.tied.is_none() {
            fs::remove_dir_all(&self.folder).ok();
        }
        let exit = exit?;
        let said = exit.last_words();
        waited.map_err(|error| StepError { message: format!("{error}{said}"), ..error })?;
        Ok(exit)
    }

    fn keep_output(&self) -> io::Result<Exit> {
        let mut said = String::new();
        for stream in
            ["stdout", "stderr"].into_iter().filter(|stream| self.folder.join(stream).exists())
        {
            let last =
                Transcript::copy(&self.folder.join(stream), &self.stem.with_extension(stream))?;
            said = if last.is_empty() { said } else { last };
        }
        let stderr = scrub_output(&String::from_utf8_lossy(&fs::read(self.folder.join("stderr"))?));
        Ok(Exit { code: self.number("code"), said, stderr })
    }
}

impl Exit {
    /// What to put at the end of a message about it.
    fn last_words(&self) -> String {
        if self.said.is_empty() { String::new() } else { format!("; it last said: {}", self.said) }
    }

    /// Fails unless the command succeeded. One that was killed has to be judged by its effects.
    pub fn passes(&self, program: &Program) -> Result<(), StepError> {
        let Some(code) = self.code.filter(|code| *code != 0) else { return Ok(()) };
        let said = self.last_words();
        Err(StepError::failed(format!("`{}` exited with {code}{said}", program.name()), Vec::new()))
    }
}
