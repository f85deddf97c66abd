//! The files beside a run's journal, to which its reports link.

use std::{collections::BTreeMap, path::PathBuf};

use crate::{journal::StepId, model::ObjectRef};

/// A file or a folder of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    /// Its path within the run's folder, which holds only letters, digits and `-._/`.
    pub name: String,
    /// The URL that leads to it from the reports' folder.
    pub href: String,
    /// The path that leads to it from the working directory.
    pub path: PathBuf,
}

impl Attachment {
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

/// Those of a run's files that exist and are not empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attachments {
    /// The folder `evidence`.
    pub evidence_folder: Option<Attachment>,
    /// What that folder has on each object of a chain.
    pub evidence: BTreeMap<ObjectRef, Vec<Attachment>>,
    /// What each step's command printed.
    pub output: BTreeMap<StepId, Vec<Attachment>>,
    /// What the commands that start and stop the clusters printed.
    pub logs: Vec<Attachment>,
    pub journal: Option<Attachment>,
}
