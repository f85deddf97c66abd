//! The only way in which a step changes a cluster: it journals the intent, sends the write through
//! any outage, records it, and can undo it. After `resume` it sends nothing twice.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{ReadCx, ResumeState, StepError};
use crate::{
    journal::{
        Action, Asked, Event, Fields, Intent, Missing, Object, PreflightCheck, Request, StepId,
    },
    model::{ClusterName, ObjectRef, Release},
    observe::{Api, ApiError, Applied, redact_patch, retry_briefly, scrub_output},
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

/// How to take back a step's request for a release, should the cluster refuse it.
#[derive(Clone)]
pub struct Withdrawal {
    step: StepId,
    /// The merge patch that does it.
    pub patch: Value,
    pub asked: Asked,
    pub when: WithdrawWhen,
}

/// When a request is taken back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WithdrawWhen {
    Refused,
    /// Unless the cluster has started on it, since it was meant to be refused.
    NotBegun,
    /// The spec held it before the run did anything, so it is only reported.
    Never,
}

/// What the run has written, and what it has yet to undo.
pub struct ClusterWriter<'a> {
    past: &'a ResumeState,
    /// Each object as it was when a step first came to write to it.
    first_found: RefCell<BTreeMap<(StepId, ObjectRef), Arc<Object>>>,
    created: RefCell<Created>,
    withdrawals: RefCell<BTreeMap<ObjectRef, Withdrawal>>,
    written: RefCell<BTreeSet<(Action, ObjectRef)>>,
}

impl<'a> ClusterWriter<'a> {
    pub fn new(past: &'a ResumeState) -> Self {
        Self {
            past,
            first_found: RefCell::default(),
            created: Created(past.memory.created.clone()).into(),
            withdrawals: RefCell::default(),
            written: RefCell::new(
                past.requests.iter().map(|one| (one.action, one.object.clone())).collect(),
            ),
        }
    }

    /// Each object that a step has written to, and how.
    pub fn written(&self) -> BTreeSet<(Action, ObjectRef)> {
        self.written.borrow().clone()
    }

    /// The objects that are to be deleted after the run.
    pub fn created(&self) -> Created {
        self.created.borrow().clone()
    }

    /// The objects whose requests may yet have to be taken back.
    pub fn to_withdraw(&self) -> Vec<ObjectRef> {
        self.withdrawals.borrow().keys().cloned().collect()
    }

    pub fn withdrawal(&self, at: &ObjectRef) -> Option<Withdrawal> {
        self.withdrawals.borrow().get(at).cloned()
    }

    pub fn cancel_withdrawal(&self, at: &ObjectRef) {
        self.withdrawals.borrow_mut().remove(at);
    }

    /// Sends the planned withdrawal, provided that the object is still as it was `seen`: it may
    /// have started on the request since. Returns whether it was.
    pub async fn withdraw(
        &self,
        at: &ObjectRef,
        seen: &Object,
        cx: ReadCx<'_>,
    ) -> Result<bool, StepError> {
        let Some(Withdrawal { step, patch, .. }) = self.withdrawal(at) else { return Ok(true) };
        let api = cx.api_of(&at.cluster)?;
        let mut guarded = patch.clone();
        guarded["metadata"]["resourceVersion"] = seen.text("metadata.resourceVersion").into();
        let generation = match cx.retry(|| api.patch(at, &guarded)).await {
            Err(error) if error.code() == Some(409) => return Ok(false),
            sent => sent.map_err(|error| StepError::rejected(at, &error))?.generation(),
        };
        self.cancel_withdrawal(at);
        let entry = self.for_step(step, cx).entry(Action::Patch, at, generation, patch);
        cx.session.recorder.append(Event::Request(Request { withdrawal: true, ..entry }));
        Ok(true)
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
        let Applied { object, warnings } = self.cx.retry(|| api.apply(at, manifest)).await?;
        warnings.iter().for_each(|warning| self.record_warning(at, warning));
        Ok(object)
    }

    /// Journals a warning that the API server gave about a write.
    pub fn record_warning(&self, at: &ObjectRef, warning: &str) {
        let missing = Missing { object: at.clone(), what: scrub_output(warning) };
        let (step, check) = (self.step, PreflightCheck::SERVER_WARNING);
        self.cx.session.recorder.append(Event::Concern {
            step,
            check,
            allowed: false,
            missing,
            fails: false,
            remedy: None,
        });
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
        self.run.written.borrow_mut().insert((action, at.clone()));
        Request {
            step: self.step,
            action,
            object: at.clone(),
            generation,
            release: None,
            allow: Vec::new(),
            patch,
            withdrawal: false,
        }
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

    /// Notes the merge patch that takes back a request, for whenever the run may need it.
    pub fn plan_withdrawal(&self, at: &ObjectRef, patch: Value, asked: &Asked, when: WithdrawWhen) {
        let planned = Withdrawal { step: self.step, patch, asked: asked.clone(), when };
        self.run.withdrawals.borrow_mut().insert(at.clone(), planned);
    }

    /// The writer of the whole run, which holds the planned withdrawals.
    pub fn of_run(&self) -> &ClusterWriter<'_> {
        self.run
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
