//! The things that are compared, each with its value in every run.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::{comparison::DifferenceKind, pairing::Pair, statistics::median};
use crate::{
    analysis::{finding::Reported, merge::RunResult, timing::Whole, verdict::Verdict},
    journal::StepVerdict,
    judge::RuleOutcome,
    model::{ClusterName, HumanDuration, ObjectRef},
    rules::RuleName,
};

/// How much longer something must take to be worse. It must exceed both the fraction and the
/// length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Margins {
    /// What the user chose, in place of the defaults.
    pub percent: Option<u32>,
    pub time: Option<HumanDuration>,
    pub disruption: Option<HumanDuration>,
}

/// The margin of one measure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Margin {
    pub percent: u32,
    pub length: HumanDuration,
}

impl Margin {
    pub fn is_exceeded(self, base: f64, new: f64) -> bool {
        new - base
            > self.length.duration().as_secs_f64().max(base * f64::from(self.percent) / 100.0)
    }
}

impl Margins {
    /// The margins of time and of disruption. A test guards against chance, so it needs less.
    pub fn of(self, pair: &Pair) -> [Margin; 2] {
        let tested = pair.base.len() > 1 && pair.new.len() > 1;
        let (percent, time, disruption) = if tested { (10, 30, 2) } else { (25, 60, 5) };
        let scaled = pair
            .base
            .iter()
            .chain(&pair.new)
            .map(|run| run.time_scale.apply(HumanDuration::seconds(time)));
        let lengths = [
            self.time.or(scaled.max()),
            self.disruption.or(Some(HumanDuration::seconds(disruption))),
        ];
        lengths.map(|length| Margin {
            percent: self.percent.unwrap_or(percent),
            length: length.unwrap_or_default(),
        })
    }
}

/// What a measure is of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// Whether a rule had a finding. One that `fails` counts only those that fail a run, and one
    /// with an `about` only those about that step or object.
    Finding {
        rule: RuleName,
        fails: bool,
        about: Option<String>,
    },
    Object(Whole),
    Step(String),
    Run,
    Backend(ClusterName, String),
}

/// One thing that is compared.
pub struct Measure {
    pub topic: Topic,
    /// Seconds or, for a finding, 1 in each run that had it and 0 in the others.
    pub base: Vec<f64>,
    pub new: Vec<f64>,
    pub margin: Margin,
    /// The measures that include this one, so that its difference explains theirs.
    pub within: BTreeSet<Topic>,
    /// What a finding said and blamed, in the latest run that had it.
    pub example: String,
}

impl Measure {
    pub fn kind(&self) -> DifferenceKind {
        match self.topic {
            Topic::Finding { .. } => DifferenceKind::Finding,
            Topic::Object(_) | Topic::Step(_) | Topic::Run => DifferenceKind::Time,
            Topic::Backend(..) => DifferenceKind::Disruption,
        }
    }
}

/// Measures by their topics, while they are being collected.
#[derive(Default)]
struct Measures(BTreeMap<Topic, Measure>);

impl Measures {
    fn of(&mut self, topic: Topic, margin: Margin) -> &mut Measure {
        self.0.entry(topic.clone()).or_insert_with(|| Measure {
            topic,
            base: Vec::new(),
            new: Vec::new(),
            margin,
            within: BTreeSet::new(),
            example: String::new(),
        })
    }

    fn add(&mut self, topic: Topic, margin: Margin, side: Side, value: f64) -> &mut Measure {
        let measure = self.of(topic, margin);
        match side {
            Side::Base => measure.base.push(value),
            Side::New => measure.new.push(value),
        }
        measure
    }

    fn on_both_sides(self) -> impl Iterator<Item = Measure> {
        self.0.into_values().filter(|one| !one.base.is_empty() && !one.new.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Base,
    New,
}

fn both<'a>(pair: &'a Pair) -> impl Iterator<Item = (Side, &'a RunResult)> {
    let base = pair.base.iter().map(|run| (Side::Base, *run));
    base.chain(pair.new.iter().map(|run| (Side::New, *run)))
}

/// One cluster has different names under `e2e`, `watch` and `check`.
fn cluster_name(cluster: &ClusterName) -> ClusterName {
    if cluster.as_str() == ClusterName::ONLY { ClusterName::HUB.into() } else { cluster.clone() }
}

/// An object by the part of its name that is the same in another run.
fn lasting_name(object: &ObjectRef) -> String {
    const GENERATED: [&str; 7] =
        ["Pod", "ReplicaSet", "Job", "Node", "Machine", "Event", "CertificateSigningRequest"];
    let generated = GENERATED.contains(&&*object.kind.kind);
    ObjectRef { name: if generated { "*".into() } else { object.name.clone() }, ..object.clone() }
        .to_string()
}

/// The topics that a finding counts towards, from the widest to the narrowest.
fn topics(finding: &Reported) -> Vec<Topic> {
    let about = match finding.rule.0 == RuleName::STEP {
        true => finding.step.clone(),
        false => finding
            .chain
            .first()
            .map(|link| &link.object)
            .or(finding.blame.first())
            .map(lasting_name),
    };
    let mut topics = IndexSet::new();
    for about in [None, about] {
        topics.extend([false, finding.fails()].map(|fails| (fails, about.clone())));
    }
    topics
        .into_iter()
        .map(|(fails, about)| Topic::Finding { rule: finding.rule.clone(), fails, about })
        .collect()
}

/// How often each rule had a finding. A run that did not see enough to have had one is left out.
pub fn findings(pair: &Pair) -> Vec<Measure> {
    let mut measures = Measures::default();
    let mut shown = Vec::new();
    for (_, run) in both(pair) {
        let mut own = BTreeSet::new();
        for finding in run.findings.iter().filter(|one| one.waived.is_none()) {
            let blame: Vec<_> = finding.blame.iter().map(ToString::to_string).collect();
            let blame = if blame.is_empty() {
                String::new()
            } else {
                format!(" (blaming {})", blame.join(", "))
            };
            for topic in topics(finding).into_iter().filter(|topic| own.insert(topic.clone())) {
                measures.of(topic, Margin::default()).example =
                    format!("{}{blame}", finding.message);
            }
        }
        shown.push(own);
    }
    let topics: Vec<_> = measures.0.keys().cloned().collect();
    for ((side, run), own) in both(pair).zip(&shown) {
        let unsure: BTreeSet<_> = run
            .rules
            .iter()
            .filter(|one| one.outcome == RuleOutcome::Inconclusive)
            .map(|one| &one.name)
            .collect();
        for topic in &topics {
            let could = matches!(topic, Topic::Finding { rule, .. } if run.is_judged() && !unsure.contains(rule));
            if could || own.contains(topic) {
                measures.add(topic.clone(), Margin::default(), side, own.contains(topic).into());
            }
        }
    }
    // Topics with the same values are one thing, and to test it twice would weaken every test.
    let mut distinct = BTreeMap::<_, Measure>::new();
    for measure in measures.0.into_values().filter(|one| !one.new.is_empty()) {
        let Topic::Finding { rule, .. } = &measure.topic else { continue };
        let bits = |values: &[f64]| Vec::from_iter(values.iter().map(|value| *value > 0.0));
        // The narrowest comes last, and says most.
        distinct.insert((rule.clone(), bits(&measure.base), bits(&measure.new)), measure);
    }
    distinct.into_values().collect()
}

/// How long each object, each step and the whole run took.
pub fn times(pair: &Pair, margin: Margin) -> impl Iterator<Item = Measure> + use<> {
    let mut measures = Measures::default();
    let object = |Whole { cluster, object }: Whole| {
        Topic::Object(Whole { cluster: cluster_name(&cluster), object })
    };
    for (side, run) in both(pair) {
        for timing in run.timing.iter().flatten() {
            let topic = object(timing.as_whole());
            // Work that was cut short tells only that it would have taken longer.
            let is_late = || {
                side == Side::New
                    && measures.0.get(&topic).is_some_and(|one| timing.seconds > median(&one.base))
            };
            if !timing.unfinished || is_late() {
                measures
                    .add(topic, margin, side, timing.seconds)
                    .within
                    .extend(timing.within.clone().map(object));
            }
        }
        let mut steps = BTreeMap::<_, f64>::new();
        let passed = run
            .suites
            .iter()
            .flat_map(|suite| &suite.steps)
            .filter(|step| step.verdict == StepVerdict::Passed);
        passed.for_each(|step| *steps.entry(&step.name).or_default() += step.seconds);
        for (name, seconds) in steps.into_iter().filter(|_| run.verdict == Verdict::Passed) {
            measures.add(Topic::Step(name.clone()), margin, side, seconds);
        }
        // A `watch` or a stream also lasts for as long as nothing happens.
        let timings = || run.timing.iter().flatten();
        let periods = || timings().flat_map(|one| &one.periods);
        let worked = periods().map(|one| one.from).min().zip(periods().map(|one| one.to).max());
        let worked = worked
            .filter(|_| timings().all(|one| !one.unfinished))
            .map(|(from, to)| (to - from).as_seconds_f64());
        let whole = if run.suites.is_empty() { worked } else { Some(run.seconds) };
        if let Some(seconds) = whole.filter(|_| run.verdict == Verdict::Passed) {
            measures.add(Topic::Run, margin, side, seconds);
        }
    }
    measures.on_both_sides()
}

/// How long each backend was down, on the worse kind of connection.
pub fn disruption(pair: &Pair, margin: Margin) -> impl Iterator<Item = Measure> + use<> {
    let mut measures = Measures::default();
    for (side, run) in both(pair).filter(|(_, run)| run.is_judged()) {
        for backend in run.backends.iter().map(|one| &one.totals) {
            let topic = Topic::Backend(cluster_name(&backend.cluster), backend.name.clone());
            measures.add(
                topic,
                margin,
                side,
                backend.new.down_seconds.max(backend.reused.down_seconds),
            );
        }
    }
    measures.on_both_sides()
}
