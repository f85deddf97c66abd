//! Folds a journal into a report. A live run, a replay and a capture all come through here.

mod replay;
mod steps;

use std::collections::BTreeMap;

use super::{
    Report, Reported,
    backends::{self, BackendResult},
    cluster,
    explain::explain,
    result::{self, StepResult},
    suites::suites,
    timeline::Timeline,
};
use crate::{
    journal::{Ending, Entry, Event, Header, StepId, StepStart, StepVerdict},
    judge::{Gate, Judge, Sequencer},
    model::{ClusterName, Time, Version},
    rules::RuleName,
};

pub struct Digest {
    sequencer: Sequencer,
    timeline: Timeline,
    state: State,
}

struct State {
    header: Header,
    gate: Gate,
    judge: Judge,
    findings: Vec<Reported>,
    steps: Vec<StepResult>,
    running: BTreeMap<StepId, StepStart>,
    first_servers: BTreeMap<ClusterName, String>,
    backends: Vec<BackendResult>,
    doubts: Vec<String>,
    ending: Option<Ending>,
    judged_until: Time,
}

fn seconds(start: Time, end: Time) -> f64 {
    (end - start).num_milliseconds() as f64 / 1000.0
}

impl Digest {
    pub fn new(header: Header) -> Result<Self, String> {
        let steps = header.steps.iter().map(|step| StepResult {
            name: step.name.clone(),
            verdict: StepVerdict::Skipped,
            seconds: 0.0,
            message: String::new(),
            missing: Vec::new(),
            excused: false,
            started: None,
        });
        let state = State {
            gate: Gate::default(),
            judge: Judge::new(&header)?,
            findings: Vec::new(),
            steps: steps.collect(),
            running: BTreeMap::new(),
            first_servers: BTreeMap::new(),
            backends: Vec::new(),
            doubts: Vec::new(),
            ending: None,
            judged_until: header.started,
            header,
        };
        Ok(Self { sequencer: Sequencer::default(), timeline: Timeline::new(&state.header), state })
    }

    /// Takes the journal's next entry, and returns the findings that it made possible.
    pub fn feed(&mut self, entry: Entry) -> &[Reported] {
        let known = self.state.findings.len();
        self.timeline.take(&entry);
        self.sequencer.push(entry, &mut |entry| self.state.admit(entry));
        &self.state.findings[known..]
    }

    /// The same for a capture, whose start only its first entry can tell.
    pub fn feed_captured(&mut self, entry: Entry) {
        if !self.has_begun() {
            (self.state.header.started, self.state.judged_until) = (entry.at, entry.at);
            self.state.judge.start_at(entry.at);
        }
        self.feed(entry);
    }

    pub fn has_begun(&self) -> bool {
        !self.timeline.clusters.is_empty()
    }

    /// Notes that part of the record is lost, so that the verdict is at best inconclusive.
    pub fn doubt(&mut self, why: String) {
        self.state.doubts.push(why);
    }

    pub fn judge(&self) -> &Judge {
        &self.state.judge
    }

    /// The time that the observers must vouch for, before judging can go on.
    pub fn awaited(&self) -> Option<Time> {
        self.state.gate.awaited()
    }

    pub fn judged_until(&self) -> Time {
        self.state.judged_until
    }

    /// Closes a journal that its run did not get to end, at the time of its last entry.
    pub fn cut_short(&mut self, at: Time) {
        if self.state.ending.is_none() {
            let ending = Ending::Broken("the journal stops before the end of its run".into());
            self.feed(Entry { at, event: Event::End { ending } });
        }
    }

    pub fn report(&self) -> Report {
        self.report_as_if(Ending::Broken("the run has not ended".into()))
    }

    /// `ending` stands in until the run has its own.
    pub fn report_as_if(&self, ending: Ending) -> Report {
        let State { header, judge, findings, steps, .. } = &self.state;
        let ending = self.state.ending.clone().unwrap_or(ending);
        let rules = judge.results();
        let mut doubts = self.state.doubts.clone();
        if let Ending::Broken(why) = &ending {
            doubts.push(why.clone());
        }
        let unsure = steps.iter().filter(|step| step.verdict == StepVerdict::Inconclusive);
        doubts.extend(
            unsure.map(|step| {
                format!("step \"{}\" could not be judged: {}", step.name, step.message)
            }),
        );
        if !steps.is_empty()
            && steps.iter().zip(&header.steps).all(|(step, planned)| step.excused || planned.tidies)
        {
            doubts.push("every step was left out by an `if`, so nothing was tested".into());
        }
        // In a run that never began, it goes without saying that no rule applied.
        let began = steps.is_empty()
            || !matches!(ending, Ending::Broken(_))
            || steps.iter().any(|step| step.started.is_some());
        doubts.extend(rules.iter().filter(|_| began).filter_map(result::doubt));
        let verdict = result::verdict(findings.iter().any(Reported::fails), &ending, &doubts);
        let world = judge.world();
        let summarise = |one: &crate::journal::Cluster| {
            cluster::summarise(world, one, self.state.first_servers.get(&one.name).cloned())
        };
        let mut backends = self.state.backends.clone();
        backends.sort_by_key(|backend| {
            world.clusters().iter().position(|one| one.name == backend.totals.cluster)
        });
        let clusters: Vec<_> =
            world.clusters().iter().filter(|one| one.baselined).map(summarise).collect();
        let planned = |key| {
            let version = header.vars.get(key)?.as_str()?.parse::<Version>().ok()?;
            (!steps.is_empty()).then(|| version.to_string())
        };
        Report {
            format: 1,
            uplevel: header.uplevel.clone(),
            profile: header.profile.clone(),
            from: planned("from").or_else(|| clusters.first()?.from.clone()),
            to: planned("to").or_else(|| clusters.first()?.to.clone()),
            command: header.command.clone(),
            verdict,
            suites: suites(header, steps, findings, &ending, &doubts),
            doubts,
            provider: header.provider,
            modelled: header.modelled.clone(),
            seed: header.seed,
            time_scale: header.time_scale,
            started: header.started,
            seconds: seconds(header.started, self.state.judged_until),
            rules,
            findings: findings.clone(),
            waivers: header.waivers.clone(),
            backends,
            clusters,
            timeline: self.timeline.clone(),
        }
    }
}

impl State {
    fn admit(&mut self, entry: Entry) {
        self.gate.push(entry);
        while let Some(entry) = self.gate.pass(&mut self.judge, &mut |finding, world| {
            self.findings.push(explain(finding, world, &self.header));
        }) {
            self.note(&entry);
        }
    }

    fn note(&mut self, entry: &Entry) {
        self.judged_until = self.judged_until.max(entry.at);
        backends::take(&mut self.backends, &entry.event);

        match &entry.event {
            Event::Server { cluster, version } => {
                self.first_servers.entry(cluster.clone()).or_insert(version.clone());
            }
            Event::StepStart(start) => {
                if let Some(step) = self.steps.get_mut(start.step.0) {
                    // One of a `finally` may have failed only because an interrupt ran it early.
                    let its_own = |found: &&mut Reported| {
                        found.rule.0 == RuleName::STEP
                            && Some(found.since) == step.started
                            && found.step.as_ref() == Some(&start.name)
                    };
                    for found in self.findings.iter_mut().filter(its_own) {
                        found.waived = Some("the step was run again".into());
                    }
                    // A step that is resumed keeps its start.
                    step.started = step.started.or(Some(entry.at));
                    step.verdict = StepVerdict::Interrupted;
                }
                self.running.insert(start.step, start.clone());
            }
            Event::StepSkip { step, why } => {
                if let Some(step) = self.steps.get_mut(step.0) {
                    (step.excused, step.message) = (true, why.clone());
                }
            }
            Event::StepEnd(end) => self.end_step(end, entry.at),
            Event::Concern { step, check, allowed, missing } => {
                self.concern(*step, *check, *allowed, missing, entry.at)
            }
            Event::End { ending } => self.ending = Some(ending.clone()),
            _ => {}
        }
    }
}
