//! `check` of a long and varied stream, beside `jq empty` and beside one several times as long.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{
    Bench, Findings,
    check::Checks,
    inputs::{Cluster, Maker, files},
    median,
    process::{Ended, Process},
};

/// Older ones parse more slowly, and so would flatter uplevel.
const OLDEST_JQ: [u32; 2] = [1, 8];

/// Rules that judge next to nothing, so that what is left is the cost of reading and keeping objects.
const LEAST_RULES: &str = "{apiVersion: uplevel/v1, kind: Rules, rules: [{name: least, for: ClusterVersion, always: 'true'}]}";

fn jq(bench: &Bench, arguments: &str) -> Result<Ended> {
    let program = std::env::var_os("UPLEVEL_JQ").map_or("jq".into(), PathBuf::from);
    // It runs in another folder.
    let is_name = program.parent() == Some(Path::new(""));
    let program = if is_name { program } else { std::path::absolute(program)? };
    Process::start(&program, arguments, &bench.folder)?.finish()?.exits(&[0])
}

/// What jq calls itself. It is an error if that one is too old to compare with.
pub fn jq_version(bench: &Bench) -> Result<String> {
    let version = jq(bench, "--version")?.said.trim().to_owned();
    let numbers =
        version.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse::<u32>().ok());
    ensure!(
        bench.small || numbers.ge(OLDEST_JQ),
        "`replay` needs jq 1.8 or later, and this is {version}; run `micromamba create --channel \
         conda-forge --prefix DIR jq=1.8`, and set UPLEVEL_JQ to DIR/bin/jq"
    );
    Ok(version)
}

pub fn run(bench: &Bench) -> Result<Findings> {
    let version = jq_version(bench)?;
    let (nodes, changes, times) = bench.size((120, 200_000, 4), (5, 550, 2));
    let write = |file, changes| -> Result<_> {
        let story = Cluster::openshift(Maker::dated(), nodes, bench.size(25, 10));
        let stream = files::stream(&bench.input(file), story, changes)?;
        let title = format!(
            "{} changes to {} objects on {nodes} nodes, {:.0} MB",
            stream.changes, stream.objects, stream.megabytes
        );
        Ok((title, Checks::new(file, stream.broken)))
    };
    let (title, mut own) = write("stream.json", changes)?;
    let (long_title, mut long) = write("long-stream.json", changes * times)?;
    let mut theirs = Vec::new();
    // In turns, so that a busy spell on the machine slows both alike.
    for _ in 0..bench.size(3, 1) {
        own.run(bench)?;
        theirs.push(jq(bench, "empty ../stream.json")?.cpu);
    }
    long.run(bench)?;
    std::fs::write(bench.path("least.yaml"), LEAST_RULES)?;
    let least = bench.uplevel("check ../stream.json --only-rules least.yaml --artifacts least")?;
    let least = least.finish()?.exits(&[0])?.cpu;

    let mut found = Findings::default();
    found.figure(format!("{title}: uplevel took {own}"));
    found.figure(format!("{version} took {theirs:.2?} s of CPU"));
    let speed = median(theirs) / own.median_cpu();
    found.figure(format!("by their medians, uplevel is {speed:.2} times as fast"));
    found.figure(format!("with one rule that reads nothing, it took {least:.2} s of CPU"));
    found.figure(format!("{long_title}: uplevel took {long}"));
    let growth = long.median_megabytes() / own.median_megabytes();
    found.figure(format!("{times} times the changes take {growth:.2} times the memory"));
    found.target("twice as fast as jq, in CPU time", speed >= 2.0);
    found.target(&format!("{times} times the changes in under 1.5 times the memory"), growth < 1.5);
    Ok(found)
}
