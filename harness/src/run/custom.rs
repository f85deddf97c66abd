//! The library's side of a step that a Rust test supplies.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use tempfile::NamedTempFile;

use crate::{journal::Vars, model::Role};

/// What a step written in Rust is given.
#[derive(Debug)]
pub struct StepContext {
    kubeconfigs: BTreeMap<Role, NamedTempFile>,
    vars: Vars,
}

impl StepContext {
    pub(crate) fn new(kubeconfigs: BTreeMap<Role, NamedTempFile>, vars: Vars) -> Self {
        Self { kubeconfigs, vars }
    }

    /// The kubeconfig of the hub, or of the only cluster. The file goes when the step ends.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfigs[&Role::Hub].path()
    }

    /// The hosted cluster's, if the run has one.
    pub fn hosted_kubeconfig(&self) -> Option<&Path> {
        self.kubeconfigs.get(&Role::Hosted).map(NamedTempFile::path)
    }

    /// A variable or a saved value, as text.
    pub fn var(&self, name: &str) -> Option<String> {
        self.vars.get(name).map(|value| value.as_str().map_or(value.to_string(), str::to_owned))
    }
}

/// A step written in Rust.
pub type CustomStep = Arc<dyn Fn(&StepContext) -> anyhow::Result<()> + Send + Sync>;
