//! Any object for whose kind there is a target. The target says how to ask, and what "done" is.

use std::cell::RefCell;

use serde_json::Value;

use super::{
    Concern, Weight,
    stall::{Score, wait_while_moving},
};
use crate::{
    journal::{Action, Fields, Missing, Object, PreflightCheck, Seen, StepVerdict, Vars, View},
    judge::{Binder, cel_value},
    model::{GroupKind, HumanDuration, ObjectRef, Role, Time},
    rules::{Binding, CelValue, Criterion, Expr, Scope, UpgradeTarget},
    run::{Progress, Reads, StepCx, StepError},
};

/// One object on its way to a version.
pub struct TargetDriver<'a> {
    pub target: &'a UpgradeTarget,
    pub at: ObjectRef,
    pub version: &'a str,
    pub vars: &'a Vars,
}

/// What a target makes of its object at one moment.
#[derive(Default)]
struct Reading {
    running: String,
    /// The parts of `requires` and of `done` that do not hold.
    unfit: Vec<String>,
    unmet: Vec<String>,
    failure: Option<String>,
    approval: Option<ObjectRef>,
    score: Score,
}

/// What ends a wait before the upgrade is done.
enum Interruption {
    Failed(String),
    Approve(ObjectRef),
}

/// Whether two versions are one, with or without a `v` before them.
fn same(one: &str, other: &str) -> bool {
    one.trim_start_matches('v') == other.trim_start_matches('v')
}

/// What to say of each criterion that does not hold. One that cannot be evaluated does not.
fn unmet(criteria: &[Criterion], scope: &Scope) -> Vec<String> {
    let words = |Criterion { that, missing }: &Criterion| match (that.holds(scope), missing) {
        (Ok(true), _) => None,
        (Ok(false), Some(missing)) => Some(missing.render(scope)),
        (Ok(false), None) => Some(that.why_false(scope)),
        (Err(why), _) => Some(format!("`{}` cannot be evaluated: {why}", that.source())),
    };
    criteria.iter().filter_map(words).collect()
}

/// Whether an object's status has taken account of a request, which gave it this generation.
fn has_seen(object: &Object, generation: i64, earlier: &Object) -> bool {
    let stamps = object.items("status.conditions").iter().chain([object.at("status")]);
    match stamps.map(|part| part.number("observedGeneration")).max() {
        Some(1..) if object.number("status.observedGeneration") > 0 => {
            object.number("status.observedGeneration") >= generation
        }
        Some(observed @ 1..) => observed >= generation,
        _ => object.at("status") != earlier.at("status"),
    }
}

impl TargetDriver<'_> {
    pub fn reads(&self, role: Role) -> Reads {
        let ObjectRef { kind, namespace, name, .. } = self.at.clone();
        let own = crate::rules::Target {
            kind: (&kind).into(),
            namespace: Some(namespace),
            name: Some(name),
        };
        let bound = self.target.query.bindings.iter().map(Binding::target);
        [own].into_iter().chain(bound).map(|target| (role, target)).collect()
    }

    fn missing(&self, what: String) -> Missing {
        Missing { object: self.at.clone(), what }
    }

    /// Applies the target as if `version` had been asked for.
    fn read(&self, view: View, version: &str, now: Time) -> Seen<Reading> {
        let UpgradeTarget { query, .. } = self.target;
        let only = |what: String| Ok(Reading { unmet: vec![what], ..Reading::default() });
        let cluster = view.cluster(&self.at.cluster)?.live()?;
        let Some(object) = view.get(&self.at)? else { return only("is not there".into()) };
        let mut vars = self.vars.clone();
        vars.insert("version".into(), version.into());
        let mut scope = Scope::default();
        scope.set("self", object.cel_value());
        scope.set("vars", cel_value(&vars));
        scope.set("cluster", cel_value(&cluster.facts().ok()));
        scope.set("now", CelValue::time(now + cluster.skew()));
        match Binder::default().bind(query, view, &self.at.cluster, object, &mut scope) {
            Ok(true) => Ok(self.evaluate(&scope)),
            Ok(false) => only("lacks an object that its target's `with` names".into()),
            Err(why) => only(format!("cannot be followed: {why}")),
        }
    }

    fn evaluate(&self, scope: &Scope) -> Reading {
        let target = self.target;
        let holds = |test: &Option<Expr>| {
            test.as_ref().is_some_and(|test| test.holds(scope).unwrap_or_default())
        };
        let mut reading = Reading {
            unfit: unmet(&target.requires, scope),
            unmet: unmet(&target.done, scope),
            ..Reading::default()
        };
        match target.version.evaluate(scope) {
            Ok(Value::String(text)) => reading.running = text,
            Ok(Value::Null) => {}
            Ok(other) => reading.running = other.to_string(),
            Err(why) => reading.unmet.push(format!("its version cannot be evaluated: {why}")),
        }
        if let Some(failed) = target.failed.as_ref().filter(|_| holds(&target.failed)) {
            let usual = || format!("meets `{}`", failed.source());
            reading.failure =
                Some(target.message.as_ref().map_or_else(usual, |message| message.render(scope)));
        }
        let approved = target.approves.as_ref().filter(|_| holds(&target.approves_if));
        reading.approval = approved.and_then(|object| object.evaluate(scope).ok()).map(|object| {
            let kind = GroupKind::from_api_version(object.text("apiVersion"), object.text("kind"));
            ObjectRef::new(
                &self.at.cluster,
                &kind,
                object.text("metadata.namespace"),
                object.text("metadata.name"),
            )
        });
        if let Some(Ok(score)) = target.progress.as_ref().map(|score| score.evaluate(scope)) {
            let numbers = score.as_array().map_or(std::slice::from_ref(&score), Vec::as_slice);
            reading.score = numbers.iter().filter_map(Value::as_f64).collect();
        }
        reading
    }

    /// Whether it runs the version already.
    pub fn has_arrived(&self, view: View, now: Time) -> Seen<bool> {
        Ok(same(&self.read(view, self.version, now)?.running, self.version))
    }

    /// It must meet `requires`, and be done with the version that it runs.
    pub fn blockers(&self, view: View, now: Time) -> Vec<Concern> {
        let reading = self.read(view, self.version, now).and_then(|asked| {
            Ok(Reading { unfit: asked.unfit, ..self.read(view, &asked.running, now)? })
        });
        let Reading { unfit, unmet, .. } = match reading {
            Ok(reading) => reading,
            Err(unseen) => {
                return vec![Concern::unseen(PreflightCheck::UPDATE_RUNNING, &self.at, unseen)];
            }
        };
        let concern = |check, weight, what| Concern::new(check, weight, self.missing(what));
        let unfit =
            unfit.into_iter().map(|what| concern(PreflightCheck::REQUIRES, Weight::Blocks, what));
        let busy = |what| {
            concern(
                PreflightCheck::UPDATE_RUNNING,
                Weight::BlocksForNow,
                format!("is not at rest: {what}"),
            )
        };
        unfit.chain(unmet.into_iter().map(busy)).collect()
    }

    /// Waits until it is done with a request that gave it `generation`, approving whatever is due.
    /// `stall` counts only if the target has `progress`.
    pub async fn settle(
        &self,
        generation: i64,
        earlier: &Object,
        stall: HumanDuration,
        cx: &StepCx<'_>,
    ) -> Result<(), StepError> {
        let spec = &self.target.spec;
        let reads = self.reads(cx.inventory.role(&self.at.cluster));
        let read = |view: View| self.read(view, self.version, cx.session.recorder.now());
        let mut approved = Vec::new();
        loop {
            let interruption = RefCell::new(None);
            let test = |view: View| {
                let Reading { running, mut unmet, failure, approval, score, .. } = read(view)?;
                let object = view.get(&self.at)?.filter(|object| object.generation() >= generation);
                if !same(&running, self.version) || object.is_none() {
                    unmet.insert(
                        0,
                        format!(
                            "is at {}, not {}",
                            if running.is_empty() { "no version" } else { &running },
                            self.version
                        ),
                    );
                }
                let seen = object.is_some_and(|object| has_seen(object, generation, earlier));
                let due = approval
                    .filter(|at| object.is_some() && !approved.contains(at))
                    .map(Interruption::Approve);
                interruption.replace(due.or(failure.filter(|_| seen).map(Interruption::Failed)));
                unmet.retain(|_| interruption.borrow().is_none());
                Ok((
                    Progress::from(
                        unmet.into_iter().map(|what| self.missing(what)).collect::<Vec<_>>(),
                    ),
                    score,
                ))
            };
            match &self.target.progress {
                Some(_) => {
                    wait_while_moving(
                        **cx,
                        &reads,
                        spec.within.map_or(stall, |own| cx.scaled(own)),
                        test,
                    )
                    .await?
                }
                None => cx.wait(&reads, |view| Ok(test(view)?.0)).await?,
            }
            match interruption.into_inner() {
                None => return Ok(()),
                Some(Interruption::Approve(at)) => {
                    let patch = spec.approve.as_ref().map(|approval| approval.merge.clone());
                    cx.writer
                        .request(Action::Patch, &at, &patch.unwrap_or_default().into())
                        .await?;
                    approved.push(at);
                }
                Some(Interruption::Failed(what)) => {
                    let missing = vec![self.missing(what)];
                    let cleared = |view: View| {
                        Ok(if read(view)?.failure.is_none() {
                            Progress::Done
                        } else {
                            Progress::Waiting(missing.clone())
                        })
                    };
                    let tolerance = spec.tolerate.map_or(HumanDuration::ZERO, |own| cx.scaled(own));
                    match cx.within(tolerance).wait(&reads, cleared).await {
                        Ok(()) if spec.tolerate.is_some() => {}
                        Err(error)
                            if error.verdict != StepVerdict::Failed
                                || error.halted_by().is_some() =>
                        {
                            return Err(error);
                        }
                        _ => return Err(StepError::failed("the upgrade has failed", missing)),
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"observedGeneration": 1, "phase": "New"}), false)]
    #[case(json!({"observedGeneration": 2}), true)]
    #[case(json!({"conditions": [{"observedGeneration": 1}]}), false)]
    #[case(json!({"conditions": [{"observedGeneration": 1}, {"observedGeneration": 2}]}), true)]
    #[case(json!({"phase": "Failed"}), false)]
    #[case(json!({"phase": "Failed", "message": "again"}), true)]
    fn a_failure_from_before_the_request_is_not_its_answer(
        #[case] status: Value,
        #[case] seen: bool,
    ) {
        let with = |status| {
            Object::new(json!({"kind": "A", "metadata": {"name": "a"}, "status": status})).unwrap()
        };
        assert_eq!(has_seen(&with(status), 2, &with(json!({"phase": "Failed"}))), seen);
    }
}
