//! The findings that come from steps, and not from rules.

use super::{State, seconds};
use crate::{
    journal::{Action, Missing, PreflightCheck, StepEnd, StepId, StepVerdict},
    judge::Finding,
    model::Time,
    report::{Reported, explain::explain},
    rules::{RuleName, Severity},
};

impl State {
    /// A blocker that its step allows is reported as a waived error, so that it stays in sight.
    pub(super) fn concern(
        &mut self,
        step: StepId,
        check: PreflightCheck,
        allowed: bool,
        missing: &Missing,
        at: Time,
    ) {
        let finding = Finding {
            rule: RuleName(format!("preflight-{check}")),
            severity: if allowed { Severity::Error } else { Severity::Warning },
            cluster: missing.object.cluster.clone(),
            step: self.running.get(&step).map(|start| start.name.clone()),
            at,
            since: at,
            message: missing.what.clone(),
            objects: vec![missing.object.clone()],
            blamed: true,
            preexisting: false,
            halts: false,
            trigger: None,
            stall: false,
        };
        let waived = allowed.then(|| format!("the step allows `{check}`"));
        self.findings
            .push(Reported { waived, ..explain(finding, self.judge.world(), &self.header) });
    }

    /// A step that fails is a finding too.
    pub(super) fn end_step(&mut self, end: &StepEnd, at: Time) {
        let Some((start, step)) =
            self.running.remove(&end.step).zip(self.steps.get_mut(end.step.0))
        else {
            return;
        };
        let since = step.started.unwrap_or(at);
        (step.verdict, step.seconds, step.message) =
            (end.verdict, seconds(since, at), end.message.clone());
        step.missing = end.missing.iter().map(Missing::to_string).collect();
        if end.verdict != StepVerdict::Failed {
            return;
        }
        let mut objects: Vec<_> =
            end.missing.iter().map(|missing| missing.object.clone()).collect();
        objects.dedup();
        let finding = Finding {
            rule: RuleName(RuleName::STEP.into()),
            severity: Severity::Error,
            cluster: start.cluster,
            step: Some(start.name),
            at,
            since,
            message: end.message.clone(),
            objects: if objects.is_empty() { start.object.into_iter().collect() } else { objects },
            blamed: end.blamed,
            preexisting: false,
            halts: false,
            trigger: None,
            stall: false,
        };
        let mut reported = explain(finding, self.judge.world(), &self.header);
        for link in reported.chain.iter_mut().filter(|link| link.depth == 0) {
            let unrecorded = self.judge.world().get(&link.object).is_none();
            if let Some(missing) = end.missing.iter().find(|missing| {
                missing.object == link.object
                    && (unrecorded || end.blamed || start.action == Action::Assert)
            }) {
                link.says = missing.what.clone();
            }
        }
        // What else the step was still waiting for may be perfectly healthy.
        if let Some(cause) = self
            .findings
            .iter()
            .rev()
            .find(|cause| Some(&cause.rule) == end.halted_by.as_ref() && cause.fails())
        {
            (reported.blame, reported.chain) = (cause.blame.clone(), cause.chain.clone());
        }
        self.findings.push(reported);
    }
}
