//! What the steps of a run share, and what comes before the first and after the last.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::join_all;
use tokio::{task::JoinSet, time::timeout};

use super::{Created, CustomStep, Session, Stop, Survey, last_words};
use crate::{
    driver::{Asked, driver_of, kubeadm::Machines},
    journal::{Ending, Event, Fields, Header, Object, StepId, StepVerdict, Vars, World},
    model::{ClusterName, ObjectRef, Role, Span, kinds},
    observe::{Api, Focus, Observer, Prober},
    plan::{Flow, Plan, UPGRADE_TIMEOUT},
};

/// How long to wait for a cluster's entries before carrying on without them.
pub(super) const PATIENCE: Span = Span::minutes(10);

pub struct Runner<'a> {
    pub(super) plan: &'a Plan,
    pub(super) survey: &'a Survey,
    pub(super) session: &'a Session,
    pub(super) observers: BTreeMap<ClusterName, Observer>,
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
    doubt: RefCell<Option<String>>,
    pub(super) probers: RefCell<Vec<Prober>>,
    pub created: RefCell<Created>,
    pub(super) saved: RefCell<Vars>,
    pub(super) begun: RefCell<BTreeSet<StepId>>,
    pub(super) running: RefCell<BTreeSet<StepId>>,
    /// The `finally`s whose steps have begun, and which have yet to end themselves.
    pub(super) owed: RefCell<Vec<&'a Flow>>,
    /// Once a step has not passed, no other begins.
    pub(super) failed: Cell<bool>,
    tasks: JoinSet<()>,
}

impl<'a> Runner<'a> {
    pub fn new(
        plan: &'a Plan,
        survey: &'a Survey,
        session: &'a Session,
        machines: Option<&'a dyn Machines>,
        custom: &'a BTreeMap<String, CustomStep>,
    ) -> Self {
        Self {
            plan,
            survey,
            session,
            observers: BTreeMap::new(),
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
            tasks: JoinSet::new(),
        }
    }

    pub(super) fn world(&self) -> World {
        self.session.recorder.world()
    }

    /// The cluster that a step's `cluster` means.
    pub(super) fn name(&self, role: Role) -> ClusterName {
        let Survey { hub, hosted_cluster, guests, .. } = self.survey;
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
            vec![self.survey.hub.clone()]
        } else {
            self.survey.guests.values().cloned().collect()
        }
    }

    pub(super) fn role(&self, cluster: &ClusterName) -> Role {
        if *cluster == self.survey.hub { Role::Hub } else { Role::Hosted }
    }

    pub(super) fn api(&self, role: Role) -> Result<&Api, Stop> {
        self.api_of(&self.name(role))
    }

    pub(super) fn api_of(&self, cluster: &ClusterName) -> Result<&Api, Stop> {
        let observer = self.observers.get(cluster);
        observer
            .map(Observer::api)
            .ok_or_else(|| Stop::unknown(format!("the cluster `{cluster}` could not be reached")))
    }

    /// The clusters that were reached.
    pub fn apis(&self) -> BTreeMap<ClusterName, Api> {
        self.observers
            .iter()
            .map(|(name, observer)| (name.clone(), observer.api().clone()))
            .collect()
    }

    /// It may be dropped part-way, and [`Self::finish`] must follow either way.
    pub async fn run(&mut self, header: &Header) -> Ending {
        if let Err(why) = self.observe(header).await {
            return Ending::Broken(why);
        }
        if let Err(why) = self.probe_apis().await {
            return Ending::Broken(format!("the API could not be probed: {why}"));
        }
        let Session { recorder, judged, .. } = self.session;
        self.tasks.spawn(last_words::keep(recorder.clone(), judged.clone(), self.apis()));
        self.follow(&self.plan.flow, Default::default()).await;
        self.see_it_through().await;
        self.doubt.take().map_or(Ending::Finished, Ending::Broken)
    }

    /// Steps that passed prove nothing of an upgrade that they only began, or of a timer still open.
    pub(super) async fn see_it_through(&self) {
        if self.failed.get() {
            return;
        }
        for at in self.unawaited.take() {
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
        self.wait_out_timers().await;
    }

    async fn observe(&mut self, header: &Header) -> Result<(), String> {
        let Session { recorder, console, .. } = self.session;
        let start =
            |cluster, api, focus| Observer::start(cluster, api, header, focus, recorder.clone());
        let hub = self.name(Role::Hub);
        recorder.append(Event::Cluster { cluster: hub.clone(), role: Role::Hub, hosted_by: None });
        let mut observers = BTreeMap::from([(
            hub.clone(),
            start(hub.clone(), self.survey.api.clone(), self.survey.focus()),
        )]);
        for (cluster, guest) in self.survey.guests.clone() {
            recorder.append(Event::Cluster {
                cluster: guest.clone(),
                role: Role::Hosted,
                hosted_by: Some(cluster.clone()),
            });
            match reach_guest(&self.survey.api, &cluster).await {
                Ok(api) => {
                    drop(observers.insert(guest.clone(), start(guest, api, Focus::default())))
                }
                Err(why) => {
                    console.say(&format!("the cluster `{guest}` will be driven from the hub, and its own rules cannot be judged: {why}"));
                    recorder.append(Event::Blind { cluster: guest, why });
                }
            }
        }
        self.observers = observers;
        console.status("reading the clusters");
        let whole = |name: &ClusterName| {
            self.world().cluster(name).is_some_and(|cluster| cluster.baselined)
        };
        let mut changes = recorder.changes();
        let baselines =
            async { while !self.observers.keys().all(whole) && changes.changed().await.is_ok() {} };
        timeout(PATIENCE.duration(), baselines).await.ok();
        let why = || {
            self.world()
                .cluster(&hub)
                .and_then(|hub| hub.blind.clone())
                .unwrap_or("it is too slow".into())
        };
        if whole(&hub) {
            Ok(())
        } else {
            Err(format!("{} could not be read: {}", self.survey.api.server, why()))
        }
    }

    /// Returns the clusters whose entries did not all arrive in time.
    pub(super) async fn catch_up(&self, patience: Span) -> Vec<ClusterName> {
        // Never under half a minute: a sandbox on a busy machine can take that to restart a server.
        let patience = self.plan.rules.scale.apply(patience).max(patience.min(Span::seconds(30)));
        let each = self.observers.iter().map(|(name, observer)| async move {
            timeout(patience.duration(), observer.catch_up()).await.err().map(|_| name.clone())
        });
        join_all(each).await.into_iter().flatten().collect()
    }

    /// A timer that is open after the last step may yet turn into a finding.
    pub(super) async fn wait_out_timers(&self) {
        let (ended, mut judged) = (self.session.recorder.now(), self.session.judged.clone());
        self.session.recorder.append(Event::Tick {});
        let mut unseen_since = None;
        loop {
            let now = self.session.recorder.now();
            // Timers stand still while a cluster cannot be seen, which may be for good.
            let blind = self
                .world()
                .clusters()
                .iter()
                .any(|cluster| cluster.baselined && cluster.blind.is_some());
            unseen_since = unseen_since.or(Some(now)).filter(|_| blind);
            if unseen_since
                .is_some_and(|since| now - since > self.plan.rules.scale.apply(PATIENCE).delta())
            {
                return;
            }
            let open = {
                let judged = judged.borrow_and_update();
                let timer = judged.timers.iter().find(|(.., opened)| *opened <= ended);
                let timer = timer.map(|(rule, object, _)| {
                    format!("waiting to see whether {rule} holds for {object}")
                });
                timer.or((judged.until < ended).then(|| "judging".to_owned()))
            };
            let Some(status) = open else { return };
            self.session.console.status(&status);
            if judged.changed().await.is_err() {
                return;
            }
        }
    }

    /// Forces the last marks. Whatever may be missing after that is recorded as lost.
    pub async fn finish(self, ending: &Ending) {
        let verdict = if *ending == Ending::Interrupted {
            StepVerdict::Interrupted
        } else {
            StepVerdict::Inconclusive
        };
        let patience = if *ending == Ending::Finished { PATIENCE } else { Span::seconds(3) };
        let probers = self.probers.take().into_iter().map(Prober::finish);
        // A request that hangs at the end is an outage too, so each is given its time.
        let settled = join_all(probers);
        match ending {
            Ending::Finished => drop(settled.await),
            _ => drop(timeout(patience.duration(), settled).await),
        }
        for cluster in self.catch_up(patience).await {
            let why = "its last changes could not be read".to_owned();
            self.session.recorder.append(Event::Gap { cluster, kind: None, object: None, why });
        }
        self.stop_steps(verdict);
    }
}

/// The guest's kubeconfig is only ever held in memory.
async fn reach_guest(hub: &Api, cluster: &ObjectRef) -> Result<Api, String> {
    let object = hub.get(cluster).await.map_err(|error| error.to_string())?;
    let name = Some(object.text("status.kubeconfig.name")).filter(|name| !name.is_empty());
    let secret = ObjectRef::new(
        &cluster.cluster,
        &kinds::SECRET,
        &cluster.namespace,
        name.ok_or(format!("{cluster} names no kubeconfig"))?,
    );
    let stored =
        hub.get_raw(&secret).await.map_err(|error| format!("cannot read {secret}: {error}"))?;
    let text = STANDARD
        .decode(stored.text("data.kubeconfig"))
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    let api = Api::from_text(&text.unwrap_or_default())
        .await
        .map_err(|why| format!("{secret}: {why}"))?;
    api.version().await.map_err(|error| format!("cannot reach {}: {error}", api.server))?;
    Ok(api)
}
