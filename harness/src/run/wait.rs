//! Waiting, within a step's time limit.

use std::time::Duration;

use chrono::TimeDelta;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Runner, StepError, outline};
use crate::{
    driver::Progress,
    journal::{Access, Cluster, Missing, World},
    model::{ClusterName, GroupKind, HumanDuration, KindRef, Role, Time, backoff::Backoff},
    observe::ApiError,
};

/// A refusal that clears sooner than this was a hiccup.
const REFUSAL_GRACE: HumanDuration = HumanDuration::minutes(2);

/// A step's time limit, running from its start.
#[derive(Clone)]
pub(super) struct Deadline {
    pub span: HumanDuration,
    started: Time,
    pub deadline: Instant,
}

impl Deadline {
    pub fn passed(&self) -> bool {
        self.deadline <= Instant::now()
    }

    /// The same limit, for a step that started earlier and has had some of its time.
    pub fn begun(self, started: Time, had: TimeDelta) -> Self {
        let left = self.span.duration().saturating_sub(had.to_std().unwrap_or_default());
        Self { started, deadline: Instant::now() + left, ..self }
    }

    /// The same limit, unless a group's ends sooner.
    pub fn inside(self, group: Option<&Self>) -> Self {
        match group.filter(|group| group.deadline < self.deadline) {
            Some(group) => Self { started: self.started, ..group.clone() },
            None => self,
        }
    }

    /// The same limit, cut to `span` from now.
    pub fn at_most(&self, span: HumanDuration) -> Self {
        let deadline = Instant::now() + span.duration();
        if deadline < self.deadline {
            Self { span, deadline, ..self.clone() }
        } else {
            self.clone()
        }
    }
}

/// What a wait reads, for its polls.
pub(super) type Reads = Vec<(Role, KindRef)>;

/// What showed that a wait was over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sighting {
    Watch,
    Poll,
}

impl Runner<'_> {
    pub(super) fn limit(&self, span: HumanDuration) -> Deadline {
        Deadline {
            span,
            started: self.session.recorder.now(),
            deadline: Instant::now() + span.duration(),
        }
    }

    /// The latest state, with these kinds read afresh.
    pub(super) async fn poll(&self, reads: &Reads) -> Result<World, ApiError> {
        let mut world = self.world();
        for (name, observer) in self.clusters.iter() {
            let kinds: Vec<_> = reads
                .iter()
                .filter(|(there, _)| *there == self.role(name))
                .map(|(_, kind)| kind.clone())
                .collect();
            // A guest that was given up would fail the poll of the hub with it.
            if !kinds.is_empty() && world.cluster(name).is_none_or(|one| !one.given_up) {
                observer.poll(&kinds, &mut world).await?;
            }
        }
        Ok(world)
    }

    pub(super) async fn wait(
        &self,
        reads: &Reads,
        limit: &Deadline,
        test: impl Fn(&World) -> Progress,
    ) -> Result<(), StepError> {
        self.first_sighting(reads, limit, test).await.map(drop)
    }

    /// Tests the latest state at every change. Behind that runs a poll, ever more seldom, in
    /// case the watches have gone silent; where watching is denied, the poll is all there is.
    pub(super) async fn first_sighting(
        &self,
        reads: &Reads,
        limit: &Deadline,
        test: impl Fn(&World) -> Progress,
    ) -> Result<Sighting, StepError> {
        let mut changes = self.session.recorder.changes();
        let mut judged = self.session.judged.clone();
        let watched = |world: &World| {
            let denied = |name: &ClusterName, kind| {
                matches!(
                    world.cluster(name).and_then(|one| one.access(kind)),
                    Some(Access::Denied(_))
                )
            };
            !reads
                .iter()
                .any(|(role, kind)| self.names(*role).iter().any(|name| denied(name, kind)))
        };
        let ceiling = Duration::from_secs(if watched(&self.world()) { 60 } else { 2 });
        let mut backoff = Backoff::new(Duration::from_secs(1), ceiling);
        let mut polling = Box::pin(self.poll_after(
            Duration::from_millis(if ceiling.as_secs() > 2 { 1000 } else { 0 }),
            reads,
        ));
        let mut polled = None;
        let mut progress = None;
        let mut refused_since = None;
        let mut trouble = None;
        loop {
            changes.mark_unchanged();
            let sighting = if polled.is_some() { Sighting::Poll } else { Sighting::Watch };
            let latest = self.world();
            if let Some(world) = polled.take().or(watched(&latest).then_some(latest)) {
                progress = Some(test(&world));
            }
            refused_since = refused_since
                .or(Some(Instant::now()))
                .filter(|_| matches!(progress, Some(Progress::Refused(_))));
            let missing = match progress.clone() {
                Some(Progress::Done) => return Ok(sighting),
                Some(Progress::Overruled { missing, field }) => {
                    return Err(self.overruled(*missing, field).await);
                }
                Some(Progress::Refused(missing) | Progress::Waiting(missing)) => missing,
                None => Vec::new(),
            };
            if let Some(halt) =
                judged.borrow_and_update().halts.iter().find(|halt| halt.at >= limit.started)
            {
                let stop =
                    StepError::failed(format!("stopped by {} while waiting", halt.rule), missing);
                return Err(StepError { halted_by: Some(halt.rule.clone()), ..stop });
            }
            let grace = refused_since
                .map(|since| since + self.plan.rules.scale.apply(REFUSAL_GRACE).duration());
            if grace.is_some_and(|grace| grace <= Instant::now()) {
                return Err(StepError {
                    refused: true,
                    ..StepError::failed("the request was refused", missing)
                });
            }
            if limit.passed() {
                let world = self.world();
                let blind = reads
                    .iter()
                    .flat_map(|(role, _)| self.names(*role))
                    .find_map(|name| world.cluster(&name).filter(|c| c.followed())?.blind.clone());
                if let Some(why) = blind {
                    return Err(StepError::unknown(format!(
                        "the cluster could not be seen when {} had passed: {why}",
                        limit.span
                    )));
                }
                return Err(match (progress, trouble) {
                    (None, Some(error)) => StepError::unknown(format!(
                        "nothing could be read in {}: {error}",
                        limit.span
                    )),
                    _ => StepError::failed(format!("not done in {}", limit.span), missing),
                });
            }
            if let Some(why) = self.session.recorder.lost() {
                return Err(StepError::unknown(why));
            }
            if !missing.is_empty() {
                self.session.console.status(&outline(&missing));
            }
            let news = async {
                tokio::select! {
                    _ = changes.changed() => None,
                    Ok(()) = judged.changed() => None,
                    () = sleep_until(grace.unwrap_or(limit.deadline)) => None,
                    outcome = &mut polling => Some(outcome),
                }
            };
            if let Ok(Some(outcome)) = timeout_at(limit.deadline, news).await {
                match outcome {
                    Err(error) if progress.is_none() && !error.passing() => {
                        return Err(StepError::unknown(error.to_string()));
                    }
                    Err(error) => trouble = Some(error),
                    Ok(world) => polled = Some(world),
                }
                polling = Box::pin(self.poll_after(backoff.delay(), reads));
            }
        }
    }

    /// The same, for a test of one cluster.
    pub(super) async fn wait_on(
        &self,
        role: Role,
        kinds: &[GroupKind],
        limit: &Deadline,
        test: impl Fn(&Cluster) -> Progress,
    ) -> Result<(), StepError> {
        let reads = kinds.iter().map(|kind| (role, kind.into())).collect();
        self.wait(&reads, limit, |world| {
            let seen = world.cluster(&self.name(role)).filter(|cluster| cluster.blind.is_none());
            seen.map_or(Progress::Waiting(Vec::new()), &test)
        })
        .await
    }

    /// Runs `work` until it ends, or the time limit or a halting rule ends the step.
    pub(super) async fn attend<T>(
        &self,
        limit: &Deadline,
        missing: Vec<Missing>,
        work: impl Future<Output = T>,
    ) -> Result<T, StepError> {
        let nothing = Reads::new();
        tokio::select! {
            done = work => Ok(done),
            Err(stop) = self.wait(&nothing, limit, |_| Progress::Waiting(missing.clone())) => Err(stop),
        }
    }

    async fn poll_after(&self, delay: Duration, reads: &Reads) -> Result<World, ApiError> {
        sleep(delay).await;
        self.poll(reads).await
    }
}
