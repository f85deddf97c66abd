//! The timeline as OpenShift CI's interval file, in its vocabulary wherever it has one.

use std::{collections::BTreeMap, io::Write};

use compact_str::{CompactString, ToCompactString};
use serde::{Serialize, Serializer};

use super::text;
use crate::{
    analysis::{
        Report,
        indicators::{Activity, LaneKind, Tone},
        plain,
        timeline::{LaneSubject, Period, StateInterval},
    },
    journal::StepVerdict,
    model::{ClusterName, ObjectRef, Time, kinds},
};

/// How grave an interval is.
#[derive(Clone, Copy, Serialize)]
enum Level {
    Info,
    Warning,
    Error,
}

/// Pairs that are written as a map. A long run has two for each of many intervals, and even a small
/// tree is large.
#[derive(Clone, Default)]
struct Keys(Vec<(CompactString, CompactString)>);

impl Keys {
    /// Adds the pairs that have a value.
    fn and<const N: usize>(mut self, pairs: [(&str, &str); N]) -> Self {
        let stated = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        self.0.extend(stated.map(|(key, value)| (key.into(), plain(value, 300).into())));
        self.0.shrink_to_fit();
        self
    }
}

impl Serialize for Keys {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.iter().map(|(key, value)| (key, value)).collect::<BTreeMap<_, _>>().serialize(out)
    }
}

/// What an interval is about.
#[derive(Clone, Serialize)]
struct Locator {
    #[serde(rename = "type")]
    kind: String,
    keys: Keys,
}

/// What an interval says.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    reason: String,
    cause: String,
    human_message: String,
    annotations: Keys,
}

/// One item of the file.
#[derive(Serialize)]
struct Interval {
    level: Level,
    source: &'static str,
    display: bool,
    locator: Locator,
    message: Message,
    from: CompactString,
    to: CompactString,
}

fn keys<const N: usize>(pairs: [(&str, &str); N]) -> Keys {
    Keys::default().and(pairs)
}

fn locate<const N: usize>(kind: &str, cluster: &ClusterName, pairs: [(&str, &str); N]) -> Locator {
    Locator { kind: kind.to_owned(), keys: keys(pairs).and([("cluster", cluster.as_str())]) }
}

/// An object's locator, of OpenShift CI's own type where it has one.
fn locate_object(at: &ObjectRef) -> Locator {
    let own_type =
        [kinds::OPERATOR, kinds::NODE, kinds::CLUSTER_VERSION, kinds::POD].contains(&at.kind);
    let name = if at.kind == kinds::CLUSTER_VERSION { "cluster" } else { &at.name };
    let pairs = [(&*at.kind.kind.to_lowercase(), name), ("namespace", &at.namespace)];
    locate(if own_type { &at.kind.kind } else { "Kind" }, &at.cluster, pairs)
}

/// A message, with its reason among the annotations too.
fn message(reason: &str, words: &str) -> Message {
    let annotations = keys([("reason", reason)]);
    Message {
        reason: plain(reason, 200),
        human_message: plain(words, 700),
        annotations,
        ..Message::default()
    }
}

/// The file's items so far.
struct IntervalFile {
    all: Vec<Interval>,
    ended: Time,
}

impl IntervalFile {
    /// Adds an interval. One that was still open ends with the record, since the charts draw
    /// nothing that has no end.
    fn add(
        &mut self,
        level: Level,
        source: &'static str,
        locator: Locator,
        message: Message,
        Period { from, to }: Period,
    ) {
        let [from, to] = [from, to.unwrap_or(self.ended).max(from)]
            .map(|at| at.format("%FT%TZ").to_compact_string());
        self.all.push(Interval { level, source, display: true, locator, message, from, to });
    }

    /// Adds the interval of an object's state, unless that is a steady one.
    fn add_state(&mut self, kind: LaneKind, subject: &LaneSubject, state: &StateInterval) {
        let (level, source) = match (kind, state.tone) {
            (_, Tone::Plain) => return,
            (LaneKind::Operator, Tone::Busy) => (Level::Warning, "OperatorState"),
            (LaneKind::Operator, _) => (Level::Error, "OperatorState"),
            (LaneKind::Node, Tone::Busy) => (Level::Info, "NodeState"),
            (LaneKind::Node, _) => (Level::Warning, "NodeMonitor"),
            (LaneKind::Gaps, _) => (Level::Warning, "UplevelGap"),
            (_, Tone::Busy) => (Level::Info, "UplevelState"),
            (_, Tone::Warning) => (Level::Warning, "UplevelState"),
            (_, Tone::Bad) => (Level::Error, "UplevelState"),
        };
        let locator = match subject {
            LaneSubject::Object(at) => locate_object(at),
            other => locate("Kind", other.cluster(), []),
        };
        let mut words =
            message(&state.label, if state.says.is_empty() { &state.label } else { &state.says });
        match (&state.condition, kind, state.tone) {
            (_, LaneKind::Node, Tone::Busy) => {
                let phase = match state.activity {
                    Some(Activity::Drain) => "Drain",
                    Some(Activity::Reboot) => "Reboot",
                    _ => "Update",
                };
                words = message("NodeUpdate", &words.human_message);
                words.annotations = words.annotations.and([("phase", phase)]);
            }
            (_, LaneKind::Node, _) | (None, ..) => {}
            (Some(stated), ..) => {
                words = message(&stated.reason, &state.says);
                words.annotations = words
                    .annotations
                    .and([("condition", &stated.kind), ("status", &stated.status)]);
            }
        }
        let of_version =
            matches!(subject, LaneSubject::Object(at) if at.kind == kinds::CLUSTER_VERSION);
        if of_version && state.activity == Some(Activity::Upgrade) {
            for (reason, at) in
                [("UpgradeStarted", Some(state.from)), ("UpgradeComplete", state.to)]
            {
                at.into_iter().for_each(|at| {
                    self.add(
                        Level::Info,
                        "KubeEvent",
                        locator.clone(),
                        message(reason, &state.label),
                        Period::between(at, at),
                    )
                });
            }
        }
        self.add(level, source, locator, words, state.period());
    }
}

pub fn file_name(report: &Report) -> String {
    format!("e2e-events_{}.json", report.started.format("%Y%m%d-%H%M%S"))
}

/// Writes every state, step, outage and finding, in order of their starts.
pub fn write(report: &Report, out: impl Write) -> serde_json::Result<()> {
    let mut file = IntervalFile { all: Vec::new(), ended: report.ended() };
    for ((kind, subject), lane) in &report.timeline.lanes {
        lane.intervals.iter().for_each(|state| file.add_state(*kind, subject, state));
    }
    for (step, during) in report.steps().filter_map(|step| Some((step, step.during()?))) {
        let (level, status) = match step.verdict {
            StepVerdict::Passed => (Level::Info, "Passed"),
            StepVerdict::Failed => (Level::Error, "Failed"),
            _ => (Level::Warning, "Unknown"),
        };
        let mut words = message("", &format!("e2e test finished As \"{status}\" {}", step.message));
        words.annotations = words.annotations.and([("status", status)]);
        let locator = Locator { kind: "E2ETest".into(), keys: keys([("e2e-test", &step.name)]) };
        file.add(level, "E2ETest", locator, words, during);
    }
    for (backend, down) in report
        .backends
        .iter()
        .flat_map(|one| one.outages.iter().map(move |down| (&one.totals, down)))
    {
        let connection = down.connection.to_string();
        let name = &backend.name;
        let whole = format!("{name}-{connection}-connections");
        let pairs = [
            ("backend-disruption-name", &*whole),
            ("disruption", name),
            ("connection", &connection),
        ];
        let locator = locate("Disruption", &backend.cluster, pairs);
        file.add(
            Level::Error,
            "Disruption",
            locator,
            message("DisruptionBegan", &down.error),
            Period::between(down.from, down.to),
        );
    }
    for finding in &report.findings {
        let locator = finding
            .blame
            .first()
            .map_or_else(|| locate("Kind", &finding.cluster, []), locate_object);
        let level = if finding.fails() { Level::Error } else { Level::Warning };
        let words = Message {
            cause: text::list(&finding.blame),
            ..message(&finding.rule.0, &text::headline(finding, text::Outset::of(report)))
        };
        file.add(
            level,
            "UplevelFinding",
            locator,
            words,
            Period::between(finding.since, finding.at),
        );
    }
    file.all.sort_by(|one, other| one.from.cmp(&other.from));
    serde_json::to_writer_pretty(out, &BTreeMap::from([("items", file.all)]))
}
