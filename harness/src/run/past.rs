//! A run that was cut short, as its journal tells it.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use chrono::TimeDelta;

use super::session::Record;
use crate::{
    driver::rest,
    journal::{
        self, Action, Backend, Ending, Entry, Event, Intent, Memory, Reader, Request, StepId,
        StepVerdict, Writer,
    },
    model::{ClusterName, ObjectRef, Time},
    report::{Digest, RESULT_FILE, Report},
};

/// What the steps had done. A run that is not resumed has the default.
#[derive(Default)]
pub struct ResumeState {
    pub resumed: bool,
    pub ended: BTreeMap<StepId, StepVerdict>,
    /// Each with its start, and the time for which it has been watched.
    pub unfinished: BTreeMap<StepId, (Time, TimeDelta)>,
    /// The steps of a `finally` that an interrupt ran ahead of their turn.
    pub tidied: BTreeMap<StepId, StepVerdict>,
    /// Whether the run got as far as deleting what it had applied.
    pub swept: bool,
    /// Whether it tidied up after its journal had been lost.
    pub unrecorded: bool,
    /// For `watch`: whether an upgrade had begun.
    pub saw_upgrade: bool,
    pub memory: Memory,
    /// Each probe's totals, and when it stopped.
    pub backends: BTreeMap<(ClusterName, String), (Backend, Time)>,
    intents: Vec<Intent>,
    requests: Vec<Request>,
    /// The steps that were running at the last entry, and the probes.
    running: Vec<StepId>,
    probing: Vec<(ClusterName, String)>,
    tidying: bool,
}

impl ResumeState {
    pub fn intent(&self, step: StepId, at: &ObjectRef) -> Option<&Intent> {
        self.intents.iter().rfind(|intent| intent.step == step && intent.object == *at)
    }

    pub fn intents(&self, step: StepId) -> impl Iterator<Item = &Intent> {
        self.intents.iter().filter(move |intent| intent.step == step)
    }

    /// The requests that the API server is known to have accepted.
    pub fn accepted(
        &self,
        step: StepId,
        at: &ObjectRef,
        action: Action,
    ) -> impl Iterator<Item = &Request> {
        let same =
            move |one: &&Request| one.step == step && one.object == *at && one.action == action;
        self.requests.iter().rev().filter(same)
    }

    pub fn began(&self, step: StepId) -> bool {
        self.unfinished.contains_key(&step)
            || self.ended.get(&step).is_some_and(|verdict| *verdict != StepVerdict::Skipped)
    }

    /// `passed` is the time since the entry before.
    fn take(&mut self, Entry { at, event }: &Entry, passed: TimeDelta) {
        if let Event::Resumed {} = event {
            (self.running, self.probing, self.tidying) = Default::default();
        }
        for step in &self.running {
            self.unfinished.entry(*step).and_modify(|(_, watched)| *watched += passed);
        }
        for probe in &self.probing {
            self.backends.entry(probe.clone()).and_modify(|(_, until)| *until = *at);
        }
        match event {
            Event::Tidying {} => self.tidying = true,
            Event::StepStart(start) if self.tidying => {
                self.tidied.insert(start.step, StepVerdict::Interrupted);
            }
            Event::StepStart(start) => {
                self.tidied.remove(&start.step);
                self.unfinished.entry(start.step).or_insert((*at, TimeDelta::zero()));
                self.running.push(start.step);
            }
            Event::StepSkip { step, .. } if !self.tidying => {
                self.ended.insert(*step, StepVerdict::Skipped);
            }
            Event::StepEnd(end) => {
                self.running.retain(|step| *step != end.step);
                let earlier = std::mem::replace(
                    &mut self.memory,
                    end.memory.as_deref().cloned().unwrap_or_default(),
                );
                if self.tidying {
                    // What `finally` deletes early has to be put back too.
                    self.memory.created.retain(|made| !earlier.created.contains(made));
                    self.memory.created.splice(..0, earlier.created);
                    self.tidied.insert(end.step, end.verdict);
                } else if end.verdict != StepVerdict::Interrupted {
                    self.unfinished.remove(&end.step);
                    self.ended.insert(end.step, end.verdict);
                }
            }
            Event::Intent(intent) => self.intents.push(intent.clone()),
            Event::Request(request) if !self.tidying => self.requests.push(request.clone()),
            Event::Backend(backend) => {
                let probe = (backend.cluster.clone(), backend.name.clone());
                self.backends.insert(probe.clone(), (backend.clone(), *at));
                if !self.probing.contains(&probe) {
                    self.probing.push(probe);
                }
            }
            _ => {}
        }
        self.swept |= self.tidying;
    }
}

/// It holds the journal's lock.
pub struct SavedRun {
    pub folder: PathBuf,
    pub record: Record,

    pub finished: bool,
    pub deeds: ResumeState,
}

impl SavedRun {
    /// Changes nothing.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = journal::find(folder).filter(|_| folder.is_dir());
        let path = path.with_context(|| {
            format!("{} holds no journal; pass the folder of a run", folder.display())
        })?;
        let writer = match Writer::reopen(&path) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                bail!("the run in {} is still going; stop it first", folder.display())
            }
            opened => opened.with_context(|| {
                format!("cannot open {}; pass the folder of a run", path.display())
            })?,
        };
        let (header, entries) = Reader::open(&path)?;
        let digest =
            Digest::new(header.clone()).map_err(|why| anyhow!("{}: {why}", path.display()))?;
        let mut past = Self {
            folder: folder.to_owned(),
            record: Record::new(header, digest, writer),

            finished: false,
            deeds: ResumeState { resumed: true, ..ResumeState::default() },
        };
        for entry in entries {
            // What a lost line said of a step cannot be guessed.
            let entry =
                entry.context("the run cannot be resumed; `uplevel check` judges the rest")?;
            past.deeds.take(&entry, entry.at - past.record.latest);
            past.record.latest = entry.at;
            match &entry.event {
                Event::End { ending: Ending::Finished } => past.finished = true,
                Event::End { .. } => {
                    past.deeds.swept = true;
                    continue;
                }
                _ => {}
            }
            let marked = matches!(entry.event, Event::Mark { .. });
            past.record.take(entry);
            past.deeds.saw_upgrade |= marked && rest::under_way(&past.record.world);
        }
        // Where the journal was lost, only the reports show that the run got to its end.
        let result = std::fs::read_to_string(folder.join(RESULT_FILE)).unwrap_or_default();
        past.deeds.unrecorded = !past.deeds.swept && result.contains(journal::UNWRITTEN);
        past.deeds.swept |= past.deeds.unrecorded;
        Ok(past)
    }

    /// For one that has finished.
    pub fn report(&self) -> Report {
        self.record.digest.report()
    }
}
