//! Runs uplevel and each baseline on the same work. docs/background/performance.md gives the method.

mod check;
mod client;
mod fleet;
mod hub;
mod inputs;
mod journal;
mod latency;
mod load;
mod main_job;
mod process;
mod quiet;
mod relay;
mod replay;
mod server;
mod throttle;
mod violations;
mod yaml;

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
    /// Measure this uplevel, and build none. The target of `main-job` is still for the dev build
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// Leave the generated inputs in this folder, and what the runs wrote in a new one under it
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Work {
    Violations,
    Latency,
    Hub,
    Replay,
    Yaml,
    Load,
    Quiet,
    Fleet,
    MainJob,
}

struct Bench {
    program: PathBuf,
    small: bool,
    /// Where programs run. The generated inputs are in its parent.
    folder: PathBuf,
    runtime: tokio::runtime::Runtime,
}

impl Bench {
    fn size<T>(&self, full: T, small: T) -> T {
        if self.small { small } else { full }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn input(&self, name: &str) -> PathBuf {
        self.folder.with_file_name(name)
    }

    fn write(&self, name: &str, json: &serde_json::Value) -> Result<()> {
        Ok(std::fs::write(self.path(name), json.to_string())?)
    }

    fn uplevel(&self, arguments: &str) -> Result<process::Process> {
        process::Process::start(&self.program, arguments, &self.folder)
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

/// What `watch` says once it has read its first lists.
const WATCHING: &str = "watching http";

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

/// Does work on servers that it starts, unless earlier work has.
fn shared<T>(
    bench: &Bench,
    servers: &mut Option<T>,
    start: fn(&Bench) -> Result<T>,
    work: fn(&Bench, &T) -> Result<Findings>,
) -> Result<Findings> {
    match servers {
        Some(servers) => work(bench, servers),
        None => work(bench, servers.insert(start(bench)?)),
    }
}

pub fn run(args: &Args) -> Result<bool> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks need Linux, for the sandbox and /proc");
    let chosen = |work: &Work| args.work.is_empty() || args.work.contains(work);
    let scratch = tempfile::tempdir()?;
    let inputs = std::path::absolute(args.keep.as_deref().unwrap_or(scratch.path()))?;
    std::fs::create_dir_all(&inputs)
        .with_context(|| format!("cannot make {}", inputs.display()))?;
    let mut bench = Bench {
        program: std::env::current_exe()?,
        small: args.small,
        folder: tempfile::Builder::new().prefix("runs-").tempdir_in(inputs)?.keep(),
        runtime: tokio::runtime::Runtime::new()?,
    };
    // Before anything that takes long.
    if chosen(&Work::Replay) {
        replay::jq_version(&bench)?;
    }
    if let Some(program) = &args.program {
        bench.program =
            program.canonicalize().with_context(|| format!("there is no {}", program.display()))?;
    } else if !args.small && args.work != [Work::MainJob] {
        bench.program = dist_build()?;
    }
    let (mut sandbox, mut large) = (None, None);
    let mut all_met = true;
    for work in Work::value_variants().iter().filter(|work| chosen(work)) {
        // Servers are shared by neighbours, and gone before anything else is measured.
        sandbox.take_if(|_| !matches!(work, Work::Violations | Work::Latency));
        large.take_if(|_| !matches!(work, Work::Load | Work::Quiet));
        let found = match work {
            Work::Violations => shared(&bench, &mut sandbox, client::Cluster::up, violations::run),
            Work::Latency => shared(&bench, &mut sandbox, client::Cluster::up, latency::run),
            Work::Hub => hub::run(&bench),
            Work::Replay => replay::run(&bench),
            Work::Yaml => yaml::run(&bench),
            Work::Load => shared(&bench, &mut large, load::Large::fill, load::run),
            Work::Quiet => shared(&bench, &mut large, load::Large::fill, quiet::run),
            Work::Fleet => fleet::run(&bench),
            Work::MainJob => main_job::run(&bench),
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
