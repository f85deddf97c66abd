//! The trait that every step implements. docs/background/extending.md has an example.

use futures::{FutureExt, future::LocalBoxFuture};

use super::{InventoryError, Precheck, ReadCx, StepCx, StepError, StepFacts};
use crate::{journal::PreflightFinding, model::Release, rules::CelValue};

/// Work that a step waits for. Steps in parallel take turns on one thread.
pub type StepFuture<'a, T = ()> = LocalBoxFuture<'a, Result<T, StepError>>;

/// One step of a plan, checked and ready to run.
pub trait Step: std::fmt::Debug + Send + Sync {
    /// What it does, in terms that need no knowledge of this step.
    fn facts(&self) -> StepFacts;

    /// Its line in `--dry-run`. `release` is the one that an upgrade is already known to mean.
    fn describe(&self, release: Option<&Release>) -> String;

    /// Carries it out. An interrupt drops the future, and `resume` calls this again.
    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs>;

    /// Refuses, before the run's first write, what cannot be done on these clusters. Returns the
    /// release that the step is already known to mean.
    fn precheck(&self, _cx: &mut Precheck) -> Result<Option<Release>, InventoryError> {
        Ok(None)
    }

    /// What its preflight would find if its turn were now, for `--dry-run` and the confirmation.
    fn preflight<'a>(&'a self, _cx: ReadCx<'a>) -> StepFuture<'a, Vec<PreflightFinding>> {
        async { Ok(Vec::new()) }.boxed_local()
    }

    /// Puts back what it had left behind, when a run in which it passed is resumed.
    fn restore<'a>(&'a self, _cx: &'a StepCx<'a>) -> StepFuture<'a> {
        async { Ok(()) }.boxed_local()
    }

    /// Lets it leave some of its work to the steps that come after it.
    fn adapt(&mut self, _later: &[&StepFacts]) {}

    /// A program that it needs and that this machine lacks.
    fn missing_program(&self) -> Option<&str> {
        None
    }

    /// The objects that it has read from files, so that `resume` can tell if they have changed.
    fn manifests(&self) -> &[serde_json::Value] {
        &[]
    }
}

/// What a step that passed leaves behind.
#[derive(Default)]
pub struct Outputs {
    /// What it offers to its `save`, by name.
    pub values: Vec<(&'static str, CelValue)>,
    /// Whether it only waited and a watch ended the wait, so that the journal holds what it saw.
    pub watched: bool,
}
