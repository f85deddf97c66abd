//! What stands in the way of an upgrade, and the preflight checks that several drivers share.

use std::sync::Arc;

use crate::{
    diagnose::budgets_blocking,
    journal::{
        ClusterView, Fields, Missing, Object, PreflightCheck as Check, Seen, Unseen,
        relations::{bad_condition, overridden},
    },
    model::{ObjectRef, Release, Version, kinds},
    run::Goal,
};

/// The gate that every update closes behind itself, and that opens unaided.
const IN_PROGRESS: &str = "UpdateInProgress";

/// One thing that a preflight check found.
#[derive(Clone, Debug)]
pub struct Concern {
    pub check: Check,
    pub weight: Weight,
    pub missing: Missing,
}

/// What a concern means for the step, unless the step allows its check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weight {
    Warns,
    /// It stops the step unless it clears within minutes, as such things often do.
    BlocksForNow,
    Blocks,
    /// The check could not look, so the step is inconclusive.
    Unseen(Unseen),
}

impl Weight {
    pub fn blocks_if(blocks: bool) -> Self {
        if blocks { Self::Blocks } else { Self::Warns }
    }
}

impl Concern {
    /// The concern of a check on `at` that could not look.
    pub fn unseen(check: Check, at: &ObjectRef, unseen: Unseen) -> Self {
        let what = format!("could not be checked for `{check}`, since {unseen}");
        Self {
            check,
            weight: Weight::Unseen(unseen),
            missing: Missing { object: at.clone(), what },
        }
    }
}

/// What preflight knows besides the view.
#[derive(Default)]
pub struct Outlook {
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// The release that will be asked for, if that is known yet.
    pub release: Option<Release>,
    /// The objects that the suite itself paused.
    pub paused: Vec<ObjectRef>,
    pub gates: Option<Gates>,
    /// The minors that the operator supports, if it says.
    pub supported: Option<Vec<Version>>,
}

/// A cluster's administrator's gates.
pub struct Gates {
    /// The ConfigMap that lists them.
    pub list: ObjectRef,
    /// Those that are due and not acknowledged.
    pub due: Vec<String>,
}

impl Outlook {
    pub fn new(from: Option<Version>, goal: &Goal, release: Option<Release>) -> Self {
        let to = release.as_ref().and_then(|release| release.version.clone()).or(goal.version());
        Self { from, to, release, ..Self::default() }
    }

    /// By how many minors the upgrade moves.
    fn minors(&self) -> Option<u64> {
        let to = self.to.as_ref()?.kubernetes_minor();
        Some(to.saturating_sub(self.from.as_ref()?.kubernetes_minor()))
    }
}

/// Collects the concerns about one object's upgrade.
pub struct Checks<'a> {
    at: &'a ObjectRef,
    outlook: &'a Outlook,
    pub found: Vec<Concern>,
}

impl<'a> Checks<'a> {
    pub fn new(at: &'a ObjectRef, outlook: &'a Outlook) -> Self {
        Self { at, outlook, found: Vec::new() }
    }

    pub fn note(&mut self, check: Check, weight: Weight, object: &ObjectRef, what: String) {
        self.found.push(Concern {
            check,
            weight,
            missing: Missing { object: object.clone(), what },
        });
    }

    /// Runs a check that reads the view. If it cannot, that is a concern too.
    pub fn look(&mut self, check: Check, look: impl FnOnce(&mut Self) -> Seen<()>) {
        let Err(unseen) = look(self) else { return };
        let concern = Concern::unseen(check, self.at, unseen);
        if self.found.iter().all(|known| known.missing != concern.missing) {
            self.found.push(concern);
        }
    }

    /// A control plane moves by one minor at most.
    pub fn skipped_minor(&mut self, at: &ObjectRef) {
        let Outlook { from: Some(from), to: Some(to), .. } = self.outlook else { return };
        if self.outlook.minors() > Some(1) {
            let what =
                format!("would skip a minor, from {from} to {to}; upgrade through each in turn");
            self.note(Check::SkippedMinor, Weight::Blocks, at, what);
        }
    }

    /// An OpenShift control plane must not skip a minor, and its condition `gate` must be open.
    pub fn control_plane(&mut self, object: &Object, gate: &str) {
        let Self { at, outlook, .. } = *self;
        self.skipped_minor(at);
        let gate = object.condition(gate);
        let reasons =
            gate.message().lines().next().and_then(|line| line.split_once("multiple reasons: "));
        let due = outlook.gates.as_ref().filter(|gates| !gates.due.is_empty());
        let opens = |reason: &str| {
            reason == IN_PROGRESS
                || (reason == "AdminAckRequired" && outlook.gates.is_some() && due.is_none())
        };
        if !gate.is_false() || reasons.map_or(gate.reason(), |(_, list)| list).split(',').all(opens)
        {
            return;
        }
        let says = |reason: &str| gate.reason().contains(reason) || gate.message().contains(reason);
        // Overrides stop even a z-stream. With only an image to go by, the cluster has the last word.
        let blocks = outlook.minors() > Some(0) || says("ClusterVersionOverridesSet");
        // Up to 4.15 a rolling pool closes a gate.
        let weight = if blocks && says("PoolUpdating") {
            Weight::BlocksForNow
        } else {
            Weight::blocks_if(blocks)
        };
        self.note(Check::Gates, weight, at, format!("has {gate}"));
        if let Some(Gates { list, due }) = due.filter(|_| blocks) {
            let what = format!("asks for {}; add that to the step's `acknowledge`", due.join(", "));
            self.note(Check::Gates, Weight::Blocks, list, what);
        }
    }

    /// A HyperShift object must not be paused, unless the suite paused it.
    pub fn reconciliation_active(&mut self, object: &Object) {
        let active = object.condition("ReconciliationActive");
        if active.is_false() && !self.outlook.paused.contains(self.at) {
            self.note(Check::PausedPools, Weight::Blocks, self.at, format!("has {active}"));
        }
    }

    /// Every operator that the ClusterVersion manages must be healthy.
    pub fn operators(&mut self, cluster: ClusterView) {
        self.look(Check::UnhealthyOperators, |checks| {
            let version = cluster.cluster_version()?;
            for operator in cluster.list(&kinds::OPERATOR)? {
                let managed = version.is_none_or(|version| !overridden(version, operator));
                if let Some(condition) = bad_condition(operator).filter(|_| managed) {
                    let at = operator.reference(cluster.name());
                    let what = format!("is unhealthy: {condition}");
                    checks.note(Check::UnhealthyOperators, Weight::BlocksForNow, &at, what);
                }
            }
            Ok(())
        });
    }

    /// No disruption budget may forbid the drain of these nodes.
    pub fn budgets<'w>(
        &mut self,
        cluster: ClusterView<'w>,
        nodes: Seen<impl Iterator<Item = &'w Arc<Object>>>,
    ) {
        self.look(Check::Budgets, |checks| {
            // A lone node is rebooted without a drain.
            if cluster.list(&kinds::NODE)?.nth(1).is_none() {
                return Ok(());
            }
            for node in nodes? {
                for budget in budgets_blocking(cluster, node)? {
                    let at = budget.reference(cluster.name());
                    // KubeVirt's budgets allow nothing, yet turn each eviction into a migration.
                    if budget.text("metadata.ownerReferences.0.kind") != "VirtualMachineInstance"
                        && checks.found.iter().all(|concern| concern.missing.object != at)
                    {
                        let what = format!(
                            "allows no disruption, so {} could not be drained",
                            node.name()
                        );
                        checks.note(Check::Budgets, Weight::BlocksForNow, &at, what);
                    }
                }
            }
            Ok(())
        });
    }
}
