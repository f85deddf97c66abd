//! batch.json, by which a merge knows what is missing.

use serde::{Deserialize, Serialize};

use crate::model::Shard;

/// What one invocation set out to run. It is written first, so that it outlasts a killed job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// The same in every shard of one command.
    pub id: String,
    pub shard: Shard,
    /// The runs of all the shards. Each has the folder of that name, beside this file.
    pub runs: Vec<String>,
}

impl Batch {
    /// The name of the file that holds it.
    pub const FILE: &str = "batch.json";

    /// The names of one shard's runs, each with its place in the whole batch.
    pub fn runs_of(&self, shard: Shard) -> impl Iterator<Item = (usize, &str)> {
        let all = self.runs.iter().map(String::as_str).enumerate();
        all.filter(move |(index, _)| shard.holds(*index))
    }
}
