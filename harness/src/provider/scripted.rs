//! A cluster that a profile's own commands make for one run, and take away.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};

use crate::{
    analysis::plain,
    model::{HumanDuration, process::Child},
    observe::{Api, learn_secret, looks_secret, scrub_output},
    plan::{Draft, Scripts},
    report::Console,
    sandbox::Scratch,
};

/// The file that the user has named for `setup` to write, and the context in it.
pub struct NamedKubeconfig {
    pub file: PathBuf,
    pub context: Option<String>,
}

/// A cluster that a profile's `setup` makes, and its `teardown` takes away.
pub struct Scripted {
    scripts: Scripts,
    timeout: HumanDuration,
    /// What the commands know this run by.
    run: String,
    environment: [(&'static str, String); 2],

    named: Option<NamedKubeconfig>,
    console: Console,
    /// Where what the commands said is kept.
    pub logs: Option<PathBuf>,
    setup_run: Option<SetupRun>,
}

/// A `setup` that has been started.
struct SetupRun {
    /// It is kept to the end, with any tunnel or server that it left running.
    setup: Child,
    kubeconfig: PathBuf,
    /// When that file had last been modified_at, before `setup`. It may then have led to anybody's cluster.
    earlier: Option<SystemTime>,
    scratch: Scratch,
}

fn modified_at(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}

impl Scripted {
    /// Checks that the commands exist, and runs nothing.
    pub fn new(
        draft: &Draft,
        scripts: Scripts,
        named: Option<NamedKubeconfig>,
        console: &Console,
    ) -> Result<Self> {
        // A teardown that is found missing at the end leaves a cluster behind.
        for words in [&scripts.setup].into_iter().chain(&scripts.teardown) {
            program(words, &scripts.folder)?;
        }
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        // PWD looks like a password's name.
        inherited
            .filter(|(name, value)| {
                !name.ends_with("PWD") && looks_secret(name, &value.as_str().into())
            })
            .for_each(|(_, value)| learn_secret(&value));
        let environment = [
            ("UPLEVEL_FROM", draft.text("from").unwrap_or_default()),
            ("UPLEVEL_TO", draft.text("to").unwrap_or_default()),
        ];
        Ok(Self {
            scripts,
            timeout: draft.parse("setupTimeout")?,
            run: format!("uplevel-{:08x}", fastrand::u32(..)),
            environment,
            named,
            console: console.clone(),
            logs: None,
            setup_run: None,
        })
    }

    pub fn kubeconfig(&self) -> Option<&Path> {
        Some(&self.setup_run.as_ref()?.kubeconfig)
    }

    /// Starts one of the profile's commands, with its output going to `log`.
    fn spawn(&self, words: &[String], kubeconfig: &Path, log: &Path) -> Result<Child> {
        let command = duct::cmd(program(words, &self.scripts.folder)?, &words[1..])
            .dir(&self.scripts.folder)
            .env("KUBECONFIG", kubeconfig)
            .env("UPLEVEL_RUN", &self.run);
        let command = self
            .environment
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value));
        Child::start(&command.stdin_null().stderr_to_stdout().stdout_path(log))
            .with_context(|| format!("cannot run `{}`", words[0]))
    }

    /// Waits for a command to succeed. The error quotes its last line.
    async fn wait_for(&self, name: &str, child: &Child, log: &Path) -> Result<()> {
        // Even when quiet, since after a kill nothing else says what was left running.
        self.console.aside(&format!("running {name} for {}", self.run));
        let ended = match tokio::time::timeout(self.timeout.duration(), child.wait()).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(status) => format!("ended with {}", status?),
            Err(_) => format!("was not done in {} (the variable setupTimeout)", self.timeout),
        };
        let output = read_log(log);
        let last = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
        Err(anyhow!("{name} {ended}; it last said: {}", plain(last, 300)))
    }

    /// Runs `setup`, the first time, and connects to its cluster.
    pub async fn start(&mut self) -> Result<Api> {
        if self.setup_run.is_none() {
            let scratch = Scratch::new().context("cannot make a temporary folder; check TMPDIR")?;
            let kubeconfig =
                self.named.as_ref().map_or(Ok(scratch.path().join("kubeconfig")), |named| {
                    std::path::absolute(&named.file)
                })?;
            let earlier = modified_at(&kubeconfig);
            let log = scratch.path().join("setup.log");
            let setup = self.spawn(&self.scripts.setup, &kubeconfig, &log)?;
            self.setup_run = Some(SetupRun { setup, kubeconfig, earlier, scratch });
            if let Some(SetupRun { setup, kubeconfig, scratch, .. }) = &self.setup_run {
                let ended = self.wait_for("setup", setup, &log).await;
                self.keep_logs(scratch.path());
                ended?;
                ensure!(
                    modified_at(kubeconfig) != earlier,
                    "setup wrote no kubeconfig; have it write one to the file $KUBECONFIG"
                );
            }
        }
        let context = self.named.as_ref().and_then(|named| named.context.as_deref());
        Api::from_kubeconfig(self.kubeconfig().context("setup has not run")?, context)
            .await
            .map_err(|why| anyhow!(why))
    }

    /// Runs `teardown`, unless or until `give_up` resolves.
    pub async fn stop(self, give_up: impl Future<Output = ()>) {
        let console = self.console.clone();
        tokio::select! {
            biased;
            () = give_up => console.warn("teardown was cut short, so its cluster may have been left running"),
            () = self.tear_down() => {}
        }
    }

    /// Runs `teardown` if `setup` was started, since one that failed or was cut short may have made
    /// half a cluster.
    async fn tear_down(mut self) {
        let Some(SetupRun { setup, kubeconfig, earlier, scratch }) = self.setup_run.take() else {
            return;
        };
        let kubeconfig = if modified_at(&kubeconfig) == earlier {
            scratch.path().join("none")
        } else {
            kubeconfig
        };
        self.keep_logs(scratch.path());
        let _finished = setup.ended().is_some().then_some(setup);
        if let Some(words) = &self.scripts.teardown {
            let log = scratch.path().join("teardown.log");
            let torn_down = async {
                self.wait_for("teardown", &self.spawn(words, &kubeconfig, &log)?, &log).await
            };
            if let Err(error) = torn_down.await {
                self.console.warn(&format!(
                    "The cluster {} may have been left running: {error:#}",
                    self.run
                ));
            }
        }
        self.keep_logs(scratch.path());
    }

    /// Copies the commands' output into the run's folder.
    fn keep_logs(&self, scratch: &Path) {
        let keep = |folder: &PathBuf| {
            std::fs::create_dir_all(folder)?;
            let mut there = ["setup.log", "teardown.log"]
                .into_iter()
                .filter(|name| scratch.join(name).exists());
            there.try_for_each(|name| {
                std::fs::write(folder.join(name), read_log(&scratch.join(name)))
            })
        };
        if let Some(Err(error)) = self.logs.as_ref().map(keep) {
            self.console.warn(&format!("What setup and teardown said could not be saved: {error}"));
        }
    }
}

/// Finds the program that a command runs.
fn program(words: &[String], folder: &Path) -> Result<PathBuf> {
    crate::model::process::find_program(&words[0], folder, None)
        .with_context(|| format!("the profile's setup or teardown runs `{}`, and there is no such program; install it, or correct its name", words[0]))
}

/// A command's output, with secrets removed.
fn read_log(log: &Path) -> String {
    scrub_output(&String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()))
}
