//! The main job, beside starting and replacing its servers with nothing else.

use std::{path::Path, time::Instant};

use anyhow::Result;
use uplevel::BarePlane;

use super::{Bench, Findings, median, process::Process};

/// The hub and the guest start side by side, and are then replaced in turn.
async fn baseline() -> Result<f64> {
    let started = Instant::now();
    let (hub, guest) = futures::try_join!(BarePlane::start("4.18.0"), BarePlane::start("4.18.0"))?;
    for plane in [&hub, &guest] {
        plane.start_controllers()?;
    }
    for plane in [hub, guest].iter() {
        plane.replace("4.19.5").await?;
    }
    Ok(started.elapsed().as_secs_f64())
}

pub fn run(bench: &Bench) -> Result<Findings> {
    let mut found = Findings::default();
    // The tests run the main job itself.
    if bench.small {
        found.figure(format!("the servers alone: {:.1} s", bench.runtime.block_on(baseline())?));
        return Ok(found);
    }
    // Here it is the dev build that counts, as `cargo xtask` runs it.
    let dev_build = std::env::current_exe()?;
    let seconds = |program: &Path, name: &str, seed: u8| -> Result<f64> {
        let arguments = format!("e2e --profile hypershift --seed {seed} --artifacts {name}-{seed}");
        Ok(Process::start(program, &arguments, &bench.folder)?.finish()?.exits(&[0])?.seconds)
    };
    let mut bare = Vec::new();
    let mut whole = Vec::new();
    let mut optimised = Vec::new();
    for seed in 1..=3 {
        bare.push(bench.runtime.block_on(baseline())?);
        whole.push(seconds(&dev_build, "main", seed)?);
        if bench.program != dev_build {
            optimised.push(seconds(&bench.program, "optimised", seed)?);
        }
    }
    found.figure(format!("the servers alone: {bare:.1?} s; the main job: {whole:.1?} s"));
    let [bare, whole] = [bare, whole].map(median);
    found.figure(format!("by their medians, {:.2} times as long", whole / bare));
    if !optimised.is_empty() {
        let times = median(optimised.clone()) / bare;
        found.figure(format!("an optimised build: {optimised:.1?} s, or {times:.2} times"));
    }
    let reached = if whole <= 2.5 * bare { "reached" } else { "not reached" };
    found.figure(format!("the aim of 2.5 times is {reached}"));
    found.target("at most 3.3 times", whole <= 3.3 * bare);
    Ok(found)
}
