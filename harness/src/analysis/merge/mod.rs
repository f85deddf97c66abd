//! Many runs as one result: repeats, a matrix, shards, or runs that were made apart.

mod batch;
mod group;
mod merged;
mod rate;
mod run;

pub use batch::Batch;
pub use group::grouped;
pub use merged::{Merged, VersionPair, worst_rule_results};
pub use rate::{Rate, wilson};
pub use run::{Gathered, RunResult};
