//! What a bug report needs beside the cause: versions, state, requests and files.

use maud::{Markup, html};

use super::parts::{file_link, headings};
use crate::{
    analysis::{Report, plain, status::Table},
    report::{outline::Outline, requests, text, timing, versions},
};

/// The most requests on the page.
const MOST_REQUESTS: usize = 200;

fn table(table: &Table) -> Markup {
    html! {
        table.listing {
            (headings(&table.headings))
            @for row in &table.rows { tr { @for cell in row { td { (cell) } } } }
        }
        @if table.total > table.rows.len() { p.dim { "… and " (table.total - table.rows.len()) " more" } }
    }
}

/// The clusters, their releases and their pools.
pub fn versions(report: &Report) -> Markup {
    html! {
        section #versions {
            h2 { "Versions" }
            dl {
                @for cluster in &report.clusters {
                    dt { (plain(cluster.name.as_str(), 200)) }
                    dd { (cluster.outline()) @if let Some(platform) = versions::platform(cluster) { "; " (platform) } }
                }
            }
            @for one in [versions::releases(report), versions::pools(report)].iter().flatten() { (table(one)) }
        }
    }
}

/// Each cluster's tables. Those of a cluster that no finding touches are folded away.
pub fn state(report: &Report) -> Markup {
    let involved = text::involved_clusters(report);
    html! {
        section #state {
            h2 { "State when last seen" }
            @for status in &report.status {
                details open[report.status.len() == 1 || involved.contains(&status.name)] {
                    summary { strong { (plain(status.name.as_str(), 200)) } }
                    dl { @for (label, text) in &status.lines { dt { (label) } dd { (text) } } }
                    @for one in &status.tables { (table(one)) }
                    @if !status.listings.is_empty() {
                        details { summary { "Every operator and node" } @for one in &status.listings { (table(one)) } }
                    }
                }
            }
        }
    }
}

/// The command that repeats the run, and the requests that it made.
pub fn reproduce(report: &Report) -> Markup {
    html! {
        section #reproduce {
            @if let Some(command) = &report.command {
                h2 { "To reproduce" }
                pre.command { (text::inert(command)) }
            }
            @if let Some(script) = requests::script(report, MOST_REQUESTS) {
                h2 { "Requests made" }
                pre { (script) }
            }
        }
    }
}

/// Links to the parts of the page, and to the run's other files.
pub fn contents(report: &Report) -> Markup {
    let files = &report.attachments;
    html! {
        nav {
            @if !timing::all(report).is_empty() { a href="#timing" { "Time" } }
            @if !report.changes.is_empty() { a href="#changes" { "Changes" } }
            a href="#versions" { "Versions" }
            a href="#state" { "State" }
            @if !report.requests.is_empty() { a href="#reproduce" { "Requests" } }
            span.files {
                a href="summary.md" { "summary.md" }
                a href="result.json" { "result.json" }
                @if let Some(folder) = &files.evidence_folder { (file_link(folder, "evidence/")) }
                @for file in files.logs.iter().chain(&files.journal) { (file_link(file, &file.name)) }
            }
        }
    }
}
