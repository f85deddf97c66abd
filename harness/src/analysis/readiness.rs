//! The outcome of each check that `uplevel preflight` made, as a rule's.

use crate::{
    journal::{CheckMade, PreflightEffect, Readiness},
    judge::{RuleOutcome, RuleResult},
    rules::Severity,
};

pub fn results(readiness: &Readiness) -> impl Iterator<Item = RuleResult> {
    readiness.checks.iter().map(|CheckMade { check, description, exercised }| {
        let own = readiness.found.iter().filter(|found| found.check == *check);
        let (unseen, seen): (Vec<_>, Vec<_>) =
            own.partition(|found| found.effect == PreflightEffect::Unseen);
        let outcome = match (&seen[..], &unseen[..], exercised) {
            ([_, ..], ..) => RuleOutcome::Violated,
            (_, [_, ..], _) => RuleOutcome::Inconclusive,
            (.., true) => RuleOutcome::Held,
            _ => RuleOutcome::Unexercised,
        };
        RuleResult {
            name: check.rule_name(),
            description: description.clone(),
            outcome,
            severity: Severity::Error,
            built_in: true,
            optional: false,
            unseen: unseen.first().map(|found| found.missing.what.clone()),
        }
    })
}
