//! Gives a finding its diagnosis, its waiver and the change behind it.

use super::{change::ObjectChange, finding::Reported};
use crate::{
    diagnose::diagnose,
    journal::View,
    journal::{Header, World},
    judge::Finding,
    rules::Waiver,
};

/// Diagnoses a finding in the world as it now is, and applies the first waiver that covers it.
pub fn explain(finding: Finding, world: &World, header: &Header) -> Reported {
    let diagnosis = diagnose(&finding, View::of(world), header.time_scale);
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
    Reported {
        rule: finding.rule,
        severity: finding.severity,
        cluster: finding.cluster,
        step: finding.step,
        at: finding.at,
        since: finding.since,
        message: finding.message,
        blame: diagnosis.blame,
        chain: diagnosis.chain,
        preexisting: finding.preexisting,
        waived,
        change: finding.trigger.map(|trigger| ObjectChange::of(&trigger, finding.stall)),
        halts: finding.halts,
    }
}
