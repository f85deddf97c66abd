//! Preflight: stops an upgrade at a blocker, or at a check that cannot look, before anything is written.

use std::cell::RefCell;

use crate::{
    drivers::{Concern, Driver, Outlook, Preflight, Weight, resolve},
    journal::{Event, Missing, PreflightCheck, PreflightFinding, StepVerdict, Unseen, View, World},
    model::HumanDuration,
    observe::retry_briefly,
    run::{Cause, Progress, ReadCx, Reads, StepCx, StepError, UpgradeRequest, outline},
};

/// How long a blocker that often clears by itself is given to. The ClusterVersion's copy of a gate
/// can be this far behind.
const BLOCKER_TIMEOUT: HumanDuration = HumanDuration::minutes(5);

/// Gives passing blockers time to clear, and journals whatever is let pass.
pub async fn check(
    driver: &dyn Driver,
    outlook: &Outlook,
    request: &UpgradeRequest,
    cx: &StepCx<'_>,
) -> Result<(), StepError> {
    let preflight = ready(outlook, **cx).await;
    let reads = Readable::find(&preflight, driver, outlook, **cx).await.reads;
    let default = default_target(driver, request, **cx);
    let blockers = |view: View| {
        let found = preflight.check(driver, view, outlook, cx.session.recorder.now()).concerns;
        found.into_iter().chain(default.clone()).collect()
    };
    decide(&reads, blockers, &request.allow, cx).await
}

/// The run's preflight rules, once the journal holds what only they read.
async fn ready(outlook: &Outlook, cx: ReadCx<'_>) -> Preflight {
    cx.observers.prepare_upgrade(outlook.minors() > Some(0)).await;
    Preflight::new(&cx.inventory.preflight, &cx.inventory.vars)
}

/// The same for any checks, which read these kinds.
pub async fn decide(
    reads: &Reads,
    blockers: impl Fn(View) -> Vec<Concern>,
    allow: &[PreflightCheck],
    cx: &StepCx<'_>,
) -> Result<(), StepError> {
    let stops = |concern: &Concern| {
        !matches!(concern.weight, Weight::Warns | Weight::Fails) && !allow.contains(&concern.check)
    };
    let found = RefCell::new(Vec::new());
    // The end of the last step brought the latest state up to date, so no fresh read is needed.
    let test = |view: View| {
        found.replace(blockers(view));
        Ok(progress(found.borrow().iter().filter(|one| stops(one))))
    };
    match cx.within(cx.scaled(BLOCKER_TIMEOUT)).wait(reads, test).await {
        Err(error) if error.verdict != StepVerdict::Failed || error.halted_by().is_some() => {
            return Err(error);
        }
        _ => {}
    }
    let (blockers, others): (Vec<_>, Vec<_>) = found.take().into_iter().partition(stops);
    for Concern { check, weight, missing, remedy } in others {
        let allowed = weight != Weight::Warns && allow.contains(&check);
        let fails = weight == Weight::Fails && !allowed;
        let concern = Event::Concern { step: cx.id, check, allowed, missing, fails, remedy };
        cx.session.recorder.append(concern);
    }
    stop(blockers, cx.vars.contains_key("allow")).map_or(Ok(()), Err)
}

/// What the checks find as things stand. It waits for nothing.
pub async fn preview(
    driver: &dyn Driver,
    request: &UpgradeRequest,
    cx: ReadCx<'_>,
) -> Result<Vec<PreflightFinding>, StepError> {
    let release = resolve(driver, &request.goal, cx.inventory, View::of(&cx.world())).ok();
    let outlook = driver.outlook_for(request, release, cx).await?;
    preview_of(driver, &outlook, request, cx).await
}

/// The same, given the outlook.
pub async fn preview_of(
    driver: &dyn Driver,
    outlook: &Outlook,
    request: &UpgradeRequest,
    cx: ReadCx<'_>,
) -> Result<Vec<PreflightFinding>, StepError> {
    let preflight = ready(outlook, cx).await;
    let world = Readable::find(&preflight, driver, outlook, cx).await.world;
    let checked = preflight.check(driver, View::of(&world), outlook, cx.session.recorder.now());
    Ok(effects(
        checked.concerns.into_iter().chain(default_target(driver, request, cx)),
        &request.allow,
    ))
}

/// What each concern would do to a step that allows these checks.
pub fn effects(
    concerns: impl IntoIterator<Item = Concern>,
    allow: &[PreflightCheck],
) -> Vec<PreflightFinding> {
    concerns.into_iter().map(|concern| concern.finding(allow)).collect()
}

/// Warns, at a run's first upgrade, of a target that the user did not choose.
fn default_target(driver: &dyn Driver, request: &UpgradeRequest, cx: ReadCx) -> Option<Concern> {
    let goal = cx.inventory.default_target.as_ref();
    let goal = goal.filter(|goal| **goal == request.goal && !cx.upgrades.any_asked())?;
    let what = format!(
        "goes to {goal} only because the built-in profile says so; choose a release with --to"
    );
    let missing = Missing { object: driver.object().clone(), what };
    Some(Concern::new(PreflightCheck::DEFAULT_TARGET, Weight::Warns, missing))
}

/// Whether the blockers are worth waiting for: some may clear, and none is there to stay.
fn progress<'a>(blockers: impl Iterator<Item = &'a Concern> + Clone) -> Progress {
    if blockers.clone().any(|one| one.weight == Weight::Blocks) {
        return Progress::Done;
    }
    let passing = blockers.filter(|one| one.weight == Weight::BlocksForNow);
    passing.map(|one| one.missing.clone()).collect::<Vec<_>>().into()
}

/// What the checks can read.
struct Readable {
    /// The driver's reads, and each kind that its checks need and that may be listed though not watched.
    reads: Reads,
    /// The latest state, with those kinds in it.
    world: World,
}

impl Readable {
    async fn find(
        preflight: &Preflight,
        driver: &dyn Driver,
        outlook: &Outlook,
        cx: ReadCx<'_>,
    ) -> Self {
        let mut listable = Reads::new();
        let mut tried = Reads::new();
        let mut world = cx.world();
        loop {
            let checked =
                preflight.check(driver, View::of(&world), outlook, cx.session.recorder.now());
            let mut denied =
                checked.concerns.into_iter().filter_map(|concern| match concern.weight {
                    Weight::Unseen(Some(Unseen::Denied { cluster, kind, .. })) => {
                        Some((cx.inventory.role(&cluster), (&kind).into()))
                    }
                    _ => None,
                });
            let Some(read) = denied.find(|read| !tried.contains(read)) else {
                return Self { reads: [driver.reads(), listable].concat(), world };
            };
            tried.push(read.clone());
            listable.push(read);
            match retry_briefly(|| cx.poll(&listable)).await {
                Ok(polled) => world = polled,
                Err(_) => drop(listable.pop()),
            }
        }
    }
}

/// The end of a step that these concerns stop, if there are any. It is a failure only if one of them
/// was seen. `settable` says that the suite has a variable `allow`.
fn stop(mut blockers: Vec<Concern>, settable: bool) -> Option<StepError> {
    let mut checks: Vec<_> = blockers.iter().map(|concern| concern.check.to_string()).collect();
    checks.sort();
    checks.dedup();
    let flag =
        if settable { format!(" or --set allow={}", checks.join(",")) } else { String::new() };
    let remedy =
        format!("nothing was written (to go ahead, `allow: [{}]`{flag})", checks.join(", "));
    let unseen: Vec<_> =
        blockers.extract_if(.., |one| matches!(one.weight, Weight::Unseen(_))).collect();
    let missing = |concerns: Vec<Concern>| concerns.into_iter().map(|one| one.missing).collect();
    if blockers.is_empty() {
        let unseen: Vec<_> = missing(unseen);
        let why = format!("preflight could not look, so {remedy}: {}", outline(&unseen));
        return (!unseen.is_empty()).then(|| StepError::inconclusive(why));
    }
    // An unhealthy operator may have a cause beneath it; the other blockers are their own.
    let deeper = blockers.iter().any(|one| one.check == PreflightCheck::UNHEALTHY_OPERATORS);
    let error = StepError::failed(format!("preflight stopped it, and {remedy}"), missing(blockers));
    Some(error.caused_by(if deeper { Cause::Unknown } else { Cause::Missing }))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::model::{ObjectRef, kinds};

    fn unseen() -> Weight {
        Weight::Unseen(Some(Unseen::NotRecorded { cluster: "hub".into(), kind: kinds::BUDGET }))
    }

    #[rstest]
    #[case(vec![], false, None)]
    #[case(vec![Weight::BlocksForNow], true, Some(StepVerdict::Failed))]
    #[case(vec![Weight::BlocksForNow, Weight::Blocks], false, Some(StepVerdict::Failed))]
    #[case(vec![unseen()], false, Some(StepVerdict::Inconclusive))]
    #[case(vec![unseen(), Weight::BlocksForNow], true, Some(StepVerdict::Failed))]
    fn only_a_blocker_that_was_seen_is_waited_for_or_fails_the_step(
        #[case] weights: Vec<Weight>,
        #[case] waits: bool,
        #[case] verdict: Option<StepVerdict>,
    ) {
        let object = ObjectRef::new(&"hub".into(), &kinds::NODE, "", "a");
        let missing = Missing { object, what: "is in the way".into() };
        let concern = |weight| Concern::new("budgets".into(), weight, missing.clone());
        let blockers: Vec<_> = weights.into_iter().map(concern).collect();
        assert_eq!(progress(blockers.iter()) != Progress::Done, waits);
        assert_eq!(stop(blockers, false).map(|error| error.verdict), verdict);
    }
}
