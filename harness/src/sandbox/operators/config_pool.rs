//! MachineConfigPools: which nodes each has, and when it is done.

use serde_json::{Value, json};

use super::node_update::{done, in_service, state};
use crate::{
    model::{Selector, Version},
    sandbox::{
        Fault, fault::Lag, json_ext::JsonExt, resources::Res, site::Site, store::SharedObject,
    },
};

/// The annotation that names a MachineConfig's release.
pub const RELEASE: &str = "machineconfiguration.openshift.io/release-image-version";
/// The label that gives a MachineConfig to a pool.
pub const CONFIG_ROLE: &str = "machineconfiguration.openshift.io/role";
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

/// The release of the MachineConfig with this name.
pub fn release_of(site: &Site, config: &str) -> Option<Version> {
    site.store.get(Res::MachineConfig, "", config)?.annotation(RELEASE).parse().ok()
}

/// The fault, while it is holding this pool back.
pub fn lag(site: &Site, pool: &Value) -> Option<Lag> {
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
                    && members(site, pool).iter().all(|node| finished(pool, node))
            }
            None => pool.is("Updated") && on_release("/status/configuration/name"),
        };
        !pool.is("Degraded") && (done || (pool.label(REQUIRED).is_none() && site.has_updated()))
    })
}

/// Whether a label selector matches an object.
pub fn selects(selector: &Value, object: &Value) -> bool {
    Selector::from_json(selector)
        .is_some_and(|selector| selector.matches(&object["metadata"]["labels"]))
}

/// The pool that updates a node.
///
/// Of several that select it, the master pool comes first and the worker pool last. A node that two
/// custom pools select belongs to none.
pub fn pool_of<'a>(pools: &'a [SharedObject], node: &Value) -> Option<&'a SharedObject> {
    let (usual, custom): (Vec<_>, Vec<_>) = pools
        .iter()
        .filter(|pool| selects(&pool["spec"]["nodeSelector"], node))
        .partition(|pool| matches!(pool.name(), "master" | "worker"));
    let master = usual.iter().find(|pool| pool.name() == "master");
    master.or(custom.first()).or(usual.first()).copied().filter(|_| custom.len() < 2)
}

/// The nodes of a pool.
pub fn members(site: &Site, pool: &Value) -> Vec<SharedObject> {
    let pools = site.store.list(Res::MachineConfigPool);
    site.store.select(Res::Node, |node| {
        pool_of(&pools, node).is_some_and(|own| own.name() == pool.name())
    })
}

/// The config that a pool's nodes are to run.
pub fn target(pool: &Value) -> &str {
    pool.str("/spec/configuration/name")
}

/// Whether a node runs its pool's config.
pub fn updated(pool: &Value, node: &Value) -> bool {
    done(node) && state(node, "currentConfig") == target(pool)
}

/// Whether a node runs its pool's config, and is back in service.
pub fn finished(pool: &Value, node: &Value) -> bool {
    updated(pool, node) && in_service(node)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("worker", Some("worker"))]
    #[case("worker master", Some("master"))]
    #[case("worker infra", Some("infra"))]
    #[case("infra master", Some("master"))]
    #[case("worker infra gpu", None)]
    #[case("", None)]
    fn a_node_has_at_most_one_pool(#[case] roles: &str, #[case] pool: Option<&str>) {
        let pools = ["gpu", "infra", "master", "worker"].map(|name| manifest(name).into());
        let labels: Value = roles.split_whitespace().map(|name| (role(name), "")).collect();
        let node = json!({"metadata": {"labels": labels}});
        assert_eq!(pool_of(&pools, &node).map(|pool| pool.name()), pool);
    }
}
