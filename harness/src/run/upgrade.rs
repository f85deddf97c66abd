//! The `upgrade` step, and the `wait` for one that was started earlier.

use std::{cell::RefCell, sync::Arc};

use futures::{StreamExt, stream};
use serde_json::json;

use super::{
    Runner, StepError,
    precheck::resolve,
    wait::{Deadline, Reads},
};
use crate::{
    driver::{Asked, Driver, Progress},
    journal::{Action, Event, Missing, Object, Request, StepId, StepVerdict},
    model::{HumanDuration, ObjectRef, Release, kinds},
    plan::{Goal, Subject, Upgrade},
};

const OFFER_PATIENCE: HumanDuration = HumanDuration::minutes(10);

pub(super) fn reads(driver: &dyn Driver) -> Reads {
    driver.reads().iter().map(|(role, kind)| (*role, kind.into())).collect()
}

impl Runner<'_> {
    /// In a fleet, the first failure lets those under way finish, and starts no more.
    pub(super) async fn upgrade(
        &self,
        step: StepId,
        upgrade: &Upgrade,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let stops = RefCell::new(Vec::new());
        let each = |driver: Box<dyn Driver>| {
            let stops = &stops;
            async move {
                if stops.borrow().is_empty() {
                    let outcome = self.upgrade_one(step, upgrade, &*driver, limit).await;
                    stops.borrow_mut().extend(outcome.err());
                }
            }
        };
        stream::iter(self.inventory.drivers(&upgrade.subject))
            .for_each_concurrent(upgrade.concurrency, each)
            .await;
        let mut stops = stops.into_inner();
        stops.sort_by_key(|stop| stop.verdict != StepVerdict::Failed);
        let merge = |mut first: StepError, other: StepError| {
            first
                .missing
                .extend(other.missing.into_iter().filter(|_| other.verdict == first.verdict));
            first
        };
        stops.into_iter().reduce(merge).map_or(Ok(()), Err)
    }

    /// A cluster learns of its updates some time after a hop has ended, or its channel has changed.
    async fn await_offer(
        &self,
        goal: &Goal,
        driver: &dyn Driver,
        limit: &Deadline,
    ) -> Result<Release, StepError> {
        let found = RefCell::new(Err("the cluster could not be read".to_owned()));
        let patience = limit.at_most(self.plan.rules.scale.apply(OFFER_PATIENCE));
        let reads = reads(driver);
        let waited = self.wait(&reads, &patience, |world| {
            *found.borrow_mut() = resolve(goal, self.plan, driver, world);
            let unknown = || Missing {
                object: driver.object().clone(),
                what: format!("does not offer {goal} yet"),
            };
            Vec::from_iter(found.borrow().is_err().then(unknown)).into()
        });
        match waited.await {
            Err(stop) if stop.halted_by.is_some() => Err(stop),
            _ => found.into_inner().map_err(StepError::unknown),
        }
    }

    /// All that comes before the request. Returns the release, and the object as it is.
    async fn prepare(
        &self,
        step: StepId,
        upgrade: &Upgrade,
        driver: &dyn Driver,
        limit: &Deadline,
    ) -> Result<(Release, Arc<Object>), StepError> {
        let at = driver.object();
        let mut release = None;
        // Nothing may be written before preflight, and a new channel may be what offers the release.
        if upgrade.channel.is_none() {
            release = Some(self.await_offer(&upgrade.goal, driver, limit).await?);
        }
        let to =
            release.as_ref().and_then(|release| release.version.clone()).or(upgrade.goal.version());
        self.preflight(step, upgrade, driver, to, limit).await?;
        if let Some(channel) = &upgrade.channel {
            let patch = json!({"spec": {"channel": channel}});
            self.request((step, Action::Patch), at, &patch, limit).await?;
        }
        let release = match release {
            Some(release) => release,
            None => self.await_offer(&upgrade.goal, driver, limit).await?,
        };
        let earlier = self.read(at, limit).await?;
        // The inventory could not know this of a step with an `if`, or of one that a command forestalled.
        let has = |known: Option<Release>| known.is_none_or(|known| known.image == release.image);
        let there = driver.current(&earlier).is_some()
            && has(driver.current(&earlier))
            && has(driver.wanted(&earlier));
        if there && !matches!(upgrade.subject, Subject::Fleet(_)) {
            return Err(StepError::unknown(format!(
                "{at} already has {release}, so there is nothing to upgrade"
            )));
        }
        self.intend(step, at, Some(&earlier), Some(&release));
        Ok((release, earlier))
    }

    /// The same, for a request that was accepted before the run was resumed.
    async fn prepared(
        &self,
        step: StepId,
        upgrade: &Upgrade,
        driver: &dyn Driver,
        limit: &Deadline,
    ) -> Result<Option<(Release, Arc<Object>)>, StepError> {
        let at = driver.object();
        let intent = self.past.intent(step, at);
        let Some((release, earlier)) =
            intent.and_then(|i| i.release.clone().zip(i.earlier.clone()))
        else {
            return Ok(None);
        };
        let wanted = driver.wanted(&*self.read(at, limit).await?);
        // One that was to be refused has been taken back, and must be made again.
        let journalled = !upgrade.expects_refusal
            && self.past.accepted(step, at, Action::Upgrade).next().is_some();
        let stands = wanted.is_some_and(|wanted| wanted.image == release.image);
        Ok((journalled || stands).then_some((release, earlier)))
    }

    async fn upgrade_one(
        &self,
        step: StepId,
        upgrade: &Upgrade,
        driver: &dyn Driver,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let at = driver.object();
        let prepared = self.prepared(step, upgrade, driver, limit).await?;
        let journalled =
            self.past.accepted(step, at, Action::Upgrade).next().filter(|_| prepared.is_some());
        let (release, earlier) = match prepared {
            Some(prepared) => prepared,
            None => self.prepare(step, upgrade, driver, limit).await?,
        };
        if upgrade.expects_refusal {
            self.withdrawals.borrow_mut().insert(at.clone(), (step, driver.withdrawal(&earlier)));
        }
        let generation = match journalled {
            Some(request) => request.generation,
            None => {
                let patch = driver.request(&release, upgrade.force);
                let generation = self.write(at, &patch, limit).await?.generation();
                self.session.recorder.append(Event::Request(Request {
                    step,
                    action: Action::Upgrade,
                    object: at.clone(),
                    generation,
                    release: Some(release.clone()),
                    allow: upgrade.allow.clone(),
                    patch,
                }));
                generation
            }
        };
        let asked = Asked { release, generation, earlier: Some(earlier.clone()) };
        if upgrade.expects_refusal {
            return self.expect_refusal(driver, &asked, &earlier, limit).await;
        }
        self.asked.borrow_mut().insert(at.clone(), asked);
        self.unawaited.borrow_mut().insert(at.clone());
        if upgrade.wait { self.settle(driver, limit).await } else { Ok(()) }
    }

    /// Takes back a request that was to be refused, or the cluster would act on it once the
    /// obstacle went. Returns the generation after that.
    pub(super) async fn withdraw(
        &self,
        at: &ObjectRef,
        limit: &Deadline,
    ) -> Result<i64, StepError> {
        let Some((step, patch)) = self.withdrawals.borrow().get(at).cloned() else { return Ok(0) };
        let generation = self.write(at, &patch, limit).await?.generation();
        self.withdrawals.borrow_mut().remove(at);
        self.note_write(step, Action::Patch, at, generation, patch);
        Ok(generation)
    }

    async fn expect_refusal(
        &self,
        driver: &dyn Driver,
        asked: &Asked,
        earlier: &Object,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let at = driver.object();
        let reads = reads(driver);
        let accepted = Missing {
            object: at.clone(),
            what: "accepted the release, where a refusal was expected".into(),
        };
        let answer = self.wait(&reads, limit, |world| {
            match world.get(at).filter(|now| driver.began(now, earlier)) {
                Some(_) => Progress::Done,
                None => driver.progress(world, asked),
            }
        });
        let Err(stop) = answer.await else {
            self.withdrawals.borrow_mut().remove(at);
            return Err(StepError {
                blamed: true,
                ..StepError::failed("it was not refused", vec![accepted])
            });
        };
        let generation = self.withdraw(at, limit).await?;
        if !stop.refused {
            return Err(stop);
        }
        self.session.console.note(&format!("as expected, {}", stop.message));
        let standing = Asked { earlier: None, ..asked.clone() };
        self.wait(&reads, limit, |world| match driver.progress(world, &standing) {
            Progress::Refused(still) => Progress::Waiting(still),
            _ if world.get(at).is_none_or(|now| now.generation() < generation) => {
                Progress::Waiting(Vec::new())
            }
            _ => Progress::Done,
        })
        .await
    }

    /// Waits for this run's request or, if it made none, for whatever the object is on its way to.
    pub(super) async fn settle(
        &self,
        driver: &dyn Driver,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let at = driver.object();
        let object = self.read(driver.object(), limit).await?;
        let generation = object.generation();
        let asked = match self.asked.borrow().get(at) {
            // A pool may have been resized since.
            Some(asked) if at.kind == kinds::NODE_POOL => Asked { generation, ..asked.clone() },
            Some(asked) => asked.clone(),
            None => {
                let release = driver.standing(&self.world(), &object).ok_or_else(|| {
                    StepError::unknown(format!(
                        "{at} asks for no release that it knows an image of"
                    ))
                })?;
                Asked { release, generation, earlier: self.retargeted.borrow().get(at).cloned() }
            }
        };
        self.wait(&reads(driver), limit, |world| driver.progress(world, &asked)).await?;
        self.unawaited.borrow_mut().remove(at);
        Ok(())
    }
}
