//! The clusters that a capture holds, their names, and the entries that introduce them.

use std::{collections::BTreeMap, sync::Arc};

use super::{damage::Doubt, parse::WatchEvent};
use crate::{
    journal::{Access, Change, Event, Fields, Object},
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Revision, Role, Time, kinds},
};

/// The name and place that a captured cluster is given.
pub struct NamedCluster {
    pub name: ClusterName,
    pub role: Role,
    hosted_by: Option<ObjectRef>,
}

/// What was found of one cluster.
#[derive(Default)]
pub struct CapturedCluster {
    pub objects: BTreeMap<(GroupKind, String, String), Arc<Object>>,
    pub events: Vec<WatchEvent>,
    pub server: Option<String>,
    /// The file or folder that it came from.
    pub source: String,
    /// How many archives that is inside, and whether it is one itself.
    pub depth: usize,
    pub is_archive: bool,
    pub is_insights: bool,
    /// The name of its HostedCluster, if its folder says that it is a guest.
    pub guest: Option<String>,
    /// The latest time at which something in it happened.
    pub latest: Option<Time>,
    /// When its collector says that it ran.
    pub collected: Option<Time>,
    /// When its streams began.
    pub opened: Option<Time>,
    pub files_read: usize,
    pub doubts: Vec<Doubt>,
}

impl CapturedCluster {
    /// Adds an object, unless a later copy is there already. A must-gather holds many twice.
    pub fn add(&mut self, object: Arc<Object>) {
        let key = (object.kind().clone(), object.namespace().to_owned(), object.name().to_owned());
        if self.objects.get(&key).is_none_or(|known| known.revision() < object.revision()) {
            self.objects.insert(key, object);
        }
    }

    /// Takes in another part of the same cluster at the same moment.
    pub fn absorb(&mut self, other: Self) {
        if self.objects.is_empty() {
            self.source = other.source;
            self.depth = other.depth;
        }
        other.objects.into_values().for_each(|object| self.add(object));
        self.events.extend(other.events);
        self.server = other.server.or(self.server.take());
        self.is_archive &= other.is_archive;
        self.is_insights &= other.is_insights;
        self.latest = self.latest.max(other.latest);
        self.collected = self.collected.max(other.collected);
        self.opened = self.opened.max(other.opened);
        self.files_read += other.files_read;
        self.doubts.extend(other.doubts);
    }

    /// The earliest time at which it can have been taken.
    pub fn time(&self) -> Option<Time> {
        self.latest.max(self.collected)
    }

    /// Any one object of a kind.
    fn one(&self, kind: &GroupKind) -> Option<&Arc<Object>> {
        let from_first = self.objects.range((kind.clone(), String::new(), String::new())..);
        from_first.map(|(_, object)| object).next().filter(|object| object.kind() == kind)
    }

    /// The cluster's ID, if its ClusterVersion was captured.
    pub fn identity(&self) -> Option<&str> {
        self.one(&kinds::CLUSTER_VERSION).and_then(|version| cluster_id(version))
    }
}

/// Whether to keep an object: one of these kinds, or one of any other that can show trouble.
pub fn is_wanted(scope: &[KindRef], object: &Object) -> bool {
    scope.iter().any(|kind| kind.matches(object.kind()))
        || !object.at("status").is_null()
        || object.deleting()
}

/// The cluster that a ClusterVersion says it is of.
pub fn cluster_id(object: &Object) -> Option<&str> {
    let id = (*object.kind() == kinds::CLUSTER_VERSION).then(|| object.text("spec.clusterID"));
    id.filter(|id| !id.is_empty())
}

/// The events that introduce the clusters and their objects, up to the baseline.
pub fn opening(
    parts: Vec<CapturedCluster>,
    clusters: &[NamedCluster],
    scope: &[KindRef],
) -> Vec<Event> {
    let mut opening = Vec::new();
    for (part, NamedCluster { name, role, hosted_by }) in parts.into_iter().zip(clusters) {
        let cluster = || name.clone();
        opening.push(Event::Cluster {
            cluster: cluster(),
            role: *role,
            hosted_by: hosted_by.clone(),
        });
        opening.extend(part.server.map(|version| Event::Server { cluster: cluster(), version }));
        // A capture cannot say which kinds it left out, so those count as having no objects.
        opening.extend(scope.iter().map(|kind| Event::Kind {
            cluster: cluster(),
            kind: kind.clone(),
            access: Access::Watched,
        }));
        opening.extend(part.objects.into_values().map(|object| Event::Object {
            cluster: cluster(),
            change: Change::Added,
            object,
        }));
        // The baseline must be judged whole before any change is let in among it.
        opening.push(Event::Mark { cluster: cluster(), revision: Revision(u64::MAX) });
        opening.push(Event::Mark { cluster: cluster(), revision: Default::default() });
    }
    opening
        .extend(clusters.iter().map(|cluster| Event::Baseline { cluster: cluster.name.clone() }));
    opening
}

/// Gives each cluster a name and a role, by what it holds.
pub fn name_clusters(parts: &[CapturedCluster]) -> Vec<NamedCluster> {
    let hosts = |part: &CapturedCluster| {
        part.one(&kinds::HOSTED_CLUSTER).or(part.one(&kinds::NODE_POOL)).is_some()
    };
    let mut named: Vec<NamedCluster> = Vec::new();
    for part in parts {
        let owns = |hc: &&Arc<Object>| {
            *hc.kind() == kinds::HOSTED_CLUSTER
                && (Some(hc.text("spec.clusterID")) == part.identity()
                    || Some(hc.name()) == part.guest.as_deref())
        };
        let owner = parts.iter().flat_map(|hub| hub.objects.values()).find(owns);
        let external = part
            .one(&kinds::INFRASTRUCTURE)
            .is_some_and(|i| i.text("status.controlPlaneTopology") == "External");
        let role = if external || owner.is_some() || part.guest.is_some() {
            Role::Hosted
        } else {
            Role::Hub
        };
        let base = match role {
            Role::Hosted => ClusterName::HOSTED,
            Role::Hub if hosts(part) => ClusterName::HUB,
            Role::Hub => ClusterName::ONLY,
        };
        let taken = named.iter().any(|earlier| earlier.name.as_str() == base);
        let name = if taken { format!("{base}-{}", named.len() + 1) } else { base.to_owned() };
        named.push(NamedCluster {
            name: name.as_str().into(),
            role,
            hosted_by: owner.map(|hc| hc.reference(&ClusterName::HUB.into())),
        });
    }
    named
}
