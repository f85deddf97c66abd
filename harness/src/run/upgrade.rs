//! The `upgrade` step, and the `wait` for one that was started earlier.

use super::{
    Runner, Stop,
    survey::resolve,
    wait::{Limit, Reads},
};
use crate::{
    driver::{Asked, Driver},
    journal::{Action, Event, Request, StepId},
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
        let earlier = self.read(at, limit).await?;
        let patch = driver.request(&release, upgrade.force);
        let generation = self.write(at, &patch, limit).await?.generation();
        let request = Request {
            step,
            action: Action::Upgrade,
            object: at.clone(),
            generation,
            release: Some(release.clone()),
            patch,
        };
        self.session.recorder.append(Event::Request(request));
        self.asked.insert(at.clone(), Asked { release, generation, earlier: Some(earlier) });
        if upgrade.wait { self.settle(&upgrade.subject, limit).await } else { Ok(()) }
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
                let release = driver
                    .standing(&self.world(), &object)
                    .ok_or_else(|| Stop::unknown(format!("{at} names no release")))?;
                Asked { release, generation, earlier: None }
            }
        };
        self.wait(&reads(&*driver), limit, |world| driver.progress(world, &asked)).await
    }
}
