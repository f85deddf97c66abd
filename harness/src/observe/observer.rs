//! Observes one cluster: a feed for each kind, and the tasks that keep an eye on them.

use std::{sync::Arc, time::Duration};

use futures::future::{join_all, try_join_all};
use tokio::{sync::oneshot, task::JoinSet};

use super::{
    Api, ApiError, Focus, Recorder,
    background::Background,
    context::FeedContext,
    feed::{Feed, Urgency},
    marks::Marker,
};
use crate::{
    journal::{Cluster, Event, Header, Object, World},
    model::{ClusterName, TimeScale},
    rules::Target,
};

/// The watches of one cluster. Dropping it stops them.
pub struct Observer {
    marker: Arc<Marker>,
    _tasks: JoinSet<()>,
}

impl Observer {
    /// Starts to record the kinds that the header names. It carries on from whatever the journal holds already.
    pub fn start(
        cluster: ClusterName,
        api: Api,
        header: &Header,
        focus: Focus,
        recorder: Recorder,
    ) -> Self {
        let scope = &header.scope;
        let world = recorder.world();
        // Marks cost a list for each small and quiet kind, so a real cluster gets them seldom.
        let (period, retry_ceiling) = if header.time_scale == TimeScale::REAL {
            (Duration::from_secs(5), Duration::from_secs(2))
        } else {
            (Duration::from_secs(1), Duration::from_millis(400))
        };
        // A bare name and its qualified form would record the same objects twice.
        let feeds = scope
            .iter()
            .filter(|kind| !kind.is_own())
            .filter(|kind| !scope.iter().any(|other| other != *kind && other.covers(kind)))
            .flat_map(|kind| Feed::for_kind(kind, header.part_of(kind), world.cluster(&cluster)));
        let feeds = feeds.collect();
        let cx = Arc::new(FeedContext::new(cluster, api, recorder, focus, retry_ceiling));
        let marker = Arc::new(Marker { cx: cx.clone(), feeds });
        let mut tasks = JoinSet::new();
        for index in 0..marker.feeds.len() {
            let marker = marker.clone();
            tasks.spawn(async move { marker.feeds[index].run(&marker.cx).await });
        }
        let (listed, background_listed) = oneshot::channel();
        let mut background = Background::of(header);
        tasks.spawn(async move {
            background.start(&cx).await;
            listed.send(()).ok();
            background.keep_up(&cx, period).await;
        });
        tasks.spawn(marker.clone().keep_marking(period, background_listed));
        tasks.spawn(marker.clone().keep_pulse(period));
        tasks.spawn(marker.clone().stand_by());
        Self { marker, _tasks: tasks }
    }

    pub fn api(&self) -> &Api {
        &self.marker.cx.api
    }

    /// Returns once the journal holds everything that had happened when it was called.
    pub async fn catch_up(&self) {
        self.marker.catch_up(Urgency::Awaited).await;
    }

    /// Lists once more each custom kind that a suite or rule named, since what the server makes of
    /// its objects can change with no write, and with no sign on a watch.
    pub async fn refresh(&self) {
        join_all(self.marker.feeds.iter().map(Feed::refresh)).await;
    }

    /// Has the judge put all that follows after what has been seen so far, with no wait for a mark.
    pub fn note_reached(&self) {
        let cx = &self.marker.cx;
        let revision = cx.visibility().newest;
        cx.recorder.append(Event::Reached { cluster: cx.cluster.clone(), revision });
    }

    /// Journals that the cluster is unseen, for a run that cannot wait for it any longer.
    pub fn give_up(&self) {
        let fresh = self.marker.cx.visibility().fresh;
        self.marker.cx.lose_sight("its last changes could not be read".into(), fresh);
    }

    /// Reads some objects afresh into a copy of the world.
    pub async fn poll(&self, targets: &[Target], world: &mut World) -> Result<(), ApiError> {
        let cx = &self.marker.cx;
        let meanings = |target: &Target| {
            let target = target.clone();
            target.kind.meanings().into_iter().map(move |kind| Target { kind, ..target.clone() })
        };
        let targets: Vec<_> =
            targets.iter().filter(|one| !one.kind.is_own()).flat_map(meanings).collect();
        let lists = try_join_all(targets.iter().map(|target| self.read(target))).await?;
        let server = cx.api.version().await?;
        let Some(cluster) = world.cluster_mut(&cx.cluster) else { return Ok(()) };
        for (target, mut objects) in targets.iter().zip(lists) {
            objects.iter_mut().for_each(|all| all.retain(|object| cx.focus.admits(object)));
            cluster.replace(target, objects);
        }
        cluster.server = Some(server);
        cluster.blind = None;
        cluster.baselined = true;
        Ok(())
    }

    /// A target's objects as they are now, or `None` if its kind is not served.
    async fn read(&self, target: &Target) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        let FeedContext { api, recorder, cluster, .. } = &*self.marker.cx;
        let Target { kind, namespace, name } = target;
        if namespace.is_none() && name.is_none() && self.marker.catch_up_large(kind).await? {
            let world = recorder.world();
            let held =
                |one: &Cluster| one.kinds(kind).flat_map(|kind| one.list(kind)).cloned().collect();
            return Ok(world.cluster(cluster).map(held));
        }
        // What would need escaping can be no object's name, and is left to match nothing.
        let is_plain = |text: &&str| !text.contains(['/', '\\', ',', '=', '!', '%', '?', '#', ' ']);
        let by_name = name.as_deref().filter(is_plain).map(|name| format!("metadata.name={name}"));
        let query = [("fieldSelector", by_name.as_deref().unwrap_or_default())];
        let namespace = namespace.as_deref().filter(is_plain).unwrap_or_default();
        let objects = api.list(kind, namespace, &query).await?;
        let is_served = !objects.is_empty() || api.kind(kind).await?.is_some();
        Ok(is_served.then_some(objects))
    }
}
