//! A step in its place in a plan.

use std::sync::Arc;

use super::{Context, Problem, StepEntry, document::Document, frame::Frame};
use crate::{
    model::HumanDuration,
    rules::Expr,
    run::{Goal, Step, StepFacts},
};

/// A step, with what the suite says around it.
#[derive(Clone, Debug)]
pub struct PlanStep {
    pub suite: String,
    pub name: String,
    /// The key under which it is written.
    pub key: &'static str,
    /// The limit in force. Zero, for an assertion, means one look.
    pub timeout: HumanDuration,
    pub body: Arc<dyn Step>,
    pub facts: StepFacts,
    /// The variables that it gives to later steps.
    pub saves: Vec<(String, Expr)>,
    /// Whether an `if` may leave it out.
    pub conditional: bool,
    pub(super) origin: Arc<Origin>,
}

/// Where a step was written. One that uses a saved value is checked with a stand-in for it, and
/// read again when its turn comes.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    /// Its root is the step.
    pub document: Document,
    /// The steps that it could have been.
    pub steps: &'static [StepEntry],
    pub context: Context,
    pub frame: Frame,
    /// Its place among the steps that were written as one, as a chain of upgrades is.
    pub hop: usize,
    /// How many of those there are.
    pub hops: usize,
    pub late: bool,
}

impl PlanStep {
    /// What an upgrade step asks for, if that is known before the run.
    pub fn goal(&self) -> Option<&Goal> {
        self.facts.upgrade.as_ref().filter(|_| !self.is_late()).map(|request| &request.goal)
    }

    /// Whether it uses a saved value, so that its body holds a stand-in.
    pub fn is_late(&self) -> bool {
        self.origin.late
    }

    /// Whether it is sure to run as it is written.
    pub fn is_certain(&self) -> bool {
        !self.conditional && !self.is_late()
    }

    /// A problem with the part of it that these keys lead to.
    pub fn problem(&self, path: &[&str], why: impl std::fmt::Display) -> Problem {
        let document = &self.origin.document;
        document.problem(document.root.toward(path), why)
    }

    /// Lets a step that has just been read adapt to those after it.
    pub(super) fn adapt(&mut self, later: &[Self]) {
        if let Some(body) = Arc::get_mut(&mut self.body) {
            body.adapt(&later.iter().map(|step| &step.facts).collect::<Vec<_>>());
            self.facts = body.facts();
        }
    }
}
