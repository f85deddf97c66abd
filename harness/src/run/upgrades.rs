//! What the run has asked of each object, for the steps that come later.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    journal::{Asked, Memory, Object},
    model::ObjectRef,
};

/// The upgrades that the run has requested, and the pauses that it has set.
pub struct Upgrades(RefCell<Requests>);

/// What [`Upgrades`] holds.
struct Requests {
    /// The latest request to each object.
    asked: BTreeMap<ObjectRef, Asked>,
    /// The objects whose release a `patch` changed, each as it was before.
    retargeted: BTreeMap<ObjectRef, Arc<Object>>,
    paused: Vec<ObjectRef>,
    unawaited: BTreeSet<ObjectRef>,
}

impl Upgrades {
    /// Starts from what the journal remembers, which in a new run is nothing.
    pub(super) fn recall(memory: &Memory) -> Self {
        Self(RefCell::new(Requests {
            asked: memory.asked.iter().cloned().collect(),
            retargeted: memory.retargeted.iter().cloned().collect(),
            paused: memory.paused.clone(),
            unawaited: memory.unawaited.iter().cloned().collect(),
        }))
    }

    /// Its part of what `resume` needs.
    pub(super) fn remember(&self, memory: &mut Memory) {
        let requests = self.0.borrow();
        memory.asked = requests.asked.clone().into_iter().collect();
        memory.retargeted = requests.retargeted.clone().into_iter().collect();
        memory.paused = self.paused();
        memory.unawaited = self.unawaited();
    }

    /// Notes a request that was accepted, and that somebody now has to wait for.
    pub fn note_request(&self, at: &ObjectRef, asked: Asked) {
        let mut requests = self.0.borrow_mut();
        requests.asked.insert(at.clone(), asked);
        requests.unawaited.insert(at.clone());
    }

    /// Notes that a step has seen the object's upgrade to its end.
    pub fn note_done(&self, at: &ObjectRef) {
        self.0.borrow_mut().unawaited.remove(at);
    }

    /// Notes a patch that changed the object's release, which replaces what the run had asked of it.
    pub fn note_retarget(&self, at: &ObjectRef, earlier: Arc<Object>) {
        self.forget_request(at);
        self.0.borrow_mut().retargeted.insert(at.clone(), earlier);
    }

    /// Notes that what the run had asked of the object has been replaced.
    pub fn forget_request(&self, at: &ObjectRef) {
        let mut requests = self.0.borrow_mut();
        requests.asked.remove(at);
        requests.unawaited.remove(at);
    }

    pub fn note_paused(&self, at: &ObjectRef) {
        self.0.borrow_mut().paused.push(at.clone());
    }

    pub fn note_unpaused(&self, at: &ObjectRef) {
        self.0.borrow_mut().paused.retain(|paused| paused != at);
    }

    /// Whether the run has asked any object for a release.
    pub fn any_asked(&self) -> bool {
        !self.0.borrow().asked.is_empty()
    }

    /// The run's latest request to the object.
    pub fn asked(&self, at: &ObjectRef) -> Option<Asked> {
        self.0.borrow().asked.get(at).cloned()
    }

    /// The object as it was before a `patch` changed its release, if one did.
    pub fn before_retarget(&self, at: &ObjectRef) -> Option<Arc<Object>> {
        self.0.borrow().retargeted.get(at).cloned()
    }

    /// The objects that the suite itself paused.
    pub fn paused(&self) -> Vec<ObjectRef> {
        self.0.borrow().paused.clone()
    }

    /// The objects whose upgrade no step has waited for yet.
    pub fn unawaited(&self) -> Vec<ObjectRef> {
        self.0.borrow().unawaited.iter().cloned().collect()
    }
}
