//! `e2e`: a profile's suites, on its own clusters or on one that exists.

use anyhow::anyhow;

use super::{
    Failure, Outcome, all_faults,
    args::E2e,
    existing::{self, Existing},
    job::{Consent, Job},
    output, plan_view,
    prepare::check_programs,
    signals::Interrupts,
};
use crate::{
    journal::Task,
    observe::redact_vars,
    plan::{Draft, Goal, Plan},
    provider::Provider,
    report::{Console, Verdict},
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
    let (custom, started) = (Default::default(), chrono::Utc::now());
    Ok(Job {
        console,
        interrupts,
        consent: Consent::Given,
        cleans_up: false,
        guests: Default::default(),
        invocation: None,
        past: None,
        custom,
        started,
        draft,
        plan,
    })
}

pub async fn run(args: E2e, console: &Console) -> Outcome {
    let existing = args.kubeconfig.is_some();
    let options = args.clusters.options(&args.suite, args.judging.files(), existing);
    if args.all_faults {
        return all_faults::run(&args, options, console).await;
    }
    let mut draft = Draft::load(&options)?;
    let cluster = match &args.kubeconfig {
        Some(path) => Some(Existing::open(path, &args.access).await?),
        None => None,
    };
    let mut provider = match &cluster {
        Some(cluster) => Provider::Kubeconfig(cluster.api.clone()),
        None => Provider::own(&mut draft, &args.clusters.sandbox(), console)?,
    };
    let interrupts = Interrupts::listen().map_err(|error| Failure::Trouble(error.into()))?;
    let mut job = job(draft, &provider, console, &interrupts)?;
    let (plan, folder) =
        (&job.plan, output::folder(args.judging.artifacts.as_deref(), &job.plan.profile)?);
    if !existing {
        refuse_standstill(&job.draft, plan)?;
        if args.dry_run {
            let (steps, values) = (plan_view::steps(plan, &[]), plan_view::values(plan)?);
            console.print(&format!(
                "profile {}, {}\n{steps}\n{values}",
                plan.profile,
                provider.place()
            ));
            return Ok(Verdict::Passed);
        }
    }
    if let Some(cluster) = cluster {
        let recipe = existing::recipe(&options, &job.draft, &job.plan);
        job.invocation = Some(cluster.invocation(Task::E2e(recipe.into()))?);
        (job.cleans_up, job.guests) = (true, cluster.guests);
    }
    job.consent = match (args.dry_run, args.yes) {
        (true, _) => Consent::DryRun,
        (_, true) => Consent::Given,
        _ => Consent::Ask,
    };
    let report = job.conduct(&mut provider, &folder).await;
    if let Some(path) = provider.export(None).ok().flatten().filter(|_| args.keep && report.is_ok())
    {
        console
            .print(&format!("It all stays up until Ctrl-C: export KUBECONFIG={}", path.display()));
        interrupts.unless(provider.failure()).await;
    }
    provider.stop().await;
    Ok(report?.map_or(Verdict::Passed, |report| report.verdict))
}

/// The survey would find this too, but only after the clusters had started.
fn refuse_standstill(draft: &Draft, plan: &Plan) -> Result<(), Failure> {
    let from = draft.from()?;
    match plan.steps.iter().find_map(|step| Some((step.goal()?, step.conditional))) {
        Some((Goal::Version(to), false)) if *to == from => {
            Err(anyhow!("the cluster starts at {from}, so there is nothing to upgrade; choose another --from or --to").into())
        }
        _ => Ok(()),
    }
}
