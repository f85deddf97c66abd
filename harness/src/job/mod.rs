//! What the commands do: one run, a batch, resuming, watching, checking and the library.
//!
//! Each job takes a plain spec, shows its progress on a `Console`, and ends with a verdict or a
//! [`JobError`]. This is the one layer that builds providers.

pub mod all_faults;
mod batch;
pub mod check;
mod checked_run;
pub mod compare;
mod confirm;
pub mod doctor;
pub mod e2e;
mod error;
mod existing;
mod folder;
mod gather;
mod interrupts;
mod inventory;
pub mod library;
pub mod lint;
mod one_run;
mod output;
mod partial_kinds;
pub mod plan_view;
pub mod preflight;
mod prepare;
mod preview;
mod question;
mod replay;
pub mod reports;
mod reproduce;
pub mod resume;
mod runner;
mod saved_run;
mod shards;
mod spec;
mod turn;
mod unwatched;
pub mod up;
pub mod watch;
mod watcher;

pub use error::{JobError, JobResult};
pub use spec::{
    BatchSpec, CheckSpec, ClusterAccess, ClusterSpec, Consent, JobSpec, JudgingSpec, LintSpec,
    LookAt, Question, ResumeSpec, WatchSpec,
};
