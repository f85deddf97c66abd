//! The order in which a plan's steps run, and the variables that each of them sees.

use std::sync::Arc;

use super::{Problem, document::Document};
use crate::{
    journal::{StepId, Vars},
    model::{HumanDuration, Role},
    rules::Expr,
};

#[derive(Clone, Debug)]
pub enum Flow {
    Step(StepId),
    Sequence(Vec<Flow>),
    Parallel(Vec<Flow>),
    /// The second runs once the first has begun, however that ends.
    Finally(Box<[Flow; 2]>),
    If(Box<Guard>, Box<Flow>),
    /// One time limit for all of it.
    Within(HumanDuration, Box<Flow>),
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub test: Expr,
    /// What `cluster` means to it.
    pub cluster: Role,
    pub frame: Frame,
}

impl Flow {
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Step(_) => &[],
            Self::Sequence(parts) | Self::Parallel(parts) => parts,
            Self::Finally(parts) => &parts[..],
            Self::If(_, inner) | Self::Within(_, inner) => std::slice::from_ref(inner),
        }
    }

    pub fn steps(&self) -> Vec<StepId> {
        match self {
            Self::Step(id) => vec![*id],
            _ => self.parts().iter().flat_map(Self::steps).collect(),
        }
    }

    /// The steps of every part, however deep, that `pick` picks.
    pub(super) fn steps_where(&self, pick: fn(&Self) -> Option<&Self>) -> Vec<StepId> {
        let deeper = self.parts().iter().flat_map(|part| part.steps_where(pick));
        pick(self).into_iter().flat_map(Self::steps).chain(deeper).collect()
    }
}

/// The run's variables, and the `include`s that lead to a step. A parameter may be a value that is
/// saved only during the run, so they are kept as written.
#[derive(Clone, Debug)]
pub struct Frame {
    run: Arc<Vars>,
    includes: Vec<Arc<Include>>,
}

#[derive(Debug)]
pub(super) struct Include {
    pub defaults: Vars,
    pub with: Option<Document>,
}

impl Include {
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

    pub fn vars(&self, saved: &Vars) -> Result<Vars, Problem> {
        let run = Vars::clone(&self.run).into_iter().chain(saved.clone()).collect();
        self.includes.iter().try_fold(run, |outer, include| include.enter(&outer))
    }
}
