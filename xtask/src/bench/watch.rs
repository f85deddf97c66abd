//! `watch` of a large cluster whose API server is written to as fast as it allows.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::json;
use uplevel::BarePlane;

use super::{
    Bench, Findings,
    client::Client,
    objects::{self, Metadata, Stage},
    process::{child_named, cpu_seconds},
};

const POOLS: &str = "/apis/hypershift.openshift.io/v1beta1/namespaces/default/nodepools";
const WRITERS: usize = 8;

async fn fill(client: &Client, nodes: usize, pools: usize) -> Result<()> {
    let version = json!({"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let spec = json!({"group": "hypershift.openshift.io", "scope": "Namespaced", "names": {"kind": "NodePool", "plural": "nodepools"}, "versions": [version]});
    let crd = json!({"metadata": {"name": "nodepools.hypershift.openshift.io"}, "spec": spec});
    client
        .send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd.to_string())
        .await?;
    let deadline = Instant::now() + Duration::from_secs(60);
    while let Err(error) = client.send("GET", POOLS, String::new()).await {
        ensure!(Instant::now() < deadline, "NodePools are not served: {error}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let nodes = (0..nodes).map(|index| {
        let name = format!("node-{index}");
        let conditions = objects::node_conditions(true, false, &objects::time(0));
        (
            "/api/v1/nodes",
            objects::node(
                &Metadata { name: &name, life: 0, revision: None },
                "worker",
                (1, Stage::Done),
                &conditions,
            ),
        )
    });
    let pools = (0..pools).map(|index| {
        let spec = json!({"clusterName": format!("guest-{index}"), "replicas": 4, "management": {"upgradeType": "Replace"}, "release": {"image": "example.com/release:4.19.5"}});
        let pool = json!({"apiVersion": "hypershift.openshift.io/v1beta1", "kind": "NodePool", "metadata": {"name": format!("pool-{index}")}, "spec": spec, "status": objects::node_pool_status(4)});
        (POOLS, pool.to_string())
    });
    let created =
        stream::iter(nodes.chain(pools)).map(|(path, body)| client.send("POST", path, body));
    created.buffer_unordered(WRITERS).try_for_each(|_| async { Ok(()) }).await
}

/// Of five writes, three are heartbeats, one cordons or frees a node, and one resizes a pool. Each
/// changes its object. Returns how many it made.
async fn write(
    client: &Client,
    writer: usize,
    [nodes, pools]: [usize; 2],
    until: Instant,
) -> Result<usize> {
    let mut count = 0;
    while Instant::now() < until {
        let turn = count / 5 * WRITERS + writer;
        let stamp = json!({"bench": format!("{writer}-{count}")});
        let (path, patch) = match count % 5 {
            0 => (format!("{POOLS}/pool-{}", turn % pools), json!({"metadata": {"annotations": stamp}, "status": {"replicas": 3 + turn / pools % 2}}).to_string()),
            1 => (format!("/api/v1/nodes/node-{}", turn % nodes), json!({"metadata": {"annotations": stamp}, "spec": {"unschedulable": (turn / nodes).is_multiple_of(2)}}).to_string()),
            _ => {
                let beat = objects::time(1000 * (1 + count * WRITERS + writer) as i64);
                (format!("/api/v1/nodes/node-{}/status", (count * WRITERS + writer) % nodes), format!(r#"{{"status":{{{}}}}}"#, objects::node_conditions(true, false, &beat)))
            }
        };
        client.send("PATCH", &path, patch).await?;
        count += 1;
    }
    Ok(count)
}

/// The changes that the journal holds, and its size on disk.
fn journalled(bench: &Bench) -> Result<(usize, u64)> {
    let packed = File::open(bench.path("watch/journal.jsonl.zst"));
    let (size, text): (_, Box<dyn Read>) = match packed {
        Ok(file) => (file.metadata()?.len(), Box::new(zstd::Decoder::new(file)?)),
        Err(_) => File::open(bench.path("watch/journal.jsonl"))
            .and_then(|file| Ok((file.metadata()?.len(), Box::new(file) as _)))?,
    };
    let changes = BufReader::new(text)
        .lines()
        .map_while(Result::ok)
        .filter(|line| line.contains(r#""change":"MODIFIED""#));
    Ok((changes.count(), size))
}

pub fn run(bench: &Bench) -> Result<Findings> {
    let sizes = bench.size([2000, 500], [40, 16]);
    let span = Duration::from_secs(bench.size(60, 1));
    let plane = bench.runtime.block_on(BarePlane::start("4.19.5"))?;
    std::fs::write(bench.path("bare"), plane.kubeconfig()?)?;
    let client = bench.runtime.block_on(Client::new(&plane.kubeconfig()?))?;
    bench.runtime.block_on(fill(&client, sizes[0], sizes[1]))?;
    let servers = [child_named("kube-apiserver")?, child_named("etcd")?];
    let before = [cpu_seconds(servers[0])?, cpu_seconds(servers[1])?];
    let mut watch = bench.uplevel("watch --kubeconfig bare --artifacts watch")?;
    watch.until("watching https://")?;
    let until = Instant::now() + span;
    let writes: usize = bench
        .runtime
        .block_on(try_join_all((0..WRITERS).map(|writer| write(&client, writer, sizes, until))))?
        .iter()
        .sum();
    watch.interrupt()?;
    let ended = watch.finish()?.exits(&[0])?;
    let server = cpu_seconds(servers[0])? - before[0];
    let etcd = cpu_seconds(servers[1])? - before[1];
    let (changes, size) = journalled(bench)?;
    ensure!(changes == writes, "{writes} writes were made, and the journal has {changes}");
    let mut found = Findings::default();
    found.figure(format!("{} nodes and {} node pools: {writes} writes in {span:?}, and {changes} in a journal of {:.0} MB", sizes[0], sizes[1], size as f64 / 1e6));
    found.figure(format!("CPU: the API server {server:.1} s, etcd {etcd:.1} s, uplevel {:.1} s, which is {:.0}% of the first", ended.cpu, 100.0 * ended.cpu / server));
    found.figure(format!("uplevel's memory: {:.0} MB", ended.megabytes));
    found.target("no event lost", changes == writes);
    found.target("under a quarter of the API server's CPU", ended.cpu * 4.0 < server);
    found.target("under 500 MB", ended.megabytes < 500.0);
    Ok(found)
}
