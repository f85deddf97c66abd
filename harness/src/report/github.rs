//! Annotations for GitHub Actions, as workflow commands.

use super::{
    causes::{causes, fold, repeats},
    chain::ShownChain,
    text::{self, Grade, Outset},
};
use crate::analysis::{Report, Verdict, plain};

/// One annotation. GitHub has no level for what is waived, so callers leave that out.
pub(super) fn command(level: Grade, title: &str, message: &str) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let title = escape(&plain(title, 200)).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} title={title}::{}", escape(message.trim_end()))
}

/// An annotation for each finding and each doubt, but for those that are folded. The errors come
/// first, since GitHub shows only ten of each level.
pub fn annotations(report: &Report) -> Vec<String> {
    /// The most annotations of one cause.
    const MOST_SYMPTOMS: usize = 8;
    let mut shown = Vec::new();
    for cause in fold(causes(&report.findings)) {
        let symptoms = cause.symptoms().into_iter().filter(|(finding, _)| finding.waived.is_none());
        let mut alike = cause.alike();
        shown.extend(
            symptoms.take(MOST_SYMPTOMS).map(|(finding, count)| (finding, count, alike.take())),
        );
    }
    shown.sort_by_key(|(finding, ..)| !finding.fails());
    let findings = shown.into_iter().map(|(finding, count, alike)| {
        let title = format!("{}, caused by {}", finding.rule, text::list(&finding.blame));
        let headline = text::headline(finding, Outset::of(report)) + &repeats(count);
        let chain = ShownChain::new(finding, std::slice::from_ref(&headline)).text(report, "");
        command(
            text::grade(finding),
            &title,
            &format!("{headline}\n{chain}{}", alike.unwrap_or_default()),
        )
    });
    findings.chain(doubts(report.verdict, &report.doubts)).collect()
}

/// An annotation for each doubt: an error if the doubts decided the verdict, and otherwise a
/// warning.
pub(super) fn doubts(verdict: Verdict, doubts: &[String]) -> impl Iterator<Item = String> {
    let level = if verdict == Verdict::Inconclusive { Grade::Error } else { Grade::Warning };
    doubts
        .iter()
        .take(20)
        .map(move |doubt| command(level, "could not be judged", &plain(doubt, 700)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cluster_s_text_starts_no_command() {
        let line = super::command(super::Grade::Error, "a::b, c", "50%\n::add-mask::x\n");
        assert_eq!(line, "::error title=a%3A%3Ab%2C c::50%25%0A::add-mask::x");
    }
}
