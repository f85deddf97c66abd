//! The statistical tests. Each p-value is one-sided: the chance of a second sample that is at
//! least this much greater than the first, were the two alike.

use statrs::{
    distribution::{ContinuousCDF, DiscreteCDF, Hypergeometric, Normal},
    function::factorial::ln_binomial,
};

/// The most values, in both samples together, for which the rank test is exact.
const MOST_EXACT: usize = 40;

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let middle = |index: usize| sorted.get(index / 2).copied().unwrap_or_default();
    f64::midpoint(middle(values.len().saturating_sub(1)), middle(values.len()))
}

/// Fisher's exact test, of `[count, of]` against `[count, of]`.
pub fn fisher([before, of_before]: [usize; 2], [after, of_after]: [usize; 2]) -> f64 {
    let draws = Hypergeometric::new(
        (of_before + of_after) as u64,
        (before + after) as u64,
        of_after as u64,
    );
    draws.ok().zip(after.checked_sub(1)).map_or(1.0, |(draws, fewer)| draws.sf(fewer as u64))
}

/// The least p-value that any test can give for samples of these sizes.
pub fn least_p(first: usize, second: usize) -> f64 {
    (-ln_binomial((first + second) as u64, second as u64)).exp()
}

/// The Mann-Whitney U test. statrs's own is not exact where values tie, and times of no
/// disruption at all are mostly ties.
pub fn mann_whitney(first: &[f64], second: &[f64]) -> f64 {
    let mut all = [first, second].concat();
    all.sort_by(f64::total_cmp);
    // Twice the middle rank of the values that tie, so that it is whole.
    let rank = |value: &f64| {
        all.partition_point(|one| one < value) + all.partition_point(|one| one <= value)
    };
    let ranks: Vec<_> = all.iter().map(rank).collect();
    let sum: usize = second.iter().map(rank).sum();
    if all.len() <= MOST_EXACT {
        // The number of ways to choose each number of ranks, by their sum.
        let mut ways = vec![vec![0.0; all.len() * all.len() + 1]; second.len() + 1];
        ways[0][0] = 1.0;
        for rank in &ranks {
            for count in (0..second.len()).rev() {
                let (fewer, more) = ways.split_at_mut(count + 1);
                more[0][*rank..]
                    .iter_mut()
                    .zip(&fewer[count])
                    .for_each(|(more, fewer)| *more += fewer);
            }
        }
        let chosen = &ways[second.len()];
        return chosen[sum..].iter().sum::<f64>() / chosen.iter().sum::<f64>();
    }
    let [total, drawn] = [all.len(), second.len()].map(|count| count as f64);
    let spread: f64 = ranks.iter().map(|rank| (*rank as f64 - total).powi(2)).sum();
    let deviation = (spread * drawn * (total - drawn) / (total * (total - 1.0))).sqrt();
    Normal::new(drawn * total, deviation).map_or(1.0, |normal| normal.sf(sum as f64 - 1.0))
}

/// One test among many.
#[derive(Clone, Copy)]
pub struct Test {
    pub p: f64,
    /// The least p-value that its values could have given, however they fell between the samples.
    pub least: f64,
}

/// The p-value up to which a test counts, if the chance of any false alarm among them all is to be
/// at most `alpha`. This is Holm's method. As Tarone has it, a test that could never have counted is
/// no burden on the others.
pub fn threshold(tests: &[Test], alpha: f64) -> f64 {
    let mut left = tests.to_vec();
    let mut threshold = 0.0;
    loop {
        left.sort_by(|one, other| one.least.total_cmp(&other.least));
        let fits =
            |count: &usize| left.get(*count).is_none_or(|next| next.least > alpha / *count as f64);
        threshold = f64::max(threshold, alpha / (1..).find(fits).unwrap_or(1) as f64);
        let count = left.len();
        left.retain(|test| test.p > threshold);
        if left.len() == count {
            return threshold;
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn near(value: f64, wanted: f64) {
        assert!((value / wanted - 1.0).abs() < 1e-3, "{value} is not {wanted}");
    }

    /// The lady tasting tea got three of her four cups, with a chance of 17 in 70.
    #[rstest]
    #[case([1, 4], [3, 4], 17.0 / 70.0)]
    #[case([0, 4], [4, 4], 1.0 / 70.0)]
    #[case([0, 16], [8, 16], 12_870.0 / 10_518_300.0)]
    #[case([3, 9], [0, 9], 1.0)]
    fn fisher_s_test_is_exact(
        #[case] before: [usize; 2],
        #[case] after: [usize; 2],
        #[case] p: f64,
    ) {
        near(fisher(before, after), p);
    }

    #[test]
    fn the_rank_test_is_exact_with_ties_and_close_for_many_values() {
        near(mann_whitney(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]), 1.0 / 20.0);
        near(mann_whitney(&[1.0, 2.0, 4.0], &[3.0, 5.0, 6.0]), 2.0 / 20.0);
        near(mann_whitney(&[0.0, 0.0, 0.0, 1.0], &[0.0, 1.0, 1.0, 1.0]), 17.0 / 70.0);
        near(mann_whitney(&[0.0; 30], &[0.0; 30]), 1.0);
        // U is 600 against a mean of 450, with a variance of 4,575, so z is 2.210.
        let from = |start: f64| Vec::from_iter((0..30).map(|step| start + f64::from(step)));
        near(mann_whitney(&from(0.0), &from(5.5)), 0.013_543);
    }

    #[test]
    fn only_tests_that_could_count_share_the_chance_of_a_false_alarm() {
        let test = |p, least| Test { p, least };
        near(threshold(&[test(0.5, 0.001), test(0.5, 0.001)], 0.04), 0.02);
        near(threshold(&[test(0.5, 0.001), test(0.5, 0.5)], 0.04), 0.04);
        near(threshold(&[test(0.01, 0.001), test(0.5, 0.001)], 0.04), 0.04);
    }
}
