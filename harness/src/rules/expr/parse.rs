//! Parses CEL, within limits that keep the parser from overflowing its stack.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use cel::IdedExpr;

use crate::rules::{ExprError, functions::ENV};

/// The longest expression, in bytes.
const MAX_LENGTH: usize = 4096;
/// The most brackets that may be open at once.
const MAX_BRACKETS: usize = 32;

/// Parses an expression, without checking its names. The parser is slow, and the same text comes
/// again in rules that share a `let`, and each time that a run's rules are compiled.
pub fn parse(source: &str) -> Result<IdedExpr, ExprError> {
    static PARSED: Mutex<BTreeMap<String, IdedExpr>> = Mutex::new(BTreeMap::new());
    let parsed = || PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(tree) = parsed().get(source) {
        return Ok(tree.clone());
    }
    parse_anew(source).inspect(|tree| drop(parsed().insert(source.to_owned(), tree.clone())))
}

fn parse_anew(source: &str) -> Result<IdedExpr, ExprError> {
    if source.contains("${") {
        return Err(ExprError::Substitution);
    }
    if source.len() > MAX_LENGTH {
        return Err(ExprError::TooLong { limit: MAX_LENGTH });
    }
    let mut open = 0_usize;
    for c in source.chars() {
        match c {
            '(' | '[' | '{' => open += 1,
            ')' | ']' | '}' => open = open.saturating_sub(1),
            _ => {}
        }
        if open > MAX_BRACKETS {
            return Err(ExprError::TooManyBrackets { limit: MAX_BRACKETS });
        }
    }
    // The parser recurses deeply and has panicked on bad input, so it gets a thread of its own.
    let parsed = std::thread::scope(|threads| {
        let parser = std::thread::Builder::new().stack_size(256 << 20);
        let parse = || {
            ENV.parser().parse(source).map_err(|errors| match errors.errors.first() {
                Some(error) => {
                    let what = error.msg.split(" expecting ").next().unwrap_or_default();
                    // The parser wraps this one in the debug form of its own error type.
                    let what =
                        if what.contains("Recursion limit") { "it nests too deeply" } else { what };
                    format!("{what} (at character {} of the expression)", error.pos.1)
                }
                None => String::new(),
            })
        };
        parser.spawn_scoped(threads, parse).ok().and_then(|thread| thread.join().ok())
    });
    parsed.unwrap_or_else(|| Err("the parser gave up".into())).map_err(ExprError::Syntax)
}
