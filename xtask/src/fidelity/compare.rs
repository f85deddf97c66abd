//! Says how the models' histories differ from the real ones.

use std::collections::BTreeSet;

use super::{family::Comparison, history::History};

/// A history on one line.
pub fn line(history: &History) -> String {
    history.join(" -> ")
}

/// Whether `part` is `whole` with some states left out.
fn is_within(part: &History, whole: &History) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|state| rest.any(|other| other == state))
}

/// What a comparison looks at on one side.
fn facts(comparison: Comparison, histories: &BTreeSet<History>) -> BTreeSet<String> {
    let all = histories.iter();
    match comparison {
        Comparison::Sequence | Comparison::Order => all.map(line).collect(),
        Comparison::States | Comparison::Known => all.flatten().cloned().collect(),
        Comparison::Start => all.filter_map(|history| history.first()).cloned().collect(),
        Comparison::End => all.filter_map(|history| history.last()).cloned().collect(),
    }
}

/// One line for each difference, such as `end, only real: ready=3`.
pub fn differences(
    comparison: Comparison,
    real: &BTreeSet<History>,
    modelled: &BTreeSet<History>,
) -> Vec<String> {
    let name = format!("{comparison:?}").to_lowercase();
    if modelled.is_empty() {
        return vec![format!("{name}: no modelled object is in the view")];
    }
    let (real_facts, modelled_facts) = (facts(comparison, real), facts(comparison, modelled));
    let (only_real, only_modelled) = match comparison {
        Comparison::Order => {
            let fits = |part: &&History| real.iter().any(|whole| is_within(part, whole));
            (BTreeSet::new(), modelled.iter().filter(|part| !fits(part)).map(line).collect())
        }
        Comparison::Known => (BTreeSet::new(), &modelled_facts - &real_facts),
        _ => (&real_facts - &modelled_facts, &modelled_facts - &real_facts),
    };
    let only_real = only_real.iter().map(|fact| format!("{name}, only real: {fact}"));
    let only_modelled = only_modelled.iter().map(|fact| format!("{name}, only modelled: {fact}"));
    only_real.chain(only_modelled).collect()
}

#[cfg(test)]
mod tests {
    use super::{Comparison::*, *};

    /// Each word is a history, and each letter a state.
    fn compare(comparison: Comparison, real: &str, modelled: &str) -> Vec<String> {
        let histories = |text: &str| {
            text.split_whitespace().map(|word| word.chars().map(String::from).collect()).collect()
        };
        differences(comparison, &histories(real), &histories(modelled))
    }

    #[test]
    fn each_comparison_allows_only_its_own_kind_of_difference() {
        for (modelled, agreeing) in [
            ("abc abc", "Sequence Order States Known Start End"),
            ("ac", "Order Known Start End"),
            ("ab", "Order Known Start"),
            ("bac", "States Known End"),
            ("abxc", "Start End"),
            ("", ""),
        ] {
            let all = [Sequence, Order, States, Known, Start, End].into_iter();
            let all = all.filter(|comparison| compare(*comparison, "abc", modelled).is_empty());
            let all: Vec<_> = all.map(|comparison| format!("{comparison:?}")).collect();
            assert_eq!(all.join(" "), agreeing, "{modelled}");
        }
    }

    #[test]
    fn a_difference_names_its_side() {
        assert_eq!(compare(End, "ab", "ac"), ["end, only real: b", "end, only modelled: c"]);
    }
}
