//! A kubeadm cluster. No operator upgrades it, so the run does, on the machines that a provider
//! offers and in the order that kubeadm's manual gives.

pub mod nodes;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::time::Instant;

use self::nodes::{arrived, evictable_pods, in_order, settled};
use super::{Drained, Driver, DriverKind, Outlook, Unsupported, driver::Pool};
use crate::{
    journal::{
        Action, Asked, ClusterView, Event, Fields, Missing, Object, Part, Seen, View,
        relations::{UPGRADING_TO, is_control_plane},
    },
    model::{ObjectRef, Release, Role, Version, kinds},
    run::{
        Cause, KubeadmCommand, MachineError, Machines, NodeGroup, Progress, ReadCx, Reads, Size,
        StepCx, StepError, StepFuture, Subject, UpgradeRequest, drain, poll_until,
    },
};

pub const DRIVER: DriverKind = DriverKind {
    kind: kinds::NODE,
    new: |at, subject| {
        let group = if let Some(Subject::Nodes(group)) = subject { *group } else { NodeGroup::All };
        Box::new(Kubeadm { at, group })
    },
    selectable: None,
    unsupported,
};

/// A new kubelet recreates the static pods some seconds after it starts, while its node still
/// reads Ready. So the API server must answer for this long before it is believed.
const STEADY: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A kind hub runs a suite that was written for OpenShift, and passes over what it has none of.
fn unsupported(request: &UpgradeRequest, subject: &Subject, hosted: bool) -> Option<Unsupported> {
    let refusal =
        Unsupported { key: "expect", why: "kind has no operator that could refuse; remove this" };
    let gates = Unsupported { key: "acknowledge", why: "a kind cluster has no gates; remove this" };
    let all = [
        (request.force && subject.follows().is_some(), Unsupported::FORCE),
        (!hosted && request.channel.is_some(), Unsupported::CHANNEL),
        (!request.wait, Unsupported::NOT_WAITING),
        (request.expects_refusal, refusal),
        (!hosted && !request.acknowledge.is_empty(), gates),
    ];
    all.into_iter().find_map(|(found, option)| found.then_some(option))
}

/// A group of the nodes of a kubeadm cluster.
struct Kubeadm {
    /// `Node/*`, since no one object takes the request.
    at: ObjectRef,
    group: NodeGroup,
}

impl Driver for Kubeadm {
    fn object(&self) -> &ObjectRef {
        &self.at
    }

    fn reads(&self) -> Reads {
        let read = [kinds::NODE, kinds::POD, kinds::DEPLOYMENT, kinds::DAEMON_SET];
        read.iter().map(|kind| (Role::Hub, kind.into())).collect()
    }

    /// A node does not say which image it came from.
    fn current(&self, view: View) -> Seen<Option<Release>> {
        view.cluster(&self.at.cluster)?.readable(&kinds::NODE).map(|()| None)
    }

    fn outlook<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        cx: ReadCx<'a>,
    ) -> StepFuture<'a, Outlook> {
        async move {
            let release = machines(&cx)?.release(&request.goal).map_err(StepError::inconclusive)?;
            let world = cx.world();
            let from = View::of(&world).cluster(&self.at.cluster)?.server();
            Ok(Outlook {
                from: from.and_then(|server| server.parse().ok()),
                to: release.version.clone(),
                release: Some(release),
                ..Outlook::default()
            })
        }
        .boxed_local()
    }

    /// The first node in turn, or a stand-in where none can be seen.
    fn target(&self, view: View) -> Seen<Option<Arc<Object>>> {
        let nodes = in_order(view.cluster(&self.at.cluster)?, self.group).unwrap_or_default();
        let any =
            || Object::new(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "*"}}));
        Ok(nodes.first().copied().cloned().or_else(|| any().ok().map(Arc::new)))
    }

    fn drained(&self, view: View) -> Seen<BTreeMap<String, Drained>> {
        let nodes = in_order(view.cluster(&self.at.cluster)?, self.group)?;
        Ok(nodes.iter().map(|node| (node.name().into(), Drained::default())).collect())
    }

    /// Carries out the whole upgrade, since nothing else would.
    fn request<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        outlook: &'a Outlook,
        cx: &'a StepCx<'a>,
    ) -> StepFuture<'a, Asked> {
        async move {
            let release = outlook.release.as_ref().ok_or_else(not_kind)?;
            let version = self.stage(release, cx).await?;
            let release = Release { version: Some(version), ..release.clone() };
            for group in [NodeGroup::ControlPlane, NodeGroup::Workers] {
                if [group, NodeGroup::All].contains(&self.group) {
                    self.roll(group, &release, request, cx).await?;
                }
            }
            Ok(Asked { release, generation: 0, earlier: None })
        }
        .boxed_local()
    }

    fn progress(&self, view: View, asked: &Asked) -> Seen<Progress> {
        let hub = view.cluster(&self.at.cluster)?.live()?;
        settled(hub, self.group, asked.release.version.as_ref())
    }

    /// A request has ended by the time that it returns, so there is only health left to wait for.
    fn settle<'a>(&'a self, cx: ReadCx<'a>) -> StepFuture<'a> {
        async move { self.until(&cx, |hub| settled(hub, self.group, None)).await }.boxed_local()
    }

    fn pool(&self) -> Option<&dyn Pool> {
        Some(self)
    }
}

impl Pool for Kubeadm {
    fn resize<'a>(&'a self, size: Size, _wait: bool, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        async move {
            let machines = machines(cx)?;
            let mut workers = self.nodes(NodeGroup::Workers, cx)?;
            let first = self.first_node(cx)?;
            let wanted = size.from(workers.len() as i64).and_then(|n| usize::try_from(n).ok());
            let wanted = wanted.ok_or_else(|| {
                StepError::inconclusive(format!("there are too few workers to scale {size}"))
            })?;
            // The busiest go, since their drains test the most.
            let world = cx.world();
            let hub = View::of(&world).cluster(&self.at.cluster)?;
            workers.sort_by_key(|node| evictable_pods(hub, &node.name).ok());
            for node in workers.iter().skip(wanted).rev() {
                let uid = cx.read(node).await?.uid().to_owned();
                drain(cx, node).await?;
                // The machine goes first, or its kubelet would register again.
                work(cx, node, Part::Delete, "its removal", machines.remove_worker(&node.name))
                    .await?;
                cx.writer.delete(node, &uid).await?;
                cx.writer.record(
                    Action::Scale,
                    node,
                    0,
                    json!({"replicas": wanted, "removed": true}),
                );
            }
            for _ in workers.len()..wanted {
                let name = work(
                    cx,
                    &first,
                    Part::Provision,
                    "a new worker's kubeadm join",
                    machines.add_worker(),
                );
                let node = ObjectRef { name: name.await?, ..first.clone() };
                cx.writer.record(Action::Scale, &node, 0, json!({"replicas": wanted}));
                self.until(cx, |hub| arrived(hub, &node.name, None)).await?;
            }
            cx.observers.catch_up(cx.deadline.length).await;
            let filled = |hub: ClusterView| {
                let count = hub.list(&kinds::NODE)?.filter(|node| !is_control_plane(node)).count();
                if count == wanted {
                    return settled(hub, self.group, None);
                }
                let what = format!("has {count} workers, not {wanted}");
                Ok(vec![Missing { object: self.at.clone(), what }].into())
            };
            self.until(cx, filled).await
        }
        .boxed_local()
    }
}

impl Kubeadm {
    /// Waits for a test of the cluster.
    async fn until(
        &self,
        cx: &ReadCx<'_>,
        test: impl Fn(ClusterView) -> Seen<Progress>,
    ) -> Result<(), StepError> {
        cx.wait(&self.reads(), |view| test(view.cluster(&self.at.cluster)?.live()?)).await
    }

    fn nodes(&self, group: NodeGroup, cx: &ReadCx) -> Seen<Vec<ObjectRef>> {
        let world = cx.world();
        let nodes = in_order(View::of(&world).cluster(&self.at.cluster)?, group)?;
        Ok(nodes.iter().map(|node| node.reference(&self.at.cluster)).collect())
    }

    fn first_node(&self, cx: &ReadCx) -> Result<ObjectRef, StepError> {
        let first = self.nodes(NodeGroup::ControlPlane, cx)?.into_iter().next();
        first.ok_or_else(|| StepError::inconclusive("the cluster shows no control-plane node"))
    }

    /// Readies every node for the release. Returns the Kubernetes version in its image.
    async fn stage(&self, release: &Release, cx: &ReadCx<'_>) -> Result<Version, StepError> {
        let what = format!("the images of {}", release.image);
        let staged = machines(cx)?.stage(&release.image);
        let version = work(cx, &self.first_node(cx)?, Part::Images, &what, staged).await?;
        match &release.version {
            Some(wanted) if *wanted != version => Err(StepError::inconclusive(format!(
                "{} holds Kubernetes {version}, not {wanted}; correct the image or the version",
                release.image
            ))),
            _ => Ok(version),
        }
    }

    /// Upgrades the control plane's nodes or the workers, one at a time.
    async fn roll(
        &self,
        group: NodeGroup,
        release: &Release,
        request: &UpgradeRequest,
        cx: &StepCx<'_>,
    ) -> Result<(), StepError> {
        let machines = machines(cx)?;
        let version = release.version.as_ref();
        let nodes = self.nodes(group, cx)?;
        let lone = self.nodes(NodeGroup::All, cx)?.len() == 1;
        let mark = |to: Option<&Version>| json!({"metadata": {"annotations": {UPGRADING_TO: to.map(|to| format!("v{to}"))}}});
        let leader = nodes.first().filter(|_| group == NodeGroup::ControlPlane);
        for node in &nodes {
            let mut patch = Value::Null;
            let mut command = KubeadmCommand::Node;
            if Some(node) == leader {
                patch = mark(version);
                command = KubeadmCommand::Apply { force: request.force };
                cx.writer.merge(node, &patch).await?;
            }
            cx.writer.record_upgrade(node, 0, patch, release, &request.allow);
            work(cx, node, Part::Kubeadm, "kubeadm upgrade", machines.kubeadm(&node.name, command))
                .await?;
            let cordoned = cx.read(node).await?.flag("spec.unschedulable");
            // A lone node's pods have nowhere to go.
            if !lone {
                drain(cx, node).await?;
            }
            work(cx, node, Part::Kubelet, "its new kubelet", machines.replace_kubelet(&node.name))
                .await?;
            if group == NodeGroup::ControlPlane && machines.has_static_pods() {
                work(cx, node, Part::ControlPlane, "a steady control plane", steady(cx).map(Ok))
                    .await?;
            }
            self.until(cx, |hub| arrived(hub, &node.name, version)).await?;
            // A node that somebody else had cordoned stays so.
            cx.writer.merge(node, &json!({"spec": {"unschedulable": cordoned}})).await?;
        }
        cx.observers.catch_up(cx.deadline.length).await;
        self.until(cx, |hub| settled(hub, group, version)).await?;
        if let Some(leader) = leader {
            cx.writer.merge(leader, &mark(None)).await?;
        }
        Ok(())
    }
}

fn not_kind() -> StepError {
    StepError::inconclusive("this is not a kind cluster")
}

fn machines<'a>(cx: &ReadCx<'a>) -> Result<&'a dyn Machines, StepError> {
    cx.supplied.machines.ok_or_else(not_kind)
}

/// Does work on a node's machine, for as long as the step's limit and the rules allow.
async fn work<T>(
    cx: &ReadCx<'_>,
    node: &ObjectRef,
    part: Part,
    what: &str,
    work: impl Future<Output = Result<T, MachineError>>,
) -> Result<T, StepError> {
    let missing = |what: String| vec![Missing { object: node.clone(), what }];
    // A worker that has yet to join has no name, and its time is not that of another node.
    let name = if part == Part::Provision { "*" } else { &node.name };
    let object = ObjectRef { name: name.into(), ..node.clone() };
    let note = |part| cx.session.recorder.append(Event::Work { object: object.clone(), part });
    note(Some(part));
    let outcome = cx.supervise(missing(format!("is waiting for {what}")), work).await;
    note(None);
    outcome?.map_err(|error| match error {
        MachineError::Kubeadm(words) => {
            StepError::failed(format!("{what} failed"), missing(words)).caused_by(Cause::Missing)
        }
        MachineError::Host(_) => StepError::inconclusive(format!("{what} failed: {error}")),
    })
}

/// Waits until the API server has been ready for a while, and the controllers have taken up their
/// leases again. A pod that is evicted before they have would stay among its Service's endpoints.
async fn steady(cx: &ReadCx<'_>) {
    let api = &cx.inventory.api;
    let mut since = Instant::now();
    let ready = async || {
        if !api.ready().await {
            since = Instant::now();
        }
        (since.elapsed() >= STEADY).then_some(())
    };
    poll_until(POLL_INTERVAL, ready).await;
    for name in ["kube-controller-manager", "kube-scheduler"] {
        let lease = ObjectRef::new(&cx.inventory.hub, &kinds::LEASE, "kube-system", name);
        let mut first = None;
        let renewed = async || match api.get(&lease).await.map(|one| one.time("spec.renewTime")) {
            Ok(renewed) => (*first.get_or_insert(renewed) != renewed).then_some(()),
            // Leader election is off.
            Err(error) => (error.code() == Some(404)).then_some(()),
        };
        poll_until(POLL_INTERVAL, renewed).await;
    }
}
