//! `assert`: fails unless objects are as described. A `wait` for objects is one with time to spare.

mod spec;

use std::{cell::RefCell, sync::Arc};

use futures::FutureExt;

pub use self::spec::LookSpec;
use crate::{
    journal::{Action, Object, World},
    judge::{Asserted, check_assertion, untested},
    model::{HumanDuration, ObjectRef, Release, Role, brief, kinds},
    observe::redact,
    plan::{Checked, Context, NewStep, StepKind},
    rules::{Assertion, CelValue, Count, Selection},
    run::{
        CATCH_UP_TIMEOUT, Outputs, Progress, Reads, Sighting, Step, StepCx, StepError, StepFacts,
        StepFuture,
    },
};

/// A test of objects, which must hold at once or within the time limit.
#[derive(Debug)]
pub struct Assert {
    assertion: Assertion,
    /// [`Action::Assert`] or [`Action::Wait`].
    action: Action,
}

impl StepKind for Assert {
    type Spec = LookSpec;

    const KEY: &'static str = "assert";
    const ABOUT: Option<&'static str> = Some("Fail unless objects are as described.");
    const LEAVES_ORDER_ALONE: bool = true;

    fn check(spec: LookSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        if let Some(unchanged) = spec.unchanged()? {
            let name = format!("assert {} unchanged", unchanged.snapshot);
            return Ok(vec![NewStep::new(unchanged, name, HumanDuration::ZERO)]);
        }
        Ok(vec![Self::step(spec.assertion(cx)?, Action::Assert, "assert", HumanDuration::ZERO)])
    }
}

impl Step for Assert {
    fn facts(&self) -> StepFacts {
        StepFacts {
            reads: self.assertion.query.kinds().cloned().collect(),
            metric: self.assertion.metric.clone(),
            brief: self.action == Action::Assert,
            // It can be about all of a fleet.
            needs_one_hosted: false,
            ..StepFacts::new(self.action, self.role())
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        let check = &self.assertion;
        let parts = [
            Some(describe_selection(&check.query.selection)),
            match (check.absent, check.count) {
                (true, _) if check.that.is_none() && check.matches.is_none() => {
                    Some("is absent".into())
                }
                (true, _) => Some("has none that".into()),
                (_, Count { min: 1, max: None }) => None,
                (_, count) => Some(format!("numbers {count}")),
            },
            check.matches.as_ref().map(|partial| format!("matches {}", brief(partial))),
            check.that.as_ref().map(|that| format!("satisfies {}", that.source())),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.assert(cx).boxed_local()
    }
}

impl Assert {
    /// The step, with a name that begins with `verb`.
    pub fn step(
        assertion: Assertion,
        action: Action,
        verb: &str,
        timeout: HumanDuration,
    ) -> NewStep {
        let no = if assertion.absent { "no " } else { "" };
        let name = format!("{verb} {no}{}", assertion.query.selection.target);
        let query = Some(assertion.query.clone());
        let step = NewStep::new(Self { assertion, action }, name, timeout);
        NewStep { outputs: &["self", "objects"], query, ..step }
    }

    fn role(&self) -> Role {
        self.assertion.query.selection.cluster.unwrap_or(Role::Hub)
    }

    /// Tests one state. In a fleet, `cluster: hosted` is about each hosted cluster in turn.
    fn test(&self, world: &World, cx: &StepCx) -> Asserted {
        // Secrets are masked as they are read, so what they are compared with must be masked too.
        let mut assertion = self.assertion.clone();
        assertion.matches.iter_mut().for_each(redact);
        let recorder = &cx.session.recorder;
        let mut objects = Vec::new();
        let mut missing = Vec::new();
        for name in cx.inventory.names(self.role()) {
            let Some(home) = world.cluster(&name).filter(|home| home.blind.is_none()) else {
                return Asserted::Unknown(format!("{name} cannot be seen"));
            };
            let now = recorder.now();
            match check_assertion(&assertion, world, home, &cx.vars, now) {
                Asserted::Holds(found) => {
                    let departed = recorder.departed(&name);
                    if let Some(why) = untested(&assertion, world, home, &departed, &cx.vars, now) {
                        return Asserted::Unknown(why);
                    }
                    objects.extend(found);
                }
                Asserted::Fails(found) => missing.extend(found),
                unknown => return unknown,
            }
        }
        if missing.is_empty() { Asserted::Holds(objects) } else { Asserted::Fails(missing) }
    }

    /// Refuses to name an object of another hosted cluster. Those are kept out of the run, so it
    /// would seem to be absent.
    async fn refuse_hidden(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let Selection { target, cluster, .. } = &self.assertion.query.selection;
        let shared =
            [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].iter().any(|kind| target.kind.matches(kind));
        let named = target.name.is_some() || (target.namespace.is_some() && !shared);
        if !named || *cluster != Some(Role::Hub) || target.kind.is_own() {
            return Ok(());
        }
        let hub = &cx.inventory.hub;
        let focus = cx.inventory.focus();
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let listed = cx.retry(|| cx.inventory.api.list(&target.kind, namespace, &[])).await;
        let listed = listed.map_err(StepError::inconclusive)?;
        let hidden =
            listed.iter().find(|one| target.matches(&one.reference(hub)) && !focus.admits(one));
        hidden.map_or(Ok(()), |one| Err(StepError::foreign(&one.reference(hub))))
    }

    /// Makes the step inconclusive if its namespace has not existed during the run, since nothing is
    /// ever found in a misspelt one.
    async fn check_namespace(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let Some(namespace) = &self.assertion.query.selection.target.namespace else {
            return Ok(());
        };
        let world = cx.world();
        for name in cx.inventory.names(self.role()) {
            let departed = cx.session.recorder.departed(&name);
            let present = world.cluster(&name).into_iter().flat_map(|home| home.objects());
            let shows_it = |object: &Arc<Object>| {
                object.namespace() == namespace
                    || (*object.kind() == kinds::NAMESPACE && object.name() == namespace)
            };
            if present.chain(&departed).any(shows_it) {
                continue;
            }
            let at = ObjectRef::new(&name, &kinds::NAMESPACE, "", namespace);
            let api = cx.api_of(&name)?;
            // An account that may not read the namespace cannot tell, and has been shown its objects.
            if cx.retry(|| api.get(&at)).await.is_err_and(|error| error.code() == Some(404)) {
                return Err(StepError::inconclusive(format!(
                    "there is no namespace `{namespace}`, so nothing was tested; correct it, or assert \
                     that Namespace/{namespace} is absent"
                )));
            }
        }
        Ok(())
    }

    /// Looks first at a fresh read, so that an earlier step's write cannot be missed, and then waits.
    async fn assert(&self, cx: &StepCx<'_>) -> Result<Outputs, StepError> {
        let Assertion { query, that, count, .. } = &self.assertion;
        let role = self.role();
        let mut reads: Reads = vec![(role, query.selection.target.clone())];
        let bound = query.bindings.iter();
        reads.extend(bound.map(|binding| (binding.cluster.unwrap_or(role), binding.target())));
        for name in reads.iter().flat_map(|(role, _)| cx.inventory.names(*role)) {
            cx.api_of(&name)?;
        }
        if count.allows(0) {
            cx.served(role, &query.selection.target.kind).await?;
            self.refuse_hidden(cx).await?;
            self.check_namespace(cx).await?;
        }
        if that.as_ref().is_some_and(|that| that.reads("cluster")) {
            reads.push((role, (&kinds::CLUSTER_VERSION).into()));
        }
        if reads.iter().any(|(_, target)| target.kind.is_own()) {
            cx.observers.catch_up(CATCH_UP_TIMEOUT).await;
        }
        let world = cx.retry_read(|| cx.poll(&reads)).await?;
        let latest = RefCell::new(self.test(&world, cx));
        let mut waited = Ok(Sighting::Poll);
        if matches!(*latest.borrow(), Asserted::Fails(_))
            && cx.deadline.length != HumanDuration::ZERO
        {
            let test = |world: &World| {
                latest.replace(self.test(world, cx));
                Ok(match &*latest.borrow() {
                    Asserted::Holds(_) => Progress::Done,
                    Asserted::Fails(missing) => Progress::Waiting(missing.clone()),
                    Asserted::Unknown(_) => Progress::Waiting(Vec::new()),
                })
            };
            waited = cx.first_sighting(&reads, &test).await;
        }
        match (latest.into_inner(), waited) {
            (_, Err(error)) if error.halted_by().is_some() => Err(error),
            (Asserted::Unknown(why), _) => Err(StepError::inconclusive(why)),
            (_, Err(error)) => Err(error),
            (Asserted::Fails(missing), _) => Err(StepError::failed("it does not hold", missing)),
            (Asserted::Holds(objects), Ok(sighting)) => {
                let all = CelValue::list(objects.iter().map(|one| one.cel_value()));
                let mut values = vec![("objects", all)];
                if let [only] = &*objects {
                    values.push(("self", only.cel_value()));
                }
                let watched = sighting == Sighting::Watch && self.action == Action::Wait;
                Ok(Outputs { values, watched })
            }
        }
    }
}

/// The objects that a step is about, in words.
pub fn describe_selection(selection: &Selection) -> String {
    let labels = selection.selector.as_ref().map(|selector| format!(" with labels {selector}"));
    let cluster = selection.cluster.map(|role| format!(" in {role}"));
    format!("{}{}{}", selection.target, labels.unwrap_or_default(), cluster.unwrap_or_default())
}
