//! Refuses, before the run's first write, an upgrade that cannot be done or that has been.

use crate::{
    drivers::{self, Driver, resolve},
    model::{Release, Role, Version},
    run::{Goal, InventoryError, Precheck, Subject, UpgradeRequest},
};

/// Checks one step. Returns the release that it is already known to mean.
pub fn check(
    subject: &Subject,
    request: &UpgradeRequest,
    cx: &mut Precheck,
) -> Result<Option<Release>, InventoryError> {
    let inventory = cx.inventory;
    let mut checked = Vec::new();
    for driver in drivers::of_subject(subject, inventory) {
        // A later hop is resolved when it comes, since only then is it on offer.
        if !cx.upgraded.insert(driver.object().clone()) {
            continue;
        }
        let current = match current(&*driver, cx) {
            // A step with a saved value may name only a stand-in.
            Err(_) if !cx.certain => None,
            current => current?,
        };
        let Some(current) = current else { continue };
        if let Some(from) = cx.from.filter(|from| current.version.as_ref() != Some(from)) {
            return Err(InventoryError::Unfit(format!(
                "{} is at {}, not {from}; correct --from, or leave it out",
                driver.object(),
                running(&current)
            )));
        }
        checked.extend(cx.certain.then_some((driver, current)));
    }
    let mut release = None;
    let mut arrived = Vec::new();
    for (driver, current) in &checked {
        let resolved = resolve(&**driver, &request.goal, inventory, inventory.view());
        let same = match &resolved {
            Ok(release) => driver.has(current, release),
            Err(_) => current.version.clone().map(Goal::Version).as_ref() == Some(&request.goal),
        };
        let under_way = driver.under_way(inventory.view()).unwrap_or_default();
        // A pool keeps its old version until a rollout ends, and can be sent back to it.
        let goes_back = under_way && resolved.as_ref().is_ok_and(|to| to.image != current.image);
        let there = same && !goes_back;
        let at = driver.object();
        if there && under_way && !request.in_fleet {
            return Err(InventoryError::Unfit(format!(
                "{at} is already on its way to {}; follow that with `uplevel watch`, or carry on \
                 the run that began it with `uplevel resume`",
                request.goal
            )));
        }
        arrived.extend(there.then(|| format!("{at} is already at {}", running(current))));
        // A new channel brings new offers, and a pool takes the pullspec of its control plane.
        let offered_later = request.channel.is_some()
            || cx.upgraded.iter().any(|at| Some(&at.kind) == driver.learns_from().as_ref());
        match resolved {
            Ok(resolved) => release = Some(resolved),
            Err(_) if there || offered_later => {}
            Err(why) => return Err(InventoryError::Unfit(why.to_string())),
        }
    }
    // Some of a fleet may have arrived already, as long as not all have.
    let Some(first) = arrived.first().filter(|_| arrived.len() == checked.len()) else {
        return Ok(release);
    };
    let hosts = *subject == Subject::Cluster(Role::Hub) && !inventory.guests.is_empty();
    let hint = if hosts { ", or --suite hosted-only" } else { "" };
    Err(InventoryError::Unfit(format!(
        "{first}, so there is nothing to upgrade; choose another --to{hint}"
    )))
}

/// What the object runs now, or `None` if that cannot be known ahead of the step.
fn current(driver: &dyn Driver, cx: &Precheck) -> Result<Option<Release>, InventoryError> {
    let at = driver.object();
    cx.inventory.object(at)?;
    match driver.current(cx.inventory.view()) {
        Ok(None) => {
            Err(InventoryError::Unfit(format!("{at} reports no release yet; wait for its install")))
        }
        current => Ok(current.ok().flatten()),
    }
}

fn running(current: &Release) -> String {
    current.version.as_ref().map_or("no version".into(), Version::to_string)
}
