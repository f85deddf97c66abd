//! What one rule remembers about one object.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::Value;

use super::Trigger;
use crate::{
    model::{HumanDuration, Time},
    rules::{Check, EvalError, Rule, Scope},
};

/// Something that becomes a finding at its deadline, unless it is put right first.
#[derive(Clone, Debug, PartialEq)]
pub struct Timer {
    pub since: Time,
    pub opened: Time,
    pub deadline: Time,
    /// For how long a cluster that it depends on could not be seen.
    pub unseen: TimeDelta,
    pub trigger: Option<Arc<Trigger>>,
    /// Whether it is that of `warnAfter`, and so runs beside the rule's own.
    pub early: bool,
}

impl Timer {
    /// Whether it allows no time at all. Such a timer is for something that was seen, so an outage
    /// does not hold it up.
    pub fn is_instant(&self) -> bool {
        self.deadline == self.opened
    }

    /// The timer of a warning for the same trouble, unless this one would run out as soon.
    fn warning(&self, after: HumanDuration) -> Option<Self> {
        let deadline = (self.since + after.delta()).max(self.opened);
        (deadline < self.deadline).then(|| Self { deadline, early: true, ..self.clone() })
    }
}

/// The timers and counts that one rule's check keeps for one object.
#[derive(Debug, Default)]
pub struct Tracker {
    pub timers: Vec<Timer>,
    /// The timer that has run out, of a rule that waits for the end of the run.
    pub overdue: Option<Timer>,
    /// The value of `resetOn` while the check is false.
    reset_on: Option<Value>,
    /// `always` is false, or `when` is true.
    raised: bool,
    /// When each spell that still counts began.
    spells: Vec<Time>,
    reported: bool,
    /// The best score of `progress` so far.
    high: Option<Vec<f64>>,
}

/// The circumstances of one evaluation of a check.
pub struct Observation<'a> {
    pub now: Time,
    /// How far the cluster's clock, which `since` goes by, is ahead of that.
    pub skew: TimeDelta,
    /// Whether this is the cluster's baseline, where `since` says when an existing problem began.
    pub at_baseline: bool,
    /// The least time to allow, where the order of events is not certain.
    pub margin: HumanDuration,
    pub scope: &'a Scope<'a>,
    pub trigger: &'a Option<Arc<Trigger>>,
}

impl Tracker {
    /// Forgets the timers and the state, for when the rule does not apply.
    pub fn reset(&mut self) {
        self.timers.clear();
        self.overdue = None;
        self.reset_on = None;
        self.raised = false;
        self.high = None;
    }

    /// Evaluates the check, and opens or clears timers. Returns whether that exercised the rule.
    pub fn observe(&mut self, rule: &Rule, observation: &Observation) -> Result<bool, EvalError> {
        match &rule.check {
            Check::Always { holds, tolerate, warn_after, reset_on, .. } => {
                let broken = !holds.holds(observation.scope)?;
                if !broken {
                    self.reset();
                } else if let Some(reset_on) = reset_on {
                    let value = reset_on.evaluate(observation.scope)?;
                    if self.reset_on.replace(value.clone()).is_some_and(|old| old != value) {
                        self.extend(observation.now, *tolerate);
                    }
                }
                if self.rises(broken) {
                    self.open(rule, observation, (*tolerate).max(observation.margin))?;
                    self.timers
                        .extend(warn_after.and_then(|after| self.timers.last()?.warning(after)));
                }
                Ok(true)
            }
            Check::Spells { holds, most, within } => {
                if self.rises(!holds.holds(observation.scope)?) && !self.reported {
                    self.spells.retain(|start| {
                        within.is_none_or(|w| *start + w.delta() > observation.now)
                    });
                    self.spells.push(observation.now);
                    self.reported = self.spells.len() > *most;
                    if self.reported {
                        self.timers.push(Timer {
                            since: self.spells[0],
                            opened: observation.now,
                            deadline: observation.now,
                            unseen: TimeDelta::zero(),
                            trigger: observation.trigger.clone(),
                            early: false,
                        });
                    }
                }
                Ok(true)
            }
            Check::When { when, then, within } => {
                let fired = self.rises(when.holds(observation.scope)?);
                if fired || !self.timers.is_empty() {
                    if then.holds(observation.scope)? {
                        self.timers.clear();
                    } else if fired {
                        self.open(rule, observation, (*within).max(observation.margin))?;
                    }
                }
                Ok(fired)
            }
            Check::Progress { score, within } => {
                // A list is compared from its first number on, like the parts of a version.
                let value = score.evaluate(observation.scope)?;
                let parts = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
                let value: Option<Vec<_>> = parts.iter().map(serde_json::Value::as_f64).collect();
                let value = value
                    .ok_or_else(|| EvalError::NotNumber { expr: score.source().to_owned() })?;
                if self.high.as_ref().is_none_or(|high| value > *high) {
                    self.high = Some(value);
                    self.timers.clear();
                    self.open(rule, observation, *within)?;
                }
                Ok(true)
            }
            Check::Events { .. } | Check::AtEnd(_) => Ok(false),
        }
    }

    /// Gives the present trouble at least this much more time, even if its timer has run out.
    pub fn extend(&mut self, now: Time, by: HumanDuration) {
        self.timers.extend(self.overdue.take());
        for timer in self.timers.iter_mut().filter(|timer| !timer.early) {
            timer.deadline = timer.deadline.max(now + by.delta());
        }
    }

    /// Records a condition's value, and returns whether it has just turned true.
    fn rises(&mut self, value: bool) -> bool {
        !std::mem::replace(&mut self.raised, value) && value
    }

    /// Opens a timer.
    fn open(
        &mut self,
        rule: &Rule,
        observation: &Observation,
        allowed: HumanDuration,
    ) -> Result<(), EvalError> {
        let dated = match rule.since.as_ref().filter(|_| observation.at_baseline) {
            Some(since) => since.time(observation.scope)?,
            None => None,
        };
        let since = dated.map_or(observation.now, |dated| {
            dated.min(observation.now + observation.skew) - observation.skew
        });
        self.timers.push(Timer {
            since,
            opened: observation.now,
            deadline: (since + allowed.delta()).max(observation.now),
            unseen: TimeDelta::zero(),
            trigger: observation.trigger.clone(),
            early: false,
        });
        Ok(())
    }
}
