//! The rule language: its syntax, its CEL functions, and the compiler between the two.

mod assertion;
mod caching;
mod cel_value;
mod conditions;
pub mod conventions;
mod error;
mod expr;
mod footprint;
mod functions;
mod lazy;
mod links;
mod opaque;
mod preflight;
mod query;
mod rule;
mod spec;
mod targets;
mod template;
mod version_value;

pub use assertion::{Assertion, Count};
pub use caching::{Cache, Caching};
pub use cel_value::CelValue;
pub use conditions::{OPTIONAL_CONDITIONS, known_conditions};
pub use error::{CompileError, EvalError, ExprError};
pub use expr::{Call, Comparison, Expr, ItemKeys, Join, Key, Names, Operand, Scope, Survey, Use};
pub use footprint::{Depth, Footprint};
pub use functions::{
    patterns::{self, BadPattern},
    signatures::{self, ValueType},
};
pub use lazy::{Convertible, LazyList, LazyValue, SharedValue};
pub use links::{Health, HealthSpec, Link, LinkSpec, Links, Rank, SharedBlame};
pub use preflight::{PreflightRule, PreflightSpec};
pub use query::{Binding, Given, Query};
pub use rule::{Check, Rule};
pub use spec::{
    BindingSpec, LogSpec, MetricQuery, RuleName, RuleSpec, Selection, Severity, Source, Target,
    Waiver,
};
pub use targets::{Criterion, TargetSpec, UpgradeTarget};
pub use template::Template;

/// The stack that a thread needs in order to judge, since expressions are evaluated by recursion.
pub const STACK_SIZE: usize = 64 << 20;
