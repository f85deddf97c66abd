//! Carries out a plan: it does what the schedule asks for, and journals each step's start and end.

use std::collections::BTreeSet;

use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, join_all},
    stream::FuturesUnordered,
};
use tokio::time::timeout;

use super::{
    turn::{self, GuardError},
    unwatched,
};
use crate::{
    drivers,
    journal::{Ending, Event, Facts, StepId, StepVerdict, World},
    model::{ClusterName, HumanDuration, ObjectRef},
    observe::{ApiError, retry_briefly},
    plan::{Guard, Plan, UPGRADE_TIMEOUT},
    run::{
        BranchId, CATCH_UP_TIMEOUT, Circumstances, Deadline, GuestFiles, IdentityError, Inventory,
        ResumeState, RunCx, Schedule, Session, StepError, Task, TaskOutcome,
    },
    signals::Pace,
};

/// How long a run that did not finish waits for its last entries.
const HURRIED_TIMEOUT: HumanDuration = HumanDuration::seconds(3);

/// Why the steps cannot begin.
#[derive(Debug, thiserror::Error)]
pub enum ObserveError {
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error("{server} could not be read: {why}")]
    HubUnread { server: String, why: String },
}

/// How one of the schedule's tasks ended.
enum Ended {
    Step(StepId, Result<(), StepError>),
    Other(TaskOutcome),
}

/// A plan that is being carried out.
pub struct Runner<'a> {
    plan: &'a Plan,
    pub cx: RunCx<'a>,
    schedule: Schedule<'a, Guard>,
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan, cx: RunCx<'a>) -> Self {
        let schedule = Schedule::new(&plan.flow, cx.past, ran_early(plan, cx.session, cx.past));
        Self { plan, cx, schedule }
    }

    /// Observes the clusters and runs the steps. It may be dropped part-way, and [`Self::finish`]
    /// must follow either way.
    pub async fn run(&mut self, guest_files: &GuestFiles) -> Ending {
        if let Err(error) = self.observe(guest_files).await {
            return Ending::Broken(error.to_string());
        }
        self.probe_apis().await;
        self.follow_schedule().await;
        withdraw_refused(&self.cx, self.cx.writer.to_withdraw()).await;
        self.schedule.doubt().map_or(Ending::Finished, |why| Ending::Broken(why.to_owned()))
    }

    /// After an interrupt, takes back the requests that were refused, and runs what is left of
    /// each `finally` that is due.
    pub async fn run_finally(&mut self) {
        let cx = &self.cx;
        for step in self.schedule.interrupt() {
            turn::end_stopped(cx, step, StepVerdict::Interrupted);
        }
        cx.session.recorder.append(Event::Tidying {});
        withdraw_refused(cx, cx.writer.to_withdraw()).await;
        self.follow_schedule().await;
    }

    /// Stops the signals, forces the last marks, and ends any step that was cut short.
    pub async fn finish(self, ending: &Ending) {
        let observers = &self.cx.observers;
        self.cx.processes.catch_up();
        if *ending == Ending::Finished {
            observers.finish_signals().await;
            observers.finish(CATCH_UP_TIMEOUT).await;
        } else {
            timeout(HURRIED_TIMEOUT.duration(), observers.finish_signals()).await.ok();
            observers.finish(HURRIED_TIMEOUT).await;
        }
        let interrupted = *ending == Ending::Interrupted;
        let verdict =
            if interrupted { StepVerdict::Interrupted } else { StepVerdict::Inconclusive };
        for step in self.schedule.running() {
            turn::end_stopped(&self.cx, step, verdict);
        }
    }

    /// Starts every task that can start, and again whenever one ends.
    async fn follow_schedule(&mut self) {
        let Self { plan, ref cx, ref mut schedule } = *self;
        let mut running = FuturesUnordered::new();
        // Whether a step has run since the unwatched kinds were listed.
        let mut unlisted = false;
        let list = || timeout(CATCH_UP_TIMEOUT.duration(), unwatched::record(cx));
        loop {
            while let Some((branch, task)) = schedule.next(cx) {
                if let Task::Run(turn) = &task {
                    // A `finally` may remove what there is to list.
                    let tidies =
                        cx.session.header.steps.get(turn.step.0).is_some_and(|one| one.tidies);
                    if std::mem::replace(&mut unlisted, !tidies) && tidies {
                        list().await.ok();
                    }
                }
                let mut task = start(plan, cx, task);
                // A step that ends at once must do so before its siblings begin, since it stops them.
                match (&mut task).now_or_never() {
                    Some(ended) => complete(plan, schedule, cx, branch, ended).await,
                    None => running.push(task.map(move |ended| (branch, ended))),
                }
            }
            let Some((branch, ended)) = running.next().await else { break };
            complete(plan, schedule, cx, branch, ended).await;
        }
        if unlisted {
            list().await.ok();
        }
    }

    /// Starts the watches of every cluster that can be reached, and waits for their first lists.
    pub async fn observe(&mut self, guest_files: &GuestFiles) -> Result<(), ObserveError> {
        let RunCx { session, inventory, ref mut observers, .. } = self.cx;
        let Inventory { api, hub, guests, .. } = inventory;
        let Session { recorder, console, .. } = session;
        observers.observe_hub(hub, api.clone(), inventory.focus());
        guests.iter().for_each(|(at, guest)| session.introduce(guest, Some(at)));
        let reached = join_all(guests.iter().map(|(at, guest)| async move {
            let api = guest_files.api(api, at, guest);
            let answer = retry_briefly(|| api.version()).await;
            (guest, api, answer)
        }));
        for (guest, api, answer) in reached.await {
            match answer {
                Ok(_) => {
                    session.identify(guest, &api).await?;
                    observers.observe_hosted(guest, api, self.plan.probing.hosted_timeout);
                }
                Err(error) => write_off(session, guest, &api.server(), &error),
            }
        }
        console.status("reading the clusters");
        let whole = |world: &World, name: &ClusterName| {
            world.cluster(name).is_some_and(|cluster| cluster.baselined && cluster.blind.is_none())
        };
        let all = recorder.until(|world| observers.iter().all(|(name, _)| whole(world, name)));
        let late = timeout(CATCH_UP_TIMEOUT.duration(), all).await.is_err();
        let world = recorder.world();
        if late && !whole(&world, hub) {
            let why = world.cluster(hub).and_then(|hub| hub.blind.clone());
            let why = why.unwrap_or("it is too slow".into());
            return Err(ObserveError::HubUnread { server: api.server(), why });
        }
        observers.note_baseline();
        Ok(())
    }

    async fn probe_apis(&self) {
        let RunCx { session, inventory, observers, .. } = &self.cx;
        for (name, _) in observers.iter().filter(|_| self.plan.probing.apis) {
            let topology =
                session.recorder.world().cluster(name).map(|one| Facts::of(one).topology);
            let single_node = topology.is_some_and(|topology| topology == "SingleReplica");
            let budget = self.plan.api_budget(inventory.role(name), single_node);
            observers.probe_api(name, self.plan.probing.interval, budget, &Pace::EveryTick).await;
        }
    }
}

impl Circumstances<Guard> for RunCx<'_> {
    type Error = GuardError;

    fn deadline(&self, length: HumanDuration) -> Deadline {
        RunCx::deadline(self, length)
    }

    fn behind(&self) -> bool {
        self.observers.behind()
    }

    fn upgrading(&self) -> bool {
        !self.upgrades.unawaited().is_empty()
    }

    fn skip_reason(&self, guard: &Guard) -> Result<Option<String>, GuardError> {
        turn::skip_reason(self, guard)
    }
}

/// Starts one of the schedule's tasks. What it journals first is journalled before this returns.
fn start<'a>(
    plan: &'a Plan,
    cx: &'a RunCx<'a>,
    task: Task<GuardError>,
) -> LocalBoxFuture<'a, Ended> {
    let done = |()| Ended::Other(TaskOutcome::Done);
    match task {
        Task::Run(turn) => {
            let step = turn.step;
            turn::start(plan, cx, turn).map(move |outcome| Ended::Step(step, outcome)).boxed_local()
        }
        Task::Skip { steps, why } => {
            for step in steps {
                cx.session.recorder.append(Event::StepSkip { step, why: why.clone() });
            }
            async {}.map(done).boxed_local()
        }
        Task::Restore(step) => turn::restore(plan, cx, step).map(Ended::Other).boxed_local(),
        Task::CatchUp => cx.observers.catch_up(CATCH_UP_TIMEOUT).map(done).boxed_local(),
        Task::Settle => settle(cx).map(Ended::Other).boxed_local(),
    }
}

/// Tells the schedule how a task ended, and journals that if it was a step.
async fn complete(
    plan: &Plan,
    schedule: &mut Schedule<'_, Guard>,
    cx: &RunCx<'_>,
    branch: BranchId,
    ended: Ended,
) {
    let failed = matches!(ended, Ended::Step(_, Err(_)));
    let outcome = match ended {
        Ended::Other(outcome) => outcome,
        Ended::Step(step, Ok(())) => {
            turn::end(cx, step, None);
            TaskOutcome::Done
        }
        Ended::Step(step, Err(error)) => {
            let removed = schedule.finally_ran_early()
                || (cx.past.cleaned_up && !cx.past.memory.created.is_empty());
            turn::end(cx, step, Some(if removed { excuse(error) } else { error }));
            TaskOutcome::Failed
        }
    };
    schedule.complete(branch, outcome);
    drivers::forget_finished(&cx.writer, cx.reader(cx.deadline(HumanDuration::ZERO)));
    // After the step's end, whose diagnosis needs the refusal; and before any `finally`, which may
    // remove the obstacle. A step that is still running keeps its request for now.
    if failed {
        let running = schedule.running().into_iter();
        let subjects = running.filter_map(|step| plan.steps[step.0].facts.subject.as_ref());
        let busy: Vec<_> =
            subjects.flat_map(|one| drivers::of_subject(one, cx.inventory)).collect();
        let mut objects = cx.writer.to_withdraw();
        objects.retain(|at| busy.iter().all(|driver| driver.object() != at));
        withdraw_refused(cx, objects).await;
    }
}

/// Takes back the run's requests to those of these objects that refuse them.
async fn withdraw_refused(cx: &RunCx<'_>, objects: Vec<ObjectRef>) {
    let reader = cx.reader(cx.deadline(HumanDuration::ZERO));
    join_all(objects.iter().map(async |at| {
        if let Err(error) = drivers::withdraw_if_refused(at, &cx.writer, reader).await {
            let note = format!("the request to {at} could not be taken back: {error}");
            cx.session.console.note(&note);
        }
    }))
    .await;
}

/// Waits for the upgrades that steps only began, and for the rules' open timers: steps that passed
/// prove nothing of either.
async fn settle(cx: &RunCx<'_>) -> TaskOutcome {
    for driver in cx.upgrades.unawaited().iter().filter_map(drivers::of_object) {
        let at = driver.object();
        cx.session.console.say(&format!("no step waited for the upgrade of {at}, so the run does"));
        let deadline = cx.deadline(cx.session.header.time_scale.apply(UPGRADE_TIMEOUT));
        if let Err(error) = driver.await_done(cx.reader(deadline)).await {
            return TaskOutcome::Broken(format!("the upgrade of {at} did not finish: {error}"));
        }
    }
    cx.observers.wait_out_timers(CATCH_UP_TIMEOUT).await;
    TaskOutcome::Done
}

/// Journals that the run goes on without a hosted cluster that it cannot reach.
fn write_off(session: &Session, cluster: &ClusterName, server: &str, error: &ApiError) {
    let why = format!("{server} {error}").trim().to_owned();
    session.recorder.append(Event::Blind { cluster: cluster.clone(), why, since: None });
    let why = "it is driven from the hub, and its own rules cannot be judged; --guest-kubeconfig gives another way in".into();
    session.recorder.append(Event::Gap { cluster: cluster.clone(), kind: None, object: None, why });
}

/// The steps of a `finally` that write, and that an interrupt ran before this run was resumed.
fn ran_early(plan: &Plan, session: &Session, past: &ResumeState) -> BTreeSet<StepId> {
    let planned = session.header.steps.iter().enumerate();
    let unrecorded = planned.filter(|(_, step)| step.tidies && past.unrecorded);
    let all = past.after_interrupt.keys().copied().chain(unrecorded.map(|(at, _)| StepId(at)));
    all.filter(|step| plan.steps.get(step.0).is_some_and(|step| step.facts.writes())).collect()
}

/// Makes a failure inconclusive, since the step may have failed for want of what an interrupt removed.
fn excuse(error: StepError) -> StepError {
    if error.verdict != StepVerdict::Failed || error.halted_by().is_some() {
        return error;
    }
    let message = format!("{error}; the interrupt may have tidied away what it needs");
    StepError { verdict: StepVerdict::Inconclusive, message, ..error }
}
