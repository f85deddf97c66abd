//! A cluster that a profile's own commands make for one run, and take away.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};

use crate::{
    model::{HumanDuration, process::Child},
    observe::{Api, learn_secret, looks_secret, scrub_output},
    plan::{Draft, Scripts},
    report::{Console, plain},
    sandbox::Scratch,
};

pub struct Scripted {
    scripts: Scripts,
    limit: HumanDuration,
    /// What the commands know this run by.
    run: String,
    environment: [(&'static str, String); 2],
    /// The file that `setup` is to write, and the context in it, where the user has named them.
    named: Option<(PathBuf, Option<String>)>,
    console: Console,
    /// Where what the commands said is kept.
    pub logs: Option<PathBuf>,
    begun: Option<Begun>,
}

struct Begun {
    /// It is kept to the end, with any tunnel or server that it left running.
    setup: Child,
    kubeconfig: PathBuf,
    /// When that file had last been written, before `setup`. It may then have led to anybody's cluster.
    earlier: Option<SystemTime>,
    scratch: Scratch,
}

fn written(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}

impl Scripted {
    pub fn new(
        draft: &Draft,
        scripts: Scripts,
        named: Option<(PathBuf, Option<String>)>,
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
            limit: draft.parse("setupTimeout")?,
            run: format!("uplevel-{:08x}", fastrand::u32(..)),
            environment,
            named,
            console: console.clone(),
            logs: None,
            begun: None,
        })
    }

    pub fn kubeconfig(&self) -> Option<&Path> {
        Some(&self.begun.as_ref()?.kubeconfig)
    }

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

    async fn attend(&self, name: &str, child: &Child, log: &Path) -> Result<()> {
        // Even when quiet, since after a kill nothing else says what was left running.
        self.console.aside(&format!("running {name} for {}", self.run));
        let ended = match tokio::time::timeout(self.limit.duration(), child.wait()).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(status) => format!("ended with {}", status?),
            Err(_) => format!("was not done in {} (the variable setupTimeout)", self.limit),
        };
        let said = said(log);
        let last = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
        Err(anyhow!("{name} {ended}; it last said: {}", plain(last, 300)))
    }

    pub async fn start(&mut self) -> Result<Api> {
        if self.begun.is_none() {
            let scratch = Scratch::new().context("cannot make a temporary folder; check TMPDIR")?;
            let kubeconfig = self
                .named
                .as_ref()
                .map_or(Ok(scratch.path().join("kubeconfig")), |(file, _)| {
                    std::path::absolute(file)
                })?;
            let earlier = written(&kubeconfig);
            let log = scratch.path().join("setup.log");
            let setup = self.spawn(&self.scripts.setup, &kubeconfig, &log)?;
            self.begun = Some(Begun { setup, kubeconfig, earlier, scratch });
            if let Some(Begun { setup, kubeconfig, scratch, .. }) = &self.begun {
                let ended = self.attend("setup", setup, &log).await;
                self.keep_logs(scratch.path());
                ended?;
                ensure!(
                    written(kubeconfig) != earlier,
                    "setup wrote no kubeconfig; have it write one to the file $KUBECONFIG"
                );
            }
        }
        let context = self.named.as_ref().and_then(|(_, context)| context.as_deref());
        Api::from_file(self.kubeconfig().context("setup has not run")?, context)
            .await
            .map_err(|why| anyhow!(why))
    }

    /// A setup that failed, or was cut short, may have made half a cluster.
    pub async fn stop(mut self) {
        let Some(Begun { setup, kubeconfig, earlier, scratch }) = self.begun.take() else { return };
        let kubeconfig =
            if written(&kubeconfig) == earlier { scratch.path().join("none") } else { kubeconfig };
        self.keep_logs(scratch.path());
        let _finished = setup.ended().is_some().then_some(setup);
        if let Some(words) = &self.scripts.teardown {
            let log = scratch.path().join("teardown.log");
            let torn_down = async {
                self.attend("teardown", &self.spawn(words, &kubeconfig, &log)?, &log).await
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

    fn keep_logs(&self, scratch: &Path) {
        let keep = |folder: &PathBuf| {
            std::fs::create_dir_all(folder)?;
            let mut there = ["setup.log", "teardown.log"]
                .into_iter()
                .filter(|name| scratch.join(name).exists());
            there.try_for_each(|name| std::fs::write(folder.join(name), said(&scratch.join(name))))
        };
        if let Some(Err(error)) = self.logs.as_ref().map(keep) {
            self.console.warn(&format!("What setup and teardown said could not be saved: {error}"));
        }
    }
}

fn program(words: &[String], folder: &Path) -> Result<PathBuf> {
    crate::model::process::find_program(&words[0], folder, None)
        .with_context(|| format!("the profile's setup or teardown runs `{}`, and there is no such program; install it, or correct its name", words[0]))
}

fn said(log: &Path) -> String {
    scrub_output(&String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()))
}
