//! What the page of one run and the page of many share.

use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::{
    analysis::{Verdict, attachments::Attachment, plain},
    journal::StepVerdict,
    judge::RuleOutcome,
    report::text::{Grade, word},
};

/// Every page's style sheet.
const STYLE: &str = include_str!("report.css");
/// The script that switches between light and dark.
const THEME: &str = include_str!("theme.js");

/// How a badge looks. Each has a mark that does the colour's job.
pub enum BadgeStyle {
    Good,
    Bad,
    Idle,
    Warning,
    Unknown,
}

/// A verdict, an outcome or a grade, which is shown as a badge with its name.
pub trait Badge: std::fmt::Debug {
    fn style(&self) -> BadgeStyle;
}

impl Badge for Verdict {
    fn style(&self) -> BadgeStyle {
        match self {
            Self::Passed => BadgeStyle::Good,
            Self::Failed => BadgeStyle::Bad,
            Self::Inconclusive | Self::Interrupted => BadgeStyle::Unknown,
        }
    }
}

impl Badge for StepVerdict {
    fn style(&self) -> BadgeStyle {
        match self {
            Self::Passed => BadgeStyle::Good,
            Self::Failed => BadgeStyle::Bad,
            Self::Skipped => BadgeStyle::Idle,
            Self::Inconclusive | Self::Interrupted => BadgeStyle::Unknown,
        }
    }
}

impl Badge for RuleOutcome {
    fn style(&self) -> BadgeStyle {
        match self {
            Self::Held => BadgeStyle::Good,
            Self::Violated => BadgeStyle::Bad,
            Self::Unexercised => BadgeStyle::Idle,
            Self::Pending | Self::Inconclusive => BadgeStyle::Unknown,
        }
    }
}

impl Badge for Grade {
    fn style(&self) -> BadgeStyle {
        match self {
            Self::Error => BadgeStyle::Bad,
            Self::Warning => BadgeStyle::Warning,
            Self::Waived => BadgeStyle::Idle,
        }
    }
}

pub fn badge(value: impl Badge) -> Markup {
    styled_badge(value.style(), &word(value))
}

fn styled_badge(style: BadgeStyle, word: &str) -> Markup {
    let (class, mark) = match style {
        BadgeStyle::Good => ("good", "✓"),
        BadgeStyle::Bad => ("bad", "✕"),
        BadgeStyle::Idle => ("idle", "–"),
        BadgeStyle::Warning => ("warn", "!"),
        BadgeStyle::Unknown => ("warn", "?"),
    };
    html! { span class={ "badge " (class) } { span aria-hidden="true" { (mark) " " } (word) } }
}

/// A whole page around a body. Its policy lets nothing load and only these scripts run, should any
/// text ever go unescaped.
pub fn page(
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
                    h1 { (badge(verdict)) " " (plain(title, 200)) }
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

/// A card with what could not be judged, if there is anything.
pub fn doubts(doubts: &[String]) -> Markup {
    /// How many are shown before the rest are folded away.
    const SHOWN: usize = 5;
    let list =
        |doubts: &[String]| html! { ul { @for doubt in doubts { li { (plain(doubt, 700)) } } } };
    let (first, rest) = doubts.split_at(doubts.len().min(SHOWN));
    html! {
        @if !doubts.is_empty() {
            section.card.warn {
                h2 { (styled_badge(BadgeStyle::Unknown, "unknown")) " What could not be judged" }
                (list(first))
                @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } }
            }
        }
    }
}

pub fn file_link(file: &Attachment, words: &str) -> Markup {
    html! { a href=(file.href) { (words) } }
}

pub fn headings(names: &[&str]) -> Markup {
    html! { tr { @for name in names { th scope="col" { (name) } } } }
}
