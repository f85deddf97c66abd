//! Tells from two versions of an object whether it is being worked on, and what it is part of.

use std::sync::Arc;

use crate::{
    analysis::indicators::{Activity, node_state},
    journal::{
        Cluster, Fields, Object, Part, World, hypershift,
        relations::{DRAINING, NODE_POOL, config_pool_nodes, pod_counts, updating},
    },
    model::{GroupKind, ObjectRef, kinds},
};

/// What is being done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    /// An update that is not divided into parts.
    Rollout,
    Part(Part),
}

/// The sorts of object that are timed, from the one that says most about a wait to the one that
/// says least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Node,
    Machine,
    Operator,
    ConfigPool,
    NodePool,
    HostedCluster,
    Workload,
    /// Whatever else an `upgrade` step is about, such as a Helm release.
    Target,
}

impl Sort {
    pub fn of(kind: &GroupKind) -> Self {
        const SORTS: &[(GroupKind, Sort)] = &[
            (kinds::NODE, Sort::Node),
            (kinds::MACHINE, Sort::Machine),
            (kinds::OPERATOR, Sort::Operator),
            (kinds::CONFIG_POOL, Sort::ConfigPool),
            (kinds::NODE_POOL, Sort::NodePool),
            (kinds::HOSTED_CLUSTER, Sort::HostedCluster),
            (kinds::DEPLOYMENT, Sort::Workload),
            (kinds::DAEMON_SET, Sort::Workload),
            (kinds::STATEFUL_SET, Sort::Workload),
        ];
        SORTS.iter().find(|(known, _)| known == kind).map_or(Self::Target, |(_, sort)| *sort)
    }
}

/// A new version of an object, with what went before it.
pub struct Update<'a> {
    pub old: Option<&'a Object>,
    pub new: &'a Object,
    /// Whether it was created while the cluster was being watched.
    pub created: bool,
    pub was_doing: Option<Doing>,
}

/// Whether a history's newest entry is an update that has not completed.
pub fn is_updating(object: &Object, history: &str) -> bool {
    matches!(object.items(history), [newest, _, ..] if newest["state"] == "Partial")
}

impl Update<'_> {
    pub fn doing(&self, sort: Sort) -> Option<Doing> {
        let new = self.new;
        let rolling = match sort {
            Sort::Node => return self.node().map(Doing::Part),
            Sort::Machine => return self.machine().map(Doing::Part),
            Sort::ConfigPool => new.condition("Updating").is_true(),
            Sort::NodePool => hypershift::rolling(new) || new.condition("UpdatingConfig").is_true(),
            Sort::HostedCluster => is_updating(new, "status.version.history"),
            Sort::Workload => self.workload(),
            Sort::Operator | Sort::Target => false,
        };
        rolling.then_some(Doing::Rollout)
    }

    fn node(&self) -> Option<Part> {
        let Self { old, new, created, was_doing } = *self;
        let cordoned = |node: &Object| node.flag("spec.unschedulable");
        let ready = new.condition("Ready").is_true();
        let changed = |path| old.is_some_and(|old| old.at(path) != new.at(path));
        let draining = !new.annotation(DRAINING).is_empty()
            || node_state(new).is_some_and(|state| state.activity == Some(Activity::Drain));
        let was = |parts: &[Part]| parts.iter().any(|part| was_doing == Some(Doing::Part(*part)));
        if created || was(&[Part::Provision]) {
            return (!ready).then_some(Part::Provision);
        }
        // A node that was cordoned all along, or that fails by itself, is not being worked on.
        let begins = cordoned(new) && old.is_some_and(|old| !cordoned(old));
        let goes_on = was_doing.is_some() && (cordoned(new) || !ready);
        if !(updating(new) || draining || begins || goes_on) {
            return None;
        }
        let restarted =
            changed("status.nodeInfo.bootID") || changed("status.nodeInfo.kubeletVersion");
        Some(if !ready {
            Part::Reboot
        } else if restarted || was(&[Part::Reboot, Part::Ready]) {
            Part::Ready
        } else if updating(new) && !draining {
            Part::Update
        } else if was(&[Part::Update]) && !draining {
            Part::Ready
        } else {
            Part::Drain
        })
    }

    fn machine(&self) -> Option<Part> {
        let is_new = self.created || self.was_doing == Some(Doing::Part(Part::Provision));
        if self.new.deleting() {
            Some(Part::Delete)
        } else {
            (is_new && self.new.text("status.phase") != "Running").then_some(Part::Provision)
        }
    }

    fn workload(&self) -> bool {
        let new = self.new;
        let [wanted, updated, available] = pod_counts(new);
        let pods = new.number("status.replicas").max(new.number("status.currentNumberScheduled"));
        // These keep their old pods for as long as their owner likes.
        let held = new.flag("spec.paused")
            || new.text("spec.updateStrategy.type") == "OnDelete"
            || new.number("spec.updateStrategy.rollingUpdate.partition") > 0;
        let edited =
            || self.old.is_some_and(|old| old.at("spec.template") != new.at("spec.template"));
        let unfinished = new.number("status.observedGeneration") < new.generation()
            || available < wanted
            || updated < wanted.max(pods);
        unfinished && !held && (self.created || self.was_doing.is_some() || edited())
    }
}

/// The objects whose time may include this one's, the nearest first.
pub fn wholes(at: &ObjectRef, last: Option<&Arc<Object>>, world: &World) -> Vec<ObjectRef> {
    let Some(cluster) = world.cluster(&at.cluster) else { return Vec::new() };
    let beside = |kind: GroupKind, namespace: &str, name: &str| {
        ObjectRef::new(&at.cluster, &kind, namespace, name)
    };
    let mut found = Vec::new();
    match (Sort::of(&at.kind), last) {
        (Sort::Node, Some(node)) => {
            let pool = cluster.hosted_by.as_ref().zip(node.label(NODE_POOL));
            found.extend(pool.map(|(by, name)| {
                ObjectRef::new(&by.cluster, &kinds::NODE_POOL, &by.namespace, name)
            }));
            let has_it = |pool: &&Arc<Object>| {
                config_pool_nodes(cluster, pool).any(|member| member.name() == at.name)
            };
            let pool = cluster.list(&kinds::CONFIG_POOL).find(has_it);
            found.extend(pool.map(|pool| pool.reference(&at.cluster)));
        }
        (Sort::Machine, Some(machine)) => {
            let pool = machine.annotation(NODE_POOL).split_once('/');
            found.extend(pool.map(|(namespace, name)| beside(kinds::NODE_POOL, namespace, name)));
        }
        // The operator reports its version once this pool is done, and waits for no other.
        (Sort::ConfigPool, _) if at.name == "master" => {
            found.push(beside(kinds::OPERATOR, "", "machine-config"))
        }
        (Sort::Workload, Some(workload)) => {
            let [namespace, name] = ["namespace", "name"]
                .map(|key| workload.annotation(&format!("meta.helm.sh/release-{key}")));
            found.push(beside(kinds::HELM_RELEASE, namespace, name));
            found.extend(
                namespace_owners(cluster, &at.namespace).map(|one| one.reference(&at.cluster)),
            );
            found.extend(cluster.hosted_by.clone());
        }
        (Sort::Operator, _) => found.extend(cluster.hosted_by.clone()),
        _ => {}
    }
    found
}

/// The HostedCluster whose control plane a namespace holds, or the operators that list it.
fn namespace_owners<'a>(
    cluster: &'a Cluster,
    namespace: &'a str,
) -> impl Iterator<Item = &'a Arc<Object>> {
    let hosted = cluster.list(&kinds::HOSTED_CLUSTER).filter(move |one| {
        kinds::control_plane_namespace(one.namespace(), one.name()) == namespace
    });
    hosted.chain(cluster.list(&kinds::OPERATOR).filter(move |operator| {
        let mut related = operator.items("status.relatedObjects").iter();
        related.any(|one| one["resource"] == "namespaces" && one["name"] == namespace)
    }))
}
