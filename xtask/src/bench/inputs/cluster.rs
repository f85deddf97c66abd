//! A cluster whose worker pool rolls again and again: each node is drained, rebooted and freed.

use serde_json::Value;

use super::{
    Maker, Story, Verb, add,
    apps::{self, App, Sort},
    events::Events,
    name_of, nodes, platform,
    pods::{self, Owner, Pod, Pods, Stage},
};

const MASTERS: usize = 3;
const OPERATORS: usize = 33;
/// Of each node's pods, these are of DaemonSets.
const DAEMONS: usize = 7;
const MOST_APPS: usize = 400;
const REPORT_MILLIS: i64 = 300_000;

pub struct Cluster {
    maker: Maker,
    nodes: Vec<Value>,
    pods: Pods,
    /// For each node.
    placed: Vec<Vec<Pod>>,
    /// These two are for each application.
    owners: Vec<Owner>,
    workloads: Vec<Value>,
    operators: Vec<Value>,
    workers: Value,
    events: Events,
    rolling: usize,
    reports: usize,
    next_report: i64,
}

impl Cluster {
    /// Nodes and pods alone, which any API server can hold.
    pub fn plain(mut maker: Maker, nodes: usize, pods_each: usize) -> Self {
        let images = nodes::images(&mut maker);
        let configs = ["master", "worker"].map(|role| (role, platform::config(&mut maker, role)));
        let nodes = (0..nodes).map(|index| {
            let (role, config) = &configs[usize::from(index >= MASTERS)];
            let mut node = nodes::node(&mut maker, index, role, config, &images);
            maker.record(Verb::Create, &mut node);
            node
        });
        let nodes: Vec<_> = nodes.collect();
        let count = (DAEMONS + 3 * nodes.len()).min(MOST_APPS);
        let sort = |index| if index < DAEMONS { Sort::DaemonSet } else { Sort::Deployment };
        let mut pods =
            Pods::new((0..count).map(|index| App::new(&mut maker, sort(index), index)).collect());
        let owners = (0..count).map(|app| {
            // Two in five are the platform's, which the rules look at more closely.
            let namespace = match app < DAEMONS || app % 5 < 2 {
                true => format!("openshift-part-{}", app % 59),
                false => format!("team-{}", app / 3),
            };
            Owner::new(&mut maker, app, namespace)
        });
        let owners: Vec<_> = owners.collect();
        let placed = nodes.iter().map(|node| {
            let place = |slot| {
                let app = if slot < DAEMONS { slot } else { maker.random.usize(DAEMONS..count) };
                pods.running(&mut maker, owners[app].clone(), node)
            };
            (0..pods_each).map(place).collect()
        });
        Self {
            placed: placed.collect(),
            next_report: maker.millis,
            maker,
            nodes,
            pods,
            owners,
            workloads: Vec::new(),
            operators: Vec::new(),
            workers: Value::Null,
            events: Events::default(),
            rolling: MASTERS,
            reports: 0,
        }
    }

    /// With a version, operators, pools and workloads too, and four changes a second.
    pub fn openshift(maker: Maker, nodes: usize, pods_each: usize) -> Self {
        let mut cluster = Self::plain(maker, nodes, pods_each);
        let Self { ref mut maker, ref mut workloads, ref mut operators, .. } = cluster;
        let mut counts = vec![0; cluster.owners.len()];
        cluster.placed.iter().flatten().for_each(|pod| counts[pod.owner.app] += 1);
        for (app, owner) in cluster.pods.apps.iter().zip(&cluster.owners) {
            workloads.push(app.workload(maker, &owner.namespace, counts[owner.app]));
        }
        operators.extend((0..OPERATORS).map(|index| platform::operator(maker, index)));
        let pools = [("master", 0, MASTERS), ("worker", MASTERS, nodes - MASTERS)];
        let [mut masters, workers] = pools.map(|(role, first, count)| {
            platform::pool(maker, role, nodes::config_of(&cluster.nodes[first]), count)
        });
        cluster.workers = workers;
        let single = [&mut masters, &mut cluster.workers, &mut platform::version(maker)];
        for object in workloads.iter_mut().chain(operators).chain(single) {
            maker.record(Verb::Create, object);
        }
        maker.pace = 250;
        cluster
    }

    pub(super) fn into_maker(self) -> Maker {
        self.maker
    }

    /// Makes the next node in turn report its status.
    pub fn report(&mut self) {
        let turn = self.reports % self.nodes.len();
        nodes::report(&mut self.maker, &mut self.nodes[turn]);
        self.reports += 1;
    }

    /// Makes a pod of the platform's crash since long ago, and names the rule that this breaks.
    pub fn add_crashing_pod(&mut self) -> &'static str {
        let owner = self.owners[0].clone();
        let mut pod = self.pods.running(&mut self.maker, owner, &self.nodes[0]);
        self.maker.changes.pop();
        pod.restarts = 3;
        self.pods.record(&mut self.maker, &mut pod, (Verb::Create, Stage::Crashing));
        "no-crash-loops"
    }

    /// What goes on whatever else does.
    fn background(&mut self) {
        while self.next_report < self.maker.millis {
            self.next_report += REPORT_MILLIS / self.nodes.len().max(20) as i64;
            self.report();
        }
        self.events.expire(&mut self.maker);
        let maker = &mut self.maker;
        if maker.chance(20) {
            let operator = &mut self.operators[maker.random.usize(..OPERATORS)];
            let message = format!(
                "DeploymentAvailable: {} of {} pods of {} are available",
                maker.random.u8(2..5),
                maker.random.u8(4..7),
                name_of(operator)
            );
            maker.set_condition(operator, ("Available", "True", "AsExpected", &message));
            maker.record(Verb::Status, operator);
        }
    }

    /// Takes a pod through these steps, after which its workload has so many more that are ready.
    fn step(&mut self, pod: &mut Pod, steps: &[(Verb, Stage)], more: i64) {
        let app = pod.owner.app;
        for &(verb, stage) in steps {
            self.pods.record(&mut self.maker, pod, (verb, stage));
            if verb != Verb::Remove {
                self.events.of_pod(&mut self.maker, pod, &self.pods.apps[app], stage);
            }
        }
        apps::count_ready(&mut self.workloads[app], more);
        self.maker.record(Verb::Status, &mut self.workloads[app]);
    }

    fn replace(&mut self, mut pod: Pod, node: usize) {
        self.step(&mut pod, &pods::STOP, -1);
        let mut new = self.pods.fresh(&mut self.maker, pod.owner, &self.nodes[node]);
        self.step(&mut new, &pods::START, 1);
        self.placed[node].push(new);
        self.background();
    }

    fn update(&mut self, index: usize, config: &str) {
        let [drain, free] = ["drain", "uncordon"].map(|verb| format!("{verb}-{config}"));
        let Self { maker, events, .. } = self;
        let node = &mut self.nodes[index];
        nodes::annotate(maker, node, &[("desiredConfig", config)]);
        nodes::annotate(maker, node, &[("state", "Working"), ("desiredDrain", &drain)]);
        nodes::cordon(maker, node, true);
        events.of_node(maker, node, "Normal", "NodeNotSchedulable");

        let (daemons, evicted): (Vec<_>, Vec<_>) =
            self.placed[index].drain(..).partition(|pod| pod.owner.app < DAEMONS);
        for pod in evicted {
            let other = (index + self.maker.random.usize(1..self.nodes.len())) % self.nodes.len();
            self.replace(pod, other);
        }

        let Self { maker, events, .. } = self;
        let node = &mut self.nodes[index];
        nodes::annotate(maker, node, &[("lastAppliedDrain", &drain)]);
        maker.set_condition(node, nodes::SILENT);
        maker.record(Verb::Status, node);
        events.of_node(maker, node, "Warning", "Rebooted");
        node["status"]["nodeInfo"]["bootID"] = maker.uid().into();
        maker.set_condition(node, nodes::READY);
        nodes::report(maker, node);
        events.of_node(maker, node, "Normal", "NodeReady");
        daemons.into_iter().for_each(|pod| self.replace(pod, index));

        let Self { maker, events, .. } = self;
        let node = &mut self.nodes[index];
        nodes::annotate(maker, node, &[("desiredDrain", &free)]);
        nodes::cordon(maker, node, false);
        events.of_node(maker, node, "Normal", "NodeSchedulable");
        let done = [("lastAppliedDrain", &*free), ("currentConfig", config), ("state", "Done")];
        nodes::annotate(maker, node, &done);
    }
}

impl Story for Cluster {
    fn maker(&mut self) -> &mut Maker {
        &mut self.maker
    }

    /// Updates one node.
    fn advance(&mut self) {
        let Self { maker, workers, .. } = self;
        if self.rolling == MASTERS {
            workers["spec"]["configuration"]["name"] = platform::config(maker, "worker").into();
            add(&mut workers["metadata"]["generation"], 1);
            maker.record(Verb::Edit, workers);
            platform::report_pool(maker, workers, 0);
        }
        let config = workers["spec"]["configuration"]["name"].clone();
        self.update(self.rolling, config.as_str().unwrap_or_default());
        self.rolling += 1;
        platform::report_pool(&mut self.maker, &mut self.workers, self.rolling - MASTERS);
        if self.rolling == self.nodes.len() {
            self.rolling = MASTERS;
        }
    }

    fn violate(&mut self) -> &'static str {
        self.maker.set_condition(&mut self.nodes[0], nodes::FULL);
        nodes::report(&mut self.maker, &mut self.nodes[0]);
        "node-has-disk"
    }
}
