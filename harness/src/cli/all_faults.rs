//! `e2e --all-faults`: what a suite would notice, and what it is blind to.

use std::{collections::BTreeSet, path::Path};

use anyhow::anyhow;

use super::{
    Failure, Outcome,
    args::E2e,
    e2e::{Company, Ready},
    output,
    signals::Interrupts,
};
use crate::{
    model::{Role, kinds},
    plan::{Body, Draft, Goal, Options, Plan, Size, Subject},
    provider::{Provider, SandboxOptions},
    report::{Console, Report, Reports, Verdict},
    sandbox::{CATALOGUE, Chosen, Trigger},
};

/// Whether the plan does what would set a fault off.
fn pulls(trigger: Trigger, draft: &Draft, plan: &Plan) -> bool {
    let from = draft.from().ok().map(|from| from.minor());
    plan.steps.iter().any(|step| match (&step.body, trigger) {
        (_, Trigger::Install) => draft.parse("installing").unwrap_or(false),
        (Body::Scale { size, .. }, Trigger::ScaleDown) => !matches!(size, Size::By(1..)),
        (Body::Upgrade(upgrade), _) if !upgrade.expects_refusal => {
            let minor =
                step.goal().and_then(Goal::version).is_some_and(|to| Some(to.minor()) != from);
            match (&upgrade.subject, trigger) {
                (Subject::Cluster(Role::Hub), Trigger::HubUpgrade) => true,
                (Subject::Cluster(Role::Hub), Trigger::HubMinorUpgrade) => minor,
                (Subject::Cluster(Role::Hosted), Trigger::HostedUpgrade)
                | (Subject::NodePool(_), Trigger::PoolUpgrade) => true,
                (Subject::Fleet(fleet), Trigger::HostedUpgrade) => {
                    fleet.kind == kinds::HOSTED_CLUSTER
                }
                (Subject::Fleet(fleet), Trigger::PoolUpgrade) => fleet.kind == kinds::NODE_POOL,
                _ => false,
            }
        }
        _ => false,
    })
}

/// The rules that failed, and what they blame.
fn catch(report: &Report) -> String {
    let failing = || report.findings.iter().filter(|finding| finding.fails());
    let rules: BTreeSet<_> = failing().map(|finding| finding.rule.to_string()).collect();
    let blame: BTreeSet<_> =
        failing().flat_map(|finding| &finding.blame).map(ToString::to_string).collect();
    let list = |names: BTreeSet<String>| Vec::from_iter(names).join(", ");
    crate::report::plain(&format!("{}, blaming {}", list(rules), list(blame)), 200)
}

struct Sweep<'a> {
    args: &'a E2e,
    options: Options,
    seed: u64,
    folder: &'a Path,
    interrupts: &'a Interrupts,
}

impl Sweep<'_> {
    async fn run(&self, name: &str, fault: Option<Chosen>) -> Result<Report, Failure> {
        let mut options = self.options.clone();
        let needed = fault
            .iter()
            .flat_map(|fault| fault.known.vars)
            .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
        options.settings.splice(..0, needed);
        let silent = Console::silent();
        let sandbox = SandboxOptions { seed: self.seed, fault };
        let ready =
            Ready::new(self.args, &options, (&sandbox, Company::Batch), &silent, self.interrupts)
                .await?;
        let folder = output::folder(Some(&self.folder.join(name.replace(':', "-"))), name)?;
        let report = ready.conduct(&folder, false).await;
        report?.ok_or_else(|| Failure::Trouble(anyhow!("the run left no report")))
    }
}

/// It fails if the suite passes under a fault that applies to it.
pub async fn run(
    args: &E2e,
    options: Options,
    console: &Console,
    interrupts: &Interrupts,
) -> Outcome {
    let mut draft = Draft::load(&options)?;
    let sandbox = args.clusters.sandbox();
    let provider = Provider::own(&mut draft, &sandbox, console)?;
    if provider.kind() != crate::journal::ProviderKind::Sandbox {
        return Err(anyhow!(
            "faults are the sandbox's, and nothing on kind is modelled; use --profile hypershift"
        )
        .into());
    }
    let plan = draft.plan(provider.time_scale())?;
    let applies = |fault: &Chosen| {
        (draft.hosted || !fault.known.needs_hosted) && pulls(fault.fault.trigger(), &draft, &plan)
    };
    let (faults, others): (Vec<_>, Vec<_>) =
        CATALOGUE.iter().flat_map(Chosen::each).partition(applies);
    let names =
        |faults: &[Chosen]| faults.iter().map(Chosen::to_string).collect::<Vec<_>>().join(", ");
    if faults.is_empty() {
        return Err(anyhow!(
            "no fault applies, since the suite upgrades nothing; `list faults` shows them"
        )
        .into());
    }
    console.print(&format!("These apply: {}\nThese do not: {}\n", names(&faults), names(&others)));
    if args.dry_run {
        return Ok(Verdict::Passed);
    }
    let folder = output::folder(args.judging.artifacts.as_deref(), &plan.profile)?;

    let sweep = Sweep { args, options, seed: sandbox.seed, folder: &folder, interrupts };
    console.status("running with no fault");
    let healthy = sweep.run("healthy", None).await?;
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
        let report = sweep.run(&name, Some(*fault)).await?;
        let (word, detail) = match report.verdict {
            Verdict::Interrupted => return Ok(Verdict::Interrupted),
            Verdict::Failed => ("caught", catch(&report)),
            Verdict::Passed => ("MISSED", fault.known.shows.to_owned()),
            Verdict::Inconclusive => {
                ("unknown", crate::report::plain(&report.doubts.join("; "), 200))
            }
        };
        console.print(&format!("{word:<9}{name:<36}{detail}"));
        missed.extend((report.verdict == Verdict::Passed).then_some(*fault));
        unsure.extend((report.verdict == Verdict::Inconclusive).then_some(*fault));
    }
    let all = faults.len();
    let caught = faults.len() - missed.len() - unsure.len();
    console.print(&format!(
        "\nCaught {caught} of {all} on --seed {}; each run is in {}",
        sweep.seed,
        folder.display()
    ));
    Ok(match (missed.is_empty(), unsure.is_empty()) {
        (false, _) => {
            console.print(&format!("The suite is blind to: {}", names(&missed)));
            Verdict::Failed
        }
        (_, false) => Verdict::Inconclusive,
        _ => Verdict::Passed,
    })
}
