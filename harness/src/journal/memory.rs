//! What a journal holds only so that its run can be resumed.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{HostedChoice, Object, StepId};
use crate::model::{HumanDuration, Image, ObjectRef, Release};

/// Variables by name.
pub type Vars = BTreeMap<String, serde_json::Value>;

/// How a run on a cluster that exists was started.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Invocation {
    /// Names the run in the cluster's Lease.
    pub run: String,
    /// The working folder, from which the other paths start.
    pub folder: PathBuf,
    pub kubeconfig: PathBuf,
    pub context: String,
    pub guest_kubeconfigs: Vec<(String, PathBuf)>,
    #[serde(default, skip_serializing_if = "HostedChoice::is_all")]
    pub hosted: HostedChoice,
    pub task: Task,
}

/// The command that a run carries out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Task {
    /// Runs suites.
    E2e(Box<Recipe>),
    /// Only observes and judges.
    Watch {
        /// `--for`.
        limit: Option<HumanDuration>,
        /// With `--until settled`, for how long.
        settled_for: Option<HumanDuration>,
    },
    /// One look at the present state.
    Check,
}

/// What makes an `e2e` run's plan again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub profile: String,
    pub suites: Vec<String>,
    pub rules: Vec<PathBuf>,
    pub only_rules: Vec<PathBuf>,
    pub to_image: Option<Image>,
    /// The values that were set on the command line. One that looks like a credential is `None`.
    pub settings: Vec<(String, Option<String>)>,
    /// The SHA-256 of each file.
    pub sources: BTreeMap<String, String>,
}

/// A request that the API server accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Asked {
    pub release: Release,
    pub generation: i64,
    /// The object as it was just before, if this run made the request.
    pub earlier: Option<Arc<Object>>,
}

/// A write that is about to be sent, with what cannot be learnt once it has been.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub step: StepId,
    pub object: ObjectRef,
    /// `None` for an object that the write creates.
    pub earlier: Option<Arc<Object>>,
    pub release: Option<Release>,
}

/// What the steps so far have left for later ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub asked: Vec<(ObjectRef, Asked)>,
    pub retargeted: Vec<(ObjectRef, Arc<Object>)>,
    pub paused: Vec<ObjectRef>,
    pub unawaited: Vec<ObjectRef>,
    /// The objects that the run created, each with its UID.
    pub created: Vec<(ObjectRef, String)>,
    /// The step that started each process that is running.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub processes: BTreeMap<String, StepId>,
    pub saved: Vars,
    /// The saved values that look like credentials, by name alone.
    pub withheld: Vec<String>,
}
