//! What a verdict rests on: the kinds that were seen, the files that were not, and whether an
//! upgrade had ended.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::cluster::{ClusterSummary, node_pools};
use crate::{
    journal::{Access, Cluster, Fields, Phase, World},
    model::{KindRef, kinds},
};

/// The evidence behind a verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Basis {
    /// How many objects there were at the end, of each kind that a rule reads and that had any.
    pub seen: BTreeMap<String, usize>,
    /// The kinds that a rule reads, and of which there was no object.
    pub absent: Vec<String>,
    /// Those that could not be read, or were not recorded.
    pub unreadable: Vec<String>,
    pub upgrade: UpgradeState,
    /// The first of a capture's files that gave no objects, and how many there were in all.
    pub skipped_files: Vec<String>,
    pub skipped_count: usize,
}

/// Where the clusters' upgrades stood at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UpgradeState {
    /// Nothing that was seen tells of one.
    #[default]
    NotSeen,
    Ended,
    /// An upgrade or an install had yet to reach some control plane, pool or node.
    UnderWay,
}

fn upgrade_state(world: &World, cluster: &Cluster, summary: &ClusterSummary) -> UpgradeState {
    let mut pools =
        cluster.list(&kinds::CONFIG_POOL).map(|pool| &**pool).chain(node_pools(world, cluster));
    let rolling = pools.any(|pool| {
        ["Updating", "UpdatingVersion"].iter().any(|kind| pool.condition(kind).is_true())
    });
    let mut hosted = cluster.list(&kinds::HOSTED_CLUSTER);
    let hosted = hosted.any(|one| one.text("status.version.history.0.state") == "Partial");
    let mixed = cluster.cluster_version().is_none() && summary.kubelets.len() > 1;
    if summary.phase != Phase::Settled || rolling || hosted || mixed {
        UpgradeState::UnderWay
    } else if summary.from.is_some() {
        UpgradeState::Ended
    } else {
        UpgradeState::NotSeen
    }
}

impl Basis {
    /// The most skipped files that are named.
    const MOST_FILES: usize = 100;

    /// Takes stock of the last state, for rules that read these kinds.
    pub(super) fn of<'a>(
        world: &World,
        summaries: &[ClusterSummary],
        read: impl Iterator<Item = &'a KindRef>,
        skipped: &[String],
    ) -> Self {
        let clusters = || world.clusters().filter(|cluster| cluster.baselined);
        let states =
            clusters().zip(summaries).map(|(one, summary)| upgrade_state(world, one, summary));
        let mut basis = Self {
            upgrade: states.max().unwrap_or_default(),
            skipped_files: skipped.iter().take(Self::MOST_FILES).cloned().collect(),
            skipped_count: skipped.len(),
            ..Self::default()
        };
        let read: BTreeSet<_> = read.filter(|kind| !kind.is_own()).collect();
        let is_repeated =
            |kind: &KindRef| read.iter().any(|wider| *wider != kind && wider.covers(kind));
        // Nobody need be told of a permission that uplevel did not ask for.
        let is_unasked = |kind: &KindRef| {
            kinds::WATCHED_ON_REQUEST.iter().any(|rare| kind.matches(rare))
                && clusters().all(|one| one.access(kind).is_none())
        };
        for kind in read.iter().filter(|kind| !is_repeated(kind) && !is_unasked(kind)) {
            let count = |one: &Cluster| one.kinds(kind).flat_map(|kind| one.list(kind)).count();
            let is_unreadable =
                |one: &Cluster| matches!(one.access(kind), None | Some(Access::Denied(_)));
            match clusters().map(count).sum() {
                _ if clusters().any(is_unreadable) => basis.unreadable.push(kind.to_string()),
                0 => basis.absent.push(kind.to_string()),
                count => drop(basis.seen.insert(kind.to_string(), count)),
            }
        }
        basis
    }
}
