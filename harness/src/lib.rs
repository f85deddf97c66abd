//! End-to-end upgrade tests for OpenShift, HyperShift and Kubernetes.
//!
//! [`main`] is the `uplevel` program. A Rust test starts a [`Sandbox`], runs suites on it, and can
//! add steps of its own; docs/library.md has an example.

// The modules are listed from the top down, and each imports only from those below it.
// docs/architecture.md explains why.

#[cfg(test)]
mod stories;

mod cli;

mod provider;

mod sandbox;

mod run;

mod report;

mod driver;

mod observe;

mod diagnose;

mod judge;

mod plan;

mod journal;

mod rules;

mod model;

pub use cli::{
    library::{Outcome, Run, Sandbox},
    main,
};
pub use report::Verdict;
pub use run::StepContext;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub use sandbox::BarePlane;
