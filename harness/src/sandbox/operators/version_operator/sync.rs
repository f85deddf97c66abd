//! One pass over the payload: apply what is due, and say what is being waited for.

use serde_json::{Value, json};

use crate::sandbox::{
    Fault,
    error::Reconciled,
    json_ext::{JsonExt, Status, now},
    logs::VERSION_OPERATOR,
    operators::{
        cluster_operator,
        payload::{self, Operator},
        workload::Workload,
    },
    releases::Payload,
    resources::Res,
    site::Site,
};

/// How many manifests a release is said to have.
const MANIFESTS: usize = 802;
/// The operator that a slow install applies last.
const LAST_INSTALLED: &str = "monitoring";

/// The message of `Progressing` once this many manifests are done.
pub fn working(payload: &Payload, done: usize) -> String {
    format!(
        "Working towards {}: {done} of {MANIFESTS} done ({}% complete)",
        payload.version,
        done * 100 / MANIFESTS
    )
}

/// The operators that a sync is waiting for, by what each lacks.
#[derive(Default)]
struct Waiting {
    updating: Vec<&'static str>,
    unavailable: Vec<&'static str>,
    degraded: Vec<&'static str>,
    done: usize,
}

impl Waiting {
    /// All of them, sorted.
    fn names(&self) -> Vec<&'static str> {
        let mut names = [&self.updating[..], &self.unavailable, &self.degraded].concat();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The reason and message of `Failing=True`.
    fn failure(&self) -> Option<(String, String)> {
        let (names, reason, state) = match (&self.unavailable[..], &self.degraded[..]) {
            ([], []) => return None,
            ([], degraded) => (degraded, "Degraded", "degraded"),
            (unavailable, _) => (unavailable, "NotAvailable", "not available"),
        };
        let (s, verb) = if names.len() == 1 { ("", "is") } else { ("s", "are") };
        Some((
            format!("ClusterOperator{s}{reason}"),
            format!("Cluster operator{s} {} {verb} {state}", names.join(", ")),
        ))
    }
}

/// Applies what is due of the payload, and sets the conditions that say how far it has got.
pub async fn run(
    site: &Site,
    version: &Value,
    payload: &Payload,
    status: &mut Status,
) -> Reconciled {
    let installing = !version.is("Available");
    let completed = site.completed();
    let entries = version.all("/status/history").len();
    if !installing && !completed && restarting(site, payload, entries, status) {
        return Ok(());
    }
    let fault = match site.hub_fault() {
        Some(Fault::InstallOverridesIgnored { restarts_sync })
            if installing && version.generation() > 1 =>
        {
            Some(restarts_sync)
        }
        _ => None,
    };
    let state = if completed && !version.is("Progressing") {
        "Reconciling"
    } else if installing && fault != Some(true) {
        "Initializing"
    } else {
        "Updating"
    };
    let changed = version.generation() > version.int("/status/observedGeneration")
        && version["spec"]["desiredUpdate"].is_null();
    if installing && changed && fault != Some(false) {
        site.logs.write(&format!(
            "Detected while considering cluster version generation {}: overrides changed",
            version.generation()
        ));
    }
    site.logs.write(&format!(
        "apply: {} on generation {} in state {state} at attempt 0",
        payload.version,
        version.generation()
    ));
    // The fault takes the first overrides that it is given, and ignores their removal.
    let keeps_overrides = fault == Some(false);
    let waiting = apply(site, version, payload, installing, keeps_overrides).await?;
    status.fields["observedGeneration"] = version.generation().into();

    let names = waiting.names();
    let target = &payload.version;
    let done = 2 + (MANIFESTS - 2) * waiting.done / payload::operators(site).count();
    // An install is Failing nearly throughout; afterwards a failure has to last to be reported.
    let lasting = site.has_lasted(format_args!("failing"), waiting.failure().is_some(), 2000);
    let failure = waiting.failure().filter(|_| installing || lasting);
    if completed && waiting.updating.is_empty() && !version.is("Progressing") {
        let (reason, message) = failure.clone().unwrap_or_default();
        status.set("Failing", failure.is_some(), &reason, &message);
        let settled = format!("Cluster version is {target}");
        status.set(
            "Progressing",
            false,
            &reason,
            &failure.map_or(settled, |_| format!("Error while reconciling {target}: {message}")),
        );
    } else if names.is_empty()
        && site.after(format_args!("complete/{entries}/{installing}"), 50..300)
    {
        // Completion is one write.
        if !completed {
            status.fields["history"][0]["state"] = "Completed".into();
            status.fields["history"][0]["completionTime"] = now().into();
        }
        status.set("Available", true, "", &format!("Done applying {target}"));
        status.set("Failing", false, "", "");
        if !keeps_overrides {
            status.set("Progressing", false, "", &format!("Cluster version is {target}"));
        }
    } else if let Some((reason, message)) = failure {
        // A lasting failure flickers, and the count falls back, each time that the sync is retried.
        let retrying = !installing
            && (0..)
                .find(|n| !site.after(format_args!("retry/{entries}/{n}"), 400..900))
                .is_some_and(|n| n % 2 == 1);
        if retrying {
            status.set("Failing", false, "", "");
            status.set("Progressing", true, "", &working(payload, 70));
        } else {
            status.set("Failing", true, &reason, &message);
            status.set(
                "Progressing",
                true,
                &reason,
                &format!("Unable to apply {target}: {}", message.to_lowercase()),
            );
        }
    } else {
        let list = names.join(", ");
        let slow = !names.is_empty() && list != "machine-config";
        if site.has_lasted(format_args!("slow/{entries}/{list}"), slow, 8000) {
            let message =
                format!("waiting on {list} over 30 minutes which is longer than expected");
            status.put("Failing", "Unknown", "SlowClusterOperator", &message);
        } else {
            status.set("Failing", false, "", "");
        }
        match names.len() {
            0 => status.set("Progressing", true, "", &working(payload, MANIFESTS - 1)),
            count => {
                let reason =
                    if count == 1 { "ClusterOperatorUpdating" } else { "ClusterOperatorsUpdating" };
                status.set(
                    "Progressing",
                    true,
                    reason,
                    &format!("{}, waiting on {list}", working(payload, done)),
                );
            }
        }
    }
    Ok(())
}

/// Whether the operator is still replacing itself.
///
/// The operator replaces itself first. Its count starts again, and the requests that it cancels
/// on the way out make a healthy update `Failing` for a moment.
fn restarting(site: &Site, payload: &Payload, entries: usize, status: &mut Status) -> bool {
    let target = &payload.version;
    if !site.after(format_args!("replace/{entries}"), 30..120) {
        status.set("Progressing", true, "", &working(payload, 61));
    } else if !site.after(format_args!("restart/{entries}"), 30..120) {
        status.set("Progressing", true, "", &format!("Working towards {target}"));
    } else if site.is_hub() && !site.after(format_args!("cancel/{entries}"), 30..300) {
        let message = format!(
            "Could not update namespace \"openshift-kube-apiserver-operator\" (7 of {MANIFESTS})"
        );
        status.set("Failing", true, "UpdatePayloadFailed", &message);
        status.set(
            "Progressing",
            true,
            "UpdatePayloadFailed",
            &format!("Unable to apply {target}: the update could not be applied"),
        );
    } else {
        return false;
    }
    true
}

/// Whether the sandbox is setting up a hosted cluster whose nodes are about to join. A pod that is
/// made before they have would wait out the scheduler's backoff, which is up to two seconds.
fn awaits_first_nodes(site: &Site) -> bool {
    let settings = site.settings();
    let takes_pods = |node: &Value| node.is("Ready") && node.all("/spec/taints").is_empty();
    site.control().setting_up()
        && !site.is_hub()
        && !settings.real_node_pools()
        && site.store.select(Res::Node, takes_pods).len() < settings.replicas
}

/// Applies each run level that may start, and returns what is being waited for.
async fn apply(
    site: &Site,
    version: &Value,
    payload: &Payload,
    installing: bool,
    keeps_overrides: bool,
) -> Reconciled<Waiting> {
    let overridden = |kind: &str, namespace: &str, name: &str| {
        let names = |entry: &Value| {
            entry["kind"] == kind && entry.str("/namespace") == namespace && entry["name"] == name
        };
        version
            .all("/spec/overrides")
            .iter()
            .any(|entry| entry["unmanaged"] == true && names(entry))
            || (keeps_overrides && name.starts_with(LAST_INSTALLED))
    };
    if site.is_hub() {
        let own = Workload {
            on_masters: true,
            ..Workload::deployment("openshift-cluster-version", VERSION_OPERATOR, 1)
        };
        site.namespace(own.namespace).await?;
        site.store.apply(Res::Deployment, own.manifest(payload)).await?;
    }
    // An install that was handed over goes on for a while, and a while after each change of spec.
    let pause = if version.generation() == 1 { 8000..8000 } else { 2500..3000 };
    let held = installing
        && site.is_hub()
        && site.settings().installing
        && (site.control().setting_up()
            || !site.after(format_args!("install/{}", version.generation()), pause));
    let lacks_nodes = awaits_first_nodes(site);
    if lacks_nodes {
        site.control().retry_soon();
    }
    let mut waiting = Waiting::default();
    let mut blocked_above = u8::MAX;
    for operator in payload::operators(site) {
        // An install has no run levels, and neither has a later reconciliation.
        if operator.level > blocked_above && !installing && !site.completed() {
            break;
        }
        let (namespace, name) = operator.home();
        let late = lacks_nodes || (held && operator.name == LAST_INSTALLED);
        if !overridden("Deployment", &namespace, &name) && !operator.stands_in(site) && !late {
            let deployment = Workload {
                on_masters: site.is_hub(),
                ..Workload::deployment(&namespace, &name, 1)
            };
            site.namespace(&namespace).await?;
            site.store.apply(Res::Deployment, deployment.manifest(payload)).await?;
        }
        if !late && overridden("ClusterOperator", "", operator.name) {
            waiting.done += 1;
            continue;
        }
        let reported =
            site.store.apply(Res::ClusterOperator, precreated(operator, version)).await?;
        let lacks = [
            (&mut waiting.updating, !cluster_operator::at_target(site, operator.name)),
            (&mut waiting.unavailable, !reported.is("Available")),
            (&mut waiting.degraded, reported.is("Degraded") && !installing),
        ];
        let mut finished = true;
        for (list, _) in lacks.into_iter().filter(|(_, lacking)| *lacking) {
            list.push(operator.name);
            finished = false;
        }
        waiting.done += usize::from(finished);
        if !finished {
            blocked_above = blocked_above.min(operator.level);
        }
    }
    Ok(waiting)
}

/// A ClusterOperator as it is created, before its operator has written a status.
fn precreated(operator: &Operator, version: &Value) -> Value {
    let mut owner = Res::ClusterVersion.owner(version);
    owner[0]["controller"] = true.into();
    let annotations =
        json!({"include.release.openshift.io/self-managed-high-availability": "true"});
    json!({"metadata": {"name": operator.name, "annotations": annotations, "ownerReferences": owner}, "spec": {}})
}
