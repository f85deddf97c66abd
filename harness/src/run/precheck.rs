//! Refuses, before anything is written, a plan that cannot be carried out on the surveyed clusters.

use std::collections::{BTreeMap, BTreeSet};

use super::{Inventory, InventoryError, inventory::unfit};
use crate::{
    driver::{Driver, NodePool},
    journal::World,
    model::{Release, Role, Version, kinds},
    plan::{Body, Goal, Plan, Subject, Upgrade},
};

impl Inventory {
    /// Returns, for each step, the release that is already known to be meant.
    pub fn precheck(
        &self,
        plan: &Plan,
        from: Option<&Version>,
    ) -> Result<Vec<Option<Release>>, InventoryError> {
        let mut upgraded = BTreeSet::new();
        let mut sizes = BTreeMap::new();
        let mut releases = Vec::new();
        for step in &plan.steps {
            let mut release = None;
            let certain = !step.is_late() && !step.conditional;
            match &step.body {
                Body::Upgrade(upgrade) => {
                    let mut drivers = self.drivers(&upgrade.subject);
                    let after_plane = upgraded
                        .iter()
                        .any(|at: &crate::model::ObjectRef| at.kind == kinds::HOSTED_CLUSTER);
                    // A later hop is resolved when it comes, since only then is it on offer.
                    drivers.retain(|driver| upgraded.insert(driver.object().clone()));
                    // A step with a saved value may name only a stand-in.
                    drivers.retain(|driver| certain || self.current(&**driver).is_ok());
                    drivers.iter().try_for_each(|driver| self.vet_start(&**driver, from))?;
                    drivers.retain(|_| certain);
                    release = self.vet_upgrade(plan, upgrade, &drivers, after_plane)?;
                }
                Body::Scale { pool, size, .. } if certain => {
                    let object = self.object(&self.node_pool(pool))?;
                    let now =
                        sizes.entry(pool.clone()).or_insert_with(|| Some(NodePool::size(object)));
                    if let Some(known) = *now {
                        let replicas = NodePool::replicas(known, *size);
                        *now = Some(Some(replicas.or_else(|why| {
                            unfit(format!("{} {why}", object.reference(&self.hub)))
                        })?));
                    }
                }
                // Any of these may resize a pool.
                Body::Scale { .. }
                | Body::Patch(_)
                | Body::Apply(_)
                | Body::Run(_)
                | Body::Custom(_) => {
                    sizes.extend(
                        self.all(&kinds::NODE_POOL)
                            .iter()
                            .map(|pool| (pool.name().to_owned(), None)),
                    );
                }
                Body::Settle(subject) if certain => drop(self.object(&*self.driver(subject))?),
                _ => {}
            }
            releases.push(release);
        }
        Ok(releases)
    }

    fn vet_start(&self, driver: &dyn Driver, from: Option<&Version>) -> Result<(), InventoryError> {
        match (self.current(driver)?.version, from) {
            (running, Some(from)) if running.as_ref() != Some(from) => {
                let running = running.map_or("no version".into(), |version| version.to_string());
                unfit(format!(
                    "{} is at {running}, not {from}; correct --from, or leave it out",
                    driver.object()
                ))
            }
            _ => Ok(()),
        }
    }

    /// Some of a fleet may have arrived already, as long as not all have.
    fn vet_upgrade(
        &self,
        plan: &Plan,
        Upgrade { goal, subject, channel, .. }: &Upgrade,
        drivers: &[Box<dyn Driver>],
        after_plane: bool,
    ) -> Result<Option<Release>, InventoryError> {
        let mut release = None;
        let mut arrived = Vec::new();
        for driver in drivers {
            let at = driver.object();
            let current = self.current(&**driver)?;
            let running = current.version.as_ref().map_or("no version".into(), Version::to_string);
            let resolved = resolve(goal, plan, &**driver, &self.world);
            // A pool rolls by version, so another image of the same version would change nothing.
            let there = match &resolved {
                Ok(release) if at.kind != kinds::NODE_POOL || release.version.is_none() => {
                    release.image == current.image
                }
                Ok(release) => release.version == current.version,
                Err(_) => current.version.clone().map(Goal::Version).as_ref() == Some(goal),
            };
            arrived.extend(there.then(|| format!("{at} is already at {running}")));
            match resolved {
                Ok(resolved) => release = Some(resolved),
                // A new channel brings new offers, and a pool takes the pullspec of its control plane.
                Err(_)
                    if there
                        || channel.is_some()
                        || (after_plane && at.kind == kinds::NODE_POOL) => {}
                Err(why) => return unfit(why),
            }
        }
        let hint = if *subject == Subject::Cluster(Role::Hub) && plan.hosted {
            ", or --suite hosted-only"
        } else {
            ""
        };
        match arrived.first().filter(|_| arrived.len() == drivers.len()) {
            Some(first) => {
                unfit(format!("{first}, so there is nothing to upgrade; choose another --to{hint}"))
            }
            None => Ok(release),
        }
    }
}

/// A pullspec is never guessed: it is given, in the profile, or on offer from the cluster.
pub fn resolve(
    goal: &Goal,
    plan: &Plan,
    driver: &dyn Driver,
    world: &World,
) -> Result<Release, String> {
    let given = plan
        .releases
        .iter()
        .map(|(version, image)| Release { version: Some(version.clone()), image: image.clone() });
    let offers = driver.offers(world);
    let mut known = given.chain(offers.iter().cloned());
    match goal {
        Goal::Image(image) => Ok(known.find(|release| release.image == *image).unwrap_or(Release { version: None, image: image.clone() })),
        Goal::Version(version) => known.find(|release| release.version.as_ref() == Some(version)).ok_or_else(|| {
            let listed: Vec<_> = offers.iter().filter_map(|offer| Some(offer.version.as_ref()?.to_string())).take(15).collect();
            format!(
                "no image is known for {version}; pass --to-image, or add it to the profile's `releases` ({} knows: {})",
                driver.object(),
                listed.join(", ")
            )
        }),
    }
}
