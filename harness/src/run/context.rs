//! What the steps of a run share, and each step's view of it.

use std::ops::Deref;

use super::{
    Deadline, Inventory, Observers, ReadCx, ResumeState, Session, Supplied,
    processes::Processes,
    snapshots::Snapshots,
    upgrades::Upgrades,
    vars::SavedVars,
    writer::{ClusterWriter, StepWriter},
};
use crate::{
    journal::{Memory, StepId, Vars},
    model::HumanDuration,
};

/// The state of a run. Each part has one owner, whose methods are the only way to change it.
pub struct RunCx<'a> {
    pub session: &'a Session,
    pub inventory: &'a Inventory,
    pub past: &'a ResumeState,
    pub observers: Observers<'a>,
    pub writer: ClusterWriter<'a>,
    pub upgrades: Upgrades,
    pub saved: SavedVars,
    pub processes: Processes,
    snapshots: Snapshots,
    supplied: Supplied<'a>,
}

impl<'a> RunCx<'a> {
    pub fn new(
        session: &'a Session,
        inventory: &'a Inventory,
        past: &'a ResumeState,
        supplied: Supplied<'a>,
    ) -> Self {
        Self {
            session,
            inventory,
            past,
            observers: Observers::new(session, past),
            writer: ClusterWriter::new(past),
            upgrades: Upgrades::recall(&past.memory),
            saved: SavedVars::recall(&past.memory),
            processes: Processes::default(),
            snapshots: Snapshots::default(),
            supplied,
        }
    }

    /// A time limit that begins now.
    pub fn deadline(&self, length: HumanDuration) -> Deadline {
        Deadline::new(length, self.session.recorder.now())
    }

    /// For looking and waiting outside any step.
    pub fn reader(&self, deadline: Deadline) -> ReadCx<'_> {
        ReadCx {
            session: self.session,
            inventory: self.inventory,
            observers: &self.observers,
            upgrades: &self.upgrades,
            deadline,
            supplied: &self.supplied,
        }
    }

    pub fn step(&self, id: StepId, vars: Vars, deadline: Deadline) -> StepCx<'_> {
        let reader = self.reader(deadline);
        let writer = self.writer.for_step(id, reader);
        let Self { past, processes, snapshots, .. } = self;
        StepCx { id, vars, writer, past, processes, snapshots, reader }
    }

    /// What the steps so far have left for later ones, in a run that can be resumed.
    pub fn memory(&self) -> Option<Box<Memory>> {
        self.session.resumable().then(|| {
            let mut memory = Memory { created: self.writer.created().0, ..Memory::default() };
            self.upgrades.remember(&mut memory);
            self.saved.remember(&mut memory);
            memory.processes = self.processes.started_by();
            memory.into()
        })
    }
}

/// All that a running step can use. It reads and waits as the [`ReadCx`] that it dereferences to.
pub struct StepCx<'a> {
    pub id: StepId,
    /// The variables that its expressions see.
    pub vars: Vars,
    pub writer: StepWriter<'a>,
    /// What was done before the run was resumed.
    pub past: &'a ResumeState,
    pub processes: &'a Processes,
    pub snapshots: &'a Snapshots,
    reader: ReadCx<'a>,
}

impl<'a> Deref for StepCx<'a> {
    type Target = ReadCx<'a>;

    fn deref(&self) -> &ReadCx<'a> {
        &self.reader
    }
}
