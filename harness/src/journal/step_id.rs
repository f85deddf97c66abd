//! How entries refer to a step.

use serde::{Deserialize, Serialize};

/// A step's position among all the steps of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepId(pub usize);
