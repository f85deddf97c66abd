//! The Machine Config Operator's controllers: render each pool's config, and roll it out.

use futures::future::join_all;
use serde_json::{Value, json};

use super::node_update::{self, annotate, state, unavailable, updating};
use crate::{
    model::{Selector, Version},
    sandbox::{
        Fault,
        error::Reconciled,
        fault::Lag,
        json_ext::{JsonExt, Status, hash, portion},
        resources::Res,
        site::Site,
        store::SharedObject,
    },
};

/// The annotation that names a MachineConfig's release.
const RELEASE: &str = "machineconfiguration.openshift.io/release-image-version";
/// The label that gives a MachineConfig to a pool.
const CONFIG_ROLE: &str = "machineconfiguration.openshift.io/role";
/// The label of a pool that an upgrade waits for.
const REQUIRED: &str = "operator.machineconfiguration.openshift.io/required-for-upgrade";

/// The label of the nodes with this role.
pub fn role(name: &str) -> String {
    format!("node-role.kubernetes.io/{name}")
}

/// The MachineConfigPool of one role.
pub fn manifest(name: &str) -> Value {
    let mut labels =
        json!({format!("pools.operator.machineconfiguration.openshift.io/{name}"): ""});
    if name == "master" {
        labels[REQUIRED] = "".into();
    }
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "machineConfigSelector": {"matchLabels": {CONFIG_ROLE: name}},
            "nodeSelector": {"matchLabels": {role(name): ""}},
        },
    })
}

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
    for role in ["master", "worker"] {
        let mut base = config(&format!("00-{role}"), &release.to_string());
        base["metadata"]["labels"] = json!({CONFIG_ROLE: role});
        site.store.apply(Res::MachineConfig, base).await?;
    }
    Ok(())
}

/// The release of the MachineConfig with this name.
fn release_of(site: &Site, config: &str) -> Option<Version> {
    site.store.get(Res::MachineConfig, "", config)?.annotation(RELEASE).parse().ok()
}

/// The fault, while it is holding this pool back.
fn lag(site: &Site, pool: &Value) -> Option<Lag> {
    match site.fault() {
        Some(Fault::MasterPoolLags(lag))
            if pool.name() == "master" && site.has_updated() && !site.completed() =>
        {
            Some(lag)
        }
        _ => None,
    }
}

/// Whether the pools that an upgrade waits for are on this release.
///
/// The operator withholds its version until this holds. Healthy worker pools are not awaited.
pub fn required_pools_done(site: &Site, release: &Version) -> bool {
    site.store.list(Res::MachineConfigPool).iter().all(|pool| {
        let on_release = |pointer| release_of(site, pool.str(pointer)).as_ref() == Some(release);
        let done = match lag(site, pool) {
            Some(Lag::NotStarted) => true,
            Some(Lag::Rolling) => pool.is("Updating"),
            Some(Lag::OneWrite) => {
                on_release("/spec/configuration/name")
                    && members(site, pool).iter().all(|node| finished(site, pool, node))
            }
            None => pool.is("Updated") && on_release("/status/configuration/name"),
        };
        !pool.is("Degraded") && (done || (pool.label(REQUIRED).is_none() && site.has_updated()))
    })
}

/// Whether a label selector matches an object.
fn selects(selector: &Value, object: &Value) -> bool {
    Selector::from_json(selector)
        .is_some_and(|selector| selector.matches(&object["metadata"]["labels"]))
}

/// The nodes of a pool.
///
/// A node belongs to the worker pool only if no other pool selects it.
fn members(site: &Site, pool: &Value) -> Vec<SharedObject> {
    let rivals = site.store.select(Res::MachineConfigPool, |other| {
        pool.name() == "worker" && other.name() != "worker"
    });
    site.store.select(Res::Node, |node| {
        selects(&pool["spec"]["nodeSelector"], node)
            && !rivals.iter().any(|rival| selects(&rival["spec"]["nodeSelector"], node))
    })
}

/// Whether a node runs its pool's config.
fn updated(pool: &Value, node: &Value) -> bool {
    !updating(node) && state(node, "currentConfig") == pool.str("/spec/configuration/name")
}

/// Whether a node runs its pool's config, and is back in service.
fn finished(site: &Site, pool: &Value, node: &Value) -> bool {
    updated(pool, node) && !unavailable(site, node)
}

/// One pass over every MachineConfigPool.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    let pools = site.store.list(Res::MachineConfigPool).into_iter().map(|pool| async move {
        let Some(pool) = render(site, pool).await? else { return Ok(()) };
        report(site, &pool).await?;
        roll(site, &pool).await
    });
    join_all(pools).await.into_iter().collect()
}

/// Points a pool at the rendering of its MachineConfigs. `None` if it has none yet.
async fn render(site: &Site, pool: SharedObject) -> Reconciled<Option<SharedObject>> {
    if lag(site, &pool) == Some(Lag::NotStarted) {
        return Ok(Some(pool));
    }
    let sources = site.store.select(Res::MachineConfig, |config| {
        selects(&pool["spec"]["machineConfigSelector"], config)
    });
    let Some(release) =
        sources.iter().map(|source| source.annotation(RELEASE)).find(|release| !release.is_empty())
    else {
        return Ok(None);
    };
    let contents: Vec<_> = sources.iter().map(|source| source["spec"].to_string()).collect();
    let name = format!(
        "rendered-{}-{:016x}{:016x}",
        pool.name(),
        hash(&contents),
        hash((&contents, pool.name()))
    );
    site.store.apply(Res::MachineConfig, config(&name, release)).await?;
    site.store
        .patch(Res::MachineConfigPool, &pool, json!({"spec": {"configuration": {"name": name}}}))
        .await
        .map(Some)
}

/// Starts on as many nodes as the pool allows, and advances those that have started.
async fn roll(site: &Site, pool: &Value) -> Reconciled {
    let nodes = members(site, pool);
    let target = pool.str("/spec/configuration/name");
    for node in nodes.iter().filter(|node| state(node, "currentConfig").is_empty()) {
        annotate(
            site,
            node,
            &[("currentConfig", target), ("desiredConfig", target), ("state", "Done")],
        )
        .await?;
    }
    let limit = portion(&pool["spec"]["maxUnavailable"], nodes.len(), false).unwrap_or(1).max(1);
    let room = limit.saturating_sub(nodes.iter().filter(|node| unavailable(site, node)).count());
    let started = site.after(format_args!("roll/{target}"), 200..400);
    // With the daemons unwell, both pools stand still.
    let standstill = matches!(site.fault(), Some(Fault::MasterNotReady { .. }));
    if started && pool["spec"]["paused"] != true && !standstill {
        let due = |node: &&SharedObject| {
            !matches!(state(node, "currentConfig"), "")
                && !updated(pool, node)
                && !unavailable(site, node)
        };
        for node in nodes.iter().filter(due).take(room) {
            annotate(site, node, &[("desiredConfig", target)]).await?;
        }
    }
    for node in nodes.iter().filter(|node| updating(node) && lag(site, pool) != Some(Lag::Rolling))
    {
        if let Some(release) = release_of(site, state(node, "desiredConfig")) {
            node_update::advance(site, node, &release).await?;
        }
    }
    Ok(())
}

/// Writes a pool's status.
async fn report(site: &Site, pool: &SharedObject) -> Reconciled {
    let nodes = members(site, pool);
    let target = pool.str("/spec/configuration/name");
    let count = |test: &dyn Fn(&Value) -> bool| nodes.iter().filter(|node| test(node)).count();
    let ready = count(&|node| finished(site, pool, node));
    let done = ready == nodes.len();
    if done && lag(site, pool) == Some(Lag::OneWrite) {
        return Ok(());
    }
    let degraded: Vec<_> = nodes.iter().filter(|node| state(node, "state") == "Degraded").collect();
    let mut status = Status::of(pool);
    status.fields["observedGeneration"] = pool.generation().into();
    status.fields["machineCount"] = nodes.len().into();
    status.fields["updatedMachineCount"] = count(&|node| updated(pool, node)).into();
    status.fields["readyMachineCount"] = ready.into();
    status.fields["unavailableMachineCount"] = count(&|node| unavailable(site, node)).into();
    status.fields["degradedMachineCount"] = degraded.len().into();
    let paused = pool["spec"]["paused"] == true;
    if done {
        status.fields["configuration"] = json!({"name": target});
        status.set(
            "Updated",
            true,
            "",
            &format!("All nodes are updated with MachineConfig {target}"),
        );
        status.set("Updating", false, "", "");
    } else {
        let message =
            if paused { "Pool is paused; will not update to" } else { "All nodes are updating to" };
        status.set("Updated", false, "", "");
        status.set("Updating", !paused, "", &format!("{message} MachineConfig {target}"));
    }
    let reports: Vec<_> = degraded
        .iter()
        .map(|node| format!("Node {} is reporting: {:?}", node.name(), state(node, "reason")))
        .collect();
    let reason = format!("{} nodes are reporting degraded status on sync", degraded.len());
    status.set(
        "NodeDegraded",
        !degraded.is_empty(),
        if degraded.is_empty() { "" } else { &reason },
        &reports.join(", "),
    );
    status.set("RenderDegraded", false, "", "");
    status.set("Degraded", !degraded.is_empty(), "", "");
    site.store.set_status(Res::MachineConfigPool, pool, status.fields).await.map(drop)
}
