//! The values that an expression is evaluated against.

use std::sync::Arc;

use cel::{
    Context, ExecutionError, IdedExpr,
    common::value::{CowVal, Val},
    context::VariableResolver,
};
use serde_json::Value;

use crate::rules::{Caching, CelValue, LazyList, LazyValue, cel_value::to_json, functions::ENV};

/// A name's value.
#[derive(Clone, Debug)]
pub(super) enum Meaning<'a> {
    Converted(CelValue),
    Lazy(LazyValue<'a>),
    List(Arc<LazyList>),
}

/// The values of the names, for one evaluation.
#[derive(Clone, Debug, Default)]
pub struct Scope<'a> {
    values: Vec<(&'a str, Meaning<'a>)>,
    pub(super) caching: Caching,
}

impl<'a> Scope<'a> {
    /// Makes an empty scope, whose expressions use their caches or not.
    pub fn new(caching: Caching) -> Self {
        Self { values: Vec::with_capacity(12), caching }
    }

    /// Gives a name a value, which hides any earlier one.
    pub fn set(&mut self, name: &'a str, value: CelValue) {
        self.values.push((name, Meaning::Converted(value)));
    }

    /// The same, for a value that most evaluations can read as it is.
    pub fn set_lazily(&mut self, name: &'a str, value: LazyValue<'a>) {
        self.values.push((name, Meaning::Lazy(value)));
    }

    pub fn set_list(&mut self, name: &'a str, list: Arc<LazyList>) {
        self.values.push((name, Meaning::List(list)));
    }

    pub(super) fn meaning(&self, name: &str) -> Option<&Meaning<'a>> {
        self.values.iter().rfind(|(known, _)| *known == name).map(|(_, meaning)| meaning)
    }

    pub(super) fn get(&self, name: &str) -> Option<&CelValue> {
        Some(match self.meaning(name)? {
            Meaning::Converted(value) => value,
            Meaning::Lazy(value) => value.get(),
            Meaning::List(list) => list.get(),
        })
    }

    /// Evaluates a tree as it is written, with no cache.
    pub(super) fn evaluate(&self, tree: &IdedExpr) -> Result<Value, ExecutionError> {
        self.evaluate_with(tree, to_json)
    }

    /// The same, with the result as `take` reads it.
    pub(super) fn evaluate_with<T>(
        &self,
        tree: &IdedExpr,
        take: impl FnOnce(&dyn Val) -> T,
    ) -> Result<T, ExecutionError> {
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(self);
        cel::Value::resolve_val(tree, &context).map(|result| take(&*result))
    }
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        Some(CowVal::Borrowed(self.get(name)?.val()))
    }
}
