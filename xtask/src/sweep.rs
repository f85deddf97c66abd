//! Runs `e2e` many times over: healthy suites on a range of seeds, or each fault in turn.

use std::time::Instant;

use anyhow::Result;

use crate::{Ran, cases, count_failures};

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

pub fn run(args: &Args) -> Result<bool> {
    let cases = if args.faults {
        cases::faults()
    } else if args.kind {
        cases::kind()
    } else {
        cases::healthy().into_iter().take(if args.all { usize::MAX } else { 1 }).collect()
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
    let failed = count_failures(&runs, args.jobs, |(command, case)| {
        let started = Instant::now();
        let ran = Ran::new(command.split(' ').chain(args.extra.iter().map(String::as_str)))?;
        let heading = format!("{:5.1}s  {command}", started.elapsed().as_secs_f64());
        if let Some(why) = case.mismatch(&ran) {
            let kept = ran.folder.keep();
            println!("WRONG  {heading}: {why}\n{}kept in {}", ran.output, kept.display());
            return Ok(false);
        }
        println!("ok     {heading}");
        let probes = ran.output.lines().filter(|line| args.kind && line.starts_with("probe "));
        probes.for_each(|line| println!("       {line}"));
        Ok(true)
    })?;
    println!("sweep: {} passed, {failed} failed", runs.len() - failed);
    Ok(failed == 0)
}
