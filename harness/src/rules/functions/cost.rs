//! The limit on what one evaluation may cost. `cel` has none, so `expr/guard.rs` wraps the costly
//! parts of an expression in these functions, which pass their argument through.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
};

use cel::{
    Env,
    common::{types::DYN_TYPE, value::Val},
};

use super::call::{Args, Declared, Returned, function, items, text};

/// How many steps one evaluation may take. A step is one item of a loop.
pub const LIMIT: usize = 1_000_000;
/// How many comparisons, copied items or copied bytes cost as much as a step.
const PER_STEP: usize = 64;

/// Wraps the list or map of a loop.
pub const LOOP: &str = "#loop";
/// Wraps a value that is searched once, or has just been built.
pub const SCAN: &str = "#scan";
/// Wraps a list whose items are each compared with all the others.
pub const CROSS: &str = "#cross";

thread_local! {
    /// What this thread's evaluation has cost so far, in comparisons.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub fn declare(env: &mut Env) -> Declared {
    function(env, LOOP, vec![DYN_TYPE], |args| pass(args, |size| size.saturating_mul(PER_STEP)))?;
    function(env, SCAN, vec![DYN_TYPE], |args| pass(args, |size| size))?;
    function(env, CROSS, vec![DYN_TYPE], |args| pass(args, |size| size.saturating_mul(size)))
}

/// What an evaluation unwinds with when it goes over the limit. An error would not stop it: `||`
/// and `exists` get past one, and would go on to their next item.
struct OverLimit;

/// Runs one evaluation, and gives `None` if that went over the limit.
pub fn within_limit<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    SPENT.set(0);
    match panic::catch_unwind(AssertUnwindSafe(evaluate)) {
        Ok(result) => Some(result),
        Err(cause) if cause.is::<OverLimit>() => None,
        Err(cause) => panic::resume_unwind(cause),
    }
}

/// Adds to the cost of this thread's evaluation, and ends it once that is over the limit.
pub fn spend_comparisons(count: usize) {
    SPENT.set(SPENT.get().saturating_add(count));
    if SPENT.get() > LIMIT * PER_STEP {
        panic::resume_unwind(Box::new(OverLimit));
    }
}

fn size(val: &dyn Val) -> usize {
    let entries = val.downcast_ref::<cel::common::types::CelMap>().map(|map| map.inner().len());
    entries.unwrap_or_else(|| items(val).len() + text(Some(val)).len())
}

fn pass<'b, 'v>(mut args: Args<'b, 'v>, cost: fn(usize) -> usize) -> Returned<'b, 'v> {
    spend_comparisons(cost(size(&*args[0])));
    Ok(args.swap_remove(0))
}
