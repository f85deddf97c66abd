//! Compares two sets of runs by their results, and words what differs.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::{
    comparison::{Comparison, Difference, DifferenceKind, Side},
    decide::{Answer, Decision, Greater, decide, rate},
    measure::{self, Margins, Measure, Topic},
    pairing::{Pair, pairs, purpose},
    statistics::median,
};
use crate::{
    analysis::{
        merge::{Gathered, RunResult},
        text::plain,
        timing::Whole,
        verdict::Verdict,
    },
    model::{ClusterName, HumanDuration},
    rules::RuleName,
};

/// The measures of one pair, and what its messages begin with if there are several pairs.
struct Measured {
    label: String,
    measures: Vec<Measure>,
}

fn subject(topic: &Topic) -> String {
    match topic {
        Topic::Finding { rule, .. } => rule.to_string(),
        Topic::Object(whole) => whole.object.clone(),
        Topic::Step(name) => format!("step \"{name}\""),
        Topic::Run => "the whole run".into(),
        Topic::Backend(_, name) => format!("Backend/{name}"),
    }
}

fn describe(measure: &Measure) -> String {
    let Measure { topic, base, new, example, .. } = measure;
    let place = match topic {
        Topic::Object(Whole { cluster, .. }) | Topic::Backend(cluster, _)
            if cluster.as_str() != ClusterName::HUB =>
        {
            format!(" in {cluster}")
        }
        _ => String::new(),
    };
    let subject = subject(topic);
    let length = |values: &[f64]| {
        let middle = HumanDuration::about(median(values));
        if values.len() > 1 {
            format!("{middle} (the median of {} runs)", values.len())
        } else {
            middle.to_string()
        }
    };
    match topic {
        Topic::Finding { fails, .. } => {
            let ([before, of_before], [after, of_after]) = (rate(base), rate(new));
            let what = if *fails { "failed" } else { "had a finding" };
            format!(
                "{subject} {what} in {after} of {of_after} runs, against {before} of {of_before}: {example}"
            )
        }
        Topic::Backend(..) => {
            format!("{subject}{place} was down for {}, against {}", length(new), length(base))
        }
        _ => format!("{subject}{place} took {}, against {}", length(new), length(base)),
    }
}

/// Of the measures that differ, leaves out those whose difference another explains. Returns each of
/// the rest with the objects that it explains.
fn causes<'a>(
    differing: &[(&'a Measure, &Decision)],
) -> Vec<(&'a Measure, Option<f64>, Vec<String>)> {
    let by_topic: BTreeMap<_, _> = differing.iter().map(|(one, _)| (&one.topic, *one)).collect();
    let wholes = |measure: &'a Measure| {
        let whole =
            |part: &&'a Measure| part.within.iter().find_map(|topic| by_topic.get(topic).copied());
        std::iter::successors(Some(measure), whole)
            .skip(1)
            .take(by_topic.len())
            .map(|one| &one.topic)
            .collect::<Vec<_>>()
    };
    let explained: BTreeSet<_> = differing.iter().flat_map(|(one, _)| wholes(one)).collect();
    let any = |is: fn(&Topic) -> bool| by_topic.keys().any(|topic| is(topic));
    let (objects, steps) =
        (any(|one| matches!(one, Topic::Object(_))), any(|one| matches!(one, Topic::Step(_))));
    let is_narrower = |other: &Topic, topic: &Topic| match (other, topic) {
        (
            Topic::Finding { rule, fails, about },
            Topic::Finding { rule: wide, fails: only_fails, about: only_about },
        ) => {
            other != topic
                && rule == wide
                && fails >= only_fails
                && (only_about.is_none() || about == only_about)
        }
        _ => false,
    };
    let stands = |topic: &Topic| match topic {
        Topic::Finding { .. } => !by_topic.keys().any(|other| is_narrower(other, topic)),
        Topic::Object(_) => !explained.contains(topic),
        Topic::Step(_) => !objects,
        Topic::Run => !objects && !steps,
        Topic::Backend(..) => true,
    };
    let standing = differing.iter().filter(|(one, _)| stands(&one.topic));
    standing
        .map(|(one, decision)| (*one, decision.p, wholes(one).into_iter().map(subject).collect()))
        .collect()
}

/// The differences that have this answer. The greatest of each kind comes first.
fn differences(all: &[Measured], decisions: &[Decision], answer: Answer) -> Vec<Difference> {
    let mut decisions = decisions.iter();
    let mut found = Vec::new();
    for Measured { label, measures } in all {
        let differing: Vec<_> = measures
            .iter()
            .zip(decisions.by_ref())
            .filter(|(_, one)| one.answer == answer)
            .collect();
        for (measure, p, wholes) in causes(&differing) {
            let also = if wholes.is_empty() {
                String::new()
            } else {
                format!("; that also shows in {}", wholes.join(" and "))
            };
            let lengths = |values: &[f64]| {
                if measure.kind() == DifferenceKind::Finding { Vec::new() } else { values.to_vec() }
            };
            found.push(Difference {
                kind: measure.kind(),
                subject: plain(&subject(&measure.topic), 300),
                message: plain(&format!("{label}{}{also}", describe(measure)), 700),
                p,
                base: lengths(&measure.base),
                new: lengths(&measure.new),
            });
        }
    }
    let size = |one: &Difference| (median(&one.new) - median(&one.base)).abs();
    // A step that failed is mostly the symptom of a rule's finding.
    let order = |one: &Difference| (one.kind, one.subject == RuleName::STEP);
    found.sort_by(|one, other| {
        order(one).cmp(&order(other)).then(size(other).total_cmp(&size(one)))
    });
    found
}

/// Leaves out the warnings of rules that only one side had, and whatever such a rule found in BASE.
/// A finding that fails NEW is worse all the same.
fn keep_shared_rules(pair: &Pair, measures: &mut Vec<Measure>, notes: &mut IndexSet<String>) {
    let [base, new] = [&pair.base, &pair.new].map(|runs| {
        BTreeSet::from_iter(runs.iter().flat_map(|run| &run.rules).map(|rule| &rule.name))
    });
    measures.retain(|measure| {
        let Topic::Finding { rule, fails, .. } = &measure.topic else { return true };
        match (base.contains(rule), new.contains(rule)) {
            (false, true) => {
                notes.insert(format!("BASE was not judged by the rule {rule}; `uplevel check` judges a run by today's rules."));
                *fails
            }
            (true, false) => {
                notes.insert(format!("NEW was not judged by the rule {rule}, so its findings in BASE are not gone."));
                false
            }
            _ => true,
        }
    });
}

fn measure_pair(
    pair: &Pair,
    margins: Margins,
    into: &mut Comparison,
    notes: &mut IndexSet<String>,
) -> Vec<Measure> {
    let mut measures = measure::findings(pair);
    keep_shared_rules(pair, &mut measures, notes);
    if !pair.is_alike() {
        notes.insert(
            "The two sides ran different suites, so times and disruption were not compared.".into(),
        );
    } else {
        let [time, disruption] = margins.of(pair);
        measures.extend(measure::times(pair, time).chain(measure::disruption(pair, disruption)));
        let by = format!(
            "by more than {}%, and by more than {} of time or {} of disruption",
            time.percent, time.length, disruption.length
        );
        notes.insert(match pair.base.len().min(pair.new.len()) {
            1 => format!("One side has one run, so no test was made. A length differs if it is beyond every run of the other side {by}."),
            _ => format!("Rates were compared by Fisher's exact test, and lengths by the Mann-Whitney U test. Holm's method keeps the chance of any false regression under 5%. The medians must also differ {by}."),
        });
    }
    into.compared.extend(measures.iter().map(Measure::kind).chain([DifferenceKind::Finding]));
    measures
}

/// Notes the runs of one side that did not pass or fail. If they are half, the rest cannot speak for it.
fn note_unjudged(name: &str, runs: &[&RunResult], into: &mut Comparison) {
    let unjudged: Vec<_> = runs.iter().filter(|run| !run.is_judged()).collect();
    let Some(first) = unjudged.first() else { return };
    let why = first.doubts.first().map(|doubt| format!(": {doubt}")).unwrap_or_default();
    let text = format!(
        "{} of {} runs of {name} did not pass or fail; {} was {}{why}",
        unjudged.len(),
        runs.len(),
        first.name,
        first.verdict
    );
    if unjudged.len() * 2 >= runs.len() { into.doubts.push(text) } else { into.notes.push(text) }
}

/// Compares the runs under two paths.
pub fn compare_runs(sides: [(String, &Gathered); 2], margins: Margins) -> Comparison {
    let [base, new] = [sides[0].1, sides[1].1];
    let [base_side, new_side] = sides.map(|(path, Gathered { runs, .. })| Side {
        path,
        runs: runs.len(),
        failed: runs.iter().filter(|run| run.verdict == Verdict::Failed).count(),
    });
    let mut comparison = Comparison::new(base_side, new_side);
    for (name, side) in [("BASE", base), ("NEW", new)] {
        comparison.doubts.extend(side.missing.iter().map(|why| format!("{name}: {why}")));
    }
    let pairs = pairs(&base.runs, &new.runs);
    let mut notes = IndexSet::new();
    let mut all = Vec::new();
    for pair in &pairs {
        match (pair.base.first(), pair.new.first()) {
            (Some(_), Some(run)) => {
                note_unjudged("BASE", &pair.base, &mut comparison);
                note_unjudged("NEW", &pair.new, &mut comparison);
                let label =
                    if pairs.len() > 1 { format!("{}: ", purpose(run)) } else { String::new() };
                all.push(Measured {
                    label,
                    measures: measure_pair(pair, margins, &mut comparison, &mut notes),
                });
            }
            (None, Some(run)) => comparison
                .doubts
                .push(format!("BASE has no run like those of NEW ({})", purpose(run))),
            (Some(run), None) => comparison
                .notes
                .push(format!("NEW has no run like those of BASE ({}).", purpose(run))),
            (None, None) => {}
        }
    }
    comparison.notes.extend(notes);
    let measures: Vec<_> = all.iter().flat_map(|one| &one.measures).collect();
    let worse = decide(&measures, Greater::New);
    comparison.regressions = differences(&all, &worse, Answer::Yes);
    comparison.improvements = differences(&all, &decide(&measures, Greater::Base), Answer::Yes);
    // A regression leaves no doubt of its own subject.
    let is_news = |one: &Difference| {
        !comparison
            .regressions
            .iter()
            .any(|known| known.kind == one.kind && known.subject == one.subject)
    };
    let [too_few, perhaps] = [Answer::TooFew, Answer::Perhaps].map(|answer| {
        Vec::from_iter(differences(&all, &worse, answer).into_iter().filter(is_news))
    });
    comparison.doubts.extend(too_few.iter().map(|one| {
        format!("there are too few runs to tell whether this is chance: {}", one.message)
    }));
    comparison.undecided = [too_few, perhaps].concat();
    comparison.conclude();
    comparison
}
