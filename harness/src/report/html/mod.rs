//! report.html: one file that works offline. All but the timeline works without scripts too.

mod chain;
mod chart;
mod filing;
mod findings;
pub(super) mod parts;
mod timing;

use maud::{Markup, html};

use self::parts::{badge, doubts, file_link, headings, page};
use super::{
    outline::Outline,
    summary,
    text::{self, word},
};
use crate::{
    analysis::{Report, Verdict, plain, timeline::Period},
    journal::StepId,
    judge::{RuleOutcome, RuleResult},
    model::HumanDuration,
};

/// The script that draws the timeline.
const TIMELINE: &str = concat!(include_str!("lanes.js"), include_str!("timeline.js"));

/// A table of each suite's steps.
fn steps(report: &Report) -> Markup {
    // Steps are numbered through all the suites.
    let mut outputs = (0..).map(|index| report.attachments.output.get(&StepId(index)));
    html! {
        @for suite in &report.suites {
            h2 { "Steps of " (plain(&suite.name, 200)) }
            table {
                (headings(&["Step", "Verdict", "Took", "Why"]))
                @for step in &suite.steps {
                    tr {
                        td { (plain(&step.name, 200)) }
                        td { (badge(step.verdict)) }
                        td.figure { @if let Some(Period { from, to: Some(to) }) = step.during() { (HumanDuration::between(from, to)) } }
                        td {
                            (plain(&step.message, 700))
                            @if let Some(files) = outputs.next().flatten() {
                                div.files { @for file in files { (file_link(file, &file.name)) " " } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The rules' outcomes, and the waivers.
fn rules(report: &Report) -> Markup {
    let table = |rules: &[&RuleResult]| {
        html! {
            table {
                (headings(&["Rule", "Outcome", "What must hold"]))
                @for rule in rules {
                    tr {
                        td { code { (plain(&rule.name.0, 200)) } }
                        td { (badge(rule.outcome)) }
                        td {
                            (plain(&rule.description, 700))
                            @if let Some(why) = &rule.unseen { div.dim { "Unseen: " (plain(why, 700)) } }
                        }
                    }
                }
            }
        }
    };
    let (uneventful, notable): (Vec<_>, Vec<_>) = report
        .rules
        .iter()
        .partition(|rule| matches!(rule.outcome, RuleOutcome::Held | RuleOutcome::Unexercised));
    html! {
        h2 { "Rules " span.dim { (summary::outcomes(&report.rules)) } }
        @if !notable.is_empty() { (table(&notable)) }
        @if !uneventful.is_empty() { details { summary { "The " (uneventful.len()) " that held or never applied" } (table(&uneventful)) } }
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

/// The probes, what the verdict rests on, and what was modelled.
fn environment(report: &Report) -> Markup {
    let caveats = summary::caveats(report);
    html! {
        @if !report.backends.is_empty() {
            h2 { "Probes" }
            @for backend in &report.backends { div { (plain(&backend.outline(), 300)) } }
        }
        h2 { "What the verdict rests on" }
        dl { @for (label, text) in super::basis::lines(report) { dt { (label) } dd { (text) } } }
        h2 #modelled { "What was modelled" }
        @if caveats.is_empty() { p { "Nothing." } }
        dl { @for caveat in &caveats { dt { (caveat.label.unwrap_or_default()) } dd { (plain(&caveat.text, 700)) } } }
    }
}

/// The whole page for one run.
pub fn render(report: &Report) -> serde_json::Result<String> {
    let ended = report.ended();
    let shown = findings::ShownFindings::of(report);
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
        (filing::contents(report))
        (shown.causes())
        (doubts(&report.doubts))
        @if report.findings.is_empty() && report.verdict == Verdict::Passed {
            section.card.good { "No findings. Rules: " (summary::outcomes(&report.rules)) "." }
        }
        (chart::section(report, &shown.findings)?)
        (shown.list())
        (timing::section(report))
        (timing::changes(report))
        (filing::versions(report))
        (filing::state(report))
        (steps(report))
        (filing::reproduce(report))
        (rules(report))
        (environment(report))
    };
    Ok(page(report.verdict, &title, &facts, body, Some(TIMELINE)))
}
