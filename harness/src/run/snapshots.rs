//! The objects that `snapshot` steps have kept, for later steps to compare with.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use crate::{journal::Object, rules::Selection};

/// The objects that a selection held at one time. There is at least one.
pub struct Snapshot {
    pub selection: Selection,
    pub objects: Vec<Arc<Object>>,
}

/// The snapshots of a run, by name.
#[derive(Default)]
pub struct Snapshots(RefCell<BTreeMap<String, Arc<Snapshot>>>);

impl Snapshots {
    pub fn keep(&self, name: &str, snapshot: Snapshot) {
        self.0.borrow_mut().insert(name.to_owned(), snapshot.into());
    }

    pub fn get(&self, name: &str) -> Option<Arc<Snapshot>> {
        self.0.borrow().get(name).cloned()
    }
}
