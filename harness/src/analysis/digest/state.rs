//! What is kept of the entries, once they are in the order in which they are judged.

use std::collections::BTreeMap;

use crate::{
    analysis::{
        backends::{self, BackendResult},
        explain::explain,
        finding::Reported,
        result::StepResult,
        state_changes::FirstStates,
    },
    diagnose::Diagnoser,
    journal::{
        Action, Ending, Entry, Event, Header, Missing, PreflightEffect, PreflightFinding,
        Readiness, StepEnd, StepId, StepStart, StepVerdict, View, World,
    },
    judge::{Finding, FreshnessBuffer, InvalidRule, Judge},
    model::{ClusterName, ObjectRef, Time, kinds},
    rules::{RuleName, Severity},
};

/// The judge, and the findings, step results and probe totals so far.
pub struct DigestState {
    pub header: Header,
    pub gate: FreshnessBuffer,
    pub judge: Judge,
    pub diagnoser: Diagnoser,
    pub findings: Vec<Reported>,
    pub steps: Vec<StepResult>,
    running: BTreeMap<StepId, RunningStep>,
    pub first_servers: BTreeMap<ClusterName, String>,
    pub first_states: FirstStates,
    pub backends: Vec<BackendResult>,
    pub doubts: Vec<String>,
    /// What `uplevel preflight` found.
    pub readiness: Option<Readiness>,
    pub ending: Option<Ending>,
    pub judged_until: Time,
}

/// A step that has begun, and the clusters as they were then.
struct RunningStep {
    start: StepStart,
    world: World,
}

/// The time between two moments, to the millisecond.
pub fn seconds(start: Time, end: Time) -> f64 {
    (end - start).num_milliseconds() as f64 / 1000.0
}

impl DigestState {
    /// The state before the first entry, with every step skipped.
    pub fn new(header: Header) -> Result<Self, InvalidRule> {
        let steps = header.steps.iter().map(|step| StepResult {
            name: step.name.clone(),
            verdict: StepVerdict::Skipped,
            seconds: 0.0,
            message: String::new(),
            missing: Vec::new(),
            left_out: false,
            started: None,
        });
        Ok(Self {
            gate: FreshnessBuffer::default(),
            judge: Judge::new(&header)?,
            diagnoser: Diagnoser::new(&header),
            findings: Vec::new(),
            steps: steps.collect(),
            running: BTreeMap::new(),
            first_servers: BTreeMap::new(),
            first_states: FirstStates::default(),
            backends: Vec::new(),
            doubts: Vec::new(),
            readiness: None,
            ending: None,
            judged_until: header.started,
            header,
        })
    }

    /// Hands an entry to the judge, and notes each entry that the judge has got past.
    pub fn admit(&mut self, entry: Entry) {
        self.gate.push(entry);
        while let Some(entry) = self.gate.pass(&mut self.judge, &mut |finding, world| {
            let diagnosis = self.diagnoser.diagnose(&finding, View::of(world));
            self.findings.push(explain(finding, diagnosis, world, &self.header));
        }) {
            self.note(&entry);
        }
    }

    /// Keeps what the report needs of an entry that has been judged.
    fn note(&mut self, entry: &Entry) {
        self.judged_until = self.judged_until.max(entry.at);
        self.first_states.note(entry, self.judge.world());
        backends::record(&mut self.backends, &entry.event);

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
                let world = self.judge.world().clone();
                self.running.insert(start.step, RunningStep { start: start.clone(), world });
            }
            Event::StepSkip { step, why } => {
                if let Some(step) = self.steps.get_mut(step.0) {
                    step.left_out = true;
                    step.message = why.clone();
                }
            }
            Event::StepEnd(end) => self.end_step(end, entry.at),
            Event::Concern { step, check, allowed, missing, fails, remedy } => {
                let effect = match (allowed, fails) {
                    (true, _) => PreflightEffect::Allowed,
                    (_, true) => PreflightEffect::Blocks,
                    _ => PreflightEffect::Warns,
                };
                let (check, missing, remedy) = (check.clone(), missing.clone(), remedy.clone());
                self.concern(
                    Some(*step),
                    &PreflightFinding { check, effect, missing, remedy },
                    entry.at,
                )
            }
            Event::Readiness(readiness) => {
                let seen =
                    readiness.found.iter().filter(|one| one.effect != PreflightEffect::Unseen);
                seen.for_each(|found| self.concern(None, found, entry.at));
                self.readiness = Some(readiness.clone());
            }
            Event::End { ending } => {
                self.ending = Some(ending.clone());
                if self.steps.is_empty() && self.judge.saw_only_workloads() {
                    self.doubts.push("no rule about the cluster applied, only those about what runs on it; give it the cluster's version, operators or nodes".into());
                }
            }
            _ => {}
        }
    }

    /// Makes a finding of what preflight found. A blocker that its step allows is reported as a
    /// waived error, so that it stays in sight.
    fn concern(&mut self, step: Option<StepId>, found: &PreflightFinding, at: Time) {
        let PreflightFinding { check, effect, missing, remedy } = found;
        let finding = Finding {
            rule: check.rule_name(),
            severity: if *effect == PreflightEffect::Warns {
                Severity::Warning
            } else {
                Severity::Error
            },
            cluster: missing.object.cluster.clone(),
            step: step.and_then(|step| Some(self.running.get(&step)?.start.name.clone())),
            at,
            since: at,
            message: missing.what.clone(),
            objects: vec![missing.object.clone()],
            blamed: true,
            preexisting: false,
            halts: false,
            trigger: None,
            stall: false,
            early: false,
        };
        let allower = if step.is_some() { "the step" } else { "the command" };
        let allowed =
            (*effect == PreflightEffect::Allowed).then(|| format!("{allower} allows `{check}`"));
        let world = self.judge.world();
        let diagnosis = self.diagnoser.diagnose(&finding, View::of(world));
        let mut reported = explain(finding, diagnosis, world, &self.header);
        reported.waived = allowed.or(reported.waived);
        if let Some(link) = reported.chain.first_mut().filter(|_| remedy.is_some()) {
            link.says.clone_from(&missing.what);
            link.remedy.clone_from(remedy);
            reported.remedy.clone_from(remedy);
        }
        self.findings.push(reported);
    }

    /// Records how a step ended. A step that fails is a finding too.
    fn end_step(&mut self, end: &StepEnd, at: Time) {
        let Some((RunningStep { start, world: before }, step)) =
            self.running.remove(&end.step).zip(self.steps.get_mut(end.step.0))
        else {
            return;
        };
        let since = step.started.unwrap_or(at);
        step.verdict = end.verdict;
        step.seconds = seconds(since, at);
        step.message = end.message.clone();
        step.missing = end.missing.iter().map(Missing::to_string).collect();
        if end.verdict != StepVerdict::Failed {
            return;
        }
        let mut objects: Vec<_> =
            end.missing.iter().map(|missing| missing.object.clone()).collect();
        objects.dedup();
        let finding = Finding {
            rule: RuleName(RuleName::STEP.into()),
            severity: Severity::Error,
            cluster: start.cluster,
            step: Some(start.name),
            at,
            since,
            message: end.message.clone(),
            objects: if objects.is_empty() { start.object.into_iter().collect() } else { objects },
            blamed: end.blamed,
            preexisting: false,
            halts: false,
            trigger: None,
            stall: false,
            early: false,
        };
        let world = self.judge.world();
        let mut diagnose =
            |finding| self.diagnoser.diagnose_step(finding, View::of(world), View::of(&before));
        // A Helm release, or every node, is no object to start from. It is blamed if nothing else is.
        let is_abstract = |at: &ObjectRef| at.kind == kinds::HELM_RELEASE || at.name == "*";
        let bare = Finding { objects: Vec::new(), ..finding.clone() };
        let elsewhere = (end.missing.is_empty() && finding.objects.iter().any(is_abstract))
            .then(|| diagnose(&bare));
        let diagnosis =
            elsewhere.filter(|found| !found.chain.is_empty()).unwrap_or_else(|| diagnose(&finding));
        let mut reported = explain(finding, diagnosis, world, &self.header);
        for link in reported.chain.iter_mut().filter(|link| link.depth == 0) {
            let unrecorded = self.judge.world().get(&link.object).is_none();
            if let Some(missing) = end.missing.iter().find(|missing| {
                missing.object == link.object
                    && (unrecorded || end.blamed || start.action == Action::Assert)
            }) {
                link.says = missing.what.clone();
            }
        }
        // What else the step was still waiting for may be perfectly healthy.
        if let Some(cause) = self
            .findings
            .iter()
            .rev()
            .find(|cause| Some(&cause.rule) == end.halted_by.as_ref() && cause.fails())
        {
            reported.blame = cause.blame.clone();
            reported.chain = cause.chain.clone();
        }
        self.findings.push(reported);
    }
}
