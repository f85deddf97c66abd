//! Runs `e2e` many times over: healthy suites on a range of seeds, or each fault in turn.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use anyhow::Result;

use crate::{Ran, cases, items};

#[derive(clap::Args)]
pub struct Args {
    /// How many seeds to run each case on
    #[arg(long, default_value_t = 10)]
    seeds: u64,
    #[arg(long, default_value_t = 1, value_name = "N")]
    first_seed: u64,
    /// Run every healthy suite, not only the hypershift profile's
    #[arg(long)]
    all: bool,
    /// Run every fault, and check what each blames
    #[arg(long, conflicts_with = "all")]
    faults: bool,
    /// Run the cases on real kind clusters, which take minutes each and need Docker
    #[arg(long, conflicts_with_all = ["all", "faults"])]
    kind: bool,
    /// Only the cases whose arguments contain this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Leave out the cases whose arguments contain any of these
    #[arg(long, value_name = "TEXT,…", value_delimiter = ',')]
    skip: Vec<String>,
    /// How many sandboxes to run at once. Each wants two cores
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// More arguments for every `e2e`
    #[arg(last = true)]
    extra: Vec<String>,
}

/// What is wrong with a run, if anything. A healthy one has nothing to blame.
fn complaint(ran: &Ran, blamed: &[&str]) -> Option<String> {
    let unwaived = items(&ran.result["findings"]).filter(|finding| finding["waived"].is_null());
    let blame: BTreeSet<_> = unwaived
        .flat_map(|finding| items(&finding["blame"]))
        .filter_map(|at| at.as_str())
        .collect();
    let code = i32::from(!blamed.is_empty());
    if ran.code != Some(code) {
        return Some(format!("it exited with {:?}, not {code}", ran.code));
    }
    let exact = blame.len() == blamed.len()
        && blame.iter().zip(blamed).all(|(actual, wanted)| actual.starts_with(wanted));
    (!exact).then(|| format!("it blames {blame:?}, not {blamed:?}"))
}

pub fn run(args: &Args) -> Result<bool> {
    let cases = match () {
        () if args.faults => cases::faults(),
        () if args.kind => cases::kind(),
        () => cases::healthy().into_iter().take(if args.all { usize::MAX } else { 1 }).collect(),
    };
    let seeds = args.first_seed..args.first_seed + args.seeds;
    let wanted = cases.iter().filter(|case| {
        case.arguments.contains(&args.only)
            && !args.skip.iter().any(|text| case.arguments.contains(text))
    });
    let runs: Vec<_> = seeds
        .flat_map(|seed| {
            wanted.clone().map(move |case| (format!("e2e {} --seed {seed}", case.arguments), case))
        })
        .collect();
    anyhow::ensure!(!runs.is_empty(), "no case matches; loosen --only, or raise --seeds");
    let (queue, failed) = (Mutex::new(runs.iter()), AtomicUsize::new(0));
    let work = || -> Result<()> {
        while let Some((command, case)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let started = Instant::now();
            let ran = Ran::new(command.split(' ').chain(args.extra.iter().map(String::as_str)))?;
            let seconds = started.elapsed().as_secs_f64();
            match complaint(&ran, case.blamed).or_else(|| (case.check)(&ran.result)) {
                None => {
                    println!("ok     {seconds:5.1}s  {command}");
                    let probes =
                        ran.output.lines().filter(|line| args.kind && line.starts_with("probe "));
                    probes.for_each(|line| println!("       {line}"));
                }
                Some(why) => {
                    failed.fetch_add(1, Ordering::Relaxed);
                    println!(
                        "WRONG  {seconds:5.1}s  {command}: {why}\n{}kept in {}",
                        ran.output,
                        ran.folder.keep().display()
                    );
                }
            }
        }
        Ok(())
    };
    std::thread::scope(|threads| {
        let workers: Vec<_> = (0..args.jobs.max(1)).map(|_| threads.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })?;
    let failed = failed.into_inner();
    println!("sweep: {} passed, {failed} failed", runs.len() - failed);
    Ok(failed == 0)
}
