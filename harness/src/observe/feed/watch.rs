//! One watch of a feed's kind, and what its end shows.

use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::debug;

use super::{CACHE_LAG, Feed, Health, SILENCE, WATCH_PROBATION, change_of, state::WatchEnd};
use crate::{
    journal::{Event, Fields, Object},
    model::Revision,
    observe::{ApiError, api::usual_watch_length, context::FeedContext, discovery::Resource},
};

/// A change that comes this soon after a watch has opened was waiting for it.
const BACKLOG: Duration = Duration::from_secs(1);
/// How long past its time a watch may stay open, before its connection is given up.
const OVERRUN: Duration = Duration::from_secs(10);

/// Whether a watch that has just ended lasted for as long as was asked.
pub(super) fn ran_its_time(opened: Instant, length: Duration) -> bool {
    opened.elapsed() + Duration::from_secs(1) >= length
}

/// Up to when such a watch has delivered everything. With a change just before its end, others may
/// have been queued behind that one.
pub(super) fn drained_until(last_change: Instant) -> Option<Instant> {
    (last_change.elapsed() > CACHE_LAG).then(|| Instant::now() - CACHE_LAG)
}

impl Feed {
    /// Journals the events of one watch.
    pub(super) async fn watch(
        &self,
        cx: &FeedContext,
        resource: &Resource,
    ) -> Result<WatchEnd, ApiError> {
        let from = self.progress.borrow().delivered;
        let ordered = self.progress.borrow().ordered();
        let length = usual_watch_length();
        debug!(cluster = %cx.cluster, kind = %self.kind, %from, ?length, "watch starting");
        let mut events = std::pin::pin!(cx.api.watch(resource, from, length).await?);
        let opened = Instant::now();
        let mut probation = std::pin::pin!(sleep(WATCH_PROBATION));
        let mut overrun = std::pin::pin!(sleep_until(opened + length + OVERRUN));
        if self.progress.borrow().health == Health::Starting {
            self.set_health(Health::Live);
        }
        let heard = self.progress.borrow().heard;
        let mut silent_since = heard
            .filter(|heard| (cx.recorder.now() - *heard).to_std().is_ok_and(|gap| gap > SILENCE));
        let mut last_change = opened;
        let mut was_advanced = false;
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                () = &mut overrun => return Ok(WatchEnd::Overran),
                () = self.refresh.notified() => return Ok(WatchEnd::Refreshed),
                () = self.woken.notified() => {
                    debug!(cluster = %cx.cluster, kind = %self.kind, "a list failed, so its watch is dropped");
                    return Err(ApiError::Refused { code: 410, message: format!("{} could not be listed", self.kind) });
                }
                () = &mut probation, if self.progress.borrow().health != Health::Live => {
                    self.set_health(Health::Live);
                    continue;
                }
            };
            let Some(mut event) = event.transpose()? else { break };
            let object = event.take("object");
            let revision = Revision::parse(object.text("metadata.resourceVersion"));
            match change_of(&event, &object)?.zip(resource.object(object)) {
                Some((change, object)) => {
                    // The last watch stalled, or this one was long in opening, so the change's time is unknown.
                    if let Some(since) = silent_since.take().filter(|_| opened.elapsed() < BACKLOG)
                    {
                        cx.lose_sight(
                            format!("the watch of {} went silent", self.kind),
                            Some(since),
                        );
                    }
                    self.report_if_late(cx, &object);
                    self.record(cx, change, object, ordered);
                    last_change = Instant::now();
                }
                None => was_advanced |= revision > Some(self.progress.borrow().delivered),
            }
            let now = cx.recorder.now();
            self.progress.send_modify(|progress| {
                progress.delivered = revision.unwrap_or(progress.delivered);
                progress.heard = Some(now);
            });
        }
        let now = cx.recorder.now();
        self.progress.send_modify(|progress| progress.heard = Some(now));
        if probation.deadline() > Instant::now() && !resource.may_be_custom() {
            return Err(ApiError::Unreachable("the watch was closed at once".into()));
        }
        // So that a server which closes every watch is not asked without a pause.
        probation.await;
        if !ran_its_time(opened, length) {
            return Ok(WatchEnd::Closed);
        }
        let drained = drained_until(last_change);
        self.progress.send_modify(|progress| progress.note_expiry(drained, was_advanced));
        Ok(WatchEnd::Expired)
    }

    /// Journals a gap for a change that comes after a mark which took the watch's silence for proof.
    fn report_if_late(&self, cx: &FeedContext, object: &Object) {
        let passed = self.progress.borrow().presumed;
        let passed = passed.min(cx.visibility().marked);
        if object.revision().is_some_and(|own| own <= passed) && cx.focus.admits(object) {
            let at = object.reference(&cx.cluster);
            let why = format!(
                "the API server reported a change to {at} late, so it was judged out of order"
            );
            let (cluster, kind) = (cx.cluster.clone(), Some(object.kind().clone()));
            cx.recorder.append(Event::Gap { cluster, kind, object: Some(at), why });
        }
    }
}
