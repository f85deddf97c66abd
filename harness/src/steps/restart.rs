//! `restart`: kills the API server, a node or a started process, and waits until it is back.

use std::time::Duration;

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    journal::{Action, Backend, Missing, View},
    model::{HumanDuration, ObjectRef, Release, Role, kinds},
    plan::{Checked, Context, NewStep, StepKind, refuse},
    run::{
        CATCH_UP_TIMEOUT, Handle, MachineFuture, Machines, Outputs, Step, StepCx, StepError,
        StepFacts, StepFuture, poll_until,
    },
};

const RESTART_TIMEOUT: HumanDuration = HumanDuration::minutes(60);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RestartSpec {
    /// `hub`, for the API server of the hub or of the only cluster.
    api_server: Option<Role>,
    /// The name of one of that cluster's nodes.
    node: Option<String>,
    /// The name that a `start` step gave.
    process: Option<String>,
}

/// What to restart.
#[derive(Debug)]
pub enum Restart {
    ApiServer,
    Node(String),
    Process(String),
}

impl StepKind for Restart {
    type Spec = RestartSpec;

    const KEY: &'static str = "restart";
    const ABOUT: Option<&'static str> =
        Some("Kill the API server, a node or a started process, and wait until it is back.");
    const IF_TEXT: Option<&'static str> =
        Some("write { apiServer: hub }, { node: NAME } or { process: NAME }");

    fn check(spec: RestartSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let (restart, what) = match (spec.api_server, spec.node, spec.process) {
            (Some(Role::Hub), None, None) => (Self::ApiServer, "the API server".to_owned()),
            (Some(Role::Hosted), None, None) => {
                return refuse(&["apiServer"], "only the hub's can be restarted; write `hub`");
            }
            (None, Some(name), None) => (Self::Node(name.clone()), format!("node {name}")),
            (None, None, Some(name)) => (Self::Process(name.clone()), name),
            _ => return refuse(&[], "give one of `apiServer`, `node` and `process`"),
        };
        if cx.provider.is_none() && !matches!(restart, Self::Process(_)) {
            return refuse(
                &[],
                "uplevel restarts only the sandbox's machines and kind's; use a `run` step for this cluster's",
            );
        }
        Ok(vec![NewStep::new(restart, format!("restart {what}"), RESTART_TIMEOUT)])
    }
}

impl Step for Restart {
    fn facts(&self) -> StepFacts {
        let uses =
            if let Self::Process(name) = self { Some(Handle::Process(name.clone())) } else { None };
        StepFacts { uses, ..StepFacts::without_side_effects(Action::Restart, Role::Hub) }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        "without warning".into()
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.restart(cx).map(|back| back.map(|()| Outputs::default())).boxed_local()
    }
}

/// Restarts something on the hub's machines.
async fn work<'a>(
    at: &ObjectRef,
    cx: &StepCx<'a>,
    restart: impl FnOnce(&'a dyn Machines) -> MachineFuture<'a>,
) -> Result<(), StepError> {
    let machines = cx
        .supplied
        .machines
        .ok_or_else(|| StepError::inconclusive("uplevel does not run this cluster's machines"))?;
    cx.writer.record(Action::Restart, at, 0, Value::Null);
    let away = || vec![Missing { object: at.clone(), what: "is not back".into() }];
    let restarted = cx.supervise(away(), restart(machines)).await?;
    restarted.map_err(|error| StepError::inconclusive(format!("cannot restart {at}: {error}")))?;
    let ready = poll_until(Duration::from_millis(500), async || {
        cx.inventory.api.ready().await.then_some(())
    });
    cx.supervise(away(), ready).await
}

impl Restart {
    async fn restart<'a>(&'a self, cx: &StepCx<'a>) -> Result<(), StepError> {
        let hub = &cx.inventory.hub;
        match self {
            Self::ApiServer => {
                work(&ObjectRef::new(hub, &kinds::BACKEND, "", Backend::API), cx, |machines| {
                    machines.restart_api_server()
                })
                .await
            }
            Self::Node(name) => {
                let at = ObjectRef::new(hub, &kinds::NODE, "", name);
                cx.read(&at).await?;
                work(&at, cx, |machines| machines.reboot(name)).await?;
                cx.observers.catch_up(CATCH_UP_TIMEOUT).await;
                let test = |view: View| {
                    let ready =
                        view.get(&at)?.is_some_and(|node| node.condition("Ready").is_true());
                    Ok(Vec::from_iter(
                        (!ready)
                            .then(|| Missing { object: at.clone(), what: "is not Ready".into() }),
                    )
                    .into())
                };
                cx.wait(&vec![(Role::Hub, (&kinds::NODE).into())], test).await
            }
            Self::Process(name) => {
                if cx.processes.restart(name, **cx).await? {
                    cx.writer.record(
                        Action::Restart,
                        &ObjectRef::new(hub, &kinds::PROCESS, "", name),
                        0,
                        Value::Null,
                    );
                } else {
                    cx.session
                        .console
                        .note("no such process is running here, so nothing was restarted");
                }
                Ok(())
            }
        }
    }
}
