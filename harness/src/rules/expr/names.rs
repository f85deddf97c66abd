//! The names that an expression is compiled against.

use std::collections::BTreeSet;

use cel::IdedExpr;
use indexmap::IndexMap;

use crate::rules::ExprError;

/// An expression's tree, with its names checked and its `let`s pasted in.
#[derive(Clone, Debug)]
pub struct Linked {
    pub(super) tree: IdedExpr,
    /// The names that it uses.
    pub(super) reads: BTreeSet<String>,
    pub(super) nodes: usize,
    pub(super) has_loop: bool,
}

/// The names that an expression may use.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub(super) values: BTreeSet<String>,
    /// A `let` is pasted in where it is named, so that one that is not reached cannot fail.
    pub(super) lets: IndexMap<String, Linked>,
    pub(super) vars: BTreeSet<String>,
}

impl Names {
    /// Makes a set of these names, in which `vars` has these fields.
    pub fn new<'a>(values: &[&str], vars: impl IntoIterator<Item = &'a String>) -> Self {
        Self {
            values: values.iter().map(|name| (*name).to_owned()).collect(),
            lets: IndexMap::new(),
            vars: vars.into_iter().cloned().collect(),
        }
    }

    /// Adds a value, or with `meaning` a `let`.
    pub fn declare(&mut self, name: &str, meaning: Option<Linked>) -> Result<(), ExprError> {
        let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Err(ExprError::InvalidName(name.to_owned()));
        }
        if self.all().any(|taken| taken == name) {
            return Err(ExprError::NameTaken(name.to_owned()));
        }
        match meaning {
            Some(linked) => drop(self.lets.insert(name.to_owned(), linked)),
            None => drop(self.values.insert(name.to_owned())),
        }
        Ok(())
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        self.values.iter().chain(self.lets.keys()).map(String::as_str)
    }
}
