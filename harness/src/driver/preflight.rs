//! What stands in the way of an upgrade, found before it is asked for.

use std::sync::Arc;

use super::kubeadm;
use crate::{
    diagnose::budgets_blocking,
    journal::{
        Cluster, Facts, Fields, Missing, Object, Phase, PreflightCheck as Check, World,
        relations::{
            agent_namespace, bad_condition, config_pool_nodes, hosted_cluster_of, node_pool_nodes,
            overridden,
        },
    },
    model::{ObjectRef, Selector, Version, kinds},
    plan::Part,
};

/// The gate that every update closes behind itself, and that opens unaided.
const IN_PROGRESS: &str = "UpdateInProgress";

#[derive(Clone, Debug)]
pub struct Concern {
    pub check: Check,
    /// If not, it is only worth a warning.
    pub blocks: bool,
    pub missing: Missing,
}

impl Concern {
    /// Whether it often clears by itself within minutes. Up to 4.15 a rolling pool closes a gate.
    pub fn fleeting(&self) -> bool {
        matches!(self.check, Check::UnhealthyOperators | Check::Budgets | Check::SpareHosts)
            || (self.check == Check::Gates && self.missing.what.contains("PoolUpdating"))
    }
}

/// What preflight knows besides the world.
pub struct Outlook<'a> {
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// The pools that the suite itself paused.
    pub paused: &'a [ObjectRef],
    /// The ConfigMap of administrators' gates, and those in it that are due and not acknowledged.
    pub gates: Option<(ObjectRef, Vec<String>)>,
    /// The minors that the HyperShift operator supports, if it says.
    pub supported: Option<Vec<Version>>,
}

struct Survey<'a> {
    outlook: &'a Outlook<'a>,
    found: Vec<Concern>,
}

pub fn concerns(world: &World, at: &ObjectRef, outlook: &Outlook) -> Vec<Concern> {
    let mut survey = Survey { outlook, found: Vec::new() };
    let Some((hub, object)) = world.cluster(&at.cluster).zip(world.get(at)) else {
        return Vec::new();
    };
    if at.kind == kinds::CLUSTER_VERSION {
        survey.self_managed(hub, object);
    } else if at.kind == kinds::HOSTED_CLUSTER {
        survey.hosted(hub, world.hosted_of(hub, object), object);
    } else {
        survey.node_pool(hub, world.hosted_of(hub, object), object);
    }
    survey.found
}

/// kubeadm moves a control plane by one minor at most, and every node of the part is drained.
pub fn kubeadm_concerns(cluster: &Cluster, part: Part, to: Option<&Version>) -> Vec<Concern> {
    let from = cluster.server.as_ref().and_then(|server| server.parse().ok());
    let outlook = Outlook { from, to: to.cloned(), paused: &[], gates: None, supported: None };
    let mut survey = Survey { outlook: &outlook, found: Vec::new() };
    let nodes = kubeadm::nodes(cluster, part);
    if let Some(first) = nodes.first().filter(|_| part != Part::Workers) {
        survey.skipped_minor(&first.reference(&cluster.name));
    }
    survey.budgets(cluster, nodes.iter());
    survey.found
}

impl Survey<'_> {
    fn note(&mut self, check: Check, blocks: bool, object: ObjectRef, what: String) {
        self.found.push(Concern { check, blocks, missing: Missing { object, what } });
    }

    fn minors(&self) -> Option<u64> {
        Some(
            self.outlook
                .to
                .as_ref()?
                .kubernetes_minor()
                .saturating_sub(self.outlook.from.as_ref()?.kubernetes_minor()),
        )
    }

    fn skipped_minor(&mut self, at: &ObjectRef) {
        if let (Some(2..), Some(from), Some(to)) =
            (self.minors(), &self.outlook.from, &self.outlook.to)
        {
            self.note(
                Check::SkippedMinor,
                true,
                at.clone(),
                format!("would skip a minor, from {from} to {to}; upgrade through each in turn"),
            );
        }
    }

    fn control_plane(&mut self, at: &ObjectRef, object: &Object, gate: &str) {
        self.skipped_minor(at);
        let gate = object.condition(gate);
        let reasons =
            gate.message().lines().next().and_then(|line| line.split_once("multiple reasons: "));
        let due = self.outlook.gates.as_ref().filter(|(_, due)| !due.is_empty());
        let opens = |reason: &str| {
            reason == IN_PROGRESS
                || (reason == "AdminAckRequired" && self.outlook.gates.is_some() && due.is_none())
        };
        if !gate.is_false() || reasons.map_or(gate.reason(), |(_, list)| list).split(',').all(opens)
        {
            return;
        }
        // Overrides stop even a z-stream. With only an image to go by, the cluster has the last word.
        let blocks = self.minors().is_some_and(|minors| minors > 0)
            || gate.to_string().contains("ClusterVersionOverridesSet");
        self.note(Check::Gates, blocks, at.clone(), format!("has {gate}"));
        if let Some((list, due)) = due.filter(|_| blocks) {
            self.note(
                Check::Gates,
                true,
                list.clone(),
                format!("asks for {}; add that to the step's `acknowledge`", due.join(", ")),
            );
        }
    }

    fn operators(&mut self, cluster: &Cluster) {
        let managed = |operator: &&Arc<Object>| {
            cluster.cluster_version().is_none_or(|version| !overridden(version, operator))
        };
        for operator in cluster.list(&kinds::OPERATOR).filter(managed) {
            if let Some(bad_condition) = bad_condition(operator) {
                self.note(
                    Check::UnhealthyOperators,
                    true,
                    operator.reference(&cluster.name),
                    format!("is unhealthy: {bad_condition}"),
                );
            }
        }
    }

    fn budgets<'w>(&mut self, cluster: &'w Cluster, nodes: impl Iterator<Item = &'w Arc<Object>>) {
        // A lone node is rebooted without a drain.
        if cluster.list(&kinds::NODE).nth(1).is_none() {
            return;
        }
        for node in nodes {
            // KubeVirt's budgets allow nothing, yet turn each eviction into a migration.
            let firm = |budget: &&Arc<Object>| {
                budget.text("metadata.ownerReferences.0.kind") != "VirtualMachineInstance"
            };
            for at in budgets_blocking(cluster, node)
                .filter(firm)
                .map(|budget| budget.reference(&cluster.name))
            {
                if self.found.iter().all(|concern| concern.missing.object != at) {
                    self.note(
                        Check::Budgets,
                        true,
                        at,
                        format!("allows no disruption, so {} could not be drained", node.name()),
                    );
                }
            }
        }
    }

    fn self_managed(&mut self, cluster: &Cluster, version: &Object) {
        let at = version.reference(&cluster.name);
        let facts = Facts::of(cluster);
        if facts.phase != Phase::Settled {
            self.note(
                Check::UpdateRunning,
                true,
                at.clone(),
                format!("is still {} {}", facts.phase, facts.to),
            );
        }
        self.control_plane(&at, version, "Upgradeable");
        self.operators(cluster);
        for pool in cluster.list(&kinds::CONFIG_POOL) {
            let at = pool.reference(&cluster.name);
            if !pool.flag("spec.paused") {
                self.budgets(cluster, config_pool_nodes(cluster, pool));
            } else if !self.outlook.paused.contains(&at) {
                self.note(
                    Check::PausedPools,
                    pool.number("status.machineCount") > 0,
                    at,
                    "is paused, so it would never take the release".into(),
                );
            }
        }
    }

    fn paused(&mut self, at: &ObjectRef, object: &Object) {
        let active = object.condition("ReconciliationActive");
        if active.is_false() && !self.outlook.paused.contains(at) {
            self.note(Check::PausedPools, true, at.clone(), format!("has {active}"));
        }
    }

    fn hosted(&mut self, hub: &Cluster, guest: Option<&Cluster>, cluster: &Object) {
        let at = cluster.reference(&hub.name);
        let newest = cluster.at("status.version.history.0");
        if newest["state"] != "Completed" {
            self.note(
                Check::UpdateRunning,
                true,
                at.clone(),
                format!("is still on its way to {}", newest.text("version")),
            );
        }
        self.control_plane(&at, cluster, "ClusterVersionUpgradeable");
        self.paused(&at, cluster);
        guest.into_iter().for_each(|guest| self.operators(guest));
        if let Some((to, supported)) = self.outlook.to.as_ref().zip(self.outlook.supported.as_ref())
            && supported.iter().all(|minor| minor.kubernetes_minor() != to.kubernetes_minor())
        {
            let list: Vec<_> = supported
                .iter()
                .map(|minor| format!("{}.{}", minor.major(), minor.minor()))
                .collect();
            let what = format!(
                "cannot run {to}: the HyperShift operator supports {}; upgrade that first",
                list.join(", ")
            );
            self.note(Check::UnsupportedVersion, true, at, what);
        }
    }

    fn node_pool(&mut self, hub: &Cluster, guest: Option<&Cluster>, pool: &Object) {
        let at = pool.reference(&hub.name);
        let updating = pool.condition("UpdatingVersion");
        if updating.is_true() {
            self.note(Check::UpdateRunning, true, at.clone(), format!("has {updating}"));
        }
        self.paused(&at, pool);
        guest.into_iter().for_each(|guest| self.budgets(guest, node_pool_nodes(guest, pool)));
        let management = pool.at("spec.management");
        let slack = pool.at("spec.management.replace.rollingUpdate.maxUnavailable");
        // With no slack, an old node goes only after a new one has come.
        let surges = management["upgradeType"] == "Replace"
            && management.text("replace.strategy") != "OnDelete"
            && (slack.is_null() || *slack == 0 || *slack == "0%");
        let inventory = hosted_cluster_of(hub, pool).map_or("", |cluster| agent_namespace(cluster));
        let selector = Selector::from_json(pool.at("spec.platform.agent.agentLabelSelector"))
            .unwrap_or_default();
        let spare = |agent: &Arc<Object>| {
            let bound = agent.condition("Bound");
            selector.matches(agent.labels())
                && agent.label("agentMachineRef").is_none()
                && agent.flag("spec.approved")
                && ["Connected", "Validated"].iter().all(|kind| agent.condition(kind).is_true())
                && bound.is_false()
                && !bound.reason().starts_with("Unbinding")
        };
        let replaces = surges
            && pool.text("spec.platform.type") == "Agent"
            && pool.number("status.replicas") > 0;
        if replaces && !hub.list_in(&kinds::AGENT, inventory).any(spare) {
            self.note(Check::SpareHosts, true, at, format!("replaces its nodes, but no Agent in {inventory} is spare; add a host, or allow maxUnavailable"));
        }
    }
}
