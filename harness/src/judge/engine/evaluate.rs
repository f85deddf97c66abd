//! Evaluates one rule on one object.

use super::{
    state::{Judge, Occasion, Sink, StateKey},
    wording,
};
use crate::{
    journal::{Access, Onset},
    judge::{
        Finding,
        bind::{BindContext, BindingLog, bind},
        context::cel_value,
        error::Undecided,
        tracker::Observation,
    },
    model::{HumanDuration, kinds},
    rules::{Check, Expr, Severity},
};

/// How far apart two receipts may be, where revisions cannot say which write came first.
const MARGIN: HumanDuration = HumanDuration::seconds(2);

/// The expression that an occasion tests directly, with no timer.
fn direct<'r>(check: &'r Check, occasion: Occasion) -> Option<&'r Expr> {
    match (check, occasion) {
        (Check::Events { create, .. }, Occasion::Created) => create.as_ref(),
        (Check::Events { change, .. }, Occasion::Changed(_)) => change.as_ref(),
        (Check::Events { delete, .. }, Occasion::Deleted) => delete.as_ref(),
        (Check::AtEnd(holds), Occasion::End) => Some(holds),
        _ => None,
    }
}

impl Judge {
    /// Evaluates a rule on an object, and records the result. Returns whether it was evaluated and
    /// found nothing.
    pub(super) fn evaluate(&mut self, key: &StateKey, occasion: Occasion, sink: Sink) -> bool {
        if self.rules[key.rule].is_abandoned() {
            self.stop_tracking(key);
            return false;
        }
        if !self.outages.is_empty()
            && self.has_gap(key)
            && !matches!(occasion, Occasion::Expired { .. })
        {
            if let Some(state) = self.objects.get_mut(key) {
                state.up_to_date = false;
            }
            return false;
        }
        #[cfg(test)]
        {
            self.evaluations += 1;
        }
        let mut log = BindingLog::default();
        let timer = self.first_timer(key);
        // A timer that has just run out is still among those that are timed.
        let had_timer = timer.is_some() || matches!(occasion, Occasion::Expired { .. });
        let checked = self.run_check(key, occasion, &mut log);
        let clean = checked == Ok(None);
        match checked {
            Ok(Some(finding)) if self.is_mistimed(key) => {
                self.rules[key.rule].mark_inconclusive(|| {
                    format!("{}: at some time that went unseen, {}", *key.object, finding.message)
                })
            }
            Ok(Some(finding)) => {
                self.rules[key.rule].violated |= !finding.early;
                sink(finding, &self.context.world);
            }
            Ok(None) => {}
            Err(why) => {
                // What cannot be evaluated must not run a timer out.
                if let Some(state) = self.objects.get_mut(key) {
                    state.tracker.reset();
                }
                self.rules[key.rule].mark_undecided(&key.object, &why);
            }
        }
        if let Some(why) = log.failed_blame.take() {
            self.rules[key.rule].mark_undecided(&key.object, &why.into());
        }
        if let Some(timer) = timer.filter(|timer| self.first_timer(key).as_ref() != Some(timer)) {
            self.check_cleared_timer(key, &timer);
        }
        let sightings = &mut self.rules[key.rule].sightings;
        log.filled.into_iter().for_each(|index| sightings.see_item_of(index));
        self.set_reads(key, log.reads);
        let Some(state) = self.objects.get_mut(key) else { return clean };
        let rule_state = &self.rules[key.rule];
        state.up_to_date = clean && !rule_state.reads_clock && !rule_state.judges_changes();
        match state.tracker.timers.iter().map(|timer| timer.deadline).min() {
            Some(deadline) => {
                self.earliest = self.earliest.min(deadline);
                self.timed.insert(key.clone())
            }
            None => had_timer && self.timed.remove(key),
        };
        clean
    }

    /// Binds the rule's names, runs its check, and builds the finding if there is one.
    fn run_check(
        &mut self,
        key: &StateKey,
        occasion: Occasion,
        log: &mut BindingLog,
    ) -> Result<Option<Finding>, Undecided> {
        let context = &self.context;
        let rule_state = &mut self.rules[key.rule];
        let Some(state) = self.objects.get_mut(key) else { return Ok(None) };
        let Some(home) = context.world.cluster(&key.object.cluster) else { return Ok(None) };
        let rule = &rule_state.rule;
        state.is_guarded_out = false;
        let object = &*state.latest;
        let expired = matches!(occasion, Occasion::Expired { .. });
        // A wildcard can always be read, but a finding must not rest on a kind that no longer can.
        let own_kind =
            (expired && rule.spec.target.kind.is_wildcard()).then(|| object.kind().into());
        if let Some(Access::Denied(why)) =
            home.access(own_kind.as_ref().unwrap_or(&rule.spec.target.kind))
        {
            return Err(Undecided::ObjectDenied { why: why.clone() });
        }
        let before = context.before(home, object);
        let mut scope = context.scope(home, rule_state.names_now);
        let projection = &self.projection;
        let old = if let Occasion::Changed(old) = occasion { old } else { object };
        scope.set_lazily("self", projection.lazy_value(object));
        if rule_state.reads_changing("before") {
            let then = before
                .map_or(&context.world, |snapshot| &snapshot.world)
                .get(&key.object)
                .filter(|then| then.uid() == object.uid())
                .unwrap_or(&state.first);
            scope.set_lazily("before", projection.lazy_value(then));
        }
        if rule.spec.on_change.is_some() {
            scope.set_lazily("oldSelf", projection.lazy_value(old));
        }
        // An alert is first seen whenever Prometheus is next read, so only its own time can date it.
        let at_baseline = matches!(occasion, Occasion::Baseline) || *object.kind() == kinds::ALERT;
        let timed = !matches!(rule.check, Check::Events { .. } | Check::AtEnd(_));
        if rule_state.guard_comes_first
            && !expired
            && !rule.guard.as_ref().map_or(Ok(true), |guard| guard.holds(&scope))?
        {
            state.tracker.reset();
            state.is_guarded_out = true;
            return Ok(None);
        }
        let may_warn = rule.warn_if.is_some() && (expired || !timed);
        let unneeded = if at_baseline || may_warn { &[][..] } else { &rule_state.dating };
        let (world, best_effort) = (&context.world, rule_state.best_effort);
        // In a stream, any change may be what shows a rule that time has passed.
        let reads_narrowly = context.caching.is_on() && !rule_state.reads_clock;
        let binding = BindContext {
            world,
            before,
            home,
            object,
            projection,
            unneeded,
            best_effort,
            reads_narrowly,
        };
        bind(&rule.query, &binding, &mut scope, log)?;

        if matches!(rule.check, Check::Events { .. }) && !rule_state.watched && log.absent.is_none()
        {
            // Whether the rule would apply to a change that left the object as it is.
            let mut unchanged = scope.clone();
            unchanged.set_lazily("oldSelf", projection.lazy_value(object));
            let applies = |guard: &Expr| guard.holds(&unchanged) == Ok(true);
            rule_state.watched = rule.pattern.is_none() && rule.guard.as_ref().is_none_or(applies);
        }
        let early = matches!(occasion, Occasion::Expired { early: true, .. });
        let test = direct(&rule.check, occasion);
        let since = match occasion {
            Occasion::Expired { since, .. } => since,
            Occasion::Deleted if timed => return Ok(None),
            _ if !timed && test.is_none() => return Ok(None),
            _ => {
                if log.absent.is_some()
                    || !rule.guard.as_ref().map_or(Ok(true), |guard| guard.holds(&scope))?
                {
                    state.tracker.reset();
                    return Ok(None);
                }
                let Some(test) = test else {
                    let margin = if log.loosely_ordered { MARGIN } else { HumanDuration::ZERO };
                    let observation = Observation {
                        now: context.now,
                        skew: home.skew,
                        at_baseline,
                        margin,
                        scope: &scope,
                        trigger: &self.trigger,
                    };
                    // A waiver covers the reason that it names, so another reason is a new spell.
                    let says = |text: &String| {
                        wording::message(rule, None, &scope, HumanDuration::ZERO).contains(text)
                    };
                    if !state.waived_for.iter().all(says) {
                        state.waived_for.clear();
                        state.tracker.reset();
                    }
                    rule_state.exercised |= state.tracker.observe(rule, &observation)?;
                    return Ok(None);
                };
                rule_state.exercised = true;
                if test.holds(&scope)? {
                    return Ok(None);
                }
                context.now
            }
        };

        if let Some(ignore_if) = &rule.ignore_if {
            scope.set("onset", cel_value(&context.onset(home, since)));
            if ignore_if.holds(&scope)? {
                return Ok(None);
            }
        }
        let mut message =
            wording::message(rule, test, &scope, HumanDuration::between(since, context.now));
        if log.loosely_ordered {
            message += &format!(" (ordered by time of receipt, within {MARGIN}, not by revision)");
        }
        if matches!(rule.check, Check::Always { .. } | Check::When { .. } | Check::Progress { .. })
            && !early
        {
            let texts = rule_state.waived_texts.iter();
            state.waived_for = texts.filter(|text| message.contains(*text)).cloned().collect();
        }
        let blamed = rule.blame.as_ref().map(|blame| blame.evaluate(&scope)).transpose();
        if let Err(why) = &blamed {
            message += &format!(" (its `blame` failed, so the object itself is named: {why})");
        }
        log.failed_blame = blamed.as_ref().err().cloned();
        let blamed = blamed
            .unwrap_or_default()
            .map(|value| wording::blamed_objects(&value, &context.world, &key.object))
            .filter(|all| !all.is_empty());
        let mut preexisting = context.before_first_step(since);
        let mut warns = early;
        if let Some(warn_if) = &rule.warn_if {
            let onset = context.onset(home, since);
            scope.set("onset", cel_value(&onset));
            warns |= warn_if.holds(&scope)?;
            preexisting |= warns && onset == Onset::Before;
        }
        Ok(Some(Finding {
            rule: rule.spec.name.clone(),
            severity: if warns { Severity::Warning } else { rule.spec.severity },
            cluster: key.object.cluster.clone(),
            step: context.steps.last().map(|step| step.name.clone()),
            at: context.now,
            since,
            message,
            blamed: !rule.spec.diagnose,
            objects: blamed.unwrap_or_else(|| vec![(*key.object).clone()]),
            preexisting,
            halts: rule.halts() && !warns,
            early,
            trigger: self.trigger.clone(),
            stall: matches!(rule.check, Check::Progress { .. }),
        }))
    }
}
