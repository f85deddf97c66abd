//! Faults that are other people's doing. They begin after the request, so preflight passes.

use serde_json::json;

use super::workload::Workload;
use crate::sandbox::{Fault, error::Reconciled, resources::Res, site::Site};

/// Makes the fault's writes while an upgrade is under way.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    let store = &site.store;
    match site.fault().filter(|_| site.has_updated() && !site.completed()) {
        Some(Fault::WorkerPoolPaused) => {
            if let Some(pool) = store.get(Res::MachineConfigPool, "", "worker") {
                store
                    .patch(Res::MachineConfigPool, &pool, json!({"spec": {"paused": true}}))
                    .await?;
            }
        }
        Some(Fault::PdbBlocksDrain) => {
            let app = Workload::deployment("shop", "ledger", 1);
            site.namespace(app.namespace).await?;
            store
                .apply(
                    Res::Deployment,
                    app.manifest(&site.settings().releases.of(&site.settings().from)),
                )
                .await?;
            store.apply(Res::Budget, app.budget(json!({"minAvailable": 1}))).await?;
        }
        _ => {}
    }
    Ok(())
}
