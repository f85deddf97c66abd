//! Takes back a request that the cluster refused. Left in the spec, it would start an upgrade
//! whenever the obstacle went, with nobody watching.

use super::driver::Answer;
use crate::{
    drivers,
    journal::{Object, View},
    model::ObjectRef,
    run::{ClusterWriter, ReadCx, StepError, WithdrawWhen, Withdrawal},
};

/// How often the object may change between a read and the write that depends on it.
const MOST_CONFLICTS: usize = 10;

/// What the object makes of the request. One that was meant to be refused counts as refused until
/// the cluster starts on it.
fn answer(at: &ObjectRef, object: &Object, planned: &Withdrawal) -> Answer {
    match drivers::of_object(at).map(|driver| driver.answer(object, &planned.asked)) {
        Some(Answer::Awaited) if planned.when == WithdrawWhen::NotBegun => Answer::Refused,
        answer => answer.unwrap_or(Answer::Moot),
    }
}

/// The same, by what was last seen. That may be from before the request.
fn last_seen(at: &ObjectRef, view: View, planned: &Withdrawal) -> Answer {
    match view
        .get(at)
        .ok()
        .flatten()
        .filter(|object| object.generation() >= planned.asked.generation)
    {
        Some(object) => answer(at, object, planned),
        None if planned.when == WithdrawWhen::NotBegun => Answer::Refused,
        None => Answer::Awaited,
    }
}

/// Takes back the run's request to an object, if the object refuses it.
pub async fn withdraw_if_refused(
    at: &ObjectRef,
    writer: &ClusterWriter<'_>,
    cx: ReadCx<'_>,
) -> Result<(), StepError> {
    let planned = writer.withdrawal(at).filter(|planned| planned.when != WithdrawWhen::Never);
    let Some(planned) = planned else { return Ok(()) };
    if last_seen(at, View::of(&cx.world()), &planned) == Answer::Moot {
        writer.cancel_withdrawal(at);
        return Ok(());
    }
    for _ in 0..MOST_CONFLICTS {
        let object = cx.read(at).await?;
        match answer(at, &object, &planned) {
            Answer::Refused if !writer.withdraw(at, &object, cx).await? => continue,
            Answer::Refused | Answer::Awaited => {}
            Answer::Moot => writer.cancel_withdrawal(at),
        }
        return Ok(());
    }
    Err(StepError::inconclusive(format!("{at} kept changing")))
}

/// Says how to take back each request that the run leaves behind and that has not been started on.
pub fn left_standing(writer: &ClusterWriter<'_>, view: View) -> Vec<String> {
    let advice = |at: &ObjectRef| {
        let planned = writer.withdrawal(at)?;
        let release = &planned.asked.release;
        let state = match last_seen(at, view, &planned) {
            Answer::Refused => format!("still holds the refused request for {release}"),
            Answer::Awaited => format!("has not yet answered the request for {release}"),
            Answer::Moot => return None,
        };
        let remedy = match planned.when {
            WithdrawWhen::Never => {
                "It was there before this run. To take it back, use `oc adm upgrade --clear` \
                                    or, on HyperShift, put the earlier spec.release.image back."
                    .into()
            }
            _ => format!("To take it back:\n  {}", patch_command(at, &planned)?),
        };
        Some(format!("{at} {state}, and will start on it as soon as it can. {remedy}"))
    };
    writer.to_withdraw().iter().filter_map(advice).collect()
}

fn patch_command(at: &ObjectRef, planned: &Withdrawal) -> Option<String> {
    let kind = format!("{}.{}", at.kind.kind.to_lowercase(), at.kind.group);
    let patch = planned.patch.to_string();
    let namespace = ["-n", &at.namespace].into_iter().filter(|_| !at.namespace.is_empty());
    let words = ["oc", "patch", &kind, &at.name].into_iter().chain(namespace);
    shlex::try_join(words.chain(["--type", "merge", "-p", &patch])).ok()
}

/// Forgets how to take back the requests that have been carried out.
pub fn forget_finished(writer: &ClusterWriter<'_>, cx: ReadCx<'_>) {
    let unawaited = cx.upgrades.unawaited();
    for at in writer.to_withdraw().iter().filter(|at| !unawaited.contains(at)) {
        let both = cx.upgrades.asked(at).zip(writer.withdrawal(at));
        if both.is_some_and(|(asked, planned)| asked.generation == planned.asked.generation) {
            writer.cancel_withdrawal(at);
        }
    }
}
