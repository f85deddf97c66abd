//! One step's turn, from its `if` and its start in the journal to its `save` and its end.

use crate::{
    journal::{Event, StepEnd, StepId, StepStart, StepVerdict, Unseen, Vars},
    judge::step_scope,
    model::Role,
    observe::scrub_output,
    plan::{Guard, Plan, PlanStep, Problem},
    rules::{EvalError, Scope},
    run::{CATCH_UP_TIMEOUT, Cause, Deadline, Outputs, RunCx, StepError, TaskOutcome, Turn},
};

/// Why an `if` cannot be decided.
#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error("{}", unsaved(.0))]
    Unsaved(Problem),
    #[error(transparent)]
    Unseen(#[from] Unseen),
    #[error(transparent)]
    Eval(#[from] EvalError),
}

/// Why an `if` leaves its steps out, if it does.
pub fn skip_reason(cx: &RunCx, guard: &Guard) -> Result<Option<String>, GuardError> {
    let vars = guard.frame.vars(&cx.saved.all()).map_err(GuardError::Unsaved)?;
    let scope = scope(cx, guard.cluster, &vars)?;
    Ok((!guard.test.holds(&scope)?).then(|| guard.test.why_false(&scope)))
}

/// Journals the step's start at once, and returns the rest of its turn.
pub fn start<'a>(
    plan: &'a Plan,
    cx: &'a RunCx<'a>,
    turn: Turn<GuardError>,
) -> impl Future<Output = Result<(), StepError>> {
    let id = turn.step;
    let resolved = plan.resolve(id, &cx.saved.all());
    journal_start(cx, id, resolved.as_ref().map_or(&plan.steps[id.0], |(step, _)| step));
    async move {
        if let Some(why) = turn.undecided {
            return Err(StepError::inconclusive(format!("its `if` cannot be decided: {why}")));
        }
        if let Some(why) = cx.session.recorder.lost().filter(|_| !turn.in_finally) {
            return Err(StepError::inconclusive(why));
        }
        if let Some(group) = turn.group.filter(|group| group.passed()) {
            let what = format!("its group's {} had passed", group.length);
            return Err(StepError::failed(what, Vec::new()));
        }
        let (step, vars) =
            resolved.map_err(|problem| StepError::inconclusive(unsaved(&problem)))?;
        let deadline = match cx.past.unfinished.get(&id) {
            Some(begun) => Deadline::resumed(step.timeout, begun.started, begun.watched),
            None => cx.deadline(step.timeout),
        };
        let step_cx = cx.step(id, vars, deadline.inside(turn.group));
        let outputs = async {
            // A command or a machine makes no call that would wait for the Lease.
            if step.facts.writes() {
                step_cx.retry(|| async { Ok(()) }).await.map_err(StepError::inconclusive)?;
            }
            step.body.run(&step_cx).await
        };
        let outputs = outputs.await;
        // The step's changes belong before its end. A wait that a watch has ended made none, and
        // knows the revision that it has reached.
        if outputs.as_ref().is_ok_and(|outputs| outputs.watched) {
            cx.observers.note_reached();
        } else {
            cx.observers.catch_up(CATCH_UP_TIMEOUT).await;
        }
        save(cx, &step, &step_cx.vars, &outputs?)
    }
}

/// Has a step that passed before the run was resumed put back what it had left behind.
pub async fn restore(plan: &Plan, cx: &RunCx<'_>, id: StepId) -> TaskOutcome {
    let Ok((step, vars)) = plan.resolve(id, &cx.saved.all()) else { return TaskOutcome::Done };
    let step_cx = cx.step(id, vars, cx.deadline(step.timeout));
    match step.body.restore(&step_cx).await {
        Ok(()) => TaskOutcome::Done,
        Err(error) => {
            TaskOutcome::Doubtful(format!("\"{}\" could not be put back: {error}", step.name))
        }
    }
}

/// Journals the end of a step, which passed if there is no error.
pub fn end(cx: &RunCx, step: StepId, error: Option<StepError>) {
    let mut end = StepEnd {
        step,
        verdict: StepVerdict::Passed,
        message: String::new(),
        missing: Vec::new(),
        halted_by: None,
        blamed: false,
        memory: cx.memory(),
    };
    if let Some(error) = error {
        end.verdict = error.verdict;
        end.halted_by = error.halted_by().cloned();
        end.blamed = error.cause == Cause::Missing;
        // An assertion quotes what it compared, which may be a variable.
        end.message = scrub_output(&error.message);
        end.missing = error.missing;
        end.missing.iter_mut().for_each(|missing| missing.what = scrub_output(&missing.what));
    }
    tracing::debug!(step = step.0 + 1, verdict = ?end.verdict, "step ended");
    cx.session.console.clear_status();
    cx.session.recorder.append(Event::StepEnd(end));
}

/// Journals the end of a step that was dropped part-way.
pub fn end_stopped(cx: &RunCx, step: StepId, verdict: StepVerdict) {
    end(cx, step, Some(StepError { verdict, ..StepError::inconclusive("the run was stopped") }));
}

fn journal_start(cx: &RunCx, id: StepId, PlanStep { name, facts, .. }: &PlanStep) {
    let name = scrub_output(name);
    tracing::debug!(step = id.0 + 1, name, "step began");
    let upgrade = facts.upgrade.as_ref();
    cx.session.recorder.append(Event::StepStart(StepStart {
        step: id,
        name,
        action: facts.action,
        cluster: cx.inventory.name(facts.cluster),
        object: cx.inventory.object_of(facts),
        allow: facts.allow.clone(),
        expects_refusal: upgrade.is_some_and(|request| request.expects_refusal),
    }));
}

/// What a step's own expressions can read.
fn scope(cx: &RunCx, role: Role, vars: &Vars) -> Result<Scope<'static>, Unseen> {
    let world = cx.session.recorder.world();
    let cluster = cx.inventory.name(role);
    match world.cluster(&cluster) {
        Some(home) => Ok(step_scope(home, vars, cx.session.recorder.now())),
        None => Err(Unseen::NotRead { cluster }),
    }
}

/// Works out the step's `save`.
fn save(cx: &RunCx, step: &PlanStep, vars: &Vars, outputs: &Outputs) -> Result<(), StepError> {
    for (name, expr) in &step.saves {
        let cannot = |why: &dyn std::fmt::Display| {
            StepError::inconclusive(format!("`{name}` cannot be saved: {why}"))
        };
        if expr.reads("self") && outputs.values.iter().all(|(output, _)| *output != "self") {
            return Err(cannot(
                &"there is not exactly one object to be `self`; narrow `for`, or use `objects`",
            ));
        }
        let mut scope = scope(cx, step.facts.cluster, vars).map_err(|why| cannot(&why))?;
        outputs.values.iter().for_each(|(name, value)| scope.set(name, value.clone()));
        cx.saved.save(name, expr.evaluate(&scope).map_err(|why| cannot(&why))?);
    }
    Ok(())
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
