//! What each job is asked to do, as plain values.

use std::path::PathBuf;

use crate::{
    journal::{HostedChoice, PreflightCheck, Task},
    model::{Image, Shard, Time, Version},
    plan::{Options, RuleFiles},
    provider::{self, SandboxOptions},
    rules::Target,
    sandbox::Chosen,
    steps::STEPS,
};

/// A run of a profile's suites.
pub struct JobSpec {
    pub clusters: ClusterSpec,
    /// The suites to run in place of the profile's.
    pub suites: Vec<String>,
    pub rules: RuleFiles,
    /// The cluster to use in place of the profile's own.
    pub existing: Option<ClusterAccess>,
    /// The folder for the journal and the reports, if one was chosen.
    pub artifacts: Option<PathBuf>,
    pub consent: Consent,
    /// Whether the clusters stay up after the verdict, until an interrupt.
    pub keep: bool,
}

impl JobSpec {
    /// What to load the plan from.
    pub(super) fn options(&self) -> Options {
        self.clusters.options(&self.suites, self.rules.clone(), self.existing.is_some())
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.consent == Consent::DryRun
    }
}

/// What to do before the first write to a cluster that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Ask,
    Given,
    /// Show the plan, and stop.
    DryRun,
}

/// A profile's clusters, and the versions that they go between.
pub struct ClusterSpec {
    pub profile: String,
    pub from: Option<Version>,
    /// The versions to go through in turn. With none, the profile says.
    pub to: Vec<Version>,
    pub to_image: Option<Image>,
    /// Variables and their values. A later one overrides an earlier one.
    pub settings: Vec<(String, String)>,
    pub fault: Option<Chosen>,
    pub seed: Option<u64>,
}

impl ClusterSpec {
    /// What to load a plan from. A fault brings the suite and variables that it needs, unless
    /// others are given.
    pub(super) fn options(&self, suites: &[String], rules: RuleFiles, existing: bool) -> Options {
        let from = self.from.as_ref().map(Version::to_string).unwrap_or_default();
        let to = self.to.iter().map(Version::to_string).collect::<Vec<_>>().join(",");
        let versions = [("from".to_owned(), from), ("to".to_owned(), to)];
        let versions = versions.into_iter().filter(|(_, value)| !value.is_empty());
        let suite = self.fault.and_then(|fault| fault.known.suite).filter(|_| suites.is_empty());
        Options {
            profile: self.profile.clone(),
            suites: suites.iter().cloned().chain(suite.map(str::to_owned)).collect(),
            rules,
            to_image: self.to_image.clone(),
            settings: fault_settings(self.fault)
                .chain(self.settings.clone())
                .chain(versions)
                .collect(),
            defaults: provider::defaults,
            steps: STEPS,
            existing,
            custom: Some(Vec::new()),
        }
    }

    /// The sandbox's fault and seed. With no seed given, each call draws another.
    pub(super) fn sandbox(&self) -> SandboxOptions {
        SandboxOptions { seed: self.seed.unwrap_or_else(random_seed), fault: self.fault }
    }
}

/// Draws a seed that is short enough to type.
pub(super) fn random_seed() -> u64 {
    fastrand::u64(..1_000_000)
}

/// The variables that a fault needs in order to show.
pub(super) fn fault_settings(fault: Option<Chosen>) -> impl Iterator<Item = (String, String)> {
    let vars = fault.into_iter().flat_map(|fault| fault.known.vars);
    vars.map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
}

/// How often a run is made, and how the runs are shared out.
pub struct BatchSpec {
    /// How many times each run is made.
    pub repeat: u16,
    /// This machine's share of the runs.
    pub shard: Option<Shard>,
    /// How many runs are made at once.
    pub jobs: u16,
    /// What the shards of this batch are told, and those of no other.
    pub name: Option<String>,
}

/// The way into a cluster that exists, and into its hosted clusters.
#[derive(Clone)]
pub struct ClusterAccess {
    pub kubeconfig: PathBuf,
    pub context: Option<String>,
    /// Kubeconfigs to use in place of the hosted clusters' Secrets, by HostedCluster name.
    pub guest_kubeconfigs: Vec<(String, PathBuf)>,
}

/// The rules of a job that has no suite, and where its reports go.
pub struct JudgingSpec {
    pub rules: RuleFiles,
    pub settings: Vec<(String, String)>,
    pub artifacts: Option<PathBuf>,
}

/// A live cluster to judge, once or over time.
pub struct WatchSpec {
    pub task: Task,
    pub cluster: ClusterAccess,
    pub hosted: HostedChoice,
    pub judging: JudgingSpec,
}

/// Captures, an event stream or an earlier run to judge.
pub struct CheckSpec {
    pub paths: Vec<PathBuf>,
    /// When the capture was taken.
    pub at: Option<Time>,
    /// The file for each `Log/NAME`, by name.
    pub logs: Vec<(String, PathBuf)>,
    pub judging: JudgingSpec,
}

/// The question that `preflight` answers.
pub struct Question {
    pub to: Version,
    /// The HostedCluster or NodePool to be upgraded, in place of the cluster itself.
    pub subject: Option<Target>,
    /// The checks to go past.
    pub allow: Vec<PreflightCheck>,
}

/// What `check` or `preflight` is to look at.
pub enum LookAt {
    Files(CheckSpec),
    Cluster(WatchSpec),
}

/// A run to carry on, and what to use in place of the values that it recorded.
pub struct ResumeSpec {
    pub folder: PathBuf,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub guest_kubeconfigs: Vec<(String, PathBuf)>,
    /// The credentials that the journal left out.
    pub settings: Vec<(String, String)>,
}

/// Files to find mistakes in.
pub struct LintSpec {
    /// Files, folders and names. With none, the usual folders are read.
    pub paths: Vec<PathBuf>,
    pub profile: Option<String>,
    pub settings: Vec<(String, String)>,
}
