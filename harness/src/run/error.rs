//! Why a step did not pass.

use crate::{
    journal::{Missing, StepVerdict, Unseen},
    model::ObjectRef,
    observe::ApiError,
    rules::RuleName,
};

/// The end of a step that did not pass.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct StepError {
    pub verdict: StepVerdict,
    pub cause: Cause,
    pub message: String,
    /// The parts of "done" that were not there.
    pub missing: Vec<Missing>,
}

/// What is known of why a step ended, beyond its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Diagnosis has to look for one.
    Unknown,
    /// The missing objects are themselves the causes, as preflight's blockers are.
    Missing,
    /// The cluster refused the request.
    Refused,
    /// This rule's finding ended the wait.
    Rule(RuleName),
}

impl StepError {
    /// A failure of the cluster. The message is `what`, then the first few things that were missing.
    pub fn failed(what: impl Into<String>, missing: Vec<Missing>) -> Self {
        let message = if missing.is_empty() {
            what.into()
        } else {
            format!("{}: {}", what.into(), outline(&missing))
        };
        Self { verdict: StepVerdict::Failed, cause: Cause::Unknown, message, missing }
    }

    /// An end that shows nothing to be wrong with the cluster, but leaves the step unjudged.
    pub fn inconclusive(message: impl ToString) -> Self {
        Self { verdict: StepVerdict::Inconclusive, ..Self::failed(message.to_string(), Vec::new()) }
    }

    /// A write that did not succeed. One that the cluster finds invalid fails the step, and one
    /// that never got through proves nothing.
    pub fn rejected(at: &ObjectRef, error: &ApiError) -> Self {
        match error.code() {
            Some(400 | 404 | 409 | 422) => Self::failed(
                "the write was rejected",
                vec![Missing { object: at.clone(), what: format!("answered: {error}") }],
            ),
            _ => Self::inconclusive(format!("cannot write to {at}: {error}")),
        }
    }

    /// A step that names an object of a hosted cluster that the run leaves alone.
    pub fn foreign(at: &ObjectRef) -> Self {
        Self::inconclusive(format!(
            "{at} belongs to a hosted cluster that is not this run's; choose that one with --set hostedCluster"
        ))
    }

    pub fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// The rule whose finding ended the step, if one did.
    pub fn halted_by(&self) -> Option<&RuleName> {
        if let Cause::Rule(rule) = &self.cause { Some(rule) } else { None }
    }
}

impl From<Unseen> for StepError {
    fn from(unseen: Unseen) -> Self {
        Self::inconclusive(unseen)
    }
}

/// The first few things that are missing, on one line.
pub fn outline(missing: &[Missing]) -> String {
    const SHOWN: usize = 3;
    let shown = missing.iter().take(SHOWN).map(Missing::to_string).collect::<Vec<_>>().join("; ");
    match missing.len().saturating_sub(SHOWN) {
        0 => shown,
        rest => format!("{shown}; and {rest} more"),
    }
}
