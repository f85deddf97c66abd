//! Proves that one feed has delivered everything up to a revision. A quiet watch does not say that
//! nothing older is coming, so a small kind is compared with a list. A large one would cost its
//! server too much for that, and goes by bookmarks and by the end of a watch: its own, or else a short
//! second one.

use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, timeout};

use super::{
    Feed, FeedProgress, Health, SILENCE, change_of,
    progress::Versions,
    watch::{drained_until, ran_its_time},
};
use crate::{
    journal::Fields,
    model::Revision,
    observe::{ApiError, api::LONGEST_WATCH, context::FeedContext, discovery::Resource},
};

/// How long a second watch is asked for. The server sends a bookmark two seconds before the end, and
/// looks at its clock about once a second.
const SHORT_WATCH: Duration = Duration::from_secs(4);
/// How many such watches get to prove a large kind, before it is listed after all.
const SHORT_WATCHES: usize = 4;

/// Whether anything is waiting for a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// It may wait for the watches to end by themselves, which costs the server nothing.
    Routine,
    Awaited,
}

/// What is to be proved of each feed.
#[derive(Clone, Copy)]
pub struct Goal {
    pub store_epoch: u32,
    pub revision: Revision,
    /// When the store was known to have reached the revision.
    pub since: Instant,
    pub urgency: Urgency,
}

/// What has been learnt of a large kind's changes up to a goal.
enum Shown {
    /// The feed's own watch has delivered them all, or has broken.
    ByOwnWatch,
    /// A second watch has found that this is the last.
    LastChange(Revision),
    Nothing,
}

impl Feed {
    /// Returns once the feed has reached the goal. Where the store `may_be_another`, only a list will do.
    pub async fn reach(
        &self,
        cx: &FeedContext,
        goal: Goal,
        may_be_another: bool,
    ) -> Result<(), ApiError> {
        let (resource, is_behind, is_large) = {
            let now = self.progress.borrow();
            let resource = now.resource.clone().filter(|_| now.ordered());
            (resource, now.delivered.max(now.presumed) < goal.revision, now.is_large())
        };
        let Some(resource) = resource.filter(|_| may_be_another || is_behind) else {
            return Ok(());
        };
        if is_large && !may_be_another && self.prove_by_watch(cx, &resource, goal).await? {
            return Ok(());
        }
        self.prove_by_list(cx, &resource, goal).await
    }

    /// Gives `false` if the watches have not shown it in time.
    async fn prove_by_watch(
        &self,
        cx: &FeedContext,
        resource: &Resource,
        goal: Goal,
    ) -> Result<bool, ApiError> {
        cx.api.refresh_watch_cache(resource).await.inspect_err(|error| self.pass_on(error))?;
        let mut progress = self.progress.subscribe();
        let is_over = |now: &FeedProgress| {
            now.health != Health::Live
                || now.delivered >= goal.revision
                || now.is_drained_since(goal.since)
        };
        if goal.urgency == Urgency::Routine {
            timeout(LONGEST_WATCH + SILENCE, progress.wait_for(is_over)).await.ok();
        }
        for _ in 0..SHORT_WATCHES {
            let shown = if is_over(&progress.borrow()) {
                Shown::ByOwnWatch
            } else {
                let second = tokio::select! {
                    second = timeout(SHORT_WATCH + SILENCE, self.second_watch(cx, resource, goal)) => second,
                    _ = async { progress.wait_for(is_over).await.map(drop) } => Ok(Ok(Shown::ByOwnWatch)),
                };
                match second {
                    Ok(Ok(shown)) => shown,
                    Ok(Err(error)) if error.code() != Some(410) => return Err(error),
                    // The server has no history that far back, or does not end a watch on time.
                    Ok(Err(_)) | Err(_) => return Ok(false),
                }
            };
            match shown {
                Shown::Nothing => continue,
                Shown::ByOwnWatch => self.await_delivery(cx, |_| true).await?,
                Shown::LastChange(last) => {
                    self.await_delivery(cx, |now| now.delivered >= last).await?
                }
            }
            self.progress.send_modify(|now| now.presumed = now.presumed.max(goal.revision));
            return Ok(true);
        }
        Ok(false)
    }

    /// Opens a short watch beside the feed's own, to see whether it gets as far as the goal.
    async fn second_watch(
        &self,
        cx: &FeedContext,
        resource: &Resource,
        goal: Goal,
    ) -> Result<Shown, ApiError> {
        let mut resource = resource.clone();
        resource.metadata_only = true;
        let mut last_change = self.progress.borrow().delivered;
        let mut events = std::pin::pin!(cx.api.watch(&resource, last_change, SHORT_WATCH).await?);
        let opened = Instant::now();
        let mut idle_since = opened;
        while let Some(event) = events.next().await.transpose()? {
            let revision = Revision::parse(event.text("object.metadata.resourceVersion"));
            if change_of(&event, &event["object"])?.is_some() {
                last_change = revision.unwrap_or(last_change);
                idle_since = Instant::now();
            }
            if revision >= Some(goal.revision) {
                return Ok(Shown::LastChange(last_change));
            }
        }
        let is_drained = ran_its_time(opened, SHORT_WATCH)
            && drained_until(idle_since).is_some()
            && !self.progress.borrow().has_current_bookmarks();
        Ok(if is_drained { Shown::LastChange(last_change) } else { Shown::Nothing })
    }

    async fn prove_by_list(
        &self,
        cx: &FeedContext,
        resource: &Resource,
        goal: Goal,
    ) -> Result<(), ApiError> {
        let (delivered, breaks) = {
            let now = self.progress.borrow();
            (now.delivered, now.breaks)
        };
        let listed = Versions::list(&cx.api, resource).await;
        let listed = listed.inspect_err(|error| self.pass_on(error))?;
        if listed.revision < delivered || self.progress.borrow().contradicts(&listed) {
            cx.rewind(goal.store_epoch);
            return Err(ApiError::Unreachable("its store was restored".into()));
        }
        self.await_delivery(cx, |now| now.delivered >= goal.revision || now.agrees_with(&listed))
            .await?;
        self.progress.send_modify(|now| now.breaks_checked = breaks);
        Ok(())
    }

    /// Waits for the feed's watch to deliver what is known to be there. One that does not is silent.
    async fn await_delivery(
        &self,
        cx: &FeedContext,
        has_it: impl Fn(&FeedProgress) -> bool,
    ) -> Result<(), ApiError> {
        let mut progress = self.progress.subscribe();
        let over = progress.wait_for(|now| now.health != Health::Live || has_it(now));
        let health = timeout(SILENCE, over).await.map(|now| now.map(|now| now.health).ok());
        match health {
            Ok(Some(Health::Live | Health::Idle)) => Ok(()),
            Ok(_) => Err(ApiError::Unreachable(format!("the watch of {} broke", self.kind))),
            Err(_) => {
                let why = format!("the watch of {} went silent", self.kind);
                let fresh = cx.visibility().fresh;
                cx.lose_sight(why.clone(), fresh);
                // What silenced one connection has likely silenced the others.
                cx.api.hang_up();
                Err(ApiError::Unreachable(why))
            }
        }
    }

    /// Has the feed list again after trouble with its own kind, which would otherwise keep the whole
    /// cluster out of sight.
    pub fn pass_on(&self, error: &ApiError) {
        if matches!(error.code(), Some(403 | 404 | 500..)) {
            self.woken.notify_one();
        }
    }
}
