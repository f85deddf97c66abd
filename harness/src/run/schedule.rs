//! Which step runs when: a state machine with no I/O and no clock.
//!
//! The caller asks for [`Schedule::next`] until there is none, carries the tasks out side by side,
//! and reports each to [`Schedule::complete`]. The run is over when nothing is left to complete.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{Deadline, Flow, ResumeState};
use crate::{
    journal::{StepId, StepVerdict},
    model::HumanDuration,
};

/// What the schedule has to ask about the run around it.
pub trait Circumstances<G> {
    /// Why an `if` cannot be decided.
    type Error;

    /// A time limit that begins now.
    fn deadline(&self, length: HumanDuration) -> Deadline;

    /// Whether a wait has ended since the journal last caught up with the clusters.
    fn behind(&self) -> bool;

    /// Whether an upgrade has been asked for that no step has waited for.
    fn upgrading(&self) -> bool;

    /// Why an `if` leaves its steps out, if it does.
    fn skip_reason(&self, guard: &G) -> Result<Option<String>, Self::Error>;
}

/// Something for the caller to do.
#[derive(Debug, PartialEq)]
pub enum Task<E> {
    Run(Turn<E>),
    /// Journal that an `if` left these steps out.
    Skip {
        steps: Vec<StepId>,
        why: String,
    },
    /// Put back what a step that passed before the run was resumed had left behind.
    Restore(StepId),
    /// Bring the journal up to date, so that what follows a wait finds all that came before its end.
    CatchUp,
    /// Wait for the upgrades that no step waited for, and for the rules' open timers.
    Settle,
}

/// A step's turn to run.
#[derive(Debug, PartialEq)]
pub struct Turn<E> {
    pub step: StepId,
    /// The limit of the groups around it.
    pub group: Option<Deadline>,
    pub in_finally: bool,
    /// Why its `if` could not be decided, in which case it must end without doing anything.
    pub undecided: Option<E>,
}

/// How a task ended.
#[derive(Debug)]
pub enum TaskOutcome {
    Done,
    /// A step did not pass, so no other begins but those of a `finally`.
    Failed,
    /// The run can go on, but for this reason it cannot pass.
    Doubtful(String),
    /// The run cannot pass for this reason, and stops as after a step that failed.
    Broken(String),
}

/// One line of steps. Each member of a `parallel` has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BranchId(usize);

/// What the groups around a step impose on it.
#[derive(Clone, Copy, Default)]
struct Terms {
    group: Option<Deadline>,
    in_finally: bool,
}

const IN_FINALLY: Terms = Terms { group: None, in_finally: true };

/// What a branch has yet to do.
enum Todo<'a, G> {
    /// Catch up if that is due, and then begin the flow.
    Approach(&'a Flow<G>, Terms),
    Begin(&'a Flow<G>, Terms),
    /// The steps before this `finally` have ended.
    BeforeFinally {
        finally: &'a Flow<G>,
        whole_suite: bool,
    },
    AfterFinally(&'a Flow<G>),
    /// Every suite has ended.
    End,
}

/// Whether a branch can go on.
enum BranchState {
    Ready,
    /// It waits for a task, which may be a step.
    Busy(Option<StepId>),
    /// It waits for the branches of a `parallel`.
    Joining(Range<usize>),
    Done,
}

/// One line of steps, and where it stands.
struct Branch<'a, G> {
    /// The next thing to do is the last.
    todo: Vec<Todo<'a, G>>,
    state: BranchState,
}

fn stops_the_run(verdict: StepVerdict) -> bool {
    !matches!(verdict, StepVerdict::Passed | StepVerdict::Skipped)
}

/// Where a run stands in its flow.
pub struct Schedule<'a, G> {
    flow: &'a Flow<G>,
    past: &'a ResumeState,
    branches: Vec<Branch<'a, G>>,
    begun: BTreeSet<StepId>,
    /// The steps that are passed over, having ended before the run was resumed.
    ended: BTreeMap<StepId, StepVerdict>,
    /// The `finally`s whose steps have begun, and which have yet to end themselves.
    pending_finally: Vec<&'a Flow<G>>,
    /// The writing steps of a `finally` that an interrupt ran early, and that are still to come.
    ran_early: BTreeSet<StepId>,
    failed: bool,
    doubt: Option<String>,
}

impl<'a, G> Schedule<'a, G> {
    /// `flow` has a part for each suite.
    pub fn new(flow: &'a Flow<G>, past: &'a ResumeState, ran_early: BTreeSet<StepId>) -> Self {
        let todo = vec![Todo::End, Todo::Approach(flow, Terms::default())];
        Self {
            flow,
            past,
            branches: vec![Branch { todo, state: BranchState::Ready }],
            begun: BTreeSet::new(),
            ended: past.ended.clone(),
            pending_finally: Vec::new(),
            ran_early,
            // Known from the start, or another branch could begin a step before that one is reached.
            failed: past.ended.values().any(|verdict| stops_the_run(*verdict)),
            doubt: None,
        }
    }

    /// The next task that can start now, and the branch that then waits for it.
    pub fn next<C: Circumstances<G>>(&mut self, run: &C) -> Option<(BranchId, Task<C::Error>)> {
        loop {
            let index = self.branches.iter().position(|branch| self.can_advance(branch))?;
            let branch = &mut self.branches[index];
            let Some(todo) = branch.todo.pop() else {
                branch.state = BranchState::Done;
                continue;
            };
            branch.state = BranchState::Ready;
            if let Some(task) = self.advance(index, todo, run) {
                let step = if let Task::Run(turn) = &task { Some(turn.step) } else { None };
                self.branches[index].state = BranchState::Busy(step);
                return Some((BranchId(index), task));
            }
        }
    }

    /// Takes the end of a branch's task.
    pub fn complete(&mut self, branch: BranchId, outcome: TaskOutcome) {
        self.branches[branch.0].state = BranchState::Ready;
        self.failed |= matches!(outcome, TaskOutcome::Failed | TaskOutcome::Broken(_));
        match outcome {
            TaskOutcome::Done | TaskOutcome::Failed => {}
            TaskOutcome::Doubtful(why) => drop(self.doubt.get_or_insert(why)),
            TaskOutcome::Broken(why) => self.doubt = Some(why),
        }
    }

    /// Gives up every task, and leaves to be done only what is left of each `finally` that is due,
    /// the innermost first. Returns the steps that were cut short.
    pub fn interrupt(&mut self) -> Vec<StepId> {
        let cut_short = self.running();
        let due = std::mem::take(&mut self.pending_finally);
        // A step of a `finally` that was cut short starts again.
        for step in due.iter().flat_map(|finally| finally.steps()) {
            if cut_short.contains(&step) {
                self.begun.remove(&step);
            }
        }
        let todo = due.into_iter().map(|finally| Todo::Approach(finally, IN_FINALLY)).collect();
        self.branches = vec![Branch { todo, state: BranchState::Ready }];
        self.failed = true;
        cut_short
    }

    /// The steps that have started and not ended, in the order of writing.
    pub fn running(&self) -> Vec<StepId> {
        let step = |branch: &Branch<G>| match branch.state {
            BranchState::Busy(step) => step,
            _ => None,
        };
        let mut running: Vec<_> = self.branches.iter().filter_map(step).collect();
        running.sort();
        running
    }

    /// Why the run cannot pass, although its steps may have.
    pub fn doubt(&self) -> Option<&str> {
        self.doubt.as_deref()
    }

    /// Whether an interrupt ran a `finally` whose turn has yet to come, so that a step may fail for
    /// want of what that removed.
    pub fn finally_ran_early(&self) -> bool {
        !self.ran_early.is_empty()
    }

    fn can_advance(&self, branch: &Branch<G>) -> bool {
        match &branch.state {
            BranchState::Ready => true,
            BranchState::Joining(members) => self.branches[members.clone()]
                .iter()
                .all(|member| matches!(member.state, BranchState::Done)),
            BranchState::Busy(_) | BranchState::Done => false,
        }
    }

    fn advance<C: Circumstances<G>>(
        &mut self,
        branch: usize,
        todo: Todo<'a, G>,
        run: &C,
    ) -> Option<Task<C::Error>> {
        match todo {
            Todo::Approach(flow, terms) => {
                self.branches[branch].todo.push(Todo::Begin(flow, terms));
                let looks = matches!(flow, Flow::Step(_) | Flow::If(..));
                (looks && run.behind()).then_some(Task::CatchUp)
            }
            Todo::Begin(flow, terms) => {
                let stopped = self.failed && !terms.in_finally && !self.was_entered(flow);
                if stopped { None } else { self.begin(branch, flow, terms, run) }
            }
            Todo::BeforeFinally { finally, whole_suite } => {
                // A `finally` could take away what a rule was about to find.
                let at_rest = self.running().is_empty() && !run.upgrading();
                let due = (at_rest || whole_suite) && !self.was_entered(finally);
                (due && !self.failed).then_some(Task::Settle)
            }
            Todo::AfterFinally(finally) => {
                self.pending_finally.retain(|pending| !std::ptr::eq(*pending, finally));
                None
            }
            Todo::End => (!self.failed).then_some(Task::Settle),
        }
    }

    fn begin<C: Circumstances<G>>(
        &mut self,
        branch: usize,
        flow: &'a Flow<G>,
        terms: Terms,
        run: &C,
    ) -> Option<Task<C::Error>> {
        let in_order = match flow {
            Flow::Step(step) => return self.take(*step, terms, None),
            Flow::Sequence(parts) => parts.iter().map(|part| Todo::Approach(part, terms)).collect(),
            Flow::Parallel(parts) => {
                let first = self.branches.len();
                self.branches.extend(parts.iter().map(|part| Branch {
                    todo: vec![Todo::Approach(part, terms)],
                    state: BranchState::Ready,
                }));
                self.branches[branch].state = BranchState::Joining(first..self.branches.len());
                return None;
            }
            Flow::Within(length, inner) => {
                let group = Some(run.deadline(*length).inside(terms.group));
                vec![Todo::Approach(inner, Terms { group, ..terms })]
            }
            // What an `if` has decided stays decided.
            Flow::If(_, inner) if self.was_entered(inner) => vec![Todo::Approach(inner, terms)],
            Flow::If(guard, inner) => match run.skip_reason(guard) {
                Ok(None) => vec![Todo::Approach(inner, terms)],
                Ok(Some(why)) => {
                    let mut steps = inner.steps();
                    steps.retain(|step| {
                        self.begun.insert(*step) && !self.past.ended.contains_key(step)
                    });
                    return Some(Task::Skip { steps, why });
                }
                Err(error) => return self.take(*inner.steps().first()?, terms, Some(error)),
            },
            Flow::Finally(parts) => {
                let [steps, finally] = &**parts;
                self.credit_early_steps(finally);
                self.pending_finally.push(finally);
                let whole_suite = self.flow.parts().iter().any(|suite| std::ptr::eq(suite, flow));
                vec![
                    Todo::Approach(steps, terms),
                    Todo::BeforeFinally { finally, whole_suite },
                    Todo::Approach(finally, IN_FINALLY),
                    Todo::AfterFinally(finally),
                ]
            }
        };
        self.branches[branch].todo.extend(in_order.into_iter().rev());
        None
    }

    /// Gives a step its turn, unless it has had it.
    fn take<E>(&mut self, step: StepId, terms: Terms, undecided: Option<E>) -> Option<Task<E>> {
        if !self.begun.insert(step) {
            return None;
        }
        match self.ended.get(&step) {
            Some(StepVerdict::Passed) => Some(Task::Restore(step)),
            Some(_) => None,
            None => {
                self.ran_early.remove(&step);
                let Terms { group, in_finally } = terms;
                Some(Task::Run(Turn { step, group, in_finally, undecided }))
            }
        }
    }

    /// Whether any of these steps began before the run was resumed.
    fn was_entered(&self, flow: &Flow<G>) -> bool {
        self.past.resumed && flow.steps().into_iter().any(|step| self.past.began(step))
    }

    /// A `finally` that an interrupt ran is due again, unless its turn had come by then.
    fn credit_early_steps(&mut self, finally: &Flow<G>) {
        if self.was_entered(finally) {
            for step in finally.steps() {
                self.ran_early.remove(&step);
                let verdict = self.past.after_interrupt.get(&step).copied();
                let done = verdict.filter(|verdict| *verdict != StepVerdict::Interrupted);
                self.ended.extend(done.map(|verdict| (step, verdict)));
                self.failed |= done.is_some_and(stops_the_run);
            }
        }
    }
}
