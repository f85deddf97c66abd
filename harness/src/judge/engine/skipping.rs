//! When a rule need not look at a change to its own object. `stories/thorough.rs` checks that
//! none of this alters a finding.

use std::sync::Arc;

use super::{Judge, Key};
use crate::{journal::Object, judge::Trigger, rules::Footprint};

/// What a change brings.
#[derive(Clone, Copy)]
pub(super) struct Novelty<'a> {
    pub trigger: &'a Trigger,
    /// Whether it is known already that no rule can see it.
    pub unseen: bool,
}

impl Novelty<'_> {
    pub fn shows_in(self, footprint: &Footprint) -> bool {
        let versions = self.trigger.old.as_ref().zip(self.trigger.new.as_ref());
        !self.unseen
            && versions.is_none_or(|(old, new)| footprint.tells_apart(old.json(), new.json()))
    }
}

pub(super) enum Triage {
    PassOver,
    Look(Lesson),
}

/// What will follow from a look that finds nothing.
pub(super) enum Lesson {
    Nothing,
    /// All that the rule saw is harmless, in this object or in any other.
    Harmless(Vec<u8>),
    /// `onChange` has passed a change that it cannot see, and would pass any other.
    Calm,
}

impl Judge {
    /// `steady` says that the object was and is selected, and that nothing else calls for a look.
    pub(super) fn triage(
        &mut self,
        key: &Key,
        object: &Arc<Object>,
        novelty: Novelty,
        steady: bool,
    ) -> Triage {
        let ledger = &self.ledgers[key.0];
        let shows = || novelty.shows_in(&ledger.sight.own);
        let Some(case) = self.cases.get_mut(key).filter(|case| steady && case.calm) else {
            let invisible = ledger.judges_changes() && !ledger.timely && !shows();
            return Triage::Look(if invisible { Lesson::Calm } else { Lesson::Nothing });
        };
        if !novelty.unseen && ledger.remembers() && case.track.is_at_rest() {
            let mut seen = Vec::with_capacity(512);
            seen.extend_from_slice(&case.context);
            ledger.sight.own.record(object.json(), &mut seen);
            if !ledger.is_harmless(&seen) {
                return Triage::Look(Lesson::Harmless(seen));
            }
        } else if shows() {
            return Triage::Look(Lesson::Nothing);
        }
        case.latest = object.clone();
        Triage::PassOver
    }

    pub(super) fn learn(&mut self, key: &Key, lesson: Lesson) {
        match (lesson, self.cases.get_mut(key)) {
            (Lesson::Calm, Some(case)) => case.calm = true,
            (Lesson::Harmless(seen), Some(case)) if case.track.is_at_rest() => {
                self.ledgers[key.0].note_harmless(seen)
            }
            _ => {}
        }
    }

    /// What [`Self::feed`] must agree with: nothing is trimmed, remembered or passed over, and
    /// afterwards every case is looked at again.
    #[cfg(test)]
    pub fn feed_thoroughly(&mut self, entry: &crate::journal::Entry, sink: super::Sink) {
        use super::{Lens, Occasion};

        self.lens = Lens::default();
        self.cases.values_mut().for_each(|case| case.calm = false);
        self.feed(entry, sink);
        self.lens = Lens::default();
        // A rule that reads the time would learn of it sooner than the record shows it.
        let timeless = |key: &&Key| !self.ledgers[key.0].rule.reads("now");
        for key in self.cases.keys().filter(timeless).cloned().collect::<Vec<_>>() {
            self.look(&key, Occasion::Again, sink);
        }
    }
}
