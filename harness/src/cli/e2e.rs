//! `e2e`: a profile's suites, on its own clusters or on one that exists.

use std::path::Path;

use anyhow::anyhow;

use super::{
    Failure, Outcome, all_faults,
    args::E2e,
    batch,
    existing::{self, Existing},
    job::{Consent, Job},
    output, plan_view,
    prepare::check_programs,
    reproduce,
    signals::Interrupts,
};
use crate::{
    journal::{ProviderKind, Task},
    observe::redact_vars,
    plan::{self, Draft, Goal, Options, Plan},
    provider::{Provider, SandboxOptions},
    report::{Console, Report, Verdict},
};

/// A run that asks nobody, on clusters that are thrown away afterwards.
pub fn job<'a>(
    draft: Draft,
    provider: &Provider,
    console: &'a Console,
    interrupts: &'a Interrupts,
) -> Result<Job<'a>, Failure> {
    let plan = draft.plan(provider.time_scale())?;
    check_programs(&plan)?;
    // Secret values must be known before anything is printed.
    redact_vars(&mut plan.rules.vars.clone(), &plan.rules.rules);
    let custom = Default::default();
    let started = chrono::Utc::now();
    Ok(Job {
        console,
        interrupts,
        consent: Consent::Given,
        cleans_up: false,
        guests: Default::default(),
        invocation: None,
        past: None,
        command: None,
        custom,
        started,
        draft,
        plan,
    })
}

/// A run that has been checked, and has touched nothing yet.
pub struct Ready<'a> {
    pub job: Job<'a>,
    provider: Provider,
}

/// Whether a run is the only one, or one of a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    Alone,
    Batch,
}

impl<'a> Ready<'a> {
    pub async fn new(
        args: &E2e,
        options: &Options,
        (sandbox, company): (&SandboxOptions, Company),
        console: &'a Console,
        interrupts: &'a Interrupts,
    ) -> Result<Self, Failure> {
        let mut draft = Draft::load(options)?;
        let mut cluster = None;
        let named = args.kubeconfig.as_deref();
        let provider = match (named, company) {
            (Some(path), Company::Alone) => Provider::Kubeconfig(
                cluster.insert(Existing::open(path, &args.access).await?).api.clone(),
            ),
            (Some(path), Company::Batch) => Provider::scripted(
                &draft,
                Some((path.to_owned(), args.access.context.clone())),
                console,
            )?,
            (None, _) => Provider::own(&mut draft, sandbox, console)?,
        };
        let mut job = job(draft, &provider, console, interrupts)?;
        let seed = (provider.kind() != ProviderKind::Kubeconfig).then_some(sandbox.seed);
        let access = named.filter(|_| cluster.is_some()).map(|path| (path, &args.access));
        job.command = Some(reproduce::e2e(options, (seed, sandbox.fault), access));
        match cluster {
            None => refuse_standstill(&job.draft, &job.plan)?,
            Some(cluster) => {
                let recipe = existing::recipe(options, &job.draft, &job.plan);
                job.invocation = Some(cluster.invocation(Task::E2e(recipe.into()))?);
                (job.cleans_up, job.guests) = (true, cluster.guests);
                job.consent = match (args.dry_run, args.yes) {
                    (true, _) => Consent::DryRun,
                    (_, true) => Consent::Given,
                    _ => Consent::Ask,
                };
            }
        }
        Ok(Self { job, provider })
    }

    /// For a dry run that has no cluster to look at.
    pub fn outline(&self) -> Result<String, Failure> {
        let plan = &self.job.plan;
        let steps = plan_view::steps(plan, &[]);
        let values = plan_view::values(plan)?;
        Ok(format!("profile {}, {}\n{steps}\n{values}", plan.profile, self.provider.place()))
    }

    /// With `keep`, the clusters stay up afterwards until an interrupt.
    pub async fn conduct(self, folder: &Path, keep: bool) -> Result<Option<Report>, Failure> {
        let Self { mut job, mut provider } = self;
        let report = job.conduct(&mut provider, folder).await;
        if let Some(path) = (keep && report.is_ok()).then(|| provider.export(None).ok()?).flatten()
        {
            job.console.print(&format!(
                "It all stays up until Ctrl-C: export KUBECONFIG={}",
                path.display()
            ));
            job.interrupts.unless(provider.failure()).await;
        }
        if !matches!(provider, Provider::Scripted(_)) {
            provider.stop().await;
        } else if job.interrupts.unless_twice(provider.stop()).await.is_none() {
            job.console.warn("teardown was cut short, so its cluster may have been left running");
        }
        report
    }
}

pub async fn run(args: E2e, console: &Console) -> Outcome {
    let options =
        args.clusters.options(&args.suite, args.judging.files(), args.kubeconfig.is_some());
    let mut cells = plan::cells(&options)?;
    let interrupts = Interrupts::listen().map_err(|error| Failure::Trouble(error.into()))?;
    if args.all_faults {
        return all_faults::run(&args, cells.swap_remove(0), console, &interrupts).await;
    }
    if cells.len() > 1 || args.repeat.is_some_and(|times| times > 1) || args.shard.is_some() {
        return batch::run(&args, &cells, console, &interrupts).await;
    }
    let alone = (&args.clusters.sandbox(), Company::Alone);
    let ready = interrupts.unless(Ready::new(&args, &cells[0], alone, console, &interrupts));
    let Some(ready) = ready.await.transpose()? else { return Ok(Verdict::Interrupted) };
    let folder = output::folder(args.judging.artifacts.as_deref(), &ready.job.plan.profile)?;
    if args.dry_run && args.kubeconfig.is_none() {
        console.print(&ready.outline()?);
        return Ok(Verdict::Passed);
    }
    Ok(ready.conduct(&folder, args.keep).await?.map_or(Verdict::Passed, |report| report.verdict))
}

/// The survey would find this too, but only after the clusters had started.
fn refuse_standstill(draft: &Draft, plan: &Plan) -> Result<(), Failure> {
    let Ok(from) = draft.from() else { return Ok(()) };
    match plan.steps.iter().find_map(|step| Some((step.goal()?, step.conditional))) {
        Some((Goal::Version(to), false)) if *to == from => {
            Err(anyhow!("the cluster starts at {from}, so there is nothing to upgrade; choose another --from or --to").into())
        }
        _ => Ok(()),
    }
}
