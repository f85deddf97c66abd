//! Decides, of each measure, whether one side is worse than the other.

use super::{
    comparison::DifferenceKind,
    measure::Measure,
    statistics::{Test, fisher, least_p, mann_whitney, median, threshold},
};

/// The chance of any false regression among the findings, and among the times and disruptions.
/// Together they make 5%.
const FINDINGS_ALPHA: f64 = 0.03;
const LENGTHS_ALPHA: f64 = 0.02;
/// A finding that BASE never had, with a p-value under this, is too likely to be real for a pass.
const SUSPICIOUS: f64 = 0.1;

/// Which side is tested for being the greater.
#[derive(Clone, Copy)]
pub enum Greater {
    New,
    Base,
}

/// Whether that side is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    No,
    /// It looks so, and chance would explain it.
    Perhaps,
    /// It looks so, and there are too few runs to tell.
    TooFew,
    Yes,
}

/// An answer, and the p-value behind it if there was a test.
pub struct Decision {
    pub answer: Answer,
    pub p: Option<f64>,
}

/// A measure's values, with the side that may be greater second.
struct Samples<'a> {
    measure: &'a Measure,
    lesser: &'a [f64],
    greater: &'a [f64],
}

/// In how many runs a finding showed, and of how many.
pub fn rate(values: &[f64]) -> [usize; 2] {
    [values.iter().filter(|value| **value > 0.0).count(), values.len()]
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

fn most(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

impl Samples<'_> {
    fn is_finding(&self) -> bool {
        self.measure.kind() == DifferenceKind::Finding
    }

    fn looks_greater(&self) -> bool {
        let ([before, of_before], [after, of_after]) = (rate(self.lesser), rate(self.greater));
        match self.is_finding() {
            true => after * of_before > before * of_after,
            false => self.measure.margin.is_exceeded(median(self.lesser), median(self.greater)),
        }
    }

    /// The test, if each side has more than one run.
    fn test(&self) -> Option<Test> {
        let Self { measure, lesser, greater } = *self;
        if lesser.len() < 2 || greater.len() < 2 {
            return None;
        }
        let all = [lesser, greater].concat();
        Some(if self.is_finding() {
            let [count, _] = rate(&all);
            let extreme = count.min(greater.len());
            let least = fisher([count - extreme, lesser.len()], [extreme, greater.len()]);
            Test { p: fisher(rate(lesser), rate(greater)), least }
        } else if measure.margin.is_exceeded(least(&all), most(&all)) {
            Test { p: mann_whitney(lesser, greater), least: least_p(lesser.len(), greater.len()) }
        } else {
            // However these values fell, no side would be worse by the margin.
            Test { p: 1.0, least: 1.0 }
        })
    }

    fn decide(&self, test: Option<Test>, threshold: f64) -> Answer {
        let Self { measure, lesser, greater } = *self;
        let is_new = self.is_finding() && most(lesser) == 0.0;
        match test {
            _ if lesser.is_empty() => {
                if most(greater) > 0.0 {
                    Answer::TooFew
                } else {
                    Answer::No
                }
            }
            _ if greater.is_empty() || !self.looks_greater() => Answer::No,
            None if measure.margin.is_exceeded(most(lesser), least(greater)) => Answer::Yes,
            None if greater.len() > 1 => Answer::TooFew,
            None => Answer::Perhaps,
            Some(Test { p, .. }) if p <= threshold => Answer::Yes,
            Some(_) if least_p(lesser.len(), greater.len()) > threshold => Answer::TooFew,
            Some(Test { p, .. }) if is_new && p < SUSPICIOUS => Answer::TooFew,
            Some(_) => Answer::Perhaps,
        }
    }
}

/// A decision on each measure, which allows for all the others.
pub fn decide(measures: &[&Measure], greater: Greater) -> Vec<Decision> {
    let samples = measures.iter().map(|measure| match greater {
        Greater::New => Samples { measure, lesser: &measure.base, greater: &measure.new },
        Greater::Base => Samples { measure, lesser: &measure.new, greater: &measure.base },
    });
    let tests: Vec<_> = samples.map(|samples| (samples.test(), samples)).collect();
    let limit = |of_findings, alpha| {
        let family = tests.iter().filter(|(_, samples)| samples.is_finding() == of_findings);
        threshold(&Vec::from_iter(family.filter_map(|(test, _)| *test)), alpha)
    };
    let [findings, lengths] = [limit(true, FINDINGS_ALPHA), limit(false, LENGTHS_ALPHA)];
    let decision = |(test, samples): &(Option<Test>, Samples)| Decision {
        answer: samples.decide(*test, if samples.is_finding() { findings } else { lengths }),
        p: test.map(|test| test.p),
    };
    tests.iter().map(decision).collect()
}
