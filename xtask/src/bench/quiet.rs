//! The requests that a long wait on a quiet cluster costs, by the API server's own audit log.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Bench, Findings, POLLERS,
    client::{Client, Cluster, wait_for},
};

fn requests(bench: &Bench) -> Result<Vec<Value>> {
    let log = std::fs::read_to_string(bench.path("audit.log"))?;
    Ok(log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

fn is_uplevel_s(request: &&Value) -> bool {
    request["userAgent"].as_str().is_some_and(|agent| agent.starts_with("uplevel/"))
}

fn path(request: &Value) -> Option<&str> {
    request["requestURI"].as_str()?.split('?').next()
}

pub fn run(bench: &Bench, cluster: &Cluster) -> Result<Findings> {
    let span = Duration::from_secs(bench.size(300, 2));
    let client = &cluster.client;
    bench.runtime.block_on(client.create_map("signal", "quiet"))?;
    let earlier = requests(bench)?.len();
    // A suite that writes, as an upgrade does, also has a Lease to renew.
    let write = json!({"patch": {"for": "ConfigMap/default/signal", "merge": {"data": {"value": "waiting"}}}});
    let mut e2e = cluster.drive(bench, "quiet", vec![write, wait_for("signal", "over")])?;
    e2e.until("start until over.")?;
    let opening = requests(bench)?;
    let watches =
        opening[earlier..].iter().filter(is_uplevel_s).filter(|request| request["verb"] == "watch");
    let kinds: BTreeSet<_> = watches.filter_map(path).collect();
    let poller = Client::clone(client).named("poller");
    let pollers: Vec<_> = bench.runtime.block_on(async {
        kinds.iter().map(|path| poller.poll((*path).to_owned(), POLLERS[1])).collect()
    });
    std::thread::sleep(span);
    let during = requests(bench)?.split_off(opening.len());
    pollers.into_iter().for_each(|poller| poller.cancel());
    bench.runtime.block_on(client.set_map("signal", "over"))?;
    e2e.finish()?.exits(&[0])?;

    let mut by_verb = BTreeMap::<_, usize>::new();
    for request in during.iter().filter(is_uplevel_s) {
        let what =
            if request["objectRef"].is_null() { path(request) } else { request["verb"].as_str() };
        *by_verb.entry(what.unwrap_or_default()).or_default() += 1;
    }
    let own = by_verb.values().sum::<usize>();
    let theirs = during.iter().filter(|request| request["userAgent"] == "poller").count();
    anyhow::ensure!(
        own > 0 && theirs > 0,
        "the audit log shows {own} requests of uplevel's and {theirs} of the poller's"
    );
    let mut found = Findings::default();
    found.figure(format!("a poller at 1s on {} kinds: {theirs} requests in {span:?}", kinds.len()));
    found.figure(format!(
        "uplevel: {own}, which is {:.1} times fewer: {by_verb:?}",
        theirs as f64 / own as f64
    ));
    found.target("at least 20 times fewer", own * 20 <= theirs);
    Ok(found)
}
