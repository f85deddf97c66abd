//! From the ClusterVersion to its operators, and from an operator to what it runs.

use std::sync::Arc;

use super::{
    context::DiagnosisCx,
    inspection::{Inspection, Suspect},
    mentions, nodes, workloads,
};
use crate::{
    journal::{
        Condition, Fields, Object,
        relations::{bad_condition, behind, overridden},
    },
    model::{HumanDuration, kinds},
};

/// How close together two operators' problems must begin to be taken for one.
const COINCIDENCE_WINDOW: HumanDuration = HumanDuration::minutes(5);

/// Inspects a ClusterVersion. Its suspects are the operators that hold it up.
pub fn cluster_version<'a>(cx: DiagnosisCx<'a>, version: &'a Object) -> Inspection {
    let accepted = version.condition("ReleaseAccepted");
    let invalid = version.condition("Invalid");
    let failing = version.condition("Failing");
    let progressing = version.condition("Progressing");
    if let Some(refusal) =
        invalid.is_true().then_some(invalid).or(accepted.is_false().then_some(accepted))
    {
        return Inspection::leaf(refusal);
    }
    let says = if failing.is_true() { failing } else { progressing };
    let message = format!("{}\n{}", failing.message(), progressing.message());
    let named = mentions::operators(&message);
    let operators: Vec<_> =
        cx.list(&kinds::OPERATOR).filter(|operator| !overridden(version, operator)).collect();
    if operators.is_empty() {
        return Inspection::new(
            says,
            named
                .iter()
                .map(|name| mentions::mention(cx, &kinds::OPERATOR, name, &message))
                .collect(),
        );
    }
    let unhealthy = |operator: &Object| bad_condition(operator).is_some();
    // The message can be stale, or in the part of its swing that names nobody.
    let tests: [&dyn Fn(&Object) -> bool; 4] = [
        &|operator| named.contains(&operator.name()) && unhealthy(operator),
        &|operator| named.contains(&operator.name()) && behind(version, operator),
        &unhealthy,
        &|operator| behind(version, operator) && operator.condition("Progressing").is_true(),
    ];
    let candidates = tests
        .iter()
        .map(|test| cx.suspects(operators.iter().copied().filter(|operator| test(operator))));
    Inspection::new(
        says,
        candidates.into_iter().find(|suspects| !suspects.is_empty()).unwrap_or_default(),
    )
}

/// An operator's conditions that report a problem, the gravest first.
fn bad_conditions(operator: &Object) -> Vec<Condition<'_>> {
    let wrong = [("Available", "False"), ("Degraded", "True"), ("Progressing", "True")];
    operator.conditions_at(&wrong).collect()
}

/// The messages of those conditions, one to a line.
fn bad_condition_messages(operator: &Object) -> String {
    bad_conditions(operator)
        .iter()
        .map(|condition| condition.message())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Inspects a ClusterOperator. Its suspects are the workloads, pods, pools and nodes behind it.
pub fn operator<'a>(cx: DiagnosisCx<'a>, operator: &'a Object) -> Inspection {
    let reports = format!("reports version {:?}", operator.version_of("operator"));
    let says = bad_conditions(operator)
        .first()
        .map_or(format!("{reports}, and no trouble"), |worst| format!("{worst}; {reports}"));
    let suspects = own_suspects(cx, operator);
    if !suspects.is_empty() {
        return Inspection::new(says, suspects);
    }
    match coinciding_nodes(cx, operator) {
        nodes if nodes.is_empty() => Inspection::leaf(says),
        nodes => Inspection::new(
            format!("{says}; it names no cause, but its trouble began with this node's"),
            nodes,
        ),
    }
}

/// Whether an operator lists an object, or its namespace, among its related objects.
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

/// The troubled objects that an operator names, or else those that it lists as related.
fn own_suspects<'a>(cx: DiagnosisCx<'a>, operator: &'a Object) -> Vec<Suspect> {
    let message = bad_condition_messages(operator);
    let words = mentions::words(&message);
    let lower = message.to_lowercase();
    let named = |object: &Object| words.contains(object.name());
    let troubled_workloads = || {
        workloads::KINDS
            .iter()
            .flat_map(|kind| cx.list(kind))
            .filter(|w| workloads::troubled(cx, w))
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
    let pools = || cx.list(&kinds::CONFIG_POOL).filter(|pool| nodes::pool_troubled(cx, pool));
    let mut suspects = cx.suspects(troubled_workloads().filter(meant));
    suspects.extend(cx.suspects(
        cx.list(&kinds::POD).filter(|pod| named(pod) && workloads::pod_troubled(cx, pod)),
    ));
    suspects.extend(cx.suspects(pools().filter(|pool| named(pool) && lower.contains("pool"))));
    suspects.extend(
        cx.suspects(cx.list(&kinds::NODE).filter(|node| named(node) && nodes::troubled(cx, node))),
    );
    suspects.extend(mentions::unrecorded_nodes(cx, &message));
    if suspects.is_empty() {
        suspects = cx.suspects(troubled_workloads().filter(|workload| relates(operator, workload)));
    }
    if suspects.is_empty() {
        // Static pods have no workload above them.
        suspects = cx.suspects(
            cx.list(&kinds::POD)
                .filter(|pod| workloads::crashing(pod).is_some() && relates(operator, pod)),
        );
    }
    if suspects.is_empty() {
        suspects = cx.suspects(pools().filter(|pool| relates(operator, pool)));
    }
    suspects
}

/// The nodes that other operators, which became unhealthy at the same time, name as their cause.
fn coinciding_nodes<'a>(cx: DiagnosisCx<'a>, operator: &Object) -> Vec<Suspect> {
    let onset = |operator: &Object| bad_condition(operator)?.since();
    let near = |other: &&Arc<Object>| {
        onset(operator).zip(onset(other)).is_some_and(|(ours, theirs)| {
            (ours - theirs).abs() <= cx.scale.apply(COINCIDENCE_WINDOW).delta()
        })
    };
    let suspects = cx.list(&kinds::OPERATOR).filter(near).flat_map(|other| own_suspects(cx, other));
    suspects.filter(|suspect| suspect.object.kind == kinds::NODE).collect()
}
