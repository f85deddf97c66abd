//! Runs uplevel and each baseline on the same work. docs/background/performance.md gives the method.

mod client;
mod latency;
mod main_job;
mod objects;
mod process;
mod quiet;
mod replay;
mod violations;
mod watch;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(clap::Args)]
pub struct Args {
    /// Only these [default: all, which takes about 30 minutes]
    work: Vec<Work>,
    /// A small size on the dev build, to see that it all still runs. No target is checked
    #[arg(long)]
    small: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Work {
    Violations,
    Latency,
    Quiet,
    Replay,
    Scaling,
    Watch,
    MainJob,
}

struct Bench {
    program: PathBuf,
    small: bool,
    folder: tempfile::TempDir,
    runtime: tokio::runtime::Runtime,
}

impl Bench {
    fn size<T>(&self, full: T, small: T) -> T {
        if self.small { small } else { full }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, json: &serde_json::Value) -> Result<()> {
        Ok(std::fs::write(self.path(name), json.to_string())?)
    }

    fn uplevel(&self, arguments: &str) -> Result<process::Process> {
        process::Process::start(&self.program, arguments, self.folder.path())
    }
}

/// What one piece of work measured. A wrong result is an error, and not a missed target.
#[derive(Default)]
struct Findings {
    figures: Vec<String>,
    targets: Vec<(String, bool)>,
}

impl Findings {
    fn figure(&mut self, line: String) {
        self.figures.push(line);
    }

    fn target(&mut self, wanted: &str, met: bool) {
        self.targets.push((wanted.to_owned(), met));
    }
}

fn median(mut runs: Vec<f64>) -> f64 {
    runs.sort_by(f64::total_cmp);
    runs[runs.len() / 2]
}

/// The intervals of Chainsaw, kuttl and OpenShift's upgrade test.
const POLLERS: [std::time::Duration; 3] = {
    use std::time::Duration;
    [Duration::from_millis(50), Duration::from_secs(1), Duration::from_secs(10)]
};

/// Builds the program as it is released.
fn dist_build() -> Result<PathBuf> {
    let build = duct::cmd!(env!("CARGO"), "build", "--profile", "dist", "--package", "uplevel");
    ensure!(crate::run_outside(&build.dir(crate::repository("")))?, "the dist build failed");
    let own = std::env::current_exe()?;
    Ok(own.ancestors().nth(2).context("xtask is not in a target folder")?.join("dist/uplevel"))
}

pub fn run(args: &Args) -> Result<bool> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks need Linux, for the sandbox and /proc");
    let program = if args.small { std::env::current_exe()? } else { dist_build()? };
    let runtime = tokio::runtime::Runtime::new()?;
    let bench = Bench { program, small: args.small, folder: tempfile::tempdir()?, runtime };
    let mut cluster = None;
    let mut all_met = true;
    for work in Work::value_variants()
        .iter()
        .filter(|work| args.work.is_empty() || args.work.contains(work))
    {
        let shared = matches!(work, Work::Violations | Work::Latency | Work::Quiet);
        cluster = match cluster.take().filter(|_| shared) {
            None if shared => Some(client::Cluster::up(&bench)?),
            kept => kept,
        };
        let found = match (work, &cluster) {
            (Work::Violations, Some(cluster)) => violations::run(&bench, cluster),
            (Work::Latency, Some(cluster)) => latency::run(&bench, cluster),
            (_, Some(cluster)) => quiet::run(&bench, cluster),
            (Work::Replay, _) => replay::against_jq(&bench),
            (Work::Scaling, _) => replay::against_itself(&bench),
            (Work::Watch, _) => watch::run(&bench),
            _ => main_job::run(&bench),
        };
        let name =
            work.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let found = found.with_context(|| format!("in `{name}`"))?;
        println!("{name}");
        found.figures.iter().for_each(|line| println!("  {line}"));
        for (wanted, met) in found.targets.iter().filter(|_| !args.small) {
            println!("  {}: {wanted}", if *met { "met" } else { "MISSED" });
            all_met &= met;
        }
    }
    Ok(all_met)
}
