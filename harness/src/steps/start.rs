//! `start` and `stop`: a process that runs beside the steps, such as the user's operator.

use std::collections::BTreeMap;

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{run::RUN_TIMEOUT, words};
use crate::{
    journal::{Action, Fields, View},
    model::{
        ObjectRef, Release, Role, kinds,
        stand_in::{NO_RUNTIME, StandIn},
    },
    plan::{Checked, Context, NewStep, StepKind, refuse},
    rules::Source,
    run::{
        Containers, Handle, Launch, Outputs, Program, Step, StepCx, StepError, StepFacts,
        StepFuture,
    },
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartSpec {
    /// A later `start` of the same name replaces the process.
    name: String,
    cluster: Option<Role>,
    /// The program and its arguments. No shell reads them.
    command: Vec<Source>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Where to run it. The default is the suite's folder.
    dir: Option<String>,
    /// The Service, as NAMESPACE/NAME, whose pods it stands in for. It is not started where those run.
    service: Option<String>,
    /// For each port of that Service, the port on 127.0.0.1 at which the process answers.
    #[serde(default)]
    ports: BTreeMap<String, u16>,
}

/// A process to start.
#[derive(Debug)]
pub struct Start {
    launch: Launch,
    stand_in: Option<StandIn>,
}

impl StepKind for Start {
    type Spec = StartSpec;

    const KEY: &'static str = "start";
    const ABOUT: Option<&'static str> =
        Some("Start a process, with the cluster in $KUBECONFIG, and leave it running.");

    fn check(spec: StartSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        if spec.name.is_empty() || spec.name.contains('/') {
            return refuse(&["name"], "give it a name with no slash, such as `operator`");
        }
        let numbered = spec.ports.iter().map(|(port, local)| Some((port.parse().ok()?, *local)));
        let Some(ports) = numbered.collect::<Option<BTreeMap<u16, u16>>>() else {
            return refuse(
                &["ports"],
                "write the Service's ports as numbers, such as { 443: 9443 }",
            );
        };
        let stand_in = match spec
            .service
            .as_ref()
            .map(|text| text.split('/').collect::<Vec<_>>())
            .as_deref()
        {
            None if ports.is_empty() => None,
            None => return refuse(&["ports"], "these are a Service's ports; add `service`"),
            Some([namespace, name]) if !namespace.is_empty() && !name.is_empty() => Some(StandIn {
                namespace: (*namespace).into(),
                service: (*name).into(),
                ports: ports.clone(),
            }),
            Some(_) => return refuse(&["service"], "write NAMESPACE/NAME"),
        };
        let program = Program {
            cluster: if spec.cluster.is_some() { cx.role(spec.cluster)? } else { Role::Hub },
            dir: cx.folder.join(spec.dir.unwrap_or(".".into())),
            ..words::program(&spec.command, &["command"], spec.env, cx)?
        };
        let name = format!("start {}", spec.name);
        let launch = Launch { name: spec.name, program, ports: ports.into_values().collect() };
        Ok(vec![NewStep::new(Self { launch, stand_in }, name, RUN_TIMEOUT)])
    }
}

impl Step for Start {
    fn facts(&self) -> StepFacts {
        let service =
            |one: &StandIn| Containers::StoodInFor(format!("{}/{}", one.namespace, one.service));
        StepFacts {
            makes: Some(Handle::Process(self.launch.name.clone())),
            containers: self.stand_in.iter().map(service).collect(),
            ..StepFacts::new(Action::Run, self.launch.program.cluster)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        let place =
            |one: &StandIn| format!(", if no pod can run behind {}/{}", one.namespace, one.service);
        format!(
            "{:?}{}",
            self.launch.program.words,
            self.stand_in.as_ref().map(place).unwrap_or_default()
        )
    }

    /// One that stands in for pods may never be needed.
    fn missing_program(&self) -> Option<&str> {
        self.launch.program.missing().filter(|_| self.stand_in.is_none())
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.start(cx).map(|started| started.map(|()| Outputs::default())).boxed_local()
    }

    /// A process that a later step had replaced must not run again, even for a moment.
    fn restore<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        let was_running = cx.past.memory.processes.get(&self.launch.name) == Some(&cx.id);
        async move { if was_running { self.start(cx).await } else { Ok(()) } }.boxed_local()
    }
}

/// Whether a cluster's nodes say that they run no containers.
fn runs_no_containers(role: Role, cx: &StepCx) -> Result<bool, StepError> {
    let world = cx.world();
    let mut nodes = View::of(&world).cluster(&cx.inventory.name(role))?.list(&kinds::NODE)?;
    Ok(nodes.any(|node| node.text("status.nodeInfo.containerRuntimeVersion") == NO_RUNTIME))
}

impl Start {
    async fn start(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let role = self.launch.program.cluster;
        if let Some(stand_in) = &self.stand_in {
            if !runs_no_containers(role, cx)? {
                cx.session
                    .console
                    .note("not started, since this cluster runs the Service's own pods");
                return Ok(());
            }
            let manifest = stand_in.config_map();
            let at = ObjectRef::new(
                &cx.inventory.name(role),
                &kinds::CONFIG_MAP,
                StandIn::NAMESPACE,
                manifest.text("metadata.name"),
            );
            let applied = cx.writer.apply(cx.api(role)?, &at, &manifest).await;
            cx.writer.delete_afterwards(
                &at,
                applied.map_err(|error| StepError::rejected(&at, &error))?.uid(),
            );
        }
        cx.processes.start(&self.launch, cx.id, **cx).await
    }
}

/// The name of a process to end.
#[derive(Debug)]
pub struct Stop(String);

impl StepKind for Stop {
    type Spec = String;

    const KEY: &'static str = "stop";
    const ABOUT: Option<&'static str> = Some("End the process that `start` gave this name.");

    fn check(name: String, _: &Context) -> Checked<Vec<NewStep>> {
        Ok(vec![NewStep::new(Self(name.clone()), format!("stop {name}"), RUN_TIMEOUT)])
    }
}

impl Step for Stop {
    fn facts(&self) -> StepFacts {
        StepFacts {
            uses: Some(Handle::Process(self.0.clone())),
            ..StepFacts::without_side_effects(Action::Run, Role::Hub)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        "with SIGTERM".into()
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        cx.processes.stop(&self.0).map(|()| Ok(Outputs::default())).boxed_local()
    }
}
