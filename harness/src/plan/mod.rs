//! Suite, rule and profile files become one validated plan.

mod catalog;
mod decode;
mod document;
mod draft;
mod fields;
mod flow;
mod goal;
mod manifests;
mod matrix;
mod mend;
mod node;
mod order;
mod origin;
mod probing;
mod problem;
mod profile;
mod ruleset;
mod schema;
mod step;
mod step_spec;
mod suite;

use std::collections::BTreeMap;

pub use catalog::FileKind;
pub use draft::{Draft, Options};
pub use flow::{Flow, Guard};
pub use goal::Goal;
pub use matrix::cells;
pub use probing::{Answer, Probe, Probing, Reach, ServicePort};
pub use problem::{Problem, Problems};
pub use profile::{ProviderName, Scripts, runs};
pub use ruleset::{RuleFiles, RuleSet};
pub use schema::schema;
pub use step::{
    Apply, Body, Command, Drain, Fleet, Kubeadm, Part, Patch, Size, Step, Subject, Upgrade,
};
pub use step_spec::UPGRADE_TIMEOUT;

// SHIM
pub use crate::rules::{Assertion, Count};
use crate::{
    journal::{Header, PlannedStep, ProviderKind, StepId},
    model::{HumanDuration, Image, Role, Time, Version, kinds},
};

/// Everything that a run will do, with variables filled in and lengths of time scaled.
#[derive(Clone, Debug)]
pub struct Plan {
    pub profile: String,
    /// Whether the run has a hosted cluster beside its hub.
    pub hosted: bool,
    pub releases: BTreeMap<Version, Image>,
    /// In the order of writing, which a `StepId` counts.
    pub steps: Vec<Step>,
    pub flow: Flow,
    pub rules: RuleSet,
    pub probing: Probing,
}

impl Plan {
    /// How long a cluster's API may be away: the allowance, for each upgrade of its control plane.
    pub fn api_budget(&self, role: Role, single_node: bool) -> HumanDuration {
        let upgrades = self.steps.iter().filter(|step| match &step.body {
            Body::Upgrade(upgrade) => match &upgrade.subject {
                Subject::Fleet(fleet) => {
                    role == Role::Hosted && fleet.kind == kinds::HOSTED_CLUSTER
                }
                subject => *subject == Subject::Cluster(role),
            },
            Body::Kubeadm(Kubeadm::Upgrade { part, .. }) => {
                role == Role::Hub && *part != Part::Workers
            }
            _ => false,
        });
        self.probing.budget_for(single_node, upgrades.count())
    }

    /// Its scope adds the kinds that the steps look at.
    pub fn header(&self, provider: ProviderKind, started: Time) -> Header {
        let mut header = self.rules.header(provider, started);
        header.profile = Some(self.profile.clone());
        let tidying = self.flow.steps_where(|flow| {
            if let Flow::Finally(parts) = flow { Some(&parts[1]) } else { None }
        });
        for (index, step) in self.steps.iter().enumerate() {
            header.steps.push(PlannedStep {
                suite: step.suite.clone(),
                name: step.name.clone(),
                tidies: tidying.contains(&StepId(index)),
            });
            if let Body::Wait(check) | Body::Assert(check) = &step.body {
                header.scope.extend(check.query.kinds().cloned());
            }
        }
        header.scope.sort();
        header.scope.dedup();
        header
    }
}
