//! What `watch` downloads from a large cluster in which nothing happens, behind a load balancer.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::{
    Bench, Findings, WATCHING,
    client::Client,
    load::Large,
    process::Process,
    relay::{IDLE_LIMIT, Relay},
};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const RENEWAL: Duration = Duration::from_secs(10);

struct Watcher {
    title: &'static str,
    relay: Relay,
    process: Process,
    /// In bytes.
    first_list: usize,
}

impl Watcher {
    /// Returns when it has read its first lists.
    fn start(bench: &Bench, large: &Large, title: &'static str, flags: &str) -> Result<Self> {
        let name = format!("quiet-{}", title.replace(' ', "-"));
        let relay = bench.runtime.block_on(Relay::start(large.server.address()))?;
        bench.write(&format!("{name}.kubeconfig"), &large.server.kubeconfig(Some(&relay.url)))?;
        let mut process = bench
            .uplevel(&format!("watch --kubeconfig {name}.kubeconfig --artifacts {name} {flags}"))?;
        process.until(WATCHING)?;
        Ok(Self { title, first_list: relay.bytes(), relay, process })
    }
}

/// Keeps the store's revision moving ahead of every watch, as leader elections do in any cluster.
async fn renew(client: &Client, span: Duration) -> Result<()> {
    let lease = json!({"metadata": {"name": "bench"}, "spec": {"holderIdentity": "bench", "leaseDurationSeconds": 15}});
    client.send("POST", LEASES, lease.to_string()).await?;
    let started = Instant::now();
    while let Some(left) = span.checked_sub(started.elapsed()) {
        let now = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        let patch = json!({"spec": {"renewTime": now}});
        client.send("PATCH", &format!("{LEASES}/bench"), patch.to_string()).await?;
        tokio::time::sleep(left.min(RENEWAL)).await;
    }
    Ok(())
}

pub fn run(bench: &Bench, large: &Large) -> Result<Findings> {
    let span = Duration::from_secs(bench.size(600, 1));
    let watchers = [
        Watcher::start(bench, large, "by default", "")?,
        Watcher::start(bench, large, "without probes", "--set probeApis=false")?,
    ];
    let before = watchers.each_ref().map(|watcher| watcher.relay.bytes());
    bench.runtime.block_on(renew(&large.server.client, span))?;
    let after = watchers.each_ref().map(|watcher| (watcher.relay.bytes(), watcher.relay.cuts()));
    watchers.iter().try_for_each(|watcher| watcher.process.interrupt())?;

    let mut found = Findings::default();
    found.figure(format!("{}, and a Lease that is renewed every {RENEWAL:?}", large.title));
    for ((watcher, before), (after, cuts)) in watchers.into_iter().zip(before).zip(after) {
        let Watcher { title, first_list, process, .. } = watcher;
        let bytes = after - before;
        let blind = process.finish()?.exits(&[0])?.said.matches("cannot be seen").count();
        found.figure(format!(
            "{title}: {:.2} MB for the first list, then {:.2} MB in {span:?}, which is {:.1}% of it",
            first_list as f64 / 1e6,
            bytes as f64 / 1e6,
            100.0 * bytes as f64 / first_list as f64
        ));
        found.figure(format!(
            "{title}: {cuts} connections cut after {IDLE_LIMIT:?} idle, and `cannot be seen` {blind} times"
        ));
        found.target(&format!("{title}, under a tenth of the first list"), bytes * 10 < first_list);
        found.target(&format!("{title}, it never says `cannot be seen`"), blind == 0);
    }
    Ok(found)
}
