//! Where each cluster stands, as lines and tables that every report can show.

use super::{
    cluster::{config_pool, node_pools},
    indicators::node_state,
    text::plain,
};
use crate::{
    journal::{
        Cluster, Condition, Facts, Fields, Object, Phase, World,
        relations::{bad_condition, config_pool_nodes, node_pool_nodes},
    },
    model::{ClusterName, HumanDuration, Time, kinds},
};

/// The most rows that are kept of a table.
const MOST_ROWS: usize = 100;
/// The most characters that are kept of a line or a cell.
const LONGEST_TEXT: usize = 700;

/// A table in the manner of `kubectl get`.
#[derive(Clone, Debug)]
pub struct Table {
    pub headings: Vec<&'static str>,
    /// The first rows, whose text is safe to show.
    pub rows: Vec<Vec<String>>,
    /// How many rows there were in all.
    pub total: usize,
}

impl Table {
    /// `headings` are separated by spaces. There is no table without rows.
    pub fn new(headings: &'static str, rows: &[Vec<String>]) -> Option<Self> {
        let safe = |row: &Vec<String>| row.iter().map(|cell| plain(cell, LONGEST_TEXT)).collect();
        (!rows.is_empty()).then(|| Self {
            headings: headings.split(' ').collect(),
            rows: rows.iter().take(MOST_ROWS).map(safe).collect(),
            total: rows.len(),
        })
    }
}

/// Where one cluster stands.
#[derive(Clone, Debug)]
pub struct ClusterStatus {
    pub name: ClusterName,
    /// Each line, with its label.
    pub lines: Vec<(&'static str, String)>,
    /// The pools and hosted clusters, and whatever else is busy or unhealthy.
    pub tables: Vec<Table>,
    /// Every operator and every node, healthy or not.
    pub listings: Vec<Table>,
}

/// Describes each cluster as of `now`.
pub fn of(world: &World, now: Time) -> Vec<ClusterStatus> {
    let describe = |cluster: &Cluster| {
        let name = cluster.name.clone();
        let status =
            ClusterStatus { name, lines: Vec::new(), tables: Vec::new(), listings: Vec::new() };
        let mut builder = StatusBuilder { world, now, status };
        builder.cluster(cluster);
        builder.status
    };
    world.clusters().filter(|cluster| cluster.baselined).map(describe).collect()
}

/// One cluster's status, as it is being put together.
struct StatusBuilder<'a> {
    world: &'a World,
    now: Time,
    status: ClusterStatus,
}

impl StatusBuilder<'_> {
    fn line(&mut self, label: &'static str, text: &str) {
        self.status.lines.push((label, plain(text, LONGEST_TEXT)));
    }

    fn age(&self, since: Option<Time>) -> String {
        since.map_or("-".into(), |since| HumanDuration::between(since, self.now).to_string())
    }

    fn table(&mut self, headings: &'static str, rows: &[Vec<String>]) {
        self.status.tables.extend(Table::new(headings, rows));
    }

    /// Adds all about one cluster.
    fn cluster(&mut self, cluster: &Cluster) {
        let facts = Facts::of(cluster);
        match cluster.cluster_version() {
            Some(version) => self.version(version, &facts),
            None if !facts.to.is_empty() => self.line("Kubernetes", &facts.to),
            None => self.line("Version", "not captured"),
        }
        let nodes: Vec<_> = cluster.list(&kinds::NODE).collect();
        if !nodes.is_empty() {
            let ready = nodes.iter().filter(|node| node.condition("Ready").is_true()).count();
            self.line("Nodes", &format!("{ready} of {} ready", nodes.len()));
        }
        self.operators(cluster, &facts);
        self.pools(cluster);
        self.hosted(cluster);
        let rows: Vec<_> = nodes.iter().filter_map(|node| self.node(node)).collect();
        self.table("NODE STATE KUBELET MESSAGE", &rows);
        self.listings(cluster);
    }

    /// Adds the listings, with the columns of `oc get clusteroperators` and `oc get nodes`.
    fn listings(&mut self, cluster: &Cluster) {
        let operators = cluster.list(&kinds::OPERATOR).map(|operator| {
            let conditions =
                ["Available", "Progressing", "Degraded"].map(|kind| operator.condition(kind));
            let identity = [operator.name(), operator.version_of("operator")];
            let cells = identity.into_iter().chain(conditions.map(Condition::status));
            cells.map(str::to_owned).chain([self.age(conditions[0].since())]).collect()
        });
        let operators: Vec<_> = operators.collect();
        let nodes = cluster.list(&kinds::NODE).map(|node| {
            let ready = if node.condition("Ready").is_true() { "Ready" } else { "NotReady" };
            let cordon = if node.flag("spec.unschedulable") { ",SchedulingDisabled" } else { "" };
            let labels = node.labels().as_map().into_iter().flat_map(|labels| labels.iter());
            let roles = labels.filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
            vec![
                node.name().to_owned(),
                format!("{ready}{cordon}"),
                roles.collect::<Vec<_>>().join(","),
                node.text("status.nodeInfo.kubeletVersion").to_owned(),
                node.text("status.nodeInfo.osImage").to_owned(),
            ]
        });
        let nodes: Vec<_> = nodes.collect();
        let tables = [
            Table::new("OPERATOR VERSION AVAILABLE PROGRESSING DEGRADED SINCE", &operators),
            Table::new("NODE STATUS ROLES KUBELET OS-IMAGE", &nodes),
        ];
        self.status.listings.extend(tables.into_iter().flatten());
    }

    /// Adds where a ClusterVersion stands, and its conditions that are not healthy.
    fn version(&mut self, version: &Object, facts: &Facts) {
        let started = version.time("status.history.0.startedTime");
        let completed = version.time("status.history.0.completionTime");
        let from =
            if facts.from.is_empty() { String::new() } else { format!(" from {}", facts.from) };
        let timing = match started.zip(completed).filter(|_| facts.phase == Phase::Settled) {
            Some((start, end)) => format!(
                "settled {} ago, having taken {}",
                self.age(Some(end)),
                HumanDuration::between(start, end)
            ),
            None => format!("{} for {}", facts.phase, self.age(started)),
        };
        self.line("Version", &format!("{}{from}: {timing}", facts.to));
        self.line("Progress", version.condition("Progressing").message());
        for (kind, healthy) in [
            ("Failing", "False"),
            ("ReleaseAccepted", "True"),
            ("Invalid", "False"),
            ("Upgradeable", "True"),
        ] {
            let condition = version.condition(kind);
            if !condition.is_absent() && condition.status() != healthy {
                self.line("Note", &format!("for {}, {condition}", self.age(condition.since())));
            }
        }
    }

    /// Adds the operators' counts, and a table of those that are unhealthy or busy.
    fn operators(&mut self, cluster: &Cluster, facts: &Facts) {
        let operators: Vec<_> = cluster.list(&kinds::OPERATOR).collect();
        if operators.is_empty() {
            return;
        }
        let behind = |operator: &Object| operator.version_of("operator") != facts.to;
        let busy = |operator: &Object| operator.condition("Progressing").is_true();
        let count = |test: &dyn Fn(&Object) -> bool| {
            operators.iter().filter(|operator| test(operator)).count()
        };
        let total = operators.len();
        let updated = count(&|o| !behind(o));
        let updating = count(&|o| behind(o) && busy(o));
        let share = updated * 100 / total;
        let waiting = total - updated - updating;
        let unhealthy = count(&|o| bad_condition(o).is_some());
        self.line("Operators", &format!("{updated} of {total} updated ({share}%), {updating} updating, {waiting} waiting; {unhealthy} unhealthy"));
        let row = |operator: &Object, condition: Condition| {
            vec![
                operator.name().to_owned(),
                operator.version_of("operator").to_owned(),
                self.age(condition.since()),
                condition.to_string(),
            ]
        };
        let unhealthy =
            operators.iter().filter_map(|operator| Some(row(operator, bad_condition(operator)?)));
        let working =
            operators.iter().filter(|operator| busy(operator) && bad_condition(operator).is_none());
        let rows: Vec<_> = unhealthy
            .chain(working.map(|operator| row(operator, operator.condition("Progressing"))))
            .collect();
        self.table("OPERATOR VERSION FOR STATE", &rows);
    }

    /// Adds the table of MachineConfigPools.
    fn pools(&mut self, cluster: &Cluster) {
        let rows = cluster.list(&kinds::CONFIG_POOL).map(|pool| {
            let counts = config_pool(pool);
            let state = ["Degraded", "Updating", "Updated"]
                .into_iter()
                .find(|kind| pool.condition(kind).is_true());
            let draining = config_pool_nodes(cluster, pool)
                .filter(|node| node.flag("spec.unschedulable"))
                .count();
            vec![
                pool.name().to_owned(),
                if counts.paused { "Paused" } else { state.unwrap_or("Pending") }.to_owned(),
                self.age(pool.condition(state.unwrap_or("Updated")).since()),
                format!("{}/{}", counts.updated, counts.machines),
                draining.to_string(),
                counts.degraded.to_string(),
            ]
        });
        self.table("POOL STATE FOR UPDATED CORDONED DEGRADED", &rows.collect::<Vec<_>>());
    }

    /// Adds the tables of HostedClusters, NodePools, and hosts that are not at rest.
    fn hosted(&mut self, cluster: &Cluster) {
        let rows = cluster.list(&kinds::HOSTED_CLUSTER).map(|hosted| {
            let [version, state] = ["version", "state"]
                .map(|key| hosted.at("status.version.history.0").text(key).to_owned());
            let available = hosted.condition("Available").status();
            let progress = hosted.condition("ClusterVersionProgressing").message();
            vec![
                format!("{}/{}", hosted.namespace(), hosted.name()),
                version,
                state,
                available.to_owned(),
                progress.to_owned(),
            ]
        });
        self.table("HOSTEDCLUSTER VERSION HISTORY AVAILABLE MESSAGE", &rows.collect::<Vec<_>>());
        let rows = node_pools(self.world, cluster).map(|pool| {
            let rollout = ["UpdatingVersion", "UpdatingConfig"]
                .into_iter()
                .find(|kind| pool.condition(kind).is_true());
            let idle = if pool.condition("Ready").is_true() { "Ready" } else { "NotReady" };
            let wanted = pool.number("spec.replicas").max(pool.number("spec.autoScaling.min"));
            let ready = node_pool_nodes(cluster, pool)
                .filter(|node| node.condition("Ready").is_true())
                .count();
            let messages =
                ["Ready", rollout.unwrap_or("Ready")].map(|kind| pool.condition(kind).message());
            vec![
                pool.name().to_owned(),
                pool.text("status.version").to_owned(),
                pool.text("spec.management.upgradeType").to_owned(),
                if pool.deleting() { "Deleting" } else { rollout.unwrap_or(idle) }.to_owned(),
                format!("{}/{wanted}", pool.number("status.replicas").max(ready as i64)),
                messages
                    .into_iter()
                    .find(|message| !message.is_empty())
                    .unwrap_or_default()
                    .to_owned(),
            ]
        });
        self.table("NODEPOOL VERSION TYPE STATE NODES MESSAGE", &rows.collect::<Vec<_>>());
        let unsettled = |host: &&std::sync::Arc<Object>| {
            !host.text("status.errorType").is_empty()
                || host.text("status.provisioning.state").ends_with("ing")
        };
        let rows = cluster.list(&kinds::HOST).filter(unsettled).map(|host| {
            let [state, error] = ["status.provisioning.state", "status.errorMessage"]
                .map(|path| host.text(path).to_owned());
            vec![format!("{}/{}", host.namespace(), host.name()), state, error]
        });
        self.table("HOST STATE ERROR", &rows.collect::<Vec<_>>());
    }

    /// A row for a node that is not simply in service.
    fn node(&self, node: &Object) -> Option<Vec<String>> {
        let indicator = node_state(node)?;
        let message = match indicator.condition {
            Some(ready) => format!("for {}, {ready}", self.age(indicator.since)),
            None => indicator.says.to_owned(),
        };
        Some(vec![
            node.name().to_owned(),
            indicator.label.into_owned(),
            node.text("status.nodeInfo.kubeletVersion").to_owned(),
            message,
        ])
    }
}
