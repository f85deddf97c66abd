//! Carries out a plan. It reaches clusters through a kubeconfig alone, so it cannot tell the
//! sandbox from a real one.

mod apply;
mod assert;
mod calls;
mod clusters;
mod command;
mod crash_log;
mod delete;
mod drain;
mod evidence;
mod field_manager;
mod flow;
mod inventory;
mod kubeadm;
mod lease;
mod lease_guard;
mod past;
mod patch;
mod precheck;
mod preflight;
mod probe;
mod resume;
mod runner;
mod scale;
mod session;
mod upgrade;
mod wait;
mod watch;

pub use apply::Created;
pub use clusters::GuestFiles;
pub use command::{CustomStep, StepContext, find_program};
pub use evidence::save_evidence;
pub use inventory::{Inventory, InventoryError};
pub use lease::{Lease, LeaseError, identity};
pub use lease_guard::LeaseGuard;
pub use past::{ResumeState, SavedRun};
pub use runner::Runner;
pub use session::Session;
pub use watch::Watch;

use crate::{
    journal::{Missing, StepVerdict},
    rules::{CelValue, RuleName},
};

/// What a step that passed leaves behind.
#[derive(Default)]
struct Outputs {
    /// What it offers to its `save`, by name.
    values: Vec<(&'static str, CelValue)>,
    /// Whether a watch ended it, so that the journal already holds what it saw.
    watched: bool,
}

/// Why a step ended without passing.
#[derive(Debug)]
struct StepError {
    verdict: StepVerdict,
    message: String,
    missing: Vec<Missing>,
    halted_by: Option<RuleName>,
    blamed: bool,
    refused: bool,
}

impl StepError {
    /// The message is `what`, followed by the first few things that were missing.
    fn failed(what: impl Into<String>, missing: Vec<Missing>) -> Self {
        let message = if missing.is_empty() {
            what.into()
        } else {
            format!("{}: {}", what.into(), outline(&missing))
        };
        Self {
            verdict: StepVerdict::Failed,
            message,
            missing,
            halted_by: None,
            blamed: false,
            refused: false,
        }
    }

    /// Nothing is known to be wrong with the cluster, but the step cannot be judged.
    fn unknown(message: impl Into<String>) -> Self {
        Self { verdict: StepVerdict::Inconclusive, ..Self::failed(message, Vec::new()) }
    }
}

fn outline(missing: &[Missing]) -> String {
    const SHOWN: usize = 3;
    let shown = missing.iter().take(SHOWN).map(Missing::to_string).collect::<Vec<_>>().join("; ");
    match missing.len().saturating_sub(SHOWN) {
        0 => shown,
        rest => format!("{shown}; and {rest} more"),
    }
}
