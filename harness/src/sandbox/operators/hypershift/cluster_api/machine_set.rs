//! Cluster API's MachineSet controller.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::{
    active, deprecated,
    machine::{FINALIZER, node_of},
    marked,
};
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, Status},
    resources::Res,
    site::Site,
    store::SharedObject,
};

/// Keeps a MachineSet from replacing the Machines that it loses.
pub const NO_NEW_MACHINES: &str = "cluster.x-k8s.io/disable-machine-create";

/// One pass over every MachineSet.
pub async fn reconcile_all(hub: &Site) -> Reconciled {
    for set in hub.store.select(Res::MachineSet, active) {
        let machines = hub.store.select(Res::Machine, |machine| machine.owned_by(&set));
        report(hub, &set, &machines).await?;
        scale(hub, &set, &machines).await?;
    }
    Ok(())
}

/// The counts of a MachineSet or MachineDeployment with these Machines.
///
/// In `v1beta1`, a Machine that is being deleted still counts for as long as its node is ready.
pub fn counts(hub: &Site, group: &Value, machines: &[SharedObject]) -> (Value, Status) {
    let available = machines.iter().filter(|machine| machine.is("Available")).count();
    let serves =
        |machine: &&SharedObject| machine.is("NodeReady") && node_of(hub, machine).is_some();
    let serving = machines.iter().filter(serves).count();
    let current = json!({
        "observedGeneration": group.generation(),
        "replicas": machines.len(),
        "readyReplicas": available,
        "availableReplicas": available,
    });
    let mut old = Status::of(&deprecated(group));
    old.fields["readyReplicas"] = serving.into();
    old.fields["availableReplicas"] = serving.into();
    (current, old)
}

/// Writes a set's status. Only a change of size makes it unready, so a reboot does not.
async fn report(hub: &Site, set: &SharedObject, machines: &[SharedObject]) -> Reconciled {
    let (mut status, mut old) = counts(hub, set, machines);
    let (actual, wanted) = (machines.len(), set.int("/spec/replicas") as usize);
    let scaling = |way| format!("Scaling {way} MachineSet to {wanted} replicas (actual {actual})");
    match actual.cmp(&wanted) {
        Ordering::Less => old.set("Ready", false, "ScalingUp", &scaling("up")),
        Ordering::Greater => old.set("Ready", false, "ScalingDown", &scaling("down")),
        Ordering::Equal if old.fields["readyReplicas"] == actual => old.set("Ready", true, "", ""),
        Ordering::Equal => {}
    }
    status["deprecated"]["v1beta1"] = old.fields;
    hub.store.set_status(Res::MachineSet, set, status).await.map(drop)
}

/// Creates or deletes Machines until a set has as many as it asks for.
async fn scale(hub: &Site, set: &SharedObject, machines: &[SharedObject]) -> Reconciled {
    let mut staying: Vec<_> = machines.iter().filter(|machine| !machine.deleting()).collect();
    let wanted = set.int("/spec/replicas") as usize;
    for index in (staying.len()..wanted).filter(|_| !marked(set, NO_NEW_MACHINES)) {
        let mut machine = set["spec"]["template"].clone();
        let key = format!("{}/{}/{index}/{}", set.name(), set.generation(), machines.len());
        let suffix = hub.control().pick(&key, 0xf_ffff);
        let name = format!("{}-{suffix:05x}", set.name());
        machine["metadata"]["namespace"] = set.namespace().into();
        machine["metadata"]["name"] = name.as_str().into();
        machine["metadata"]["ownerReferences"] = Res::MachineSet.owner(set);
        machine["metadata"]["finalizers"] = json!([FINALIZER]);
        machine["spec"]["infrastructureRef"]["kind"] = "AgentMachine".into();
        machine["spec"]["infrastructureRef"]["name"] = name.into();
        hub.store.apply(Res::Machine, machine).await?;
    }
    // Those marked for it go first, then those with no ready node, then any.
    staying.sort_by_key(|machine| {
        let marked = marked(machine, "cluster.x-k8s.io/delete-machine");
        (marked, !machine.is("Available"), hub.control().pick(machine.name(), 1000))
    });
    for machine in staying.iter().skip(wanted) {
        hub.store.delete(Res::Machine, machine).await?;
    }
    Ok(())
}
