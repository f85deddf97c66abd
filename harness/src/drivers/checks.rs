//! The preflight checks that several drivers share.

mod config_pools;
mod gates;
mod release;

use std::sync::Arc;

use super::{Concern, Outlook, Weight};
use crate::{
    diagnose::budgets_blocking,
    journal::{
        ClusterView, Fields, Missing, Object, PreflightCheck as Check, Seen,
        relations::{bad_condition, overridden},
    },
    model::{ObjectRef, kinds},
};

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

    /// Notes a request in the spec that the cluster has not started on, and that this one would
    /// overwrite. `wanted` is its pullspec or its version.
    pub fn pending_request(&mut self, wanted: &str) {
        let Outlook { release, to, own_request, .. } = self.outlook;
        let same = release.as_ref().is_some_and(|release| release.image.as_str() == wanted)
            || (to.is_some() && wanted.parse().ok() == *to);
        if !same && !own_request {
            let what =
                format!("has somebody else's request for {wanted}, which this would overwrite");
            self.note(Check::UpdateRunning, Weight::Blocks, self.at, what);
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
