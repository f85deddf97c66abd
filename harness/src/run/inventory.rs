//! A first look at the clusters, before anything is written: what the plan will act on, and
//! whether it can.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::calls::retry_briefly;
use crate::{
    driver::{ClusterVersion, Driver, HostedCluster, NodePool, driver_of},
    journal::{Event, Fields, Object, World},
    model::{ClusterName, ObjectRef, Release, Role, kinds},
    observe::{Api, ApiError, Focus},
    plan::{Body, Draft, Fleet, Plan, Step, Subject},
};

#[derive(Debug, thiserror::Error)]
pub enum InventoryError {
    /// The cluster is not what the command line or the plan takes it for.
    #[error("{0}")]
    Unfit(String),
    #[error("cannot read the cluster at {server}: {error}")]
    Unreadable { server: String, error: ApiError },
}

pub(super) fn unfit<T>(why: String) -> Result<T, InventoryError> {
    Err(InventoryError::Unfit(why))
}

pub struct Inventory {
    pub api: Api,
    pub hub: ClusterName,
    /// The one that `cluster: hosted` and `nodePool` mean.
    pub hosted_cluster: Option<ObjectRef>,
    /// Every hosted cluster that the run is about, by its HostedCluster.
    pub guests: BTreeMap<ObjectRef, ClusterName>,
    pub(super) world: World,
}

/// The one candidate that the variable picks, or the only one there is.
fn choose<'a>(
    what: &str,
    key: &str,
    wanted: Option<&str>,
    candidates: &[&'a Arc<Object>],
    name: impl Fn(&Object) -> String,
) -> Result<&'a Arc<Object>, InventoryError> {
    let picked: Vec<_> = candidates
        .iter()
        .filter(|one| wanted.is_none_or(|wanted| wanted == one.name() || wanted == name(one)))
        .collect();
    let choices: String =
        candidates.iter().map(|one| format!("\n  --set {key}={}", name(one))).collect();
    match (&picked[..], wanted) {
        ([only], _) => Ok(only),
        _ if candidates.is_empty() => unfit(format!(
            "found no {what}; check the kubeconfig, or use --profile openshift for a self-managed cluster"
        )),
        ([], Some(wanted)) => unfit(format!("there is no {what} `{wanted}`; choose one:{choices}")),
        _ => unfit(format!("there is more than one {what}; choose one:{choices}")),
    }
}

impl Inventory {
    /// Finds the HostedCluster and NodePool, and fills in the draft's `nodePool` and `from`.
    pub async fn take(api: Api, draft: &mut Draft, plan: &Plan) -> Result<Self, InventoryError> {
        let hub = ClusterName::from(if plan.hosted { ClusterName::HUB } else { ClusterName::ONLY });
        let mut world = World::default();
        world.apply(&Event::Cluster { cluster: hub.clone(), role: Role::Hub, hosted_by: None });
        for kind in [kinds::CLUSTER_VERSION, kinds::HOSTED_CLUSTER, kinds::NODE_POOL] {
            let written = (&kind).into();
            let listed = retry_briefly(|| api.list(&written, "", &[])).await;
            let listed = listed
                .map_err(|error| InventoryError::Unreadable { server: api.server(), error })?;
            world
                .cluster_mut(&hub)
                .into_iter()
                .for_each(|cluster| cluster.replace(&(&kind).into(), listed.clone()));
        }
        let mut inventory = Self { api, hub, hosted_cluster: None, guests: BTreeMap::new(), world };
        let fleets = inventory.fleets(plan)?;
        // An assertion can be about all of a fleet, but a write needs one cluster to go to.
        let singles = |step: &Step| match &step.body {
            Body::Assert(_) | Body::Wait(_) => false,
            Body::Patch(patch) if patch.name.is_empty() => true,
            body => body.role() == Role::Hosted,
        };
        let named = draft.uses("nodePool") || draft.uses("hostedCluster");
        if plan.hosted && (fleets.is_empty() || named || plan.steps.iter().any(singles)) {
            inventory.choose_hosted(draft)?;
        }
        inventory.name_guests(fleets);
        let first = plan
            .steps
            .iter()
            .find_map(|step| step.body.subject())
            .unwrap_or(Subject::Cluster(Role::Hub));
        // The pool's name may have been found only just now.
        let first = match (first, draft.text("nodePool")) {
            (Subject::NodePool(_), Some(found)) => Subject::NodePool(found),
            (first, _) => first,
        };
        if let Some(version) = inventory
            .current(&*inventory.driver(&first))
            .ok()
            .and_then(|release| release.version)
            .filter(|_| !draft.explicit_from)
        {
            draft.vars.insert("from".into(), version.to_string().into());
        }
        Ok(inventory)
    }

    /// The HostedClusters of every fleet that the plan names.
    fn fleets(&self, plan: &Plan) -> Result<BTreeSet<ObjectRef>, InventoryError> {
        let mut clusters = BTreeSet::new();
        for step in &plan.steps {
            let Some(Subject::Fleet(fleet)) = step.body.subject() else { continue };
            let members = self.members(&fleet);
            if members.is_empty() {
                return unfit(format!(
                    "no {} has the labels `{}`; correct the selector of \"{}\"",
                    fleet.kind, fleet.selector, step.name
                ));
            }
            for member in members {
                let name = if fleet.kind == kinds::NODE_POOL {
                    member.text("spec.clusterName")
                } else {
                    member.name()
                };
                clusters.insert(ObjectRef::new(
                    &self.hub,
                    &kinds::HOSTED_CLUSTER,
                    member.namespace(),
                    name,
                ));
            }
        }
        Ok(clusters)
    }

    fn members(&self, fleet: &Fleet) -> Vec<&Arc<Object>> {
        let mut members = self.all(&fleet.kind);
        members.retain(|one| {
            fleet.selector.matches(one.labels())
                && fleet.namespace.as_ref().is_none_or(|only| only == one.namespace())
        });
        members
    }

    fn name_guests(&mut self, mut clusters: BTreeSet<ObjectRef>) {
        clusters.extend(self.hosted_cluster.clone());
        let name = |at: &ObjectRef| match (
            clusters.len(),
            clusters.iter().filter(|other| other.name == at.name).count(),
        ) {
            (1, _) => ClusterName::HOSTED.to_owned(),
            (_, 1) if at.name != ClusterName::HUB => at.name.clone(),
            _ => format!("{}.{}", at.namespace, at.name),
        };
        self.guests = clusters.iter().map(|at| (at.clone(), name(at).as_str().into())).collect();
    }

    pub(super) fn all(&self, kind: &crate::model::GroupKind) -> Vec<&Arc<Object>> {
        self.world.hub().into_iter().flat_map(|hub| hub.list(kind)).collect()
    }

    fn choose_hosted(&mut self, draft: &mut Draft) -> Result<(), InventoryError> {
        let wanted_cluster = draft.text("hostedCluster");
        let wanted_pool = draft.text("nodePool");
        let pools_of = |cluster: &Object| {
            let own = |pool: &&Arc<Object>| {
                pool.namespace() == cluster.namespace()
                    && pool.text("spec.clusterName") == cluster.name()
            };
            self.all(&kinds::NODE_POOL).into_iter().filter(own).collect::<Vec<_>>()
        };
        let mut clusters = self.all(&kinds::HOSTED_CLUSTER);
        // A pool's name is enough, where only one cluster has such a pool.
        let owns = |cluster: &&Arc<Object>| {
            pools_of(cluster).iter().any(|pool| Some(pool.name()) == wanted_pool.as_deref())
        };
        if wanted_cluster.is_none() && clusters.iter().any(owns) {
            clusters.retain(owns);
        }
        let qualified = |cluster: &Object| format!("{}/{}", cluster.namespace(), cluster.name());
        let cluster = choose(
            "HostedCluster",
            "hostedCluster",
            wanted_cluster.as_deref(),
            &clusters,
            qualified,
        )?;
        let pools = pools_of(cluster);
        let needed = wanted_pool.is_some() || draft.uses("nodePool");
        let what = format!("NodePool of {}", qualified(cluster));
        match choose(&what, "nodePool", wanted_pool.as_deref(), &pools, |pool| {
            pool.name().to_owned()
        }) {
            Ok(pool) => drop(draft.vars.insert("nodePool".into(), pool.name().into())),
            Err(error) if needed => return Err(error),
            Err(_) => {}
        }
        draft.vars.insert("hostedCluster".into(), cluster.name().into());
        self.hosted_cluster = Some(cluster.reference(&self.hub));
        Ok(())
    }

    pub fn cluster_id(&self) -> &str {
        self.world
            .hub()
            .and_then(|hub| hub.cluster_version())
            .map_or("none", |version| version.text("spec.clusterID"))
    }

    pub(super) fn focus(&self) -> Focus {
        Focus::on(
            self.guests.keys(),
            self.all(&kinds::HOSTED_CLUSTER).into_iter().map(|cluster| &**cluster),
        )
    }

    pub(super) fn node_pool(&self, name: &str) -> NodePool {
        let namespace = self.hosted_cluster.as_ref().map_or("", |cluster| &cluster.namespace);
        NodePool(ObjectRef::new(&self.hub, &kinds::NODE_POOL, namespace, name))
    }

    pub fn drivers(&self, subject: &Subject) -> Vec<Box<dyn Driver>> {
        let Subject::Fleet(fleet) = subject else { return vec![self.driver(subject)] };
        self.members(fleet)
            .into_iter()
            .map(|member| driver_of(member.reference(&self.hub)))
            .collect()
    }

    /// For a fleet, its first.
    pub(super) fn driver(&self, subject: &Subject) -> Box<dyn Driver> {
        match (subject, &self.hosted_cluster) {
            (Subject::Fleet(_), _) => {
                self.drivers(subject).into_iter().next().unwrap_or(Box::new(self.node_pool("")))
            }
            (Subject::NodePool(name), _) => Box::new(self.node_pool(name)),
            (Subject::Cluster(Role::Hosted), Some(cluster)) => {
                Box::new(HostedCluster(cluster.clone()))
            }
            (Subject::Cluster(_), _) => Box::new(ClusterVersion::of(&self.hub)),
        }
    }

    pub(super) fn object(&self, driver: &dyn Driver) -> Result<&Arc<Object>, InventoryError> {
        let at = driver.object().clone();
        let ours = |found: &&Arc<Object>| self.focus().admits(found);
        let hint = match at.kind == kinds::CLUSTER_VERSION {
            true => "; uplevel upgrades plain Kubernetes only in the kind clusters that it creates",
            false => "",
        };
        let absent = || unfit(format!("this cluster has no {at} for the suite to act on{hint}"));
        self.world.get(&at).filter(ours).map_or_else(absent, Ok)
    }

    pub(super) fn current(&self, driver: &dyn Driver) -> Result<Release, InventoryError> {
        driver.current(self.object(driver)?).map_or_else(
            || unfit(format!("{} reports no release yet; wait for its install", driver.object())),
            Ok,
        )
    }
}
