//! The timeline's frame, and the data that its script draws. Times are in Unix milliseconds.

use chrono::TimeDelta;
use maud::{Markup, PreEscaped, html};
use serde::Serialize;

use crate::{
    analysis::{
        Report, Reported,
        indicators::{Sort, Tone},
        plain,
        timeline::{self, Subject},
    },
    journal::{Connection, StepVerdict},
    model::{ClusterName, ObjectRef, Time, kinds},
    report::{outline::Outline, text},
};

#[derive(Serialize)]
struct Chart {
    start: i64,
    end: i64,
    /// Whether the record is one look, and its past is only what the objects say of it.
    moment: bool,
    groups: Vec<Group>,
    findings: Vec<Mark>,
}

#[derive(Serialize)]
struct Group {
    name: String,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    sort: Sort,
    name: String,
    spells: Vec<Spell>,
    /// The findings whose chains pass through it, and those that blame it.
    findings: Vec<usize>,
    blamed: Vec<usize>,
}

#[derive(Serialize)]
struct Spell {
    label: String,
    tone: Tone,
    from: i64,
    to: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    says: String,
}

#[derive(Serialize)]
struct Mark {
    rule: String,
    grade: &'static str,
    since: i64,
    at: i64,
}

impl Spell {
    fn new(tone: Tone, label: &str, says: &str, (from, to): (Time, Option<Time>)) -> Self {
        let from = from.timestamp_millis();
        let to = to.map(|to| to.timestamp_millis());
        Self { label: plain(label, 100), tone, from, to, says: plain(says, 800) }
    }

    fn of(spell: &timeline::Spell) -> Self {
        let label = match spell.times {
            1 => spell.label.clone(),
            times => format!("{}, on and off {times} times", spell.label),
        };
        let reason = spell
            .condition
            .as_ref()
            .map(|stated| &stated.reason)
            .filter(|reason| !reason.is_empty());
        let says = reason.map_or(spell.says.clone(), |reason| format!("({reason}) {}", spell.says));
        Self::new(spell.tone, &label, &says, (spell.from, spell.to))
    }
}

struct Drawing<'a> {
    report: &'a Report,
    findings: &'a [&'a Reported],
    /// When the clusters were first seen, which is some time after a provider begins to start them.
    seen: Time,
}

impl Drawing<'_> {
    fn those(&self, test: impl Fn(&Reported) -> bool) -> Vec<usize> {
        (0..self.findings.len()).filter(|index| test(self.findings[*index])).collect()
    }

    fn lane(&self, sort: Sort, name: &str, spells: Vec<Spell>, at: Option<&ObjectRef>) -> Lane {
        let findings = self.those(|one| one.chain.iter().any(|link| Some(&link.object) == at));
        let blamed = self.those(|one| at.is_some_and(|at| one.blame.contains(at)));
        Lane { sort, name: plain(name, 200), spells, findings, blamed }
    }

    fn steps(&self) -> Group {
        let lanes = self.report.steps().filter_map(|step| {
            let tone = match step.verdict {
                StepVerdict::Passed => Tone::Busy,
                StepVerdict::Failed => Tone::Bad,
                _ => Tone::Warning,
            };
            let spell = Spell::new(tone, &text::word(step.verdict), &step.message, step.during()?);
            Some(self.lane(Sort::Step, &step.name, vec![spell], None))
        });
        Group { name: "steps".into(), lanes: lanes.collect() }
    }

    fn cluster(&self, cluster: &ClusterName) -> Group {
        let Report { timeline, backends, .. } = self.report;
        let own = timeline.lanes.iter().filter(|((_, subject), _)| subject.cluster() == cluster);
        let mut lanes: Vec<_> = own
            .map(|((sort, subject), lane)| {
                let (name, at) = match subject {
                    Subject::Sight(_) => ("in the record".into(), None),
                    Subject::Server(_) => ("API server".into(), None),
                    Subject::Object(at) if at.kind == kinds::CLUSTER_VERSION => {
                        (at.kind.to_string(), Some(at))
                    }
                    Subject::Object(at) if at.kind == kinds::HOST || at.namespace.is_empty() => {
                        (at.name.clone(), Some(at))
                    }
                    Subject::Object(at) => (format!("{} {}", at.kind, at.name), Some(at)),
                };
                self.lane(*sort, &name, lane.spells.iter().map(Spell::of).collect(), at)
            })
            .collect();
        for backend in backends.iter().filter(|backend| backend.totals.cluster == *cluster) {
            let at = ObjectRef::new(cluster, &kinds::BACKEND, "", &backend.totals.name);
            for connection in [Connection::New, Connection::Reused] {
                let outages = backend.outages.iter().filter(|down| down.connection == connection);
                let outages = outages.map(|down| {
                    Spell::new(Tone::Bad, "Down", &down.error, (down.from, Some(down.to)))
                });
                let spells = outages.chain([Spell::new(
                    Tone::Plain,
                    "",
                    &backend.outline(),
                    (self.seen, None),
                )]);
                lanes.push(self.lane(
                    Sort::Probe,
                    &format!("{}, {connection}", at.name),
                    spells.collect(),
                    Some(&at),
                ));
            }
        }
        let findings = self.those(|one| one.cluster == *cluster);
        if !findings.is_empty() {
            lanes.push(Lane { findings, ..self.lane(Sort::Findings, "all", Vec::new(), None) });
        }
        lanes.sort_by_key(|lane| lane.sort);
        Group { name: plain(cluster.as_str(), 200), lanes }
    }

    /// One look goes back to the start of its findings or its update, or else by an hour.
    fn start(&self, end: Time) -> Time {
        let versions =
            self.report.timeline.lanes.iter().filter(|((sort, _), _)| *sort == Sort::Version);
        let updates =
            versions.flat_map(|(_, lane)| &lane.spells).filter(|spell| spell.tone == Tone::Busy);
        let starts =
            updates.map(|spell| spell.from).chain(self.findings.iter().map(|one| one.since));
        starts.min().filter(|start| *start < end).unwrap_or(end - TimeDelta::hours(1))
    }

    fn chart(&self) -> Chart {
        let Report { timeline, started, .. } = self.report;
        let end = self.report.ended();
        let moment = timeline.is_one_moment(*started, end);
        let clusters = timeline.clusters.iter().map(|cluster| self.cluster(cluster));
        let mark = |one: &&Reported| Mark {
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

pub fn section(report: &Report, findings: &[&Reported]) -> serde_json::Result<Markup> {
    let starts = report.timeline.lanes.values().filter_map(|lane| Some(lane.spells.first()?.from));
    let seen = starts.min().unwrap_or(report.started).max(report.started);
    let chart = Drawing { report, findings, seen }.chart();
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
