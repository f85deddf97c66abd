//! report.html: one file that works offline. All but the timeline works without scripts too.

mod chart;
mod findings;

use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{
    outline::Outline,
    summary,
    text::{self, word},
};
use crate::{
    analysis::{Report, Verdict, plain},
    judge::{Outcome, RuleResult},
    model::HumanDuration,
};

const STYLE: &str = include_str!("report.css");
const THEME: &str = include_str!("theme.js");
const TIMELINE: &str = concat!(include_str!("lanes.js"), include_str!("timeline.js"));

/// A verdict, an outcome or a grade, with a mark that does the colour's job.
pub(super) fn badge(word: &str) -> Markup {
    let (class, mark) = match word {
        "passed" | "held" => ("good", "✓"),
        "failed" | "violated" | "error" => ("bad", "✕"),
        "skipped" | "unexercised" | "waived" => ("idle", "–"),
        "warning" => ("warn", "!"),
        _ => ("warn", "?"),
    };
    html! { span class={ "badge " (class) } { span aria-hidden="true" { (mark) " " } (word) } }
}

/// The policy lets nothing load and only these scripts run, should any text ever go unescaped.
pub(super) fn page(
    verdict: Verdict,
    title: &str,
    facts: &[String],
    body: Markup,
    script: Option<&str>,
) -> String {
    let scripts = || [THEME].into_iter().chain(script);
    let hashes: String = scripts()
        .map(|source| format!(" 'sha256-{}'", STANDARD.encode(Sha256::digest(source))))
        .collect();
    let policy =
        format!("default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src{hashes}");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (verdict) ": " (plain(title, 200)) " · uplevel" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (badge(&word(verdict))) " " (plain(title, 200)) }
                    button #theme hidden { "Light / dark" }
                    p.dim { (plain(&facts.join(" · "), 400)) }
                }
                main { (body) }
                @for source in scripts() { script { (PreEscaped(source)) } }
            }
        }
    };
    page.into_string()
}

pub(super) fn doubts(doubts: &[String]) -> Markup {
    const SHOWN: usize = 5;
    let list =
        |doubts: &[String]| html! { ul { @for doubt in doubts { li { (plain(doubt, 700)) } } } };
    let (first, rest) = doubts.split_at(doubts.len().min(SHOWN));
    html! {
        @if !doubts.is_empty() {
            section.card.warn {
                h2 { (badge("unknown")) " What could not be judged" }
                (list(first))
                @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } }
            }
        }
    }
}

pub(super) fn headings(names: &[&str]) -> Markup {
    html! { tr { @for name in names { th scope="col" { (name) } } } }
}

fn steps(report: &Report) -> Markup {
    html! {
        @for suite in &report.suites {
            h2 { "Steps of " (plain(&suite.name, 200)) }
            table {
                (headings(&["Step", "Verdict", "Took", "Why"]))
                @for step in &suite.steps {
                    tr {
                        td { (plain(&step.name, 200)) }
                        td { (badge(&word(step.verdict))) }
                        td.figure { @if let Some((from, Some(to))) = step.during() { (HumanDuration::between(from, to)) } }
                        td { (plain(&step.message, 700)) }
                    }
                }
            }
        }
    }
}

fn rules(report: &Report) -> Markup {
    let table = |rules: &[&RuleResult]| {
        html! {
            table {
                (headings(&["Rule", "Outcome", "What must hold"]))
                @for rule in rules {
                    tr {
                        td { code { (plain(&rule.name.0, 200)) } }
                        td { (badge(&word(rule.outcome))) }
                        td {
                            (plain(&rule.description, 700))
                            @if let Some(why) = &rule.unseen { div.dim { "Unseen: " (plain(why, 700)) } }
                        }
                    }
                }
            }
        }
    };
    let (calm, notable): (Vec<_>, Vec<_>) = report
        .rules
        .iter()
        .partition(|rule| matches!(rule.outcome, Outcome::Held | Outcome::Unexercised));
    html! {
        h2 { "Rules " span.dim { (summary::outcomes(&report.rules)) } }
        @if !notable.is_empty() { (table(&notable)) }
        @if !calm.is_empty() { details { summary { "The " (calm.len()) " that held or never applied" } (table(&calm)) } }
        @if !report.waivers.is_empty() {
            h2 { "Waivers" }
            table {
                (headings(&["Rule", "For", "Reason", "Findings waived"]))
                @for waiver in &report.waivers {
                    @let used = report.findings.iter().filter(|one| one.rule == waiver.rule && one.waived.as_ref() == Some(&waiver.reason));
                    tr {
                        td { code { (plain(&waiver.rule.0, 200)) } }
                        td { (waiver.target.as_ref().map_or("any object".into(), |target| plain(&target.to_string(), 200))) }
                        td { (plain(&waiver.reason, 700)) }
                        td.figure { (used.count()) }
                    }
                }
            }
        }
    }
}

fn setting(report: &Report) -> Markup {
    let realism = summary::realism(report);
    html! {
        h2 { "Clusters and probes" }
        dl {
            @for cluster in &report.clusters { dt { (plain(cluster.name.as_str(), 200)) } dd { (cluster.outline()) } }
            @for backend in &report.backends { dt { "probe" } dd { (plain(&backend.outline(), 300)) } }
        }
        h2 #modelled { "What was modelled" }
        @if realism.is_empty() { p { "Nothing." } }
        dl { @for (label, line) in &realism { dt { (label) } dd { (plain(line, 700)) } } }
        @if let Some(command) = &report.command {
            h2 { "To reproduce" }
            pre.command { (text::inert(command)) }
        }
    }
}

pub fn render(report: &Report) -> serde_json::Result<String> {
    let ended = report.ended();
    let shown = findings::Shown::of(report);
    let title = format!(
        "{} {}",
        report.profile.as_deref().unwrap_or_default(),
        text::versions(&report.from, &report.to)
    );
    let mut facts = vec![word(report.provider), report.started.format("%F %T UTC").to_string()];
    if !report.timeline.is_one_moment(report.started, ended) {
        facts.push(HumanDuration::between(report.started, ended).to_string());
    }
    facts.push(format!("uplevel {}", report.uplevel));
    if !report.modelled.is_empty() {
        facts.push("partly modelled: this tests a suite, and certifies no release".into());
    }
    let body = html! {
        (shown.causes())
        (doubts(&report.doubts))
        @if report.findings.is_empty() && report.verdict == Verdict::Passed {
            section.card.good { "No findings. Rules: " (summary::outcomes(&report.rules)) "." }
        }
        (chart::section(report, &shown.findings)?)
        (shown.list())
        (steps(report))
        (rules(report))
        (setting(report))
    };
    Ok(page(report.verdict, &title, &facts, body, Some(TIMELINE)))
}
