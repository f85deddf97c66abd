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
mod shim; // SHIM
mod walk;
mod workloads;

// SHIM: without `shim`, these are `budgets::budgets_blocking` and `walk::diagnose`.
pub use self::shim::{budgets_blocking, diagnose};
pub use self::{walk::Link, workloads::crashing};
