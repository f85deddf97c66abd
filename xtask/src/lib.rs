//! `cargo xtask`: the `uplevel` program, plus the maintainers' chores.

mod bench;
mod cases;
mod corpus;
mod fidelity;
mod recordings;
mod sweep;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use serde_json::Value;

const CHORES: [&str; 10] = [
    "bench",
    "ci",
    "corpus",
    "fidelity",
    "fields",
    "node-image",
    "record",
    "replay",
    "rough",
    "sweep",
];

#[derive(Parser)]
#[command(name = "cargo xtask")]
struct Chores {
    #[command(subcommand)]
    chore: Chore,
}

#[derive(Subcommand)]
enum Chore {
    /// Measure uplevel beside pollers, kubectl, jq and the bare servers
    Bench(bench::Args),
    /// Run .ci/run: formatting, lints and every test
    Ci,
    /// Compare `check` with every expected.json under a folder
    Corpus(corpus::Args),
    /// Compare the sandbox's recordings with those of real controllers
    Fidelity(fidelity::Args),
    /// Write the linter's list of Kubernetes fields again, after k8s-openapi has been updated
    Fields,
    /// Build the kind node image local-node:vVERSION from Debian and conda-forge packages
    NodeImage {
        /// A Kubernetes version that conda-forge has, such as 1.34.3
        version: String,
    },
    /// Run the cases whose recordings are missing or stale, and record them
    Record(recordings::Args),
    /// Judge every recording by today's rules, and check its verdict and blame
    Replay,
    /// Run upgrades over a bad connection, and kill and resume them, on many seeds
    Rough {
        #[arg(long, default_value_t = 20)]
        seeds: u64,
        #[arg(long, default_value_t = 1, value_name = "N")]
        first_seed: u64,
        /// Only the tests whose names contain this: `connection` or `killed`
        #[arg(long, value_name = "TEXT", default_value = "")]
        only: String,
    },
    /// Run suites on many seeds, or every fault once
    Sweep(sweep::Args),
}

/// Runs the chore that the command line names, or else uplevel.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let first = arguments.get(1).and_then(|first| first.to_str());
    if !first.is_some_and(|first| CHORES.contains(&first)) {
        let general_help = matches!(first, None | Some("-h" | "--help"));
        let code = uplevel::main(arguments);
        if general_help {
            eprintln!(
                "\nIn a checkout, `cargo xtask` also has these chores: {}",
                CHORES.join(", ")
            );
        }
        return code;
    }
    let outcome = match Chores::parse_from(arguments).chore {
        Chore::Bench(args) => bench::run(&args),
        Chore::Ci => script(".ci/run", None),
        Chore::NodeImage { version } => {
            script("xtask/node-image.sh", Some(version.trim_start_matches('v')))
        }
        Chore::Corpus(args) => corpus::run(&args),
        Chore::Fidelity(args) => fidelity::run(&args),
        Chore::Fields => fields(),
        Chore::Record(args) => recordings::record(&args),
        Chore::Replay => recordings::replay(),
        Chore::Rough { seeds, first_seed, only } => rough(seeds, first_seed, &only),
        Chore::Sweep(args) => sweep::run(&args),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// A path in this checkout.
fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Tries each task, `jobs` at a time, and returns how many did not pass.
fn count_failures<T: Sync>(
    tasks: &[T],
    jobs: usize,
    passes: impl Fn(&T) -> Result<bool> + Sync,
) -> Result<usize> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut failed = 0;
        while let Some(task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
            failed += usize::from(!passes(task)?);
        }
        Ok(failed)
    };
    std::thread::scope(|threads| {
        let workers: Vec<_> = (0..jobs.max(1)).map(|_| threads.spawn(work)).collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined.map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).sum()
    })
}

/// Runs the generator in `xtask/fields`, and keeps what it prints.
fn fields() -> Result<bool> {
    let generator = duct::cmd!(env!("CARGO"), "run", "--quiet").dir(repository("xtask/fields"));
    let list = generator.read().context("the generator failed")?;
    std::fs::write(repository("harness/src/plan/kubernetes_fields.json"), list + "\n")?;
    Ok(true)
}

/// Runs one of this checkout's shell scripts.
fn script(path: &str, argument: Option<&str>) -> Result<bool> {
    let path = repository(path);
    let arguments = [path.into_os_string()].into_iter().chain(argument.map(Into::into));
    run_outside(&duct::cmd("bash", arguments))
}

/// Build scripts watch the variables that `cargo run` sets, so a cargo that inherited them would
/// build everything again.
fn run_outside(command: &duct::Expression) -> Result<bool> {
    let set_by_cargo = |name: &OsString| {
        name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        })
    };
    let names = std::env::vars_os().map(|(name, _)| name).filter(set_by_cargo);
    Ok(names
        .fold(command.unchecked(), |command, name| command.env_remove(name))
        .run()?
        .status
        .success())
}

/// These need the tests' proxy, so they are tests that are given more seeds.
fn rough(seeds: u64, first_seed: u64, only: &str) -> Result<bool> {
    let tests = ["a_bad_connection", "a_killed_run"].into_iter().filter(|name| name.contains(only));
    let tests: Vec<_> = tests.map(|name| format!("real::seeded::{name}")).collect();
    anyhow::ensure!(
        seeds > 0 && !tests.is_empty(),
        "nothing matches; correct --only, or raise --seeds"
    );
    let arguments =
        "test --workspace --test it -- --nocapture --test-threads 2".split(' ').map(str::to_owned);
    let command = duct::cmd(env!("CARGO"), arguments.chain(tests)).dir(env!("CARGO_MANIFEST_DIR"));
    let command = command
        .env("UPLEVEL_SEEDS", seeds.to_string())
        .env("UPLEVEL_FIRST_SEED", first_seed.to_string());
    run_outside(&command)
}

/// One run of uplevel, in a process of its own as a user would start it.
struct Ran {
    code: Option<i32>,
    output: String,
    /// Null if it wrote none.
    result: Value,
    folder: tempfile::TempDir,
}

impl Ran {
    fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("uplevel-run-").tempdir()?;
        let arguments = arguments
            .into_iter()
            .map(Into::into)
            .chain(["--artifacts".into(), folder.path().into()]);
        let command = duct::cmd(std::env::current_exe()?, arguments)
            .env_remove("GITHUB_ACTIONS")
            .stderr_to_stdout()
            .stdout_capture()
            .unchecked();
        let ran = command.run().context("cannot run uplevel")?;
        let result = read_json(&folder.path().join("result.json")).unwrap_or_default();
        Ok(Self {
            code: ran.status.code(),
            output: String::from_utf8_lossy(&ran.stdout).into_owned(),
            result,
            folder,
        })
    }

    /// What all the findings blame, warnings included.
    fn blame(&self) -> std::collections::BTreeSet<&str> {
        items(&self.result["findings"])
            .flat_map(|finding| items(&finding["blame"]))
            .filter_map(Value::as_str)
            .collect()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn read_json(path: &Path) -> Result<Value> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_str(&text).with_context(|| format!("{} is not JSON", path.display()))
}
