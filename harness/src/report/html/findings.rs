//! The causes at the top of report.html, and each finding's details.

use maud::{Markup, html};

use super::{
    chain,
    parts::{badge, headings},
};
use crate::{
    analysis::{ObjectChange, Report, Reported, plain},
    report::{
        causes::{Cause, causes, repeats},
        chain::ShownChain,
        outline::Outline,
        text::{self, Outset},
    },
};

/// The most findings on the page.
const MOST_FINDINGS: usize = 300;
/// How many causes are shown before the rest are folded away.
const MOST_CAUSES: usize = 4;
/// The most symptoms under one cause.
const MOST_SYMPTOMS: usize = 6;

/// The findings that the page has room for.
pub struct ShownFindings<'a> {
    report: &'a Report,
    causes: Vec<Cause<'a>>,
    /// In order of time. A finding's place here is its number on the page.
    pub findings: Vec<&'a Reported>,
}

/// A table of the fields that changed as a finding began.
fn change(change: &ObjectChange) -> Markup {
    let value = |value: &Option<String>| html! { @match value { Some(text) => (text), None => span.dim { "absent" } } };
    html! {
        p { strong { (change.outline()) } }
        @if !change.fields.is_empty() {
            table.diff {
                (headings(&["Field", "Before", "After"]))
                @for field in &change.fields {
                    tr { td { code { (field.path) } } td.was { (value(&field.was)) } td.now { (value(&field.now)) } }
                }
            }
        }
        @if change.more_fields > 0 { p.dim { "… and " (change.more_fields) " more fields, in the journal." } }
    }
}

impl<'a> ShownFindings<'a> {
    /// Chooses the findings: each cause's first symptoms, then those that fail the run, then the
    /// rest.
    pub fn of(report: &'a Report) -> Self {
        let causes = causes(&report.findings);
        let leading =
            causes.iter().flat_map(|cause| cause.symptoms().into_iter().take(MOST_SYMPTOMS));
        let failing = report.findings.iter().filter(|finding| finding.fails());
        let mut findings: Vec<&Reported> = Vec::new();
        for finding in leading.map(|(finding, _)| finding).chain(failing).chain(&report.findings) {
            if findings.len() < MOST_FINDINGS
                && !findings.iter().any(|known| std::ptr::eq(*known, finding))
            {
                findings.push(finding);
            }
        }
        findings.sort_by_key(|finding| finding.at);
        Self { report, causes, findings }
    }

    fn headline(&self, finding: &Reported) -> String {
        text::headline(finding, Outset::of(self.report))
    }

    /// A finding's line, linked to its details if the page has them.
    fn link(&self, finding: &Reported, line: &str) -> Markup {
        html! {
            @match self.findings.iter().position(|known| std::ptr::eq(*known, finding)) {
                Some(index) => a href={ "#finding-" (index) } data-finding=(index) { (line) },
                None => (line),
            }
        }
    }

    /// A card for one cause, with its symptoms and its chain.
    fn cause(&self, cause: &Cause) -> Markup {
        let symptoms = cause.symptoms();
        let line =
            |(finding, count): &(&Reported, usize)| self.headline(finding) + &repeats(*count);
        let lines: Vec<_> = symptoms.iter().take(MOST_SYMPTOMS).map(line).collect();
        let fails = cause.gravest().fails();
        html! {
            section.card .bad[fails] .warn[!fails] {
                h2 { (badge(text::grade(cause.gravest()))) " " (cause.title()) }
                ul.symptoms {
                    @for ((finding, _), line) in symptoms.iter().zip(&lines) { li { (self.link(finding, line)) } }
                    @if symptoms.len() > MOST_SYMPTOMS { li { "… and " (symptoms.len() - MOST_SYMPTOMS) " more" } }
                }
                (chain::draw(&cause.chain(&lines), self.report, 600))
            }
        }
    }

    /// The cards of all the causes.
    pub fn causes(&self) -> Markup {
        let (first, rest) = self.causes.split_at(self.causes.len().min(MOST_CAUSES));
        html! {
            @for cause in first { (self.cause(cause)) }
            @if !rest.is_empty() {
                details {
                    summary { (rest.len()) " more causes" }
                    @for cause in rest.iter().take(MOST_FINDINGS) { (self.cause(cause)) }
                }
            }
        }
    }

    /// The details of each finding. The timeline's panel shows a copy of each.
    pub fn list(&self) -> Markup {
        let left_out = self.report.findings.len() - self.findings.len();
        html! {
            @if !self.findings.is_empty() { h2 { "Findings" } }
            @for (index, finding) in self.findings.iter().enumerate() {
                @let headline = [self.headline(finding)];
                details.finding {
                    summary {
                        (badge(text::grade(finding))) " "
                        span.dim { (finding.at.format("%T")) } " " (headline[0])
                    }
                    div id={ "finding-" (index) } {
                        p { span.dim { "Expected: " } (plain(&self.report.expected(finding), 700)) }
                        @match &finding.change {
                            Some(changed) => (change(changed)),
                            None => p.dim { "No change to an object set this off: it was so at first sight, or a step or the passing of time showed it." },
                        }
                        (chain::draw(&ShownChain::new(finding, &headline), self.report, 2000))
                    }
                }
            }
            @if left_out > 0 { p.dim { "… and " (left_out) " more, in result.json." } }
        }
    }
}
