//! The plan of a run.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Context, Flow, NewStep, PlanStep, Probing, Problem, RuleSet,
    step::Origin,
    step_spec::{Doing, WrittenStep},
};
use crate::{
    journal::{Header, PlannedStep, ProviderKind, StepId, Vars},
    model::{HumanDuration, Image, Role, Time, Version, kinds},
    rules::UpgradeTarget,
    run::Containers,
};

/// Everything that a run will do, with variables filled in and lengths of time scaled.
#[derive(Clone, Debug)]
pub struct Plan {
    pub profile: String,
    /// Whether the run has a hosted cluster beside its hub.
    pub hosted: bool,
    pub releases: BTreeMap<Version, Image>,
    /// In the order of writing, which a `StepId` counts.
    pub steps: Vec<PlanStep>,
    pub flow: Flow,
    pub rules: RuleSet,
    pub probing: Probing,
}

impl Plan {
    /// How long a cluster's API may be away: the allowance, for each upgrade of its control plane.
    pub fn api_budget(&self, role: Role, single_node: bool) -> HumanDuration {
        let upgrades = self.steps.iter().filter(|step| step.facts.upgrade.is_some());
        let subjects = upgrades.filter_map(|step| step.facts.subject.as_ref());
        let upgrades = subjects.filter(|subject| subject.control_plane() == Some(role));
        self.probing.budget_for(single_node, upgrades.count())
    }

    /// What the steps rely on that a sandbox will not run, each with the first step that does.
    pub fn not_run(&self) -> Vec<(&PlanStep, String)> {
        let all = || {
            self.steps
                .iter()
                .flat_map(|step| step.facts.containers.iter().map(move |one| (step, one)))
        };
        let mut found = Vec::new();
        for (step, need) in all() {
            let what = match need {
                Containers::Run(what) => {
                    format!("{what}: the sandbox runs no container, and reports success for each")
                }
                Containers::Serve(service)
                    if all()
                        .all(|(_, other)| *other != Containers::StoodInFor(service.clone())) =>
                {
                    format!(
                        "the pods behind the Service {service}: nothing will answer, unless you `start` a process for it"
                    )
                }
                _ => continue,
            };
            if found.iter().all(|(_, known)| *known != what) {
                found.push((step, what));
            }
        }
        found
    }

    /// Whether any step changes a cluster.
    pub fn writes(&self) -> bool {
        self.steps.iter().any(|step| step.facts.writes())
    }

    /// A step as it is to be run, given the values that have been saved, and the variables that its
    /// expressions see.
    pub fn resolve(&self, id: StepId, saved: &Vars) -> Result<(PlanStep, Vars), Problem> {
        let planned = &self.steps[id.0];
        let Origin { document, steps, context, frame, hop, hops, late } = &*planned.origin;
        let vars = frame.vars(saved)?;
        if !late {
            return Ok((planned.clone(), vars));
        }
        let context = Context { vars: vars.clone(), ..context.clone() };
        let NewStep { body, timeout, .. } =
            match WrittenStep::read(document, &document.root, steps, &context)?.doing {
                Doing::Steps(_, mut read) if read.len() == *hops => read.swap_remove(*hop),
                _ => {
                    let why = "a saved value holds several versions; save each by itself";
                    return Err(planned.problem(&[], why));
                }
            };
        let mut step = PlanStep { body: body.into(), timeout, ..planned.clone() };
        step.adapt(&self.steps[id.0 + 1..]);
        Ok((step, vars))
    }

    /// The header of its journal, whose scope adds the kinds that the steps look at.
    pub fn header(&self, provider: ProviderKind, started: Time) -> Header {
        let mut header = self.rules.header(provider, started);
        header.profile = Some(self.profile.clone());
        let in_finally = self.flow.steps_where(|flow| {
            if let Flow::Finally(parts) = flow { Some(&parts[1]) } else { None }
        });
        for (index, step) in self.steps.iter().enumerate() {
            header.steps.push(PlannedStep {
                suite: step.suite.clone(),
                name: step.name.clone(),
                tidies: in_finally.contains(&StepId(index)),
            });
            header.scope.extend(step.facts.reads.iter().cloned());
            header
                .scope
                .extend(step.facts.upgrade.as_ref().map(|_| (&kinds::DEPRECATED_API).into()));
            header.queries.extend(step.facts.metric.clone());
            let is_new = |target: &&Arc<UpgradeTarget>| {
                header.targets.iter().all(|known| known.kind != target.spec.kind)
            };
            header.targets.extend(
                step.facts.target.as_ref().filter(is_new).map(|target| target.spec.clone()),
            );
        }
        header.scope.sort();
        header.scope.dedup();
        header
    }
}
