//! Suite, rule and profile files become one validated plan. This is also the linter.

mod catalog;
mod context;
mod decode;
mod document;
mod draft;
mod fields;
mod forms;
mod frame;
pub mod manifests;
mod matrix;
mod node;
mod options;
mod order;
#[expect(clippy::module_inception, reason = "the plan is what the rest of this layer makes")]
mod plan;
mod probing;
mod problem;
mod profile;
mod recover;
mod ruleset;
mod schema;
mod stand_ins;
mod step;
mod step_kind;
mod step_spec;
mod suite;
mod targets;
mod variables;
mod vars;

pub use catalog::{FileKind, STRICT};
pub use context::Context;
pub use decode::Manifest;
pub use draft::Draft;
pub use forms::{Either, Words};
pub use frame::{Flow, Guard};
pub use matrix::cells;
pub use options::Options;
pub use plan::Plan;
pub use probing::Probing;
pub use problem::{Checked, Problem, Problems, SpecError, refuse};
pub use profile::{ProviderName, Scripts, runs};
pub use ruleset::{RuleFiles, RuleSet, preflight::unknown_check};
pub use schema::schema;
pub use step::PlanStep;
pub use step_kind::{NewStep, StepEntry, StepKind, UPGRADE_TIMEOUT, WAIT_TIMEOUT};
pub use targets::built_in_targets;
