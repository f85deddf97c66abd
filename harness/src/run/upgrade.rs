//! The `upgrade` step, and the `wait` for one that was started earlier.

use super::{
    Runner, Stop,
    survey::resolve,
    wait::{Limit, Reads},
};
use crate::{
    driver::{Asked, Driver, Progress},
    journal::{Action, Event, Missing, Object, Request, StepId},
    plan::{Subject, Upgrade},
};

pub(super) fn reads(driver: &dyn Driver) -> Reads {
    driver.reads().iter().map(|(role, kind)| (*role, kind.into())).collect()
}

impl Runner<'_> {
    pub(super) async fn upgrade(
        &mut self,
        step: StepId,
        upgrade: &Upgrade,
        limit: &Limit,
    ) -> Result<(), Stop> {
        let driver = self.survey.driver(&upgrade.subject);
        let (at, reads) = (driver.object(), reads(&*driver));
        let world = self
            .persist(limit, || self.poll(&reads))
            .await
            .map_err(|error| Stop::unknown(error.to_string()))?;
        let release = resolve(&upgrade.goal, self.plan, &*driver, &world).map_err(Stop::unknown)?;
        self.preflight(step, upgrade, &*driver, &release, limit).await?;
        let earlier = self.read(at, limit).await?;
        let patch = driver.request(&release, upgrade.force);
        let generation = self.write(at, &patch, limit).await?.generation();
        let request = Request {
            step,
            action: Action::Upgrade,
            object: at.clone(),
            generation,
            release: Some(release.clone()),
            allow: upgrade.allow.clone(),
            patch,
        };
        self.session.recorder.append(Event::Request(request));
        let asked = Asked { release, generation, earlier: Some(earlier.clone()) };
        if upgrade.expects_refusal {
            return self.expect_refusal(step, &*driver, &asked, &earlier, limit).await;
        }
        self.asked.insert(at.clone(), asked);
        if upgrade.wait { self.settle(&upgrade.subject, limit).await } else { Ok(()) }
    }

    /// A refused request is taken back, or the cluster would act on it once the obstacle went.
    async fn expect_refusal(
        &self,
        step: StepId,
        driver: &dyn Driver,
        asked: &Asked,
        earlier: &Object,
        limit: &Limit,
    ) -> Result<(), Stop> {
        let (at, reads) = (driver.object(), reads(driver));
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
        match answer.await {
            Ok(()) => {
                return Err(Stop {
                    blamed: true,
                    ..Stop::failed("it was not refused", vec![accepted])
                });
            }
            Err(stop) if !stop.refused => return Err(stop),
            Err(stop) => self.session.console.note(&format!("as expected, {}", stop.message)),
        }
        let patch = driver.withdrawal(earlier);
        let generation = self.write(at, &patch, limit).await?.generation();
        self.note_write(step, Action::Patch, at, generation, patch);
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
    pub(super) async fn settle(&self, subject: &Subject, limit: &Limit) -> Result<(), Stop> {
        let driver = self.survey.driver(subject);
        let (at, object) = (driver.object(), self.read(driver.object(), limit).await?);
        let generation = object.generation();
        let asked = match self.asked.get(at) {
            // A pool may have been resized since.
            Some(asked) if matches!(subject, Subject::NodePool(_)) => {
                Asked { generation, ..asked.clone() }
            }
            Some(asked) => asked.clone(),
            None => {
                let release = driver.standing(&self.world(), &object).ok_or_else(|| {
                    Stop::unknown(format!("{at} asks for no release that it knows an image of"))
                })?;
                Asked { release, generation, earlier: self.retargeted.get(at).cloned() }
            }
        };
        self.wait(&reads(&*driver), limit, |world| driver.progress(world, &asked)).await
    }
}
