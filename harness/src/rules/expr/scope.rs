//! The values that an expression is evaluated against.

use cel::{
    Context, ExecutionError, IdedExpr,
    common::value::{CowVal, Val},
    context::VariableResolver,
};
use serde_json::Value;

use crate::rules::{Caching, CelValue, cel_value::to_json, functions::ENV};

/// The values of the names, for one evaluation.
#[derive(Clone, Debug, Default)]
pub struct Scope<'a> {
    values: Vec<(&'a str, CelValue)>,
    pub(super) caching: Caching,
}

impl<'a> Scope<'a> {
    /// Makes an empty scope, whose expressions use their caches or not.
    pub fn new(caching: Caching) -> Self {
        Self { values: Vec::new(), caching }
    }

    /// Gives a name a value, which hides any earlier one.
    pub fn set(&mut self, name: &'a str, value: CelValue) {
        self.values.push((name, value));
    }

    pub(super) fn get(&self, name: &str) -> Option<&CelValue> {
        self.values.iter().rfind(|(known, _)| *known == name).map(|(_, value)| value)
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
