//! Folds findings for people: each cause once, and each of its symptoms once.

use crate::{analysis::Reported, model::ObjectRef, rules::RuleName};

/// Findings that share a cause. The first is the gravest.
pub struct Cause<'a> {
    pub blame: &'a [ObjectRef],
    findings: Vec<&'a Reported>,
}

/// Groups findings by cause. Those that fail the run come first.
pub fn causes(findings: &[Reported]) -> Vec<Cause<'_>> {
    let mut sorted: Vec<_> = findings.iter().collect();
    // Wider findings go first, so that those about one of their causes fold into them.
    sorted.sort_by_key(|finding| (!finding.fails(), std::cmp::Reverse(finding.blame.len())));
    let mut causes: Vec<Cause> = Vec::new();
    for finding in sorted {
        match causes.iter_mut().find(|known| {
            finding.blame.is_empty() == known.blame.is_empty()
                && finding.blame.iter().all(|cause| known.blame.contains(cause))
        }) {
            Some(known) => known.findings.push(finding),
            None => causes.push(Cause { blame: &finding.blame, findings: vec![finding] }),
        }
    }
    causes
}

impl<'a> Cause<'a> {
    pub fn gravest(&self) -> &'a Reported {
        self.findings[0]
    }

    /// The finding with the longest chain.
    pub fn fullest(&self) -> &'a Reported {
        self.findings
            .iter()
            .rev()
            .max_by_key(|finding| finding.chain.len())
            .unwrap_or(&self.findings[0])
    }

    /// The first finding of each rule on each object, with how many there were.
    pub fn symptoms(&self) -> Vec<(&'a Reported, usize)> {
        let mut symptoms = indexmap::IndexMap::new();
        for finding in &self.findings {
            let step = finding.step.as_ref().filter(|_| finding.rule.0 == RuleName::STEP);
            let subject = (&finding.rule, step, finding.chain.first().map(|link| &link.object));
            symptoms.entry(subject).or_insert((*finding, 0)).1 += 1;
        }
        symptoms.into_values().collect()
    }

    /// A heading that names what is blamed.
    pub fn title(&self) -> String {
        match self.blame {
            [] => "with no object to blame".into(),
            blame => format!("caused by {}", super::text::list(blame)),
        }
    }
}

/// How often a symptom showed, if more than once.
pub fn repeats(count: usize) -> String {
    if count > 1 { format!(" ({count} times)") } else { String::new() }
}
