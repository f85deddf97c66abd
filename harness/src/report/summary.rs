//! The closing summary: each cause once, with its symptoms beneath it, and then the verdict.

use std::fmt::Write;

use console::style;

use super::{Report, Reported, Verdict, text};
use crate::{
    journal::{ProviderKind, StepVerdict},
    judge::Outcome,
    model::{ObjectRef, TimeScale},
    rules::RuleName,
};

/// Findings that share a cause.
struct Group<'a> {
    blame: Vec<ObjectRef>,
    findings: Vec<&'a Reported>,
}

fn group(findings: &[Reported]) -> Vec<Group<'_>> {
    let mut sorted: Vec<_> = findings.iter().collect();
    // Wider findings go first, so that those about one of their causes fold into them.
    sorted.sort_by_key(|finding| (!finding.fails(), std::cmp::Reverse(finding.blame.len())));
    let mut groups: Vec<Group> = Vec::new();
    for finding in sorted {
        match groups.iter_mut().find(|group| {
            finding.blame.is_empty() == group.blame.is_empty()
                && finding.blame.iter().all(|cause| group.blame.contains(cause))
        }) {
            Some(group) => group.findings.push(finding),
            None => groups.push(Group { blame: finding.blame.clone(), findings: vec![finding] }),
        }
    }
    groups
}

fn causes(report: &Report, out: &mut String) -> std::fmt::Result {
    const MOST_SYMPTOMS: usize = 8;
    for Group { blame, findings } in group(&report.findings) {
        let grade = style(text::grade(findings[0])).bold();
        let grade = if findings[0].fails() { grade.red() } else { grade.yellow() };
        match blame.is_empty() {
            true => writeln!(out, "{grade}: with no object to blame")?,
            false => writeln!(out, "{grade}: caused by {}", style(text::list(&blame)).bold())?,
        }
        let mut symptoms: Vec<(&Reported, usize)> = Vec::new();
        for finding in &findings {
            let subject = |finding: &Reported| {
                let step = finding.step.clone().filter(|_| finding.rule.0 == RuleName::STEP);
                (finding.rule.clone(), step, finding.chain.first().map(|link| link.object.clone()))
            };
            match symptoms.iter_mut().find(|(first, _)| subject(first) == subject(finding)) {
                Some((_, count)) => *count += 1,
                None => symptoms.push((finding, 1)),
            }
        }
        for (finding, count) in symptoms.iter().take(MOST_SYMPTOMS) {
            let repeats = if *count > 1 { format!(" ({count} times)") } else { String::new() };
            writeln!(out, "  - {}{repeats}", text::headline(finding))?;
        }
        if symptoms.len() > MOST_SYMPTOMS {
            writeln!(out, "  - … and {} more, in result.json", symptoms.len() - MOST_SYMPTOMS)?;
        }
        let fullest =
            findings.iter().rev().max_by_key(|finding| finding.chain.len()).unwrap_or(&findings[0]);
        writeln!(out, "{}", text::chain(fullest, report, "    "))?;
    }
    Ok(())
}

fn counts<T: PartialEq + std::fmt::Debug>(order: &[T], values: &[T]) -> String {
    let counted =
        order.iter().map(|kind| (values.iter().filter(|value| *value == kind).count(), kind));
    let parts = counted
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{count} {kind:?}").to_lowercase());
    parts.collect::<Vec<_>>().join(", ")
}

fn tally(report: &Report, out: &mut String) -> std::fmt::Result {
    const MOST_DOUBTS: usize = 10;
    for doubt in
        report.doubts.iter().take(MOST_DOUBTS).filter(|_| report.verdict != Verdict::Interrupted)
    {
        writeln!(out, "{}: {}", style("unknown").yellow().bold(), text::plain(doubt, 700))?;
    }
    if report.doubts.len() > MOST_DOUBTS && report.verdict != Verdict::Interrupted {
        writeln!(out, "… and {} more, in result.json", report.doubts.len() - MOST_DOUBTS)?;
    }
    for cluster in &report.clusters {
        let change = |from: &Option<String>, to: &Option<String>| match (from, to) {
            (Some(from), Some(to)) if from != to => format!("{from} → {to}"),
            (_, to) => to.clone().unwrap_or("no version".into()),
        };
        let mut line = format!("{}, {}", change(&cluster.from, &cluster.to), cluster.phase);
        if cluster.plain {
            let kubelets: Vec<_> = cluster
                .kubelets
                .iter()
                .map(|(version, nodes)| format!("{nodes} on {version}"))
                .collect();
            line += &format!("; kubelets: {}", kubelets.join(", "));
        } else if cluster.kubernetes.to.is_some() {
            line += &format!(
                "; API server {}",
                change(&cluster.kubernetes.from, &cluster.kubernetes.to)
            );
        }
        writeln!(out, "{:<8} {}", cluster.name.as_str(), text::plain(&line, 300))?;
    }
    for backend in &report.backends {
        writeln!(out, "probe    {}", text::plain(&backend.outline(), 300))?;
    }
    let steps: Vec<_> =
        report.suites.iter().flat_map(|suite| &suite.steps).map(|step| step.verdict).collect();
    if !steps.is_empty() {
        use StepVerdict::*;
        writeln!(
            out,
            "steps    {}",
            counts(&[Passed, Failed, Inconclusive, Interrupted, Skipped], &steps)
        )?;
    }
    let outcomes: Vec<_> = report.rules.iter().map(|rule| rule.outcome).collect();
    use Outcome::*;
    writeln!(
        out,
        "rules    {}",
        counts(&[Held, Violated, Pending, Inconclusive, Unexercised], &outcomes)
    )?;
    let pending: Vec<_> = report
        .rules
        .iter()
        .filter(|rule| rule.outcome == Pending)
        .map(|rule| &*rule.name.0)
        .collect();
    if !pending.is_empty() && report.verdict == Verdict::Passed {
        writeln!(
            out,
            "pending  {}: not met, but still within the time allowed.",
            pending.join(", ")
        )?;
        if report.provider == ProviderKind::Capture {
            writeln!(
                out,
                "         If the capture was taken later than the time above, say when with --at."
            )?;
        }
    }
    if !report.modelled.is_empty() {
        let hub = if report.provider == ProviderKind::Kind { "the whole hub; hosted " } else { "" };
        writeln!(out, "real     {hub}etcd, API servers, controller managers, schedulers")?;
        writeln!(out, "modelled {}", report.modelled.join(", "))?;
        writeln!(out, "         This run tests a suite, and certifies no release.")?;
    }
    if report.time_scale != TimeScale::REAL {
        let TimeScale { factor, floor } = report.time_scale;
        let seed = report.seed.map(|seed| format!("; --seed {seed}")).unwrap_or_default();
        writeln!(out, "time     limits divided by {factor}, down to {floor}{seed}")?;
    }
    Ok(())
}

pub fn summary(report: &Report) -> String {
    let mut out = String::new();
    // Writing to a string cannot fail.
    causes(report, &mut out).and_then(|()| tally(report, &mut out)).ok();
    let verdict = style(report.verdict.to_string().to_uppercase()).bold();
    let verdict = match report.verdict {
        Verdict::Passed => verdict.green(),
        Verdict::Failed => verdict.red(),
        Verdict::Inconclusive | Verdict::Interrupted => verdict.yellow(),
    };
    let took = if report.suites.is_empty() {
        String::new()
    } else {
        format!(" in {:.1}s", report.seconds)
    };
    format!("{out}\n{verdict}{took}")
}
