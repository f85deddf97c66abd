//! `preflight`: whether a cluster, or a capture of one, is ready for a version. It only reads.

use anyhow::anyhow;

use super::{
    check,
    error::{JobError, JobResult},
    existing::ExistingCluster,
    folder,
    interrupts::Interrupts,
    output,
    question::{Examiner, conclusion},
    reproduce,
    spec::{CheckSpec, LookAt, Question, WatchSpec},
    watcher::Watcher,
};
use crate::{
    analysis::{Digest, Verdict},
    journal::{self, Ending, Entry, Event, ProviderKind, Task, World},
    model::kinds,
    observe::redact_vars,
    plan::{Probing, RuleSet},
    report::{self, Console},
    run::{ResumeState, Session},
};

pub async fn run(question: &Question, at: &LookAt, console: &Console) -> JobResult<Verdict> {
    let judging = match at {
        LookAt::Files(spec) => &spec.judging,
        LookAt::Cluster(spec) => &spec.judging,
    };
    let mut rules =
        RuleSet::load(&judging.rules, &judging.settings).map_err(JobError::bad_input)?;
    let examiner = Examiner::new(question, &mut rules).map_err(JobError::BadInput)?;
    match at {
        LookAt::Files(spec) => of_capture(&examiner, &rules, spec, console).await,
        LookAt::Cluster(spec) => of_cluster(&examiner, &rules, spec, console).await,
    }
}

async fn of_capture(
    examiner: &Examiner<'_>,
    rules: &RuleSet,
    spec: &CheckSpec,
    console: &Console,
) -> JobResult<Verdict> {
    let folder = folder::choose(spec.judging.artifacts.as_deref(), "preflight")?;
    if let Some(run) = spec.paths.iter().find(|path| journal::find(path).is_some()) {
        return Err(JobError::BadInput(anyhow!(
            "{} is a run; give preflight a capture, or a cluster with --kubeconfig",
            run.display()
        )));
    }
    report::remove_reports(&folder);
    let mut header = rules.header(ProviderKind::Capture, Default::default());
    header.command = Some(reproduce::preflight(examiner.question, reproduce::check(spec)));
    header.scope.extend([&kinds::DEPRECATED_API, &kinds::CONFIG_MAP].map(Into::into));
    let mut digest = Digest::new(header.clone()).map_err(JobError::bad_input)?;
    let checked: Vec<_> = kinds::RECORDED.iter().map(Into::into).collect();
    let (mut entries, source) = check::read_capture(spec, &header, &checked, None, &mut digest)
        .map_err(JobError::BadInput)?;
    let mut world = World::default();
    entries.iter().for_each(|entry| drop(world.apply(&entry.event)));
    let at = entries.last().map(|end| end.at).unwrap_or_default();
    let readiness =
        examiner.answer(&world, &Default::default(), at).await.map_err(JobError::BadInput)?;
    console.print(&format!("{}\n{source}\n{}", report::status(&world, at), conclusion(&readiness)));
    entries
        .insert(entries.len().saturating_sub(1), Entry { at, event: Event::Readiness(readiness) });
    entries.into_iter().for_each(|entry| digest.feed_captured(entry));
    output::publish(&digest.report(), &folder, console)
}

async fn of_cluster(
    examiner: &Examiner<'_>,
    rules: &RuleSet,
    spec: &WatchSpec,
    console: &Console,
) -> JobResult<Verdict> {
    let folder = folder::choose(spec.judging.artifacts.as_deref(), "preflight")?;
    let probing = Probing::of(&rules.vars, rules.scale).map_err(JobError::bad_input)?;
    let existing = ExistingCluster::open(&spec.cluster).await?;
    let mut header = rules.header(ProviderKind::Kubeconfig, chrono::Utc::now());
    header.invocation = Some(existing.invocation(Task::Check)?);
    header.command = Some(reproduce::preflight(examiner.question, reproduce::watch(spec)));
    header.scope.push((&kinds::DEPRECATED_API).into());
    redact_vars(&mut header.vars, &header.rules);
    let interrupts = Interrupts::listen()?;
    let session = Session::open(header, &folder, console.clone()).map_err(JobError::bad_input)?;
    let mut watcher =
        Watcher::new(&session, existing.api, existing.guests, probing, ResumeState::default());
    watcher.follow_only(examiner.question.subject.clone());
    let look = async {
        let ending = watcher.run(&Task::Check).await;
        watcher.observers.prepare_upgrade(true).await;
        let ending = watcher.finish(ending).await;
        let (world, now) = (session.recorder.world(), session.recorder.now());
        match world.hub().filter(|hub| hub.baselined && hub.blind.is_none()) {
            Some(hub) => {
                let readiness = examiner.answer(&world, &watcher.observers.apis(), now).await?;
                console.print(&format!(
                    "{}\n{}",
                    report::status(&world, now + hub.skew),
                    conclusion(&readiness)
                ));
                session.recorder.append(Event::Readiness(readiness));
                Ok(ending)
            }
            None if ending == Ending::Finished => {
                Ok(Ending::Broken("the cluster could not be read".into()))
            }
            None => Ok(ending),
        }
    };
    let ending = interrupts.unless(look).await.unwrap_or(Ok(Ending::Interrupted));
    drop(watcher);
    let ending = ending.map_err(JobError::BadInput)?;
    let report =
        session.close(ending, interrupts.reach(2)).await.map_err(JobError::could_not_run)?;
    output::publish(&report, &folder, console)
}
