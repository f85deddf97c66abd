//! Everything that expressions see besides the object itself: clusters, the run, and the past.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Serialize;
use serde_json::json;

use crate::{
    journal::{
        Action, Change, Cluster, Event, Facts, Header, Object, Onset, Phase, Request, StepId,
        StepStart, World, relations::is_control_plane,
    },
    model::{ClusterName, Role, Time, kinds},
    rules::{Caching, CelValue, Scope, SharedValue},
};

/// Converts one of uplevel's own values for expressions to read.
pub fn cel_value(value: &impl Serialize) -> CelValue {
    CelValue::from(&serde_json::to_value(value).unwrap_or_default())
}

/// What an entry changed in the context.
#[derive(Default)]
pub struct ContextChange {
    /// The names whose values changed.
    pub names: Vec<&'static str>,
    /// The hosted cluster to which the change of `cluster` or `before` is confined, if it is.
    pub within: Option<ClusterName>,
    /// For an object's entry, the version that it replaced.
    pub replaced: Option<Arc<Object>>,
}

/// The world as it was at a baseline, or when an upgrade began.
pub struct Snapshot {
    /// No other snapshot of the run has the same one.
    pub id: u64,
    pub world: World,
}

/// The world, the time and the run so far, from which every expression's scope is made.
pub struct EvalContext {
    pub world: World,
    pub now: Time,
    pub caching: Caching,
    pub steps: Vec<StepStart>,
    /// Whether the run has steps, even if none has begun.
    pub planned: bool,
    pub first_step: Option<Time>,
    /// When each cluster was first read.
    baselines: BTreeMap<ClusterName, Time>,
    begun: BTreeSet<StepId>,
    requests: Vec<Request>,
    facts: BTreeMap<ClusterName, (Facts, SharedValue)>,
    /// What `before` means in each cluster.
    snapshots: BTreeMap<ClusterName, Arc<Snapshot>>,
    snapshots_taken: u64,
    vars: SharedValue,
    run: SharedValue,
}

/// Rebuilds the world as it was before an object's entry.
fn world_before(now: &World, event: &Event, replaced: Option<Arc<Object>>) -> World {
    let mut world = now.clone();
    if let Event::Object { cluster, object, .. } = event {
        let (change, object) =
            replaced.map_or((Change::Deleted, object.clone()), |old| (Change::Modified, old));
        world.apply(&Event::Object { cluster: cluster.clone(), change, object });
    }
    world
}

impl EvalContext {
    pub fn new(header: &Header, caching: Caching) -> Self {
        let vars = &header.vars;
        let now = header.started;
        let planned = !header.steps.is_empty();
        Self {
            world: World::default(),
            now,
            caching,
            steps: Vec::new(),
            first_step: None,
            baselines: BTreeMap::new(),
            begun: BTreeSet::new(),
            requests: Vec::new(),
            facts: BTreeMap::new(),
            snapshots: BTreeMap::new(),
            snapshots_taken: 0,
            vars: SharedValue::new(json!(vars)),
            run: SharedValue::new(json!({"steps": [], "requests": [], "planned": planned})),
            planned,
        }
    }

    /// Takes in the next entry.
    pub fn apply(&mut self, event: &Event) -> ContextChange {
        let describes = match event {
            Event::Object { cluster, object, .. } => {
                let informative = [kinds::CLUSTER_VERSION, kinds::INFRASTRUCTURE, kinds::OPERATOR];
                let plane = *object.kind() == kinds::NODE && is_control_plane(object);
                (plane || informative.contains(object.kind())).then_some(cluster)
            }
            Event::Cluster { cluster, .. }
            | Event::Server { cluster, .. }
            | Event::Upgrading { cluster, .. } => Some(cluster),
            _ => None,
        };
        let server = matches!(event, Event::Server { .. }).then(|| self.world.clone());
        let mut changed = ContextChange { replaced: self.world.apply(event), ..Default::default() };
        if let Some(cluster) = describes {
            // A copy of the world makes its next change costly, so this one is made only when needed.
            let replaced = changed.replaced.clone();
            self.update_facts(
                cluster,
                |now| server.unwrap_or_else(|| world_before(now, event, replaced)),
                &mut changed,
            );
            let is_hosted = self.world.cluster(cluster).is_some_and(|one| one.role == Role::Hosted);
            changed.within = is_hosted.then(|| cluster.clone());
        }
        match event {
            Event::Baseline { cluster } => {
                let snapshot = self.snapshot(self.world.clone());
                self.snapshots.insert(cluster.clone(), snapshot);
                self.baselines.insert(cluster.clone(), self.now);
            }
            Event::StepStart(start) => {
                self.first_step.get_or_insert(self.now);
                self.steps.retain(|active| active.step != start.step);
                self.steps.push(start.clone());
                // A step that is resumed begins no second upgrade.
                if self.begun.insert(start.step) && start.action == Action::Upgrade {
                    self.upgrade_begins(&start.cluster, self.world.clone(), &mut changed);
                }
            }
            Event::Request(request) => self.requests.push(request.clone()),
            Event::StepEnd(end) => self.steps.retain(|active| active.step != end.step),
            _ => {}
        }
        if matches!(event, Event::StepStart(_) | Event::Request(_) | Event::StepEnd(_)) {
            self.run = SharedValue::new(
                json!({"steps": self.steps, "requests": self.requests, "planned": self.planned}),
            );
            changed.names.push("run");
        }
        if matches!(event, Event::Tick {} | Event::End { .. }) {
            changed.names.push("now");
        }
        changed
    }

    /// Works out a cluster's `cluster` value again, and notices an upgrade that no step asked for.
    fn update_facts(
        &mut self,
        name: &ClusterName,
        earlier: impl FnOnce(&World) -> World,
        changed: &mut ContextChange,
    ) {
        let Some(facts) = self.world.cluster(name).map(Facts::of) else { return };
        let old = self.facts.get(name).map(|(old, _)| old);
        if old == Some(&facts) {
            return;
        }
        let begins = old.is_some_and(|old| {
            old.to != facts.to || (facts.phase == Phase::Updating && old.phase != Phase::Updating)
        });
        // A step that asked for this upgrade has already marked its beginning.
        if begins
            && !self
                .steps
                .iter()
                .any(|step| step.action == Action::Upgrade && step.cluster == *name)
        {
            self.upgrade_begins(name, earlier(&self.world), changed);
        }
        self.facts.insert(name.clone(), (facts.clone(), SharedValue::new(json!(facts))));
        changed.names.push("cluster");
    }

    fn snapshot(&mut self, world: World) -> Arc<Snapshot> {
        self.snapshots_taken += 1;
        Arc::new(Snapshot { id: self.snapshots_taken, world })
    }

    /// Makes this world the cluster's `before`. A hub's upgrade does so for its hosted clusters
    /// too.
    fn upgrade_begins(&mut self, name: &ClusterName, world: World, changed: &mut ContextChange) {
        let hub = world.cluster(name).is_some_and(|cluster| cluster.role == Role::Hub);
        let snapshot = self.snapshot(world);
        for (_, before) in self.snapshots.iter_mut().filter(|(cluster, _)| hub || *cluster == name)
        {
            *before = snapshot.clone();
        }
        changed.names.push("before");
    }

    /// The world at the start of the latest upgrade that concerns this object.
    pub fn before(&self, home: &Cluster, object: &Object) -> Option<&Snapshot> {
        let stands_for_hosted = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(object.kind());
        let hosted = self.world.hosted_of(home, object).filter(|_| stands_for_hosted);
        let before = hosted
            .and_then(|hosted| self.snapshots.get(&hosted.name))
            .or(self.snapshots.get(&home.name));
        before.map(|snapshot| &**snapshot)
    }

    /// Whether `before` can still mean the snapshot with this id.
    pub fn has_snapshot(&self, id: u64) -> bool {
        self.snapshots.values().any(|snapshot| snapshot.id == id)
    }

    /// When a cluster was first read.
    pub fn first_read(&self, cluster: &ClusterName) -> Time {
        self.baselines.get(cluster).copied().unwrap_or(self.now)
    }

    /// Whether trouble that began then was there before the run's first step.
    pub fn before_first_step(&self, since: Time) -> bool {
        self.planned && self.first_step.is_none_or(|first| since < first)
    }

    /// Places trouble that began then, by the run if it saw the trouble begin or made the upgrade,
    /// and otherwise by the cluster's objects.
    pub fn onset(&self, home: &Cluster, since: Time) -> Onset {
        let watched = self.baselines.get(&home.name).is_some_and(|baseline| *baseline < since);
        if self.before_first_step(since) {
            Onset::Before
        } else if self.planned || watched {
            Onset::During
        } else {
            Onset::of(home, since + home.skew, self.now + home.skew)
        }
    }

    /// Makes a scope with the names that do not depend on the object.
    pub fn scope(&self, cluster: &Cluster, with_now: bool) -> Scope<'_> {
        let mut scope = Scope::new(self.caching);
        scope.set_lazily("vars", self.vars.lazy());
        scope.set_lazily("run", self.run.lazy());
        if with_now {
            scope.set("now", CelValue::time(self.now + cluster.skew));
        }
        if let Some((_, facts)) = self.facts.get(&cluster.name) {
            scope.set_lazily("cluster", facts.lazy());
        }
        scope
    }
}
