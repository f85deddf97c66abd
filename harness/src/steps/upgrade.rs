//! `upgrade`: asks a driver for a release, and waits until that is done.

mod command;
mod helm;
mod object;
mod precheck;
mod preflight;
mod spec;

use std::cell::RefCell;

use futures::{FutureExt, StreamExt, stream};

use self::spec::{Form, UpgradeSpec};
use crate::{
    drivers::{self, Driver},
    journal::{Action, Asked, Missing, PreflightFinding, StepVerdict, View},
    model::{ObjectRef, Release},
    plan::{
        Checked, Context, NewStep, ProviderName, StepKind, UPGRADE_TIMEOUT, refuse, unknown_check,
    },
    run::{
        Cause, InventoryError, NodeGroup, Outputs, Precheck, Progress, ReadCx, Step, StepCx,
        StepError, StepFacts, StepFuture, Subject, UpgradeRequest,
    },
};

/// An upgrade to one release. A list of versions is a step for each.
#[derive(Debug)]
pub struct Upgrade {
    subject: Subject,
    request: UpgradeRequest,
    /// How many of a fleet are upgraded at a time.
    concurrency: usize,
    on_kind: bool,
}

impl StepKind for Upgrade {
    type Spec = UpgradeSpec;

    const KEY: &'static str = "upgrade";
    const ABOUT: Option<&'static str> = Some(
        "Upgrade a cluster, a node pool, a Helm release or an object, and wait until it is done.",
    );

    fn check(spec: UpgradeSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        if let Some(why) = spec.allow.0.iter().find_map(|check| unknown_check(check, &cx.checks)) {
            return refuse(&["allow"], &why);
        }
        match spec.form(cx)? {
            Form::Release => {}
            Form::Helm => return Ok(vec![helm::check(spec, cx)?]),
            Form::Command => return Ok(vec![command::check(spec, cx)?]),
            Form::Object(target) => return object::check(&spec, &target, cx),
        }
        let subject = spec.subject(cx)?;
        if matches!(subject, Subject::Nodes(_)) && !cx.works_machines() {
            return refuse(
                &[],
                "uplevel does not run this cluster's machines; add `run`, with the command that upgrades it",
            );
        }
        let concurrency = spec.concurrency.map_or(1, |count| count.get() as usize);
        let step = |request| {
            let upgrade = Self {
                subject: subject.clone(),
                request,
                concurrency,
                on_kind: cx.provider == Some(ProviderName::Kind),
            };
            NewStep::new(upgrade, spec.name(&subject, cx), UPGRADE_TIMEOUT)
        };
        Ok(spec.requests(&subject, cx)?.into_iter().map(step).collect())
    }
}

/// The facts of a step that a driver carries out.
pub fn facts_of(action: Action, subject: &Subject) -> StepFacts {
    let any = ObjectRef::new(&"".into(), &subject.kind(), "", "*");
    let reads = drivers::of_object(&any).map(|driver| driver.reads()).unwrap_or_default();
    StepFacts {
        subject: Some(subject.clone()),
        reads: reads.into_iter().map(|(_, target)| target.kind).collect(),
        ..StepFacts::without_side_effects(action, subject.role())
    }
}

impl Step for Upgrade {
    fn facts(&self) -> StepFacts {
        StepFacts {
            upgrade: Some(self.request.clone()),
            allow: self.request.allow.clone(),
            ..facts_of(Action::Upgrade, &self.subject)
        }
    }

    fn describe(&self, release: Option<&Release>) -> String {
        let UpgradeRequest { goal, channel, force, wait, .. } = &self.request;
        let label = self.subject.label();
        let forced = if *force { ", forced" } else { "" };
        if let Subject::Nodes(_) = self.subject {
            let how = if self.on_kind { " with kubeadm" } else { "" };
            return format!("{label}to {goal}{how}{forced}");
        }
        let release = release.map_or(goal.to_string(), Release::to_string);
        let channel = channel.as_ref().map(|channel| format!(", on {channel}")).unwrap_or_default();
        let together = (self.concurrency > 1).then(|| format!(", {} at a time", self.concurrency));
        let hasty = if *wait { "" } else { ", not waiting" };
        format!("{label}to {release}{channel}{}{forced}{hasty}", together.unwrap_or_default())
    }

    /// An upgrade of every node leaves the workers alone if the next upgrade of nodes is theirs.
    fn adapt(&mut self, later: &[&StepFacts]) {
        let mut upgraded = later.iter().filter(|facts| facts.upgrade.is_some());
        let next = upgraded.find_map(|facts| match facts.subject {
            Some(Subject::Nodes(group)) => Some(group),
            _ => None,
        });
        if self.subject == Subject::Nodes(NodeGroup::All) && next == Some(NodeGroup::Workers) {
            self.subject = Subject::Nodes(NodeGroup::ControlPlane);
        }
    }

    fn precheck(&self, cx: &mut Precheck) -> Result<Option<Release>, InventoryError> {
        precheck::check(&self.subject, &self.request, cx)
    }

    fn preflight<'a>(&'a self, cx: ReadCx<'a>) -> StepFuture<'a, Vec<PreflightFinding>> {
        async move {
            let mut found = Vec::new();
            for driver in drivers::of_subject(&self.subject, cx.inventory) {
                found.extend(preflight::preview(&*driver, &self.request, cx).await?);
            }
            Ok(found)
        }
        .boxed_local()
    }

    /// A request that nothing has waited for may have been taken back, or may yet have to be.
    fn restore<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        async move {
            let drivers = drivers::of_subject(&self.subject, cx.inventory);
            for driver in drivers.iter().filter(|_| !self.request.wait) {
                if cx.past.withdrawn.contains(&(cx.id, driver.object().clone())) {
                    self.upgrade(&**driver, cx).await?;
                } else {
                    driver.resume(&self.request, cx).await?;
                }
            }
            Ok(())
        }
        .boxed_local()
    }

    /// In a fleet, the first failure lets those under way finish, and starts no more.
    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let errors = RefCell::new(Vec::new());
            let each = async |driver: Box<dyn Driver>| {
                if errors.borrow().is_empty() {
                    let outcome = self.upgrade(&*driver, cx).await;
                    errors.borrow_mut().extend(outcome.err());
                }
            };
            let drivers = stream::iter(drivers::of_subject(&self.subject, cx.inventory));
            drivers.for_each_concurrent(self.concurrency, each).await;
            let mut errors = errors.into_inner();
            errors.sort_by_key(|error| error.verdict != StepVerdict::Failed);
            let merge = |mut first: StepError, other: StepError| {
                if other.verdict == first.verdict {
                    first.missing.extend(other.missing);
                }
                first
            };
            errors.into_iter().reduce(merge).map_or(Ok(Outputs::default()), Err)
        }
        .boxed_local()
    }
}

impl Upgrade {
    /// Upgrades one object.
    async fn upgrade(&self, driver: &dyn Driver, cx: &StepCx<'_>) -> Result<(), StepError> {
        let request = &self.request;
        let asked = match driver.resume(request, cx).await? {
            Some(asked) => asked,
            None => {
                let outlook = driver.outlook(request, **cx).await?;
                preflight::check(driver, &outlook, request, cx).await?;
                driver.request(request, &outlook, cx).await?
            }
        };
        if request.expects_refusal {
            return expect_refusal(driver, &asked, cx).await;
        }
        cx.upgrades.note_request(driver.object(), asked);
        if request.wait { driver.await_done(**cx).await } else { Ok(()) }
    }
}

/// Waits for the request to be refused, takes it back, and waits for the refusal to clear.
async fn expect_refusal(
    driver: &dyn Driver,
    asked: &Asked,
    cx: &StepCx<'_>,
) -> Result<(), StepError> {
    let at = driver.object();
    let reads = driver.reads();
    let answer = |view: View| {
        if driver.has_begun(view, asked)? {
            Ok(Progress::Done)
        } else {
            driver.progress(view, asked)
        }
    };
    let Err(refusal) = cx.wait(&reads, answer).await else {
        cx.writer.of_run().cancel_withdrawal(at);
        let what = "accepted the release, where a refusal was expected".into();
        let accepted = vec![Missing { object: at.clone(), what }];
        return Err(StepError::failed("it was not refused", accepted).caused_by(Cause::Missing));
    };
    drivers::withdraw_if_refused(at, cx.writer.of_run(), **cx).await?;
    if refusal.cause != Cause::Refused {
        return Err(refusal);
    }
    cx.session.console.note(&format!("as expected, {refusal}"));
    let generation = cx.read(at).await?.generation();
    let standing = Asked { earlier: None, ..asked.clone() };
    let cleared = |view: View| {
        Ok(match driver.progress(view, &standing)? {
            Progress::Refused(still) => Progress::Waiting(still),
            _ if view.get(at)?.is_none_or(|now| now.generation() < generation) => {
                Progress::Waiting(Vec::new())
            }
            _ => Progress::Done,
        })
    };
    cx.wait(&reads, cleared).await
}
