//! The watches and signals of every cluster that a run or a watch has reached.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{ResumeState, Session};
use crate::{
    journal::{Backend, Event, World},
    model::{ClusterName, HumanDuration},
    observe::{Api, Focus, Observer, Recorder},
    signals::{
        Pace, Probe, ProbeHistory, ProbeSettings, SIGNALS, Signal, SignalCx, Target,
        openshift_backends,
    },
};

/// One cluster's watches.
struct Observed {
    observer: Observer,
    /// For a hosted cluster, the task that gives it up once it has been away too long.
    _give_up: Option<AbortOnDropHandle<()>>,
}

/// A signal that is being followed.
struct Followed {
    cluster: ClusterName,
    /// A probe's backend. The signals that every cluster has go without a name.
    name: Option<String>,
    signal: Arc<dyn Signal>,
    _task: AbortOnDropHandle<()>,
}

/// Everything that feeds the journal. Dropping it stops every watch and signal.
pub struct Observers<'a> {
    pub(super) session: &'a Session,
    clusters: BTreeMap<ClusterName, Observed>,
    signals: RefCell<Vec<Followed>>,
    probes: ProbeHistory,
    /// How many waits have ended with no catching up since.
    behind: Cell<usize>,
}

impl<'a> Observers<'a> {
    pub fn new(session: &'a Session, past: &ResumeState) -> Self {
        Self {
            session,
            clusters: BTreeMap::new(),
            signals: RefCell::default(),
            probes: ProbeHistory::new(past.probes.clone()),
            behind: Cell::new(0),
        }
    }

    /// Starts to observe the hub, or the only cluster.
    pub fn observe_hub(&mut self, cluster: &ClusterName, api: Api, focus: Focus) {
        self.observe(cluster, api, focus, None);
    }

    /// Starts to observe a hosted cluster. Once that has been out of reach for `give_up_after`, the
    /// run goes on without it.
    pub fn observe_hosted(
        &mut self,
        cluster: &ClusterName,
        api: Api,
        give_up_after: HumanDuration,
    ) {
        let task = give_up_when_away(self.session.recorder.clone(), cluster.clone(), give_up_after);
        let task = AbortOnDropHandle::new(tokio::spawn(task));
        self.observe(cluster, api, Focus::default(), Some(task));
    }

    fn observe(
        &mut self,
        cluster: &ClusterName,
        api: Api,
        focus: Focus,
        give_up: Option<AbortOnDropHandle<()>>,
    ) {
        let Session { header, recorder, judged, .. } = self.session;
        let cx = SignalCx {
            cluster: cluster.clone(),
            api: api.clone(),
            recorder: recorder.clone(),
            judged: judged.clone(),
        };
        for start in SIGNALS {
            self.follow(cluster, None, start(cx.clone(), header).into());
        }
        let observer = Observer::start(cluster.clone(), api, header, focus, recorder.clone());
        self.clusters.insert(cluster.clone(), Observed { observer, _give_up: give_up });
    }

    fn follow(&self, cluster: &ClusterName, name: Option<String>, signal: Arc<dyn Signal>) {
        let followed = signal.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move { followed.follow().await }));
        let cluster = cluster.clone();
        self.signals.borrow_mut().push(Followed { cluster, name, signal, _task: task });
    }

    /// Starts a probe, in place of any of the same backend, whose totals it carries on from.
    pub async fn probe(&self, cluster: &ClusterName, settings: ProbeSettings, target: Target) {
        let name = Some(settings.name.clone());
        let same = |one: &mut Followed| one.cluster == *cluster && one.name == name;
        let replaced: Vec<_> = self.signals.borrow_mut().extract_if(.., same).collect();
        join_all(replaced.iter().map(|one| one.signal.finish())).await;
        let probe = Probe::new(cluster, settings, target, &self.session.recorder, &self.probes);
        self.follow(cluster, name, Arc::new(probe));
    }

    /// Starts the probes of a cluster's own APIs and Routes, or restarts them with another budget.
    pub async fn probe_api(
        &self,
        cluster: &ClusterName,
        interval: HumanDuration,
        budget: HumanDuration,
        pace: &Pace,
    ) {
        let Some(api) = self.api(cluster) else { return };
        let settings = |name| ProbeSettings { name, interval, budget, pace: pace.clone() };
        self.probe(cluster, settings(Backend::API.to_owned()), Target::kube_api(api).await).await;
        let world = self.session.recorder.world();
        let Some(seen) = world.cluster(cluster) else { return };
        for (name, target) in openshift_backends(api, seen).await {
            match target {
                Ok(target) => self.probe(cluster, settings(name), target).await,
                Err(why) => {
                    self.session.console.note(&format!("[{cluster}] {name} is not probed: {why}"))
                }
            }
        }
    }

    /// Stops observing a cluster.
    pub fn remove(&mut self, cluster: &ClusterName) {
        self.clusters.remove(cluster);
        self.signals.get_mut().retain(|one| one.cluster != *cluster);
    }

    pub fn api(&self, cluster: &ClusterName) -> Option<&Api> {
        self.clusters.get(cluster).map(|one| one.observer.api())
    }

    pub fn apis(&self) -> BTreeMap<ClusterName, Api> {
        self.iter().map(|(name, observer)| (name.clone(), observer.api().clone())).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ClusterName, &Observer)> {
        self.clusters.iter().map(|(name, one)| (name, &one.observer))
    }

    /// Has the signals take the present state for their starting point.
    pub fn note_baseline(&self) {
        self.signals_where(|_| true).iter().for_each(|signal| signal.note_baseline());
    }

    /// Ends a wait without catching up: the judge puts all that follows after what has been seen.
    pub fn note_reached(&self) {
        self.behind.update(|behind| behind + 1);
        self.iter().for_each(|(_, observer)| observer.note_reached());
    }

    /// Whether a wait has ended since the journal last caught up.
    pub fn behind(&self) -> bool {
        self.behind.get() > 0
    }

    /// Returns once the journal holds all that had happened when it was called, or `limit` passes.
    pub async fn catch_up(&self, limit: HumanDuration) {
        let before = self.behind.get();
        self.late(limit).await;
        // Another branch's wait may have ended meanwhile.
        if self.behind.get() == before {
            self.behind.set(0);
        }
    }

    /// Has the signals journal what preflight reads of an upgrade, which for one within a minor is nothing.
    pub async fn prepare_upgrade(&self, crosses_a_minor: bool) {
        let world = self.session.recorder.world();
        // One that is out of sight for a moment is asked too, or it would come back with nothing to find.
        let is_followed = |name: &ClusterName| {
            world.cluster(name).is_some_and(|one| one.baselined && !one.given_up)
        };
        let signals = self.signals_where(|name| crosses_a_minor && is_followed(name));
        join_all(signals.iter().map(|signal| signal.before_minor_upgrade())).await;
    }

    /// Lets every signal journal its last.
    pub async fn finish_signals(&self) {
        join_all(self.signals_where(|_| true).iter().map(|signal| signal.finish())).await;
    }

    /// Forces the last marks. A cluster that does not give them ends the run unseen.
    pub async fn finish(&self, limit: HumanDuration) {
        let refreshed = join_all(self.iter().map(|(_, observer)| observer.refresh()));
        // A cluster that does not answer is found out next.
        timeout(limit.duration().min(Duration::from_secs(30)), refreshed).await.ok();
        self.late(limit).await.into_iter().for_each(Observer::give_up);
    }

    fn signals_where(&self, wanted: impl Fn(&ClusterName) -> bool) -> Vec<Arc<dyn Signal>> {
        let all = self.signals.borrow();
        all.iter().filter(|one| wanted(&one.cluster)).map(|one| one.signal.clone()).collect()
    }

    /// Catches up, and returns the observers whose entries did not all arrive in time. It does not
    /// wait for a cluster that is out of reach and that the run is not counting on.
    async fn late(&self, written: HumanDuration) -> Vec<&Observer> {
        // A sandbox on a busy machine can take half a minute to restart a server.
        let least = written.min(HumanDuration::seconds(30));
        let limit = self.session.header.time_scale.apply(written).max(least);
        let each = self.iter().map(|(name, observer)| async move {
            let written_off = self.session.recorder.until(|world| {
                world.cluster(name).is_some_and(|one| one.blind.is_some() && !one.followed())
            });
            let caught_up = async {
                observer.catch_up().await;
                let signals = self.signals_where(|cluster| cluster == name);
                join_all(signals.iter().map(|signal| signal.catch_up())).await;
            };
            let either = async {
                tokio::select! {
                    () = caught_up => {}
                    () = written_off => {}
                }
            };
            let late = timeout(limit.duration(), either).await.is_err();
            tracing::debug!(cluster = %name, late, "caught up");
            late.then_some(observer)
        });
        join_all(each).await.into_iter().flatten().collect()
    }
}

/// Journals a gap whenever the cluster has been out of reach for `limit`.
async fn give_up_when_away(recorder: Recorder, cluster: ClusterName, limit: HumanDuration) {
    let away = |world: &World| world.cluster(&cluster).filter(|one| one.followed())?.blind.clone();
    loop {
        recorder.until(|world| away(world).is_some()).await;
        let back = recorder.until(|world| away(world).is_none());
        if timeout(limit.duration().max(Duration::from_secs(1)), back).await.is_err()
            && let Some(why) = away(&recorder.world())
        {
            let why =
                format!("it has been out of reach for {limit}, so the hub's word must do: {why}");
            recorder.append(Event::Gap { cluster: cluster.clone(), kind: None, object: None, why });
        }
    }
}
