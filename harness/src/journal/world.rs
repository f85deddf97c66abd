//! The state that a run of entries adds up to.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;

use super::{Access, Change, Event, Fields, Object, Objects};
use crate::{
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Revision, Role, Time, kinds},
    rules::Target,
};

/// The state of one cluster, as the entries so far give it.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: ClusterName,
    pub role: Role,
    pub hosted_by: Option<ObjectRef>,
    /// What tells it from another at the same address.
    pub id: Option<String>,
    pub server: Option<String>,
    /// What the API server reported before its latest change of version.
    pub earlier_server: Option<String>,
    /// The version to which a command is upgrading it.
    pub upgrading_to: Option<String>,
    pub baselined: bool,
    /// Why the cluster cannot be seen just now.
    pub blind: Option<String>,
    /// Whether the run has stopped waiting for it to be seen again.
    pub given_up: bool,
    /// Whether it was deleted during the run.
    pub left: bool,
    /// How far its clock is ahead of the journal's.
    pub skew: TimeDelta,
    /// Every watched kind has been delivered up to this revision.
    pub mark: Revision,
    /// When the latest line that was kept of each log was written.
    pub logged: Arc<BTreeMap<String, Time>>,
    access: Arc<BTreeMap<KindRef, Access>>,
    /// The last lines of crashed containers, by pod UID and container.
    crash_log: Arc<BTreeMap<(String, String), Vec<String>>>,
    kinds: BTreeMap<GroupKind, Objects>,
}

impl Cluster {
    pub fn new(name: ClusterName, role: Role, hosted_by: Option<ObjectRef>) -> Self {
        Self {
            name,
            role,
            hosted_by,
            id: None,
            server: None,
            earlier_server: None,
            upgrading_to: None,
            baselined: false,
            blind: None,
            given_up: false,
            left: false,
            skew: TimeDelta::zero(),
            mark: Revision::default(),
            logged: Arc::default(),
            access: Arc::default(),
            crash_log: Arc::default(),
            kinds: BTreeMap::new(),
        }
    }

    /// Whether steps can go by what it says, now or once it is back.
    pub fn followed(&self) -> bool {
        self.baselined && !self.given_up && !self.left
    }

    /// Every object of a kind, in order of namespace and name.
    pub fn list<'a>(&'a self, kind: &GroupKind) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.kinds.get(kind).into_iter().flat_map(Objects::iter)
    }

    /// Every object of every kind.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.kinds.values().flat_map(Objects::iter)
    }

    /// Every object of a kind in one namespace.
    pub fn list_in<'a, 'n>(
        &'a self,
        kind: &GroupKind,
        namespace: &'n str,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a, 'n> {
        self.kinds.get(kind).into_iter().flat_map(move |objects| objects.in_namespace(namespace))
    }

    /// The objects of a kind, if one has been held.
    pub fn of_kind(&self, kind: &GroupKind) -> Option<&Objects> {
        self.kinds.get(kind)
    }

    pub fn get(&self, kind: &GroupKind, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.kinds.get(kind)?.get(namespace, name)
    }

    /// The kinds held that a written kind stands for.
    pub fn kinds<'a>(&'a self, written: &'a KindRef) -> impl Iterator<Item = &'a GroupKind> {
        self.kinds.keys().filter(|kind| written.matches(kind))
    }

    /// The kinds of which an object has been held.
    pub fn held_kinds(&self) -> impl Iterator<Item = &GroupKind> {
        self.kinds.keys()
    }

    pub fn access(&self, written: &KindRef) -> Option<&Access> {
        // Logs and probes journal a gap where they cannot read. Any other signal journals its access.
        if written.is_own() && (written.matches(&kinds::LOG) || written.matches(&kinds::BACKEND)) {
            return Some(&Access::Watched);
        }
        // Where no Prometheus was found, or none was looked for, there are no series.
        if written.is_own() && (written.matches(&kinds::ALERT) || written.matches(&kinds::METRIC)) {
            return self.access.get(written).or(Some(&Access::NotServed));
        }
        // A wildcard is about whichever kinds are held.
        if written.is_wildcard() {
            return Some(&Access::Watched);
        }
        if written.has_two_meanings() {
            let each = written.meanings().into_iter().filter_map(|kind| self.access(&kind));
            // A denial of either counts, and otherwise the one that is served.
            return each.max_by_key(|access| match access {
                Access::NotServed => 0,
                Access::Watched => 1,
                Access::Unordered => 2,
                Access::Denied(_) => 3,
            });
        }
        let covering = || self.access.iter().find(|(kind, _)| kind.covers(written));
        self.access.get(written).or_else(|| covering().map(|(_, access)| access))
    }

    /// The last lines that a container logged before it crashed, if they were read.
    pub fn crash_log(&self, pod: &Object, container: &str) -> &[String] {
        self.crash_log.get(&(pod.uid().to_owned(), container.to_owned())).map_or(&[], Vec::as_slice)
    }

    pub fn cluster_version(&self) -> Option<&Arc<Object>> {
        self.get(&kinds::CLUSTER_VERSION, "", "version")
    }

    /// Stores an object, and returns the version that it replaces.
    pub fn put(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        match self.kinds.get_mut(object.kind()) {
            Some(objects) => objects.put(object),
            None => self.kinds.entry(object.kind().clone()).or_default().put(object),
        }
    }

    /// Removes an object, and returns the version that was held.
    fn remove(&mut self, object: &Object) -> Option<Arc<Object>> {
        let (namespace, name) = (object.namespace(), object.name());
        let objects = self.kinds.get_mut(object.kind())?;
        // A late deletion must not take a successor of the same name with it.
        (objects.get(namespace, name)?.uid() == object.uid())
            .then(|| objects.remove(namespace, name))?
    }

    /// Swaps in a fresh list of a target's objects. With `None`, its kind is not served.
    pub fn replace(&mut self, target: &Target, objects: Option<Vec<Arc<Object>>>) {
        let written = &target.kind;
        if objects.is_none() || (target.namespace.is_none() && target.name.is_none()) {
            self.kinds.retain(|kind, _| !written.matches(kind));
        }
        let held = self.kinds(written).flat_map(|kind| self.list(kind));
        let old: Vec<_> =
            held.filter(|one| target.includes(one.namespace(), one.name())).cloned().collect();
        old.iter().for_each(|object| drop(self.remove(object)));
        let access = if objects.is_some() { Access::Watched } else { Access::NotServed };
        Arc::make_mut(&mut self.access).insert(written.clone(), access);
        for object in objects.into_iter().flatten() {
            self.put(object);
        }
    }
}

/// The state of all a run's clusters. A copy shares each with the original until that changes.
#[derive(Clone, Debug, Default)]
pub struct World {
    clusters: Vec<Arc<Cluster>>,
    events_applied: u64,
}

impl World {
    /// Brings the state up to date with an event. For an object's, returns the version that it
    /// replaces.
    pub fn apply(&mut self, event: &Event) -> Option<Arc<Object>> {
        self.events_applied += 1;
        match event {
            Event::Cluster { cluster, role, hosted_by } if self.cluster(cluster).is_none() => {
                self.clusters.push(Cluster::new(cluster.clone(), *role, hosted_by.clone()).into());
            }
            Event::Server { cluster, version } => {
                let cluster = self.cluster_mut(cluster)?;
                if cluster.server.as_ref() != Some(version) {
                    cluster.earlier_server = cluster.server.replace(version.clone());
                }
            }
            Event::Upgrading { cluster, to } => {
                self.cluster_mut(cluster)?.upgrading_to.clone_from(to)
            }
            Event::Kind { cluster, kind, access } => {
                Arc::make_mut(&mut self.cluster_mut(cluster)?.access)
                    .insert(kind.clone(), access.clone());
            }
            Event::Object { cluster, change: Change::Deleted, object } => {
                return self.cluster_mut(cluster)?.remove(object);
            }
            Event::Object { cluster, object, .. } => {
                return self.cluster_mut(cluster)?.put(object.clone());
            }
            Event::Backend(backend) => {
                return self.cluster_mut(&backend.cluster)?.put(backend.object()?);
            }
            Event::CrashLog { cluster, pod_uid, container, lines } => {
                Arc::make_mut(&mut self.cluster_mut(cluster)?.crash_log)
                    .insert((pod_uid.clone(), container.clone()), lines.clone());
            }
            Event::Baseline { cluster } => self.cluster_mut(cluster)?.baselined = true,
            Event::Blind { cluster, why, .. } => {
                self.cluster_mut(cluster)?.blind = Some(why.clone())
            }
            Event::Sighted { cluster } => {
                let cluster = self.cluster_mut(cluster)?;
                cluster.blind = None;
                cluster.given_up = false;
            }
            Event::Gap { cluster, kind: None, .. } => {
                let cluster = self.cluster_mut(cluster)?;
                cluster.given_up = cluster.blind.is_some();
            }
            Event::Mark { cluster, revision } => self.cluster_mut(cluster)?.mark = *revision,
            Event::Log { cluster, source, written: Some(written), .. } => {
                Arc::make_mut(&mut self.cluster_mut(cluster)?.logged)
                    .insert(source.clone(), *written);
            }
            // The gap that comes with this one is no reason to stop waiting.
            Event::Rewound { cluster } => self.cluster_mut(cluster)?.given_up = false,
            Event::Identity { cluster, id } => self.cluster_mut(cluster)?.id = Some(id.clone()),
            Event::Left { cluster } => self.cluster_mut(cluster)?.left = true,
            Event::Clock { cluster, ahead_seconds } => {
                self.cluster_mut(cluster)?.skew = TimeDelta::seconds((*ahead_seconds).into());
            }
            _ => {}
        }
        None
    }

    /// A number that differs for each state of one run.
    pub fn serial(&self) -> u64 {
        self.events_applied
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> + Clone {
        self.clusters.iter().map(|cluster| &**cluster)
    }

    pub fn cluster(&self, name: &ClusterName) -> Option<&Cluster> {
        self.clusters().find(|cluster| cluster.name == *name)
    }

    pub fn cluster_mut(&mut self, name: &ClusterName) -> Option<&mut Cluster> {
        self.clusters.iter_mut().find(|cluster| cluster.name == *name).map(Arc::make_mut)
    }

    pub fn get(&self, at: &ObjectRef) -> Option<&Arc<Object>> {
        self.cluster(&at.cluster)?.get(&at.kind, &at.namespace, &at.name)
    }

    pub fn hub(&self) -> Option<&Cluster> {
        self.clusters().find(|cluster| cluster.role == Role::Hub)
    }

    /// The hosted cluster that an object lives in, or that an object on the hub belongs to.
    pub fn hosted_of<'a>(&'a self, home: &'a Cluster, object: &Object) -> Option<&'a Cluster> {
        if home.role == Role::Hosted {
            return Some(home);
        }
        let present = self.clusters().filter(|cluster| !cluster.left);
        let mut hosted = present.filter_map(|c| Some((c, c.hosted_by.as_ref()?)));
        let owner = match object.kind() {
            kind if *kind == kinds::HOSTED_CLUSTER => Some(object.name()),
            kind if *kind == kinds::NODE_POOL => Some(object.text("spec.clusterName")),
            _ => None,
        };
        let found = match owner {
            Some(name) => {
                hosted.find(|(_, by)| by.namespace == object.namespace() && by.name == name)
            }
            None if hosted.clone().count() == 1 => hosted.next(),
            None => hosted.find(|(_, by)| {
                kinds::control_plane_namespace(&by.namespace, &by.name) == object.namespace()
            }),
        };
        found.map(|(cluster, _)| cluster)
    }
}
