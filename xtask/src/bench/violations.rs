//! Short violations: how many uplevel catches, and how many each poller does.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;

use super::{
    Bench, Findings, POLLERS,
    client::{Client, Cluster, MAPS},
};
use crate::{items, read_json};

const LANES: usize = 2;

/// One in ten lasts until the very next write. The rest are spread evenly, by ratio, from 1 ms to 2 s.
fn lengths(count: usize) -> Vec<Duration> {
    let length = |index: usize| match (index * 10).checked_sub(count) {
        None => Duration::ZERO,
        Some(place) => {
            Duration::from_millis(1).mul_f64(2000_f64.powf(place as f64 / (9 * count - 10) as f64))
        }
    };
    let mut all: Vec<_> = (0..count).map(length).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut all);
    all
}

/// Each violation has its own value, and a harmless write follows it.
async fn stage(client: &Client, lane: usize, lengths: &[Duration]) -> Result<()> {
    let map = format!("lane-{lane}");
    let mut random = fastrand::Rng::with_seed(lane as u64);
    for (index, length) in lengths.iter().enumerate().skip(lane).step_by(LANES) {
        client.set_map(&map, &format!("bad-{index}")).await?;
        if !length.is_zero() {
            sleep(*length).await;
        }
        client.set_map(&map, "good").await?;
        client.set_map(&map, &format!("good-{index}")).await?;
        sleep(Duration::from_millis(random.u64(..200))).await;
    }
    Ok(())
}

pub fn run(bench: &Bench, Cluster { client, .. }: &Cluster) -> Result<Findings> {
    let count = bench.size(200, 6);
    let mut found = Findings::default();
    let rule = json!({"name": "good", "for": "ConfigMap", "selector": "bench=lane", "always": "self.data.value.startsWith('good')", "message": "{{ self.data.value }}"});
    bench.write(
        "good.yaml",
        &json!({"apiVersion": "uplevel/v1", "kind": "Rules", "rules": [rule]}),
    )?;
    (0..LANES).try_for_each(|lane| {
        bench.runtime.block_on(client.create_map(&format!("lane-{lane}"), "good"))
    })?;
    let mut watch =
        bench.uplevel("watch --kubeconfig kc --rules good.yaml --artifacts violations")?;
    watch.until("watching https://")?;
    let lengths = lengths(count);
    let pollers = bench.runtime.block_on(async {
        let pollers = POLLERS
            .map(|interval| client.poll(format!("{MAPS}?labelSelector=bench%3Dlane"), interval));
        try_join_all((0..LANES).map(|lane| stage(client, lane, &lengths))).await.map(|_| pollers)
    })?;
    for (interval, poller) in POLLERS.iter().zip(pollers) {
        let answers = poller.stop()?;
        let values = answers
            .iter()
            .flat_map(|(_, list)| items(&list["items"]))
            .filter_map(|map| map["data"]["value"].as_str());
        let caught: BTreeSet<_> = values.filter(|value| value.starts_with("bad")).collect();
        found.figure(format!("a poller at {interval:?} caught {} of {count}", caught.len()));
    }
    watch.interrupt()?;
    watch.finish()?.exits(&[1])?;
    let result = read_json(&bench.path("violations/result.json"))?;
    let reported: Vec<_> = items(&result["findings"]).map(|finding| &finding["message"]).collect();
    let caught = (0..count)
        .filter(|index| reported.iter().any(|message| **message == format!("bad-{index}")))
        .count();
    let alarms = reported.len() - caught;
    found.figure(format!("uplevel caught {caught} of {count}, with {alarms} false alarms"));
    ensure!(caught == count && alarms == 0, "{}", found.figures.join("\n"));
    found.target("all caught, and no false alarm", caught == count && alarms == 0);
    Ok(found)
}
