//! The sections on where the time went, and on what changed.

use maud::{Markup, html};

use super::parts::headings;
use crate::{
    analysis::{
        Report, plain,
        state_changes::{StateChange, StateChangeKind},
        timing::{Timing, WorkPeriod},
    },
    journal::Part,
    model::{HumanDuration, Time},
    report::timing,
};

/// The most rows that are drawn before the rest are folded away, and in all.
const MOST_SHOWN: usize = 25;
const MOST_ROWS: usize = 300;

/// A bar for each period, placed between the first moment of any work and the last.
fn bars(timing: &Timing, [first, last]: [Time; 2]) -> Markup {
    let percent =
        |at: Time| (at - first).as_seconds_f64() * 100.0 / (last - first).as_seconds_f64();
    let title = |period: &WorkPeriod| {
        let part = period.part.map(|part| format!("{part}: ")).unwrap_or_default();
        format!(
            "{part}{} from {}",
            HumanDuration::about(period.seconds()),
            period.from.format("%T")
        )
    };
    html! {
        div.gantt {
            @for period in &timing.periods {
                @let (left, right) = (percent(period.from), percent(period.to));
                i .critical[timing.critical] .drain[period.part == Some(Part::Drain)] .reboot[period.part == Some(Part::Reboot)]
                    style=(format!("left:{left:.2}%;width:{:.2}%", right - left)) title=(title(period)) {}
            }
        }
    }
}

/// A row for each object that was worked on, in the order in which they began.
pub fn section(report: &Report) -> Markup {
    let mut all = Vec::from_iter(timing::all(report));
    let periods = || all.iter().flat_map(|one| &one.periods);
    let Some((first, last)) =
        periods().map(|one| one.from).min().zip(periods().map(|one| one.to).max())
    else {
        return html! {};
    };
    all.sort_by_key(|one| !one.critical);
    all.truncate(MOST_ROWS);
    let (shown, rest) = all.split_at(all.len().min(MOST_SHOWN));
    let table = |rows: &[&Timing]| {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|one| one.periods.first().map(|period| period.from));
        html! {
            table.timing {
                tr { th { "Object" } th { "Took" } th { (first.format("%T")) span.end { (last.format("%T")) } } th { "Parts" } }
                @for one in rows {
                    tr {
                        td .blamed[one.critical] { (timing::subject(one, report)) @if one.critical { " " span.tag { "critical" } } }
                        td.figure { (HumanDuration::about(one.seconds)) }
                        td { (bars(one, [first, last])) }
                        td.dim { (timing::detail(one)) }
                    }
                }
            }
        }
    };
    html! {
        section #timing {
            h2 { "Where the time went " span.dim { "The upgrade was waiting on those marked critical. Drains are striped, and reboots are dotted." } }
            (table(shown))
            @if !rest.is_empty() { details { summary { (rest.len()) " more" } (table(rest)) } }
        }
    }
}

fn heading(kind: StateChangeKind) -> &'static str {
    match kind {
        StateChangeKind::Version => "Versions",
        StateChangeKind::Image => "Images",
        StateChangeKind::Api => "CRDs and served APIs",
        StateChangeKind::Added => "Objects added",
        StateChangeKind::Removed => "Objects removed",
        StateChangeKind::Replaced => "Objects replaced",
        StateChangeKind::Restarted => "Container restarts",
    }
}

/// A table for each sort of change in each cluster. Only the versions begin unfolded.
pub fn changes(report: &Report) -> Markup {
    let alike = |one: &StateChange, next: &StateChange| {
        (&one.cluster, one.kind) == (&next.cluster, next.kind)
    };
    html! {
        @if !report.changes.is_empty() {
            section #changes {
                h2 { "What changed " span.dim { "between the first state and the last" } }
                @for changes in report.changes.chunk_by(alike) {
                    @let StateChange { cluster, kind, .. } = &changes[0];
                    details open[*kind == StateChangeKind::Version && report.clusters.len() <= 2] {
                        summary {
                            @if report.clusters.len() > 1 { "[" (plain(cluster.as_str(), 200)) "] " }
                            strong { (heading(*kind)) } " " span.dim { (changes.iter().map(|one| one.count).sum::<usize>()) }
                        }
                        table.changes {
                            (headings(&["What", "Change", "Count", "Objects"]))
                            @for one in changes {
                                tr {
                                    td { (one.subject) }
                                    td { (timing::values(one)) }
                                    td.figure { (one.count) }
                                    td.dim { (one.objects.join(", ")) @if *kind != StateChangeKind::Restarted && one.count > one.objects.len().max(1) { ", …" } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
