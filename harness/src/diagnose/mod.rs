//! Follows a symptom down to its causes, through references, selectors, related objects and the
//! names in operators' messages. It knows kinds, never particular operators or workloads. Like
//! the judge, it is pure.

mod budgets;
mod context;
mod hosted;
mod inspection;
mod mentions;
mod nodes;
mod operators;
mod walk;
mod workloads;

pub use self::{
    budgets::budgets_blocking,
    walk::{Link, diagnose},
    workloads::crashing,
};
