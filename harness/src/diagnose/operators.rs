//! From the ClusterVersion to its operators, and from an operator to what it runs.

use std::sync::Arc;

use super::{Examined, Lead, Scene, mentions, nodes, workloads};
use crate::{
    journal::{
        Condition, Fields, Object,
        relations::{ailment, behind, overridden},
    },
    model::{Span, kinds},
};

/// Troubles that begin this close together are taken to be one.
const TOGETHER: Span = Span::minutes(5);

pub fn cluster_version<'a>(scene: Scene<'a>, version: &'a Object) -> Examined {
    let (accepted, invalid) = (version.condition("ReleaseAccepted"), version.condition("Invalid"));
    let (failing, progressing) = (version.condition("Failing"), version.condition("Progressing"));
    if let Some(refusal) =
        invalid.is_true().then_some(invalid).or(accepted.is_false().then_some(accepted))
    {
        return Examined::leaf(refusal);
    }
    let says = if failing.is_true() { failing } else { progressing };
    let message = format!("{}\n{}", failing.message(), progressing.message());
    let named = mentions::operators(&message);
    let operators: Vec<_> = scene
        .here
        .list(&kinds::OPERATOR)
        .filter(|operator| !overridden(version, operator))
        .collect();
    if operators.is_empty() {
        return Examined::new(
            says,
            named
                .iter()
                .map(|name| mentions::hearsay(scene, &kinds::OPERATOR, name, &message))
                .collect(),
        );
    }
    let ailing = |operator: &Object| ailment(operator).is_some();
    // The message can be stale, or in the part of its swing that names nobody.
    let tests: [&dyn Fn(&Object) -> bool; 4] = [
        &|operator| named.contains(&operator.name()) && ailing(operator),
        &|operator| named.contains(&operator.name()) && behind(version, operator),
        &ailing,
        &|operator| behind(version, operator) && operator.condition("Progressing").is_true(),
    ];
    let suspects = tests
        .iter()
        .map(|test| scene.leads(operators.iter().copied().filter(|operator| test(operator))));
    Examined::new(says, suspects.into_iter().find(|leads| !leads.is_empty()).unwrap_or_default())
}

/// The conditions that speak of trouble, the gravest first.
fn complaints(operator: &Object) -> Vec<Condition<'_>> {
    let wrong = [("Available", "False"), ("Degraded", "True"), ("Progressing", "True")];
    operator.conditions_at(&wrong).collect()
}

fn told(operator: &Object) -> String {
    complaints(operator).iter().map(|condition| condition.message()).collect::<Vec<_>>().join("\n")
}

pub fn operator<'a>(scene: Scene<'a>, operator: &'a Object) -> Examined {
    let reports = format!("reports version {:?}", operator.version_of("operator"));
    let says = complaints(operator)
        .first()
        .map_or(format!("{reports}, and no trouble"), |worst| format!("{worst}; {reports}"));
    let leads = own_leads(scene, operator);
    if !leads.is_empty() {
        return Examined::new(says, leads);
    }
    match coinciding_nodes(scene, operator) {
        nodes if nodes.is_empty() => Examined::leaf(says),
        nodes => Examined::new(
            format!("{says}; it names no cause, but its trouble began with this node's"),
            nodes,
        ),
    }
}

fn relates(operator: &Object, object: &Object) -> bool {
    let resource = format!("{}s", object.kind().kind.to_lowercase());
    operator.items("status.relatedObjects").iter().any(|related| match related.text("resource") {
        "namespaces" => related["name"] == object.namespace(),
        other => {
            other == resource
                && [("name", object.name()), ("namespace", object.namespace())]
                    .iter()
                    .all(|(key, own)| ["", own].contains(&related.text(key)))
        }
    })
}

/// What the operator names comes first, then what it lists as related.
fn own_leads<'a>(scene: Scene<'a>, operator: &'a Object) -> Vec<Lead> {
    let message = told(operator);
    let (words, lower) = (mentions::words(&message), message.to_lowercase());
    let named = |object: &Object| words.contains(object.name());
    let unwell = || {
        workloads::KINDS
            .iter()
            .flat_map(|kind| scene.here.list(kind))
            .filter(|w| workloads::troubled(scene, w))
    };
    // Names such as `console` and `master` are words too, so the name alone is not enough.
    let meant = |object: &&Arc<Object>| {
        named(object)
            && (words.contains(object.namespace())
                || relates(operator, object)
                || lower.contains(&format!(
                    "{} {}",
                    object.kind().kind.to_lowercase(),
                    object.name()
                )))
    };
    let pools =
        || scene.here.list(&kinds::CONFIG_POOL).filter(|pool| nodes::pool_troubled(scene, pool));
    let mut leads = scene.leads(unwell().filter(meant));
    leads.extend(
        scene.leads(
            scene
                .here
                .list(&kinds::POD)
                .filter(|pod| named(pod) && workloads::pod_troubled(scene, pod)),
        ),
    );
    leads.extend(scene.leads(pools().filter(|pool| named(pool) && lower.contains("pool"))));
    leads.extend(scene.leads(
        scene.here.list(&kinds::NODE).filter(|node| named(node) && nodes::troubled(scene, node)),
    ));
    leads.extend(mentions::unrecorded_nodes(scene, &message));
    if leads.is_empty() {
        leads = scene.leads(unwell().filter(|workload| relates(operator, workload)));
    }
    if leads.is_empty() {
        // Static pods have no workload above them.
        leads = scene.leads(
            scene
                .here
                .list(&kinds::POD)
                .filter(|pod| workloads::crashing(pod).is_some() && relates(operator, pod)),
        );
    }
    if leads.is_empty() {
        leads = scene.leads(pools().filter(|pool| relates(operator, pool)));
    }
    leads
}

/// The nodes that other operators, which fell ill at the same time, name as their cause.
fn coinciding_nodes<'a>(scene: Scene<'a>, operator: &Object) -> Vec<Lead> {
    let onset = |operator: &Object| ailment(operator)?.since();
    let near = |other: &&Arc<Object>| {
        onset(operator).zip(onset(other)).is_some_and(|(ours, theirs)| {
            (ours - theirs).abs() <= scene.scale.apply(TOGETHER).delta()
        })
    };
    let leads =
        scene.here.list(&kinds::OPERATOR).filter(near).flat_map(|other| own_leads(scene, other));
    leads.filter(|lead| lead.object.kind == kinds::NODE).collect()
}
