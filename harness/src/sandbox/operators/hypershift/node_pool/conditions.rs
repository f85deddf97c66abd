//! The conditions in which a NodePool reports on its rollout, its token Secret and its Machines.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    super::{
        annotations::{CURRENT_CONFIG, IGNITION_REACHED, POOL, UPGRADE_FAILURE, UPGRADE_PROGRESS},
        cluster_api::deprecated,
        hosted_cluster::home,
        ignition,
    },
    in_place,
    validation::Target,
};
use crate::sandbox::{
    json_ext::{JsonExt, Status},
    resources::Res,
    site::Site,
};

/// The message of some healthy conditions.
pub const ALL_WELL: &str = "All is well";

/// Sets `UpdatingConfig` and `UpdatingVersion`. A new release is a new config too, since a config
/// names images of its release.
pub fn rollout(pool: &Value, target: &Target, group: Option<&Value>, status: &mut Status) {
    let Target { payload, hash, .. } = target;
    let version = payload.version.to_string();
    let upgrader = |key| group.map(|group| group.annotation(key)).filter(|said| !said.is_empty());
    for (condition, what, wanted, present) in [
        ("UpdatingConfig", "config", hash, pool.annotation(CURRENT_CONFIG)),
        ("UpdatingVersion", "version", &version, pool.str("/status/version")),
    ] {
        let usual = format!("Updating {what} in progress. Target {what}: {wanted}");
        match upgrader(UPGRADE_FAILURE) {
            _ if wanted == present => status.expect(condition, false, None),
            Some(why) => status.set(condition, false, "InplaceUpgradeFailed", why),
            None => {
                let message = upgrader(UPGRADE_PROGRESS).unwrap_or(&usual);
                status.set(condition, true, "AsExpected", message);
            }
        }
    }
}

/// Sets `ValidGeneratedPayload` and `ReachedIgnitionEndpoint` from the target's token Secret.
pub fn ignition(hub: &Site, cluster: &Value, pool: &Value, target: &Target, status: &mut Status) {
    const PAYLOAD: &str = "ValidGeneratedPayload";
    const REACHED: &str = "ReachedIgnitionEndpoint";
    let name = target.token(pool);
    let token = hub.store.get(Res::Secret, &home(cluster), &name);
    let missing = format!("Secret {name:?} not found");
    match token.as_ref().map(|token| ["reason", "message"].map(|key| ignition::entry(token, key))) {
        None => status.set(PAYLOAD, false, "NotFound", &missing),
        Some([reason, _]) if reason.is_empty() => {
            status.put(PAYLOAD, "Unknown", "", "Unable to get status data from token secret");
        }
        // The real controller leaves a failure's status empty.
        Some([reason, message]) => {
            status.put(
                PAYLOAD,
                if reason == "AsExpected" { "True" } else { "" },
                &reason,
                &message,
            );
        }
    }
    match token {
        // No host fetches the payload of an in-place update.
        _ if in_place(pool) && pool.is(REACHED) => {}
        None => status.set(REACHED, false, "NotFound", &missing),
        Some(token) if token.annotation(IGNITION_REACHED).is_empty() => {
            status.set(REACHED, false, "ignitionNotReached", "");
        }
        Some(_) => status.expect(REACHED, true, None),
    }
}

/// Sets `AllMachinesReady` and `AllNodesHealthy`, which list the Machines that are not, by reason.
pub fn machines(hub: &Site, pool: &Value, status: &mut Status) {
    let owner = format!("{}/{}", pool.namespace(), pool.name());
    let machines = hub.store.select(Res::Machine, |machine| machine.annotation(POOL) == owner);
    for (condition, source, unreported, adjective) in [
        ("AllMachinesReady", "Ready", "WaitingForInfrastructure", "ready"),
        ("AllNodesHealthy", "NodeHealthy", "WaitingForNodeRef", "healthy"),
    ] {
        let mut unwell = BTreeMap::<String, Vec<String>>::new();
        for machine in &machines {
            let reported = deprecated(machine);
            if reported.is(source) {
                continue;
            }
            let own = reported.condition(source);
            let reason = own["reason"].as_str().unwrap_or(unreported);
            let detail = own["message"].as_str().map(|text| format!(": {text}"));
            let line =
                format!("Machine {}: {reason}{}\n", machine.name(), detail.unwrap_or_default());
            unwell.entry(reason.to_owned()).or_default().push(line);
        }
        let lines: Vec<_> = unwell.values().flatten().map(String::as_str).collect();
        match (machines.len(), lines.len()) {
            (0, _) if pool["spec"]["replicas"] == 0 => {
                status.set(condition, false, "AsExpected", "NodePool set to no replicas");
            }
            (0, _) => status.set(condition, false, "NotFound", "No Machines are created"),
            (_, 0) => status.set(condition, true, "AsExpected", ALL_WELL),
            (all, some) => {
                let reasons: Vec<_> = unwell.keys().map(String::as_str).collect();
                let message =
                    format!("{some} of {all} machines are not {adjective}\n{}", lines.concat());
                status.set(condition, false, &reasons.join(","), &message);
            }
        }
    }
}
