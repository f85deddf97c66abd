//! Follows an upgrade that something else drives. It only reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    drivers::settled,
    journal::{
        Backend, Cluster, Ending, Event, Facts, Fields, HostedChoice, Phase, Task, View, World,
        relations::hosted_cluster_of,
    },
    model::{ClusterName, HumanDuration, ObjectRef, Time, kinds},
    observe::{Api, ApiError, Focus, retry_briefly},
    plan::Probing,
    rules::Target,
    run::{CATCH_UP_TIMEOUT, GuestFiles, Observers, ResumeState, Session, identity, outline},
    signals::Pace,
};

/// The shortest pause between two looks at the latest state.
const ROUND: Duration = Duration::from_millis(100);
/// How long the clusters get to answer, at the start of a check and at any end.
const ANSWER_TIMEOUT: HumanDuration = HumanDuration::seconds(30);

/// A probe of one cluster's API, whose budget grows with each upgrade that is seen.
#[derive(Default)]
struct ApiProbe {
    /// The versions that the cluster has been seen to upgrade to.
    targets: BTreeSet<String>,
    /// The budget of the probe that is running, if one is.
    budget: Option<HumanDuration>,
}

/// A `watch`, or a `check` of a live cluster.
pub struct Watcher<'a> {
    session: &'a Session,
    hub: Api,
    guest_files: GuestFiles,
    probing: Probing,
    past: ResumeState,
    pub observers: Observers<'a>,
    /// The hosted clusters that are read besides their hub.
    choice: HostedChoice,
    /// The part of that choice which no HostedCluster has met so far.
    unmet: HostedChoice,
    /// A HostedCluster or a NodePool, whose hosted cluster is read too.
    subject: Option<Target>,
    probes: BTreeMap<ClusterName, ApiProbe>,
    /// It is cancelled at the first sign of an install or an upgrade, which brings the probes up to speed.
    upgrade_seen: CancellationToken,
    /// The guests that were installed when they joined and have yet to be read, with when that was.
    expected: BTreeMap<ClusterName, Time>,
}

impl<'a> Watcher<'a> {
    pub fn new(
        session: &'a Session,
        hub: Api,
        guest_files: GuestFiles,
        probing: Probing,
        past: ResumeState,
    ) -> Self {
        let observers = Observers::new(session, &past);
        let choice =
            session.header.invocation.as_ref().map(|run| run.hosted.clone()).unwrap_or_default();
        Self {
            session,
            hub,
            guest_files,
            probing,
            past,
            observers,
            unmet: choice.clone(),
            choice,
            subject: None,
            probes: BTreeMap::new(),
            upgrade_seen: CancellationToken::new(),
            expected: BTreeMap::new(),
        }
    }

    /// Has it read no hosted cluster but that of a HostedCluster or a NodePool.
    pub fn follow_only(&mut self, subject: Option<Target>) {
        (self.choice, self.subject) = (HostedChoice::NONE, subject);
    }

    /// Observes until the task is done. It may be dropped part-way, and [`Self::finish`] must follow either way.
    pub async fn run(&mut self, task: &Task) -> Ending {
        let Task::Watch { limit, settled_for } = *task else { return self.look_once().await };
        let session = self.session;
        let mut lacking = "it was never read".to_owned();
        let spent = (session.recorder.now() - session.header.started).to_std().unwrap_or_default();
        let left = limit.map_or(Duration::MAX, |limit| limit.duration().saturating_sub(spent));
        match (timeout(left, self.follow(settled_for, &mut lacking)).await, limit, settled_for) {
            (Ok(ending), ..) => ending,
            (_, Some(limit), Some(_)) => {
                Ending::Broken(format!("it did not settle in {limit}: {lacking}"))
            }
            _ => Ending::Finished,
        }
    }

    /// Reads the present state of every cluster.
    async fn look_once(&mut self) -> Ending {
        if let Err(error) = self.join_hub().await {
            return Ending::Broken(format!(
                "cannot read the cluster at {}: {error}",
                self.hub.server()
            ));
        }
        let recorder = &self.session.recorder;
        let read = |world: &World| world.clusters().all(|one| one.baselined);
        timeout(CATCH_UP_TIMEOUT.duration(), recorder.until(read)).await.ok();
        self.follow_guests(&recorder.world());
        timeout(CATCH_UP_TIMEOUT.duration(), recorder.until(all_tried)).await.ok();
        Ending::Finished
    }

    async fn join_hub(&mut self) -> Result<(), ApiError> {
        let session = self.session;
        let hosting = (&kinds::HOSTED_CLUSTER).into();
        let hosts = retry_briefly(|| self.hub.kind(&hosting)).await?;
        let id = identity(&self.hub).await?;
        let new = if hosts.is_some() { ClusterName::HUB } else { ClusterName::ONLY };
        let hub = session.recorder.world().hub().map_or(new.into(), |known| known.name.clone());
        session.introduce(&hub, None);
        if let Some(id) = id {
            session.recorder.append(Event::Identity { cluster: hub.clone(), id });
        }
        self.observers.observe_hub(&hub, self.hub.clone(), Focus::default());
        Ok(())
    }

    async fn follow(&mut self, settled_for: Option<HumanDuration>, lacking: &mut String) -> Ending {
        let Session { recorder, console, judged, .. } = self.session;
        // In an install there is no API at first, and then one that knows nobody.
        while let Err(error) = self.join_hub().await {
            console.status(&format!("waiting for {}: {error}", self.hub.server()));
            sleep(Duration::from_secs(1)).await;
        }
        let mut resting_since = None;
        let mut announced = false;
        let mut round = ROUND;
        loop {
            sleep(round).await;
            if let Some(why) = recorder.lost() {
                return Ending::Broken(why);
            }
            if !recorder.world().hub().is_some_and(|hub| hub.baselined) {
                continue;
            }
            let started = Instant::now();
            self.follow_guests(&recorder.world());
            let mut spent = started.elapsed();
            let world = recorder.world();
            if !announced && all_tried(&world) {
                if let Some(why) = self.unmet_choice(&world) {
                    console.say(&format!("warning: so far, {why}"));
                }
                self.observers.note_baseline();
                console.say(&format!("watching {}", self.hub.server()));
                announced = true;
            }
            self.adjust_probes(&world).await;
            let started = Instant::now();
            let moving = settled::under_way(View::of(&world));
            let missing = settled::unsettled(View::of(&world));
            // On a large cluster this look is dear, so it gets a fiftieth of the time.
            spent += started.elapsed();
            round = (spent * 50).clamp(ROUND, ROUND * 50);
            if moving || self.past.saw_upgrade {
                self.upgrade_seen.cancel();
            }
            let began = self.upgrade_seen.is_cancelled();
            *lacking = if began { outline(&missing) } else { "no upgrade has begun".into() };
            console.status(if lacking.is_empty() { "settled" } else { lacking });
            let Some(settled_for) = settled_for else { continue };
            // An upgrade that such a rule has given up on would never settle.
            if began && !judged.borrow().halts.is_empty() && !missing.is_empty() {
                return Ending::Finished;
            }
            resting_since =
                resting_since.or(Some(Instant::now())).filter(|_| began && missing.is_empty());
            if resting_since.is_some_and(|since| since.elapsed() >= settled_for.duration()) {
                *lacking = "a rule's timer was still open".into();
                self.observers.wait_out_timers(ANSWER_TIMEOUT).await;
                return Ending::Finished;
            }
        }
    }

    /// Picks up the hosted clusters that have appeared, and lets go of those that are going.
    fn follow_guests(&mut self, world: &World) {
        let (session, Some(hub)) = (self.session, world.hub()) else { return };
        let guests = || world.clusters().filter(|one| one.hosted_by.is_some() && !one.left);
        let stays = |at: &ObjectRef| world.get(at).is_some_and(|object| !object.deleting());
        for gone in guests().filter(|guest| !guest.hosted_by.as_ref().is_some_and(stays)) {
            self.observers.remove(&gone.name);
            self.probes.remove(&gone.name);
            session.recorder.append(Event::Left { cluster: gone.name.clone() });
        }
        let joined: BTreeMap<_, _> =
            guests().map(|guest| (guest.hosted_by.as_ref(), guest)).collect();
        let subjects = self.subject.iter().flat_map(|subject| hosted_clusters_of(hub, subject));
        let subjects: BTreeSet<_> = subjects.collect();
        for object in hub.list(&kinds::HOSTED_CLUSTER).filter(|object| !object.deleting()) {
            let at = object.reference(&hub.name);
            let known = joined.get(&Some(&at));
            self.unmet.strike_off(object);
            // One that has joined stays, whatever becomes of its labels.
            if known.is_none() && !self.choice.includes(object) && !subjects.contains(&at) {
                continue;
            }
            let name = known.map_or_else(
                || free_name(&session.recorder.world(), &at),
                |guest| guest.name.clone(),
            );
            if self.observers.api(&name).is_none() {
                session.introduce(&name, Some(&at));
                let api = self.guest_files.api(&self.hub, &at, &name);
                self.observers.observe_hosted(&name, api, self.probing.hosted_timeout);
                if object
                    .items("status.version.history")
                    .iter()
                    .any(|entry| entry["state"] == "Completed")
                {
                    self.expected.insert(name, session.recorder.now());
                }
            }
        }
        // One that is being installed has no API to miss. Any other has.
        self.expected.retain(|name, since| {
            let Some(guest) = world.cluster(name) else { return true };
            let late = session.recorder.now() - *since > ANSWER_TIMEOUT.delta();
            let missed = guest.blind.as_ref().filter(|_| late && !guest.baselined && !guest.left);
            if let Some(why) = missed {
                let why = format!("it could not be reached at first: {why}");
                session.recorder.append(Event::Gap {
                    cluster: name.clone(),
                    kind: None,
                    object: None,
                    why,
                });
            }
            missed.is_none() && !guest.baselined
        });
    }

    /// Starts each cluster's API probe when that is due, and again when its budget has grown.
    async fn adjust_probes(&mut self, world: &World) {
        let seen = |one: &&Cluster| one.followed() && one.blind.is_none();
        for cluster in world.clusters().filter(seen).filter(|_| self.probing.apis) {
            let facts = Facts::of(cluster);
            let probe = self.probes.entry(cluster.name.clone()).or_default();
            if facts.phase == Phase::Updating
                || (cluster.cluster_version().is_none() && cluster.earlier_server.is_some())
            {
                probe.targets.insert(facts.to.clone());
            }
            let key = (cluster.name.clone(), Backend::API.to_owned());
            let earlier = self.past.probes.get(&key).map(|totals| totals.backend.budget);
            let budget = self
                .probing
                .budget(&facts, probe.targets.len())
                .max(earlier.max(probe.budget).unwrap_or_default());
            // An install's API comes and goes with its bootstrap node.
            if facts.phase != Phase::Installing && probe.budget != Some(budget) {
                let pace = Pace::SlowUntil(self.upgrade_seen.clone());
                self.observers.probe_api(&cluster.name, self.probing.interval, budget, &pace).await;
                probe.budget = Some(budget);
            }
        }
    }

    /// Forces the last marks.
    pub async fn finish(&mut self, ending: Ending) -> Ending {
        let recorder = &self.session.recorder;
        if recorder.world().hub().is_some() {
            // A short watch must not end before its first read has.
            timeout(ANSWER_TIMEOUT.duration(), recorder.until(all_tried)).await.ok();
            self.follow_guests(&recorder.world());
            timeout(ANSWER_TIMEOUT.duration(), recorder.until(all_tried)).await.ok();
        }
        self.observers.finish_signals().await;
        self.observers.finish(ANSWER_TIMEOUT).await;
        match (recorder.world().hub(), ending) {
            (None, Ending::Finished) => {
                Ending::Broken(format!("{} never answered", self.hub.server()))
            }
            (_, Ending::Finished) => {
                self.unmet_choice(&recorder.world()).map_or(Ending::Finished, Ending::Broken)
            }
            (_, ending) => ending,
        }
    }

    /// Says which name or selector has led to no hosted cluster, since that is most likely a slip.
    fn unmet_choice(&self, world: &World) -> Option<String> {
        let hub = world.hub().filter(|hub| hub.baselined)?;
        self.unmet.unmet(hub.list(&kinds::HOSTED_CLUSTER).map(|one| &**one))
    }
}

/// The HostedClusters that a target names, or those of the NodePools that it does.
fn hosted_clusters_of(hub: &Cluster, target: &Target) -> Vec<ObjectRef> {
    let pools =
        hub.list(&kinds::NODE_POOL).filter(|pool| target.matches(&pool.reference(&hub.name)));
    let of_pools = pools.filter_map(|pool| hosted_cluster_of(hub, pool));
    let all = hub.list(&kinds::HOSTED_CLUSTER).map(|one| one.reference(&hub.name));
    all.filter(|at| target.matches(at))
        .chain(of_pools.map(|one| one.reference(&hub.name)))
        .collect()
}

/// Whether every cluster has been read, or found to be out of reach.
fn all_tried(world: &World) -> bool {
    world.clusters().all(|one| one.baselined || one.blind.is_some())
}

/// A HostedCluster's own name, where no other cluster of the run has had it.
fn free_name(world: &World, at: &ObjectRef) -> ClusterName {
    let qualified = format!("{}.{}", at.namespace, at.name);
    let numbered = (2..).map(|number| format!("{qualified}.{number}"));
    let names = [at.name.clone(), qualified.clone()].into_iter().chain(numbered);
    let mut names = names.map(|name| ClusterName::from(name.as_str()));
    names.find(|name| world.cluster(name).is_none()).unwrap_or_else(|| qualified.as_str().into())
}
