//! The result.json of `compare`. Its fields are a public contract too.

use serde::Serialize;

use crate::{
    analysis::{result::Report, verdict::Verdict},
    journal::Ending,
};

/// What a difference is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Finding,
    Time,
    Disruption,
    State,
}

/// One way in which NEW differs from BASE.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub kind: DifferenceKind,
    /// A rule, an object, a step or a probe's backend.
    pub subject: String,
    pub message: String,
    /// The p-value, if a test was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p: Option<f64>,
    /// The seconds in each run, for a time or a disruption.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub base: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new: Vec<f64>,
}

/// One of the two sets of runs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    pub path: String,
    pub runs: usize,
    pub failed: usize,
}

/// What a comparison came to.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    format: u32,
    pub verdict: Verdict,
    pub base: Side,
    pub new: Side,
    pub regressions: Vec<Difference>,
    pub improvements: Vec<Difference>,
    /// What looks worse, and could be chance.
    pub undecided: Vec<Difference>,
    /// Why it cannot be said that NEW is no worse.
    pub doubts: Vec<String>,
    /// The methods that were used, and what was left out.
    pub notes: Vec<String>,
    /// The sorts of difference that were looked for.
    pub compared: Vec<DifferenceKind>,
}

impl Comparison {
    pub fn new(base: Side, new: Side) -> Self {
        Self {
            format: Report::FORMAT,
            verdict: Verdict::Inconclusive,
            base,
            new,
            regressions: Vec::new(),
            improvements: Vec::new(),
            undecided: Vec::new(),
            doubts: Vec::new(),
            notes: Vec::new(),
            compared: Vec::new(),
        }
    }

    pub fn doubt(&mut self, why: String) {
        self.doubts.push(why);
        self.conclude();
    }

    /// Sets the verdict, from all that has been added.
    pub(super) fn conclude(&mut self) {
        self.compared.sort();
        self.compared.dedup();
        self.verdict = Verdict::of(!self.regressions.is_empty(), &Ending::Finished, &self.doubts);
    }
}
