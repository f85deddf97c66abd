//! The API server's CPU under `watch`, beside that under a plain watch of the same kinds.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures::{AsyncReadExt, future::try_join_all};
use kube::{Discovery, Resource, api::DynamicObject};
use serde_json::Value;

use super::{
    Bench, Findings, WATCHING,
    client::Client,
    inputs::{Cluster, Maker, Story},
    journal::Journal,
    process::{child_named, cpu_seconds},
    server::{Server, Writes, Written},
};

const PODS_ON_A_NODE: usize = 20;

/// A server that holds a large cluster at rest.
pub struct Large {
    pub server: Server,
    pub title: String,
    nodes: usize,
    cluster: RefCell<Cluster>,
}

impl Large {
    pub fn fill(bench: &Bench) -> Result<Self> {
        let nodes = bench.size(500, 4);
        let server = bench.runtime.block_on(Server::start())?;
        let mut cluster = Cluster::plain(Maker::current(), nodes, PODS_ON_A_NODE);
        bench.runtime.block_on(server.fill(cluster.maker().take()))?;
        let title = format!("{nodes} nodes and {} pods", nodes * PODS_ON_A_NODE);
        Ok(Self { server, title, nodes, cluster: cluster.into() })
    }

    /// The reports that the kubelets send in a span.
    fn reports(&self, bench: &Bench, span: Duration) -> Result<Writes> {
        let interval = Duration::from_secs(bench.size(300, 1)) / self.nodes as u32;
        let mut cluster = self.cluster.borrow_mut();
        cluster.maker().resume(interval);
        for _ in 0..span.div_duration_f64(interval) as usize {
            cluster.report();
        }
        Writes::of(cluster.maker().take())
    }
}

/// The CPU of the API server and of etcd while the nodes report.
async fn measure(bench: &Bench, large: &Large, span: Duration) -> Result<([f64; 2], Vec<Written>)> {
    // The server is still collecting the garbage of the first lists.
    tokio::time::sleep(Duration::from_secs(bench.size(15, 0))).await;
    let reports = large.reports(bench, span)?;
    let [api, etcd] = [child_named("kube-apiserver")?, child_named("etcd")?];
    let before = [cpu_seconds(api)?, cpu_seconds(etcd)?];
    let written = large.server.play(&reports, span).await?;
    Ok(([cpu_seconds(api)? - before[0], cpu_seconds(etcd)? - before[1]], written))
}

/// Lists each kind as an informer does, and returns the paths of the watches that follow.
async fn list(client: &Client, kinds: &BTreeSet<String>) -> Result<Vec<String>> {
    let discovery = Discovery::new(client.inner.clone()).run().await?;
    let mut watches = Vec::new();
    for name in kinds {
        // A journal leaves out the group of a well-known kind. The core group comes first.
        let (kind, group) = name.split_once('.').unwrap_or((name, ""));
        let mut groups = discovery.groups_alphabetical().into_iter();
        let (resource, _) = groups
            .find_map(|one| {
                one.recommended_kind(kind).filter(|_| group.is_empty() || one.name() == group)
            })
            .with_context(|| format!("{name} is not served"))?;
        let path = DynamicObject::url_path(&resource, None);
        let list: Value = client.get(&format!("{path}?resourceVersion=0")).await?.parse()?;
        let revision = list["metadata"]["resourceVersion"].as_str().unwrap_or_default();
        watches.push(format!(
            "{path}?watch=true&allowWatchBookmarks=true&timeoutSeconds=450&resourceVersion={revision}"
        ));
    }
    Ok(watches)
}

/// Reads a watch, which is to outlast the measurement.
async fn follow(client: &Client, path: &str) -> Result<()> {
    let stream = client.inner.request_stream(http::Request::get(path).body(Vec::new())?).await?;
    std::pin::pin!(stream).read_to_end(&mut Vec::new()).await?;
    bail!("the plain watch {path} ended early")
}

pub fn run(bench: &Bench, large: &Large) -> Result<Findings> {
    let span = Duration::from_secs(bench.size(180, 1));
    let client = &large.server.client;
    bench.write("load.kubeconfig", &large.server.kubeconfig(None))?;
    let mut watch = bench.uplevel("watch --kubeconfig load.kubeconfig --artifacts load")?;
    watch.until(WATCHING)?;
    let (own, written) = bench.runtime.block_on(measure(bench, large, span))?;
    watch.interrupt()?;
    let ended = watch.finish()?.exits(&[0])?;
    let journal = Journal::read(&bench.path("load"))?;
    let lost = written.iter().filter(|write| !journal.received.contains_key(&write.trace)).count();
    ensure!(lost == 0, "the journal lacks {lost} of the nodes' {} reports", written.len());
    ensure!(!journal.kinds.is_empty(), "the journal names no watched kind");

    let (theirs, _) = bench.runtime.block_on(async {
        let watches = list(client, &journal.kinds).await?;
        tokio::select! {
            Err(error) = try_join_all(watches.iter().map(|path| follow(client, path))) => Err(error),
            measured = measure(bench, large, span) => measured,
        }
    })?;

    let mut found = Findings::default();
    found.figure(format!("{}, with {} node reports in {span:?}", large.title, written.len()));
    let plain = format!("a plain watch of the same {} kinds", journal.kinds.len());
    for (who, [api, etcd]) in [("uplevel", own), (&plain, theirs)] {
        found.figure(format!("CPU under {who}: the API server {api:.2} s, etcd {etcd:.2} s"));
    }
    found.figure(format!("the API server takes {:.2} times as much", own[0] / theirs[0]));
    found.figure(format!(
        "uplevel itself, with its first lists: {:.1} s of CPU and {:.0} MB",
        ended.cpu, ended.megabytes
    ));
    found.target("at most 1.5 times the API server's CPU", own[0] <= 1.5 * theirs[0]);
    Ok(found)
}
