//! What an `all` or an `exists` last said of a list, where it read nothing but that list's items.

use std::sync::{Arc, Mutex, Weak};

use crate::rules::LazyList;

/// A list never changes, so it is known by its address, which the weak pointer keeps from reuse.
#[derive(Debug, Default)]
pub struct LastAnswer(Mutex<Option<(Weak<LazyList>, bool)>>);

impl LastAnswer {
    pub fn of(&self, list: &Arc<LazyList>) -> Option<bool> {
        let last = self.0.lock().ok()?;
        let (known, answer) = last.as_ref()?;
        (known.as_ptr() == Arc::as_ptr(list)).then_some(*answer)
    }

    pub fn keep(&self, list: &Arc<LazyList>, answer: bool) {
        if let Ok(mut last) = self.0.lock() {
            *last = Some((Arc::downgrade(list), answer));
        }
    }
}
