//! The command line. Its names are a public contract.

mod e2e;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use self::e2e::{E2e, Up};
use super::help;
use crate::{
    model::{HumanDuration, Time, parse_time},
    plan::{FileKind, RuleFiles},
};

/// End-to-end upgrade tests for OpenShift, HyperShift and Kubernetes.
#[derive(Parser)]
#[command(name = "uplevel", version, after_help = help::UPLEVEL)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print results, and no progress
    #[arg(short, long, global = true, display_order = 900)]
    pub quiet: bool,
    /// Also print each change of state, and all that a step waits for
    #[arg(short, long, global = true, display_order = 900, conflicts_with = "quiet")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a profile's suites, in a sandbox, on kind or on a cluster that exists
    #[command(after_help = help::E2E)]
    E2e(Box<E2e>),
    /// Run a profile's clusters in the foreground until interrupted
    #[command(after_help = help::UP)]
    Up(Up),
    /// Judge an upgrade that something else drives. It only reads
    #[command(after_help = help::WATCH)]
    Watch(Watch),
    /// Carry on an interrupted run on a cluster that exists
    #[command(after_help = help::RESUME)]
    Resume(Resume),
    /// Judge a capture, an event stream, an earlier run or a live cluster's present state
    #[command(after_help = help::CHECK)]
    Check(Check),
    /// Rebuild the reports of one run, or merge those of several
    #[command(after_help = help::REPORT)]
    Report(Report),
    /// Show the suites, profiles, rules and faults that there are
    List {
        /// Only these
        what: Option<Listing>,
    },
    /// Find the mistakes in suites, profiles and rules, with no cluster
    #[command(after_help = help::LINT)]
    Lint(Lint),
    /// Write suites/NAME.yaml, a suite that passes, to start from
    New {
        /// The suite's name
        name: String,
    },
    /// Print the JSON Schema of one kind of file, or of all three
    Schema {
        /// The kind of file
        of: Option<SchemaOf>,
    },
    /// Say what each provider still needs on this machine
    #[command(after_help = help::DOCTOR)]
    Doctor(Doctor),
    /// Print a shell's completions
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Report {
    /// Runs, shards, or folders that hold them
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// The folder to write to [default: a single DIR itself, or else as for `e2e`]
    #[arg(long, value_name = "DIR")]
    pub artifacts: Option<PathBuf>,
}

#[derive(Args)]
pub struct Doctor {
    /// Only this one; it then exits 3 if anything is lacking
    pub provider: Option<Place>,
    /// Try this cluster. It only reads
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    pub context: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Place {
    Sandbox,
    Kind,
    Kubeconfig,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaOf {
    Suite,
    Profile,
    Rules,
}

impl From<SchemaOf> for FileKind {
    fn from(kind: SchemaOf) -> Self {
        match kind {
            SchemaOf::Suite => Self::Suite,
            SchemaOf::Profile => Self::Profile,
            SchemaOf::Rules => Self::Rules,
        }
    }
}

#[derive(Args)]
pub struct Lint {
    /// Files, folders and names [default: suites/, profiles/ and rules/]
    #[arg(value_name = "PATH|NAME")]
    pub paths: Vec<PathBuf>,
    /// The profile to check them under [default: one that names them, or else the best fit]
    #[arg(long, value_name = "NAME|FILE")]
    pub profile: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Listing {
    Suites,
    Profiles,
    Rules,
    Faults,
}

fn setting(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or_else(|| "write it as KEY=VALUE".to_owned())
}

#[derive(Args)]
pub struct Settings {
    /// Set a variable
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    pub pairs: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Judging {
    /// Add these rules to the built-in ones
    #[arg(long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Use these rules in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    pub only_rules: Vec<PathBuf>,
    /// The folder to write to [default: $ARTIFACT_DIR, $ARTIFACTS, or a new one under artifacts/]
    #[arg(long, value_name = "DIR")]
    pub artifacts: Option<PathBuf>,
}

impl Judging {
    pub fn files(&self) -> RuleFiles {
        RuleFiles { added: self.rules.clone(), only: self.only_rules.clone() }
    }
}

#[derive(Args)]
pub struct Access {
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    pub context: Option<String>,
    /// Reach a hosted cluster with this kubeconfig, in place of its Secret
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, requires = "kubeconfig")]
    pub guest_kubeconfig: Vec<(String, PathBuf)>,
}

fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    let (name, file) =
        text.split_once('=').ok_or("write it as NAME=FILE, with the HostedCluster's name")?;
    Ok((name.to_owned(), file.into()))
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Until {
    /// An install or upgrade has been seen, and every cluster, pool and operator is at rest
    Settled,
}

#[derive(Args)]
pub struct Watch {
    /// The cluster to watch, with its hosted clusters. $KUBECONFIG is never used
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: PathBuf,
    #[command(flatten)]
    pub access: Access,
    /// End after this long [default: on Ctrl-C]
    #[arg(long = "for", value_name = "DURATION")]
    pub limit: Option<HumanDuration>,
    /// End at this point; --for is then a time limit
    #[arg(long, value_name = "STATE")]
    pub until: Option<Until>,
    /// How long it must stay settled, in case another stage follows
    #[arg(long, value_name = "DURATION", default_value = "10s", requires = "until")]
    pub settled_for: HumanDuration,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
#[command(mut_args(|arg| arg.requires(clap::builder::Resettable::Reset)))]
pub struct Resume {
    /// The run's folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Another kubeconfig for the same cluster [default: the run's own]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub access: Access,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct Check {
    /// Files, folders and .tar.gz archives
    #[arg(value_name = "PATH", required_unless_present_any = ["log", "kubeconfig"])]
    pub paths: Vec<PathBuf>,
    /// Judge this cluster as it is now. It only reads
    #[arg(long, value_name = "FILE", conflicts_with_all = ["paths", "at", "log"])]
    pub kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub access: Access,
    /// When the capture was taken, in RFC 3339 [default: the latest time in it]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub at: Option<Time>,
    /// A log for the rules about `Log/NAME`
    #[arg(long, value_name = "NAME=FILE", value_parser = setting)]
    pub log: Vec<(String, String)>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub judging: Judging,
}

fn time(text: &str) -> Result<Time, String> {
    parse_time(text).ok_or_else(|| "write it like 2025-07-01T08:40:00Z".to_owned())
}
