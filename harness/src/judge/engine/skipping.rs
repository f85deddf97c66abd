//! When a rule need not be evaluated on a change to its own object. `stories/thorough.rs` checks that
//! none of this alters a finding.

use std::sync::Arc;

use super::state::{Judge, StateKey};
use crate::{journal::Object, judge::Trigger, rules::Footprint};

/// One change to an object.
#[derive(Clone, Copy)]
pub(super) struct Delta<'a> {
    pub trigger: &'a Trigger,
    /// Whether it is known already that no rule can see it.
    pub invisible: bool,
}

impl Delta<'_> {
    /// Whether the change touches anything in this footprint.
    pub fn shows_in(self, footprint: &Footprint) -> bool {
        let versions = self.trigger.old.as_ref().zip(self.trigger.new.as_ref());
        !self.invisible
            && versions.is_none_or(|(old, new)| footprint.tells_apart(old.json(), new.json()))
    }
}

/// Whether a rule must be evaluated on a change.
pub(super) enum Triage {
    Skip,
    Evaluate(CacheUpdate),
}

/// What to remember if the evaluation finds nothing.
pub(super) enum CacheUpdate {
    Nothing,
    /// All that the rule saw is harmless, in this object or in any other.
    Harmless(Vec<u8>),
    /// `onChange` has passed a change that it cannot see, and would pass any other.
    UpToDate,
}

impl Judge {
    /// Decides whether to evaluate a rule on a change to its own object. `steady` says that the
    /// object was and is selected, and that nothing else calls for an evaluation.
    pub(super) fn triage(
        &mut self,
        key: &StateKey,
        object: &Arc<Object>,
        delta: Delta,
        steady: bool,
    ) -> Triage {
        let rule_state = &self.rules[key.rule];
        let shows = || delta.shows_in(&rule_state.fields.own);
        let Some(state) = self.objects.get_mut(key).filter(|state| steady && state.up_to_date)
        else {
            let invisible = rule_state.judges_changes() && !rule_state.reads_clock && !shows();
            return Triage::Evaluate(if invisible {
                CacheUpdate::UpToDate
            } else {
                CacheUpdate::Nothing
            });
        };
        if !delta.invisible && rule_state.caches_harmless() && state.tracker.is_idle() {
            let mut seen = Vec::with_capacity(512);
            seen.extend_from_slice(&state.fingerprint_prefix);
            rule_state.fields.own.record(object.json(), &mut seen);
            if !rule_state.is_harmless(&seen) {
                return Triage::Evaluate(CacheUpdate::Harmless(seen));
            }
        } else if shows() {
            return Triage::Evaluate(CacheUpdate::Nothing);
        }
        state.latest = object.clone();
        Triage::Skip
    }

    /// Remembers what an evaluation that found nothing has shown.
    pub(super) fn update_cache(&mut self, key: &StateKey, update: CacheUpdate) {
        match (update, self.objects.get_mut(key)) {
            (CacheUpdate::UpToDate, Some(state)) => state.up_to_date = true,
            (CacheUpdate::Harmless(seen), Some(state)) if state.tracker.is_idle() => {
                self.rules[key.rule].note_harmless(seen)
            }
            _ => {}
        }
    }

    /// What [`Self::feed`] must agree with: nothing is trimmed, remembered or passed over, and
    /// afterwards every case is looked at again.
    #[cfg(test)]
    pub fn feed_thoroughly(&mut self, entry: &crate::journal::Entry, sink: super::state::Sink) {
        use super::state::Occasion;
        use crate::judge::projection::Projection;

        self.projection = Projection::default();
        self.objects.values_mut().for_each(|state| state.up_to_date = false);
        self.feed(entry, sink);
        self.projection = Projection::default();
        // A rule that reads the time would learn of it sooner than the record shows it.
        let timeless = |key: &&StateKey| !self.rules[key.rule].rule.reads("now");
        for key in self.objects.keys().filter(timeless).cloned().collect::<Vec<_>>() {
            self.evaluate(&key, Occasion::Again, sink);
        }
    }
}
