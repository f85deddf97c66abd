//! `upgrade`, `scale` and `wait` on a kind cluster, in the order that kubeadm's manual gives.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Runner, StepError, wait::Deadline};
use crate::{
    driver::{
        Progress,
        kubeadm::{self, Command, MachineError, Machines, READS},
        preflight,
    },
    journal::{
        Action, Cluster, Event, Fields, Missing, PreflightCheck, Request, StepId,
        relations::{UPGRADING_TO, is_control_plane},
    },
    model::{ObjectRef, Release, Role, Version, kinds},
    plan::{Goal, Kubeadm, Part, Size},
};

/// A new kubelet recreates the static pods some seconds after it starts, while its node still
/// reads Ready. One good answer from the API server therefore proves nothing.
const STEADY: Duration = Duration::from_secs(15);

impl Runner<'_> {
    pub(super) async fn kubeadm(
        &self,
        step: StepId,
        job: &Kubeadm,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let machines =
            self.machines.ok_or_else(|| StepError::unknown("this is not a kind cluster"))?;
        match job {
            Kubeadm::Upgrade { goal, part, force, allow } => {
                let (release, version) =
                    self.stage(step, machines, (goal, *part, allow), limit).await?;
                for (part, force) in [(Part::ControlPlane, *force), (Part::Workers, false)]
                    .into_iter()
                    .filter(|(one, _)| [*one, Part::All].contains(part))
                {
                    let roll =
                        Roll { step, machines, release: &release, version: &version, allow, limit };
                    self.roll(&roll, part, force).await?;
                }
                Ok(())
            }
            Kubeadm::Scale(size) => self.resize(step, machines, *size, limit).await,
            Kubeadm::Settle => self.until(limit, |hub| kubeadm::settled(hub, None)).await,
        }
    }

    async fn until(
        &self,
        limit: &Deadline,
        test: impl Fn(&Cluster) -> Progress,
    ) -> Result<(), StepError> {
        self.wait_on(Role::Hub, &READS, limit, test).await
    }

    fn nodes(&self, part: Part) -> Vec<ObjectRef> {
        let nodes = self.world().hub().map(|hub| kubeadm::nodes(hub, part)).unwrap_or_default();
        nodes.iter().map(|node| node.reference(&self.inventory.hub)).collect()
    }

    fn first_node(&self) -> Result<ObjectRef, StepError> {
        let first = self.nodes(Part::ControlPlane).into_iter().next();
        first.ok_or_else(|| StepError::unknown("the cluster shows no control-plane node"))
    }

    /// Does work on a node's machine, for as long as the step's limit and the rules allow.
    async fn work<T>(
        &self,
        (node, what): (&ObjectRef, &str),
        limit: &Deadline,
        work: impl Future<Output = Result<T, MachineError>>,
    ) -> Result<T, StepError> {
        let missing = |what: String| vec![Missing { object: node.clone(), what }];
        let outcome = self.attend(limit, missing(format!("is waiting for {what}")), work).await?;
        outcome.map_err(|trouble| match trouble {
            MachineError::Kubeadm(words) => StepError {
                blamed: true,
                ..StepError::failed(format!("{what} failed"), missing(words))
            },
            MachineError::Host(_) => StepError::unknown(format!("{what} failed: {trouble}")),
        })
    }

    /// Runs preflight, and then readies every node for the release.
    async fn stage(
        &self,
        step: StepId,
        machines: &dyn Machines,
        (goal, part, allow): (&Goal, Part, &[PreflightCheck]),
        limit: &Deadline,
    ) -> Result<(Release, Version), StepError> {
        let release = machines.release(goal).map_err(|why| StepError::unknown(why.to_string()))?;
        let reads = READS.iter().map(|kind| (Role::Hub, kind.into())).collect();
        self.clear_concerns(step, allow, &reads, limit, |world| {
            let to = release.version.as_ref();
            world.hub().map(|hub| preflight::kubeadm_concerns(hub, part, to)).unwrap_or_default()
        })
        .await?;
        let node = self.first_node()?;
        let what = format!("the images of {}", release.image);
        let version = self.work((&node, &what), limit, machines.stage(&release.image)).await?;
        match &release.version {
            Some(wanted) if *wanted != version => Err(StepError::unknown(format!(
                "{} holds Kubernetes {version}, not {wanted}; correct the image or the version",
                release.image
            ))),
            _ => Ok((Release { version: Some(version.clone()), ..release }, version)),
        }
    }

    async fn roll(&self, roll: &Roll<'_>, part: Part, force: bool) -> Result<(), StepError> {
        let Roll { step, machines, release, version, allow, limit } = *roll;
        let nodes = self.nodes(part);
        let lone = self.nodes(Part::All).len() == 1;
        let mark = |to: Value| json!({"metadata": {"annotations": {UPGRADING_TO: to}}});
        let leader = nodes.first().filter(|_| part == Part::ControlPlane);
        for node in &nodes {
            let leads = Some(node) == leader;
            let patch = if leads { mark(format!("v{version}").into()) } else { Value::Null };
            if leads {
                self.write(node, &patch, limit).await?;
            }
            let object = node.clone();
            let release = Some(release.clone());
            let allow = allow.to_vec();
            let request = Request {
                step,
                action: Action::Upgrade,
                object,
                generation: 0,
                release,
                allow,
                patch,
            };
            self.session.recorder.append(Event::Request(request));
            let command = if leads { Command::Apply { force } } else { Command::Node };
            self.work((node, "kubeadm upgrade"), limit, machines.kubeadm(&node.name, command))
                .await?;
            let cordoned = self.read(node, limit).await?.flag("spec.unschedulable");
            // A lone node's pods have nowhere to go.
            if !lone {
                self.drain(step, node, limit).await?;
            }
            self.work((node, "its new kubelet"), limit, machines.replace_kubelet(&node.name))
                .await?;
            if part == Part::ControlPlane {
                self.work((node, "a steady control plane"), limit, self.steady()).await?;
            }
            self.until(limit, |hub| kubeadm::arrived(hub, &node.name, Some(version))).await?;
            // A node that somebody else had cordoned stays so.
            self.write(node, &json!({"spec": {"unschedulable": cordoned}}), limit).await?;
        }
        self.catch_up(limit.span).await;
        self.until(limit, |hub| kubeadm::settled(hub, Some((version, part)))).await?;
        if let Some(leader) = leader {
            self.write(leader, &mark(Value::Null), limit).await?;
        }
        Ok(())
    }

    /// The API server has been ready for a while, and the controllers have taken up their leases
    /// again. A pod that is evicted before they have would stay among its Service's endpoints.
    async fn steady(&self) -> Result<(), MachineError> {
        let api = &self.inventory.api;
        let mut since = Instant::now();
        while since.elapsed() < STEADY {
            if !api.ready().await {
                since = Instant::now();
            }
            sleep(Duration::from_millis(500)).await;
        }
        for name in ["kube-controller-manager", "kube-scheduler"] {
            let lease = ObjectRef::new(&self.inventory.hub, &kinds::LEASE, "kube-system", name);
            let mut first = None;
            loop {
                match api.get(&lease).await.map(|lease| lease.time("spec.renewTime")) {
                    Ok(renewed) if *first.get_or_insert(renewed) != renewed => break,
                    // Leader election is off.
                    Err(error) if error.code() == Some(404) => break,
                    _ => sleep(Duration::from_millis(500)).await,
                }
            }
        }
        Ok(())
    }

    async fn resize(
        &self,
        step: StepId,
        machines: &dyn Machines,
        size: Size,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let mut workers = self.nodes(Part::Workers);
        let first = self.first_node()?;
        let wanted =
            size.from(workers.len() as i64).and_then(|wanted| usize::try_from(wanted).ok());
        let wanted = wanted.ok_or_else(|| {
            StepError::unknown(format!("there are too few workers to scale {size}"))
        })?;
        // The busiest go, since their drains test the most.
        let world = self.world();
        workers
            .sort_by_key(|node| world.hub().map(|hub| kubeadm::tenants(hub, &node.name).count()));
        for node in workers.iter().skip(wanted).rev() {
            let uid = self.read(node, limit).await?.uid().to_owned();
            self.drain(step, node, limit).await?;
            // The machine goes first, or its kubelet would register again.
            self.work((node, "its removal"), limit, machines.remove_worker(&node.name)).await?;
            let deleted = self.retry(limit, || self.inventory.api.delete(node, &uid)).await;
            deleted.map_err(|error| super::calls::rejected(node, &error))?;
            self.note_write(
                step,
                Action::Scale,
                node,
                0,
                json!({"replicas": wanted, "removed": true}),
            );
        }
        for _ in workers.len()..wanted {
            let name = self
                .work((&first, "a new worker's kubeadm join"), limit, machines.add_worker())
                .await?;
            let node = ObjectRef { name, ..first.clone() };
            self.note_write(step, Action::Scale, &node, 0, json!({"replicas": wanted}));
            self.until(limit, |hub| kubeadm::arrived(hub, &node.name, None)).await?;
        }
        self.catch_up(limit.span).await;
        self.until(limit, |hub| {
            match hub.list(&kinds::NODE).filter(|node| !is_control_plane(node)).count() {
                count if count == wanted => kubeadm::settled(hub, None),
                count => {
                    let object = ObjectRef { name: "*".into(), ..first.clone() };
                    vec![Missing { object, what: format!("has {count} workers, not {wanted}") }]
                        .into()
                }
            }
        })
        .await
    }
}

/// What every node of one upgrade step has in common.
#[derive(Clone, Copy)]
struct Roll<'a> {
    step: StepId,
    machines: &'a dyn Machines,
    release: &'a Release,
    version: &'a Version,
    allow: &'a [PreflightCheck],
    limit: &'a Deadline,
}
