use std::collections::VecDeque;

use chrono::TimeDelta;
use rstest::rstest;

use super::*;
use crate::{model::Time, run::resume_state::Unfinished};

/// An `if` is its own answer: run, skip, or cannot tell.
type Tree = Flow<Option<bool>>;

#[derive(Default)]
struct Around {
    behind: bool,
    upgrading: bool,
}

impl Circumstances<Option<bool>> for Around {
    type Error = ();

    fn deadline(&self, length: HumanDuration) -> Deadline {
        Deadline::new(length, Time::default())
    }

    fn behind(&self) -> bool {
        self.behind
    }

    fn upgrading(&self) -> bool {
        self.upgrading
    }

    fn skip_reason(&self, guard: &Option<bool>) -> Result<Option<String>, ()> {
        guard.map(|holds| (!holds).then(|| "it is false".into())).ok_or(())
    }
}

fn step(id: usize) -> Tree {
    Flow::Step(StepId(id))
}

fn steps(ids: Range<usize>) -> Tree {
    Flow::Sequence(ids.map(step).collect())
}

fn all<const N: usize>(parts: [Tree; N]) -> Tree {
    Flow::Sequence(parts.into())
}

fn finally(first: Tree, last: Tree) -> Tree {
    Flow::Finally([first, last].into())
}

fn when(guard: Option<bool>, inner: Tree) -> Tree {
    Flow::If(guard.into(), inner.into())
}

fn name(task: &Task<()>) -> String {
    match task {
        Task::Run(turn) if turn.undecided.is_some() => format!("{}?", turn.step.0),
        Task::Run(turn) if turn.in_finally => format!("{}f", turn.step.0),
        Task::Run(turn) => turn.step.0.to_string(),
        Task::Skip { steps, .. } => {
            format!("skip{:?}", steps.iter().map(|step| step.0).collect::<Vec<_>>())
        }
        Task::Restore(step) => format!("restore{}", step.0),
        Task::CatchUp => "catch-up".into(),
        Task::Settle => "settle".into(),
    }
}

/// Completes tasks in the order of their start, and names them. Those that start together are
/// joined by `+`. The task `stop` never completes: the trace ends when its turn to do so comes.
fn trace(schedule: &mut Schedule<Option<bool>>, around: &Around, fail: &str, stop: &str) -> String {
    let mut open = VecDeque::new();
    let mut words = Vec::new();
    loop {
        let started: Vec<_> = std::iter::from_fn(|| schedule.next(around)).collect();
        let names: Vec<_> = started.iter().map(|(_, task)| name(task)).collect();
        words.extend((!names.is_empty()).then(|| names.join("+")));
        open.extend(started.into_iter().map(|(branch, _)| branch).zip(names));
        match open.pop_front().filter(|(_, name)| name != stop) {
            Some((branch, name)) if name == fail => schedule.complete(branch, TaskOutcome::Failed),
            Some((branch, _)) => schedule.complete(branch, TaskOutcome::Done),
            None => return words.join(" "),
        }
    }
}

fn fresh(flow: &Tree, around: &Around, fail: &str) -> String {
    trace(&mut Schedule::new(flow, &ResumeState::default(), BTreeSet::new()), around, fail, "")
}

#[rstest]
#[case::in_order(steps(0..3), "", "0 1 2 settle")]
#[case::a_failure_stops_the_rest(steps(0..3), "1", "0 1")]
#[case::parallel(all([Flow::Parallel(vec![steps(0..2), step(2)]), step(3)]), "", "0+2 1 3 settle")]
#[case::a_failure_lets_the_other_branch_end_its_step(
    all([Flow::Parallel(vec![steps(0..2), steps(2..4)]), step(4)]), "0", "0+2"
)]
#[case::finally_after_success(all([finally(step(0), step(1))]), "", "0 settle 1f settle")]
#[case::finally_after_failure(all([finally(steps(0..2), steps(2..4))]), "0", "0 2f 3f")]
#[case::all_of_a_finally_runs(all([finally(step(0), steps(1..3))]), "1f", "0 settle 1f 2f")]
#[case::a_finally_that_was_not_reached(all([step(0), finally(step(1), step(2))]), "0", "0")]
#[case::if_true(all([when(Some(true), step(0))]), "", "0 settle")]
#[case::if_false(all([when(Some(false), steps(0..2)), step(2)]), "", "skip[0, 1] 2 settle")]
#[case::if_undecided(all([when(None, steps(0..2)), step(2)]), "0?", "0?")]
fn steps_run_in_this_order(#[case] flow: Tree, #[case] fail: &str, #[case] expected: &str) {
    assert_eq!(fresh(&flow, &Around::default(), fail), expected);
}

#[test]
fn the_journal_catches_up_before_each_step_and_each_if() {
    let flow = all([step(0), when(Some(false), step(1))]);
    let around = Around { behind: true, ..Around::default() };
    assert_eq!(fresh(&flow, &around, ""), "catch-up 0 catch-up skip[1] settle");
}

#[test]
fn only_a_whole_suite_s_finally_waits_for_an_upgrade_under_way() {
    let flow = all([finally(all([finally(step(0), step(1)), step(2)]), step(3))]);
    let around = Around { upgrading: true, ..Around::default() };
    assert_eq!(fresh(&flow, &around, ""), "0 1f 2 settle 3f settle");
}

#[test]
fn a_step_gets_the_soonest_limit_of_its_groups_and_a_finally_none() {
    let within = |minutes, inner: Tree| Flow::Within(HumanDuration::minutes(minutes), inner.into());
    let flow = within(10, finally(all([within(60, step(0)), within(1, step(1))]), step(2)));
    let past = ResumeState::default();
    let mut schedule = Schedule::new(&flow, &past, BTreeSet::new());
    let mut limits = Vec::new();
    while let Some((branch, task)) = schedule.next(&Around::default()) {
        if let Task::Run(turn) = task {
            limits.push(turn.group.map(|group| group.length));
        }
        schedule.complete(branch, TaskOutcome::Done);
    }
    assert_eq!(limits, [Some(HumanDuration::minutes(10)), Some(HumanDuration::minutes(1)), None]);
}

#[rstest]
#[case::in_a_step("1", 1, "2f 3f 5f")]
#[case::in_a_finally_whose_step_starts_again("3f", 3, "3f 5f")]
#[case::after_the_inner_finally("4", 4, "5f")]
fn an_interrupt_runs_what_is_left_of_each_finally(
    #[case] during: &str,
    #[case] cut_short: usize,
    #[case] expected: &str,
) {
    let flow = all([finally(all([finally(steps(0..2), steps(2..4)), step(4)]), step(5)), step(6)]);
    let past = ResumeState::default();
    let mut schedule = Schedule::new(&flow, &past, BTreeSet::new());
    trace(&mut schedule, &Around::default(), "", during);
    assert_eq!(schedule.interrupt(), [StepId(cut_short)]);
    assert_eq!(trace(&mut schedule, &Around::default(), "", ""), expected);
}

fn resumed(ended: &[StepVerdict], unfinished: &[usize]) -> ResumeState {
    let mut past = ResumeState::of_a_resumed_run();
    past.ended = ended.iter().enumerate().map(|(id, verdict)| (StepId(id), *verdict)).collect();
    let begun = Unfinished { started: Time::default(), watched: TimeDelta::zero() };
    past.unfinished = unfinished.iter().map(|id| (StepId(*id), begun)).collect();
    past
}

use StepVerdict::{Failed, Passed, Skipped};

#[rstest]
#[case::carries_on(steps(0..3), resumed(&[Passed], &[1]), "restore0 1 2 settle")]
#[case::stays_failed(all([finally(steps(0..2), step(2))]), resumed(&[Failed], &[]), "2f")]
#[case::finishes_the_branch_that_had_begun(
    Flow::Parallel(vec![step(0), steps(1..3)]), resumed(&[Failed], &[1]), "1"
)]
#[case::begins_nothing_in_a_shorter_branch(
    Flow::Parallel(vec![steps(0..3), steps(3..5)]),
    resumed(&[Passed, Passed, Failed, Passed], &[]),
    "restore0+restore3 restore1"
)]
#[case::an_if_stays_true(all([when(Some(false), steps(0..2))]), resumed(&[], &[0]), "0 1 settle")]
#[case::an_if_stays_false(all([when(Some(true), step(0))]), resumed(&[Skipped], &[]), "settle")]
fn a_resumed_run_goes_on_from_where_it_was(
    #[case] flow: Tree,
    #[case] past: ResumeState,
    #[case] expected: &str,
) {
    let mut schedule = Schedule::new(&flow, &past, BTreeSet::new());
    assert_eq!(trace(&mut schedule, &Around::default(), "", ""), expected);
}

#[rstest]
#[case::ahead_of_its_turn(resumed(&[], &[0]), true, "0 settle 1f 2f settle")]
#[case::in_its_turn(resumed(&[Passed], &[1]), false, "restore0 restore1 restore2 settle")]
fn a_finally_that_an_interrupt_ran_runs_again_unless_its_turn_had_come(
    #[case] mut past: ResumeState,
    #[case] early: bool,
    #[case] expected: &str,
) {
    let flow = all([finally(step(0), steps(1..3))]);
    past.after_interrupt = [(StepId(1), Passed), (StepId(2), Passed)].into();
    let mut schedule = Schedule::new(&flow, &past, [StepId(1), StepId(2)].into());
    let (branch, first) = schedule.next(&Around::default()).unwrap();
    assert_eq!(schedule.finally_ran_early(), early);
    schedule.complete(branch, TaskOutcome::Done);
    let rest = trace(&mut schedule, &Around::default(), "", "");
    assert_eq!(format!("{} {rest}", name(&first)), expected);
    assert!(!schedule.finally_ran_early());
}

#[test]
fn an_upgrade_that_never_ends_stops_the_run_but_not_its_finally() {
    let flow = all([finally(step(0), step(1)), step(2)]);
    let past = ResumeState::default();
    let mut schedule = Schedule::new(&flow, &past, BTreeSet::new());
    assert_eq!(trace(&mut schedule, &Around::default(), "", "settle"), "0 settle");
    schedule.complete(BranchId(0), TaskOutcome::Broken("it did not finish".into()));
    assert_eq!(trace(&mut schedule, &Around::default(), "", ""), "1f");
    assert_eq!(schedule.doubt(), Some("it did not finish"));
}
