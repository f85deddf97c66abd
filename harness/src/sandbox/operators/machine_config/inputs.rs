//! What the real node controller reads besides pools and nodes. The model needs none of it.

use futures::future::try_join_all;
use serde_json::json;

use crate::sandbox::{
    error::Reconciled,
    resources::Res::{self, *},
    site::Site,
};

/// The controller does not start until it can list each of these.
const WATCHED: [Res; 6] = [
    ControllerConfig,
    MachineOSConfig,
    MachineOSBuild,
    MachineConfigNode,
    MachineConfiguration,
    Scheduler,
];

/// Creates the CRDs, the ControllerConfig and the Scheduler.
pub async fn create(site: &Site) -> Reconciled {
    let store = &site.store;
    let settings = site.settings();
    try_join_all(WATCHED.map(|res| store.apply(Crd, res.crd()))).await?;
    let config = json!({
        "metadata": {"name": "machine-config-controller"},
        "spec": {"infra": {"status": {"controlPlaneTopology": settings.topology()}}},
    });
    store.apply(ControllerConfig, config).await?;
    // The controller adds or removes the masters' taint and worker role to match this.
    let spec = json!({"mastersSchedulable": settings.workers == 0});
    store.apply(Scheduler, json!({"metadata": {"name": "cluster"}, "spec": spec})).await.map(drop)
}
