//! The values that steps save for later ones.

use std::cell::RefCell;

use serde_json::Value;

use crate::{
    journal::{Memory, Vars},
    observe::{learn_secret, looks_secret},
};

/// The values that have been saved so far.
pub struct SavedVars(RefCell<Vars>);

impl SavedVars {
    /// Starts from what the journal remembers, which in a new run is nothing.
    pub(super) fn recall(memory: &Memory) -> Self {
        Self(memory.saved.clone().into())
    }

    /// Its part of what `resume` needs. A value that looks like a credential is only named.
    pub(super) fn remember(&self, memory: &mut Memory) {
        for (name, value) in self.all() {
            if looks_secret(&name, &value) {
                memory.withheld.push(name);
            } else {
                memory.saved.insert(name, value);
            }
        }
    }

    pub fn all(&self) -> Vars {
        self.0.borrow().clone()
    }

    /// Saves a value. One that is named like a credential is kept out of every output from now on.
    pub fn save(&self, name: &str, value: Value) {
        if looks_secret(name, &Value::Null) {
            value.as_str().into_iter().for_each(learn_secret);
        }
        self.0.borrow_mut().insert(name.to_owned(), value);
    }
}
