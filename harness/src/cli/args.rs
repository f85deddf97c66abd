//! The command line. Its names are a public contract.
//!
//! clap takes doc comments in these files for help text, so its structs have none of their own.

mod compare;
mod e2e;
mod shared;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use self::compare::CompareArgs;
pub use self::e2e::{E2eArgs, UpArgs};
use self::shared::{AccessArgs, HostedArgs, JudgingArgs, ValueError, VariableArgs, setting};
use super::help;
use crate::{
    job::{CheckSpec, LintSpec, LookAt, Question, ResumeSpec, WatchSpec},
    journal::{HostedChoice, Task},
    model::{HumanDuration, Time, Version, parse_time},
    plan::FileKind,
    rules::Target,
};

/// End-to-end upgrade tests for OpenShift, HyperShift and Kubernetes.
#[derive(Parser)]
#[command(name = "uplevel", version, after_help = help::UPLEVEL)]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
    /// Print results, and no progress
    #[arg(short, long, global = true, display_order = 900)]
    pub quiet: bool,
    /// Also print each change of state, and all that a step waits for
    #[arg(short, long, global = true, display_order = 900, conflicts_with = "quiet")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Run a profile's suites, in a sandbox, on kind or on a cluster that exists
    #[command(after_help = help::E2E)]
    E2e(Box<E2eArgs>),
    /// Run a profile's clusters in the foreground until interrupted
    #[command(after_help = help::UP)]
    Up(UpArgs),
    /// Judge an upgrade that something else drives. It only reads
    #[command(after_help = help::WATCH)]
    Watch(WatchArgs),
    /// Carry on an interrupted run on a cluster that exists
    #[command(after_help = help::RESUME)]
    Resume(ResumeArgs),
    /// Judge a capture, an event stream, an earlier run or a live cluster's present state
    #[command(after_help = help::CHECK)]
    Check(CheckArgs),
    /// Say whether a cluster or a capture is ready for a version, and what will break. It only reads
    #[command(after_help = help::PREFLIGHT)]
    Preflight(PreflightArgs),
    /// Rebuild the reports of one run, or merge those of several
    #[command(after_help = help::REPORT)]
    Report(ReportArgs),
    /// Say whether some runs are worse than others: in findings, time, disruption or last state
    #[command(after_help = help::COMPARE)]
    Compare(CompareArgs),
    /// Show the suites, profiles, rules and faults that there are
    List {
        /// Only these
        what: Option<ListArg>,
    },
    /// Find the mistakes in suites, profiles and rules, with no cluster
    #[command(after_help = help::LINT)]
    Lint(LintArgs),
    /// Write suites/NAME.yaml, a suite that passes, to start from
    New {
        /// The suite's name
        name: String,
        /// Test the upgrade of the Helm chart in this folder, and write a workflow that does so too
        #[arg(long, value_name = "CHART")]
        helm: Option<PathBuf>,
    },
    /// Print the JSON Schema of one kind of file, or of them all
    Schema {
        /// The kind of file
        of: Option<SchemaOf>,
    },
    /// Say what each provider still needs on this machine
    #[command(after_help = help::DOCTOR)]
    Doctor(DoctorArgs),
    /// Print a shell's completions
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct ReportArgs {
    /// Runs, shards, or folders that hold them
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// The folder to write to [default: a single DIR itself, or else as for `e2e`]
    #[arg(long, value_name = "DIR")]
    pub artifacts: Option<PathBuf>,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// Only this one; it then exits 3 if anything is lacking
    pub provider: Option<ProviderArg>,
    /// Try this cluster. It only reads
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    pub context: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ProviderArg {
    Sandbox,
    Kind,
    Kubeconfig,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaOf {
    Suite,
    Profile,
    Rules,
    Links,
    Targets,
}

impl From<SchemaOf> for FileKind {
    fn from(kind: SchemaOf) -> Self {
        match kind {
            SchemaOf::Suite => Self::Suite,
            SchemaOf::Profile => Self::Profile,
            SchemaOf::Rules => Self::Rules,
            SchemaOf::Links => Self::Links,
            SchemaOf::Targets => Self::Targets,
        }
    }
}

#[derive(Args)]
pub struct LintArgs {
    /// Files, folders and names [default: suites/, profiles/, rules/, links/ and targets/]
    #[arg(value_name = "PATH|NAME")]
    pub paths: Vec<PathBuf>,
    /// The profile to check them under [default: one that names them, or else the best fit]
    #[arg(long, value_name = "NAME|FILE")]
    pub profile: Option<String>,
    #[command(flatten)]
    pub settings: VariableArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ListArg {
    Suites,
    Profiles,
    Rules,
    Links,
    Targets,
    Faults,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Until {
    /// An install or upgrade has been seen, and every cluster, pool and operator is at rest
    Settled,
}

#[derive(Args)]
pub struct WatchArgs {
    /// The cluster to watch, with its hosted clusters. $KUBECONFIG is never used
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: PathBuf,
    #[command(flatten)]
    pub access: AccessArgs,
    #[command(flatten)]
    pub hosted: HostedArgs,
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
    pub settings: VariableArgs,
    #[command(flatten)]
    pub judging: JudgingArgs,
}

#[derive(Args)]
#[command(mut_args(|arg| arg.requires(clap::builder::Resettable::Reset)))]
pub struct ResumeArgs {
    /// The run's folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Another kubeconfig for the same cluster [default: the run's own]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub access: AccessArgs,
    #[command(flatten)]
    pub settings: VariableArgs,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Files, folders and .tar.gz archives
    #[arg(value_name = "PATH", required_unless_present_any = ["log", "kubeconfig"])]
    pub paths: Vec<PathBuf>,
    /// Judge this cluster as it is now. It only reads
    #[arg(long, value_name = "FILE", conflicts_with_all = ["paths", "at", "log"])]
    pub kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub access: AccessArgs,
    #[command(flatten)]
    pub hosted: HostedArgs,
    /// When the capture was taken, in RFC 3339 [default: the latest time in it]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub at: Option<Time>,
    /// A log for the rules about `Log/NAME`
    #[arg(long, value_name = "NAME=FILE", value_parser = setting)]
    pub log: Vec<(String, String)>,
    #[command(flatten)]
    pub settings: VariableArgs,
    #[command(flatten)]
    pub judging: JudgingArgs,
}

#[derive(Args)]
pub struct PreflightArgs {
    /// The version to upgrade to, of OpenShift or of Kubernetes
    #[arg(long, value_name = "VERSION")]
    pub to: Version,
    /// A capture: files, folders and archives
    #[arg(value_name = "PATH", required_unless_present = "kubeconfig")]
    pub paths: Vec<PathBuf>,
    /// Look at this cluster as it is now. $KUBECONFIG is never used
    #[arg(long, value_name = "FILE", conflicts_with = "paths")]
    pub kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub access: AccessArgs,
    /// The HostedCluster or NodePool to upgrade, as Kind/namespace/name [default: the cluster itself]
    #[arg(long = "for", value_name = "OBJECT")]
    pub subject: Option<Target>,
    /// Go past this check, whose findings are then waived
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    pub allow: Vec<String>,
    #[command(flatten)]
    pub settings: VariableArgs,
    #[command(flatten)]
    pub judging: JudgingArgs,
}

fn time(text: &str) -> Result<Time, ValueError> {
    parse_time(text).ok_or(ValueError::Time)
}

impl LintArgs {
    pub fn spec(self) -> LintSpec {
        LintSpec { paths: self.paths, profile: self.profile, settings: self.settings.pairs }
    }
}

impl WatchArgs {
    pub fn spec(self) -> WatchSpec {
        let settled_for = self.until.map(|Until::Settled| self.settled_for);
        WatchSpec {
            task: Task::Watch { limit: self.limit, settled_for },
            cluster: self.access.spec(self.kubeconfig),
            hosted: self.hosted.choice(),
            judging: self.judging.spec(self.settings),
        }
    }
}

impl ResumeArgs {
    pub fn spec(self) -> ResumeSpec {
        ResumeSpec {
            folder: self.folder,
            kubeconfig: self.kubeconfig,
            context: self.access.context,
            guest_kubeconfigs: self.access.guest_kubeconfig,
            settings: self.settings.pairs,
        }
    }
}

impl CheckArgs {
    pub fn target(self) -> LookAt {
        let logs = self.log.into_iter().map(|(name, file)| (name, file.into())).collect();
        let judging = self.judging.spec(self.settings);
        look_at(
            CheckSpec { paths: self.paths, at: self.at, logs, judging },
            self.kubeconfig,
            self.access,
            self.hosted.choice(),
        )
    }
}

impl PreflightArgs {
    pub fn spec(self) -> (Question, LookAt) {
        let allow = self.allow.iter().map(|name| name.as_str().into()).collect();
        let judging = self.judging.spec(self.settings);
        let files = CheckSpec { paths: self.paths, at: None, logs: Vec::new(), judging };
        (
            Question { to: self.to, subject: self.subject, allow },
            look_at(files, self.kubeconfig, self.access, HostedChoice::All),
        )
    }
}

/// The cluster if there is a kubeconfig, and otherwise the files.
fn look_at(
    files: CheckSpec,
    kubeconfig: Option<PathBuf>,
    access: AccessArgs,
    hosted: HostedChoice,
) -> LookAt {
    match kubeconfig.map(|kubeconfig| access.spec(kubeconfig)) {
        Some(cluster) => LookAt::Cluster(WatchSpec {
            task: Task::Check,
            cluster,
            hosted,
            judging: files.judging,
        }),
        None => LookAt::Files(files),
    }
}
