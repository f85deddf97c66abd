//! Gives a finding its diagnosis, its waiver and the change behind it.

use super::{change::ObjectChange, finding::Reported};
use crate::{
    diagnose::{Diagnosis, crashing},
    journal::{Fields, Header, Object, World},
    judge::Finding,
    model::Json,
    rules::Waiver,
};

/// The container of a pod that has run and crashed, and so has a previous log.
fn last_crashed(pod: &Object) -> Option<&str> {
    let has_run = |container: &&Json| container.number("restartCount") > 0;
    crashing(pod).filter(has_run).map(|container| container.text("name"))
}

/// Joins a finding to its diagnosis, and applies the first waiver that covers it.
pub fn explain(finding: Finding, diagnosis: Diagnosis, world: &World, header: &Header) -> Reported {
    let covers = |waiver: &&Waiver| {
        // A waiver for one cause must not hide a second one beside it.
        let named = |objects: &[_]| {
            waiver
                .target
                .as_ref()
                .is_none_or(|target| objects.iter().all(|object| target.matches(object)))
        };
        waiver.rule == finding.rule
            && (named(&finding.objects) || named(&diagnosis.blame))
            && waiver.cluster.is_none_or(|role| {
                world.cluster(&finding.cluster).is_some_and(|cluster| cluster.role == role)
            })
            && waiver.message.as_ref().is_none_or(|text| finding.message.contains(text))
    };
    let waived = header.waivers.iter().find(covers).map(|waiver| waiver.reason.clone());
    let change = finding.trigger.as_ref().map(|trigger| ObjectChange::of(trigger, finding.stall));
    let mut message = finding.message;
    if let Some(change) =
        change.as_ref().filter(|_| finding.trigger.is_some_and(|one| one.is_unwritten()))
    {
        let fields: Vec<_> = change.fields.iter().map(|field| &*field.path).collect();
        message += &format!(
            " ({} changed with no write, as happens when a CRD prunes, defaults or converts)",
            fields.join(", ")
        );
    }
    let cause = diagnosis.blame.first().and_then(|cause| world.get(cause));
    Reported {
        crashed: cause.and_then(|pod| last_crashed(pod)).map(str::to_owned),
        rule: finding.rule,
        severity: finding.severity,
        cluster: finding.cluster,
        step: finding.step,
        at: finding.at,
        since: finding.since,
        message,
        blame: diagnosis.blame,
        chain: diagnosis.chain,
        preexisting: finding.preexisting,
        remedy: None,
        waived,
        change,
        early: finding.early,
        halts: finding.halts,
    }
}
