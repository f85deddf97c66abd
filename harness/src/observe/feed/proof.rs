//! Proves that one feed has delivered everything up to a revision. A quiet watch does not say that
//! nothing older is coming, so a small kind is compared with a list. A large one would cost its
//! server too much for that, and goes by its watch's bookmarks and by the end of that watch.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{Feed, FeedProgress, Health, progress::Versions};
use crate::{
    model::Revision,
    observe::{ApiError, api::LONGEST_WATCH, context::FeedContext, discovery::Resource},
};

/// A server that takes this long over the least request, or a watch that lags a list by this long,
/// is taken to have gone silent.
pub const SILENCE: Duration = Duration::from_secs(8);
/// How long short watches get to prove a large kind, before it is listed after all.
const SHORT_WATCHES: Duration = Duration::from_secs(20);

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
        let short_watches = async {
            while !is_over(&progress.borrow_and_update()) {
                self.hastened.notify_one();
                progress.changed().await.ok();
            }
        };
        if timeout(SHORT_WATCHES, short_watches).await.is_err() {
            return Ok(false);
        }
        let health = self.progress.borrow().health;
        self.require(health)?;
        self.progress.send_modify(|now| now.presumed = now.presumed.max(goal.revision));
        Ok(true)
    }

    async fn prove_by_list(
        &self,
        cx: &FeedContext,
        resource: &Resource,
        goal: Goal,
    ) -> Result<(), ApiError> {
        let mut progress = self.progress.subscribe();
        let (delivered, breaks) = {
            let now = progress.borrow();
            (now.delivered, now.breaks)
        };
        let listed = Versions::list(&cx.api, resource).await;
        let listed = listed.inspect_err(|error| self.pass_on(error))?;
        if listed.revision < delivered || progress.borrow().contradicts(&listed) {
            cx.rewind(goal.store_epoch);
            return Err(ApiError::Unreachable("its store was restored".into()));
        }
        let agreed = progress.wait_for(|now| {
            now.health != Health::Live || now.delivered >= goal.revision || now.agrees_with(&listed)
        });
        let health = timeout(SILENCE, agreed).await;
        let Ok(health) = health.map(|now| now.map_or(Health::Broken, |now| now.health)) else {
            let why = format!("the watch of {} went silent", self.kind);
            let fresh = cx.visibility().fresh;
            cx.lose_sight(why.clone(), fresh);
            // What silenced one connection has likely silenced the others.
            cx.api.hang_up();
            return Err(ApiError::Unreachable(why));
        };
        self.require(health)?;
        self.progress.send_modify(|now| now.breaks_checked = breaks);
        Ok(())
    }

    fn require(&self, health: Health) -> Result<(), ApiError> {
        match health {
            Health::Live | Health::Idle => Ok(()),
            Health::Starting | Health::Broken => {
                Err(ApiError::Unreachable(format!("the watch of {} broke", self.kind)))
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
