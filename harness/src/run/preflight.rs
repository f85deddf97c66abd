//! Runs preflight for an `upgrade` step, and acknowledges the gates that the step names.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{
    Runner, StepError,
    upgrade::reads,
    wait::{Deadline, Reads},
};
use crate::{
    driver::{
        Driver, Progress,
        preflight::{self, Concern, Outlook},
    },
    journal::{Action, Event, Fields, PreflightCheck, StepId, StepVerdict, World},
    model::{ClusterName, HumanDuration, ObjectRef, Version, kinds, unknown},
    plan::Upgrade,
};

/// The ClusterVersion's copy of a gate can be this far behind.
const PATIENCE: HumanDuration = HumanDuration::minutes(5);

impl Runner<'_> {
    /// A ConfigMap's data. One that is absent, or may not be read, leaves its check to the cluster.
    async fn config(
        &self,
        cluster: &ClusterName,
        namespace: &str,
        name: &str,
        limit: &Deadline,
    ) -> Option<(ObjectRef, Value)> {
        let api = self.api_of(cluster).ok()?;
        let at = ObjectRef::new(cluster, &kinds::CONFIG_MAP, namespace, name);
        let data = self.retry(limit, || api.get(&at)).await.ok()?.at("data").into();
        Some((at, data))
    }

    /// The gates that are due on leaving this minor, less those acknowledged before or by the step.
    async fn due_gates(
        &self,
        cluster: &ClusterName,
        upgrade: &Upgrade,
        from: Option<&Version>,
        limit: &Deadline,
    ) -> Result<Option<(ObjectRef, Vec<String>)>, StepError> {
        let gates = self.config(cluster, "openshift-config-managed", "admin-gates", limit).await;
        let names: Vec<_> = gates
            .iter()
            .flat_map(|(_, data)| data.as_object())
            .flat_map(|data| data.keys().cloned())
            .collect();
        if let Some(stray) = upgrade.acknowledge.iter().find(|gate| !names.contains(gate)) {
            return Err(StepError::unknown(unknown(
                "gate",
                stray,
                names.iter().map(String::as_str),
            )));
        }
        let acks = self
            .config(cluster, "openshift-config", "admin-acks", limit)
            .await
            .map(|(_, data)| data)
            .unwrap_or_default();
        let prefix =
            from.map(|from| format!("ack-{}.{}-", from.major(), from.minor())).unwrap_or_default();
        let due = |gate: &String| {
            gate.starts_with(&prefix) && acks[gate] != "true" && !upgrade.acknowledge.contains(gate)
        };
        Ok(gates.map(|(at, _)| (at, names.into_iter().filter(due).collect())))
    }

    async fn supported_minors(&self, limit: &Deadline) -> Option<Vec<Version>> {
        let (_, data) =
            self.config(&self.inventory.hub, "hypershift", "supported-versions", limit).await?;
        let listed: Value = serde_json::from_str(data.text("supported-versions")).ok()?;
        Some(
            listed
                .items("versions")
                .iter()
                .filter_map(|version| version.as_str()?.parse().ok())
                .collect(),
        )
    }

    /// Stops the step at a blocker, before anything is written.
    pub(super) async fn preflight(
        &self,
        step: StepId,
        upgrade: &Upgrade,
        driver: &dyn Driver,
        to: Option<Version>,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let from = driver
            .current(&*self.read(driver.object(), limit).await?)
            .and_then(|current| current.version);
        // The cluster whose gates stand in the way. A node pool has none.
        let at = driver.object();
        let paused = self.paused.borrow().clone();
        let gated = self
            .inventory
            .guests
            .get(at)
            .or((at.kind == kinds::CLUSTER_VERSION).then_some(&at.cluster));
        let outlook = Outlook {
            gates: match gated {
                Some(cluster) => self.due_gates(cluster, upgrade, from.as_ref(), limit).await?,
                None => None,
            },
            supported: if at.kind == kinds::HOSTED_CLUSTER {
                self.supported_minors(limit).await
            } else {
                None
            },
            to,
            paused: &paused,
            from,
        };
        self.clear_concerns(step, &upgrade.allow, &reads(driver), limit, |world| {
            preflight::concerns(world, driver.object(), &outlook)
        })
        .await?;
        match gated.filter(|_| !upgrade.acknowledge.is_empty()) {
            Some(cluster) => self.acknowledge(step, cluster, upgrade, driver, limit).await,
            None => Ok(()),
        }
    }

    /// Gives fleeting blockers time to clear, and journals whatever is let pass.
    pub(super) async fn clear_concerns(
        &self,
        step: StepId,
        allow: &[PreflightCheck],
        reads: &Reads,
        limit: &Deadline,
        concerns: impl Fn(&World) -> Vec<Concern>,
    ) -> Result<(), StepError> {
        // The end of the last step brought the latest state up to date, so no fresh read is needed.
        let found = RefCell::new(Vec::new());
        let stops = |concern: &Concern| concern.blocks && !allow.contains(&concern.check);
        let patience = limit.at_most(self.plan.rules.scale.apply(PATIENCE));
        let waited = self.wait(reads, &patience, |world| {
            found.replace(concerns(world));
            let found = found.borrow();
            let blockers: Vec<_> = found.iter().filter(|concern| stops(concern)).collect();
            match blockers.iter().all(|concern| concern.fleeting()) {
                true => blockers
                    .iter()
                    .map(|concern| concern.missing.clone())
                    .collect::<Vec<_>>()
                    .into(),
                false => Progress::Done,
            }
        });
        waited.await.or_else(|stop| {
            if stop.verdict == StepVerdict::Failed && stop.halted_by.is_none() {
                Ok(())
            } else {
                Err(stop)
            }
        })?;
        let (blockers, others): (Vec<_>, Vec<_>) = found.take().into_iter().partition(stops);
        for Concern { check, blocks, missing } in others {
            self.session.recorder.append(Event::Concern { step, check, allowed: blocks, missing });
        }
        if !blockers.is_empty() {
            let mut checks: Vec<_> =
                blockers.iter().map(|concern| concern.check.to_string()).collect();
            checks.sort();
            checks.dedup();
            let what = format!(
                "preflight stopped it, and nothing was written (to go ahead, `allow: [{}]`)",
                checks.join(", ")
            );
            // An unhealthy operator may have a cause beneath it; the other blockers are their own.
            let blamed =
                blockers.iter().all(|concern| concern.check != PreflightCheck::UnhealthyOperators);
            return Err(StepError {
                blamed,
                ..StepError::failed(
                    what,
                    blockers.into_iter().map(|concern| concern.missing).collect(),
                )
            });
        }
        Ok(())
    }

    async fn acknowledge(
        &self,
        step: StepId,
        cluster: &ClusterName,
        upgrade: &Upgrade,
        driver: &dyn Driver,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let at = ObjectRef::new(cluster, &kinds::CONFIG_MAP, "openshift-config", "admin-acks");
        let patch = json!({"data": upgrade.acknowledge.iter().map(|gate| (gate.clone(), Value::from("true"))).collect::<serde_json::Map<_, _>>()});
        self.request((step, Action::Patch), &at, &patch, limit).await?;
        if upgrade.allow.contains(&PreflightCheck::Gates) {
            return Ok(());
        }
        // A request sent before the cluster has noticed would be refused.
        self.wait(&reads(driver), limit, |world| {
            let conditions = world
                .get(driver.object())
                .map_or(&[][..], |object| object.items("status.conditions"));
            let closed = conditions.iter().any(|c| {
                c.text("type").ends_with("Upgradeable")
                    && c.to_string().contains("AdminAckRequired")
            });
            let missing = crate::journal::Missing {
                object: driver.object().clone(),
                what: "has not noticed the acknowledgement".into(),
            };
            Vec::from_iter(closed.then_some(missing)).into()
        })
        .await
    }
}
