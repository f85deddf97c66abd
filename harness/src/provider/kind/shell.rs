//! Runs `docker` and `kind`, and keeps a log of what they said.

use std::{
    ffi::OsString,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::{
    model::process::Child,
    observe::{scrub_output, scrub_text},
};

/// The name of the file that every command is logged in.
pub const LOG: &str = "commands.log";

/// A command that ran, and ended badly.
#[derive(Debug, thiserror::Error)]
#[error("`{command}` failed: {words}")]
pub struct CommandError {
    command: String,
    code: Option<i32>,
    /// The end of what it complained about.
    pub words: String,
}

impl CommandError {
    /// What a command complained about, without the command; or else why it could not be run.
    pub fn words_of(error: &anyhow::Error) -> String {
        error.downcast_ref::<Self>().map_or_else(|| format!("{error:#}"), |own| own.words.clone())
    }

    /// Whether a command on a node gave up by itself, as opposed to Docker failing to run it.
    pub fn on_the_node(&self) -> bool {
        let docker = ["Error response from daemon", "Docker daemon", "No such container"];
        self.code.is_some_and(|code| code < 125)
            && !docker.iter().any(|words| self.words.contains(words))
    }
}

/// Makes commands that are logged in one folder.
#[derive(Clone)]
pub struct Shell {
    folder: PathBuf,
}

impl Shell {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    fn call(&self, program: &'static str, words: &str) -> Call {
        let input = CallInput::Nothing;
        let output = CallOutput::Private;
        Call { folder: self.folder.clone(), program, args: Vec::new(), input, output }.words(words)
    }

    pub fn docker(&self, words: &str) -> Call {
        self.call("docker", words)
    }

    pub fn podman(&self, words: &str) -> Call {
        self.call("podman", words)
    }

    /// Whether Docker has an image.
    pub async fn holds(&self, image: &str) -> bool {
        self.docker("image inspect --format {{.Id}} --").arg(image).run().await.is_ok()
    }

    pub fn kind(&self, words: &str) -> Call {
        self.call("kind", words)
    }

    /// A command inside a node's container.
    pub fn on(&self, node: &str, words: &str) -> Call {
        self.docker("exec -i").arg(node).words(words)
    }
}

/// What a command reads.
enum CallInput {
    Nothing,
    File(PathBuf),
    Text(String),
}

/// Where a command's output goes.
enum CallOutput {
    /// Returned and not logged, since it may be a token.
    Private,
    Logged,
    File(PathBuf),
}

/// A command that has not been run yet.
#[must_use]
pub struct Call {
    folder: PathBuf,
    program: &'static str,
    args: Vec<OsString>,
    input: CallInput,
    output: CallOutput,
}

impl Call {
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Arguments that hold no spaces.
    pub fn words(self, words: &str) -> Self {
        self.args(words.split_whitespace())
    }

    pub fn reading(self, file: &Path) -> Self {
        Self { input: CallInput::File(file.to_owned()), ..self }
    }

    pub fn given(self, text: String) -> Self {
        Self { input: CallInput::Text(text), ..self }
    }

    pub fn writing(self, file: &Path) -> Self {
        Self { output: CallOutput::File(file.to_owned()), ..self }
    }

    pub fn logged(self) -> Self {
        Self { output: CallOutput::Logged, ..self }
    }

    /// Returns the output, trimmed. A bad end is a [`CommandError`]. Dropping it ends the command.
    pub async fn run(self) -> Result<String> {
        let args = self.args.iter().map(|arg| arg.to_string_lossy()).collect::<Vec<_>>();
        let command = scrub_text(&format!("{} {}", self.program, args.join(" "))).into_owned();
        let out = NamedTempFile::new_in(&self.folder)?;
        let err = NamedTempFile::new_in(&self.folder)?;
        // kind would prefer Podman or nerdctl where `docker` is one of them in disguise.
        let expression =
            duct::cmd(self.program, &self.args).env("KIND_EXPERIMENTAL_PROVIDER", "docker");
        let expression = match self.input {
            CallInput::Nothing => expression.stdin_null(),
            CallInput::File(path) => expression.stdin_path(path),
            CallInput::Text(text) => expression.stdin_bytes(text),
        };
        let expression = match &self.output {
            CallOutput::File(path) => expression.stdout_path(path),
            _ => expression.stdout_path(out.path()),
        };
        let child = Child::start(&expression.stderr_path(err.path()))
            .with_context(|| format!("cannot run `{}`", self.program))?;
        let shown = matches!(self.output, CallOutput::Logged).then_some(out.path());
        let files = shown.into_iter().chain([err.path()]).collect();
        let started = chrono::Utc::now();
        let running =
            RunningCall { child, command: &command, started, files, folder: &self.folder };
        let status = running.child.wait().await?;
        if status.success() {
            return Ok(read(out.path()).trim().to_owned());
        }
        let words = error_lines(&read(err.path())).unwrap_or_else(|| status.to_string());
        Err(CommandError { command: command.clone(), code: status.code(), words }.into())
    }
}

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}

/// The lines that say why a command failed: from the first that says "error" on, or else the last
/// ones. Warnings and traces surround them. Of a long text it keeps the end, where the cause is.
fn error_lines(stderr: &str) -> Option<String> {
    /// The most lines that are quoted.
    const MOST_LINES: usize = 4;
    /// How many characters of a long text's start and of its end are quoted.
    const HEAD: usize = 80;
    const TAIL: usize = 320;
    let noise = |line: &&str| {
        line.is_empty()
            || line.starts_with("To see the stack trace")
            || line.ends_with("--help' for more information")
            || line.starts_with("See 'docker")
    };
    let lines: Vec<_> = stderr.lines().map(str::trim).filter(|line| !noise(line)).collect();
    let telling =
        |line: &&str| line.to_lowercase().starts_with("error") || line.starts_with("[ERROR");
    let first = lines.iter().position(telling).unwrap_or(lines.len().saturating_sub(MOST_LINES));
    let mut words = scrub_text(&lines[first..].join(" ")).into_owned();
    if words.len() > HEAD + TAIL {
        let middle = words.floor_char_boundary(HEAD)..words.ceil_char_boundary(words.len() - TAIL);
        words.replace_range(middle, " … ");
    }
    Some(words).filter(|words| !words.is_empty())
}

/// A command that is running. It is logged however it ends, since one that was cut short is the one
/// that people look for.
struct RunningCall<'a> {
    child: Child,
    command: &'a str,
    started: crate::model::Time,
    files: Vec<&'a Path>,
    folder: &'a Path,
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        let status = self.child.ended().map(|status| status.to_string());
        let said: String = self.files.iter().map(|file| read(file)).collect();
        let seconds = (chrono::Utc::now() - self.started).num_seconds();
        let status = status.unwrap_or("cut short".into());
        let entry = format!(
            "{} $ {}\n{}({status}, {seconds} s)\n",
            self.started.format("%T"),
            self.command,
            scrub_output(&said)
        );
        let log = File::options().create(true).append(true).open(self.folder.join(LOG));
        log.and_then(|mut log| log.write_all(entry.as_bytes())).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_the_error_and_not_the_warnings() {
        let stderr = "W0101 a warning\n\nerror: phase preflight:\n\t[ERROR CreateJob]: late\nTo see the stack trace, use -v\n";
        assert_eq!(error_lines(stderr).unwrap(), "error: phase preflight: [ERROR CreateJob]: late");
        assert_eq!(error_lines("a\nb\nc\nd\ne\n").unwrap(), "b c d e");
        assert_eq!(error_lines(" \n"), None);
    }

    #[test]
    fn a_long_error_keeps_its_cause() {
        let flags = "--flag välue ".repeat(60);
        let stderr = format!(
            "ERROR: failed to create cluster: docker run {flags}\n\nCommand Output: 1f\ndocker: no caps\n"
        );
        let words = error_lines(&stderr).unwrap();
        assert!(
            words.starts_with("ERROR: failed to create") && words.ends_with("docker: no caps"),
            "{words}"
        );
        assert!(words.len() < 420, "{words}");
    }

    #[test]
    fn docker_s_own_failures_are_not_the_cluster_s() {
        let failed =
            |code, words: &str| CommandError { command: String::new(), code, words: words.into() };
        assert!(failed(Some(1), "error: phase apply").on_the_node());
        assert!(!failed(Some(1), "Cannot connect to the Docker daemon").on_the_node());
        assert!(!failed(Some(137), "").on_the_node());
        assert!(!failed(None, "").on_the_node());
    }
}
