//! The arguments of the commands that start or drive clusters.

use std::path::PathBuf;

use clap::Args;

use super::{Access, Judging, Settings};
use crate::{
    model::{Image, Shard, Version},
    plan::{Options, RuleFiles},
    provider::{self, SandboxOptions},
    sandbox::Chosen,
};

#[derive(Args)]
pub struct Clusters {
    /// A profile's name or file
    #[arg(long, value_name = "NAME|FILE")]
    pub profile: String,
    /// The version to start from. A cluster that exists must be at it
    #[arg(long, value_name = "VERSION")]
    pub from: Option<Version>,
    /// The version to upgrade to
    #[arg(long, value_name = "VERSION")]
    pub to: Option<Version>,
    /// The release image to upgrade to
    #[arg(long, value_name = "PULLSPEC")]
    pub to_image: Option<Image>,
    #[command(flatten)]
    pub settings: Settings,
    /// Reproduce a known failure in the sandbox; `list faults` shows them. With @0.4, 40% of seeds have it
    #[arg(long, value_name = "NAME[:VARIANT][@P]")]
    pub fault: Option<Chosen>,
    /// Vary the sandbox's timing [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

impl Clusters {
    /// A fault brings the suite and variables that it needs, unless others are given.
    pub fn options(&self, suites: &[String], rules: RuleFiles, existing: bool) -> Options {
        let known = self.fault.map(|chosen| chosen.known);
        let needed = known
            .iter()
            .flat_map(|known| known.vars)
            .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
        let versions = [("from", &self.from), ("to", &self.to)];
        let versions = versions
            .into_iter()
            .filter_map(|(key, version)| Some((key.to_owned(), version.as_ref()?.to_string())));
        let suite = known.and_then(|known| known.suite).filter(|_| suites.is_empty());
        Options {
            profile: self.profile.clone(),
            suites: suites.iter().cloned().chain(suite.map(str::to_owned)).collect(),
            rules,
            to_image: self.to_image.clone(),
            settings: needed.chain(self.settings.pairs.iter().cloned()).chain(versions).collect(),
            defaults: provider::defaults,
            existing,
            custom: Some(Vec::new()),
        }
    }

    pub fn sandbox(&self) -> SandboxOptions {
        SandboxOptions {
            seed: self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
            fault: self.fault,
        }
    }
}

#[derive(Args)]
pub struct E2e {
    #[command(flatten)]
    pub clusters: Clusters,
    /// Run this suite in place of the profile's
    #[arg(long, value_name = "NAME|FILE")]
    pub suite: Vec<String>,
    #[command(flatten)]
    pub judging: Judging,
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
    pub access: Access,
    /// Do not ask before the first write
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    pub clusters: Clusters,
    /// Where to write the hub's kubeconfig. It appears once the clusters are ready
    #[arg(long, value_name = "FILE")]
    pub kubeconfig_out: PathBuf,
}
