//! What the command line, or a Rust test, asks to be planned.

use super::{ProviderName, RuleFiles, StepEntry};
use crate::{journal::Vars, model::Image};

/// What the command line asks for.
#[derive(Clone, Debug)]
pub struct Options {
    pub profile: String,
    /// These replace the profile's suites.
    pub suites: Vec<String>,
    pub rules: RuleFiles,
    pub to_image: Option<Image>,
    /// `--set`, `--from` and `--to`, the last word last.
    pub settings: Vec<(String, String)>,
    /// The variables that a provider reads, with their defaults.
    pub defaults: fn(ProviderName) -> Vars,
    /// The steps that a suite may use.
    pub steps: &'static [StepEntry],
    /// Whether the clusters exist already, whatever the profile's provider.
    pub existing: bool,
    /// The names of the steps that a Rust test supplies. `None`, for the linter, allows any.
    pub custom: Option<Vec<String>>,
}
