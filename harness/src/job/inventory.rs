//! A first look at the clusters, before anything is written: what the plan will act on, and
//! whether it can.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    drivers,
    journal::{Event, Fields, Object, World},
    judge::step_scope,
    model::{ClusterName, ObjectRef, Release, Role, Version, kinds},
    observe::{Api, retry_briefly},
    plan::{Draft, Plan},
    rules::Target,
    run::{Inventory, InventoryError, Precheck, StepFacts, Subject},
};

fn unfit<T>(why: String) -> Result<T, InventoryError> {
    Err(InventoryError::Unfit(why))
}

/// Finds the HostedCluster and NodePool, and fills in the draft's `nodePool` and `from`.
pub async fn take(api: Api, draft: &mut Draft, plan: &Plan) -> Result<Inventory, InventoryError> {
    let hub = ClusterName::from(if plan.hosted { ClusterName::HUB } else { ClusterName::ONLY });
    let world = list(&api, &hub, plan).await?;
    let releases = plan.releases.clone();
    let mut inventory = Inventory {
        api,
        hub,
        hosted_cluster: None,
        guests: BTreeMap::new(),
        releases,
        default_target: None,
        preflight: plan.rules.preflight.clone(),
        vars: plan.rules.vars.clone(),
        world,
    };
    let mut hosted = hosted_clusters_of_fleets(&inventory, plan)?;
    let named = draft.uses("nodePool") || draft.uses("hostedCluster");
    let needed = plan.steps.iter().any(|step| step.facts.needs_one_hosted);
    if plan.hosted && (hosted.is_empty() || named || needed) {
        inventory.hosted_cluster = Some(choose_hosted(&inventory, draft)?);
    }
    hosted.extend(inventory.hosted_cluster.clone());
    inventory.guests = name_clusters(&hosted);
    for step in &plan.steps {
        if let Some(secret) = kubeconfig_secret(&inventory, &step.facts, plan).await {
            let name =
                format!("{}.{}", secret.namespace, secret.name.trim_end_matches("-kubeconfig"));
            inventory.guests.insert(secret, name.as_str().into());
        }
    }
    let mut from = starting_version(&inventory, draft, plan);
    if from.is_none() && draft.is_plain() && draft.provider.is_none() {
        from = retry_briefly(|| inventory.api.version())
            .await
            .ok()
            .and_then(|server| server.parse().ok());
    }
    if let Some(version) = from.filter(|_| !draft.explicit_from) {
        draft.vars.insert("from".into(), version.to_string().into());
    }
    Ok(inventory)
}

/// The Secret with the kubeconfig of the cluster that a step's object stands for, if both exist by now.
async fn kubeconfig_secret(
    inventory: &Inventory,
    facts: &StepFacts,
    plan: &Plan,
) -> Option<ObjectRef> {
    let name = facts.target.as_ref()?.kubeconfig_secret.as_ref()?;
    let at = inventory.object_of(facts).filter(|at| at.cluster == inventory.hub)?;
    let object = retry_briefly(|| inventory.api.get(&at)).await.ok()?;
    let mut scope = step_scope(inventory.world.hub()?, &plan.rules.vars, inventory.api.now());
    scope.set("self", object.cel_value());
    let secret = ObjectRef::new(
        &at.cluster,
        &kinds::SECRET,
        &at.namespace,
        name.evaluate(&scope).ok()?.as_str()?,
    );
    // One that may not be read is kept, so that the run says which cluster it could not see.
    let absent = retry_briefly(|| inventory.api.get(&secret))
        .await
        .is_err_and(|error| error.code() == Some(404));
    (!absent).then_some(secret)
}

/// Refuses a plan that cannot be carried out on these clusters. Returns, for each step, the release
/// that is already known to be meant.
pub fn precheck(
    inventory: &Inventory,
    plan: &Plan,
    from: Option<&Version>,
) -> Result<Vec<Option<Release>>, InventoryError> {
    let mut cx = Precheck::new(inventory, from);
    let mut releases = Vec::new();
    for step in &plan.steps {
        cx.certain = step.is_certain();
        releases.push(step.body.precheck(&mut cx)?);
        if step.facts.may_resize {
            cx.sizes = None;
        }
    }
    Ok(releases)
}

fn subjects(plan: &Plan) -> impl Iterator<Item = &Subject> {
    plan.steps.iter().filter_map(|step| step.facts.subject.as_ref())
}

/// Lists OpenShift's objects that take a release, and those of any kind that the plan picks by label.
async fn list(api: &Api, hub: &ClusterName, plan: &Plan) -> Result<World, InventoryError> {
    let mut world = World::default();
    world.apply(&Event::Cluster { cluster: hub.clone(), role: Role::Hub, hosted_by: None });
    let fleets = subjects(plan).filter(|subject| matches!(subject, Subject::Fleet(_)));
    let usual = [kinds::CLUSTER_VERSION, kinds::HOSTED_CLUSTER, kinds::NODE_POOL];
    for kind in fleets.map(Subject::kind).chain(usual).collect::<BTreeSet<_>>() {
        let kind = (&kind).into();
        let listed = retry_briefly(|| api.list(&kind, "", &[])).await;
        let listed =
            listed.map_err(|error| InventoryError::Unreadable { server: api.server(), error })?;
        if let Some(cluster) = world.cluster_mut(hub) {
            cluster.replace(&Target { kind, namespace: None, name: None }, Some(listed));
        }
    }
    Ok(world)
}

/// The version of the first subject whose objects were listed, or else of the hub.
fn starting_version(inventory: &Inventory, draft: &Draft, plan: &Plan) -> Option<Version> {
    let hub = Subject::Cluster(Role::Hub);
    let current = subjects(plan).chain([&hub]).find_map(|subject| {
        // The pool's name may have been found only just now.
        let subject = match (subject, draft.text("nodePool")) {
            (Subject::NodePool(_), Some(found)) => &Subject::NodePool(found),
            _ => subject,
        };
        drivers::of_subject(subject, inventory).first()?.current(inventory.view()).ok()
    });
    current??.version
}

/// The HostedClusters that the plan's fleets are of. No fleet may be empty.
fn hosted_clusters_of_fleets(
    inventory: &Inventory,
    plan: &Plan,
) -> Result<BTreeSet<ObjectRef>, InventoryError> {
    let mut clusters = BTreeSet::new();
    for step in &plan.steps {
        let Some(Subject::Fleet(fleet)) = &step.facts.subject else { continue };
        let members = inventory.members(fleet);
        if members.is_empty() {
            return unfit(format!(
                "no {} has the labels `{}`; correct the selector of \"{}\"",
                fleet.kind, fleet.selector, step.name
            ));
        }
        for member in members {
            let name = match &fleet.kind {
                kind if *kind == kinds::NODE_POOL => member.text("spec.clusterName"),
                kind if *kind == kinds::HOSTED_CLUSTER => member.name(),
                _ => continue,
            };
            let kind = kinds::HOSTED_CLUSTER;
            clusters.insert(ObjectRef::new(&inventory.hub, &kind, member.namespace(), name));
        }
    }
    Ok(clusters)
}

/// Gives each hosted cluster the shortest name that tells it from the others.
fn name_clusters(clusters: &BTreeSet<ObjectRef>) -> BTreeMap<ObjectRef, ClusterName> {
    let name = |at: &ObjectRef| match (
        clusters.len(),
        clusters.iter().filter(|other| other.name == at.name).count(),
    ) {
        (1, _) => ClusterName::HOSTED.to_owned(),
        (_, 1) if at.name != ClusterName::HUB => at.name.clone(),
        _ => format!("{}.{}", at.namespace, at.name),
    };
    clusters.iter().map(|at| (at.clone(), name(at).as_str().into())).collect()
}

/// The HostedCluster that `cluster: hosted` means. It fills in `hostedCluster` and `nodePool`.
fn choose_hosted(inventory: &Inventory, draft: &mut Draft) -> Result<ObjectRef, InventoryError> {
    let wanted_cluster = draft.text("hostedCluster");
    let wanted_pool = draft.text("nodePool");
    let pools_of = |cluster: &Object| {
        let own = |pool: &&Arc<Object>| {
            pool.namespace() == cluster.namespace()
                && pool.text("spec.clusterName") == cluster.name()
        };
        inventory.all(&kinds::NODE_POOL).into_iter().filter(own).collect::<Vec<_>>()
    };
    let mut clusters = inventory.all(&kinds::HOSTED_CLUSTER);
    // A pool's name is enough, where only one cluster has such a pool.
    let owns = |cluster: &&Arc<Object>| {
        pools_of(cluster).iter().any(|pool| Some(pool.name()) == wanted_pool.as_deref())
    };
    if wanted_cluster.is_none() && clusters.iter().any(owns) {
        clusters.retain(owns);
    }
    let qualified = |cluster: &Object| format!("{}/{}", cluster.namespace(), cluster.name());
    let cluster =
        choose("HostedCluster", "hostedCluster", wanted_cluster.as_deref(), &clusters, qualified)?;
    let pools = pools_of(cluster);
    let needed = wanted_pool.is_some() || draft.uses("nodePool");
    let what = format!("NodePool of {}", qualified(cluster));
    match choose(&what, "nodePool", wanted_pool.as_deref(), &pools, |pool| pool.name().to_owned()) {
        Ok(pool) => drop(draft.vars.insert("nodePool".into(), pool.name().into())),
        Err(error) if needed => return Err(error),
        Err(_) => {}
    }
    draft.vars.insert("hostedCluster".into(), cluster.name().into());
    Ok(cluster.reference(&inventory.hub))
}

/// The one candidate that the variable picks, or the only one there is.
fn choose<'a>(
    what: &str,
    key: &str,
    wanted: Option<&str>,
    candidates: &[&'a Arc<Object>],
    name: impl Fn(&Object) -> String,
) -> Result<&'a Arc<Object>, InventoryError> {
    let picked: Vec<_> = candidates
        .iter()
        .filter(|one| wanted.is_none_or(|wanted| wanted == one.name() || wanted == name(one)))
        .collect();
    let choices: String =
        candidates.iter().map(|one| format!("\n  --set {key}={}", name(one))).collect();
    match (&picked[..], wanted) {
        ([only], _) => Ok(only),
        _ if candidates.is_empty() => unfit(format!(
            "found no {what}; check the kubeconfig, or use --profile openshift for a self-managed cluster"
        )),
        ([], Some(wanted)) => unfit(format!("there is no {what} `{wanted}`; choose one:{choices}")),
        _ => unfit(format!("there is more than one {what}; choose one:{choices}")),
    }
}
