//! The closing summary: each cause once, with its symptoms beneath it, and then the verdict.

use std::fmt::Write;

use console::style;

use super::{
    basis,
    causes::{causes, fold, repeats},
    outline::Outline,
    requests,
    status::{self, Room},
    text::{self, Outset},
    timing, versions,
};
use crate::{
    analysis::{Report, Verdict, plain},
    journal::{ProviderKind, StepId, StepVerdict},
    judge::{RuleOutcome, RuleResult},
    model::TimeScale,
};

/// Whether somebody may want to file a bug about a run.
fn went_wrong(report: &Report) -> bool {
    matches!(report.verdict, Verdict::Failed | Verdict::Inconclusive)
}

/// Where the clusters of a run that went wrong stood at its end.
pub fn closing_state(report: &Report) -> Option<String> {
    let each = report.status.iter().map(|one| status::cluster(one, Room::TERMINAL));
    let text = each.collect::<String>().trim_end().to_owned();
    (went_wrong(report) && !text.is_empty()).then_some(text)
}

/// Writes the pullspecs and the requests of a run that went wrong. They go before the causes, which
/// are to stay in sight at the end of a terminal.
fn write_background(report: &Report, out: &mut String) -> std::fmt::Result {
    /// The most requests that are printed.
    const MOST_REQUESTS: usize = 10;
    if !went_wrong(report) {
        return Ok(());
    }
    if let Some(releases) = versions::releases(report) {
        // A pullspec that is cut short is of no use.
        let table = status::table(&releases, Room { cell: Room::FILE.cell, ..Room::TERMINAL });
        writeln!(out, "{}\n{table}", style("= releases =").bold())?;
    }
    if let Some(script) = requests::script(report, MOST_REQUESTS) {
        writeln!(out, "{}\n{script}", style("= requests made =").bold())?;
    }
    Ok(())
}

/// Writes where the evidence is, and the output of each command that did not pass.
fn write_files(report: &Report, out: &mut String) -> std::fmt::Result {
    let files = &report.attachments;
    for (index, step) in report.steps().enumerate() {
        let output =
            files.output.get(&StepId(index)).filter(|_| step.verdict != StepVerdict::Passed);
        if let Some(output) = output {
            let paths: Vec<_> = output.iter().map(|file| file.path.display().to_string()).collect();
            writeln!(out, "output   of \"{}\": {}", plain(&step.name, 200), paths.join(", "))?;
        }
    }
    files
        .evidence_folder
        .iter()
        .try_for_each(|one| writeln!(out, "evidence {}", one.path.display()))
}

/// Writes each cause, with its symptoms and its chain.
fn write_causes(report: &Report, out: &mut String) -> std::fmt::Result {
    /// The most symptoms under one cause.
    const MOST_SYMPTOMS: usize = 8;
    for cause in fold(causes(&report.findings)) {
        let grade = style(text::grade(cause.gravest())).bold();
        let grade = if cause.gravest().fails() { grade.red() } else { grade.yellow() };
        writeln!(out, "{grade}: {}", style(cause.title()).bold())?;
        let symptoms = cause.symptoms();
        let lines = symptoms
            .iter()
            .take(MOST_SYMPTOMS)
            .map(|(finding, count)| text::headline(finding, Outset::of(report)) + &repeats(*count));
        let lines: Vec<_> = lines.collect();
        lines.iter().try_for_each(|line| writeln!(out, "  - {line}"))?;
        if symptoms.len() > MOST_SYMPTOMS {
            writeln!(out, "  - … and {} more, in result.json", symptoms.len() - MOST_SYMPTOMS)?;
        }
        writeln!(out, "{}", cause.chain(&lines).text(report, "    "))?;
        cause.alike().iter().try_for_each(|alike| writeln!(out, "{alike}\n"))?;
    }
    Ok(())
}

/// Counts the values in the given order, as `10 passed, 6 failed`.
pub fn counts<T: PartialEq + std::fmt::Debug>(order: &[T], values: &[T]) -> String {
    let counted =
        order.iter().map(|kind| (values.iter().filter(|value| *value == kind).count(), kind));
    let parts = counted
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{count} {kind:?}").to_lowercase());
    parts.collect::<Vec<_>>().join(", ")
}

/// Writes the doubts, and a line each on the clusters, probes, steps and rules.
fn write_totals(report: &Report, out: &mut String) -> std::fmt::Result {
    /// The most doubts that are printed.
    const MOST_DOUBTS: usize = 10;
    for doubt in
        report.doubts.iter().take(MOST_DOUBTS).filter(|_| report.verdict != Verdict::Interrupted)
    {
        writeln!(out, "{}: {}", style("unknown").yellow().bold(), plain(doubt, 700))?;
    }
    if report.doubts.len() > MOST_DOUBTS && report.verdict != Verdict::Interrupted {
        writeln!(out, "… and {} more, in result.json", report.doubts.len() - MOST_DOUBTS)?;
    }
    for cluster in &report.clusters {
        writeln!(out, "{:<8} {}", cluster.name.as_str(), cluster.outline())?;
        if let Some(platform) = versions::platform(cluster).filter(|_| went_wrong(report)) {
            writeln!(out, "         {platform}")?;
        }
        if let Some(pools) = versions::pools_line(cluster) {
            writeln!(out, "         pools: {pools}")?;
        }
    }
    for (index, line) in timing::lines(report).iter().enumerate() {
        writeln!(out, "{:<9}{line}", if index == 0 { "slowest" } else { "" })?;
    }
    for backend in &report.backends {
        writeln!(out, "probe    {}", plain(&backend.outline(), 300))?;
    }
    let steps: Vec<_> = report.steps().map(|step| step.verdict).collect();
    if !steps.is_empty() {
        use StepVerdict::*;
        writeln!(
            out,
            "steps    {}",
            counts(&[Passed, Failed, Inconclusive, Interrupted, Skipped], &steps)
        )?;
    }
    writeln!(out, "rules    {}", outcomes(&report.rules))?;
    for (label, text) in basis::lines(report) {
        writeln!(out, "{label:<9}{text}")?;
    }
    let pending: Vec<_> = report
        .rules
        .iter()
        .filter(|rule| rule.outcome == RuleOutcome::Pending)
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
    caveats(report).iter().try_for_each(|Caveat { label, text }| {
        writeln!(out, "{:<9}{text}", label.unwrap_or_default())
    })
}

/// Counts the rules by outcome.
pub fn outcomes(rules: &[RuleResult]) -> String {
    use RuleOutcome::*;
    let outcomes: Vec<_> = rules.iter().map(|rule| rule.outcome).collect();
    counts(&[Held, Violated, Pending, Inconclusive, Unexercised], &outcomes)
}

/// A line on what was and was not real in a run.
pub struct Caveat {
    pub label: Option<&'static str>,
    pub text: String,
}

/// Says what was not real. It is empty where everything was.
pub fn caveats(report: &Report) -> Vec<Caveat> {
    let labelled = |label, text| Caveat { label: Some(label), text };
    let mut lines = Vec::new();
    if !report.modelled.is_empty() {
        let hub = if report.provider == ProviderKind::Kind { "the whole hub; hosted " } else { "" };
        lines.extend([
            labelled("real", format!("{hub}etcd, API servers, controller managers, schedulers")),
            labelled("modelled", report.modelled.join(", ")),
            Caveat {
                label: None,
                text: "This run tests a suite, and certifies no release.".into(),
            },
        ]);
        lines.extend(report.not_run.iter().map(|what| labelled("not run", plain(what, 300))));
    }
    if report.time_scale != TimeScale::REAL {
        let TimeScale { factor, floor } = report.time_scale;
        let seed = report.seed.map(|seed| format!("; --seed {seed}")).unwrap_or_default();
        lines.push(labelled("time", format!("limits divided by {factor}, down to {floor}{seed}")));
    }
    lines
}

/// The verdict in capitals, and in its colour.
pub fn banner(verdict: Verdict) -> String {
    let word = style(verdict.to_string().to_uppercase()).bold();
    match verdict {
        Verdict::Passed => word.green(),
        Verdict::Failed => word.red(),
        Verdict::Inconclusive | Verdict::Interrupted => word.yellow(),
    }
    .to_string()
}

/// The whole closing summary.
pub fn summary(report: &Report) -> String {
    let mut out = String::new();
    // Writing to a string cannot fail.
    let parts = [write_background, write_causes, write_totals, write_files];
    parts.iter().try_for_each(|write| write(report, &mut out)).ok();
    let verdict = banner(report.verdict);
    let took = if report.suites.is_empty() {
        String::new()
    } else {
        format!(" in {:.1}s", report.seconds)
    };
    format!("{out}\n{verdict}{took}")
}
