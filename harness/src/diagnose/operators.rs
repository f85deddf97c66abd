//! From the ClusterVersion to its operators, and from an operator to what it runs.

use std::sync::Arc;

use super::{DiagnosisCx, Inspection, Lead, mentions, nodes, workloads};
use crate::{
    journal::{
        Condition, Fields, Object,
        relations::{bad_condition, behind, overridden},
    },
    model::{HumanDuration, kinds},
};

/// Troubles that begin this close together are taken to be one.
const TOGETHER: HumanDuration = HumanDuration::minutes(5);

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
        cx.here.list(&kinds::OPERATOR).filter(|operator| !overridden(version, operator)).collect();
    if operators.is_empty() {
        return Inspection::new(
            says,
            named
                .iter()
                .map(|name| mentions::mention(cx, &kinds::OPERATOR, name, &message))
                .collect(),
        );
    }
    let ailing = |operator: &Object| bad_condition(operator).is_some();
    // The message can be stale, or in the part of its swing that names nobody.
    let tests: [&dyn Fn(&Object) -> bool; 4] = [
        &|operator| named.contains(&operator.name()) && ailing(operator),
        &|operator| named.contains(&operator.name()) && behind(version, operator),
        &ailing,
        &|operator| behind(version, operator) && operator.condition("Progressing").is_true(),
    ];
    let suspects = tests
        .iter()
        .map(|test| cx.leads(operators.iter().copied().filter(|operator| test(operator))));
    Inspection::new(says, suspects.into_iter().find(|leads| !leads.is_empty()).unwrap_or_default())
}

/// The conditions that speak of trouble, the gravest first.
fn complaints(operator: &Object) -> Vec<Condition<'_>> {
    let wrong = [("Available", "False"), ("Degraded", "True"), ("Progressing", "True")];
    operator.conditions_at(&wrong).collect()
}

fn told(operator: &Object) -> String {
    complaints(operator).iter().map(|condition| condition.message()).collect::<Vec<_>>().join("\n")
}

pub fn operator<'a>(cx: DiagnosisCx<'a>, operator: &'a Object) -> Inspection {
    let reports = format!("reports version {:?}", operator.version_of("operator"));
    let says = complaints(operator)
        .first()
        .map_or(format!("{reports}, and no trouble"), |worst| format!("{worst}; {reports}"));
    let leads = own_leads(cx, operator);
    if !leads.is_empty() {
        return Inspection::new(says, leads);
    }
    match coinciding_nodes(cx, operator) {
        nodes if nodes.is_empty() => Inspection::leaf(says),
        nodes => Inspection::new(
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
fn own_leads<'a>(cx: DiagnosisCx<'a>, operator: &'a Object) -> Vec<Lead> {
    let message = told(operator);
    let words = mentions::words(&message);
    let lower = message.to_lowercase();
    let named = |object: &Object| words.contains(object.name());
    let unwell = || {
        workloads::KINDS
            .iter()
            .flat_map(|kind| cx.here.list(kind))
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
    let pools = || cx.here.list(&kinds::CONFIG_POOL).filter(|pool| nodes::pool_troubled(cx, pool));
    let mut leads = cx.leads(unwell().filter(meant));
    leads.extend(cx.leads(
        cx.here.list(&kinds::POD).filter(|pod| named(pod) && workloads::pod_troubled(cx, pod)),
    ));
    leads.extend(cx.leads(pools().filter(|pool| named(pool) && lower.contains("pool"))));
    leads.extend(
        cx.leads(
            cx.here.list(&kinds::NODE).filter(|node| named(node) && nodes::troubled(cx, node)),
        ),
    );
    leads.extend(mentions::unrecorded_nodes(cx, &message));
    if leads.is_empty() {
        leads = cx.leads(unwell().filter(|workload| relates(operator, workload)));
    }
    if leads.is_empty() {
        // Static pods have no workload above them.
        leads = cx.leads(
            cx.here
                .list(&kinds::POD)
                .filter(|pod| workloads::crashing(pod).is_some() && relates(operator, pod)),
        );
    }
    if leads.is_empty() {
        leads = cx.leads(pools().filter(|pool| relates(operator, pool)));
    }
    leads
}

/// The nodes that other operators, which fell ill at the same time, name as their cause.
fn coinciding_nodes<'a>(cx: DiagnosisCx<'a>, operator: &Object) -> Vec<Lead> {
    let onset = |operator: &Object| bad_condition(operator)?.since();
    let near = |other: &&Arc<Object>| {
        onset(operator)
            .zip(onset(other))
            .is_some_and(|(ours, theirs)| (ours - theirs).abs() <= cx.scale.apply(TOGETHER).delta())
    };
    let leads = cx.here.list(&kinds::OPERATOR).filter(near).flat_map(|other| own_leads(cx, other));
    leads.filter(|lead| lead.object.kind == kinds::NODE).collect()
}
