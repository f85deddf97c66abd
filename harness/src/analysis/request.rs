//! A write that a step made, as result.json has it.

use serde::{Deserialize, Serialize};

use crate::{
    journal::{Action, Header, Request},
    model::{ObjectRef, Release, Time},
};

/// A write that the API server accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentRequest {
    pub at: Time,
    /// The name of the step that made it.
    pub step: String,
    pub action: Action,
    #[serde(flatten)]
    pub object: ObjectRef,
    pub release: Option<Release>,
    /// A merge patch or a JSON patch, with its secrets redacted. It is null for other writes.
    pub patch: serde_json::Value,
    /// Whether it takes back the step's request for a release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawal: bool,
}

impl SentRequest {
    pub fn new(request: &Request, at: Time, step: String) -> Self {
        let Request { action, object, release, patch, withdrawal, .. } = request.clone();
        Self { at, step, action, object, release, patch, withdrawal }
    }

    /// Takes the step's name from the journal's header.
    pub(super) fn of(request: &Request, at: Time, header: &Header) -> Self {
        let step = header.steps.get(request.step.0).map(|step| step.name.clone());
        Self::new(request, at, step.unwrap_or_default())
    }
}
