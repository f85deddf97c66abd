//! Follows an upgrade that something else drives. It only reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{
    GuestFiles, Session, calls::retry_briefly, clusters::Clusters, identity, outline,
    past::ResumeState, probe::api_target,
};
use crate::{
    driver::rest,
    journal::{Backend, Cluster, Ending, Event, Facts, Fields, Phase, Task, World},
    model::{ClusterName, HumanDuration, ObjectRef, Time, kinds},
    observe::{Api, ApiError, Focus, Prober},
    plan::Probing,
};

const ROUND: Duration = Duration::from_millis(100);
/// How long the clusters get to answer, at the start of a check and at any end.
const PATIENCE: HumanDuration = HumanDuration::seconds(30);

/// A probe of one cluster's API, whose budget grows with each upgrade that is seen.
#[derive(Default)]
struct ApiProbe {
    prober: Option<Prober>,
    targets: BTreeSet<String>,
    budget: HumanDuration,
}

pub struct Watch<'a> {
    session: &'a Session,
    hub: Api,
    guest_files: GuestFiles,
    probing: Probing,
    past: ResumeState,
    pub clusters: Clusters,
    probes: BTreeMap<ClusterName, ApiProbe>,
    /// The guests that were installed when they joined and have yet to be read, with when that was.
    expected: BTreeMap<ClusterName, Time>,
}

impl<'a> Watch<'a> {
    pub fn new(
        session: &'a Session,
        hub: Api,
        guest_files: GuestFiles,
        probing: Probing,
        past: ResumeState,
    ) -> Self {
        let (clusters, probes, expected) = Default::default();
        Self { session, hub, guest_files, probing, past, clusters, probes, expected }
    }

    /// It may be dropped part-way, and [`Self::finish`] must follow either way.
    pub async fn run(&mut self, task: &Task) -> Ending {
        let Task::Watch { limit, settled_for } = *task else { return self.glance().await };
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

    async fn glance(&mut self) -> Ending {
        if let Err(error) = self.join_hub().await {
            return Ending::Broken(format!(
                "cannot read the cluster at {}: {error}",
                self.hub.server()
            ));
        }
        let recorder = &self.session.recorder;
        let read = |world: &World| world.clusters().iter().all(|one| one.baselined);
        timeout(super::runner::PATIENCE.duration(), recorder.until(read)).await.ok();
        self.follow_guests(&recorder.world());
        timeout(super::runner::PATIENCE.duration(), recorder.until(all_tried)).await.ok();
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
        self.clusters.observe(session, &hub, (self.hub.clone(), Focus::default()), None);
        Ok(())
    }

    async fn follow(&mut self, settled_for: Option<HumanDuration>, lacking: &mut String) -> Ending {
        let Session { recorder, console, judged, .. } = self.session;
        // In an install there is no API at first, and then one that knows nobody.
        while let Err(error) = self.join_hub().await {
            console.status(&format!("waiting for {}: {error}", self.hub.server()));
            sleep(Duration::from_secs(1)).await;
        }
        let mut began = self.past.saw_upgrade;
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
            self.follow_guests(&recorder.world());
            let world = recorder.world();
            if !announced && all_tried(&world) {
                console.say(&format!("watching {}", self.hub.server()));
                announced = true;
            }
            self.adjust_probes(&world).await;
            let started = Instant::now();
            let moving = rest::under_way(&world);
            let missing = rest::unsettled(&world);
            // On a large cluster this look is dear, so it gets a fiftieth of the time.
            round = (started.elapsed() * 50).clamp(ROUND, ROUND * 20);
            began |= moving;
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
                self.clusters.catch_up(recorder, PATIENCE).await;
                self.session.wait_out_timers().await;
                return Ending::Finished;
            }
        }
    }

    /// Picks up the hosted clusters that have appeared, and lets go of those that are going.
    fn follow_guests(&mut self, world: &World) {
        let (session, Some(hub)) = (self.session, world.hub()) else { return };
        let guests = || world.clusters().iter().filter(|one| one.hosted_by.is_some() && !one.left);
        let stays = |at: &ObjectRef| world.get(at).is_some_and(|object| !object.deleting());
        for gone in guests().filter(|guest| !guest.hosted_by.as_ref().is_some_and(stays)) {
            self.clusters.remove(&gone.name);
            self.probes.remove(&gone.name);
            session.recorder.append(Event::Left { cluster: gone.name.clone() });
        }
        for object in hub.list(&kinds::HOSTED_CLUSTER).filter(|object| !object.deleting()) {
            let at = object.reference(&hub.name);
            let known = guests().find(|guest| guest.hosted_by.as_ref() == Some(&at));
            let name = known.map_or_else(
                || free_name(&session.recorder.world(), &at),
                |guest| guest.name.clone(),
            );
            if self.clusters.get(&name).is_none() {
                session.introduce(&name, Some(&at));
                let api = self.guest_files.api(&self.hub, &at, &name);
                self.clusters.observe(
                    session,
                    &name,
                    (api, Focus::default()),
                    Some(self.probing.guest_patience),
                );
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
            let late = session.recorder.now() - *since > PATIENCE.delta();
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

    async fn adjust_probes(&mut self, world: &World) {
        let seen = |one: &&Cluster| one.followed() && one.blind.is_none();
        for cluster in world.clusters().iter().filter(seen).filter(|_| self.probing.apis) {
            let facts = Facts::of(cluster);
            let probe = self.probes.entry(cluster.name.clone()).or_default();
            if facts.phase == Phase::Updating
                || (cluster.cluster_version().is_none() && cluster.earlier_server.is_some())
            {
                probe.targets.insert(facts.to.clone());
            }
            let key = (cluster.name.clone(), Backend::API.to_owned());
            let earlier = self.past.backends.get(&key).map(|(backend, _)| backend.budget);
            let budget =
                self.probing.budget(&facts, probe.targets.len()).max(earlier.unwrap_or_default());
            // An install's API comes and goes with its bootstrap node.
            let due = facts.phase != Phase::Installing
                && (probe.prober.is_none() || budget != probe.budget);
            let Some(observer) = self.clusters.get(&cluster.name).filter(|_| due) else { continue };
            let target = api_target(observer.api()).await;
            if let Some(totals) =
                futures::future::OptionFuture::from(probe.prober.take().map(Prober::finish))
                    .await
                    .flatten()
            {
                self.past.backends.insert(key, (totals, self.session.recorder.now()));
            }
            let terms = (self.probing.interval, budget);
            probe.prober = Some(self.session.start_probe(
                &self.past,
                &cluster.name,
                Backend::API,
                target,
                terms,
            ));
            probe.budget = budget;
        }
    }

    /// Forces the last marks.
    pub async fn finish(&mut self, ending: Ending) -> Ending {
        let probers =
            std::mem::take(&mut self.probes).into_values().filter_map(|probe| probe.prober);
        join_all(probers.map(Prober::finish)).await;
        let recorder = &self.session.recorder;
        if recorder.world().hub().is_some() {
            // A short watch must not end before its first read has.
            timeout(PATIENCE.duration(), recorder.until(all_tried)).await.ok();
            self.follow_guests(&recorder.world());
            timeout(PATIENCE.duration(), recorder.until(all_tried)).await.ok();
        }
        self.clusters.finish(recorder, PATIENCE).await;
        match (recorder.world().hub(), ending) {
            (None, Ending::Finished) => {
                Ending::Broken(format!("{} never answered", self.hub.server()))
            }
            (_, ending) => ending,
        }
    }
}

/// Whether every cluster has been read, or found to be out of reach.
fn all_tried(world: &World) -> bool {
    world.clusters().iter().all(|one| one.baselined || one.blind.is_some())
}

/// A HostedCluster's own name, where no other cluster of the run has had it.
fn free_name(world: &World, at: &ObjectRef) -> ClusterName {
    let qualified = format!("{}.{}", at.namespace, at.name);
    let numbered = (2..).map(|number| format!("{qualified}.{number}"));
    let names = [at.name.clone(), qualified.clone()].into_iter().chain(numbered);
    let mut names = names.map(|name| ClusterName::from(name.as_str()));
    names.find(|name| world.cluster(name).is_none()).unwrap_or_else(|| qualified.as_str().into())
}
