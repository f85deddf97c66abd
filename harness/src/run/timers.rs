//! Waiting, at the end of a run or a watch, for the rules' timers that are still open.

use super::{CATCH_UP_TIMEOUT, Observers, Session};
use crate::{journal::Event, model::HumanDuration, signals::OpenTimer};

impl Observers<'_> {
    /// Waits until every rule's timer that is open now has closed, since it may yet be a finding. A
    /// change to a timer's object may close it, so that is judged at once and not at a routine mark.
    pub async fn wait_out_timers(&self, limit: HumanDuration) {
        let Session { header, recorder, judged, console, .. } = self.session;
        self.catch_up(limit).await;
        let ended = recorder.now();
        let mut judged = judged.clone();
        recorder.append(Event::Tick {});
        let mut unseen_since = None;
        let mut caught_up = recorder.world();
        loop {
            let now = recorder.now();
            let world = recorder.world();
            // Timers stand still while a cluster cannot be seen, which may be for good.
            let mut blind =
                world.clusters().filter(|c| c.baselined && !c.left && c.blind.is_some());
            unseen_since = unseen_since.or(Some(now)).filter(|_| blind.clone().next().is_some());
            let timeout = header.time_scale.apply(CATCH_UP_TIMEOUT).delta();
            if blind.any(|one| one.given_up)
                || unseen_since.is_some_and(|since| now - since > timeout)
            {
                return;
            }
            let (open, has_moved) = {
                let judged = judged.borrow_and_update();
                let timer = judged.timers.iter().find(|timer| timer.opened <= ended);
                let has_moved = timer.is_some_and(|timer| {
                    let [then, now] = [&caught_up, &world].map(|one| one.get(&timer.object));
                    then.map(|one| one.revision()) != now.map(|one| one.revision())
                });
                let timer = timer.map(|OpenTimer { rule, object, deadline, .. }| {
                    let until = deadline.format("%H:%M:%S UTC");
                    format!("waiting to see whether {rule} holds for {object}, until {until}")
                });
                (timer.or((judged.until < ended).then(|| "judging".to_owned())), has_moved)
            };
            let Some(status) = open else { return };
            console.status(&status);
            // A cluster that cannot be seen would hold this up.
            if has_moved && unseen_since.is_none() {
                caught_up = world.clone();
                self.catch_up(limit).await;
            }
            if judged.changed().await.is_err() {
                return;
            }
        }
    }
}
