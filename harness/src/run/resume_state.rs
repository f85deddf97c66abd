//! What a run's steps had done before it was cut short, as its journal tells it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use crate::{
    journal::{Action, Entry, Event, Intent, Memory, Request, StepId, StepVerdict},
    model::{ClusterName, ObjectRef, Time},
    signals::ProbeTotals,
};

/// A step that had started and not ended.
#[derive(Clone, Copy)]
pub struct Unfinished {
    pub started: Time,
    /// The time for which uplevel was running since then, which counts against the step's limit.
    pub watched: TimeDelta,
}

/// What the steps had done. A run that is not resumed has the default.
#[derive(Default)]
pub struct ResumeState {
    pub resumed: bool,
    pub ended: BTreeMap<StepId, StepVerdict>,
    pub unfinished: BTreeMap<StepId, Unfinished>,
    /// The steps of a `finally` that an interrupt ran ahead of their turn.
    pub after_interrupt: BTreeMap<StepId, StepVerdict>,
    /// Whether the run got as far as deleting what it had applied.
    pub cleaned_up: bool,
    /// Whether it ran its `finally`s after its journal had been lost.
    pub unrecorded: bool,
    /// For `watch`: whether an upgrade had begun.
    pub saw_upgrade: bool,
    /// The requests that were refused and taken back, by the step that made each.
    pub withdrawn: BTreeSet<(StepId, ObjectRef)>,
    pub memory: Memory,
    /// By cluster and backend.
    pub probes: BTreeMap<(ClusterName, String), ProbeTotals>,
    pub(super) intents: Vec<Intent>,
    pub(super) requests: Vec<Request>,
    /// The steps that were running at the last entry.
    running: Vec<StepId>,
    /// The probes that were running at the last entry.
    probing: Vec<(ClusterName, String)>,
    /// Whether the last entry came after an interrupt.
    interrupted: bool,
}

impl ResumeState {
    /// The state before the first entry of a journal that is being resumed.
    pub fn of_a_resumed_run() -> Self {
        Self { resumed: true, ..Self::default() }
    }

    /// Whether the step started, and was not skipped.
    pub fn began(&self, step: StepId) -> bool {
        self.unfinished.contains_key(&step)
            || self.ended.get(&step).is_some_and(|verdict| *verdict != StepVerdict::Skipped)
    }

    /// Adds the next entry of the journal. `passed` is the time since the entry before.
    pub fn take(&mut self, Entry { at, event }: &Entry, passed: TimeDelta) {
        if let Event::Resumed {} = event {
            self.running.clear();
            self.probing.clear();
            self.interrupted = false;
        }
        for step in &self.running {
            self.unfinished.entry(*step).and_modify(|step| step.watched += passed);
        }
        for probe in &self.probing {
            self.probes.entry(probe.clone()).and_modify(|probe| probe.until = *at);
        }
        match event {
            Event::Tidying {} => self.interrupted = true,
            Event::StepStart(start) if self.interrupted => {
                self.after_interrupt.insert(start.step, StepVerdict::Interrupted);
            }
            Event::StepStart(start) => {
                self.after_interrupt.remove(&start.step);
                self.unfinished
                    .entry(start.step)
                    .or_insert(Unfinished { started: *at, watched: TimeDelta::zero() });
                self.running.push(start.step);
            }
            Event::StepSkip { step, .. } if !self.interrupted => {
                self.ended.insert(*step, StepVerdict::Skipped);
            }
            Event::StepEnd(end) => {
                self.running.retain(|step| *step != end.step);
                let earlier = std::mem::replace(
                    &mut self.memory,
                    end.memory.as_deref().cloned().unwrap_or_default(),
                );
                if self.interrupted {
                    // What `finally` deletes early has to be put back too.
                    self.memory.created.retain(|made| !earlier.created.contains(made));
                    self.memory.created.splice(..0, earlier.created);
                    self.after_interrupt.insert(end.step, end.verdict);
                } else if end.verdict != StepVerdict::Interrupted {
                    self.unfinished.remove(&end.step);
                    self.ended.insert(end.step, end.verdict);
                }
            }
            Event::Intent(intent) => self.intents.push(intent.clone()),
            Event::Request(Request { withdrawal: true, step, object, .. }) => {
                self.intents.retain(|one| (one.step, &one.object) != (*step, object));
                self.requests.retain(|one| {
                    (one.step, &one.object, one.action) != (*step, object, Action::Upgrade)
                });
                self.withdrawn.insert((*step, object.clone()));
            }
            Event::Request(request) if !self.interrupted => {
                if request.action == Action::Upgrade {
                    self.withdrawn.retain(|(_, object)| *object != request.object);
                }
                self.requests.push(request.clone());
            }
            Event::Backend(backend) => {
                let probe = (backend.cluster.clone(), backend.name.clone());
                self.probes
                    .insert(probe.clone(), ProbeTotals { backend: backend.clone(), until: *at });
                if !self.probing.contains(&probe) {
                    self.probing.push(probe);
                }
            }
            _ => {}
        }
        self.cleaned_up |= self.interrupted;
    }
}
