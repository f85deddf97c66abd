//! End-to-end upgrade tests for OpenShift, HyperShift and Kubernetes.
//!
//! [`main`] is the `uplevel` program. A Rust test starts a [`Sandbox`], runs suites on it, and can
//! add steps of its own; docs/guides/library.md has an example.

// The modules are listed from the top down, and each imports only from those below it.
// docs/background/architecture.md explains why.

#[cfg(test)]
mod stories;

mod cli;

mod job;

mod provider;

mod sandbox;

mod steps;

mod drivers;

mod plan;

mod run;

mod signals;

mod report;

mod analysis;

mod observe;

mod diagnose;

mod judge;

mod journal;

mod rules;

mod model;

pub use analysis::Verdict;
pub use cli::main;
pub use job::library::{Outcome, Run, Sandbox};
pub use run::StepContext;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub use sandbox::BarePlane;
