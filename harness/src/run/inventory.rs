//! What a run found on the hub before it wrote anything, and what its steps' words refer to.

use std::{collections::BTreeMap, sync::Arc};

use super::{Fleet, Goal, StepFacts, Subject};
use crate::{
    journal::{Fields, Object, Vars, View, World},
    model::{ClusterName, GroupKind, Image, ObjectRef, Role, Version, kinds},
    observe::{Api, ApiError, Focus},
    rules::PreflightSpec,
};

/// Why a plan cannot be carried out.
#[derive(Debug, thiserror::Error)]
pub enum InventoryError {
    /// The cluster is not what the command line or the plan takes it for.
    #[error("{0}")]
    Unfit(String),
    #[error("cannot read the cluster at {server}: {error}")]
    Unreadable { server: String, error: ApiError },
}

/// The clusters and objects that a run is about.
pub struct Inventory {
    pub api: Api,
    pub hub: ClusterName,
    /// The HostedCluster that `cluster: hosted` and `nodePool` mean.
    pub hosted_cluster: Option<ObjectRef>,
    /// Every hosted cluster that the run is about, by its HostedCluster.
    pub guests: BTreeMap<ObjectRef, ClusterName>,
    /// The pullspecs that the profile and the command line give.
    pub releases: BTreeMap<Version, Image>,
    /// The suites' target, if it came from a profile that ships with uplevel and the cluster is the user's.
    pub default_target: Option<Goal>,
    /// The rules that are applied before each upgrade, and the variables that they see.
    pub preflight: Vec<PreflightSpec>,
    pub vars: Vars,
    /// The hub's objects of the kinds that take a release, as they were at the start.
    pub world: World,
}

impl Inventory {
    pub fn view(&self) -> View<'_> {
        View::of(&self.world)
    }

    /// The cluster that a step's `cluster` means.
    pub fn name(&self, role: Role) -> ClusterName {
        if role == Role::Hub {
            return self.hub.clone();
        }
        let chosen = self.hosted_cluster.as_ref();
        let guest = chosen.map_or(self.guests.values().next(), |at| self.guests.get(at));
        guest.cloned().unwrap_or(ClusterName::HOSTED.into())
    }

    /// Every cluster that has the role.
    pub fn names(&self, role: Role) -> Vec<ClusterName> {
        if role == Role::Hub {
            vec![self.hub.clone()]
        } else {
            self.guests.values().cloned().collect()
        }
    }

    pub fn role(&self, cluster: &ClusterName) -> Role {
        if *cluster == self.hub { Role::Hub } else { Role::Hosted }
    }

    /// The namespace that a step means. The run's own HostedCluster and NodePools need none written.
    pub fn namespace_of(&self, kind: &GroupKind, written: &str) -> String {
        let own = written.is_empty() && [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(kind);
        let cluster = self.hosted_cluster.as_ref().filter(|_| own);
        cluster.map_or(written, |cluster| &cluster.namespace).to_owned()
    }

    /// The objects of a kind that was listed.
    pub fn all(&self, kind: &GroupKind) -> Vec<&Arc<Object>> {
        self.world.hub().into_iter().flat_map(|hub| hub.list(kind)).collect()
    }

    pub fn members(&self, fleet: &Fleet) -> Vec<&Arc<Object>> {
        let mut members = self.all(&fleet.kind);
        members.retain(|one| {
            fleet.selector.matches(one.labels())
                && fleet.namespace.as_ref().is_none_or(|only| only == one.namespace())
        });
        members
    }

    /// One reference for a whole subject. Its name is `*` where the subject is several objects.
    pub fn reference(&self, subject: &Subject) -> ObjectRef {
        let kind = subject.kind();
        let (namespace, name) = match subject {
            Subject::Cluster(Role::Hub) => (String::new(), "version"),
            Subject::Cluster(Role::Hosted) => {
                let name = self.hosted_cluster.as_ref().map_or("", |at| &at.name);
                (self.namespace_of(&kind, ""), name)
            }
            Subject::NodePool(name) => (self.namespace_of(&kind, ""), name.as_str()),
            Subject::Nodes(_) | Subject::Fleet(_) => (String::new(), "*"),
        };
        ObjectRef::new(&self.hub, &kind, &namespace, name)
    }

    /// The object that a step upgrades, resizes or waits for.
    pub fn object_of(&self, facts: &StepFacts) -> Option<ObjectRef> {
        let own =
            facts.object.clone().map(|at| ObjectRef { cluster: self.name(facts.cluster), ..at });
        own.or_else(|| Some(self.reference(facts.subject.as_ref()?)))
    }

    /// The object as it was at the start, which must exist and be the run's own. `None` says that its
    /// kind was not listed, so that there is nothing to check ahead of the step.
    pub fn object(&self, at: &ObjectRef) -> Result<Option<&Arc<Object>>, InventoryError> {
        let Ok(found) = self.view().get(at) else { return Ok(None) };
        let hint = if at.kind == kinds::CLUSTER_VERSION {
            "; for plain Kubernetes, use --profile kubernetes and give the `upgrade` step a `run` command"
        } else {
            ""
        };
        found.filter(|found| self.focus().admits(found)).map(Some).ok_or_else(|| {
            InventoryError::Unfit(format!("this cluster has no {at} for the suite to act on{hint}"))
        })
    }

    pub fn cluster_id(&self) -> &str {
        let version = self.world.hub().and_then(|hub| hub.cluster_version());
        version.map_or("none", |version| version.text("spec.clusterID"))
    }

    /// The filter that keeps the hub's other hosted clusters out of the run.
    pub fn focus(&self) -> Focus {
        let all = self.all(&kinds::HOSTED_CLUSTER);
        Focus::on(self.guests.keys(), all.into_iter().map(|cluster| &**cluster))
    }
}
