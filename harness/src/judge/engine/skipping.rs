//! When a rule need not be evaluated on a change. `stories/thorough.rs` checks that none of this
//! alters a finding.

use super::state::{BindingKey, Judge, StateKey};
use crate::{
    judge::{Trigger, rule_state::RuleState},
    rules::{Cache, Check, Footprint},
};

/// One change to an object.
#[derive(Clone, Copy)]
pub(super) struct Delta<'a> {
    pub trigger: &'a Trigger,
    /// Whether it is known already that no rule can see it.
    pub invisible: bool,
}

impl Delta<'_> {
    /// Whether the change touches anything in this footprint.
    fn shows_in(self, footprint: &Footprint) -> bool {
        let versions = self.trigger.old.as_ref().zip(self.trigger.new.as_ref());
        !self.invisible
            && versions.is_none_or(|(old, new)| footprint.tells_apart(old.json(), new.json()))
    }
}

impl Judge {
    /// Whether a rule would find nothing in a change to its own object, since it found nothing
    /// last time and cannot see the change.
    pub(super) fn skips_own_change(&self, key: &StateKey, delta: Delta) -> bool {
        let RuleState { rule, fields, .. } = &self.rules[key.rule];
        let waits_for_the_end = matches!(rule.check, Check::AtEnd(_)) && fields.bound.is_empty();
        let skips = self.context.caching.is_on()
            && self.objects.get(key).is_some_and(|state| state.up_to_date)
            && (waits_for_the_end || !delta.shows_in(&fields.own));
        if skips {
            Cache::OwnFootprint.note_use();
        }
        skips
    }

    /// Whether a rule cannot see a change to an object that this binding reads.
    pub(super) fn skips_bound_change(&self, key: &BindingKey, delta: Delta) -> bool {
        let rule_state = &self.rules[key.rule];
        // In a stream, any change may be what shows a rule that time has passed.
        let skips = self.context.caching.is_on()
            && !rule_state.reads_clock
            && !delta.shows_in(&rule_state.fields.bound[key.binding]);
        if skips {
            Cache::BindingFootprint.note_use();
        }
        skips
    }

    /// Whether a change to what a rule binds can wait for the next change to the rule's own object,
    /// which is all that `onChange` tests.
    pub(super) fn defers_bound_change(&self, key: &BindingKey) -> bool {
        let rule_state = &self.rules[key.rule];
        self.context.caching.is_on()
            && rule_state.judges_changes()
            && rule_state.watched
            && rule_state.sightings.is_complete()
    }

    /// Notes that an evaluation of a change found nothing. Once `onChange` has passed a change
    /// that it cannot see, it would pass any other such change.
    pub(super) fn note_clean_change(&mut self, key: &StateKey, delta: Delta) {
        let rule_state = &self.rules[key.rule];
        if rule_state.judges_changes()
            && !rule_state.reads_clock
            && !delta.shows_in(&rule_state.fields.own)
            && let Some(state) = self.objects.get_mut(key)
        {
            state.up_to_date = true;
        }
    }

    /// Evaluates every rule on every object again. That must find nothing new, or else the judge
    /// has missed a dependency.
    #[cfg(test)]
    pub fn evaluate_all(&mut self, sink: super::state::Sink) {
        // A rule that reads the time would learn of it sooner than the record shows it.
        for key in self.objects.keys_where(|rule| !self.rules[rule].names_now) {
            self.evaluate(&key, super::state::Occasion::Again, sink);
        }
    }
}
