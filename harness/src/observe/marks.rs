//! Proves that a cluster's watches have delivered everything, or finds out that they have not.

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use futures::future::{join_all, try_join_all};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{
    ApiError,
    context::FeedContext,
    feed::{Feed, Health},
};
use crate::{
    journal::Event,
    model::{Revision, backoff::Backoff},
};

/// A server that takes this long over the least request, or a watch that lags a list by this
/// long, is taken to have gone silent.
const SILENCE: Duration = Duration::from_secs(8);
/// On a quiet cluster, one period in this many checks that the watches are still alive.
const HEARTBEAT: u32 = 24;
/// And one in this many looks for kinds that have come to be served.
const SEARCH: u32 = 4;
/// Clocks that differ by less are taken to agree.
const LEAST_SKEW: TimeDelta = TimeDelta::seconds(5);

/// Journals one cluster's marks, and notices when its watches have gone silent.
pub struct Marker {
    pub cx: Arc<FeedContext>,
    pub feeds: Vec<Feed>,
}

impl Marker {
    /// Returns once the journal holds everything that had happened when it was called.
    pub async fn catch_up(&self) {
        let mut backoff = Backoff::new(Duration::from_millis(50), self.cx.retry_ceiling);
        loop {
            self.find_new_kinds().await;
            let before = *self.cx.visibility();
            let since = self.cx.recorder.now();
            match self.mark(None).await {
                Ok(()) if self.cx.confirm(before, since) => return,
                Ok(()) => {}
                // The watches may be in good health, but nothing shows that they are.
                Err(error) => self.cx.lose_sight_after(&error),
            }
            sleep(backoff.delay()).await;
        }
    }

    /// Marks for ever. The baseline waits for the feeds, and for `background` to be listed.
    pub async fn keep_marking(
        self: Arc<Self>,
        period: Duration,
        background: oneshot::Receiver<()>,
    ) {
        let FeedContext { recorder, cluster, .. } = &*self.cx;
        background.await.ok();
        self.catch_up().await;
        if recorder.world().cluster(cluster).is_some_and(|known| !known.baselined) {
            recorder.append(Event::Baseline { cluster: cluster.clone() });
        }
        for round in 1_u32.. {
            // Aiming a period behind lets busy kinds prove themselves with no list.
            // Apart, since a rewind takes these two locks in the other order.
            let store_epoch = *self.cx.store_epoch.borrow();
            let target = self.cx.visibility().newest;
            sleep(period).await;
            if round % HEARTBEAT == 0 {
                self.catch_up().await;
                continue;
            }
            let unmarked = target > self.cx.visibility().marked;
            // No mark may pass a kind that has appeared.
            if unmarked || round % SEARCH == 0 {
                self.find_new_kinds().await;
            }
            if unmarked && store_epoch == *self.cx.store_epoch.borrow() {
                // The next round tries again.
                self.mark(Some(target)).await.ok();
            }
        }
    }

    /// Catches up whenever sight was lost, or the judge cannot go on without it.
    pub async fn stand_by(self: Arc<Self>) {
        let mut wanted = self.cx.recorder.freshness_wanted();
        loop {
            let fresh = self.cx.visibility().fresh;
            tokio::select! {
                () = self.cx.blinded.notified() => {}
                _ = wanted.wait_for(|wanted| *wanted > fresh) => {}
            }
            self.catch_up().await;
        }
    }

    /// The least request there is, to notice a connection that has gone silent, a runner that
    /// was asleep, a new server and a clock that is off.
    pub async fn keep_pulse(self: Arc<Self>, period: Duration) {
        loop {
            let before = self.cx.recorder.now();
            sleep(period).await;
            if (self.cx.recorder.now() - before).to_std().is_ok_and(|gap| gap > period + SILENCE) {
                self.cx.lose_sight("uplevel was suspended".into(), Some(before));
            }
            self.note_server().await.ok();
        }
    }

    async fn note_server(&self) -> Result<(), ApiError> {
        let FeedContext { api, recorder, cluster, .. } = &*self.cx;
        // Neither a wait that the server asked for nor a slow credential plugin is silence.
        api.prepare("/version").await?;
        let Ok(version) = timeout(SILENCE, api.version()).await else {
            let why = format!("no answer in {SILENCE:?}");
            let heard = self.cx.visibility().heard;
            self.cx.lose_sight(why.clone(), heard);
            api.hang_up();
            return Err(ApiError::Unreachable(why));
        };
        let version = version?;
        let world = recorder.world();
        self.cx.visibility().heard = Some(recorder.now());
        let Some(known) = world.cluster(cluster) else { return Ok(()) };
        if known.server.as_ref() != Some(&version) {
            recorder.append(Event::Server { cluster: cluster.clone(), version });
        }
        let skew = api.now() - recorder.now();
        if let Ok(ahead_seconds) = skew.num_seconds().try_into()
            && (skew - known.skew).abs() > LEAST_SKEW
        {
            recorder.append(Event::Clock { cluster: cluster.clone(), ahead_seconds });
        }
        Ok(())
    }

    async fn settled(&self, feed: &Feed) {
        let mut progress = feed.progress.subscribe();
        let settled = progress.wait_for(|now| match now.health {
            Health::Live => now.store_epoch == *self.cx.store_epoch.borrow(),
            Health::Idle => true,
            Health::Starting | Health::Broken => false,
        });
        settled.await.ok();
    }

    async fn find_new_kinds(&self) {
        join_all(self.feeds.iter().map(|feed| self.settled(feed))).await;
        let unserved: Vec<_> =
            self.feeds.iter().filter(|feed| feed.progress.borrow().unserved()).collect();
        self.cx.api.forget_absence(unserved.iter().map(|feed| &feed.kind));
        let looks = unserved.into_iter().map(|feed| async move {
            // A group that is down cannot hold up the rest; its kind is looked for again later.
            if let Ok(Ok(Some(_))) = timeout(SILENCE, self.cx.api.resource(&feed.kind)).await {
                feed.wake();
                self.settled(feed).await;
            }
        });
        join_all(looks).await;
    }

    async fn current_revision(&self) -> Result<Revision, ApiError> {
        let ordered = self.feeds.iter().find_map(|feed| {
            let now = feed.progress.borrow();
            Some((feed, now.resource.clone().filter(|_| now.ordered())?))
        });
        let Some((feed, resource)) = ordered else { return Ok(Revision::default()) };
        self.cx.api.revision(&resource).await.inspect_err(|error| Self::pass_on(feed, error))
    }

    /// Trouble with one kind is its feed's to deal with, or it would keep the cluster out of sight.
    fn pass_on(feed: &Feed, error: &ApiError) {
        if matches!(error.code(), Some(403 | 404 | 500..)) {
            feed.relist();
        }
    }

    /// Without a revision, it marks the one that the store has reached.
    async fn mark(&self, revision: Option<Revision>) -> Result<(), ApiError> {
        let store_epoch = *self.cx.store_epoch.borrow();
        let current = revision.is_none();
        self.note_server().await?;
        join_all(self.feeds.iter().map(|feed| self.settled(feed))).await;
        let newest = self.cx.visibility().newest;
        let revision = match revision {
            Some(revision) => revision,
            None => self.current_revision().await?,
        };
        // The store may be another. A watch from a revision that it has yet to reach says nothing.
        let suspect = self.cx.visibility().blind || (current && revision < newest);
        let each = self.feeds.iter().map(|feed| self.reach(feed, store_epoch, revision, suspect));
        try_join_all(each).await?;
        self.cx.mark(store_epoch, revision);
        Ok(())
    }

    /// A quiet watch never says that nothing older is coming, so it is compared with a list.
    /// Where the store is `suspect`, every watch is.
    async fn reach(
        &self,
        feed: &Feed,
        store_epoch: u32,
        revision: Revision,
        suspect: bool,
    ) -> Result<(), ApiError> {
        let mut progress = feed.progress.subscribe();
        let (resource, delivered) = {
            let now = progress.borrow();
            (now.resource.clone().filter(|_| now.ordered()), now.delivered)
        };
        let Some(resource) = resource.filter(|_| suspect || delivered < revision) else {
            return Ok(());
        };
        let listed = self.cx.api.pages(&resource, "", &[], true).await;
        let listing = listed.inspect_err(|error| Self::pass_on(feed, error))?;
        if listing.revision < delivered || progress.borrow().contradicts(&listing) {
            self.cx.rewind(store_epoch);
            return Err(ApiError::Unreachable("its store was restored".into()));
        }
        let agreed = progress.wait_for(|now| {
            now.health != Health::Live || now.delivered >= revision || now.agrees_with(&listing)
        });
        let health = timeout(SILENCE, agreed).await.map(|now| now.map(|now| now.health).ok());
        match health {
            Ok(Some(Health::Live | Health::Idle)) => Ok(()),
            Ok(_) => Err(ApiError::Unreachable(format!("the watch of {} broke", feed.kind))),
            Err(_) => {
                let why = format!("the watch of {} went silent", feed.kind);
                let fresh = self.cx.visibility().fresh;
                self.cx.lose_sight(why.clone(), fresh);
                // What silenced one connection has likely silenced the others.
                self.cx.api.hang_up();
                Err(ApiError::Unreachable(why))
            }
        }
    }
}
