//! Arguments, printing and exit codes.

mod args;
mod doctor;
mod help;
mod lint;
mod list;
mod new;
#[cfg(test)]
mod reference;

use std::{ffi::OsString, io::Write, process::ExitCode};

use clap::{CommandFactory, Parser};
use console::style;

use self::args::{Cli, CliCommand};
use crate::{
    analysis::Verdict,
    job::{self, JobError, JobResult, LookAt},
    report::{Console, Verbosity, inert},
    steps::STEPS,
};

/// The exit code for bad usage or input. It promises that nothing was touched.
const BAD_INPUT: u8 = 2;

/// The exit code that stands for a verdict.
fn exit_code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Inconclusive => 3,
        Verdict::Interrupted => 130,
    }
}

/// Runs the `uplevel` program. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            error.print().ok();
            return if error.use_stderr() { BAD_INPUT.into() } else { ExitCode::SUCCESS };
        }
    };
    crate::model::tls::provider();
    if let Ok(filter) = std::env::var("UPLEVEL_LOG") {
        let filter = if filter.contains('=') { filter } else { format!("uplevel={filter}") };
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .try_init()
            .ok();
    }
    crate::model::open_files::raise_limit();
    // A panic is a bug in uplevel, and says nothing about a cluster.
    let worker =
        std::thread::Builder::new().stack_size(crate::rules::STACK_SIZE).spawn(move || run(cli));
    let outcome = worker.ok().and_then(|worker| worker.join().ok());
    let (error, code) = match outcome.unwrap_or_else(|| {
        Err(JobError::CouldNotRun(anyhow::anyhow!("uplevel crashed; please report this")))
    }) {
        Ok(verdict) => return exit_code(verdict).into(),
        Err(JobError::BadInput(error)) => (error, BAD_INPUT),
        Err(JobError::Blocked(error)) => (error, exit_code(Verdict::Failed)),
        Err(JobError::CouldNotRun(error)) => (error, exit_code(Verdict::Inconclusive)),
    };
    let error = inert(&format!("{error:#}"));
    writeln!(std::io::stderr(), "{}: {error}", style("error").for_stderr().red().bold()).ok();
    code.into()
}

/// Carries out the command on a new runtime.
fn run(Cli { command, quiet, verbose }: Cli) -> JobResult<Verdict> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(JobError::could_not_run)?;
    let verbosity = if quiet {
        Verbosity::Quiet
    } else if verbose {
        Verbosity::Verbose
    } else {
        Verbosity::Normal
    };
    let console = Console::new(verbosity);
    let outcome = runtime.block_on(dispatch(command, &console));
    console.clear_status();
    // A prompt or a download's lock may still be blocking a thread.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    outcome
}

/// Hands the command to its job. One that judges nothing passes unless it has an error.
async fn dispatch(command: CliCommand, console: &Console) -> JobResult<Verdict> {
    let passed = |()| Verdict::Passed;
    match command {
        CliCommand::E2e(args) if args.all_faults => {
            job::all_faults::run(&args.spec(), console).await
        }
        CliCommand::E2e(args) => {
            let batch = args.batch();
            job::e2e::run(&args.spec(), &batch, console).await
        }
        CliCommand::Up(args) => {
            job::up::run(&args.clusters.spec(), &args.kubeconfig_out, console).await.map(passed)
        }
        CliCommand::Watch(args) => job::watch::run(&args.spec(), console).await,
        CliCommand::Resume(args) => job::resume::run(&args.spec(), console).await,
        CliCommand::Check(args) => match args.target() {
            LookAt::Files(spec) => job::check::run(&spec, console),
            LookAt::Cluster(spec) => job::watch::run(&spec, console).await,
        },
        CliCommand::Preflight(args) => {
            let (question, at) = args.spec();
            job::preflight::run(&question, &at, console).await
        }
        CliCommand::Report(args) => {
            job::reports::run(&args.folders, args.artifacts.as_deref(), console)
        }
        CliCommand::Compare(args) => job::compare::run(&args.spec(), console),
        CliCommand::Doctor(args) => Ok(doctor::run(&args, console).await),
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "uplevel", &mut script);
            console.command(&String::from_utf8_lossy(&script));
            Ok(Verdict::Passed)
        }
        CliCommand::Lint(args) => lint::run(&args.spec(), console).map(passed),
        CliCommand::New { name, helm } => new::run(&name, helm.as_deref(), console).map(passed),
        CliCommand::Schema { of } => {
            console.print(&crate::plan::schema(of.map(Into::into), STEPS));
            Ok(Verdict::Passed)
        }
        CliCommand::List { what } => list::run(what, console).map(passed),
    }
}
