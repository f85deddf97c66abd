//! The variables that each step and each `if` sees.

use std::sync::Arc;

use super::{Problem, document::Document};
use crate::{journal::Vars, model::Role, rules::Expr};

/// The order in which a plan's steps run.
pub type Flow = crate::run::Flow<Guard>;

/// The test of an `if`.
#[derive(Clone, Debug)]
pub struct Guard {
    pub test: Expr,
    /// What `cluster` means to it.
    pub cluster: Role,
    pub frame: Frame,
}

/// The run's variables, and the `include`s that lead to a step. A parameter may be a value that is
/// saved only during the run, so they are kept as written.
#[derive(Clone, Debug)]
pub struct Frame {
    run: Arc<Vars>,
    includes: Vec<Arc<Include>>,
}

/// One `include`: the included suite's defaults, and the parameters that it is given.
#[derive(Debug)]
pub(super) struct Include {
    pub defaults: Vars,
    pub with: Option<Document>,
}

impl Include {
    /// The variables inside the included suite.
    pub fn enter(&self, outer: &Vars) -> Result<Vars, Problem> {
        let given = self.with.as_ref().map(|with| with.decode::<Vars>(&with.root, Some(outer)));
        Ok(self
            .defaults
            .clone()
            .into_iter()
            .chain(outer.clone())
            .chain(given.transpose()?.unwrap_or_default())
            .collect())
    }
}

impl Frame {
    pub(super) fn new(run: Vars) -> Self {
        Self { run: run.into(), includes: Vec::new() }
    }

    pub(super) fn inside(&self, include: Include) -> Self {
        let mut frame = self.clone();
        frame.includes.push(include.into());
        frame
    }

    /// The variables as they are, given the values that have been saved.
    pub fn vars(&self, saved: &Vars) -> Result<Vars, Problem> {
        let run = Vars::clone(&self.run).into_iter().chain(saved.clone()).collect();
        self.includes.iter().try_fold(run, |outer, include| include.enter(&outer))
    }
}
