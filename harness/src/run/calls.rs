//! A step's own reads and writes, which outlast an API server that is away.

use std::{cell::Cell, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Runner, StepError, wait::Deadline};
use crate::{
    journal::{Action, Event, Missing, Object, Request, StepId},
    model::{GroupKind, KindRef, ObjectRef, Role, backoff::Backoff, kinds},
    observe::{ApiError, redact_patch},
};

/// Tells a denial that lasts from one by a server that has yet to load its RBAC.
#[derive(Default)]
struct Denials(Option<Instant>);

impl Denials {
    fn may_pass(&mut self, error: &ApiError) -> bool {
        self.0 = self.0.or(Some(Instant::now())).filter(|_| error.denied());
        self.0.is_some_and(|first| first.elapsed() < Duration::from_secs(10))
    }
}

/// Repeats a call whose error may pass, until that error's deadline.
async fn repeat<T, F>(
    call: impl Fn() -> F,
    deadline: impl Fn(&ApiError) -> Instant,
    longest_pause: Duration,
    tell: impl Fn(&ApiError),
) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut backoff = Backoff::new(Duration::from_millis(100), longest_pause);
    let mut denials = Denials::default();
    loop {
        match call().await {
            Err(error)
                if denials.may_pass(&error)
                    || (error.passing() && Instant::now() < deadline(&error)) =>
            {
                tell(&error)
            }
            outcome => return outcome,
        }
        sleep(backoff.delay()).await;
    }
}

/// Repeats a call through a hiccup, where there is no step's time to wait in.
pub(super) async fn retry_briefly<T, F>(call: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let deadline = Instant::now() + Duration::from_secs(10);
    repeat(call, |_| deadline, Duration::from_secs(1), |_| {}).await
}

/// Whether a merge patch would change nothing.
fn holds(object: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(fields) => {
            fields.iter().all(|(key, field)| holds(&object[key], field))
                && (object.is_object() || !fields.is_empty())
        }
        _ => object == patch,
    }
}

impl Runner<'_> {
    /// Repeats a call while the API server is away, or the Lease may have expired. Returns the last
    /// error once time is up.
    pub(super) async fn retry<T, F>(
        &self,
        limit: &Deadline,
        call: impl Fn() -> F,
    ) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        // Even a step with no time to wait must outlast a server that is being replaced.
        let least = Instant::now() + Duration::from_secs(60);
        // A token that is refused for longer than that has expired.
        let deadline = |error: &ApiError| {
            if error.code() == Some(401) { least } else { limit.deadline.max(least) }
        };
        let attempt = || async {
            self.may_write()?;
            call().await
        };
        let tell = |error: &ApiError| self.session.console.status(&format!("retrying: {error}"));
        repeat(attempt, deadline, Duration::from_secs(5), tell).await
    }

    pub(super) fn may_write(&self) -> Result<(), ApiError> {
        match self.lease.as_ref().is_none_or(|lease| lease.is_current()) {
            true => Ok(()),
            false => Err(ApiError::Unreachable("the cluster's Lease has yet to be renewed".into())),
        }
    }

    /// Reads something on the hub that a step is about to act on, which must be the run's own.
    pub(super) async fn read(
        &self,
        at: &ObjectRef,
        limit: &Deadline,
    ) -> Result<Arc<Object>, StepError> {
        let read = self.retry(limit, || self.inventory.api.get(at)).await;
        let object =
            read.map_err(|error| StepError::unknown(format!("cannot read {at}: {error}")))?;
        if self.inventory.focus().admits(&object) { Ok(object) } else { Err(foreign(at)) }
    }

    /// Sends a merge patch. Where it may have been accepted already, it looks before it sends.
    pub(super) async fn write(
        &self,
        at: &ObjectRef,
        patch: &Value,
        limit: &Deadline,
    ) -> Result<Arc<Object>, StepError> {
        let api = self.api_of(&at.cluster)?;
        let doubtful = Cell::new(self.past.resumed);
        let attempt = || async {
            if doubtful.get() && holds(&(&api.get_raw(at).await?).into(), patch) {
                return api.get(at).await;
            }
            api.patch(at, patch)
                .await
                .inspect_err(|error| doubtful.set(doubtful.get() || error.ambiguous()))
        };
        self.retry(limit, attempt).await.map_err(|error| rejected(at, &error))
    }

    /// Writes and journals, unless the journal has this very request. Returns the generation.
    pub(super) async fn request(
        &self,
        (step, action): (StepId, Action),
        at: &ObjectRef,
        patch: &Value,
        limit: &Deadline,
    ) -> Result<i64, StepError> {
        let kept = redact_patch(&at.kind, patch);
        if let Some(earlier) = self.past.accepted(step, at, action).find(|one| one.patch == kept) {
            return Ok(earlier.generation);
        }
        let generation = self.write(at, patch, limit).await?.generation();
        self.note_write(step, action, at, generation, kept);
        Ok(generation)
    }

    /// Journals a write that asks for no release.
    pub(super) fn note_write(
        &self,
        step: StepId,
        action: Action,
        at: &ObjectRef,
        generation: i64,
        patch: Value,
    ) {
        let request = Request {
            step,
            action,
            object: at.clone(),
            generation,
            release: None,
            allow: Vec::new(),
            patch,
        };
        self.session.recorder.append(Event::Request(request));
    }

    /// The kind that a written one stands for. `None` says that there is no such object, which a
    /// bare name cannot be trusted to: it may be a slip.
    pub(super) async fn served(
        &self,
        role: Role,
        kind: &KindRef,
        limit: &Deadline,
    ) -> Result<Option<GroupKind>, StepError> {
        let api = self.api(role)?;
        match self
            .retry(limit, || api.kind(kind))
            .await
            .map_err(|error| StepError::unknown(error.to_string()))?
        {
            None if kind.group().is_none() => Err(StepError::unknown(format!(
                "this cluster has no kind {kind}; correct it or, if that may be so, write {kind}.GROUP"
            ))),
            served => Ok(served),
        }
    }

    /// The run's own HostedCluster and NodePools can be named without their namespace.
    pub(super) fn namespace_of(&self, kind: &GroupKind, written: &str) -> String {
        let own = self
            .inventory
            .hosted_cluster
            .as_ref()
            .filter(|_| [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(kind));
        own.filter(|_| written.is_empty()).map_or(written, |cluster| &cluster.namespace).to_owned()
    }
}

/// A write that the cluster finds invalid fails the step. One that never got through proves nothing.
pub(super) fn rejected(at: &ObjectRef, error: &ApiError) -> StepError {
    match error.code() {
        Some(400 | 404 | 409 | 422) => StepError::failed(
            "the write was rejected",
            vec![Missing { object: at.clone(), what: format!("answered: {error}") }],
        ),
        _ => StepError::unknown(format!("cannot write to {at}: {error}")),
    }
}

pub(super) fn foreign(at: &ObjectRef) -> StepError {
    StepError::unknown(format!(
        "{at} belongs to a hosted cluster that is not this run's; choose that one with --set hostedCluster"
    ))
}
