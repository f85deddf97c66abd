//! The `probe` step, and the probes of each cluster's API.

use std::time::Duration;

use futures::future::try_join;

use super::{ResumeState, Runner, Session, StepError, wait::Deadline};
use crate::{
    journal::{Backend, Connection, Event, Facts, Missing, Tally},
    model::{ClusterName, HumanDuration, ObjectRef, kinds},
    observe::{Api, Prober, Target},
    plan::{Answer, Probe, Reach},
};

/// It is read from etcd, so that a server that has lost its store counts as down.
const API_PATH: &str = "/api/v1/namespaces/default";

pub(super) async fn api_target(api: &Api) -> Target {
    let denied = api.get_path(API_PATH).await.is_err_and(|error| !error.passing());
    Target::api(api, if denied { "/version" } else { API_PATH }, Answer::default())
}

impl Session {
    /// It carries on from the totals of an earlier probe of the same backend.
    pub(super) fn start_probe(
        &self,
        past: &ResumeState,
        cluster: &ClusterName,
        name: &str,
        target: Target,
        (interval, budget): (HumanDuration, HumanDuration),
    ) -> Prober {
        let cluster = cluster.clone();
        let name = name.to_owned();
        let description = target.description.clone();
        let mut new = Tally::default();
        let mut reused = Tally::default();
        if let Some((earlier, stopped)) = past.backends.get(&(cluster.clone(), name.clone())) {
            (new, reused) = (earlier.new.clone(), earlier.reused.clone());
            let away = HumanDuration::between(*stopped, self.recorder.now());
            if new.down_seconds.max(reused.down_seconds) + away.duration().as_secs_f64()
                > budget.duration().as_secs_f64()
            {
                let object = Some(ObjectRef::new(&cluster, &kinds::BACKEND, "", &name));
                let why = format!("{name} went unprobed for {away}, which its budget cannot spare");
                self.recorder.append(Event::Gap {
                    cluster: cluster.clone(),
                    kind: Some(kinds::BACKEND),
                    object,
                    why,
                });
            }
        }
        let backend = Backend { cluster, name, target: description, interval, budget, new, reused };
        Prober::start(backend, target, self.recorder.clone())
    }
}

impl Runner<'_> {
    fn start_probe(
        &self,
        cluster: ClusterName,
        name: &str,
        target: Target,
        terms: (HumanDuration, HumanDuration),
    ) {
        let prober = self.session.start_probe(&self.past, &cluster, name, target, terms);
        self.probers.borrow_mut().push(prober);
    }

    pub(super) async fn probe_apis(&self) {
        for (name, api) in self.clusters.apis().into_iter().filter(|_| self.plan.probing.apis) {
            let target = api_target(&api).await;
            let single = self
                .world()
                .cluster(&name)
                .is_some_and(|cluster| Facts::of(cluster).topology == "SingleReplica");
            let terms =
                (self.plan.probing.interval, self.plan.api_budget(self.role(&name), single));
            self.start_probe(name, Backend::API, target, terms);
        }
    }

    /// Measuring begins with the first good answer, so that a start-up is not taken for an outage.
    pub(super) async fn probe(&self, probe: &Probe, limit: &Deadline) -> Result<(), StepError> {
        let object = ObjectRef::new(&self.name(probe.cluster), &kinds::BACKEND, "", &probe.name);
        let missing = |what: String| vec![Missing { object: object.clone(), what }];
        let why = std::cell::RefCell::new(String::new());
        let answered = async {
            loop {
                match self.try_probe(probe).await {
                    Ok(target) => return target,
                    Err(error) => *why.borrow_mut() = error,
                }
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        let target = match self.attend(limit, missing("has not answered".into()), answered).await {
            Err(stop) if stop.halted_by.is_none() && !why.borrow().is_empty() => {
                return Err(StepError::failed(
                    format!("no good answer in {}", limit.span),
                    missing(why.take()),
                ));
            }
            outcome => outcome?,
        };
        self.start_probe(
            self.name(probe.cluster),
            &probe.name,
            target,
            (probe.interval, probe.budget),
        );
        Ok(())
    }

    async fn try_probe(&self, probe: &Probe) -> Result<Target, String> {
        let target = match &probe.reach {
            Reach::Url(url) => Target::url(url, probe.answer.clone())?,
            Reach::Service(port) => {
                let api = self.api(probe.cluster).map_err(|stop| stop.message)?;
                let cluster = self.name(probe.cluster);
                let at = ObjectRef::new(&cluster, &kinds::SERVICE, &port.namespace, &port.name);
                let service = api.get(&at).await.map_err(|error| format!("at {at}: {error}"))?;
                Target::service(
                    (api, &self.session.recorder, &cluster),
                    &service,
                    port,
                    probe.answer.clone(),
                )
                .map_err(|why| format!("at {at}: it {why}"))?
            }
        };
        let asked = try_join(target.ask(Connection::New), target.ask(Connection::Reused)).await;
        asked.map(|_| target.clone()).map_err(|why| format!("at {}: {why}", target.description))
    }
}
