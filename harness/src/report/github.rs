//! Annotations for GitHub Actions, as workflow commands.

use super::text::{self, Grade};
use crate::analysis::{Report, Verdict, plain};

/// One annotation. GitHub has no level for what is waived, so callers leave that out.
pub(super) fn command(level: Grade, title: &str, message: &str) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let title = escape(&plain(title, 200)).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} title={title}::{}", escape(message.trim_end()))
}

/// An annotation for each finding and each doubt. The errors come first, since GitHub shows only
/// ten of each level.
pub fn annotations(report: &Report) -> Vec<String> {
    let mut findings: Vec<_> =
        report.findings.iter().filter(|finding| finding.waived.is_none()).collect();
    findings.sort_by_key(|finding| !finding.fails());
    let findings = findings.into_iter().map(|finding| {
        let title = format!("{}, caused by {}", finding.rule, text::list(&finding.blame));
        let message = format!("{}\n{}", text::headline(finding), text::chain(finding, report, ""));
        command(text::grade(finding), &title, &message)
    });
    findings.chain(doubts(report.verdict, &report.doubts)).collect()
}

/// An annotation for each doubt: an error if the doubts decided the verdict, and otherwise a
/// warning.
pub(super) fn doubts(verdict: Verdict, doubts: &[String]) -> impl Iterator<Item = String> {
    let level = if verdict == Verdict::Inconclusive { Grade::Error } else { Grade::Warning };
    doubts.iter().map(move |doubt| command(level, "could not be judged", &plain(doubt, 700)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cluster_s_text_starts_no_command() {
        let line = super::command(super::Grade::Error, "a::b, c", "50%\n::add-mask::x\n");
        assert_eq!(line, "::error title=a%3A%3Ab%2C c::50%25%0A::add-mask::x");
    }
}
