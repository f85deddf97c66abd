//! The sandbox and its runs, for Rust tests.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

use super::{error::JobError, folder, interrupts::Interrupts, one_run::Job, spec::random_seed};
use crate::{
    analysis::{Report, Verdict},
    plan::{Draft, Options, RuleFiles},
    provider::{self, Provider, SandboxOptions},
    report::{Console, Reports},
    run::{CustomStep, StepContext},
    steps::STEPS,
};

/// A profile's clusters, running until this is dropped.
///
/// Its calls block, and may be made from a plain test or from an async one.
pub struct Sandbox {
    options: Options,
    kubeconfig: PathBuf,
    running: Option<(Runtime, Provider)>,
}

/// Does the work on a thread of its own. Expressions need a deep stack, and a runtime cannot be
/// entered from inside another.
fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|threads| {
        let thread = std::thread::Builder::new()
            .stack_size(crate::rules::STACK_SIZE)
            .spawn_scoped(threads, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Sandbox {
    /// Starts the clusters of a profile, given by name or as a file. `vars` are as for `--set`.
    pub fn start(profile: &str, vars: &[(&str, &str)]) -> Result<Self> {
        crate::model::tls::provider();
        let options = Options {
            profile: profile.to_owned(),
            suites: Vec::new(),
            rules: RuleFiles::default(),
            to_image: None,
            settings: vars
                .iter()
                .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
                .collect(),
            defaults: provider::defaults,
            steps: STEPS,
            existing: false,
            custom: None,
        };
        on_own_thread(|| {
            let mut draft = Draft::load(&options)?;
            let seed = random_seed();
            let provider = Provider::own(
                &mut draft,
                &SandboxOptions { seed, fault: None },
                &Console::silent(),
            )?;
            let mut sandbox = Self { options, kubeconfig: PathBuf::new(), running: None };
            let (runtime, provider) = sandbox.running.insert((Runtime::new()?, provider));
            runtime.block_on(provider.start(&mut draft))?;
            sandbox.kubeconfig =
                provider.export(None)?.context("the clusters have no kubeconfig")?;
            Ok(sandbox)
        })
    }

    /// The kubeconfig of the hub, or of the only cluster.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Prepares a run of a suite, given by name or as a file. It starts from wherever the last left off.
    pub fn suite(&mut self, suite: &str) -> Run<'_> {
        let options = Options {
            suites: vec![suite.to_owned()],
            custom: Some(Vec::new()),
            ..self.options.clone()
        };
        Run { sandbox: self, options, custom: BTreeMap::new(), artifacts: None }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let Some((runtime, provider)) = self.running.take() else { return };
        let stop = move || {
            runtime.block_on(provider.stop(std::future::pending()));
            runtime.shutdown_background();
            Ok(())
        };
        on_own_thread(stop).ok();
    }
}

/// A run that has not started.
#[must_use]
pub struct Run<'a> {
    sandbox: &'a mut Sandbox,
    options: Options,
    custom: BTreeMap<String, CustomStep>,
    artifacts: Option<PathBuf>,
}

impl Run<'_> {
    /// Sets a variable, as `--set` does.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.options.settings.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Chooses the folder for the reports. The default is a new one under `artifacts/`.
    pub fn artifacts(self, folder: impl Into<PathBuf>) -> Self {
        Self { artifacts: Some(folder.into()), ..self }
    }

    /// Adds a step. It runs wherever the suite says `custom: NAME`, or else after the suite.
    /// An error or a panic fails it.
    pub fn step(
        mut self,
        name: &str,
        step: impl Fn(&StepContext) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        if self.custom.insert(name.to_owned(), Arc::new(step)).is_none() {
            self.options.custom.get_or_insert_default().push(name.to_owned());
        }
        self
    }

    /// Makes the run. An error is bad input. Whatever the clusters do is in the outcome.
    pub fn run(self) -> Result<Outcome> {
        let Self { sandbox, options, custom, artifacts } = self;
        let (runtime, provider) = sandbox.running.as_mut().context("the sandbox has stopped")?;
        on_own_thread(|| {
            let mut draft = Draft::load(&options)?;
            let console = Console::silent();
            let interrupts = Interrupts::never();
            provider.admit(&mut draft)?;
            // Tests run side by side, so none may take a CI system's folder for itself.
            let folder =
                artifacts.unwrap_or_else(|| folder::fresh(Path::new("artifacts"), &draft.name));
            let folder =
                folder::choose(Some(&folder), &draft.name).map_err(JobError::into_cause)?;
            let mut job =
                Job::new(draft, provider, &console, &interrupts).map_err(JobError::into_cause)?;
            job.custom = custom;
            job.cleans_up = true;
            let report =
                runtime.block_on(job.run(provider, &folder)).map_err(JobError::into_cause)?;
            Ok(Outcome { report: report.context("the run left no report")?, folder })
        })
    }
}

/// How a run ended. It prints as the summary that `uplevel e2e` ends with.
pub struct Outcome {
    report: Report,
    folder: PathBuf,
}

impl Outcome {
    pub fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    /// What the failures blame, each as `Kind/name` or `Kind/namespace/name`.
    pub fn blame(&self) -> Vec<String> {
        let failing = self.report.findings.iter().filter(|finding| finding.fails());
        let blame: std::collections::BTreeSet<_> =
            failing.flat_map(|finding| &finding.blame).map(ToString::to_string).collect();
        blame.into_iter().collect()
    }

    /// Where result.json and the other reports are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; reports are in {}", self.report.summary(), self.folder.display())
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
