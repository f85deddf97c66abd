//! The arguments of `compare`.

use std::path::PathBuf;

use clap::Args;

use crate::{
    analysis::compare::{Margins, Mask},
    job::compare::CompareSpec,
    model::HumanDuration,
};

#[derive(Args)]
pub struct CompareArgs {
    /// The run, the batch or the folder of runs to compare with
    base: PathBuf,
    /// The same, for the runs that may be worse
    new: PathBuf,
    /// Also compare the objects that the runs left, as of an upgrade against a fresh install
    #[arg(long)]
    state: bool,
    /// Leave out these objects or this field, as Kind/namespace/name:field. It can be repeated
    #[arg(long, value_name = "MASK", requires = "state")]
    ignore: Vec<Mask>,
    /// A length is worse only by more than this percentage [default: 25, or 10 with a test]
    #[arg(long, value_name = "N")]
    margin_percent: Option<u32>,
    /// A time is worse only by more than this [default: 1m, or 30s with a test]
    #[arg(long, value_name = "DURATION")]
    margin_time: Option<HumanDuration>,
    /// A disruption is worse only by more than this [default: 5s, or 2s with a test]
    #[arg(long, value_name = "DURATION")]
    margin_disruption: Option<HumanDuration>,
    /// The folder to write to [default: as for `e2e`]
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
}

impl CompareArgs {
    pub fn spec(self) -> CompareSpec {
        CompareSpec {
            base: self.base,
            new: self.new,
            margins: Margins {
                percent: self.margin_percent,
                time: self.margin_time,
                disruption: self.margin_disruption,
            },
            state: self.state.then_some(self.ignore),
            artifacts: self.artifacts,
        }
    }
}
