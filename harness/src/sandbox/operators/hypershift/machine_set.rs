//! Cluster API's MachineDeployment and MachineSet controllers.

use serde_json::{Value, json};

use super::{
    annotations::CURRENT_CONFIG,
    machine::{FINALIZER, node_of},
};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, hash, portion},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// One pass over every MachineSet and MachineDeployment.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    for set in hub.store.list(Res::MachineSet) {
        scale(hub, &set).await?;
    }
    for deployment in hub.store.list(Res::MachineDeployment) {
        roll(hub, &deployment).await?;
    }
    Ok(())
}

/// Whether a Machine has a ready node, and is staying.
fn available(hub: &Site, machine: &Value) -> bool {
    !machine.deleting() && node_of(hub, machine).is_some_and(|node| node.is("Ready"))
}

/// The status of a MachineSet or MachineDeployment with these Machines.
fn counts(hub: &Site, group: &Value, machines: &[SharedObject]) -> Value {
    let ready = machines.iter().filter(|machine| available(hub, machine)).count();
    let config = group["spec"]["template"].annotation(CURRENT_CONFIG);
    json!({
        "observedGeneration": group.generation(),
        "replicas": machines.len(),
        "upToDateReplicas": machines.iter().filter(|machine| machine.annotation(CURRENT_CONFIG) == config).count(),
        "readyReplicas": ready,
        "availableReplicas": ready,
    })
}

/// Creates or deletes Machines until a set has as many as it asks for.
async fn scale(hub: &Site, set: &SharedObject) -> Reconciled {
    let machines = hub.store.select(Res::Machine, |machine| machine.owned_by(set));
    hub.store.set_status(Res::MachineSet, set, counts(hub, set, &machines)).await?;
    let mut staying: Vec<_> = machines.iter().filter(|machine| !machine.deleting()).collect();
    let wanted = set.int("/spec/replicas") as usize;
    for index in staying.len()..wanted {
        let mut machine = set["spec"]["template"].clone();
        let suffix = hub.control().pick(
            &format!("{}/{}/{index}/{}", set.name(), set.generation(), machines.len()),
            0xf_ffff,
        );
        let name = format!("{}-{suffix:05x}", set.name());
        machine["metadata"]["namespace"] = set.namespace().into();
        machine["metadata"]["name"] = name.as_str().into();
        machine["metadata"]["ownerReferences"] = Res::MachineSet.owner(set);
        machine["metadata"]["finalizers"] = json!([FINALIZER]);
        machine["spec"]["infrastructureRef"]["kind"] = "AgentMachine".into();
        machine["spec"]["infrastructureRef"]["name"] = name.into();
        hub.store.apply(Res::Machine, machine).await?;
    }
    // Those marked for it go first, then those with no node, then any.
    staying.sort_by_key(|machine| {
        let marked =
            machine["metadata"]["annotations"].get("cluster.x-k8s.io/delete-machine").is_some();
        (marked, node_of(hub, machine).is_none(), hub.control().pick(machine.name(), 1000))
    });
    for machine in staying.iter().skip(wanted) {
        hub.store.delete(Res::Machine, machine).await?;
    }
    Ok(())
}

/// Grows the set of the current template and shrinks the others, within the two limits.
async fn roll(hub: &Site, deployment: &SharedObject) -> Reconciled {
    let spec = &deployment["spec"];
    let wanted = deployment.int("/spec/replicas") as usize;
    let name = format!("{}-{:05x}", deployment.name(), hash(spec["template"].to_string()) >> 44);
    let sets = hub.store.select(Res::MachineSet, |set| set.owned_by(deployment));
    let machines =
        hub.store.select(Res::Machine, |machine| sets.iter().any(|set| machine.owned_by(set)));
    hub.store
        .set_status(Res::MachineDeployment, deployment, counts(hub, deployment, &machines))
        .await?;

    let limits = &spec["rollout"]["strategy"]["rollingUpdate"];
    let surge = portion(&limits["maxSurge"], wanted, true);
    let slack = portion(&limits["maxUnavailable"], wanted, false);
    let size = |set: &Value| set.int("/spec/replicas") as usize;
    let occupied = |set: &Value| {
        size(set).max(machines.iter().filter(|machine| machine.owned_by(set)).count())
    };
    let (new, old): (Vec<_>, Vec<_>) = sets.iter().partition(|set| set.name() == name);
    let room =
        (wanted + surge.unwrap_or(1)).saturating_sub(old.iter().map(|set| occupied(set)).sum());
    let replicas = room.max(new.first().map_or(0, |set| size(set))).min(wanted);
    let set = json!({
        "metadata": {
            "namespace": deployment.namespace(), "name": name,
            "annotations": spec["template"]["metadata"]["annotations"],
            "ownerReferences": Res::MachineDeployment.owner(deployment),
        },
        "spec": {"clusterName": spec["clusterName"], "replicas": replicas, "selector": spec["selector"], "template": spec["template"]},
    });
    hub.store.apply(Res::MachineSet, set).await?;

    let serving = |set: &&SharedObject| {
        machines.iter().filter(|m| m.owned_by(set) && available(hub, m)).count().min(size(set))
    };
    let mut spare = (new.iter().chain(&old).map(serving).sum::<usize>() + slack.unwrap_or(0))
        .saturating_sub(wanted);
    for set in old {
        let removed = spare.min(size(set));
        spare -= removed;
        hub.store
            .patch(Res::MachineSet, set, json!({"spec": {"replicas": size(set) - removed}}))
            .await?;
    }
    Ok(())
}
