//! Reads of the [`World`] that tell "there are none" from "could not look".

use std::sync::Arc;

use super::{Access, Cluster, Facts, Object, World, relations};
use crate::model::{ClusterName, GroupKind, KindRef, ObjectRef, kinds};

/// The result of a read that may not have been possible.
pub type Seen<T> = Result<T, Unseen>;

/// Why the journal cannot say what a cluster holds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unseen {
    /// The kind may not be read, or the API that serves it is down.
    #[error("{kind} cannot be read on {cluster}: {why}")]
    Denied { cluster: ClusterName, kind: GroupKind, why: String },
    /// The run does not watch the kind.
    #[error("{kind} was not recorded on {cluster}")]
    NotRecorded { cluster: ClusterName, kind: GroupKind },
    /// The cluster does not answer just now.
    #[error("{cluster} cannot be seen: {why}")]
    Unreachable { cluster: ClusterName, why: String },
    /// The cluster is not in the journal.
    #[error("{cluster} has not been read")]
    NotRead { cluster: ClusterName },
}

/// The clusters as drivers, preflight and diagnosis see them.
#[derive(Clone, Copy)]
pub struct View<'a>(&'a World);

impl<'a> View<'a> {
    pub fn of(world: &'a World) -> Self {
        Self(world)
    }

    /// The world beneath, for binding a query's names.
    pub fn world(self) -> &'a World {
        self.0
    }

    /// Every cluster.
    pub fn clusters(self) -> impl Iterator<Item = ClusterView<'a>> {
        self.0.clusters().map(ClusterView)
    }

    /// One cluster, as it was last seen.
    pub fn cluster(self, name: &ClusterName) -> Seen<ClusterView<'a>> {
        let cluster = self.0.cluster(name).map(ClusterView);
        cluster.ok_or_else(|| Unseen::NotRead { cluster: name.clone() })
    }

    /// The cluster that the run was pointed at.
    pub fn hub(self) -> Option<ClusterView<'a>> {
        self.0.hub().map(ClusterView)
    }

    /// One object, or `None` if it does not exist.
    pub fn get(self, at: &ObjectRef) -> Seen<Option<&'a Arc<Object>>> {
        self.cluster(&at.cluster)?.get(&at.kind, &at.namespace, &at.name)
    }

    /// The hosted cluster that an object lives in, or that an object on the hub belongs to.
    pub fn hosted_of(self, home: ClusterView<'a>, object: &Object) -> Option<ClusterView<'a>> {
        self.0.hosted_of(home.0, object).map(ClusterView)
    }
}

/// One cluster of a [`View`].
#[derive(Clone, Copy)]
pub struct ClusterView<'a>(&'a Cluster);

impl<'a> ClusterView<'a> {
    pub fn name(self) -> &'a ClusterName {
        &self.0.name
    }

    /// The version that the API server reports.
    pub fn server(self) -> Option<&'a str> {
        self.0.server.as_deref()
    }

    /// Whether the API server's version has changed during the run.
    pub fn server_changed(self) -> bool {
        self.0.earlier_server.is_some()
    }

    /// Whether its first lists were read, however long ago.
    pub fn was_read(self) -> bool {
        self.0.baselined
    }

    /// Whether steps can go by what the cluster says, now or once it is back.
    pub fn followed(self) -> bool {
        self.0.followed()
    }

    /// The same cluster, if it answers just now. Other reads give what was last seen.
    pub fn live(self) -> Seen<Self> {
        match &self.0.blind {
            Some(why) => {
                Err(Unseen::Unreachable { cluster: self.name().clone(), why: why.clone() })
            }
            None => Ok(self),
        }
    }

    /// Succeeds if the journal holds every object of the kind. A kind that is not served has none.
    pub fn readable(self, kind: &GroupKind) -> Seen<()> {
        let cluster = || self.name().clone();
        match self.0.access(&KindRef::from(kind)) {
            Some(Access::Watched | Access::Unordered | Access::NotServed) => Ok(()),
            Some(Access::Denied(why)) => {
                Err(Unseen::Denied { cluster: cluster(), kind: kind.clone(), why: why.clone() })
            }
            None => Err(Unseen::NotRecorded { cluster: cluster(), kind: kind.clone() }),
        }
    }

    /// The kinds that a written kind stands for, among those of which an object has been held.
    pub fn kinds(self, written: &KindRef) -> Vec<&'a GroupKind> {
        self.0.held_kinds().filter(|kind| written.matches(kind)).collect()
    }

    /// The kinds of which an object has been held.
    pub fn held_kinds(self) -> impl Iterator<Item = &'a GroupKind> {
        self.0.held_kinds()
    }

    /// The access to a kind as it is written, or `None` if it was not recorded.
    pub fn access(self, written: &KindRef) -> Option<&'a Access> {
        self.0.access(written)
    }

    /// The objects that the journal holds of a kind, in one namespace or in all. Unlike a list, it
    /// does not say that there are no others.
    pub fn held(self, kind: &GroupKind, namespace: Option<&str>) -> Vec<&'a Arc<Object>> {
        match namespace {
            Some(namespace) => self.0.list_in(kind, namespace).collect(),
            None => self.0.list(kind).collect(),
        }
    }

    /// One object, if the journal holds it.
    pub fn find(self, kind: &GroupKind, namespace: &str, name: &str) -> Option<&'a Arc<Object>> {
        self.0.get(kind, namespace, name)
    }

    /// Any one object of a kind, if the journal holds one.
    pub fn sample(self, kind: &GroupKind) -> Option<&'a Arc<Object>> {
        self.0.list(kind).next()
    }

    /// Every object that the journal holds, of any kind.
    pub fn objects(self) -> impl Iterator<Item = &'a Arc<Object>> {
        self.0.objects()
    }

    /// How far the cluster's clock is ahead of the journal's.
    pub fn skew(self) -> chrono::TimeDelta {
        self.0.skew
    }

    /// Every object of a kind, in order of namespace and name.
    pub fn list(self, kind: &GroupKind) -> Seen<impl Iterator<Item = &'a Arc<Object>> + use<'a>> {
        self.readable(kind).map(|()| self.0.list(kind))
    }

    /// Every object of a kind in one namespace.
    pub fn list_in<'n>(
        self,
        kind: &GroupKind,
        namespace: &'n str,
    ) -> Seen<impl Iterator<Item = &'a Arc<Object>> + use<'a, 'n>> {
        self.readable(kind).map(|()| self.0.list_in(kind, namespace))
    }

    /// One object, or `None` if it does not exist.
    pub fn get(
        self,
        kind: &GroupKind,
        namespace: &str,
        name: &str,
    ) -> Seen<Option<&'a Arc<Object>>> {
        self.readable(kind).map(|()| self.0.get(kind, namespace, name))
    }

    /// OpenShift's ClusterVersion, or `None` on plain Kubernetes.
    pub fn cluster_version(self) -> Seen<Option<&'a Arc<Object>>> {
        self.get(&kinds::CLUSTER_VERSION, "", "version")
    }

    /// The cluster's phase and versions.
    pub fn facts(self) -> Seen<Facts> {
        if self.cluster_version()?.is_none() {
            self.readable(&kinds::NODE)?;
        }
        Ok(Facts::of(self.0))
    }

    /// The last lines that a container logged before it crashed, if they were read.
    pub fn crash_log(self, pod: &Object, container: &str) -> &'a [String] {
        self.0.crash_log(pod, container)
    }

    /// The nodes of a MachineConfigPool.
    pub fn config_pool_nodes(
        self,
        pool: &'a Object,
    ) -> Seen<impl Iterator<Item = &'a Arc<Object>>> {
        self.readable(&kinds::NODE)?;
        self.readable(&kinds::CONFIG_POOL)?;
        Ok(relations::config_pool_nodes(self.0, pool))
    }

    /// The nodes of a NodePool, read in its hosted cluster.
    pub fn node_pool_nodes(self, pool: &'a Object) -> Seen<impl Iterator<Item = &'a Arc<Object>>> {
        self.readable(&kinds::NODE).map(|()| relations::node_pool_nodes(self.0, pool))
    }

    /// The Machines of a NodePool, read on the hub.
    pub fn node_pool_machines(
        self,
        pool: &Object,
    ) -> Seen<impl Iterator<Item = &'a Arc<Object>> + use<'a>> {
        self.readable(&kinds::MACHINE).map(|()| relations::node_pool_machines(self.0, pool))
    }

    /// The HostedCluster of a NodePool.
    pub fn hosted_cluster_of(self, pool: &Object) -> Seen<Option<&'a Arc<Object>>> {
        self.readable(&kinds::HOSTED_CLUSTER).map(|()| relations::hosted_cluster_of(self.0, pool))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{journal::Event, model::Role};

    #[rstest]
    #[case::watched(Some(Access::Watched), Ok(0))]
    #[case::not_served(Some(Access::NotServed), Ok(0))]
    #[case::denied(Some(Access::Denied("403".into())), Err("Pod cannot be read on hub: 403"))]
    #[case::not_recorded(None, Err("Pod was not recorded on hub"))]
    fn an_empty_list_is_not_an_unseen_one(
        #[case] access: Option<Access>,
        #[case] expected: Result<usize, &str>,
    ) {
        let cluster = ClusterName::from("hub");
        let mut world = World::default();
        world.apply(&Event::Cluster { cluster: cluster.clone(), role: Role::Hub, hosted_by: None });
        if let Some(access) = access {
            world.apply(&Event::Kind { cluster, kind: (&kinds::POD).into(), access });
        }
        let pods = View::of(&world).hub().unwrap().list(&kinds::POD);
        let pods = pods.map(Iterator::count).map_err(|unseen| unseen.to_string());
        assert_eq!(pods, expected.map_err(str::to_owned));
    }
}
