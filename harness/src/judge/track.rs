//! What one rule remembers about one object.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::Value;

use super::Trigger;
use crate::{
    model::{HumanDuration, Time, parse_time},
    rules::{Check, Rule, Scope},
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
}

impl Timer {
    /// One that allows no time at all is for something that was seen.
    pub fn is_instant(&self) -> bool {
        self.deadline == self.opened
    }
}

#[derive(Debug, Default)]
pub struct Track {
    pub timers: Vec<Timer>,
    /// `always` is false, or `when` is true.
    raised: bool,
    spells: Vec<Time>,
    reported: bool,
    high: Option<Vec<f64>>,
}

pub struct Moment<'a> {
    pub now: Time,
    /// How far the cluster's clock, which `since` goes by, is ahead of that.
    pub skew: TimeDelta,
    /// Whether this is the first look at a cluster, where `since` dates what is already so.
    pub first_sight: bool,
    /// The least time to allow, where the order of events is not certain.
    pub margin: HumanDuration,
    pub scope: &'a Scope<'a>,
    pub trigger: &'a Option<Arc<Trigger>>,
}

impl Track {
    /// The rule does not apply just now.
    pub fn rest(&mut self) {
        self.timers.clear();
        self.raised = false;
        self.high = None;
    }

    /// Whether it remembers nothing that the next look depends on.
    pub fn is_at_rest(&self) -> bool {
        self.timers.is_empty() && !self.raised && self.high.is_none()
    }

    /// Looks at the state. Returns whether that put the rule to the test.
    pub fn observe(&mut self, rule: &Rule, moment: &Moment) -> Result<bool, String> {
        match &rule.check {
            Check::Always { holds, tolerate } => {
                let broken = !holds.holds(moment.scope)?;
                if !broken {
                    self.timers.clear();
                }
                if self.rises(broken) {
                    self.open(rule, moment, (*tolerate).max(moment.margin))?;
                }
                Ok(true)
            }
            Check::Spells { holds, most, within } => {
                if self.rises(!holds.holds(moment.scope)?) && !self.reported {
                    self.spells
                        .retain(|start| within.is_none_or(|w| *start + w.delta() > moment.now));
                    self.spells.push(moment.now);
                    self.reported = self.spells.len() > *most;
                    if self.reported {
                        self.timers.push(Timer {
                            since: self.spells[0],
                            opened: moment.now,
                            deadline: moment.now,
                            unseen: TimeDelta::zero(),
                            trigger: moment.trigger.clone(),
                        });
                    }
                }
                Ok(true)
            }
            Check::When { when, then, within } => {
                let fired = self.rises(when.holds(moment.scope)?);
                if fired || !self.timers.is_empty() {
                    if then.holds(moment.scope)? {
                        self.timers.clear();
                    } else if fired {
                        self.open(rule, moment, (*within).max(moment.margin))?;
                    }
                }
                Ok(fired)
            }
            Check::Progress { score, within } => {
                // A list is compared from its first number on, like the parts of a version.
                let value = score.evaluate(moment.scope)?;
                let parts = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
                let value: Option<Vec<_>> = parts.iter().map(serde_json::Value::as_f64).collect();
                let value =
                    value.ok_or_else(|| format!("`{}` did not give a number", score.source()))?;
                if self.high.as_ref().is_none_or(|high| value > *high) {
                    self.high = Some(value);
                    self.timers.clear();
                    self.open(rule, moment, *within)?;
                }
                Ok(true)
            }
            Check::Events { .. } | Check::AtEnd(_) => Ok(false),
        }
    }

    fn rises(&mut self, value: bool) -> bool {
        !std::mem::replace(&mut self.raised, value) && value
    }

    fn open(&mut self, rule: &Rule, moment: &Moment, allowed: HumanDuration) -> Result<(), String> {
        let dated = match rule.since.as_ref().filter(|_| moment.first_sight) {
            Some(since) => latest(&since.evaluate(moment.scope)?)?,
            None => None,
        };
        let since =
            dated.map_or(moment.now, |dated| dated.min(moment.now + moment.skew) - moment.skew);
        self.timers.push(Timer {
            since,
            opened: moment.now,
            deadline: (since + allowed.delta()).max(moment.now),
            unseen: TimeDelta::zero(),
            trigger: moment.trigger.clone(),
        });
        Ok(())
    }
}

/// A time, or the latest in a list of them. Empty text is no time.
fn latest(value: &Value) -> Result<Option<Time>, String> {
    match value {
        Value::Array(items) => {
            items.iter().try_fold(None, |so_far, item| Ok(latest(item)?.max(so_far)))
        }
        Value::Null => Ok(None),
        _ if *value == "" => Ok(None),
        _ => value
            .as_str()
            .and_then(parse_time)
            .map(Some)
            .ok_or_else(|| format!("`since` gave {value}, which is not an RFC 3339 time")),
    }
}
