//! `upgrade` with `run`: the user's command asks, and uplevel knows when the cluster is done.

use futures::FutureExt;
use serde_json::json;

use super::{preflight, spec::UpgradeSpec};
use crate::{
    drivers::{self, Driver, Outlook, command},
    journal::{Action, Event, Missing, PreflightFinding, Seen, View},
    model::{Release, Role, Version},
    plan::{Checked, Context, NewStep, UPGRADE_TIMEOUT, refuse},
    run::{
        Detached, Goal, NodeGroup, Outputs, Program, Progress, ReadCx, Step, StepCx, StepError,
        StepFacts, StepFuture, Subject, UpgradeRequest,
    },
    steps::words,
};

/// The upgrade of a cluster by a command.
#[derive(Debug)]
struct CommandUpgrade {
    /// Its nodes on plain Kubernetes, and otherwise the cluster.
    subject: Subject,
    version: Version,
    request: UpgradeRequest,
    program: Program,
}

pub fn check(spec: UpgradeSpec, cx: &Context) -> Checked<NewStep> {
    let role = cx.role(spec.cluster)?;
    let Ok([request]) = <[_; 1]>::try_from(spec.requests(&Subject::Cluster(role), cx)?) else {
        return refuse(&["to"], "a command goes to one version; give each a step of its own");
    };
    let Goal::Version(version) = request.goal.clone() else {
        return refuse(&["to"], "write the version that the command upgrades to, and no image");
    };
    let subject = match (version.is_kubernetes(), role, spec.control_plane_only) {
        (true, Role::Hub, false) => Subject::Nodes(NodeGroup::All),
        (true, Role::Hub, true) => Subject::Nodes(NodeGroup::ControlPlane),
        (true, Role::Hosted, _) => {
            return refuse(
                &["to"],
                "a hosted cluster has OpenShift's versions; write one of those",
            );
        }
        (false, _, true) => {
            return refuse(
                &["controlPlaneOnly"],
                "this applies only to plain Kubernetes; remove it",
            );
        }
        (false, ..) => Subject::Cluster(role),
    };
    // The command talks to whatever manages the cluster, which for a hosted one is the hub.
    let program = words::program(&spec.run.unwrap_or_default(), &["run"], spec.env, cx)?;
    let name = format!("upgrade {}", cx.describe(&subject));
    Ok(NewStep::new(CommandUpgrade { subject, version, request, program }, name, UPGRADE_TIMEOUT))
}

impl Step for CommandUpgrade {
    fn facts(&self) -> StepFacts {
        StepFacts {
            subject: Some(self.subject.clone()),
            upgrade: Some(self.request.clone()),
            allow: self.request.allow.clone(),
            ..StepFacts::without_side_effects(Action::Upgrade, self.subject.role())
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("{}to {}, by {:?}", self.subject.label(), self.version, self.program.words)
    }

    fn missing_program(&self) -> Option<&str> {
        self.program.missing()
    }

    fn preflight<'a>(&'a self, cx: ReadCx<'a>) -> StepFuture<'a, Vec<PreflightFinding>> {
        async move {
            let driver = self.driver(cx)?;
            let outlook = self.outlook(&*driver, cx).await?;
            preflight::preview_of(&*driver, &outlook, &self.request, cx).await
        }
        .boxed_local()
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let driver = self.driver(**cx)?;
            let mut command = Detached::find(cx.id, **cx);
            let is_new = command.is_none() && cx.writer.earlier_intent(driver.object()).is_none();
            if is_new {
                self.refuse_arrived(&*driver, **cx)?;
                let outlook = self.outlook(&*driver, **cx).await?;
                preflight::check(&*driver, &outlook, &self.request, cx).await?;
            }
            self.announce(Some(&self.version), cx);
            if is_new {
                cx.writer.intend(driver.object(), None, None);
                command = Some(Detached::start(&self.program, true, cx.id, **cx).await?);
                let asked = json!({"command": self.program.short_name(), "to": self.version});
                cx.writer.record(Action::Run, driver.object(), 0, asked);
            }
            if let Some(command) = command {
                command.finish(&self.program, **cx).await?.passes(&self.program)?;
            }
            self.settle(&*driver, **cx).await?;
            self.announce(None, cx);
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}

impl CommandUpgrade {
    /// The driver whose checks apply, although it sends no request.
    fn driver(&self, cx: ReadCx) -> Result<Box<dyn Driver>, StepError> {
        drivers::of_subject(&self.subject, cx.inventory)
            .pop()
            .ok_or_else(|| StepError::inconclusive("there is no such cluster"))
    }

    async fn outlook(&self, driver: &dyn Driver, cx: ReadCx<'_>) -> Result<Outlook, StepError> {
        let mut outlook = driver.outlook_for(&self.request, None, cx).await?;
        if self.version.is_kubernetes() {
            let world = cx.world();
            outlook.from = View::of(&world)
                .cluster(&cx.inventory.hub)?
                .server()
                .and_then(|server| server.parse().ok());
        }
        Ok(outlook)
    }

    /// Tells the rules that an upgrade is under way, since plain Kubernetes does not.
    fn announce(&self, to: Option<&Version>, cx: &StepCx) {
        if self.version.is_kubernetes() {
            let to = to.map(|version| format!("v{version}"));
            cx.session.recorder.append(Event::Upgrading { cluster: cx.inventory.hub.clone(), to });
        }
    }

    /// Whether the cluster has the version or, on OpenShift, has been asked for it.
    fn behind(&self, driver: &dyn Driver, view: View) -> Seen<Progress> {
        if let Subject::Nodes(group) = self.subject {
            return command::behind(view.cluster(&driver.object().cluster)?, group, &self.version);
        }
        let current = driver.current(view)?.and_then(|release| release.version);
        let what = format!("has not started on {}", self.version);
        let missing = (current.as_ref() != Some(&self.version))
            .then(|| Missing { object: driver.object().clone(), what });
        Ok(Vec::from_iter(missing).into())
    }

    fn refuse_arrived(&self, driver: &dyn Driver, cx: ReadCx) -> Result<(), StepError> {
        if self.behind(driver, View::of(&cx.world()))? == Progress::Done {
            let why = format!(
                "the cluster is already at {}, so there is nothing to upgrade; choose another version",
                self.version
            );
            return Err(StepError::inconclusive(why));
        }
        Ok(())
    }

    async fn settle(&self, driver: &dyn Driver, cx: ReadCx<'_>) -> Result<(), StepError> {
        let reads = driver.reads();
        if let Subject::Nodes(group) = self.subject {
            let test = |view: View| {
                command::progress(view.cluster(&cx.inventory.hub)?.live()?, group, &self.version)
            };
            return cx.wait(&reads, test).await;
        }
        cx.upgrades.forget_request(driver.object());
        cx.wait(&reads, |view| self.behind(driver, view)).await?;
        driver.await_done(cx).await
    }
}
