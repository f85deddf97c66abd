//! Folds findings for people: each cause once, and each of its symptoms once.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::chain::ShownChain;
use crate::{
    analysis::{Reported, plain},
    model::ObjectRef,
    rules::RuleName,
};

/// Findings that share a cause. The first is the gravest.
pub struct Cause<'a> {
    pub blame: &'a [ObjectRef],
    findings: Vec<&'a Reported>,
    /// What each of the causes that were folded into this one blames.
    folded: Vec<&'a [ObjectRef]>,
}

/// Groups findings by cause. Those that fail the run come first.
pub fn causes(findings: &[Reported]) -> Vec<Cause<'_>> {
    let mut sorted: Vec<_> = findings.iter().collect();
    // Wider findings go first, so that those about one of their causes fold into them.
    sorted.sort_by_key(|finding| (!finding.fails(), std::cmp::Reverse(finding.blame.len())));
    let mut causes: Vec<Cause> = Vec::new();
    // The causes that blame each object, or none.
    let mut blaming = HashMap::<Option<&ObjectRef>, Vec<usize>>::new();
    for finding in sorted {
        let covers =
            |index: &&usize| finding.blame.iter().all(|one| causes[**index].blame.contains(one));
        match blaming.get(&finding.blame.first()).and_then(|known| known.iter().find(covers)) {
            Some(index) => causes[*index].findings.push(finding),
            None => {
                let objects =
                    finding.blame.iter().map(Some).chain(finding.blame.is_empty().then_some(None));
                objects.for_each(|object| blaming.entry(object).or_default().push(causes.len()));
                causes.push(Cause {
                    blame: &finding.blame,
                    findings: vec![finding],
                    folded: Vec::new(),
                });
            }
        }
    }
    causes
}

/// Keeps only the first few of many causes that are alike: of one rule, and in objects of one kind.
/// The last that is kept stands for the rest.
pub fn fold(causes: Vec<Cause<'_>>) -> Vec<Cause<'_>> {
    /// This many alike are all shown.
    const FEW: usize = 8;
    /// Of more than that, this many are.
    const SAMPLE: usize = 2;
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (index, cause) in causes.into_iter().enumerate() {
        let first = cause.gravest();
        let likeness = (
            first.fails(),
            first.waived.is_some(),
            &first.rule,
            cause.blame.first().map(|one| &one.kind),
        );
        groups.entry(likeness).or_default().push((index, cause));
    }
    for group in groups.values_mut().filter(|group| group.len() > FEW) {
        let rest = group.split_off(SAMPLE);
        group[SAMPLE - 1].1.folded = rest.into_iter().map(|(_, cause)| cause.blame).collect();
    }
    let mut kept: Vec<_> = groups.into_values().flatten().collect();
    kept.sort_by_key(|(index, _)| *index);
    kept.into_iter().map(|(_, cause)| cause).collect()
}

impl<'a> Cause<'a> {
    pub fn gravest(&self) -> &'a Reported {
        self.findings[0]
    }

    /// The finding with the longest chain.
    fn fullest(&self) -> &'a Reported {
        self.findings
            .iter()
            .rev()
            .max_by_key(|finding| finding.chain.len())
            .unwrap_or(&self.findings[0])
    }

    /// Its chain, to go beneath these lines of its symptoms.
    pub fn chain(&self, lines: &[String]) -> ShownChain<'a> {
        ShownChain::new(self.fullest(), lines).with_remedies_of(self.findings.iter().copied())
    }

    /// The first finding of each rule on each object, with how many there were.
    pub fn symptoms(&self) -> Vec<(&'a Reported, usize)> {
        let mut symptoms = IndexMap::new();
        for finding in &self.findings {
            let step = finding.step.as_ref().filter(|_| finding.rule.0 == RuleName::STEP);
            let subject = (&finding.rule, step, finding.chain.first().map(|link| &link.object));
            symptoms.entry(subject).or_insert((*finding, 0)).1 += 1;
        }
        symptoms.into_values().collect()
    }

    /// Says how many causes like it were left out, if any were.
    pub fn alike(&self) -> Option<String> {
        let names: Vec<_> = self.folded.iter().copied().flatten().take(3).cloned().collect();
        (!self.folded.is_empty()).then(|| {
            format!(
                "… and {} more like this, such as {}. All are in result.json.",
                self.folded.len(),
                super::text::list(&names)
            )
        })
    }

    /// A heading that names what is blamed. Many objects of a kind are counted, since the chain
    /// names each.
    pub fn title(&self) -> String {
        /// This many of one kind, in one namespace, are still named.
        const FEW: usize = 3;
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for object in self.blame {
            groups.entry((&object.kind, &*object.namespace)).or_default().push(object.to_string());
        }
        let names = groups.into_values().map(|names| match names.len() {
            ..=FEW => names.join(", "),
            count => format!("{} and {} more of its kind", names[0], count - 1),
        });
        match self.blame {
            [] => "with no object to blame".into(),
            _ => format!("caused by {}", plain(&names.collect::<Vec<_>>().join(", "), 700)),
        }
    }
}

/// How often a symptom showed, if more than once.
pub fn repeats(count: usize) -> String {
    if count > 1 { format!(" ({count} times)") } else { String::new() }
}
