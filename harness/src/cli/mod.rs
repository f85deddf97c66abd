//! Arguments and exit codes. This is the one place that builds providers.

mod all_faults;
mod args;
mod batch;
mod check;
mod doctor;
mod e2e;
mod existing;
mod help;
mod job;
pub mod library;
mod lint;
mod list;
mod new;
mod output;
mod plan_view;
mod prepare;
#[cfg(test)]
mod reference;
mod report;
mod reproduce;
mod resume;
mod signals;
mod up;
mod watch;

use std::{ffi::OsString, io::Write, process::ExitCode};

use clap::{CommandFactory, Parser};
use console::style;

use self::args::{Cli, Command};
use crate::report::{Console, Verbosity, Verdict, inert};

const BAD_INPUT: u8 = 2;

/// An end with no verdict on a cluster.
#[derive(Debug)]
enum Failure {
    /// Bad usage or input. Nothing was touched.
    Input(anyhow::Error),
    /// uplevel could not do its job.
    Trouble(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Input(error.into())
    }
}

type Outcome = Result<Verdict, Failure>;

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
    // A panic is a bug in uplevel, and says nothing about a cluster.
    let worker =
        std::thread::Builder::new().stack_size(crate::rules::STACK_SIZE).spawn(move || run(cli));
    let outcome = worker.ok().and_then(|worker| worker.join().ok());
    let (error, code) = match outcome.unwrap_or_else(|| {
        Err(Failure::Trouble(anyhow::anyhow!("uplevel crashed; please report this")))
    }) {
        Ok(verdict) => return verdict.exit_code().into(),
        Err(Failure::Input(error)) => (error, BAD_INPUT),
        Err(Failure::Trouble(error)) => (error, Verdict::Inconclusive.exit_code()),
    };
    let error = inert(&format!("{error:#}"));
    writeln!(std::io::stderr(), "{}: {error}", style("error").for_stderr().red().bold()).ok();
    code.into()
}

fn run(Cli { command, quiet, verbose }: Cli) -> Outcome {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(|e| Failure::Trouble(e.into()))?;
    let console = Console::new(match (quiet, verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    });
    let outcome = runtime.block_on(async {
        match command {
            Command::E2e(args) => e2e::run(*args, &console).await,
            Command::Up(args) => up::run(args, &console).await,
            Command::Watch(args) => watch::run(&args, &console).await,
            Command::Resume(args) => resume::run(&args, &console).await,
            Command::Check(args) => check::run(&args, &console).await,
            Command::Report(args) => report::run(&args, &console),
            Command::Doctor(args) => doctor::run(&args, &console).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "uplevel", &mut script);
                console.command(&String::from_utf8_lossy(&script));
                Ok(Verdict::Passed)
            }
            Command::Lint(args) => lint::run(&args, &console),
            Command::New { name } => new::run(&name, &console),
            Command::Schema { of } => {
                console.print(&crate::plan::schema(of.map(Into::into)));
                Ok(Verdict::Passed)
            }
            Command::List { what } => list::run(what, &console),
        }
    });
    console.clear_status();
    // A prompt or a download's lock may still be blocking a thread.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    outcome
}
