//! The tables that say exactly what was running: releases with their pullspecs, and pools.

use std::collections::BTreeMap;

use super::text;
use crate::analysis::{
    Report,
    cluster::{ClusterSummary, PoolSummary},
    plain,
    releases::{ObjectRelease, ReleaseStage},
    status::Table,
};

/// What stands for a value that the record does not have.
const UNKNOWN: &str = "-";

/// `2 on v1.31.4, 1 on v1.32.3`.
pub fn kubelets(counts: &BTreeMap<String, usize>) -> String {
    let each = counts.iter().map(|(version, nodes)| format!("{nodes} on {version}"));
    each.collect::<Vec<_>>().join(", ")
}

/// Every release and its pullspec. A hub may have hundreds, so those of the objects on a chain come
/// first.
pub fn releases(report: &Report) -> Option<Table> {
    let chained = report.chained();
    let mut all: Vec<_> = report.clusters.iter().flat_map(|cluster| &cluster.releases).collect();
    all.sort_by_key(|release| !chained.contains(&release.object));
    let row = |ObjectRelease { object, stage, version, image }: &ObjectRelease| {
        let stage = match stage {
            ReleaseStage::Previous => "was on",
            ReleaseStage::Current => "is on",
            ReleaseStage::Partial => "partly on",
            ReleaseStage::Requested => "asked for",
        };
        let [version, image] =
            [version, image].map(|known| known.clone().unwrap_or(UNKNOWN.into()));
        vec![object.cluster.to_string(), object.to_string(), stage.into(), version, image]
    };
    Table::new(
        "CLUSTER OBJECT STATE VERSION PULLSPEC",
        &all.into_iter().map(row).collect::<Vec<_>>(),
    )
}

/// `4.18.0`, or `4.18.0 (target 4.19.5)` for a pool that has yet to move.
fn pool_version(pool: &PoolSummary) -> Option<String> {
    let version = pool.versions.version.as_deref();
    match &pool.versions.target_version {
        Some(target) => Some(format!("{} (target {target})", version.unwrap_or("no version"))),
        None => version.map(str::to_owned),
    }
}

/// Every pool, with its version and those of its kubelets.
pub fn pools(report: &Report) -> Option<Table> {
    let rows = report.clusters.iter().flat_map(|cluster| {
        cluster.pool_versions.iter().map(|(name, pool)| {
            let kubelets = Some(kubelets(&pool.kubelets)).filter(|text| !text.is_empty());
            let [version, kubelets] =
                [pool_version(pool), kubelets].map(|known| known.unwrap_or(UNKNOWN.into()));
            vec![cluster.name.to_string(), name.clone(), version, kubelets]
        })
    });
    Table::new("CLUSTER POOL VERSION KUBELETS", &rows.collect::<Vec<_>>())
}

/// A cluster's pools on one line. Where a pool's version is not known, its kubelets' are given.
pub fn pools_line(cluster: &ClusterSummary) -> Option<String> {
    let each = cluster.pool_versions.iter().filter_map(|(name, pool)| {
        let by_kubelets = (!pool.kubelets.is_empty()).then(|| kubelets(&pool.kubelets));
        Some(format!("{name} {}", pool_version(pool).or(by_kubelets)?))
    });
    text::joined(each).map(|line| plain(&line, 400))
}

/// What a cluster runs on, as far as that is known.
pub fn platform(cluster: &ClusterSummary) -> Option<String> {
    let facts = [
        ("platform", &cluster.platform),
        ("channel", &cluster.channel),
        ("HyperShift", &cluster.hypershift),
    ];
    let known = facts.into_iter().filter_map(|(label, fact)| Some((label, fact.as_ref()?)));
    text::joined(known.map(|(label, fact)| format!("{label} {}", plain(fact, 300))))
}

/// The same for every cluster of which any of it is known.
pub fn platforms(report: &Report) -> Option<Table> {
    let row = |one: &ClusterSummary| Some(vec![one.name.to_string(), platform(one)?]);
    Table::new("CLUSTER ENVIRONMENT", &report.clusters.iter().filter_map(row).collect::<Vec<_>>())
}
