//! Cluster API's MachineDeployment controller.

use serde_json::{Value, json};

use super::{
    super::annotations::POOL,
    active, identity,
    machine_set::{NO_NEW_MACHINES, counts},
};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, hash, portion},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// One pass over every MachineDeployment.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    for deployment in hub.store.select(Res::MachineDeployment, active) {
        reconcile(hub, &deployment).await?;
    }
    Ok(())
}

/// How many Machines one MachineSet asks for, and has.
#[derive(Clone, Copy, Debug, Default)]
struct Size {
    wanted: usize,
    present: usize,
    /// Those that are not being deleted.
    staying: usize,
    available: usize,
}

impl Size {
    /// Counts a set's own among these Machines.
    fn of(set: &Value, machines: &[SharedObject]) -> Self {
        let own: Vec<_> = machines.iter().filter(|machine| machine.owned_by(set)).collect();
        let staying = || own.iter().filter(|machine| !machine.deleting());
        let wanted = set.int("/spec/replicas") as usize;
        let available = staying().filter(|machine| machine.is("Available")).count().min(wanted);
        Self { wanted, present: own.len(), staying: staying().count(), available }
    }
}

/// How a MachineDeployment replaces its Machines.
#[derive(Clone, Copy, Debug)]
enum Strategy {
    RollingUpdate { surge: usize, unavailable: usize },
    OnDelete,
}

impl Strategy {
    /// Reads the strategy of a deployment of this size.
    fn of(deployment: &Value, replicas: usize) -> Self {
        let strategy = &deployment["spec"]["rollout"]["strategy"];
        let limit = |key, round_up| portion(&strategy["rollingUpdate"][key], replicas, round_up);
        if strategy["type"] == "OnDelete" {
            return Self::OnDelete;
        }
        let surge = limit("maxSurge", true).unwrap_or(1);
        // With both at zero nothing could ever move.
        let unavailable = limit("maxUnavailable", false).unwrap_or(0).max(usize::from(surge == 0));
        Self::RollingUpdate { surge, unavailable }
    }

    /// How many Machines may be there beyond the wanted number, and how many of that may be down.
    fn limits(self) -> (usize, usize) {
        match self {
            Self::RollingUpdate { surge, unavailable } => (surge, unavailable),
            Self::OnDelete => (0, 0),
        }
    }

    /// The next size of the current template's set, and those of the others.
    fn next(self, replicas: usize, new: Size, old: &[Size]) -> (usize, Vec<usize>) {
        let (surge, unavailable) = self.limits();
        let occupied = old.iter().map(|set| set.wanted.max(set.present)).sum();
        let grown = (replicas + surge).saturating_sub(occupied).max(new.wanted).min(replicas);
        let total = |count: fn(&Size) -> usize| old.iter().map(count).sum::<usize>();
        let take = |budget: &mut usize, most: usize| {
            let taken = most.min(*budget);
            *budget -= taken;
            taken
        };
        let shrunk = match self {
            Self::OnDelete => {
                let kept = |set: &Size| set.wanted.min(set.staying);
                let mut excess = (total(kept) + grown).saturating_sub(replicas);
                old.iter().map(|set| kept(set) - take(&mut excess, kept(set))).collect()
            }
            // Old Machines that do not serve go first, since that costs no availability.
            Self::RollingUpdate { .. } => {
                let spare =
                    |old: usize| (new.available + old + unavailable).saturating_sub(replicas);
                let mut idle = spare(total(|set| set.wanted));
                let mut serving = spare(total(|set| set.available));
                let shrink = |set: &Size| {
                    let down = set.wanted - set.available;
                    let removed = take(&mut idle, down);
                    let most = if removed == down { set.available } else { 0 };
                    set.wanted - removed - take(&mut serving, most)
                };
                old.iter().map(shrink).collect()
            }
        };
        (grown, shrunk)
    }
}

/// Writes a deployment's status, grows the set of its current template and shrinks the others.
async fn reconcile(hub: &Site, deployment: &SharedObject) -> Reconciled {
    let spec = &deployment["spec"];
    let replicas = deployment.int("/spec/replicas") as usize;
    let strategy = Strategy::of(deployment, replicas);
    let template = &spec["template"]["spec"];
    let digest = hash(json!([identity(template), template["infrastructureRef"]]).to_string());
    let name = format!("{}-{:05x}", deployment.name(), digest >> 44);
    let sets = hub.store.select(Res::MachineSet, |set| set.owned_by(deployment));
    let machines =
        hub.store.select(Res::Machine, |machine| sets.iter().any(|set| machine.owned_by(set)));
    let (new, old): (Vec<_>, Vec<_>) = sets.iter().partition(|set| set.name() == name);
    let size = new.first().map(|set| Size::of(set, &machines)).unwrap_or_default();

    let (mut status, mut reported) = counts(hub, deployment, &machines);
    status["upToDateReplicas"] = size.present.into();
    reported.fields["updatedReplicas"] = size.present.into();
    let least = replicas.saturating_sub(strategy.limits().1);
    match reported.fields.int("/availableReplicas") as usize {
        available if available < least => {
            let message = format!(
                "Minimum availability requires {least} replicas, current {available} available"
            );
            reported.set("Ready", false, "WaitingForAvailableMachines", &message);
        }
        _ => reported.set("Ready", true, "", ""),
    }
    status["deprecated"]["v1beta1"] = reported.fields;
    hub.store.set_status(Res::MachineDeployment, deployment, status).await?;

    let sizes: Vec<_> = old.iter().map(|set| Size::of(set, &machines)).collect();
    let (grown, shrunk) = strategy.next(replicas, size, &sizes);
    let resize = |replicas: usize, frozen: bool| {
        let annotations = json!({NO_NEW_MACHINES: frozen.then_some("true")});
        json!({"metadata": {"annotations": annotations}, "spec": {"replicas": replicas}})
    };
    for (set, replicas) in old.into_iter().zip(shrunk) {
        let frozen = matches!(strategy, Strategy::OnDelete);
        hub.store.patch(Res::MachineSet, set, resize(replicas, frozen)).await?;
    }
    if let Some(set) = new.first() {
        return hub.store.patch(Res::MachineSet, set, resize(grown, false)).await.map(drop);
    }
    let set = json!({
        "metadata": {
            "namespace": deployment.namespace(), "name": name,
            "annotations": {POOL: deployment.annotation(POOL)},
            "ownerReferences": Res::MachineDeployment.owner(deployment),
        },
        "spec": {"clusterName": spec["clusterName"], "replicas": grown, "selector": spec["selector"], "template": spec["template"]},
    });
    hub.store.apply(Res::MachineSet, set).await.map(drop)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Size, Strategy, Strategy::OnDelete};

    const SURGE: Strategy = Strategy::RollingUpdate { surge: 1, unavailable: 0 };
    const IN_TURN: Strategy = Strategy::RollingUpdate { surge: 0, unavailable: 1 };

    /// A set is its wanted, present, staying and available Machines.
    #[rstest]
    #[case::surges_first(SURGE, [0, 0, 0, 0], [2, 2, 2, 2], (1, 2))]
    #[case::waits_for_the_new_node(SURGE, [1, 1, 1, 0], [2, 2, 2, 2], (1, 2))]
    #[case::then_shrinks(SURGE, [1, 1, 1, 1], [2, 2, 2, 2], (1, 1))]
    #[case::drops_a_stuck_machine_when_taken_back(SURGE, [2, 2, 2, 2], [1, 1, 1, 0], (2, 0))]
    #[case::shrinks_first_without_surge(IN_TURN, [0, 0, 0, 0], [2, 2, 2, 2], (0, 1))]
    #[case::waits_for_a_person(OnDelete, [0, 0, 0, 0], [2, 2, 2, 2], (0, 2))]
    #[case::follows_a_deletion(OnDelete, [0, 0, 0, 0], [2, 2, 1, 1], (0, 1))]
    #[case::replaces_what_has_gone(OnDelete, [0, 0, 0, 0], [1, 1, 1, 1], (1, 1))]
    fn two_replicas_roll_within_their_limits(
        #[case] strategy: Strategy,
        #[case] new: [usize; 4],
        #[case] old: [usize; 4],
        #[case] next: (usize, usize),
    ) {
        let size = |[wanted, present, staying, available]: [usize; 4]| Size {
            wanted,
            present,
            staying,
            available,
        };
        assert_eq!(strategy.next(2, size(new), &[size(old)]), (next.0, vec![next.1]));
    }
}
