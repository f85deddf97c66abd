//! The report.html of many runs, which links to each run's own.

use maud::{Markup, html};

use super::words::{self, MODELLED};
use crate::{
    analysis::{
        Merged,
        merge::{Rate, VersionPair},
        plain,
    },
    report::{
        html::parts::{badge, doubts, headings, page},
        text,
    },
};

/// The address of a run's own report. Every part is encoded, so that no folder's name can become a
/// scheme or a fragment.
fn link(folder: &str) -> String {
    let part = |part: &str| {
        form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20")
    };
    format!("./{}/report.html", folder.split('/').map(part).collect::<Vec<_>>().join("/"))
}

/// A card for one finding's rate.
fn rate(rate: &Rate) -> Markup {
    let [low, high] = rate.interval.map(|bound| bound * 100.0);
    let seen = 100 * rate.count / rate.of.max(1);
    html! {
        section.card .bad[rate.fails()] .warn[!rate.fails()] {
            h3 { (badge(words::grade(rate))) " " (words::subject(rate)) }
            dl {
                dt { "Rate" }
                dd {
                    strong { (words::frequency(rate)) }
                    div.interval aria-hidden="true" {
                        i style={ "left:" (low) "%;width:" (high - low) "%" } {}
                        b style={ "left:" (seen) "%" } {}
                    }
                }
                dt { "Actual" } dd { (plain(&rate.message, 700)) }
                dt { "Cause" } dd { code { (words::blame(rate)) } }
                dt { "Seen with" } dd { (words::seen_with(rate)) }
                @if let Some(command) = &rate.command { dt { "Reproduce" } dd { code.command { (text::inert(command)) } } }
            }
        }
    }
}

/// The rates and the runs of one pair of versions.
fn pair(merged: &Merged, pair: &VersionPair) -> Markup {
    html! {
        h2 { (badge(pair.verdict)) " " (words::versions(pair)) " " span.dim { (words::tally(merged.runs_of(pair))) } }
        @if let Some(line) = words::assurance(merged, pair) { p.dim { (line) } }
        @for one in &pair.rates { (rate(one)) }
        table {
            (headings(&["Run", "Verdict", "Suites", "Seed", "Took"]))
            @for run in merged.runs_of(pair) {
                tr {
                    td { a href=(link(&run.folder)) { (plain(&run.name, 200)) } }
                    td { (badge(run.verdict)) }
                    td { (plain(&run.suite_names(), 200)) }
                    td { @if let Some(seed) = run.seed { (seed) } }
                    td.figure { (format!("{:.0}s", run.seconds)) }
                }
            }
        }
    }
}

/// The whole page for many runs.
pub fn render(merged: &Merged) -> String {
    let modelled = (!merged.modelled.is_empty())
        .then(|| format!("Modelled: {}. {MODELLED}", merged.modelled.join(", ")));
    let body = html! { (doubts(&merged.doubts)) @for one in &merged.pairs { (pair(merged, one)) } };
    page(merged.verdict, &words::tally(&merged.runs), modelled.as_slice(), body, None)
}
