//! What the steps of a run share, and what comes before the first and after the last.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::join_all;
use tokio::time::timeout;

use super::{
    Created, CustomStep, GuestFiles, Inventory, Lease, ResumeState, Session, StepError,
    calls::retry_briefly, clusters::Clusters,
};
use crate::{
    driver::{Asked, driver_of, kubeadm::Machines},
    journal::{Ending, Event, Object, StepId, StepVerdict, Vars, World},
    model::{ClusterName, HumanDuration, ObjectRef, Role},
    observe::{Api, Focus, Observer, Prober},
    plan::{Flow, Plan, UPGRADE_TIMEOUT},
};

/// How long to wait for a cluster's entries before carrying on without them.
pub(super) const PATIENCE: HumanDuration = HumanDuration::minutes(10);

pub struct Runner<'a> {
    pub(super) plan: &'a Plan,
    pub(super) inventory: &'a Inventory,
    pub session: &'a Session,
    pub clusters: Clusters,
    pub lease: Option<Arc<Lease>>,
    /// What was done before the run was resumed.
    pub(super) past: ResumeState,
    /// Only a kind cluster has them.
    pub(super) machines: Option<&'a dyn Machines>,
    pub(super) custom: &'a BTreeMap<String, CustomStep>,
    // Steps in parallel take turns on one thread, and none holds a borrow while it waits.
    /// The latest request to each object, for a later step to wait on.
    pub(super) asked: RefCell<BTreeMap<ObjectRef, Asked>>,
    /// The objects whose release a `patch` changed, each as it was before.
    pub(super) retargeted: RefCell<BTreeMap<ObjectRef, Arc<Object>>>,
    /// The objects that the suite itself paused.
    pub(super) paused: RefCell<Vec<ObjectRef>>,
    /// The patches that take back requests that are expected to be refused.
    pub(super) withdrawals: RefCell<BTreeMap<ObjectRef, (StepId, serde_json::Value)>>,
    /// The objects whose upgrade no step has waited for yet.
    pub(super) unawaited: RefCell<BTreeSet<ObjectRef>>,
    /// Why the run cannot pass although its steps did.
    pub(super) doubt: RefCell<Option<String>>,
    pub(super) probers: RefCell<Vec<Prober>>,
    pub created: RefCell<Created>,
    pub(super) saved: RefCell<Vars>,
    pub(super) begun: RefCell<BTreeSet<StepId>>,
    pub(super) running: RefCell<BTreeSet<StepId>>,
    /// The `finally`s whose steps have begun, and which have yet to end themselves.
    pub(super) owed: RefCell<Vec<&'a Flow>>,
    /// Once a step has not passed, no other begins.
    pub(super) failed: Cell<bool>,
    /// How many waits have ended with no catching up since.
    pub(super) behind: Cell<usize>,
    pub(super) intended: RefCell<BTreeMap<(StepId, ObjectRef), Arc<Object>>>,
    /// The steps that are passed over, having ended before the run was resumed.
    pub(super) ended: RefCell<BTreeMap<StepId, StepVerdict>>,
    /// The steps of a `finally` that an interrupt ran early, and that are still to come.
    pub(super) undone: RefCell<BTreeSet<StepId>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        plan: &'a Plan,
        inventory: &'a Inventory,
        session: &'a Session,
        machines: Option<&'a dyn Machines>,
        custom: &'a BTreeMap<String, CustomStep>,
        past: ResumeState,
    ) -> Self {
        let runner = Self {
            plan,
            inventory,
            session,
            clusters: Clusters::default(),
            past,
            machines,
            custom,
            asked: RefCell::default(),
            retargeted: RefCell::default(),
            paused: RefCell::default(),
            withdrawals: RefCell::default(),
            unawaited: RefCell::default(),
            doubt: RefCell::default(),
            probers: RefCell::default(),
            created: RefCell::default(),
            saved: RefCell::default(),
            begun: RefCell::default(),
            running: RefCell::default(),
            owed: RefCell::default(),
            failed: Cell::new(false),
            behind: Cell::new(0),
            intended: RefCell::default(),
            lease: None,
            ended: RefCell::default(),
            undone: RefCell::default(),
        };
        runner.recall();
        runner
    }

    pub(super) fn world(&self) -> World {
        self.session.recorder.world()
    }

    /// The cluster that a step's `cluster` means.
    pub(super) fn name(&self, role: Role) -> ClusterName {
        let Inventory { hub, hosted_cluster, guests, .. } = self.inventory;
        let guest = hosted_cluster.as_ref().map_or(guests.values().next(), |at| guests.get(at));
        if role == Role::Hub {
            hub.clone()
        } else {
            guest.cloned().unwrap_or(ClusterName::HOSTED.into())
        }
    }

    /// Every cluster that has the role.
    pub(super) fn names(&self, role: Role) -> Vec<ClusterName> {
        if role == Role::Hub {
            vec![self.inventory.hub.clone()]
        } else {
            self.inventory.guests.values().cloned().collect()
        }
    }

    pub(super) fn role(&self, cluster: &ClusterName) -> Role {
        if *cluster == self.inventory.hub { Role::Hub } else { Role::Hosted }
    }

    pub(super) fn api(&self, role: Role) -> Result<&Api, StepError> {
        self.api_of(&self.name(role))
    }

    pub(super) fn api_of(&self, cluster: &ClusterName) -> Result<&Api, StepError> {
        let observer = self.clusters.get(cluster);
        observer.map(Observer::api).ok_or_else(|| {
            StepError::unknown(format!("the cluster `{cluster}` could not be reached"))
        })
    }

    /// It may be dropped part-way, and [`Self::finish`] must follow either way.
    pub async fn run(&mut self, guest_files: &GuestFiles) -> Ending {
        if let Err(why) = self.observe(guest_files).await {
            return Ending::Broken(why);
        }
        self.probe_apis().await;
        self.follow(&self.plan.flow, Default::default()).await;
        self.see_it_through().await;
        self.doubt.take().map_or(Ending::Finished, Ending::Broken)
    }

    /// Steps that passed prove nothing of an upgrade that they only began, or of a timer still open.
    pub(super) async fn see_it_through(&self) {
        if self.failed.get() {
            return;
        }
        let unawaited = self.unawaited.borrow().clone();
        for at in unawaited {
            self.session
                .console
                .say(&format!("no step waited for the upgrade of {at}, so the run does"));
            let limit = self.limit(self.plan.rules.scale.apply(UPGRADE_TIMEOUT));
            if let Err(stop) = self.settle(&*driver_of(at.clone()), &limit).await {
                self.doubt
                    .replace(Some(format!("the upgrade of {at} did not finish: {}", stop.message)));
                return self.failed.set(true);
            }
        }
        self.catch_up(PATIENCE).await;
        self.session.wait_out_timers().await;
    }

    async fn observe(&mut self, guest_files: &GuestFiles) -> Result<(), String> {
        let session = self.session;
        let Inventory { api, hub, guests, .. } = self.inventory;
        let Session { recorder, console, .. } = session;

        self.clusters.observe(session, hub, (api.clone(), self.inventory.focus()), None);
        guests.iter().for_each(|(at, guest)| session.introduce(guest, Some(at)));
        let reached = join_all(guests.iter().map(|(at, guest)| async move {
            let api = guest_files.api(api, at, guest);
            (
                guest,
                retry_briefly(|| api.version())
                    .await
                    .map(|_| api.clone())
                    .map_err(|why| (why, api.server())),
            )
        }));
        for (guest, reached) in reached.await {
            match reached {
                Ok(api) => {
                    session.identify(guest, &api).await?;
                    let patience = Some(self.plan.probing.guest_patience);
                    self.clusters.observe(session, guest, (api, Focus::default()), patience);
                }
                Err((why, server)) => {
                    let cluster = guest.clone();
                    let why = format!("{server} {why}").trim().to_owned();
                    recorder.append(Event::Blind { cluster: cluster.clone(), why, since: None });
                    let why = "it is driven from the hub, and its own rules cannot be judged; --guest-kubeconfig gives another way in".into();
                    recorder.append(Event::Gap { cluster, kind: None, object: None, why });
                }
            }
        }
        console.status("reading the clusters");
        let whole = |world: &World, name: &ClusterName| {
            world.cluster(name).is_some_and(|cluster| cluster.baselined && cluster.blind.is_none())
        };
        let all = recorder.until(|world| self.clusters.iter().all(|(name, _)| whole(world, name)));
        let late = timeout(PATIENCE.duration(), all).await.is_err();
        let world = self.world();
        if late && !whole(&world, hub) {
            let why =
                world.cluster(hub).and_then(|hub| hub.blind.as_deref()).unwrap_or("it is too slow");
            return Err(format!("{} could not be read: {why}", api.server()));
        }
        Ok(())
    }

    /// Never under half a minute: a sandbox on a busy machine can take that to restart a server.
    fn patience(&self, written: HumanDuration) -> HumanDuration {
        self.plan.rules.scale.apply(written).max(written.min(HumanDuration::seconds(30)))
    }

    pub(super) async fn catch_up(&self, patience: HumanDuration) {
        let before = self.behind.get();
        self.clusters.catch_up(&self.session.recorder, self.patience(patience)).await;
        // Another branch's wait may have ended meanwhile.
        if self.behind.get() == before {
            self.behind.set(0);
        }
    }

    /// Forces the last marks.
    pub async fn finish(self, ending: &Ending) {
        let verdict = if *ending == Ending::Interrupted {
            StepVerdict::Interrupted
        } else {
            StepVerdict::Inconclusive
        };
        let patience =
            if *ending == Ending::Finished { PATIENCE } else { HumanDuration::seconds(3) };
        let probers = self.probers.take().into_iter().map(Prober::finish);
        // A request that hangs at the end is an outage too, so each is given its time.
        let settled = join_all(probers);
        match ending {
            Ending::Finished => drop(settled.await),
            _ => drop(timeout(patience.duration(), settled).await),
        }
        self.clusters.finish(&self.session.recorder, self.patience(patience)).await;
        self.stop_steps(verdict);
    }
}
