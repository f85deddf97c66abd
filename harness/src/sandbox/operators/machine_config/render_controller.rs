//! The render controller: merges each pool's MachineConfigs, and points the pool at the result.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    model::Version,
    sandbox::{
        Fault,
        error::Reconciled,
        fault::Lag,
        json_ext::{JsonExt, Status, hash},
        operators::config_pool::{CONFIG_ROLE, RELEASE, lag, selects},
        resources::Res,
        site::Site,
        store::SharedObject,
    },
};

/// A MachineConfig of this release.
fn config(name: &str, release: &str) -> Value {
    let file = json!({"path": "/etc/kubernetes/kubeconfig", "contents": {"source": "data:,modelled-ignition-contents"}});
    json!({
        "metadata": {"name": name, "annotations": {RELEASE: release}},
        "spec": {
            "osImageURL": format!("example.invalid/coreos:{release}"),
            "config": {"ignition": {"version": "3.4.0"}, "storage": {"files": [file]}},
        },
    })
}

/// Moves each role's base MachineConfig to this release.
pub async fn write_base_configs(site: &Site, release: &Version) -> Reconciled {
    // The real operator gets no further than its daemons when those cannot all roll.
    if matches!(site.fault(), Some(Fault::MasterNotReady { .. })) && site.has_updated() {
        return Ok(());
    }
    for role in ["master", "worker"] {
        let mut base = config(&format!("00-{role}"), &release.to_string());
        base["metadata"]["labels"] = json!({CONFIG_ROLE: role});
        site.store.apply(Res::MachineConfig, base).await?;
    }
    Ok(())
}

/// One pass over every MachineConfigPool.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    let due = |pool: &Value| lag(site, pool) != Some(Lag::NotStarted);
    let pools = site.store.select(Res::MachineConfigPool, due);
    join_all(pools.iter().map(|pool| render(site, pool))).await.into_iter().collect()
}

/// Points a pool at the rendering of its MachineConfigs, if it has any.
async fn render(site: &Site, pool: &SharedObject) -> Reconciled {
    let sources = site.store.select(Res::MachineConfig, |config| {
        selects(&pool["spec"]["machineConfigSelector"], config)
    });
    let Some(release) =
        sources.iter().map(|source| source.annotation(RELEASE)).find(|release| !release.is_empty())
    else {
        return Ok(());
    };
    let contents: Vec<_> = sources.iter().map(|source| source["spec"].to_string()).collect();
    let name = format!(
        "rendered-{}-{:016x}{:016x}",
        pool.name(),
        hash(&contents),
        hash((&contents, pool.name()))
    );
    site.store.apply(Res::MachineConfig, config(&name, release)).await?;
    // First, so that the node controller never has a config to report on without this condition.
    let pool = &if pool.condition("RenderDegraded").is_null() {
        let mut status = Status::of(pool);
        status.set("RenderDegraded", false, "", "");
        site.store.set_status(Res::MachineConfigPool, pool, status.fields).await?
    } else {
        pool.clone()
    };
    let patch = json!({"spec": {"configuration": {"name": name}}});
    site.store.patch(Res::MachineConfigPool, pool, patch).await.map(drop)
}
