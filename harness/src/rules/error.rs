//! What can be wrong with a rule or an expression, when it is compiled and when it is evaluated.

use std::fmt;

use serde_json::Value;

use crate::model::{ParseError, UnknownName};

/// What is wrong with a rule, and under which of its keys.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{why}")]
pub struct CompileError {
    pub path: Vec<String>,
    pub why: String,
    /// The name of the variable, if the error is that there is none of that name.
    pub unknown_variable: Option<String>,
}

impl CompileError {
    /// Makes an error for the key at this path.
    pub fn at(path: &[&str], why: impl fmt::Display) -> Self {
        Self {
            path: path.iter().map(|key| (*key).to_owned()).collect(),
            why: why.to_string(),
            unknown_variable: None,
        }
    }

    /// Makes an error for the expression at this path.
    pub fn in_expr(path: &[&str], error: ExprError) -> Self {
        Self {
            unknown_variable: error.unknown_variable().map(str::to_owned),
            ..Self::at(path, error)
        }
    }
}

/// Why an expression or a message template does not compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExprError {
    #[error("this is not valid CEL: {0}")]
    Syntax(String),
    #[error("`${{…}}` is not replaced inside an expression; write `vars.NAME`")]
    Substitution,
    #[error("the expression is over {limit} bytes; split it with `let`")]
    TooLong { limit: usize },
    #[error("the expression nests over {limit} brackets; simplify it")]
    TooManyBrackets { limit: usize },
    #[error("the expression is too large or too deeply nested; simplify it")]
    TooLarge,
    #[error("message literals are not supported; use a map")]
    MessageLiteral,
    #[error(transparent)]
    UnknownName(#[from] UnknownName),
    #[error(transparent)]
    UnknownVariable(UnknownName),
    #[error("unknown function `{name}`; did you mean `{suggestion}`?")]
    MisspeltFunction { name: String, suggestion: &'static str },
    #[error("unknown function `{0}`; docs/reference/rules.md lists them")]
    UnknownFunction(String),
    #[error("`{name}` is not called like this; write {usage}")]
    Arity { name: String, usage: String },
    #[error("what an admission policy calls `{name}` is `{ours}` here")]
    AdmissionName { name: String, ours: &'static str },
    #[error("`{hidden}` hides a name that `{user}` uses; rename it")]
    Shadowed { hidden: String, user: String },
    #[error("`{0}` cannot be used in an expression; use letters and digits")]
    InvalidName(String),
    #[error("the name `{0}` is taken; choose another")]
    NameTaken(String),
    #[error("a `{{{{` is never closed by `}}}}`")]
    UnclosedHole,
    /// The `name` of a `with` entry, which is easily taken for plain text.
    #[error("{0} (`name` is an expression; a fixed one is written \"'NAME'\")")]
    BindingName(Box<ExprError>),
}

impl ExprError {
    fn unknown_variable(&self) -> Option<&str> {
        match self {
            Self::UnknownVariable(name) => Some(&name.typed),
            Self::BindingName(error) => error.unknown_variable(),
            _ => None,
        }
    }
}

/// Why an expression gave no value, or not one of the type that its key needs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("`{expr}` reads `{key}`, which is absent; if it may be, write `.?{key}.orValue(…)`")]
    AbsentField { expr: String, key: String },
    // Some of CEL's errors quote whole objects.
    #[error("`{expr}` failed: {why:.200}")]
    Failed { expr: String, why: String },
    #[error("`{expr}` gave {:.80}, not true or false", value.to_string())]
    NotBool { expr: String, value: Value },
    #[error("`{expr}` costs over {limit} steps; narrow its lists with a namespace or a selector")]
    TooCostly { expr: String, limit: usize },
    #[error("`{expr}` did not give a name")]
    NotName { expr: String },
    #[error("`{expr}` did not give a number")]
    NotNumber { expr: String },
    #[error("`since` gave {0}, which is not an RFC 3339 time")]
    NotTime(Value),
    #[error(transparent)]
    NotSelector(#[from] ParseError),
}
