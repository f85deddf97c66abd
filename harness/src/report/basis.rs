//! The lines that say what a verdict rests on.

use crate::{
    analysis::{Report, UpgradeState, plain},
    judge::RuleOutcome,
};

/// The most skipped files that are named.
const MOST_FILES: usize = 5;
/// The most rules that are named.
const MOST_RULES: usize = 12;

/// The first of some names, and how many more there are in all.
fn first_of(names: &[&str], most: usize, total: usize) -> String {
    let named = plain(&names[..names.len().min(most)].join(", "), 900);
    match total.saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Each line, with its label.
pub fn lines(report: &Report) -> Vec<(&'static str, String)> {
    let Some(basis) = &report.basis else { return Vec::new() };
    let rules = |wanted: fn(RuleOutcome) -> bool| {
        let mut named: Vec<_> = report.rules.iter().filter(|rule| wanted(rule.outcome)).collect();
        // A user looks for their own rules, so those must not be among the ones left unnamed.
        named.sort_by_key(|rule| rule.built_in);
        let names: Vec<_> = named.into_iter().map(|rule| &*rule.name.0).collect();
        first_of(&names, MOST_RULES, names.len())
    };
    let seen: Vec<_> = basis.seen.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    // They are many, and result.json has their API groups.
    let absent = basis.absent.iter().filter_map(|kind| kind.split('.').next());
    let mut absent: Vec<_> = absent.collect();
    absent.dedup();
    let files: Vec<_> = basis.skipped_files.iter().map(String::as_str).collect();
    let upgrade = match basis.upgrade {
        UpgradeState::NotSeen => "none was seen",
        UpgradeState::Ended => "it has ended",
        UpgradeState::UnderWay => {
            "it has not reached every control plane and node, so this verdict is on the part that was seen"
        }
    };
    let all = [
        (
            "applied",
            rules(|outcome| {
                !matches!(outcome, RuleOutcome::Unexercised | RuleOutcome::Inconclusive)
            }),
        ),
        ("unjudged", rules(|outcome| outcome == RuleOutcome::Inconclusive)),
        ("seen", seen.join(", ")),
        ("absent", absent.join(", ")),
        ("unread", basis.unreadable.join(", ")),
        ("skipped", first_of(&files, MOST_FILES, basis.skipped_count)),
        ("upgrade", upgrade.to_owned()),
    ];
    all.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}
