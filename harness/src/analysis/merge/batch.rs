//! batch.json, by which a merge knows what is missing.

use serde::{Deserialize, Serialize};

use crate::model::{Shard, Time};

/// What one invocation set out to run. It is written first, so that it outlasts a killed job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// What tells the batch from every other, even from one of the same command.
    pub id: String,
    /// When this shard began. Version 0.1.0 did not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Time>,
    /// What the shards of one command share, for those that were given no name. Their ids hold the
    /// date, which may change between two of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    pub shard: Shard,
    /// The runs of all the shards. Each has the folder of that name, beside this file.
    pub runs: Vec<String>,
}

impl Batch {
    /// The name of the file that holds it.
    pub const FILE: &str = "batch.json";

    /// The names of one shard's runs, each with its place in the whole batch.
    pub fn runs_of(&self, shard: Shard) -> impl Iterator<Item = (usize, &str)> {
        shard.places(self.runs.len()).map(|place| (place, &*self.runs[place]))
    }
}
