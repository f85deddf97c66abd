//! The only way in which a step changes a cluster: it journals the intent, sends the write through
//! any outage, records it, and can undo it. After `resume` it sends nothing twice.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    sync::Arc,
};

use serde_json::Value;

use super::{ReadCx, ResumeState, StepError, retry_briefly};
use crate::{
    journal::{Action, Event, Intent, Object, PreflightCheck, Request, StepId},
    model::{ClusterName, ObjectRef, Release},
    observe::{Api, ApiError, redact_patch},
};

/// What a run created, oldest first, each with its UID.
#[derive(Clone, Default)]
pub struct Created(pub Vec<(ObjectRef, String)>);

impl Created {
    /// Asks for each to be deleted, newest first. Returns what is wrong with those that remain.
    pub async fn delete(&self, apis: &BTreeMap<ClusterName, Api>) -> Vec<String> {
        let mut left = Vec::new();
        for (at, uid) in self.0.iter().rev() {
            let Some(api) = apis.get(&at.cluster) else { continue };
            let deleted = retry_briefly(|| api.delete(at, uid)).await;
            left.extend(deleted.err().map(|error| format!("{at}: {error}")));
        }
        left
    }
}

/// A merge patch that takes back a step's request.
#[derive(Clone)]
struct Withdrawal {
    step: StepId,
    patch: Value,
}

/// What the run has written, and what it has yet to undo.
pub struct ClusterWriter<'a> {
    past: &'a ResumeState,
    /// Each object as it was when a step first came to write to it.
    first_found: RefCell<BTreeMap<(StepId, ObjectRef), Arc<Object>>>,
    created: RefCell<Created>,
    withdrawals: RefCell<BTreeMap<ObjectRef, Withdrawal>>,
}

impl<'a> ClusterWriter<'a> {
    pub fn new(past: &'a ResumeState) -> Self {
        Self {
            past,
            first_found: RefCell::default(),
            created: Created(past.memory.created.clone()).into(),
            withdrawals: RefCell::default(),
        }
    }

    /// The objects that are to be deleted after the run.
    pub fn created(&self) -> Created {
        self.created.borrow().clone()
    }

    /// The objects whose requests have yet to be taken back.
    pub fn to_withdraw(&self) -> Vec<ObjectRef> {
        self.withdrawals.borrow().keys().cloned().collect()
    }

    /// Takes back a request that was to be refused, or the cluster would act on it once the
    /// obstacle went. Returns the generation after that.
    pub async fn withdraw(&self, at: &ObjectRef, cx: ReadCx<'_>) -> Result<i64, StepError> {
        let Some(Withdrawal { step, patch }) = self.withdrawals.borrow().get(at).cloned() else {
            return Ok(0);
        };
        let writer = self.for_step(step, cx);
        let generation = writer.merge(at, &patch).await?.generation();
        writer.cancel_withdrawal(at);
        writer.record(Action::Patch, at, generation, patch);
        Ok(generation)
    }

    pub(super) fn for_step<'s>(&'s self, step: StepId, cx: ReadCx<'s>) -> StepWriter<'s> {
        StepWriter { run: self, step, cx }
    }
}

/// The [`ClusterWriter`], as one step uses it.
pub struct StepWriter<'a> {
    run: &'a ClusterWriter<'a>,
    step: StepId,
    cx: ReadCx<'a>,
}

impl StepWriter<'_> {
    /// Journals that a write is about to be sent, with what cannot be learnt once it has been.
    pub fn intend(&self, at: &ObjectRef, earlier: Option<&Arc<Object>>, release: Option<&Release>) {
        let found = earlier.map(|earlier| ((self.step, at.clone()), earlier.clone()));
        self.run.first_found.borrow_mut().extend(found);
        if self.cx.session.resumable() {
            self.cx.session.recorder.append(Event::Intent(Intent {
                step: self.step,
                object: at.clone(),
                earlier: earlier.cloned(),
                release: release.cloned(),
            }));
        }
    }

    /// What this step meant to write before the run was resumed, the latest first.
    pub fn earlier_intents(&self) -> impl Iterator<Item = &Intent> {
        self.run.past.intents.iter().rev().filter(|intent| intent.step == self.step)
    }

    /// The latest of those that was for this object.
    pub fn earlier_intent(&self, at: &ObjectRef) -> Option<&Intent> {
        self.earlier_intents().find(|intent| intent.object == *at)
    }

    /// This step's requests that were accepted before the run was resumed, the latest first.
    pub fn accepted(&self, action: Action, at: &ObjectRef) -> impl Iterator<Item = &Request> {
        let same = move |one: &&Request| {
            one.step == self.step && one.object == *at && one.action == action
        };
        self.run.past.requests.iter().rev().filter(same)
    }

    /// An object as it was when this step first came to write to it, if the step is on its
    /// second attempt: after `resume`, or in a `finally` that an interrupt cut short.
    pub fn first_found(&self, at: &ObjectRef) -> Option<Arc<Object>> {
        let here = self.run.first_found.borrow().get(&(self.step, at.clone())).cloned();
        here.or_else(|| self.earlier_intent(at)?.earlier.clone())
    }

    /// Sends a merge patch. Where it may have been accepted already, it looks before it sends.
    pub async fn merge(&self, at: &ObjectRef, patch: &Value) -> Result<Arc<Object>, StepError> {
        let api = self.cx.api_of(&at.cluster)?;
        let doubtful = Cell::new(self.run.past.resumed);
        let attempt = || async {
            if doubtful.get() && holds(&(&api.get_raw(at).await?).into(), patch) {
                return api.get(at).await;
            }
            api.patch(at, patch)
                .await
                .inspect_err(|error| doubtful.set(doubtful.get() || error.ambiguous()))
        };
        self.cx.retry(attempt).await.map_err(|error| StepError::rejected(at, &error))
    }

    /// Sends a merge patch and journals it, unless the journal has this very request. Returns the
    /// object's generation.
    pub async fn request(
        &self,
        action: Action,
        at: &ObjectRef,
        patch: &Value,
    ) -> Result<i64, StepError> {
        let kept = redact_patch(&at.kind, patch);
        if let Some(earlier) = self.accepted(action, at).find(|one| one.patch == kept) {
            return Ok(earlier.generation);
        }
        let generation = self.merge(at, patch).await?.generation();
        self.record(action, at, generation, kept);
        Ok(generation)
    }

    /// Sends a JSON patch. It may not be safe to apply twice, so it is repeated only if it was
    /// turned away.
    pub async fn json_patch(
        &self,
        at: &ObjectRef,
        patch: &Value,
    ) -> Result<Arc<Object>, StepError> {
        let api = self.cx.api_of(&at.cluster)?;
        let attempt = || async {
            match api.patch(at, patch).await {
                Err(error) if !error.ambiguous() => Err(error),
                outcome => Ok(outcome),
            }
        };
        self.cx.retry(attempt).await.flatten().map_err(|error| StepError::rejected(at, &error))
    }

    /// Sends a server-side apply. The error is the server's, for a caller that can wait it out.
    pub async fn apply(
        &self,
        api: &Api,
        at: &ObjectRef,
        manifest: &Value,
    ) -> Result<Arc<Object>, ApiError> {
        self.cx.retry(|| api.apply(at, manifest)).await
    }

    /// Deletes the object that has this UID.
    pub async fn delete(&self, at: &ObjectRef, uid: &str) -> Result<(), StepError> {
        let api = self.cx.api_of(&at.cluster)?;
        self.cx.retry(|| api.delete(at, uid)).await.map_err(|error| StepError::rejected(at, &error))
    }

    /// Asks once for a pod's eviction, which a disruption budget may refuse.
    pub async fn evict(&self, api: &Api, pod: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        self.cx.check_lease()?;
        api.evict(pod, uid).await
    }

    /// Journals a write that asks for no release.
    pub fn record(&self, action: Action, at: &ObjectRef, generation: i64, patch: Value) {
        self.cx.session.recorder.append(Event::Request(self.entry(action, at, generation, patch)));
    }

    /// Journals a request for a release.
    pub fn record_upgrade(
        &self,
        at: &ObjectRef,
        generation: i64,
        patch: Value,
        release: &Release,
        allow: &[PreflightCheck],
    ) {
        self.cx.session.recorder.append(Event::Request(Request {
            release: Some(release.clone()),
            allow: allow.to_vec(),
            ..self.entry(Action::Upgrade, at, generation, patch)
        }));
    }

    fn entry(&self, action: Action, at: &ObjectRef, generation: i64, patch: Value) -> Request {
        let step = self.step;
        let object = at.clone();
        Request { step, action, object, generation, release: None, allow: Vec::new(), patch }
    }

    /// Whether the object is to be deleted after the run.
    pub fn is_created(&self, at: &ObjectRef) -> bool {
        self.run.created.borrow().0.iter().any(|(made, _)| made == at)
    }

    /// Has the object deleted after the run.
    pub fn delete_afterwards(&self, at: &ObjectRef, uid: &str) {
        let mut created = self.run.created.borrow_mut();
        match created.0.iter_mut().find(|(made, _)| made == at) {
            Some((_, known)) => uid.clone_into(known),
            None => created.0.push((at.clone(), uid.to_owned())),
        }
    }

    /// Takes the object off the list of those that are deleted after the run.
    pub fn forget_created(&self, at: &ObjectRef) {
        self.run.created.borrow_mut().0.retain(|(made, _)| made != at);
    }

    /// Notes the merge patch that takes back the request to `at`, for an interrupt too.
    pub fn plan_withdrawal(&self, at: &ObjectRef, patch: Value) {
        self.run.withdrawals.borrow_mut().insert(at.clone(), Withdrawal { step: self.step, patch });
    }

    pub fn cancel_withdrawal(&self, at: &ObjectRef) {
        self.run.withdrawals.borrow_mut().remove(at);
    }

    /// Sends the planned withdrawal. Returns the generation after it.
    pub async fn withdraw(&self, at: &ObjectRef) -> Result<i64, StepError> {
        self.run.withdraw(at, self.cx).await
    }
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
