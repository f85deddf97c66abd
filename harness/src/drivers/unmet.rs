//! Collects the parts of "done" that are not there yet.

use crate::{
    journal::{Fields, Missing, Object},
    model::ObjectRef,
    run::Progress,
};

/// The parts of "done" that are not there yet.
#[derive(Default)]
pub struct Unmet(pub Vec<Missing>);

impl Unmet {
    pub fn note(&mut self, object: &ObjectRef, what: String) {
        self.0.push(Missing { object: object.clone(), what });
    }

    /// Notes `what`, unless it is there.
    pub fn unless(&mut self, there: bool, object: &ObjectRef, what: impl FnOnce() -> String) {
        if !there {
            self.note(object, what());
        }
    }

    /// Asks for a condition to be True or, if it is not wanted, to be anything else.
    pub fn condition(&mut self, at: &ObjectRef, object: &Object, kind: &str, wanted: bool) {
        let condition = object.condition(kind);
        let there = if wanted { condition.is_true() } else { !condition.is_true() };
        self.unless(there, at, || {
            if condition.is_absent() {
                format!("does not report {kind}")
            } else {
                format!("has {condition}")
            }
        });
    }

    /// Asks for a node to be in service.
    pub fn serving(&mut self, at: &ObjectRef, node: &Object) {
        self.condition(at, node, "Ready", true);
        self.unless(!node.flag("spec.unschedulable"), at, || "is cordoned".into());
    }
}

impl From<Unmet> for Progress {
    fn from(unmet: Unmet) -> Self {
        unmet.0.into()
    }
}
