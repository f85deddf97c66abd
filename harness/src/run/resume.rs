//! How a runner takes up where a journal leaves off, and what it journals so that the next can.

use std::sync::Arc;

use super::{Created, Runner, StepError, wait::Deadline};
use crate::{
    journal::{Event, Intent, Memory, Object, StepId, StepVerdict},
    model::{HumanDuration, ObjectRef, Release},
    observe::looks_secret,
    plan::{Body, Flow},
};

impl Runner<'_> {
    fn resumable(&self) -> bool {
        self.session.header.invocation.is_some()
    }

    pub(super) fn memory(&self) -> Option<Box<Memory>> {
        self.resumable().then(|| {
            let saved = self.saved.borrow().clone().into_iter();
            let (withheld, saved): (Vec<_>, Vec<_>) =
                saved.partition(|(name, value)| looks_secret(name, value));
            Box::new(Memory {
                asked: self.asked.borrow().clone().into_iter().collect(),
                retargeted: self.retargeted.borrow().clone().into_iter().collect(),
                paused: self.paused.borrow().clone(),
                unawaited: self.unawaited.borrow().iter().cloned().collect(),
                created: self.created.borrow().0.clone(),
                saved: saved.into_iter().collect(),
                withheld: withheld.into_iter().map(|(name, _)| name).collect(),
            })
        })
    }

    pub(super) fn recall(&self) {
        let memory = self.past.memory.clone();
        self.asked.replace(memory.asked.into_iter().collect());
        self.retargeted.replace(memory.retargeted.into_iter().collect());
        self.paused.replace(memory.paused);
        self.unawaited.replace(memory.unawaited.into_iter().collect());
        self.created.replace(Created(memory.created));
        self.saved.replace(memory.saved);
        self.ended.replace(self.past.ended.clone());
        let writes =
            |step: &StepId| self.plan.steps.get(step.0).is_some_and(|one| one.body.writes());
        let planned = self.session.header.steps.iter().enumerate();
        let unrecorded = planned
            .filter(|(_, step)| step.tidies && self.past.unrecorded)
            .map(|(index, _)| StepId(index));
        self.undone
            .replace(self.past.tidied.keys().copied().chain(unrecorded).filter(writes).collect());
    }

    pub(super) fn intend(
        &self,
        step: StepId,
        at: &ObjectRef,
        earlier: Option<&Arc<Object>>,
        release: Option<&Release>,
    ) {
        self.intended
            .borrow_mut()
            .extend(earlier.map(|earlier| ((step, at.clone()), earlier.clone())));
        if self.resumable() {
            let object = at.clone();
            let earlier = earlier.cloned();
            let release = release.cloned();
            self.session.recorder.append(Event::Intent(Intent { step, object, earlier, release }));
        }
    }

    /// An object as it was when this step first came to write to it, if the step is on its
    /// second attempt: after `resume`, or in a `finally` that an interrupt cut short.
    pub(super) fn first_found(&self, step: StepId, at: &ObjectRef) -> Option<Arc<Object>> {
        let here = self.intended.borrow().get(&(step, at.clone())).cloned();
        here.or_else(|| self.past.intent(step, at)?.earlier.clone())
    }

    /// Whether any of these steps began before the run was resumed.
    pub(super) fn was_entered(&self, flow: &Flow) -> bool {
        self.past.resumed && flow.steps().into_iter().any(|step| self.past.began(step))
    }

    /// A `finally` that an interrupt ran is due again, unless its turn had come by then.
    pub(super) fn credit_tidying(&self, finally: &Flow) {
        if self.was_entered(finally) {
            for step in finally.steps() {
                self.undone.borrow_mut().remove(&step);
                let done = self.past.tidied.get(&step).filter(|v| **v != StepVerdict::Interrupted);
                self.ended.borrow_mut().extend(done.map(|verdict| (step, *verdict)));
            }
        }
    }

    /// A step's limit, less the time that it has had.
    pub(super) fn limit_left(&self, step: StepId, span: HumanDuration) -> Deadline {
        match self.past.unfinished.get(&step) {
            Some((started, watched)) => self.limit(span).begun(*started, *watched),
            None => self.limit(span),
        }
    }

    /// Passes over a step that has ended, but puts back what it had left running.
    pub(super) async fn pass_over(&self, id: StepId, verdict: StepVerdict) {
        if verdict != StepVerdict::Passed {
            return self.failed.set(self.failed.get() || verdict != StepVerdict::Skipped);
        }
        let Ok((step, _)) = self.plan.steps[id.0].resolve(&self.saved.borrow()) else { return };
        let limit = self.limit(step.timeout);
        let restored = match &step.body {
            Body::Probe(probe) => self.probe(probe, &limit).await,
            Body::Apply(apply) if self.past.swept && apply.cleanup => {
                self.apply(id, apply, &limit).await
            }
            _ => Ok(()),
        };
        if let Err(stop) = restored {
            let why = format!("\"{}\" could not be put back: {}", step.name, stop.message);
            self.doubt.borrow_mut().get_or_insert(why);
        }
    }

    /// A step may fail for want of what an interrupt tidied away.
    pub(super) fn allow_for_tidying(&self, stop: StepError) -> StepError {
        let undone = !self.undone.borrow().is_empty()
            || (self.past.swept && !self.past.memory.created.is_empty());
        match stop.verdict {
            StepVerdict::Failed if undone && stop.halted_by.is_none() => StepError {
                verdict: StepVerdict::Inconclusive,
                message: format!(
                    "{}; the interrupt may have tidied away what it needs",
                    stop.message
                ),
                ..stop
            },
            _ => stop,
        }
    }
}
