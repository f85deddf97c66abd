//! Walks a plan's flow: which step runs when, and what each leaves for the next.

use futures::{
    FutureExt,
    future::{LocalBoxFuture, join_all},
};
use serde_json::Value;

use super::{Outputs, Runner, StepError, runner::PATIENCE, wait::Deadline};
use crate::{
    journal::{Action, Event, StepEnd, StepId, StepStart, StepVerdict, Vars},
    judge::step_scope,
    model::{HumanDuration, ObjectRef, Role, kinds},
    observe::{learn_secret, looks_secret, scrub_output},
    plan::{Body, Flow, Guard, Kubeadm, Problem, Step, Subject},
    rules::Scope,
};

/// What the groups around a step impose on it.
#[derive(Clone, Default)]
pub(super) struct Terms {
    limit: Option<Deadline>,
    /// In a `finally`, a step runs whatever became of the others.
    tidying: bool,
}

impl<'a> Runner<'a> {
    pub(super) fn follow<'s>(&'s self, flow: &'a Flow, terms: Terms) -> LocalBoxFuture<'s, ()> {
        async move {
            // What comes next must find all that came before the end of a wait.
            if matches!(flow, Flow::Step(_) | Flow::If(..)) && self.behind.get() > 0 {
                self.catch_up(PATIENCE).await;
            }
            match flow {
                _ if self.failed.get() && !terms.tidying && !self.was_entered(flow) => {}
                Flow::Step(id) => self.take(*id, &terms, None).await,
                Flow::Sequence(parts) => {
                    for part in parts {
                        self.follow(part, terms.clone()).await;
                    }
                }
                Flow::Parallel(parts) => {
                    drop(join_all(parts.iter().map(|part| self.follow(part, terms.clone()))).await)
                }
                Flow::Within(span, inner) => {
                    let limit = terms
                        .limit
                        .as_ref()
                        .map_or(self.limit(*span), |outer| outer.at_most(*span));
                    self.follow(inner, Terms { limit: Some(limit), ..terms }).await;
                }
                // What an `if` has decided stays decided.
                Flow::If(_, inner) if self.was_entered(inner) => self.follow(inner, terms).await,
                Flow::If(guard, inner) => match self.excuse(guard) {
                    Ok(None) => self.follow(inner, terms).await,
                    Ok(Some(why)) => self.skip(inner, why),
                    Err(why) => {
                        for id in inner.steps().into_iter().take(1) {
                            self.take(
                                id,
                                &terms,
                                Some(StepError::unknown(format!(
                                    "its `if` cannot be decided: {why}"
                                ))),
                            )
                            .await;
                        }
                    }
                },
                Flow::Finally(parts) => {
                    let [steps, finally] = &**parts;
                    self.credit_tidying(finally);
                    self.owed.borrow_mut().push(finally);
                    self.follow(steps, terms).await;
                    // Tidying up could take away what a rule was about to find.
                    let at_rest =
                        self.running.borrow().is_empty() && self.unawaited.borrow().is_empty();
                    let whole_suite =
                        self.plan.flow.parts().iter().any(|suite| std::ptr::eq(suite, flow));
                    if (at_rest || whole_suite) && !self.was_entered(finally) {
                        self.see_it_through().await;
                    }
                    self.follow(finally, Terms { limit: None, tidying: true }).await;
                    self.owed.borrow_mut().retain(|owed| !std::ptr::eq(*owed, finally));
                }
            }
        }
        .boxed_local()
    }

    /// After an interrupt, runs what is left of each `finally` that is due, the innermost first.
    pub async fn run_finally(&self) {
        // One of their own steps that was cut short starts again.
        let owed: Vec<_> = self.owed.borrow().iter().flat_map(|finally| finally.steps()).collect();
        self.begun
            .borrow_mut()
            .retain(|step| !(owed.contains(step) && self.running.borrow().contains(step)));
        self.stop_steps(StepVerdict::Interrupted);
        self.session.recorder.append(Event::Tidying {});
        self.failed.set(true);
        let asked: Vec<_> = self.withdrawals.borrow().keys().cloned().collect();
        for at in asked {
            if let Err(stop) = self.withdraw(&at, &self.limit(HumanDuration::ZERO)).await {
                self.session.console.note(&format!(
                    "the request to {at} could not be taken back: {}",
                    stop.message
                ));
            }
        }
        for finally in self.owed.take().into_iter().rev() {
            self.follow(finally, Terms { limit: None, tidying: true }).await;
        }
    }

    fn scope(&self, role: Role, vars: &Vars) -> Result<Scope<'static>, String> {
        let world = self.world();
        let home = world.cluster(&self.name(role)).ok_or("the cluster has not been read")?;
        Ok(step_scope(home, vars, self.session.recorder.now()))
    }

    /// Why an `if` leaves its steps out, if it does.
    fn excuse(&self, Guard { test, cluster, frame }: &Guard) -> Result<Option<String>, String> {
        let scope = self.scope(
            *cluster,
            &frame.vars(&self.saved.borrow()).map_err(|problem| unsaved(&problem))?,
        )?;
        Ok((!test.holds(&scope)?).then(|| test.why_false(&scope)))
    }

    fn skip(&self, flow: &Flow, why: String) {
        let new = |step: &StepId| {
            self.begun.borrow_mut().insert(*step) && !self.past.ended.contains_key(step)
        };
        for step in flow.steps().into_iter().filter(new) {
            self.session.recorder.append(Event::StepSkip { step, why: why.clone() });
        }
    }

    /// Runs one step, from its start in the journal to its end.
    async fn take(&self, id: StepId, terms: &Terms, hindrance: Option<StepError>) {
        if !self.begun.borrow_mut().insert(id) {
            return;
        }
        let ended = self.ended.borrow().get(&id).copied();
        if let Some(verdict) = ended {
            return self.pass_over(id, verdict).await;
        }
        self.undone.borrow_mut().remove(&id);
        let planned = &self.plan.steps[id.0];
        let resolved = planned.resolve(&self.saved.borrow());
        self.start_step(id, resolved.as_ref().map_or(planned, |(step, _)| step));
        let spent = terms.limit.as_ref().filter(|limit| limit.passed());
        let outcome = match (hindrance, self.session.recorder.lost(), spent, resolved) {
            (Some(stop), ..) => Err(stop),
            (_, Some(why), ..) if !terms.tidying => Err(StepError::unknown(why)),
            (_, _, Some(limit), _) => {
                Err(StepError::failed(format!("its group's {} had passed", limit.span), Vec::new()))
            }
            (.., Err(problem)) => Err(StepError::unknown(unsaved(&problem))),
            (.., Ok((step, vars))) => {
                let limit = self.limit_left(id, step.timeout).inside(terms.limit.as_ref());
                let outputs = self.perform(id, &step.body, &vars, &limit).await;
                // The step's changes belong before its end. A wait that a watch has ended made
                // none, and knows the revision that it has reached.
                match outputs.as_ref().is_ok_and(|outputs| outputs.watched)
                    && matches!(step.body, Body::Wait(_))
                {
                    true => {
                        self.behind.set(self.behind.get() + 1);
                        self.clusters.iter().for_each(|(_, observer)| observer.note_reached())
                    }
                    false => self.catch_up(PATIENCE).await,
                }
                outputs.and_then(|outputs| self.save(&step, &vars, &outputs))
            }
        };
        self.failed.set(self.failed.get() || outcome.is_err());
        self.end_step(id, outcome.err().map(|stop| self.allow_for_tidying(stop)));
    }

    async fn perform(
        &self,
        id: StepId,
        body: &Body,
        vars: &Vars,
        limit: &Deadline,
    ) -> Result<Outputs, StepError> {
        // A command or a machine makes no call that would wait for the Lease.
        if body.writes() {
            let allowed = self.retry(limit, || async { Ok(()) }).await;
            allowed.map_err(|error| StepError::unknown(error.to_string()))?;
        }
        match body {
            Body::Wait(assertion) | Body::Assert(assertion) => {
                return self.assert(assertion, vars, limit).await;
            }
            Body::Run(command) => return self.command(id, command, limit).await,
            Body::Custom(name) => self.custom(name, vars, limit).await,
            Body::Upgrade(upgrade) => self.upgrade(id, upgrade, limit).await,
            Body::Kubeadm(job) => self.kubeadm(id, job, limit).await,
            Body::Apply(apply) => self.apply(id, apply, limit).await,
            Body::Delete(objects) => self.delete(id, objects, limit).await,
            Body::Drain(drain) => self.drain_nodes(id, drain, limit).await,
            Body::Probe(probe) => self.probe(probe, limit).await,
            Body::Patch(patch) => self.patch(id, patch, limit).await,
            Body::Settle(subject) => self.settle(&*self.inventory.driver(subject), limit).await,
            Body::Scale { pool, size, wait } => self.scale(id, pool, *size, *wait, limit).await,
        }
        .map(|()| Outputs::default())
    }

    fn save(&self, step: &Step, vars: &Vars, outputs: &Outputs) -> Result<(), StepError> {
        for (name, expr) in &step.saves {
            let cannot = |why: &str| StepError::unknown(format!("`{name}` cannot be saved: {why}"));
            if expr.reads("self") && outputs.values.iter().all(|(output, _)| *output != "self") {
                return Err(cannot(
                    "there is not exactly one object to be `self`; narrow `for`, or use `objects`",
                ));
            }
            let value = self.scope(step.body.role(), vars).and_then(|mut scope| {
                outputs.values.iter().for_each(|(name, value)| scope.set(name, value.clone()));
                expr.eval(&scope)
            });
            let value = value.map_err(|why| cannot(&why))?;
            if looks_secret(name, &Value::Null) {
                value.as_str().into_iter().for_each(learn_secret);
            }
            self.saved.borrow_mut().insert(name.clone(), value);
        }
        Ok(())
    }

    fn start_step(&self, id: StepId, step: &Step) {
        let every = |kind| ObjectRef::new(&self.inventory.hub, kind, "", "*");
        let object = match (step.body.subject(), step.body.action()) {
            (Some(Subject::Fleet(fleet)), _) => Some(every(&fleet.kind)),
            (Some(subject), _) => Some(self.inventory.driver(&subject).object().clone()),
            (None, Action::Upgrade | Action::Scale) => {
                Some(ObjectRef::new(&self.inventory.hub, &kinds::NODE, "", "*"))
            }
            _ => None,
        };
        let (allow, expects_refusal) = match &step.body {
            Body::Upgrade(upgrade) => (upgrade.allow.clone(), upgrade.expects_refusal),
            Body::Kubeadm(Kubeadm::Upgrade { allow, .. }) => (allow.clone(), false),
            _ => (Vec::new(), false),
        };
        let name = scrub_output(&step.name);
        let action = step.body.action();
        let cluster = self.name(step.body.role());
        self.session.recorder.append(Event::StepStart(StepStart {
            step: id,
            name,
            action,
            cluster,
            object,
            allow,
            expects_refusal,
        }));
        self.running.borrow_mut().insert(id);
    }

    fn end_step(&self, step: StepId, stop: Option<StepError>) {
        self.running.borrow_mut().remove(&step);
        let passed = || StepError { verdict: StepVerdict::Passed, ..StepError::unknown("") };
        let StepError { verdict, message, mut missing, halted_by, blamed, .. } =
            stop.unwrap_or_else(passed);
        // An assertion quotes what it compared, which may be a variable.
        let message = scrub_output(&message);
        missing.iter_mut().for_each(|missing| missing.what = scrub_output(&missing.what));
        self.session.console.clear_status();
        self.session.recorder.append(Event::StepEnd(StepEnd {
            step,
            verdict,
            message,
            missing,
            halted_by,
            blamed,
            memory: self.memory(),
        }));
    }

    /// Ends the steps that were dropped part-way.
    pub(super) fn stop_steps(&self, verdict: StepVerdict) {
        for step in self.running.take() {
            self.end_step(
                step,
                Some(StepError { verdict, ..StepError::unknown("the run was stopped") }),
            );
        }
    }
}

/// What went wrong when a step was read again, with the values that were saved.
fn unsaved(problem: &Problem) -> String {
    match problem.unknown_variable() {
        Some(name) => format!(
            "`{name}` was never saved, since its step did not pass; to skip this one then, add `if: has(vars.{name})`"
        ),
        None => format!("with the values that were saved: {}", problem.message()),
    }
}
