//! The phrases that every format of a merged result shares.

use crate::{
    analysis::{
        Merged, Verdict,
        merge::{Rate, RunResult, VersionPair, grouped, wilson},
        plain,
    },
    report::{summary, text},
};

/// The caveat on runs in which anything was modelled.
pub const MODELLED: &str = "These runs test a suite, and certify no release.";

pub fn versions(pair: &VersionPair) -> String {
    text::versions(&pair.from, &pair.to)
}

/// What a number of clean runs does and does not show.
pub fn assurance(merged: &Merged, pair: &VersionPair) -> Option<String> {
    let alike =
        grouped(merged.runs_of(pair).filter(|run| run.is_judged()), |run| run.suite_names());
    let count = alike
        .values()
        .map(Vec::len)
        .min()
        .filter(|count| *count > 1 && pair.verdict == Verdict::Passed)?;
    let most = (wilson(0, count)[1] * 100.0).ceil();
    Some(format!(
        "With no failure in {count} runs, the true rate may still be up to {most:.0}% (95% interval)."
    ))
}

/// Counts runs by verdict, as `16 runs: 10 passed, 6 failed`.
pub fn tally<'a>(runs: impl IntoIterator<Item = &'a RunResult>) -> String {
    use Verdict::*;
    let verdicts: Vec<_> = runs.into_iter().map(|run| run.verdict).collect();
    let each = summary::counts(&[Passed, Failed, Inconclusive, Interrupted], &verdicts);
    match verdicts.len() {
        0 => "no runs".into(),
        1 => format!("1 run: {each}"),
        count => format!("{count} runs: {each}"),
    }
}

pub fn grade(rate: &Rate) -> text::Grade {
    text::Grade::of(rate.severity, rate.waived)
}

/// Which finding a rate is of: its rule, cluster, step and suites.
pub fn subject(rate: &Rate) -> String {
    let step = rate.step.as_ref().map(|step| format!(" \"{step}\"")).unwrap_or_default();
    let suites =
        if rate.suites.is_empty() { String::new() } else { format!(" in {}", rate.suites) };
    plain(&format!("{} [{}]{step}{suites}", rate.rule, rate.cluster), 400)
}

/// How many runs showed a finding, with the interval of its true rate.
pub fn frequency(rate: &Rate) -> String {
    let low = (rate.interval[0] * 100.0).floor();
    let high = (rate.interval[1] * 100.0).ceil();
    format!("{} of {} runs (95% interval: {low:.0}% to {high:.0}%)", rate.count, rate.of)
}

pub fn blame(rate: &Rate) -> String {
    plain(&rate.blame.join(", "), 300)
}

/// The seeds that show it or, where runs have none, the runs.
pub fn seen_with(rate: &Rate) -> String {
    let seeds: Vec<_> = rate.seeds.iter().map(u64::to_string).collect();
    let line = if seeds.is_empty() {
        format!("runs {}", rate.runs.join(", "))
    } else {
        format!("seeds {}", seeds.join(", "))
    };
    plain(&line, 300)
}

/// All that is known of a rate, on several lines.
pub fn account(rate: &Rate) -> String {
    format!(
        "{}: {}\n{}\nblame: {}\n{}",
        subject(rate),
        frequency(rate),
        plain(&rate.message, 700),
        blame(rate),
        seen_with(rate)
    )
}
