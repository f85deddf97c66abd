//! The arguments of the commands that start or drive clusters.

use std::path::PathBuf;

use clap::{ArgAction, Args};

use super::shared::{AccessArgs, JudgingArgs, VariableArgs};
use crate::{
    job::{BatchSpec, ClusterSpec, Consent, JobSpec},
    model::{Image, Shard, Version},
    sandbox::Chosen,
};

#[derive(Args)]
pub struct ClusterArgs {
    /// A profile's name or file
    #[arg(long, value_name = "NAME|FILE")]
    pub profile: String,
    /// The version to start from. A cluster that exists must be at it
    #[arg(long, value_name = "VERSION")]
    pub from: Option<Version>,
    /// The version to upgrade to, or several with commas between them to go through in turn
    #[arg(long, value_name = "VERSION", value_delimiter = ',', action = ArgAction::Set)]
    pub to: Vec<Version>,
    /// The release image to upgrade to
    #[arg(long, value_name = "PULLSPEC")]
    pub to_image: Option<Image>,
    #[command(flatten)]
    pub settings: VariableArgs,
    /// Reproduce a known failure in the sandbox; `list faults` shows them. With @0.4, 40% of seeds have it
    #[arg(long, value_name = "NAME[:VARIANT][@P]")]
    pub fault: Option<Chosen>,
    /// Vary the sandbox's timing [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

impl ClusterArgs {
    pub fn spec(self) -> ClusterSpec {
        let Self { profile, from, to, to_image, settings, fault, seed } = self;
        ClusterSpec { profile, from, to, to_image, settings: settings.pairs, fault, seed }
    }
}

#[derive(Args)]
pub struct E2eArgs {
    #[command(flatten)]
    pub clusters: ClusterArgs,
    /// Run this suite in place of the profile's
    #[arg(long, value_name = "NAME|FILE")]
    pub suite: Vec<String>,
    #[command(flatten)]
    pub judging: JudgingArgs,
    /// Print the plan, with the values in force, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Run the suite under each fault that applies to it, and say which it caught
    #[arg(long, conflicts_with_all = ["fault", "kubeconfig", "keep", "repeat", "shard", "jobs"])]
    pub all_faults: bool,
    /// Make each run this many times, on seeds counted up from --seed, and give each finding's rate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub repeat: Option<u16>,
    /// Make only this machine's share of the runs, counted from 1; `report` merges the shards
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Any text that the shards of this batch share, and those of no other [default: the id of the
    /// GitHub Actions run or GitLab pipeline]
    #[arg(long, value_name = "NAME", requires = "shard")]
    pub batch: Option<String>,
    /// How many runs to make at once. A sandbox wants two cores
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: u16,
    /// Leave the clusters running after the verdict, until interrupted
    #[arg(long)]
    pub keep: bool,
    /// Upgrade this cluster in place of the profile's own. $KUBECONFIG is never used
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fault", "seed", "keep"])]
    pub kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub access: AccessArgs,
    /// Do not ask before the first write
    #[arg(long)]
    pub yes: bool,
}

impl E2eArgs {
    pub fn batch(&self) -> BatchSpec {
        let of_ci =
            || ["GITHUB_RUN_ID", "CI_PIPELINE_ID"].iter().find_map(|key| std::env::var(key).ok());
        let name = self.batch.clone().or_else(of_ci).filter(|name| !name.is_empty());
        BatchSpec { repeat: self.repeat.unwrap_or(1), shard: self.shard, jobs: self.jobs, name }
    }

    pub fn spec(mut self) -> JobSpec {
        self.clusters.settings.pairs.extend(self.judging.setting());
        let consent = if self.dry_run {
            Consent::DryRun
        } else if self.yes {
            Consent::Given
        } else {
            Consent::Ask
        };
        JobSpec {
            clusters: self.clusters.spec(),
            suites: self.suite,
            rules: self.judging.files(),
            existing: self.kubeconfig.map(|kubeconfig| self.access.spec(kubeconfig)),
            artifacts: self.judging.artifacts,
            consent,
            keep: self.keep,
        }
    }
}

#[derive(Args)]
pub struct UpArgs {
    #[command(flatten)]
    pub clusters: ClusterArgs,
    /// Where to write the hub's kubeconfig. It appears once the clusters are ready
    #[arg(long, value_name = "FILE")]
    pub kubeconfig_out: PathBuf,
}
