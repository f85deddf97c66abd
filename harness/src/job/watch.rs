//! `watch` and `check --kubeconfig`: the judge, on a live cluster that something else drives.

use super::{
    error::{JobError, JobResult},
    existing::ExistingCluster,
    folder,
    interrupts::Interrupts,
    output, partial_kinds, reproduce,
    spec::WatchSpec,
    watcher::Watcher,
};
use crate::{
    analysis::{Digest, Verdict},
    journal::{Ending, Invocation, ProviderKind, Task},
    observe::redact_vars,
    plan::{Probing, RuleSet},
    report::{self, Console},
    run::{ResumeState, Session, save_evidence},
};

/// Starts a journal of the cluster, and judges it until the task ends.
pub async fn run(spec: &WatchSpec, console: &Console) -> JobResult<Verdict> {
    let WatchSpec { task, cluster, hosted, judging } = spec;
    let rules = RuleSet::load(&judging.rules, &judging.settings).map_err(JobError::bad_input)?;
    Probing::of(&rules.vars, rules.scale).map_err(JobError::bad_input)?;
    let label = if matches!(task, Task::Check) { "check" } else { "watch" };
    let folder = folder::choose(judging.artifacts.as_deref(), label)?;
    let existing = ExistingCluster::open(cluster).await?;
    let mut header = rules.header(ProviderKind::Kubeconfig, chrono::Utc::now());
    header.invocation =
        Some(Invocation { hosted: hosted.clone(), ..existing.invocation(task.clone())? });
    header.partial = partial_kinds::find(&header);
    redact_vars(&mut header.vars, &header.rules);
    header.command = Some(reproduce::watch(spec));
    let interrupts = Interrupts::listen()?;
    let session = Session::open(header, &folder, console.clone()).map_err(JobError::bad_input)?;
    follow(session, existing, task, ResumeState::default(), &interrupts).await
}

/// Records the cluster in an open session until the task ends, and writes the reports.
pub(super) async fn follow(
    session: Session,
    ExistingCluster { api, guests, .. }: ExistingCluster,
    task: &Task,
    past: ResumeState,
    interrupts: &Interrupts,
) -> JobResult<Verdict> {
    let console = session.console.clone();
    let folder = session.folder.clone();
    let probing = Probing::of(&session.header.vars, session.header.time_scale)
        .map_err(JobError::could_not_run)?;
    let header = session.header.clone();
    session.recorder.keep_only(|| Digest::footprint_of(header));
    let mut watch = Watcher::new(&session, api, guests, probing, past);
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
    let apis = watch.observers.apis();
    let world = session.recorder.world();
    let now = session.recorder.now();
    drop(watch);
    let mut report =
        session.close(ending, interrupts.reach(2)).await.map_err(JobError::could_not_run)?;
    if let Some(hub) = world.hub().filter(|hub| hub.baselined) {
        console.print(&report::status(&world, now + hub.skew));
    }
    let verdict = output::publish(&report, &folder, &console);
    let saved = interrupts.unless_twice(save_evidence(&report, &world, &apis, &folder)).await;
    output::mention_evidence(saved, &console);
    output::link_saved_files(&mut report, &folder, &console);
    verdict
}
