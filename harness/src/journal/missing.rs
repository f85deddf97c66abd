//! What a step is still waiting for, or has found wrong.

use serde::{Deserialize, Serialize};

use crate::model::ObjectRef;

/// A part of "done" that is not there yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub object: ObjectRef,
    pub what: String,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.object, self.what)
    }
}
