//! Suite, rule and profile files become one validated plan.

mod catalog;
mod decode;
mod draft;
mod node;
mod problem;
mod profile;
mod ruleset;
mod step;
mod step_spec;
mod suite;

use std::collections::BTreeMap;

pub use catalog::Shelf;
pub use draft::{Draft, Options};
pub use problem::{Problem, Problems};
pub use ruleset::{RuleFiles, RuleSet};
pub use step::{Assertion, Body, Goal, Patch, Size, Step, Subject, Upgrade};

use crate::{
    journal::{Header, PlannedStep, ProviderKind},
    model::{Image, Time, Version},
};

/// Everything that a run will do, with variables filled in and lengths of time scaled.
#[derive(Clone, Debug)]
pub struct Plan {
    pub profile: String,
    /// Whether the run has a hosted cluster beside its hub.
    pub hosted: bool,
    pub releases: BTreeMap<Version, Image>,
    pub steps: Vec<Step>,
    pub rules: RuleSet,
}

impl Plan {
    /// Its scope adds the kinds that the steps look at.
    pub fn header(&self, provider: ProviderKind, started: Time) -> Header {
        let mut header = self.rules.header(provider, started);
        for step in &self.steps {
            header.steps.push(PlannedStep { suite: step.suite.clone(), name: step.name.clone() });
            if let Body::Wait(check) | Body::Assert(check) = &step.body {
                header.scope.extend(check.query.kinds().cloned());
            }
        }
        header.scope.sort();
        header.scope.dedup();
        header
    }
}
