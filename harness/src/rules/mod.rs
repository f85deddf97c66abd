//! The rule language: its syntax, its CEL functions, and the compiler between the two.

mod cel_value;
mod expr;
mod footprint;
mod functions;
mod query;
mod rule;
mod spec;
mod template;
mod version_value;

pub use cel_value::CelValue;
pub use expr::{CONDITION, Expr, Names, Scope, Use};
pub use footprint::{Depth, Footprint};
pub use query::{Binding, Query};
pub use rule::{Check, CompileError, Rule};
pub use spec::{
    BindingSpec, LogSpec, RuleName, RuleSpec, Selection, Severity, Source, Target, Waiver,
};
pub use template::Template;

/// Expressions are evaluated by recursion, so a thread that judges needs this much stack.
pub const STACK_SIZE: usize = 64 << 20;
