//! Time limits of steps and groups.

use chrono::TimeDelta;
use tokio::time::Instant;

use crate::model::{HumanDuration, Time};

/// A time limit that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    /// Its length, for messages.
    pub length: HumanDuration,
    /// When it began, by the journal's clock. Only a finding from then on can end the step.
    pub started: Time,
    pub ends: Instant,
}

impl Deadline {
    /// A limit that begins now, which is `started` by the journal's clock.
    pub fn new(length: HumanDuration, started: Time) -> Self {
        Self { length, started, ends: Instant::now() + length.duration() }
    }

    /// The limit of a step that started earlier, and has had some of its time.
    pub fn resumed(length: HumanDuration, started: Time, had: TimeDelta) -> Self {
        let left = length.duration().saturating_sub(had.to_std().unwrap_or_default());
        Self { length, started, ends: Instant::now() + left }
    }

    pub fn passed(self) -> bool {
        self.ends <= Instant::now()
    }

    /// The same limit, unless `outer` ends sooner.
    pub fn inside(self, outer: Option<Self>) -> Self {
        let sooner = outer.filter(|outer| outer.ends < self.ends);
        sooner.map_or(self, |outer| Self { started: self.started, ..outer })
    }

    /// The same limit, cut to `length` from now.
    pub fn at_most(self, length: HumanDuration) -> Self {
        self.inside(Some(Self::new(length, self.started)))
    }
}
