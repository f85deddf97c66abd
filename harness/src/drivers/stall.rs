//! A wait that ends early when nothing moves any more.

use std::cell::{Cell, RefCell};

use crate::{
    journal::{Seen, StepVerdict, View},
    model::HumanDuration,
    run::{Cause, Progress, ReadCx, Reads, StepError},
};

/// How far something has come. Earlier numbers decide, as in a rule's `progress`.
pub type Score = Vec<f64>;

/// Waits until `test` is done, and fails once its score has reached no new maximum for `limit`.
pub async fn wait_while_moving(
    cx: ReadCx<'_>,
    reads: &Reads,
    limit: HumanDuration,
    test: impl Fn(View) -> Seen<(Progress, Score)>,
) -> Result<(), StepError> {
    let best = RefCell::new(Score::new());
    loop {
        let moved = Cell::new(false);
        let until_it_moves = |view: View| {
            let (progress, score) = test(view)?;
            moved.set(progress != Progress::Done && score > *best.borrow());
            if moved.get() {
                best.replace(score);
            }
            Ok(if moved.get() { Progress::Done } else { progress })
        };
        match cx.within(limit).wait(reads, until_it_moves).await {
            Ok(()) if moved.get() => {}
            Err(error)
                if (error.verdict, &error.cause) == (StepVerdict::Failed, &Cause::Unknown)
                    && !cx.deadline.passed() =>
            {
                return Err(StepError::failed(
                    format!("it has made no progress for {limit}"),
                    error.missing,
                ));
            }
            outcome => return outcome,
        }
    }
}
