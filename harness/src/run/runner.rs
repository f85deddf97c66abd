//! Runs the steps in order, between the baseline and the last mark.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::join_all;
use tokio::{task::JoinSet, time::timeout};

use super::{Created, Session, Stop, Survey, last_words};
use crate::{
    driver::{Asked, kubeadm::Machines},
    journal::{
        Ending, Event, Fields, Header, Object, StepEnd, StepId, StepStart, StepVerdict, World,
    },
    model::{ClusterName, ObjectRef, Role, Span, kinds},
    observe::{Api, Focus, Observer, Prober},
    plan::{Body, Kubeadm, Plan, Step},
};

/// How long to wait for a cluster's entries before carrying on without them.
const PATIENCE: Span = Span::minutes(10);

pub struct Runner<'a> {
    pub(super) plan: &'a Plan,
    pub(super) survey: &'a Survey,
    pub(super) session: &'a Session,
    pub(super) observers: BTreeMap<Role, Observer>,
    /// The latest request to each object, for a later step to wait on.
    pub(super) asked: BTreeMap<ObjectRef, Asked>,
    /// The objects whose release a `patch` changed, each as it was before.
    pub(super) retargeted: BTreeMap<ObjectRef, Arc<Object>>,
    /// The objects that the suite itself paused.
    pub(super) paused: Vec<ObjectRef>,
    /// Only a kind cluster has them.
    pub(super) machines: Option<&'a dyn Machines>,
    pub(super) probers: Vec<Prober>,
    pub created: Created,
    running: Option<StepId>,
    tasks: JoinSet<()>,
}

impl<'a> Runner<'a> {
    pub fn new(
        plan: &'a Plan,
        survey: &'a Survey,
        session: &'a Session,
        machines: Option<&'a dyn Machines>,
    ) -> Self {
        Self {
            plan,
            survey,
            session,
            observers: BTreeMap::new(),
            asked: BTreeMap::new(),
            retargeted: BTreeMap::new(),
            paused: Vec::new(),
            machines,
            probers: Vec::new(),
            created: Created::default(),
            running: None,
            tasks: JoinSet::new(),
        }
    }

    pub(super) fn world(&self) -> World {
        self.session.recorder.world()
    }

    pub(super) fn name(&self, role: Role) -> ClusterName {
        if role == Role::Hub { self.survey.hub.clone() } else { ClusterName::HOSTED.into() }
    }

    pub(super) fn role(&self, cluster: &ClusterName) -> Role {
        if *cluster == self.survey.hub { Role::Hub } else { Role::Hosted }
    }

    pub(super) fn api(&self, role: Role) -> Result<&Api, Stop> {
        let observer = self
            .observers
            .get(&role)
            .ok_or_else(|| Stop::unknown("the hosted cluster could not be reached"));
        observer.map(Observer::api)
    }

    /// The clusters that were reached.
    pub fn apis(&self) -> BTreeMap<ClusterName, Api> {
        self.observers
            .iter()
            .map(|(role, observer)| (self.name(*role), observer.api().clone()))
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
        for (index, step) in self.plan.steps.iter().enumerate() {
            let id = StepId(index);
            let object =
                step.body.subject().map(|subject| self.survey.driver(&subject).object().clone());
            let (name, action, cluster) =
                (step.name.clone(), step.body.action(), self.name(step.body.role()));
            let (allow, expects_refusal) = match &step.body {
                Body::Upgrade(upgrade) => (upgrade.allow.clone(), upgrade.expects_refusal),
                Body::Kubeadm(Kubeadm::Upgrade { allow, .. }) => (allow.clone(), false),
                _ => (Vec::new(), false),
            };
            self.session.recorder.append(Event::StepStart(StepStart {
                step: id,
                name,
                action,
                cluster,
                object,
                allow,
                expects_refusal,
            }));
            self.running = Some(id);
            let outcome = self.step(id, step).await;
            // The step's changes belong in the journal before its end does.
            self.catch_up(PATIENCE).await;
            let passed = outcome.is_ok();
            self.end_step(outcome.err());
            if !passed {
                return Ending::Finished;
            }
        }
        self.wait_out_timers().await;
        Ending::Finished
    }

    async fn step(&mut self, id: StepId, step: &Step) -> Result<(), Stop> {
        if let Some(why) = self.session.recorder.lost() {
            return Err(Stop::unknown(why));
        }
        let limit = self.limit(step.timeout);
        match &step.body {
            Body::Upgrade(upgrade) => self.upgrade(id, upgrade, &limit).await,
            Body::Kubeadm(job) => self.kubeadm(id, job, &limit).await,
            Body::Apply(apply) => self.apply(id, apply, &limit).await,
            Body::Probe(probe) => self.probe(probe, &limit).await,
            Body::Patch(patch) => self.patch(id, patch, &limit).await,
            Body::Settle(subject) => self.settle(subject, &limit).await,
            Body::Scale { pool, size, wait } => self.scale(id, pool, *size, *wait, &limit).await,
            Body::Wait(assertion) | Body::Assert(assertion) => self.assert(assertion, &limit).await,
        }
    }

    fn end_step(&mut self, stop: Option<Stop>) {
        let Some(step) = self.running.take() else { return };
        let passed = || Stop { verdict: StepVerdict::Passed, ..Stop::unknown("") };
        let Stop { verdict, message, missing, halted_by, blamed, .. } = stop.unwrap_or_else(passed);
        self.session.console.clear_status();
        self.session.recorder.append(Event::StepEnd(StepEnd {
            step,
            verdict,
            message,
            missing,
            halted_by,
            blamed,
        }));
    }

    async fn observe(&mut self, header: &Header) -> Result<(), String> {
        let Session { recorder, console, .. } = self.session;
        let start =
            |cluster, api, focus| Observer::start(cluster, api, header, focus, recorder.clone());
        let (hub, guest) = (self.name(Role::Hub), self.name(Role::Hosted));
        recorder.append(Event::Cluster { cluster: hub.clone(), role: Role::Hub, hosted_by: None });
        let mut observers = BTreeMap::from([(
            Role::Hub,
            start(hub.clone(), self.survey.api.clone(), self.survey.focus()),
        )]);
        if let Some(cluster) = &self.survey.hosted_cluster {
            recorder.append(Event::Cluster {
                cluster: guest.clone(),
                role: Role::Hosted,
                hosted_by: Some(cluster.clone()),
            });
            match reach_guest(&self.survey.api, cluster).await {
                Ok(api) => {
                    drop(observers.insert(Role::Hosted, start(guest, api, Focus::default())))
                }
                Err(why) => {
                    console.say(&format!("the hosted cluster will be driven from the hub, and its own rules cannot be judged: {why}"));
                    recorder.append(Event::Blind { cluster: guest, why });
                }
            }
        }
        self.observers = observers;
        console.status("reading the clusters");
        let whole = |role: &Role| {
            self.world().cluster(&self.name(*role)).is_some_and(|cluster| cluster.baselined)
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
        if whole(&Role::Hub) {
            Ok(())
        } else {
            Err(format!("{} could not be read: {}", self.survey.api.server, why()))
        }
    }

    /// Returns the clusters whose entries did not all arrive in time.
    pub(super) async fn catch_up(&self, patience: Span) -> Vec<ClusterName> {
        // Never under half a minute: a sandbox on a busy machine can take that to restart a server.
        let patience = self.plan.rules.scale.apply(patience).max(patience.min(Span::seconds(30)));
        let each = self.observers.iter().map(|(role, observer)| async move {
            timeout(patience.duration(), observer.catch_up()).await.err().map(|_| self.name(*role))
        });
        join_all(each).await.into_iter().flatten().collect()
    }

    /// A timer that is open after the last step may yet turn into a finding.
    async fn wait_out_timers(&self) {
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
    pub async fn finish(mut self, ending: &Ending) {
        let verdict = if *ending == Ending::Interrupted {
            StepVerdict::Interrupted
        } else {
            StepVerdict::Inconclusive
        };
        let patience = if *ending == Ending::Finished { PATIENCE } else { Span::seconds(3) };
        let probers = std::mem::take(&mut self.probers).into_iter().map(Prober::finish);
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
        self.end_step(Some(Stop { verdict, ..Stop::unknown("the run was stopped") }));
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
