//! A run together with its provider, from checking the input to stopping the clusters.

use std::path::Path;

use anyhow::anyhow;

use super::{
    error::{JobError, JobResult},
    existing::{self, ExistingCluster},
    interrupts::Interrupts,
    one_run::Job,
    plan_view, reproduce,
    spec::JobSpec,
};
use crate::{
    analysis::Report,
    journal::{ProviderKind, Task},
    plan::{Draft, Options, Plan},
    provider::{NamedKubeconfig, Provider, SandboxOptions},
    report::Console,
    run::Goal,
};

/// A run that has been checked, and has touched nothing yet.
pub struct CheckedRun<'a> {
    pub job: Job<'a>,
    provider: Provider,
}

/// Whether a run is the only one, or one of a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    Single,
    Batch,
}

impl<'a> CheckedRun<'a> {
    /// Loads and checks one run. `options` and `sandbox` say which of the spec's runs it is.
    pub async fn new(
        spec: &JobSpec,
        options: &Options,
        sandbox: &SandboxOptions,
        mode: RunMode,
        console: &'a Console,
        interrupts: &'a Interrupts,
    ) -> JobResult<Self> {
        let mut draft = Draft::load(options).map_err(JobError::bad_input)?;
        // In a batch, the kubeconfig is a file for `setup` to write, and leads nowhere yet.
        let access = spec.existing.as_ref().filter(|_| mode == RunMode::Single);
        let cluster = match access {
            Some(access) => Some(ExistingCluster::open(access).await?),
            None => None,
        };
        let provider = match (&cluster, &spec.existing) {
            (Some(cluster), _) => Ok(Provider::Kubeconfig(cluster.api.clone())),
            (None, Some(named)) => {
                let named = NamedKubeconfig {
                    file: named.kubeconfig.clone(),
                    context: named.context.clone(),
                };
                Provider::scripted(&draft, Some(named), console)
            }
            (None, None) => Provider::own(&mut draft, sandbox, console),
        };
        let provider = provider.map_err(JobError::BadInput)?;
        let mut job = Job::new(draft, &provider, console, interrupts)?;
        let seed = (provider.kind() != ProviderKind::Kubeconfig).then_some(sandbox.seed);
        job.command = Some(reproduce::e2e(options, seed, sandbox.fault, access));
        match cluster {
            None => refuse_same_version(&job.draft, &job.plan)?,
            Some(cluster) => {
                let recipe = existing::recipe(options, &job.draft, &job.plan);
                job.invocation = Some(cluster.invocation(Task::E2e(recipe.into()))?);
                job.cleans_up = true;
                job.guests = cluster.guests;
                job.consent = spec.consent;
            }
        }
        Ok(Self { job, provider })
    }

    /// Describes the plan, for a dry run that has no cluster to look at.
    pub fn outline(&self) -> JobResult<String> {
        let plan = &self.job.plan;
        let steps = plan_view::steps(plan, &[]);
        let values = plan_view::values(plan, &[]).map_err(JobError::bad_input)?;
        Ok(format!("profile {}, {}\n{steps}\n{values}", plan.profile, self.provider.place()))
    }

    /// Makes the run, and stops its clusters. With `keep`, they stay up until an interrupt.
    pub async fn run(self, folder: &Path, keep: bool) -> JobResult<Option<Report>> {
        let Self { mut job, mut provider } = self;
        let report = job.run(&mut provider, folder).await;
        if keep
            && report.is_ok()
            && let Ok(Some(path)) = provider.export(None)
        {
            job.console.print(&format!(
                "It all stays up until Ctrl-C: export KUBECONFIG={}",
                path.display()
            ));
            job.interrupts.unless(provider.failure()).await;
        }
        provider.stop(job.interrupts.reach(2)).await;
        report
    }
}

/// Refuses an upgrade to the version that the cluster starts at. The precheck would too, but only
/// after the clusters had started.
fn refuse_same_version(draft: &Draft, plan: &Plan) -> JobResult<()> {
    let Ok(from) = draft.from() else { return Ok(()) };
    match plan.steps.iter().find_map(|step| Some((step.goal()?, step.conditional))) {
        Some((Goal::Version(to), false)) if *to == from => Err(JobError::BadInput(anyhow!(
            "the cluster starts at {from}, so there is nothing to upgrade; choose another --from or --to"
        ))),
        _ => Ok(()),
    }
}
