//! `watch` and `check --kubeconfig`: the judge, on a live cluster that something else drives.

use std::path::Path;

use super::{
    Failure, Outcome,
    args::{Access, Judging, Settings, Until, Watch as Args},
    existing::Existing,
    output, reproduce,
    signals::Interrupts,
};
use crate::{
    journal::{Ending, ProviderKind, Task},
    observe::redact_vars,
    plan::{Probing, RuleSet},
    report::{self, Console},
    run::{ResumeState, Session, Watch, save_evidence},
};

pub async fn run(args: &Args, console: &Console) -> Outcome {
    let settled_for = args.until.map(|Until::Settled| args.settled_for);
    let task = Task::Watch { limit: args.limit, settled_for };
    start(task, (&args.kubeconfig, &args.access), &args.judging, &args.settings, console).await
}

pub async fn start(
    task: Task,
    (kubeconfig, access): (&Path, &Access),
    judging: &Judging,
    settings: &Settings,
    console: &Console,
) -> Outcome {
    let rules = RuleSet::load(&judging.files(), &settings.pairs)?;
    Probing::of(&rules.vars, rules.scale)?;
    let label = if matches!(task, Task::Check) { "check" } else { "watch" };
    let folder = output::folder(judging.artifacts.as_deref(), label)?;
    let existing = Existing::open(kubeconfig, access).await?;
    let mut header = rules.header(ProviderKind::Kubeconfig, chrono::Utc::now());
    header.invocation = Some(existing.invocation(task.clone())?);
    redact_vars(&mut header.vars, &header.rules);
    header.command = Some(reproduce::live(&task, kubeconfig, access, judging, settings));
    let interrupts = Interrupts::listen().map_err(|error| Failure::Trouble(error.into()))?;
    let session = Session::open(header, &folder, console.clone())?;
    conduct(session, existing, &task, ResumeState::default(), &interrupts).await
}

pub async fn conduct(
    session: Session,
    Existing { api, guests, .. }: Existing,
    task: &Task,
    past: ResumeState,
    interrupts: &Interrupts,
) -> Outcome {
    let console = session.console.clone();
    let folder = session.folder.clone();
    let probing = Probing::of(&session.header.vars, session.header.time_scale)?;
    let mut watch = Watch::new(&session, api, guests, probing, past);
    // Ctrl-C is how a watch is meant to end, unless it was waiting for something.
    let stopped = match task {
        Task::Watch { settled_for: Some(_), .. } => {
            Ending::Broken("it was stopped before it settled".into())
        }
        _ => Ending::Finished,
    };
    let cut_short = || Ending::Broken("it was stopped before its last changes were read".into());
    let ending = interrupts.unless(watch.run(task)).await.unwrap_or_else(|| {
        session.report_early(cut_short());
        stopped
    });
    let ending = interrupts.unless_twice(watch.finish(ending)).await.unwrap_or_else(cut_short);
    let apis = watch.clusters.apis();
    let world = session.recorder.world();
    let now = session.recorder.now();
    drop(watch);
    let report = session.close(ending).await.map_err(Failure::Trouble)?;
    if let Some(hub) = world.hub().filter(|hub| hub.baselined) {
        console.print(&report::status(&world, now + hub.skew));
    }
    let verdict = output::conclude(&report, &folder, &console);
    let saved = interrupts.unless_twice(save_evidence(&report, &world, &apis, &folder)).await;
    output::mention_evidence(saved, &console);
    verdict
}
