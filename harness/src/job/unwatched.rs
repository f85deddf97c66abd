//! Lists what a suite's steps left of the kinds that no run watches, for `compare --state`.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::join_all;
use sha2::{Digest, Sha256};

use crate::{
    journal::{Access, Action, Event, Fields, Object, is_redacted},
    model::{ClusterName, GroupKind, Json, KindRef, Tree, kinds},
    run::RunCx,
};

const RBAC: &str = "rbac.authorization.k8s.io";
/// The group and name of each kind that charts and operators often make.
const NAMESPACED: [(&str, &str); 10] = [
    ("", "ConfigMap"),
    ("", "Secret"),
    ("", "ServiceAccount"),
    (RBAC, "Role"),
    (RBAC, "RoleBinding"),
    ("batch", "CronJob"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("networking.k8s.io", "Ingress"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("monitoring.coreos.com", "ServiceMonitor"),
];
/// Those with no namespace. Only Helm's are listed.
const GLOBAL: [(&str, &str); 2] = [(RBAC, "ClusterRole"), (RBAC, "ClusterRoleBinding")];

/// The namespaces in which the steps installed something.
fn namespaces(cx: &RunCx) -> BTreeSet<(ClusterName, String)> {
    let mut found = BTreeSet::new();
    for (action, at) in cx.writer.written() {
        let installs = action == Action::Apply
            || at.kind == kinds::HELM_RELEASE
            || (action == Action::Upgrade
                && ![kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(&at.kind));
        found.extend(installs.then_some((at.cluster, at.namespace)));
    }
    // A `run` step may have called helm itself.
    let started = cx.session.header.started.timestamp();
    let is_installed = |object: &&Arc<Object>| {
        !object.annotation("meta.helm.sh/release-name").is_empty()
            && object.time("metadata.creationTimestamp").is_some_and(|at| at.timestamp() >= started)
    };
    for cluster in cx.session.recorder.world().clusters() {
        let installed = cluster.objects().filter(is_installed);
        found.extend(installed.map(|one| (cluster.name.clone(), one.namespace().to_owned())));
    }
    found.retain(|(_, namespace)| !namespace.is_empty());
    found
}

/// A ConfigMap with digests for its values, which may be a release's. A Secret has stand-ins already.
fn without_values(object: Arc<Object>) -> Option<Arc<Object>> {
    if *object.kind() != kinds::CONFIG_MAP {
        return Some(object);
    }
    let mut json = object.json().clone();
    for field in ["data", "binaryData"] {
        let Some(Json::Map(values)) = json.get_mut(field) else { continue };
        for value in
            values.values_mut().filter(|value| !is_redacted(value.as_str().unwrap_or_default()))
        {
            *value =
                format!("sha256:{}", hex::encode(&Sha256::digest(value.to_string())[..6])).into();
        }
    }
    Object::new(json).ok().map(Arc::new)
}

/// Journals one list. A kind that cannot be read is left out, and `compare` says so.
async fn list(
    cx: &RunCx<'_>,
    cluster: &ClusterName,
    kind: GroupKind,
    namespace: &str,
) -> Option<()> {
    let written = KindRef::from(&kind);
    let world = cx.session.recorder.world();
    let is_watched = world.cluster(cluster)?.access(&written).is_some_and(Access::is_served);
    let api = cx.observers.api(cluster).filter(|_| !is_watched)?;
    // Helm keeps each revision's values in a Secret or a ConfigMap with this label.
    let selector =
        if namespace.is_empty() { "app.kubernetes.io/managed-by=Helm" } else { "owner!=helm" };
    let objects = api.list(&written, namespace, &[("labelSelector", selector)]).await.ok()?;
    let objects = objects.into_iter().filter_map(without_values).collect();
    let (cluster, namespace) = (cluster.clone(), namespace.to_owned());
    cx.session.recorder.append(Event::Listed { cluster, kind, namespace, objects });
    Some(())
}

/// Journals the lists of every namespace in which the steps installed something.
pub async fn record(cx: &RunCx<'_>) {
    let namespaces = namespaces(cx);
    let clusters: BTreeSet<_> = namespaces.iter().map(|(cluster, _)| cluster).collect();
    let places = namespaces.iter().map(|(cluster, namespace)| (cluster, &**namespace));
    for (cluster, namespace) in places.chain(clusters.into_iter().map(|cluster| (cluster, ""))) {
        let kinds: &[_] = if namespace.is_empty() { &GLOBAL } else { &NAMESPACED };
        let each = |(group, kind): &(&str, &str)| {
            list(cx, cluster, GroupKind::new(group, kind), namespace)
        };
        join_all(kinds.iter().map(each)).await;
    }
}
