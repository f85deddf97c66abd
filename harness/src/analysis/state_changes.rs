//! What differs between a cluster's first state and its last, folded so that it fits a page.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{own_objects::owners, text::plain};
use crate::{
    journal::{Access, Change, Cluster, Entry, Event, Fields, Object, World},
    model::{ClusterName, GroupKind, Json, KindRef, Time, kinds},
};

/// The most changes of one sort in one cluster. The rest are folded into one more.
const MOST_CHANGES: usize = 20;
/// The most objects that one change names.
const MOST_OBJECTS: usize = 10;

/// The fields that hold versions, by kind.
const VERSIONS: &[(GroupKind, &str, &str)] = &[
    (kinds::CLUSTER_VERSION, "status.desired.version", "ClusterVersion"),
    (kinds::HOSTED_CLUSTER, "status.version.desired.version", "HostedCluster"),
    (kinds::NODE_POOL, "status.version", "NodePool"),
    (kinds::NODE, "status.nodeInfo.kubeletVersion", "kubelet"),
    (kinds::NODE, "status.nodeInfo.osImage", "operating system"),
    (kinds::NODE, "status.nodeInfo.kernelVersion", "kernel"),
    (kinds::NODE, "status.nodeInfo.containerRuntimeVersion", "container runtime"),
];

/// The sorts of change, in the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StateChangeKind {
    Version,
    Image,
    /// The versions that a CRD or an APIService serves.
    Api,
    Added,
    Removed,
    /// Deleted, and created again under the same name.
    Replaced,
    /// A container was restarted.
    Restarted,
}

/// The objects that changed in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateChange {
    pub cluster: ClusterName,
    pub kind: StateChangeKind,
    pub subject: String,
    pub was: Option<String>,
    pub now: Option<String>,
    /// The number of objects, or of restarts.
    pub count: usize,
    /// The first few of them.
    pub objects: Vec<String>,
}

/// Each cluster as it first was.
#[derive(Default)]
pub struct FirstStates(Vec<(Cluster, Time)>);

impl FirstStates {
    /// Takes an entry that the world has taken.
    pub fn note(&mut self, Entry { at, event }: &Entry, world: &World) {
        match event {
            Event::Baseline { cluster } if self.0.iter().all(|(one, _)| one.name != *cluster) => {
                self.0.extend(world.cluster(cluster).map(|one| (one.clone(), *at + one.skew)));
            }
            // A kind may be listed only after the run has begun.
            Event::Object { cluster, change: Change::Added, object } if !is_transient(object) => {
                let created = object.time("metadata.creationTimestamp").map(|at| at.timestamp());
                let first = self.0.iter_mut().find(|(one, _)| one.name == *cluster);
                if let Some((first, began)) = first
                    && created.is_some_and(|created| created < began.timestamp())
                    && counterpart(first, object).is_none()
                {
                    first.put(object.clone());
                }
            }
            _ => {}
        }
    }

    /// How each cluster has changed since.
    pub fn changes(&self, world: &World) -> Vec<StateChange> {
        let present = |(first, _): &(Cluster, Time)| {
            Some(between(first, world.cluster(&first.name).filter(|last| !last.left)?))
        };
        self.0.iter().filter_map(present).flatten().collect()
    }
}

/// Whether such objects come and go whenever others change.
fn is_transient(object: &Object) -> bool {
    const KINDS: [&str; 7] = [
        "Pod",
        "Event",
        "ReplicaSet",
        "ControllerRevision",
        "EndpointSlice",
        "Lease",
        "CertificateSigningRequest",
    ];
    KINDS.contains(&&*object.kind().kind) || KindRef::from(object.kind()).is_own()
}

fn counterpart<'a>(cluster: &'a Cluster, object: &Object) -> Option<&'a Arc<Object>> {
    cluster.get(object.kind(), object.namespace(), object.name())
}

/// The API group that an object serves, and its versions.
fn served(object: &Object) -> Option<(&str, String)> {
    if *object.kind() == kinds::CRD {
        let served = object.items("spec.versions").iter().filter(|one| one.flag("served"));
        let names: Vec<_> = served.map(|version| version.text("name")).collect();
        Some((object.text("spec.group"), names.join(", ")))
    } else {
        let version = || (object.text("spec.group"), object.text("spec.version").to_owned());
        (object.kind().kind == "APIService").then(version)
    }
}

/// The containers of a workload or of a static pod.
fn containers(object: &Object) -> impl Iterator<Item = &Json> {
    let is_static =
        *object.kind() == kinds::POD && object.text("metadata.ownerReferences.0.kind") == "Node";
    let path = if is_static { "spec" } else { "spec.template.spec" };
    let pod = Some(object.at(path)).filter(|_| is_static || !is_transient(object));
    pod.into_iter()
        .flat_map(|pod| pod.items("initContainers").iter().chain(pod.items("containers")))
}

/// An image's repository, and its tag. Digests differ for each image of a release, and tell a
/// reader nothing, so they are left out.
fn repository_and_tag(image: &str) -> (&str, &str) {
    let name = image.split_once('@').map_or(image, |(name, _)| name);
    let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    tagged.unwrap_or((name, if name == image { "latest" } else { "" }))
}

fn restarts(pod: &Object) -> i64 {
    let all = pod
        .items("status.initContainerStatuses")
        .iter()
        .chain(pod.items("status.containerStatuses"));
    all.map(|container| container.number("restartCount")).sum()
}

/// What makes two changes alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    kind: StateChangeKind,
    subject: String,
    was: String,
    now: String,
}

/// The changes of one cluster so far. Each has its objects, with how much each counts for.
struct Folder<'a> {
    cluster: &'a ClusterName,
    changes: BTreeMap<Likeness, BTreeMap<String, usize>>,
}

impl Folder<'_> {
    fn add(
        &mut self,
        kind: StateChangeKind,
        subject: &str,
        values: [&str; 2],
        object: &Object,
    ) -> &mut usize {
        let [subject, was, now] = [subject, values[0], values[1]].map(|text| plain(text, 300));
        let objects = self.changes.entry(Likeness { kind, subject, was, now }).or_default();
        objects.entry(plain(&object.reference(self.cluster).to_string(), 300)).or_insert(1)
    }

    fn version(&mut self, subject: &str, values: [&str; 2], object: &Object) {
        if values[0] != values[1] {
            self.add(StateChangeKind::Version, subject, values, object);
        }
    }

    fn presence(&mut self, kind: StateChangeKind, object: &Object) {
        match (served(object), kind) {
            _ if is_transient(object) => return,
            (Some((group, versions)), StateChangeKind::Added) => {
                self.add(StateChangeKind::Api, group, ["", &versions], object)
            }
            (Some((group, versions)), StateChangeKind::Removed) => {
                self.add(StateChangeKind::Api, group, [&versions, ""], object)
            }
            _ => self.add(kind, &object.kind().kind, ["", ""], object),
        };
    }

    fn modified(&mut self, old: &Object, new: &Object) {
        for (_, path, subject) in VERSIONS.iter().filter(|(kind, ..)| kind == new.kind()) {
            self.version(subject, [old, new].map(|one| one.text(path)), new);
        }
        if *new.kind() == kinds::OPERATOR {
            self.version("ClusterOperator", [old, new].map(|one| one.version_of("operator")), new);
        }
        if let Some(((_, was), (group, now))) =
            served(old).zip(served(new)).filter(|(was, now)| was != now)
        {
            self.add(StateChangeKind::Api, group, [&was, &now], new);
        }
        for container in containers(new) {
            let earlier = containers(old).find(|one| one["name"] == container["name"]);
            let Some(earlier) = earlier.filter(|one| one["image"] != container["image"]) else {
                continue;
            };
            let (was_in, was) = repository_and_tag(earlier.text("image"));
            let (repository, now) = repository_and_tag(container.text("image"));
            let was = if was_in == repository { was.to_owned() } else { format!("{was_in} {was}") };
            self.add(StateChangeKind::Image, repository, [&was, now], new);
        }
    }

    fn restarted(&mut self, old: Option<&Object>, pod: &Object) {
        let earlier = old.filter(|old| old.uid() == pod.uid()).map_or(0, restarts);
        if let Ok(count @ 1..) = usize::try_from(restarts(pod) - earlier) {
            let owner = owners(self.cluster, pod).find(|owner| owner.kind != kinds::NODE);
            let subject = owner.unwrap_or_else(|| pod.reference(self.cluster)).to_string();
            *self.add(StateChangeKind::Restarted, &subject, ["", ""], pod) = count;
        }
    }

    fn finish(self) -> Vec<StateChange> {
        let given = |text: String| (!text.is_empty()).then_some(text);
        let change =
            |(Likeness { kind, subject, was, now }, objects): (_, BTreeMap<String, usize>)| {
                StateChange {
                    cluster: self.cluster.clone(),
                    kind,
                    subject,
                    was: given(was),
                    now: given(now),
                    count: objects.values().sum(),
                    objects: objects.into_keys().take(MOST_OBJECTS).collect(),
                }
            };
        let mut all: Vec<_> = self.changes.into_iter().map(change).collect();
        all.sort_by_key(|one| (one.kind, std::cmp::Reverse(one.count)));
        let fold = |alike: &[StateChange]| {
            let (shown, rest) = alike.split_at(alike.len().min(MOST_CHANGES));
            let folded = rest.first().map(|first| StateChange {
                subject: format!("{} others", rest.len()),
                was: None,
                now: None,
                count: rest.iter().map(|one| one.count).sum(),
                objects: rest
                    .iter()
                    .flat_map(|one| &one.objects)
                    .take(MOST_OBJECTS)
                    .cloned()
                    .collect(),
                ..first.clone()
            });
            shown.iter().cloned().chain(folded).collect::<Vec<_>>()
        };
        all.chunk_by(|one, next| one.kind == next.kind).flat_map(fold).collect()
    }
}

fn between(first: &Cluster, last: &Cluster) -> Vec<StateChange> {
    let mut folder = Folder { cluster: &last.name, changes: BTreeMap::new() };
    let is_readable = |kind: &&GroupKind| {
        last.access(&(*kind).into()).is_none_or(|access| !matches!(access, Access::Denied(_)))
    };
    let readable: BTreeSet<_> = first.held_kinds().filter(is_readable).collect();
    for gone in readable
        .into_iter()
        .flat_map(|kind| first.list(kind))
        .filter(|old| counterpart(last, old).is_none())
    {
        folder.presence(StateChangeKind::Removed, gone);
    }
    for new in last.objects() {
        let old = counterpart(first, new);
        match old {
            Some(old) if Arc::ptr_eq(old, new) => continue,
            Some(old) => folder.modified(old, new),
            None => folder.presence(StateChangeKind::Added, new),
        }
        if old.is_some_and(|old| old.uid() != new.uid()) {
            folder.presence(StateChangeKind::Replaced, new);
        }
        if *new.kind() == kinds::POD {
            folder.restarted(old.map(|old| &**old), new);
        }
    }
    let server = first.server.clone().zip(last.server.clone()).filter(|(was, now)| was != now);
    let server = server.map(|(was, now)| StateChange {
        cluster: last.name.clone(),
        kind: StateChangeKind::Version,
        subject: "API server".into(),
        was: Some(plain(&was, 300)),
        now: Some(plain(&now, 300)),
        count: 1,
        objects: Vec::new(),
    });
    server.into_iter().chain(folder.finish()).collect()
}
