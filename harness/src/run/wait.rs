//! Waiting, within a step's time limit.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Cause, Progress, ReadCx, Reads, StepError, field_manager::overruled, outline};
use crate::{
    journal::{Access, Missing, Seen, Unseen, View, World},
    model::{ClusterName, HumanDuration, backoff::Backoff},
    observe::{ApiError, scrub_output},
};

/// A refusal that clears sooner than this was a hiccup.
const REFUSAL_GRACE: HumanDuration = HumanDuration::minutes(2);

/// What showed that a wait was over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    Watch,
    Poll,
}

impl ReadCx<'_> {
    /// Waits until `test` says that it is done. If the limit passes while it cannot see, the step is
    /// inconclusive.
    pub async fn wait(
        &self,
        reads: &Reads,
        test: impl Fn(View) -> Seen<Progress>,
    ) -> Result<(), StepError> {
        self.first_sighting(reads, &|world| test(View::of(world))).await.map(drop)
    }

    /// Runs `work` until it ends, or the time limit or a halting rule ends the step. `missing` says
    /// what the step is waiting for meanwhile.
    pub async fn supervise<T>(
        &self,
        missing: Vec<Missing>,
        work: impl Future<Output = T>,
    ) -> Result<T, StepError> {
        let nothing = Reads::new();
        tokio::select! {
            done = work => Ok(done),
            Err(error) = self.wait(&nothing, |_| Ok(Progress::Waiting(missing.clone()))) => Err(error),
        }
    }

    /// Tests the latest state at every change. Behind that runs a poll, ever more seldom, in
    /// case the watches have gone silent; where watching is denied, the poll is all there is.
    pub async fn first_sighting(
        &self,
        reads: &Reads,
        test: &dyn Fn(&World) -> Seen<Progress>,
    ) -> Result<Sighting, StepError> {
        let started = Instant::now();
        tracing::debug!(limit = %self.deadline.length, "wait began");
        let outcome = self.follow(reads, test).await;
        match &outcome {
            Ok(by) => tracing::debug!(?by, took = ?started.elapsed(), "wait ended"),
            Err(error) => {
                let error = scrub_output(&error.message);
                tracing::debug!(error, took = ?started.elapsed(), "wait gave up");
            }
        }
        outcome
    }

    async fn follow(
        &self,
        reads: &Reads,
        test: &dyn Fn(&World) -> Seen<Progress>,
    ) -> Result<Sighting, StepError> {
        let mut changes = self.session.recorder.changes();
        let mut judged = self.session.judged.clone();
        let (first_poll, longest_pause) = if self.is_watched(reads, &self.world()) {
            (Duration::from_secs(1), Duration::from_secs(60))
        } else {
            (Duration::ZERO, Duration::from_secs(2))
        };
        let mut backoff = Backoff::new(Duration::from_secs(1), longest_pause);
        let mut polling = Box::pin(self.poll_after(first_poll, reads));
        let mut polled = None;
        let mut progress = None;
        let mut refused_since = None;
        let mut poll_error = None;
        let mut status = String::new();
        loop {
            changes.mark_unchanged();
            let sighting = if polled.is_some() { Sighting::Poll } else { Sighting::Watch };
            let latest = self.world();
            if let Some(world) = polled.take().or(self.is_watched(reads, &latest).then_some(latest))
            {
                progress = Some(test(&world));
            }
            refused_since = refused_since
                .or(Some(Instant::now()))
                .filter(|_| matches!(progress, Some(Ok(Progress::Refused(_)))));
            let missing = match progress.clone() {
                Some(Ok(Progress::Done)) => return Ok(sighting),
                Some(Ok(Progress::Overruled { missing, field })) => {
                    return Err(overruled(&self.inventory.api, *missing, field).await);
                }
                Some(Ok(Progress::Refused(missing) | Progress::Waiting(missing))) => missing,
                Some(Err(_)) | None => Vec::new(),
            };
            let since = self.deadline.started;
            if let Some(halt) = judged.borrow_and_update().halts.iter().find(|one| one.at >= since)
            {
                let what = format!("stopped by {} while waiting", halt.rule);
                let cause = Cause::Rule(halt.rule.clone());
                return Err(StepError::failed(what, missing).caused_by(cause));
            }
            let grace = refused_since.map(|since| since + self.scaled(REFUSAL_GRACE).duration());
            if grace.is_some_and(|grace| grace <= Instant::now()) {
                let error = StepError::failed("the request was refused", missing);
                return Err(error.caused_by(Cause::Refused));
            }
            let unseen = progress.as_ref().and_then(|progress| progress.as_ref().err());
            if self.deadline.passed() {
                let unread = poll_error.as_ref().filter(|_| progress.is_none());
                return Err(self.timed_out(reads, missing, unseen, unread));
            }
            if let Some(why) = self.session.recorder.lost() {
                return Err(StepError::inconclusive(why));
            }
            let waiting_for = unseen.map_or_else(|| outline(&missing), Unseen::to_string);
            if !waiting_for.is_empty() {
                self.session.console.status(&waiting_for);
                if waiting_for != status {
                    tracing::debug!("waiting: {}", scrub_output(&waiting_for));
                    status = waiting_for;
                }
            }
            let news = async {
                tokio::select! {
                    _ = changes.changed() => None,
                    Ok(()) = judged.changed() => None,
                    () = sleep_until(grace.unwrap_or(self.deadline.ends)) => None,
                    outcome = &mut polling => Some(outcome),
                }
            };
            if let Ok(Some(outcome)) = timeout_at(self.deadline.ends, news).await {
                match outcome {
                    Err(error) if progress.is_none() && !error.is_transient() => {
                        return Err(StepError::inconclusive(error));
                    }
                    Err(error) => poll_error = Some(error),
                    Ok(world) => polled = Some(world),
                }
                polling = Box::pin(self.poll_after(backoff.delay(), reads));
            }
        }
    }

    /// Whether watches deliver every one of these kinds.
    fn is_watched(&self, reads: &Reads, world: &World) -> bool {
        let denied = |name: &ClusterName, kind| {
            matches!(world.cluster(name).and_then(|one| one.access(kind)), Some(Access::Denied(_)))
        };
        !reads.iter().any(|(role, target)| {
            self.inventory.names(*role).iter().any(|name| denied(name, &target.kind))
        })
    }

    /// The end of a wait whose limit has passed. It is a failure only if the cluster could be seen.
    fn timed_out(
        &self,
        reads: &Reads,
        missing: Vec<Missing>,
        unseen: Option<&Unseen>,
        unread: Option<&ApiError>,
    ) -> StepError {
        let length = self.deadline.length;
        let world = self.world();
        let blind = reads
            .iter()
            .flat_map(|(role, _)| self.inventory.names(*role))
            .find_map(|name| world.cluster(&name).filter(|one| one.followed())?.blind.clone());
        match (blind.or(unseen.map(Unseen::to_string)), unread) {
            (Some(why), _) => StepError::inconclusive(format!(
                "the cluster could not be seen when {length} had passed: {why}"
            )),
            (_, Some(error)) => {
                StepError::inconclusive(format!("nothing could be read in {length}: {error}"))
            }
            _ => StepError::failed(format!("not done in {length}"), missing),
        }
    }

    async fn poll_after(&self, delay: Duration, reads: &Reads) -> Result<World, ApiError> {
        sleep(delay).await;
        self.poll(reads).await
    }
}
