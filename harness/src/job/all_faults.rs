//! `e2e --all-faults`: what a suite would notice, and what it is blind to.

use std::{collections::BTreeSet, path::Path};

use anyhow::anyhow;

use super::{
    checked_run::{CheckedRun, RunMode},
    error::{JobError, JobResult},
    folder,
    interrupts::Interrupts,
    spec::{JobSpec, fault_settings},
};
use crate::{
    analysis::{Report, Verdict, plain},
    journal::ProviderKind,
    model::kinds,
    plan::{self, Draft, Options, Plan},
    provider::{Provider, SandboxOptions},
    report::{Console, Reports},
    run::{Goal, Size, StepFacts, Subject},
    sandbox::{CATALOGUE, Chosen, Trigger},
};

/// Whether the plan does what would set a fault off.
fn triggers(trigger: Trigger, draft: &Draft, plan: &Plan) -> bool {
    let from = draft.from().ok().map(|from| from.minor());
    plan.steps.iter().any(|step| {
        let StepFacts { subject, upgrade, resize, .. } = &step.facts;
        let goes_through = upgrade.as_ref().is_some_and(|request| !request.expects_refusal);
        let upgrades = |kind| goes_through && subject.as_ref().map(Subject::kind) == Some(kind);
        let minor = step.goal().and_then(Goal::version).is_some_and(|to| Some(to.minor()) != from);
        match trigger {
            Trigger::Install => draft.parse("installing").unwrap_or(false),
            Trigger::ScaleDown => resize.is_some_and(|size| !matches!(size, Size::By(1..))),
            Trigger::HubUpgrade => upgrades(kinds::CLUSTER_VERSION),
            Trigger::HubMinorUpgrade => upgrades(kinds::CLUSTER_VERSION) && minor,
            Trigger::HostedUpgrade => upgrades(kinds::HOSTED_CLUSTER),
            Trigger::PoolUpgrade => upgrades(kinds::NODE_POOL),
        }
    })
}

/// The rules that failed, and what they blame.
fn describe_failures(report: &Report) -> String {
    let failing = || report.findings.iter().filter(|finding| finding.fails());
    let rules: BTreeSet<_> = failing().map(|finding| finding.rule.to_string()).collect();
    let blame: BTreeSet<_> =
        failing().flat_map(|finding| &finding.blame).map(ToString::to_string).collect();
    let list = |names: BTreeSet<String>| Vec::from_iter(names).join(", ");
    plain(&format!("{}, blaming {}", list(rules), list(blame)), 200)
}

/// Runs one suite on one seed, under one fault at a time.
struct FaultRunner<'a> {
    spec: &'a JobSpec,
    options: Options,
    seed: u64,
    folder: &'a Path,
    interrupts: &'a Interrupts,
}

impl FaultRunner<'_> {
    /// Makes one silent run, in a folder of this name.
    async fn run(&self, name: &str, fault: Option<Chosen>) -> JobResult<Report> {
        let mut options = self.options.clone();
        options.settings.splice(..0, fault_settings(fault));
        let silent = Console::silent();
        let sandbox = SandboxOptions { seed: self.seed, fault };
        let checked = CheckedRun::new(
            self.spec,
            &options,
            &sandbox,
            RunMode::Batch,
            &silent,
            self.interrupts,
        )
        .await?;
        let folder = folder::choose(Some(&self.folder.join(name.replace(':', "-"))), name)?;
        let report = checked.run(&folder, false).await?;
        report.ok_or_else(|| JobError::CouldNotRun(anyhow!("the run left no report")))
    }
}

/// Runs the suite under each fault that applies to it. It fails if the suite passes under one.
pub async fn run(spec: &JobSpec, console: &Console) -> JobResult<Verdict> {
    let options = plan::cells(&spec.options()).map_err(JobError::bad_input)?.swap_remove(0);
    let interrupts = &Interrupts::listen()?;
    let mut draft = Draft::load(&options).map_err(JobError::bad_input)?;
    let sandbox = spec.clusters.sandbox();
    let provider = Provider::own(&mut draft, &sandbox, console).map_err(JobError::BadInput)?;
    if provider.kind() != ProviderKind::Sandbox {
        return Err(JobError::BadInput(anyhow!(
            "faults are the sandbox's, and nothing on kind is modelled; use --profile hypershift"
        )));
    }
    let plan = draft.plan(provider.time_scale()).map_err(JobError::bad_input)?;
    let applies = |fault: &Chosen| {
        (draft.hosted || !fault.known.needs_hosted)
            && triggers(fault.fault.trigger(), &draft, &plan)
    };
    let (faults, others): (Vec<_>, Vec<_>) =
        CATALOGUE.iter().flat_map(Chosen::each).partition(applies);
    let names =
        |faults: &[Chosen]| faults.iter().map(Chosen::to_string).collect::<Vec<_>>().join(", ");
    if faults.is_empty() {
        return Err(JobError::BadInput(anyhow!(
            "no fault applies, since the suite upgrades nothing; `list faults` shows them"
        )));
    }
    console.print(&format!("These apply: {}\nThese do not: {}\n", names(&faults), names(&others)));
    if spec.is_dry_run() {
        return Ok(Verdict::Passed);
    }
    let folder = folder::choose(spec.artifacts.as_deref(), &plan.profile)?;

    let runner = FaultRunner { spec, options, seed: sandbox.seed, folder: &folder, interrupts };
    console.status("running with no fault");
    let healthy = runner.run("healthy", None).await?;
    if healthy.verdict != Verdict::Passed {
        console.print(&format!(
            "{}\nIt must pass with no fault, or its failures would prove nothing.",
            healthy.summary()
        ));
        return Ok(healthy.verdict);
    }
    console.print(&format!("passed   {:<36}", "with no fault"));
    let mut missed = Vec::new();
    let mut unsure = Vec::new();
    for fault in &faults {
        let name = fault.to_string();
        console.status(&format!("running with {name}"));
        let report = runner.run(&name, Some(*fault)).await?;
        let (word, detail) = match report.verdict {
            Verdict::Interrupted => return Ok(Verdict::Interrupted),
            Verdict::Failed => ("caught", describe_failures(&report)),
            Verdict::Passed => ("MISSED", fault.known.shows.to_owned()),
            Verdict::Inconclusive => ("unknown", plain(&report.doubts.join("; "), 200)),
        };
        console.print(&format!("{word:<9}{name:<36}{detail}"));
        missed.extend((report.verdict == Verdict::Passed).then_some(*fault));
        unsure.extend((report.verdict == Verdict::Inconclusive).then_some(*fault));
    }
    let all = faults.len();
    let caught = faults.len() - missed.len() - unsure.len();
    console.print(&format!(
        "\nCaught {caught} of {all} on --seed {}; each run is in {}",
        runner.seed,
        folder.display()
    ));
    if !missed.is_empty() {
        console.print(&format!("The suite is blind to: {}", names(&missed)));
        return Ok(Verdict::Failed);
    }
    Ok(if unsure.is_empty() { Verdict::Passed } else { Verdict::Inconclusive })
}
