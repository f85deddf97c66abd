//! Observes one cluster: a feed for each kind, marks, and whether it can be seen at all.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use tokio::{sync::Notify, task::JoinSet, time::timeout};

use super::{
    Api, ApiError, Focus, Recorder,
    feed::{Feed, Health},
    logs::Tails,
};
use crate::{
    journal::{Event, Header, World},
    model::{ClusterName, KindRef, Revision, TimeScale, backoff::Backoff},
};

/// A watch that lags a list by this long is taken to have gone silent.
const SILENCE: Duration = Duration::from_secs(10);
/// On a quiet cluster, one period in this many checks that the watches are still alive.
const HEARTBEAT: u32 = 12;

/// What a cluster's feeds share.
pub struct Link {
    pub cluster: ClusterName,
    pub api: Api,
    pub recorder: Recorder,
    pub focus: Focus,
    pub retry_ceiling: Duration,
    pub health_changed: Notify,
    newest: AtomicU64,
}

impl Link {
    pub fn saw(&self, revision: Revision) {
        self.newest.fetch_max(revision.0, Ordering::Relaxed);
    }
}

struct Shared {
    link: Link,
    feeds: Vec<Feed>,
    tails: Tails,
    marked: AtomicU64,
}

/// Dropping it stops the watches.
pub struct Observer {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

impl Observer {
    /// The header says what to record.
    pub fn start(
        cluster: ClusterName,
        api: Api,
        header: &Header,
        focus: Focus,
        recorder: Recorder,
    ) -> Self {
        let (scope, scale) = (&header.scope, header.time_scale);
        // Marks cost a list for each quiet kind, so a real cluster gets them seldom.
        let (period, retry_ceiling) = match scale == TimeScale::REAL {
            true => (Duration::from_secs(5), Duration::from_secs(2)),
            false => (Duration::from_secs(1), Duration::from_millis(400)),
        };
        let link = Link {
            cluster,
            api,
            recorder,
            focus,
            retry_ceiling,
            health_changed: Notify::new(),
            newest: 0.into(),
        };
        // A bare name and its qualified form would record the same objects twice.
        let distinct = scope
            .iter()
            .filter(|kind| !kind.is_own())
            .filter(|kind| !scope.iter().any(|other| other != *kind && other.covers(kind)));
        let shared = Arc::new(Shared {
            link,
            feeds: distinct.cloned().map(Feed::new).collect(),
            tails: Tails::new(header),
            marked: 0.into(),
        });
        let mut tasks = JoinSet::new();
        for index in 0..shared.feeds.len() {
            let shared = shared.clone();
            tasks.spawn(async move { shared.feeds[index].run(&shared.link).await });
        }
        let (first, second) = (shared.clone(), shared.clone());
        tasks.spawn(async move { first.report_sight().await });
        tasks.spawn(async move { second.keep_marking(period).await });
        Self { shared, _tasks: tasks }
    }

    pub fn api(&self) -> &Api {
        &self.shared.link.api
    }

    /// Returns once the journal holds everything that had happened when it was called.
    pub async fn catch_up(&self) {
        self.shared.catch_up().await;
        self.shared.tails.read(&self.shared.link).await;
    }

    /// Reads kinds afresh into a copy of the world, without the watches.
    pub async fn poll(&self, kinds: &[KindRef], world: &mut World) -> Result<(), ApiError> {
        let link = &self.shared.link;
        let kinds: Vec<_> = kinds.iter().filter(|kind| !kind.is_own()).collect();
        let lists = try_join_all(kinds.iter().map(|kind| link.api.list(kind, "", &[]))).await?;
        let server = link.api.version().await?;
        let Some(cluster) = world.cluster_mut(&link.cluster) else { return Ok(()) };
        for (kind, mut objects) in kinds.iter().zip(lists) {
            objects.retain(|object| link.focus.admits(object));
            cluster.replace(kind, objects);
        }
        (cluster.server, cluster.blind, cluster.baselined) = (Some(server), None, true);
        Ok(())
    }
}

impl Shared {
    async fn catch_up(&self) {
        let mut backoff = Backoff::new(Duration::from_millis(50), self.link.retry_ceiling);
        loop {
            self.find_new_kinds().await;
            if let Ok(revision) = self.current_revision().await
                && self.mark(revision).await.is_ok()
            {
                return;
            }
            tokio::time::sleep(backoff.delay()).await;
        }
    }

    async fn keep_marking(&self, period: Duration) {
        self.catch_up().await;
        self.link.recorder.append(Event::Baseline { cluster: self.link.cluster.clone() });
        for round in 1_u32.. {
            self.tails.read(&self.link).await;
            // Aiming a period behind lets busy kinds prove themselves with no list.
            let target = Revision(self.link.newest.load(Ordering::Relaxed));
            tokio::time::sleep(period).await;
            if round % HEARTBEAT == 0 {
                self.catch_up().await;
            } else if target.0 > self.marked.load(Ordering::Relaxed) {
                self.find_new_kinds().await;
                // A failure shows as a broken feed, and the next round tries again.
                self.mark(target).await.ok();
            }
        }
    }

    async fn settled(feed: &Feed) {
        let mut progress = feed.progress.subscribe();
        progress.wait_for(|now| matches!(now.health, Health::Live | Health::Idle)).await.ok();
    }

    async fn find_new_kinds(&self) {
        join_all(self.feeds.iter().map(Self::settled)).await;
        let unserved: Vec<_> =
            self.feeds.iter().filter(|feed| feed.progress.borrow().unserved()).collect();
        if !unserved.is_empty() {
            self.link.api.forget_discovery().await;
        }
        for feed in unserved {
            // A group that is down cannot hold up the rest; its kind is looked for again later.
            if let Ok(Some(_)) = self.link.api.resource(&feed.kind).await {
                feed.progress.send_modify(|progress| progress.health = Health::Starting);
                feed.restart.notify_one();
                Self::settled(feed).await;
            }
        }
    }

    async fn current_revision(&self) -> Result<Revision, ApiError> {
        let resource = self.feeds.iter().find_map(|feed| {
            let progress = feed.progress.borrow();
            progress.resource.clone().filter(|_| progress.ordered())
        });
        match resource {
            Some(resource) => self.link.api.revision(&resource).await,
            None => Ok(Revision::default()),
        }
    }

    async fn mark(&self, revision: Revision) -> Result<(), ApiError> {
        self.note_server().await?;
        try_join_all(self.feeds.iter().map(|feed| self.reach(feed, revision))).await?;
        if self.marked.fetch_max(revision.0, Ordering::Relaxed) < revision.0 {
            self.link.recorder.append(Event::Mark { cluster: self.link.cluster.clone(), revision });
        }
        Ok(())
    }

    /// A quiet watch never says that nothing older is coming, so it is compared with a list.
    async fn reach(&self, feed: &Feed, revision: Revision) -> Result<(), ApiError> {
        Self::settled(feed).await;
        let mut progress = feed.progress.subscribe();
        let behind = {
            let now = progress.borrow();
            now.resource.clone().filter(|_| now.ordered() && now.delivered < revision)
        };
        let Some(resource) = behind else { return Ok(()) };
        let listed = self.link.api.pages(&resource, "", &[], true).await?.items;
        let agreed = progress.wait_for(|now| {
            now.health == Health::Idle
                || now.delivered >= revision
                || (now.health == Health::Live && now.agrees_with(&listed))
        });
        if timeout(SILENCE, agreed).await.is_err() {
            feed.restart.notify_one();
            return Err(ApiError::Unreachable(format!("the watch of {} went silent", feed.kind)));
        }
        Ok(())
    }

    async fn note_server(&self) -> Result<(), ApiError> {
        let Link { api, recorder, cluster, .. } = &self.link;
        let version = api.version().await?;
        if recorder
            .world()
            .cluster(cluster)
            .is_some_and(|known| known.server.as_ref() != Some(&version))
        {
            recorder.append(Event::Server { cluster: cluster.clone(), version });
        }
        Ok(())
    }

    async fn report_sight(&self) {
        let Link { recorder, cluster, health_changed, .. } = &self.link;
        let mut blind = false;
        loop {
            health_changed.notified().await;
            let broken = self.feeds.iter().find_map(|feed| match &feed.progress.borrow().health {
                Health::Broken(why) => Some(why.clone()),
                _ => None,
            });
            match (std::mem::replace(&mut blind, broken.is_some()), broken) {
                (false, Some(why)) => {
                    recorder.append(Event::Blind { cluster: cluster.clone(), why })
                }
                (true, None) => {
                    // The server may have been replaced. If it cannot be asked, the next mark will.
                    self.note_server().await.ok();
                    recorder.append(Event::Sighted { cluster: cluster.clone() });
                }
                _ => {}
            }
        }
    }
}
