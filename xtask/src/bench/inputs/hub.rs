//! A HyperShift hub on which Machines and pods are replaced, many at a time.

use serde_json::{Value, json};

use super::{
    Cluster, Maker, Story, Verb, add,
    apps::{App, Sort},
    hosted, name_of, nodes, platform,
    pods::{self, Owner, Pod, Pods},
};

/// How many pieces of work are under way at once.
const AT_ONCE: usize = 20;
const PODS_ON_A_NODE: usize = 200;

struct Pool {
    object: Value,
    set: Value,
    /// The oldest first.
    machines: Vec<Value>,
}

/// What a piece of work is about, by its index. No two are about the same thing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Pool(usize),
    Hosted(usize),
    Pod(usize),
    Node(usize),
}

pub struct Hub {
    maker: Maker,
    hosted: Vec<Value>,
    pools: Vec<Pool>,
    nodes: Vec<Value>,
    shapes: Pods,
    pods: Vec<Pod>,
    /// Each with the number of its next step.
    work: Vec<(Subject, usize)>,
}

impl Hub {
    /// A small OpenShift cluster with these hosted clusters, and two changes a second.
    pub fn recorded(clusters: usize) -> Self {
        let mut maker = Cluster::openshift(Maker::dated(), 6, 10).into_maker();
        maker.pace = 0;
        let mut hub = Self::new(maker, clusters, 0);
        hub.maker.pace = 500;
        hub
    }

    /// With the pods of the control planes, and nodes to hold them.
    pub fn live(clusters: usize, followed: usize, pods_each: usize) -> Self {
        let mut hub = Self::new(Maker::current(), clusters, followed);
        let Self { ref mut maker, ref mut nodes, ref mut shapes, .. } = hub;
        let images = nodes::images(maker);
        let config = platform::config(maker, "worker");
        for index in 0..(clusters * pods_each).div_ceil(PODS_ON_A_NODE) {
            nodes.push(nodes::node(maker, index, "worker", &config, &images));
            maker.record(Verb::Create, &mut nodes[index]);
        }
        // A quarter of the pods are second copies.
        let apps = pods_each * 3 / 4;
        *shapes =
            Pods::new((0..apps).map(|app| App::new(maker, Sort::ControlPlane, app)).collect());
        for cluster in &hub.hosted {
            let namespace = hosted::control_plane_namespace(name_of(cluster));
            let owners: Vec<_> =
                (0..apps).map(|app| Owner::new(maker, app, namespace.clone())).collect();
            for owner in owners.iter().cycle().take(pods_each) {
                let node = &nodes[maker.random.usize(..nodes.len())];
                hub.pods.push(shapes.running(maker, owner.clone(), node));
            }
        }
        hub
    }

    fn new(mut maker: Maker, clusters: usize, followed: usize) -> Self {
        let (mut hosted, mut pools) = (Vec::new(), Vec::new());
        for index in 0..clusters {
            let mut cluster = hosted::hosted_cluster(&mut maker, index, index < followed);
            maker.record(Verb::Create, &mut cluster);
            for zone in ['a', 'b'] {
                let size = maker.random.usize(2..=5);
                let mut object = hosted::node_pool(&mut maker, &cluster, zone, size);
                maker.record(Verb::Create, &mut object);
                let set = json!({"name": format!("{}-{}", name_of(&object), maker.suffix(5)), "uid": maker.uid()});
                let machines = maker.list(size..=size, |maker, _| {
                    let mut machine = hosted::machine(maker, &object, &set);
                    maker.record(Verb::Create, &mut machine);
                    machine
                });
                pools.push(Pool { object, set, machines });
            }
            hosted.push(cluster);
        }
        let shapes = Pods::new(Vec::new());
        Self { maker, hosted, pools, nodes: Vec::new(), shapes, pods: Vec::new(), work: Vec::new() }
    }

    /// The names of the hosted clusters that have the label.
    pub fn followed(&self) -> impl Iterator<Item = &str> {
        let (key, value) = hosted::FOLLOWED;
        self.hosted.iter().filter(move |one| one["metadata"]["labels"][key] == value).map(name_of)
    }

    fn choose(&mut self) -> Subject {
        let random = &mut self.maker.random;
        match random.u8(..if self.pods.is_empty() { 4 } else { 10 }) {
            0..2 => Subject::Pool(random.usize(..self.pools.len())),
            2..4 => Subject::Hosted(random.usize(..self.hosted.len())),
            4 => Subject::Node(random.usize(..self.nodes.len())),
            _ => Subject::Pod(random.usize(..self.pods.len())),
        }
    }

    /// Replaces a pool's oldest Machine. Like the three below, it says whether a step remains.
    fn replace_machine(&mut self, index: usize, step: usize) -> bool {
        let maker = &mut self.maker;
        let Pool { object, set, machines } = &mut self.pools[index];
        match step {
            0 => {
                machines[0]["metadata"]["deletionTimestamp"] = maker.now().into();
                maker.record(Verb::Terminate, &mut machines[0]);
            }
            1 => hosted::record_machine(maker, &machines[0], Verb::Status, "Deleting"),
            2 | 8 => {
                let waiting = format!("Machine {}: NotReady", name_of(&machines[0]));
                let (more, status, reason, message) = match step {
                    2 => (-1, "False", "NotReady", &*waiting),
                    _ => (1, "True", "AsExpected", "All is well"),
                };
                add(&mut object["status"]["replicas"], more);
                for kind in ["AllMachinesReady", "AllNodesHealthy", "Ready"] {
                    maker.set_condition(object, (kind, status, reason, message));
                }
                maker.record(Verb::Status, object);
            }
            3 => hosted::record_machine(maker, &machines.remove(0), Verb::Remove, "Deleting"),
            4 => {
                let mut new = hosted::machine(maker, object, set);
                new["metadata"]["creationTimestamp"] = maker.now().into();
                hosted::record_machine(maker, &new, Verb::Create, "Pending");
                machines.push(new);
            }
            _ => {
                let phase = ["Provisioning", "Provisioned", "Running"][step - 5];
                hosted::record_machine(maker, &machines[machines.len() - 1], Verb::Status, phase);
            }
        }
        step < 8
    }

    /// A control plane is Degraded for a moment whenever one of its pods moves.
    fn degrade(&mut self, index: usize, step: usize) -> bool {
        let message = format!("{} deployment has 1 unavailable replicas", self.maker.words());
        let condition = match step {
            0 => ("Degraded", "True", "UnavailableReplicas", &*message),
            _ => hosted::NOT_DEGRADED,
        };
        self.maker.set_condition(&mut self.hosted[index], condition);
        self.maker.record(Verb::Status, &mut self.hosted[index]);
        step == 0
    }

    fn replace_pod(&mut self, index: usize, step: usize) -> bool {
        let Self { maker, shapes, nodes, .. } = self;
        let pod = &mut self.pods[index];
        let steps = [&pods::STOP[..], &pods::START].concat();
        if step == pods::STOP.len() {
            let node = &nodes[maker.random.usize(..nodes.len())];
            *pod = shapes.fresh(maker, pod.owner.clone(), node);
        }
        shapes.record(maker, pod, steps[step]);
        step + 1 < steps.len()
    }

    fn cordon(&mut self, index: usize, step: usize) -> bool {
        nodes::cordon(&mut self.maker, &mut self.nodes[index], step == 0);
        step == 0
    }
}

impl Story for Hub {
    fn maker(&mut self) -> &mut Maker {
        &mut self.maker
    }

    /// Makes one change.
    fn advance(&mut self) {
        while self.work.len() < AT_ONCE.min(self.pools.len()) {
            let subject = self.choose();
            if self.work.iter().all(|(busy, _)| *busy != subject) {
                self.work.push((subject, 0));
            }
        }
        let (subject, step) = self.work.swap_remove(self.maker.random.usize(..self.work.len()));
        let unfinished = match subject {
            Subject::Pool(index) => self.replace_machine(index, step),
            Subject::Hosted(index) => self.degrade(index, step),
            Subject::Pod(index) => self.replace_pod(index, step),
            Subject::Node(index) => self.cordon(index, step),
        };
        if unfinished {
            self.work.push((subject, step + 1));
        }
    }

    /// Only a rule that finds the pool's own HostedCluster can see this.
    fn violate(&mut self) -> &'static str {
        let pool = &mut self.pools[0].object;
        pool["status"]["version"] = "4.19.40".into();
        self.maker.record(Verb::Status, pool);
        "node-pool-not-ahead"
    }
}
