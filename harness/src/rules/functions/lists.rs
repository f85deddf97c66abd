//! Kubernetes' functions on lists and sets.

use std::cmp::Ordering;

use cel::{
    Env, ExecutionError,
    common::{
        types::{CelOptional, DYN_TYPE, LIST_TYPE},
        value::{CowVal, Val},
    },
};

use super::{
    call::{Args, Declared, Returned, boolean, failure, function, int, items, method},
    cost,
};

pub fn declare(env: &mut Env) -> Declared {
    method(env, LIST_TYPE, "sum", vec![], sum)?;
    method(env, LIST_TYPE, "max", vec![], |args| extreme(args, "max", Ordering::Greater))?;
    method(env, LIST_TYPE, "min", vec![], |args| extreme(args, "min", Ordering::Less))?;
    method(env, LIST_TYPE, "isSorted", vec![], is_sorted)?;
    method(env, LIST_TYPE, "first", vec![], |args| optional(items(&*args[0]).first().cloned()))?;
    method(env, LIST_TYPE, "last", vec![], |args| optional(items(&*args[0]).last().cloned()))?;
    method(env, LIST_TYPE, "indexOf", vec![DYN_TYPE], |args| {
        index(items(&*args[0]).iter().position(|item| item.equals(&*args[1])))
    })?;
    method(env, LIST_TYPE, "lastIndexOf", vec![DYN_TYPE], |args| {
        index(items(&*args[0]).iter().rposition(|item| item.equals(&*args[1])))
    })?;
    let two_lists = || vec![LIST_TYPE, LIST_TYPE];
    function(env, "sets.contains", two_lists(), |args| {
        boolean(membership(&*args[1], &*args[0]).all(|found| found))
    })?;
    function(env, "sets.intersects", two_lists(), |args| {
        boolean(membership(&*args[1], &*args[0]).any(|found| found))
    })?;
    function(env, "sets.equivalent", two_lists(), |args| {
        let one_way = membership(&*args[0], &*args[1]).all(|found| found);
        boolean(one_way && membership(&*args[1], &*args[0]).all(|found| found))
    })
}

/// Whether each item of one list is in the other.
fn membership<'b>(
    list: &'b (dyn Val + 'b),
    other: &'b (dyn Val + 'b),
) -> impl Iterator<Item = bool> {
    cost::spend_comparisons(items(list).len().saturating_mul(items(other).len()));
    items(list).iter().map(|item| items(other).iter().any(|one| one.equals(&**item)))
}

fn optional<'b, 'v>(item: Option<Box<dyn Val + 'v>>) -> Returned<'b, 'v> {
    Ok(CowVal::owned(item.map_or_else(CelOptional::none, CelOptional::of)))
}

fn index<'b, 'v>(found: Option<usize>) -> Returned<'b, 'v> {
    found.map_or_else(|| int(-1), int)
}

/// The sum of a list of numbers or of durations. That of an empty list is 0.
fn sum<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let Some((first, rest)) = items(&*args[0]).split_first() else { return int(0) };
    let error = || failure("sum", "it needs numbers of one type, or durations");
    if !["int", "uint", "double", "google.protobuf.Duration"].contains(&first.get_type().name()) {
        return Err(error());
    }
    let total = rest.iter().try_fold(first.clone(), |total, item| {
        let total = total.as_adder().ok_or_else(error)?.add(&**item)?.into_owned();
        Ok::<_, ExecutionError>(total)
    });
    Ok(CowVal::Owned(total?))
}

fn compare(name: &str, one: &dyn Val, other: &dyn Val) -> Result<Ordering, ExecutionError> {
    let error = || failure(name, "it needs a list of things that compare");
    one.as_comparer().ok_or_else(error)?.compare(other)
}

fn is_sorted<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    for pair in items(&*args[0]).windows(2) {
        if compare("isSorted", &*pair[0], &*pair[1])?.is_gt() {
            return boolean(false);
        }
    }
    boolean(true)
}

/// The item of a list that compares as `beyond` to all the others.
fn extreme<'b, 'v>(args: Args<'b, 'v>, name: &str, beyond: Ordering) -> Returned<'b, 'v> {
    let empty = || failure(name, "the list is empty");
    let (first, rest) = items(&*args[0]).split_first().ok_or_else(empty)?;
    let extreme = rest.iter().try_fold(first, |extreme, item| {
        let order = compare(name, &**item, &**extreme)?;
        Ok::<_, ExecutionError>(if order == beyond { item } else { extreme })
    });
    Ok(CowVal::Owned(extreme?.clone()))
}
