//! Chooses which runs are held against which.

use crate::analysis::merge::{RunResult, grouped};

/// Runs of BASE and of NEW that did the same. One side is empty if the other has no counterpart.
pub struct Pair<'a> {
    pub base: Vec<&'a RunResult>,
    pub new: Vec<&'a RunResult>,
}

/// A version without its patch and its build, which change from night to night.
fn minor(version: &Option<String>) -> String {
    let parts = version.as_deref().unwrap_or("any").split('.');
    parts.take(2).collect::<Vec<_>>().join(".")
}

/// What a run did, as `upgrade, 4.18 to 4.19`.
pub fn purpose(run: &RunResult) -> String {
    let versions = format!("{} to {}", minor(&run.from), minor(&run.to));
    if run.suites.is_empty() { versions } else { format!("{}, {versions}", run.suite_names()) }
}

impl Pair<'_> {
    /// Whether both sides took the same steps, so that their times can be compared.
    pub fn is_alike(&self) -> bool {
        let suites = |runs: &[&RunResult]| {
            runs.first().map(|run| run.suite_names()).filter(|names| !names.is_empty())
        };
        suites(&self.base).zip(suites(&self.new)).is_none_or(|(base, new)| base == new)
    }
}

/// Pairs runs by their suites and minor versions. If each side did only one thing, those two are
/// what the user means to compare.
pub fn pairs<'a>(base: &'a [RunResult], new: &'a [RunResult]) -> Vec<Pair<'a>> {
    let [mut base, new] = [base, new].map(|runs| grouped(runs, |run| purpose(run)));
    if base.len() == 1 && new.len() == 1 {
        let [base, new] = [base, new].map(|groups| groups.into_values().flatten().collect());
        return vec![Pair { base, new }];
    }
    let paired = new
        .into_iter()
        .map(|(purpose, new)| Pair { base: base.swap_remove(&purpose).unwrap_or_default(), new });
    let mut pairs: Vec<_> = paired.collect();
    pairs.extend(base.into_values().map(|base| Pair { base, new: Vec::new() }));
    pairs
}
