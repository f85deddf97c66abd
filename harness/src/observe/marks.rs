//! Proves that a cluster's watches have delivered everything, or finds out that they have not.

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use futures::future::join_all;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};

use super::{
    ApiError,
    context::FeedContext,
    feed::{Feed, Goal, Health, SILENCE, Urgency},
};
use crate::{
    journal::Event,
    model::{KindRef, Revision, backoff::Backoff, kinds},
};

/// The marks of each hosted cluster are a period apart for every this many clusters.
const FEW_CLUSTERS: usize = 10;
/// The most periods that they are apart. Further apart than a watch lasts, bookmarks do all the work.
const MOST_SPACING: usize = 10;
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
    pub async fn catch_up(&self, mut urgency: Urgency) {
        let mut backoff = Backoff::new(Duration::from_millis(50), self.cx.retry_ceiling);
        loop {
            self.find_new_kinds().await;
            let before = *self.cx.visibility();
            let since = self.cx.recorder.now();
            match self.mark(None, urgency).await {
                Ok(()) if self.cx.confirm(before, since) => return,
                Ok(()) => {}
                // The watches may be in good health, but nothing shows that they are.
                Err(error) => self.cx.lose_sight_after(&error),
            }
            urgency = Urgency::Awaited;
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
        self.catch_up(Urgency::Awaited).await;
        if recorder.world().cluster(cluster).is_some_and(|known| !known.baselined) {
            recorder.append(Event::Baseline { cluster: cluster.clone() });
        }
        for round in 1_u32.. {
            // Aiming a period behind lets busy kinds prove themselves with no list.
            // Apart, since a rewind takes these two locks in the other order.
            let store_epoch = *self.cx.store_epoch.borrow();
            let target = self.cx.visibility().newest;
            let since = Instant::now();
            sleep(period * self.spacing()).await;
            if round % HEARTBEAT == 0 {
                self.catch_up(Urgency::Routine).await;
                continue;
            }
            let unmarked = target > self.cx.visibility().marked;
            // No mark may pass a kind that has appeared.
            if unmarked || round % SEARCH == 0 {
                self.find_new_kinds().await;
            }
            if unmarked && store_epoch == *self.cx.store_epoch.borrow() {
                // The next round tries again.
                self.mark(Some((target, since)), Urgency::Routine).await.ok();
            }
        }
    }

    /// How many periods lie between two marks. A fleet's marks would otherwise add up to a steady load.
    fn spacing(&self) -> u32 {
        let world = self.cx.recorder.world();
        let is_hosted = world.cluster(&self.cx.cluster).is_some_and(|one| one.hosted_by.is_some());
        let clusters = if is_hosted { world.clusters().count() } else { 1 };
        (clusters / FEW_CLUSTERS).clamp(1, MOST_SPACING) as u32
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
            self.catch_up(Urgency::Awaited).await;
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
        let Ok(version) = timeout(SILENCE, api.version_now()).await else {
            let why = format!("no answer in {SILENCE:?}");
            let heard = self.cx.visibility().heard;
            self.cx.lose_sight(why.clone(), heard);
            api.hang_up();
            return Err(ApiError::Unreachable(why));
        };
        let version = match version {
            Err(error) if error.is_throttled() => api.version().await?,
            version => version?,
        };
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
        self.cx.api.revision(&resource).await.inspect_err(|error| feed.pass_on(error))
    }

    /// Marks a revision, which the store had reached at that instant, or else the present one.
    async fn mark(
        &self,
        target: Option<(Revision, Instant)>,
        urgency: Urgency,
    ) -> Result<(), ApiError> {
        let store_epoch = *self.cx.store_epoch.borrow();
        self.note_server().await?;
        join_all(self.feeds.iter().map(|feed| self.settled(feed))).await;
        let newest = self.cx.visibility().newest;
        let (revision, since) = match target {
            Some(target) => target,
            None => (self.current_revision().await?, Instant::now()),
        };
        let goal = Goal { store_epoch, revision, since, urgency };
        // The store may be another. A watch from a revision that it has yet to reach says nothing.
        let went_back = target.is_none() && revision < newest;
        let is_blind = self.cx.visibility().blind;
        let reach = async |feed: &Feed| {
            let may_be_another =
                went_back || (is_blind && feed.progress.borrow().has_reconnected());
            feed.reach(&self.cx, goal, may_be_another).await
        };
        // While the large kinds wait for their bookmarks, most of the small ones get theirs too.
        let goes_first =
            |feed: &&Feed| urgency == Urgency::Awaited || feed.progress.borrow().is_large();
        let (first, rest): (Vec<_>, Vec<_>) = self.feeds.iter().partition(goes_first);
        for feeds in [first, rest] {
            // Each is left to finish, so that what it has proved is kept if another fails.
            join_all(feeds.into_iter().map(&reach)).await.into_iter().collect::<Result<(), _>>()?;
        }
        self.cx.mark(store_epoch, revision);
        Ok(())
    }

    /// Brings one large kind of the platform's up to date without a list. Gives `false` for any other.
    pub async fn catch_up_large(&self, kind: &KindRef) -> Result<bool, ApiError> {
        let is_its = |feed: &&Feed| {
            let now = feed.progress.borrow();
            feed.kind == *kind && now.health == Health::Live && now.ordered() && now.is_large()
        };
        let is_recorded = kinds::RECORDED.iter().any(|recorded| kind.matches(recorded));
        let Some(feed) = self.feeds.iter().find(is_its).filter(|_| is_recorded) else {
            return Ok(false);
        };
        if self.cx.visibility().blind {
            return Ok(false);
        }
        let store_epoch = *self.cx.store_epoch.borrow();
        let revision = self.current_revision().await?;
        let goal = Goal { store_epoch, revision, since: Instant::now(), urgency: Urgency::Awaited };
        feed.reach(&self.cx, goal, false).await.map(|()| true)
    }
}
