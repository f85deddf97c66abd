//! The timeline's frame, and the data that its script draws. Times are in Unix milliseconds.

use chrono::TimeDelta;
use indexmap::IndexSet;
use maud::{Markup, PreEscaped, html};
use serde::Serialize;

use crate::{
    analysis::{
        Report, Reported,
        indicators::{LaneKind, Tone},
        plain,
        timeline::{Lane, LaneSubject, Period, StateInterval},
    },
    journal::{Connection, StepVerdict},
    model::{ClusterName, ObjectRef, Time, kinds},
    report::{outline::Outline, text},
};

/// All that the timeline's script draws.
#[derive(Serialize)]
struct Chart {
    start: i64,
    end: i64,
    /// Whether the record is one look, and its past is only what the objects say of it.
    moment: bool,
    groups: Vec<LaneGroup>,
    findings: Vec<FindingMark>,
}

/// The lanes of one cluster, or those of the steps.
#[derive(Serialize)]
struct LaneGroup {
    name: String,
    lanes: Vec<ChartLane>,
}

/// One row of the chart.
#[derive(Serialize)]
struct ChartLane {
    sort: LaneKind,
    name: String,
    /// The object's whole name, by which a chain refers to its lane.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// Its place among the lanes of the chains, which are together and go from symptom to cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    chained: Option<usize>,
    /// Whether nothing happened in it, so that it can be folded away.
    idle: bool,
    #[serde(rename = "spells")]
    bars: Vec<Bar>,
    /// The findings whose chains pass through it, and those that blame it.
    findings: Vec<usize>,
    blamed: Vec<usize>,
}

/// One interval in a row.
#[derive(Serialize)]
struct Bar {
    label: String,
    tone: Tone,
    from: i64,
    to: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    says: String,
}

/// Where a finding is marked on the chart.
#[derive(Serialize)]
struct FindingMark {
    rule: String,
    grade: text::Grade,
    since: i64,
    at: i64,
}

impl Bar {
    fn new(tone: Tone, label: &str, says: &str, Period { from, to }: Period) -> Self {
        let from = from.timestamp_millis();
        let to = to.map(|to| to.timestamp_millis());
        Self { label: plain(label, 100), tone, from, to, says: plain(says, 800) }
    }

    /// The bar for an interval of an object's state.
    fn of(interval: &StateInterval) -> Self {
        let label = match interval.times {
            1 => interval.label.clone(),
            times => format!("{}, on and off {times} times", interval.label),
        };
        let reason = interval
            .condition
            .as_ref()
            .map(|stated| &stated.reason)
            .filter(|reason| !reason.is_empty());
        let says =
            reason.map_or(interval.says.clone(), |reason| format!("({reason}) {}", interval.says));
        Self::new(interval.tone, &label, &says, interval.period())
    }
}

/// What a chain and the timeline both call an object.
pub fn lane_id(at: &ObjectRef) -> String {
    plain(&format!("[{}] {at}", at.cluster), 700)
}

/// Makes the chart of a report, for the findings that the page shows.
struct ChartBuilder<'a> {
    report: &'a Report,
    findings: &'a [&'a Reported],
    chained: IndexSet<&'a ObjectRef>,
    /// When the clusters were first seen, which is some time after a provider begins to start them.
    seen: Time,
    /// Whether the record is one look.
    moment: bool,
}

impl ChartBuilder<'_> {
    /// The page's numbers for the findings that pass the test.
    fn findings_where(&self, test: impl Fn(&Reported) -> bool) -> Vec<usize> {
        (0..self.findings.len()).filter(|index| test(self.findings[*index])).collect()
    }

    fn lane(
        &self,
        sort: LaneKind,
        name: &str,
        bars: Vec<Bar>,
        at: Option<&ObjectRef>,
    ) -> ChartLane {
        let findings =
            self.findings_where(|one| one.chain.iter().any(|link| Some(&link.object) == at));
        let blamed = self.findings_where(|one| at.is_some_and(|at| one.blame.contains(at)));
        let id = at.map(lane_id);
        let moves = at.filter(|_| sort >= LaneKind::Chain);
        let chained = moves.and_then(|at| self.chained.get_index_of(at));
        ChartLane { sort, name: plain(name, 200), id, chained, idle: false, bars, findings, blamed }
    }

    /// A lane for each step that began.
    fn steps(&self) -> LaneGroup {
        let lanes = self.report.steps().filter_map(|step| {
            let tone = match step.verdict {
                StepVerdict::Passed => Tone::Busy,
                StepVerdict::Failed => Tone::Bad,
                _ => Tone::Warning,
            };
            let bar = Bar::new(tone, &text::word(step.verdict), &step.message, step.during()?);
            Some(self.lane(LaneKind::Step, &step.name, vec![bar], None))
        });
        LaneGroup { name: "steps".into(), lanes: lanes.collect() }
    }

    /// A lane's bars. An interval with no label says only that its object existed, which is no news
    /// where another covers it, and is not known to have been steady in a record of one moment.
    fn bars(&self, lane: &Lane) -> Vec<Bar> {
        let covers = |other: &StateInterval, blank: &StateInterval| {
            other.from <= blank.from
                && other.to.is_none_or(|to| blank.to.is_some_and(|end| to >= end))
        };
        let is_news = |blank: &StateInterval| {
            let mut labelled = lane.intervals.iter().filter(|other| !other.label.is_empty());
            !((self.moment && blank.to.is_some()) || labelled.any(|other| covers(other, blank)))
        };
        let shown = lane.intervals.iter().filter(|one| !one.label.is_empty() || is_news(one));
        shown.map(Bar::of).collect()
    }

    /// The lanes of a cluster's objects, probes and findings.
    fn cluster(&self, cluster: &ClusterName) -> LaneGroup {
        let Report { timeline, backends, .. } = self.report;
        let own = timeline.lanes.iter().filter(|((_, subject), _)| subject.cluster() == cluster);
        let mut lanes: Vec<_> = own
            .map(|((sort, subject), lane)| {
                let (name, at) = match subject {
                    LaneSubject::Visibility(_) => ("in the record".into(), None),
                    LaneSubject::Server(_) => ("API server".into(), None),
                    LaneSubject::Object(at) if at.kind == kinds::CLUSTER_VERSION => {
                        (at.kind.to_string(), Some(at))
                    }
                    LaneSubject::Object(at)
                        if matches!(sort, LaneKind::Chain | LaneKind::Suite) =>
                    {
                        (format!("{} {}", at.kind, at.name), Some(at))
                    }
                    LaneSubject::Object(at)
                        if at.kind == kinds::HOST
                            || at.kind == kinds::ALERT
                            || at.namespace.is_empty() =>
                    {
                        (at.name.clone(), Some(at))
                    }
                    LaneSubject::Object(at) => (format!("{} {}", at.kind, at.name), Some(at)),
                };
                let row = self.lane(*sort, &name, self.bars(lane), at);
                let folds = !matches!(sort, LaneKind::Version | LaneKind::Chain | LaneKind::Suite);
                ChartLane { idle: folds && lane.is_idle() && row.findings.is_empty(), ..row }
            })
            .collect();
        for backend in backends.iter().filter(|backend| backend.totals.cluster == *cluster) {
            let at = ObjectRef::new(cluster, &kinds::BACKEND, "", &backend.totals.name);
            for connection in [Connection::New, Connection::Reused] {
                let outages = backend.outages.iter().filter(|down| down.connection == connection);
                let outages = outages.map(|down| {
                    Bar::new(Tone::Bad, "Down", &down.error, Period::between(down.from, down.to))
                });
                let bars = outages.chain([Bar::new(
                    Tone::Plain,
                    "",
                    &backend.outline(),
                    Period { from: self.seen, to: None },
                )]);
                let name = format!("{}, {connection}", at.name);
                let row = self.lane(LaneKind::Probe, &name, bars.collect(), Some(&at));
                lanes.push(ChartLane {
                    idle: row.bars.len() == 1 && row.findings.is_empty(),
                    ..row
                });
            }
        }
        let findings = self.findings_where(|one| one.cluster == *cluster);
        if !findings.is_empty() {
            lanes.push(ChartLane {
                findings,
                ..self.lane(LaneKind::Findings, "all", Vec::new(), None)
            });
        }
        lanes.sort_by_key(|lane| lane.chained.map_or(lane.sort, |_| LaneKind::Chain));
        LaneGroup { name: plain(cluster.as_str(), 200), lanes }
    }

    /// Where the chart of a single moment starts: at its first finding or its update, or else an
    /// hour earlier.
    fn start(&self, end: Time) -> Time {
        let versions =
            self.report.timeline.lanes.iter().filter(|((sort, _), _)| *sort == LaneKind::Version);
        let updates = versions
            .flat_map(|(_, lane)| &lane.intervals)
            .filter(|interval| interval.tone == Tone::Busy);
        let starts =
            updates.map(|interval| interval.from).chain(self.findings.iter().map(|one| one.since));
        starts.min().filter(|start| *start < end).unwrap_or(end - TimeDelta::hours(1))
    }

    /// Puts the groups and the marks together.
    fn chart(&self) -> Chart {
        let timeline = &self.report.timeline;
        let end = self.report.ended();
        let moment = self.moment;
        let clusters = timeline.clusters.iter().map(|cluster| self.cluster(cluster));
        let mark = |one: &&Reported| FindingMark {
            rule: plain(&one.rule.0, 100),
            grade: text::grade(one),
            since: one.since.timestamp_millis(),
            at: one.at.timestamp_millis(),
        };
        Chart {
            start: if moment { self.start(end) } else { self.seen }.timestamp_millis(),
            end: end.timestamp_millis(),
            moment,
            groups: [self.steps()]
                .into_iter()
                .chain(clusters)
                .filter(|group| !group.lanes.is_empty())
                .collect(),
            findings: self.findings.iter().map(mark).collect(),
        }
    }
}

/// The timeline's part of the page: its controls, and its data.
pub fn section(report: &Report, findings: &[&Reported]) -> serde_json::Result<Markup> {
    // These lanes go back to when their objects were created.
    let dated = |kind: &LaneKind| matches!(kind, LaneKind::Chain | LaneKind::Suite);
    let lanes = report.timeline.lanes.iter().filter(|((kind, _), _)| !dated(kind));
    let starts = lanes.filter_map(|(_, lane)| Some(lane.intervals.first()?.from));
    let seen = starts.min().unwrap_or(report.started).max(report.started);
    let moment = report.timeline.is_one_moment(report.started, report.ended());
    let chart = ChartBuilder { report, findings, chained: report.chained(), seen, moment }.chart();
    // In JSON a `<` can only be inside a string, where it must not end the element.
    let data = serde_json::to_string(&chart)?.replace('<', "\\u003c");
    let legend = [
        ("plain", "steady"),
        ("busy", "working"),
        ("warning", "! warning"),
        ("bad", "✕ down or failing"),
        ("unseen", "unseen"),
    ];
    Ok(html! {
        script #data type="application/json" { (PreEscaped(data)) }
        noscript { p.dim { "The timeline needs scripts." } }
        section #timeline hidden {
            div.tools {
                h2 { "Timeline" }
                input #filter type="search" placeholder="Filter by name, kind or state ( / )" aria-label="Filter the lanes";
                label { input #trouble type="checkbox"; " Only trouble" }
                span #count .dim role="status" {}
                button #zoom-in aria-label="Zoom in" { "+" }
                button #zoom-out aria-label="Zoom out" { "−" }
                button #reset { "Show all" }
            }
            @if chart.moment {
                p.dim { "This is one moment. A bar goes back to when its object says that the state began; what came before is not known." }
            }
            div #chart {
                div #axis .row aria-hidden="true" { div.name { "UTC" } div.track {} div.last { "Last seen" } }
                div #lanes tabindex="0" role="listbox" aria-label="Timeline" aria-describedby="keys" { div #rows {} }
                div #brush hidden {}
            }
            div.legend {
                @for (class, meaning) in legend { span { i class={ "bar " (class) } {} (meaning) } }
                span { "◆ finding" }
                span #keys .dim { "Drag or + − to zoom, 0 for all · ↑ ↓ lanes · ← → states · Shift ← → to pan · Enter folds · N P findings" }
            }
            div #panel aria-live="polite" {}
        }
    })
}
