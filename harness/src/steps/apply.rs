//! `apply`: creates or updates objects by server-side apply.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    drivers::rollout::await_rollouts,
    journal::{Action, Fields, Object},
    model::{GroupKind, HumanDuration, ObjectRef, Release, Role},
    observe::{Api, ApiError},
    plan::{
        Checked, Context, Manifest, NewStep, SpecError, StepKind, WAIT_TIMEOUT, manifests, refuse,
    },
    run::{
        Containers, Deadline, Outputs, Step, StepCx, StepError, StepFacts, StepFuture, poll_until,
    },
};

const APPLY_TIMEOUT: HumanDuration = HumanDuration::minutes(10);
/// A new CRD's kind, and a new namespace's service account, take up to this long to appear.
const APPEARANCE_TIMEOUT: HumanDuration = HumanDuration::seconds(30);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplySpec {
    cluster: Option<Role>,
    namespace: Option<String>,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    objects: Vec<Manifest>,
    /// Whether `${…}` in the files means a variable. Manifests often hold shell scripts.
    #[serde(default)]
    template: bool,
    cleanup: Option<bool>,
    /// Whether to wait until its workloads have rolled out.
    #[serde(default)]
    wait: bool,
}

/// The objects to apply, with their variables filled in.
#[derive(Debug)]
pub struct Apply {
    cluster: Role,
    /// For the objects that name none.
    namespace: String,
    objects: Vec<Value>,
    /// Whether what it creates is deleted after the run.
    cleanup: bool,
    /// If it waits for its workloads, how long they may make no progress.
    stall: Option<HumanDuration>,
}

fn known_fields(object: &Value, cx: &Context) -> Checked<()> {
    let kind = GroupKind::from_api_version(object.text("apiVersion"), object.text("kind"));
    cx.check_object(&(&kind).into(), object)
}

impl StepKind for Apply {
    type Spec = ApplySpec;

    const KEY: &'static str = "apply";
    const ABOUT: Option<&'static str> =
        Some("Server-side apply. What it creates is deleted after the run.");
    const LEAVES_ORDER_ALONE: bool = true;

    fn check(spec: ApplySpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let mut objects = Vec::new();
        for file in &spec.files {
            let vars = Some(&cx.vars).filter(|_| spec.template);
            let read = manifests::read(&cx.folder.join(file), vars);
            let read = read.map_err(|why| SpecError::at(&["files"], why.to_string()))?;
            for object in &read {
                let named = |error| {
                    SpecError::at(
                        &["files"],
                        format!("{file}, in {}: {error}", manifests::label(object)),
                    )
                };
                known_fields(object, cx).map_err(named)?;
            }
            objects.extend(read);
        }
        for (index, Manifest(object)) in spec.objects.into_iter().enumerate() {
            known_fields(&object, cx)
                .map_err(|error| error.under(&["objects", &index.to_string()]))?;
            let at = |why| SpecError::at(&["objects", &index.to_string()], why);
            objects.extend(manifests::unpack(object).map_err(at)?);
        }
        let name = match &objects[..] {
            [] => return refuse(&[], "there is nothing to apply; add `files` or `objects`"),
            [one] => format!("apply {}", manifests::label(one)),
            [first, rest @ ..] => {
                format!("apply {} and {} more", manifests::label(first), rest.len())
            }
        };
        let apply = Apply {
            cluster: cx.role(spec.cluster)?,
            namespace: spec.namespace.unwrap_or_else(|| "default".into()),
            objects,
            cleanup: spec.cleanup.unwrap_or(true),
            stall: spec.wait.then(|| cx.stall()).transpose()?,
        };
        Ok(vec![NewStep::new(apply, name, if spec.wait { WAIT_TIMEOUT } else { APPLY_TIMEOUT })])
    }
}

impl Step for Apply {
    fn facts(&self) -> StepFacts {
        let takes_a_release = |object: &Value| {
            ["ClusterVersion", "HostedCluster", "NodePool"].contains(&object.text("kind"))
        };
        StepFacts {
            may_upgrade: self.objects.iter().any(takes_a_release),
            brief: self.stall.is_none(),
            containers: self.objects.iter().flat_map(|object| self.containers_of(object)).collect(),
            ..StepFacts::new(Action::Apply, self.cluster)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        let kept = if self.cleanup { "" } else { ", kept afterwards" };
        let waiting = if self.stall.is_some() { ", until they have rolled out" } else { "" };
        format!("{} object(s) in {}{kept}{waiting}", self.objects.len(), self.cluster)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let mut applied = Vec::new();
            for manifest in &self.objects {
                let at = self.place(manifest, cx).await?;
                self.apply(&at, manifest, cx).await?;
                applied.push(at);
            }
            if let Some(stall) = self.stall {
                let cluster = cx.inventory.name(self.cluster);
                await_rollouts(**cx, self.cluster, stall, |one| {
                    applied.contains(&one.reference(&cluster))
                })
                .await?;
            }
            Ok(Outputs::default())
        }
        .boxed_local()
    }

    /// Creates again what was deleted when the run was interrupted.
    fn restore<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        async move {
            for manifest in self.objects.iter().filter(|_| cx.past.cleaned_up && self.cleanup) {
                let at = self.place(manifest, cx).await?;
                if cx.writer.is_created(&at) {
                    self.apply(&at, manifest, cx).await?;
                }
            }
            Ok(())
        }
        .boxed_local()
    }

    fn manifests(&self) -> &[Value] {
        &self.objects
    }
}

impl Apply {
    /// How a manifest depends on containers: to run to their end, to roll out, or to answer a webhook.
    fn containers_of(&self, object: &Value) -> Vec<Containers> {
        let clients = object.items("webhooks").iter().chain([object.at("spec.conversion.webhook")]);
        let services =
            clients.map(|one| one.at("clientConfig.service")).filter(|one| one.is_object());
        let served = services.map(|one| {
            Containers::Serve(format!("{}/{}", one.text("namespace"), one.text("name")))
        });
        let is_awaited = self.stall.is_some() && object.at("spec.template.spec").is_object();
        let run = (is_awaited || object["kind"] == "Job")
            .then(|| Containers::Run(format!("the pods of {}", manifests::label(object))));
        served.chain(run).collect()
    }

    /// Where a manifest's object goes, once its kind is served.
    async fn place(&self, manifest: &Value, cx: &StepCx<'_>) -> Result<ObjectRef, StepError> {
        let api = cx.api(self.cluster)?;
        let cluster = cx.inventory.name(self.cluster);
        let appearance = cx.deadline.at_most(APPEARANCE_TIMEOUT);
        let placed = poll_until(POLL_INTERVAL, async || {
            let placed = cx.retry(|| api.place(&cluster, manifest, &self.namespace)).await;
            if matches!(placed, Ok(None)) && !appearance.passed() {
                api.forget_discovery();
                return None;
            }
            Some(placed)
        });
        placed.await.map_err(StepError::inconclusive)?.ok_or_else(|| {
            let kind = manifest.text("kind");
            let version = manifest.text("apiVersion");
            StepError::failed(
                format!("this cluster does not serve {kind} in {version}"),
                Vec::new(),
            )
        })
    }

    /// Applies one manifest, unless it was applied before the run was resumed.
    async fn apply(
        &self,
        at: &ObjectRef,
        manifest: &Value,
        cx: &StepCx<'_>,
    ) -> Result<(), StepError> {
        let api = cx.api(self.cluster)?;
        let ours = cx.writer.earlier_intent(at).is_some();
        let earlier = poll_until(POLL_INTERVAL, async || match cx.retry(|| api.get(at)).await {
            Err(error) if error.code() != Some(404) => Some(Err(StepError::rejected(at, &error))),
            // What an interrupt deleted has to be gone before it can be created again.
            Ok(going) if ours && going.deleting() && !cx.deadline.passed() => None,
            read => Some(Ok(read.ok())),
        });
        let earlier = earlier.await?;
        let creates = ours || earlier.is_none();
        let accepted = cx.writer.accepted(Action::Apply, at).next().is_some();
        let applied = match earlier.clone().filter(|_| ours || accepted) {
            Some(applied) => applied,
            None => {
                if creates {
                    cx.writer.intend(at, None, None);
                }
                send(api, at, manifest, cx).await?
            }
        };
        if creates && self.cleanup {
            cx.writer.delete_afterwards(at, applied.uid());
        }
        if !accepted || earlier.is_none() {
            cx.writer.record(Action::Apply, at, applied.generation(), Value::Null);
        }
        Ok(())
    }
}

/// Sends a manifest, again and again while its namespace has no service account yet.
async fn send(
    api: &Api,
    at: &ObjectRef,
    manifest: &Value,
    cx: &StepCx<'_>,
) -> Result<Arc<Object>, StepError> {
    let appearance = Deadline::new(APPEARANCE_TIMEOUT, cx.deadline.started);
    let too_soon = |error: &ApiError| {
        error.to_string().contains("error looking up service account") && !appearance.passed()
    };
    let attempt = async || {
        Some(cx.writer.apply(api, at, manifest).await)
            .filter(|sent| !sent.as_ref().is_err_and(too_soon))
    };
    poll_until(POLL_INTERVAL, attempt).await.map_err(|error| StepError::rejected(at, &error))
}
