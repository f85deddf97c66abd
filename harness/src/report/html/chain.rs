//! Draws a chain: a box for each object, and an arrow from each symptom to what lies behind it.

use maud::{Markup, html};

use super::{chart::lane_id, parts::file_link};
use crate::{
    analysis::{Report, plain},
    report::{
        chain::{ShownChain, ShownLink},
        commands,
    },
};

/// The most links of one chain.
const MOST_LINKS: usize = 24;

/// One chain, as it is being drawn.
struct Drawing<'a> {
    chain: &'a ShownChain<'a>,
    report: &'a Report,
    /// The room for what each object says.
    room: usize,
}

impl Drawing<'_> {
    fn object(&self, ShownLink { object, says, .. }: &ShownLink) -> Markup {
        let blamed = self.chain.finding.blame.contains(object);
        let evidence = self.report.attachments.evidence.get(*object);
        html! {
            div.object .cause[blamed] {
                div.title {
                    code .blamed[blamed] data-lane=(lane_id(object)) { (plain(&object.to_string(), 300)) }
                    span.dim { (plain(object.cluster.as_str(), 100)) }
                    @if blamed { span.tag { "cause" } }
                    @if let Some(files) = evidence { span.files { @for file in files { (file_link(file, file.file_name())) " " } } }
                }
                @if !says.is_empty() { div { (plain(says, self.room)) } }
            }
        }
    }

    /// Links that are side by side, each with the deeper ones that follow it.
    fn branches(&self, mut links: &[ShownLink]) -> Markup {
        let branches = std::iter::from_fn(|| {
            let (first, rest) = links.split_first()?;
            let beneath = rest.iter().take_while(|link| link.depth > first.depth).count();
            links = &rest[beneath..];
            Some((first, &rest[..beneath]))
        });
        html! {
            @for (link, beneath) in branches {
                li { (self.object(link)) @if !beneath.is_empty() { ol { (self.branches(beneath)) } } }
            }
        }
    }
}

/// A chain, with what to do and where to look next. `room` is for what each object says.
pub fn draw(chain: &ShownChain, report: &Report, room: usize) -> Markup {
    let (links, rest) = chain.links.split_at(chain.links.len().min(MOST_LINKS));
    html! {
        @if !links.is_empty() {
            ol.chain aria-label="The chain from the symptom to its cause" { (Drawing { chain, report, room }.branches(links)) }
        }
        @if !rest.is_empty() { p.dim { "… and " (rest.len()) " more, in result.json" } }
        @for remedy in chain.remedies() { p.remedy { strong { "What to do: " } (remedy) } }
        @if let Some((cluster, command)) = commands::next_look(chain.finding, report) {
            p.dim { "Look further, on " (cluster) ": " code.command { (command) } }
        }
    }
}
