//! From the write that a step waits for, to the step's end.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use super::{
    Bench, Findings, POLLERS,
    client::{Cluster, MAPS, wait_for},
    process::Process,
};

/// The median and the 99th percentile, in milliseconds.
fn spread(mut delays: Vec<Duration>) -> [f64; 2] {
    delays.sort();
    [50, 99].map(|share| {
        delays
            .get((delays.len() * share).div_ceil(100).max(1) - 1)
            .map_or(f64::NAN, |delay| delay.as_secs_f64() * 1e3)
    })
}

pub fn run(bench: &Bench, cluster: &Cluster) -> Result<Findings> {
    let count = bench.size(200, 3);
    let client = &cluster.client;
    let mut random = fastrand::Rng::with_seed(1);
    // `oc wait` is `kubectl wait`.
    let kubectl = std::env::var_os("UPLEVEL_OC").map_or("kubectl".into(), PathBuf::from);
    bench.runtime.block_on(client.create_map("counter", "0"))?;
    let mut e2e = cluster.drive(
        bench,
        "latency",
        (1..=count).map(|n| wait_for("counter", &n.to_string())).collect(),
    )?;
    let pollers = bench.runtime.block_on(async {
        POLLERS.map(|interval| client.poll(format!("{MAPS}/counter"), interval))
    });
    let mut writes = Vec::<Instant>::new();
    let mut own = Vec::new();
    let mut next = Vec::new();
    let mut theirs = Vec::new();
    for n in 1..=count {
        let started = e2e.until(&format!("start until {n}."))?;
        next.extend(writes.last().map(|written| started - *written));
        let arguments = format!(
            "--kubeconfig kc --cache-dir cache -v=6 wait --timeout=1h --for=jsonpath={{.data.value}}={n} configmap/counter"
        );
        let mut wait = Process::start(&kubectl, &arguments, &bench.folder)?;
        wait.until("watch=true")?;
        // So that both are at rest, and the write falls anywhere between two polls.
        std::thread::sleep(Duration::from_millis(random.u64(100..200)));
        let written = Instant::now();
        bench.runtime.block_on(client.set_map("counter", &n.to_string()))?;
        own.push(e2e.until(&format!("ok    until {n}."))? - written);
        theirs.push(wait.finish()?.exits(&[0])?.at - written);
        writes.push(written);
    }
    e2e.finish()?.exits(&[0])?;
    let mut found = Findings::default();
    let mut note = |who: &str, delays| {
        let [median, tail] = spread(delays);
        found.figure(format!("{who}: median {median:.1} ms, 99th percentile {tail:.1} ms"));
        tail
    };
    let own = note("uplevel", own);
    let theirs = note("kubectl wait", theirs);
    note("uplevel, to the start of the next step", next);
    // The slowest poller has yet to see the last writes.
    std::thread::sleep(bench.size(POLLERS[2], Duration::ZERO));
    for (interval, poller) in POLLERS.iter().zip(pollers) {
        let value = |map: &serde_json::Value| map["data"]["value"].as_str()?.parse::<usize>().ok();
        let seen = poller
            .stop()?
            .iter()
            .map(|(at, map)| Some((*at, value(map)?)))
            .collect::<Option<Vec<_>>>()
            .context("the counter is no number")?;
        let delays = writes.iter().enumerate().filter_map(|(index, written)| {
            Some(seen.iter().find(|(_, n)| *n > index)?.0 - *written)
        });
        let delays: Vec<_> = delays.collect();
        if !delays.is_empty() {
            note(&format!("a poller at {interval:?}"), delays);
        }
    }
    found.target("99th percentile under 50 ms", own < 50.0);
    found.target("within 2 times kubectl wait", own <= 2.0 * theirs);
    Ok(found)
}
