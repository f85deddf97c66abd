//! One look at one object by one rule, and the wording of what it finds.

use serde_json::Value;

use super::{Judge, Key, Sink};
use crate::{
    journal::{Access, Fields, Object, World},
    judge::{
        Finding,
        bind::{Bound, Subject, bind},
        track::Moment,
    },
    model::{GroupKind, HumanDuration, ObjectRef, Time},
    rules::{Check, Expr, Rule, Scope},
};

/// How far apart two receipts may be, where revisions cannot say which write came first.
const MARGIN: HumanDuration = HumanDuration::seconds(2);

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    FirstSight,
    Created,
    Changed(&'a Object),
    Deleted,
    /// Something that the rule reads has changed, though the object has not.
    Again,
    /// A timer ran out, for trouble that began at this time.
    Expired(Time),
    End,
}

/// The expression that an occasion puts to the test directly, with no timer.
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
    /// Returns whether it looked, and found nothing.
    pub(super) fn look(&mut self, key: &Key, occasion: Occasion, sink: Sink) -> bool {
        if !self.blind.is_empty()
            && self.is_shaken(key)
            && !matches!(occasion, Occasion::Expired(_))
        {
            self.cases.get_mut(key).into_iter().for_each(|case| case.calm = false);
            return false;
        }
        let mut bound = Bound::default();
        let timer = self.first_timer(key);
        let examined = self.examine(key, occasion, &mut bound);
        let clean = examined == Ok(None);
        match examined {
            Ok(Some(finding)) if self.is_mistimed(key) => self.ledgers[key.0].missed(|| {
                format!("{}: at some time that went unseen, {}", key.1, finding.message)
            }),
            Ok(Some(finding)) => {
                self.ledgers[key.0].violated = true;
                sink(finding, &self.setting.world);
            }
            Ok(None) => {}
            Err(why) => {
                // What cannot be evaluated must not run a timer out.
                if let Some(case) = self.cases.get_mut(key) {
                    case.track.rest();
                }
                self.ledgers[key.0].missed(|| format!("{}: {why}", key.1));
            }
        }
        if let Some(timer) = timer.filter(|timer| self.first_timer(key).as_ref() != Some(timer)) {
            self.doubt_cleared(key, &timer);
        }
        self.set_reads(key, bound.reads);
        let (ledger, Some(case)) = (&self.ledgers[key.0], self.cases.get_mut(key)) else {
            return clean;
        };
        case.calm = clean && !ledger.timely && !ledger.judges_changes();
        match case.track.timers.iter().map(|timer| timer.deadline).min() {
            Some(deadline) => {
                self.earliest = self.earliest.min(deadline);
                self.timed.insert(key.clone())
            }
            None => self.timed.remove(key),
        };
        clean
    }

    fn examine(
        &mut self,
        key: &Key,
        occasion: Occasion,
        bound: &mut Bound,
    ) -> Result<Option<Finding>, String> {
        let setting = &self.setting;
        let ledger = &mut self.ledgers[key.0];
        let (Some(case), Some(home)) =
            (self.cases.get_mut(key), setting.world.cluster(&key.1.cluster))
        else {
            return Ok(None);
        };
        let rule = &ledger.rule;
        let object = &*case.latest;
        // The last that was seen of such an object may be long out of date.
        if let Some(Access::Denied(why)) = home.access(&rule.spec.target.kind) {
            return Err(why.clone());
        }
        let before = setting.before(home, object);
        let mut scope = setting.scope(&home.name);
        let lens = &self.lens;
        let old = if let Occasion::Changed(old) = occasion { old } else { object };
        scope.set("self", lens.datum(object));
        case.context.clear();
        case.context
            .extend(key.1.cluster.as_str().bytes().chain([0xFF]).filter(|_| ledger.remembers()));
        if ledger.follows("before") {
            let then =
                before.get(&key.1).filter(|then| then.uid() == object.uid()).unwrap_or(&case.first);
            scope.set("before", lens.datum(then));
            if ledger.remembers() {
                ledger.sight.own.record(then.json(), &mut case.context);
            }
        }
        if rule.spec.on_change.is_some() {
            scope.set("oldSelf", lens.datum(old));
        }
        bind(
            &rule.query,
            &Subject { world: &setting.world, before, home, object, lens },
            &mut scope,
            bound,
        )?;

        let test = direct(&rule.check, occasion);
        let timed = !matches!(rule.check, Check::Events { .. } | Check::AtEnd(_));
        let since = match occasion {
            Occasion::Expired(since) => since,
            Occasion::Deleted if timed => return Ok(None),
            _ if !timed && test.is_none() => return Ok(None),
            _ => {
                if bound.absent.is_some()
                    || !rule.guard.as_ref().map_or(Ok(true), |guard| guard.holds(&scope))?
                {
                    case.track.rest();
                    return Ok(None);
                }
                let Some(test) = test else {
                    let first_sight = matches!(occasion, Occasion::FirstSight);
                    let margin = if bound.loosely_ordered { MARGIN } else { HumanDuration::ZERO };
                    let moment = Moment {
                        now: setting.now,
                        skew: home.skew,
                        first_sight,
                        margin,
                        scope: &scope,
                        trigger: &self.trigger,
                    };
                    ledger.exercised |= case.track.observe(rule, &moment)?;
                    return Ok(None);
                };
                ledger.exercised = true;
                if test.holds(&scope)? {
                    return Ok(None);
                }
                setting.now
            }
        };

        let mut message = word(rule, test, &scope, HumanDuration::between(since, setting.now));
        if bound.loosely_ordered {
            message += &format!(" (ordered by time of receipt, within {MARGIN}, not by revision)");
        }
        let blamed = rule.blame.as_ref().and_then(|blame| blame.eval(&scope).ok());
        let blamed = blamed
            .map(|value| references(&value, &setting.world, &key.1))
            .filter(|all| !all.is_empty());
        Ok(Some(Finding {
            rule: rule.spec.name.clone(),
            severity: rule.spec.severity,
            cluster: key.1.cluster.clone(),
            step: setting.steps.last().map(|step| step.name.clone()),
            at: setting.now,
            since,
            message,
            blamed: !rule.spec.diagnose,
            objects: blamed.unwrap_or_else(|| vec![key.1.clone()]),
            preexisting: setting.planned && setting.first_step.is_none_or(|first| since < first),
            halts: rule.halts(),
            trigger: self.trigger.clone(),
            stall: matches!(rule.check, Check::Progress { .. }),
        }))
    }
}

fn word(rule: &Rule, test: Option<&Expr>, scope: &Scope, lasted: HumanDuration) -> String {
    let default = || match (&rule.check, test) {
        (Check::Always { holds, .. }, _) => format!("`{}` is false", holds.source()),
        (Check::Spells { holds, most, .. }, _) => {
            format!("`{}` turned false more than {most} times", holds.source())
        }
        (Check::When { when, then, .. }, _) => {
            format!("`{}` turned true, but `{}` is false", when.source(), then.source())
        }
        (Check::Progress { score, .. }, _) => {
            format!("`{}` has reached no new high", score.source())
        }
        (_, test) => format!("`{}` is false", test.map_or("", Expr::source)),
    };
    let message = rule.message.as_ref().map_or_else(default, |message| message.render(scope));
    match rule.check {
        Check::Spells { .. } if lasted > HumanDuration::ZERO => format!("{message} (in {lasted})"),
        _ if lasted > HumanDuration::ZERO => format!("{message} (for {lasted})"),
        _ => message,
    }
}

/// Finds the objects that a `blame` expression gave: one, or a list.
fn references(value: &Value, world: &World, subject: &ObjectRef) -> Vec<ObjectRef> {
    let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let named = objects.iter().filter(|object| !object.text("metadata.name").is_empty());
    let locate = |object: &Value| {
        let kind = GroupKind::from_api_version(object.text("apiVersion"), object.text("kind"));
        let at = |cluster| {
            ObjectRef::new(
                cluster,
                &kind,
                object.text("metadata.namespace"),
                object.text("metadata.name"),
            )
        };
        let clusters =
            std::iter::once(&subject.cluster).chain(world.clusters().iter().map(|c| &c.name));
        let found = clusters
            .map(at)
            .find(|at| world.get(at).is_some_and(|o| o.uid() == object.text("metadata.uid")));
        found.unwrap_or_else(|| at(&subject.cluster))
    };
    named.map(locate).collect()
}
