//! One item of result.json's `timing`.

use serde::{Deserialize, Serialize};

use crate::{
    journal::Part,
    model::{ClusterName, Time},
};

/// The time for which one object was being worked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub cluster: ClusterName,
    /// As in a finding's blame.
    pub object: String,
    pub seconds: f64,
    /// Whether the upgrade was waiting on it.
    pub critical: bool,
    /// Whether the record ends before the work does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The object whose time includes this one's, such as a node's pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Whole>,
    /// In order. Their lengths add up to `seconds`.
    pub periods: Vec<WorkPeriod>,
}

/// An object whose work is made up of other objects' work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Whole {
    pub cluster: ClusterName,
    pub object: String,
}

/// One stretch of the work on an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkPeriod {
    pub from: Time,
    pub to: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
}

impl WorkPeriod {
    pub fn seconds(&self) -> f64 {
        (self.to - self.from).num_milliseconds() as f64 / 1000.0
    }
}

impl Timing {
    /// The seconds of each part, in the order in which they first began.
    pub fn parts(&self) -> indexmap::IndexMap<Part, f64> {
        let mut parts = indexmap::IndexMap::new();
        for period in &self.periods {
            period
                .part
                .into_iter()
                .for_each(|part| *parts.entry(part).or_default() += period.seconds());
        }
        parts
    }

    /// How the timings within this one refer to it.
    pub fn as_whole(&self) -> Whole {
        Whole { cluster: self.cluster.clone(), object: self.object.clone() }
    }
}
