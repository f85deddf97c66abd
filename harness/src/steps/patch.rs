//! `patch`: changes one object.

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    journal::{Action, Fields, Object},
    model::{KindRef, ObjectRef, Release, Role, kinds},
    observe::redact_patch,
    plan::{Checked, Context, Manifest, NewStep, StepKind, WAIT_TIMEOUT, refuse},
    rules::Target,
    run::{Outputs, Pause, Step, StepCx, StepError, StepFacts, StepFuture, Subject},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchSpec {
    cluster: Option<Role>,
    #[serde(rename = "for")]
    target: Target,
    namespace: Option<String>,
    merge: Option<Manifest<serde_json::Map<String, Value>>>,
    json: Option<Manifest<Vec<Value>>>,
}

/// A patch, and the object that it is for.
#[derive(Debug)]
pub struct Patch {
    pub cluster: Role,
    pub kind: KindRef,
    pub namespace: String,
    /// Empty for the run's own HostedCluster.
    pub name: String,
    /// A map is a merge patch, and a list a JSON patch.
    pub document: Value,
}

impl StepKind for Patch {
    type Spec = PatchSpec;

    const KEY: &'static str = "patch";
    const ABOUT: Option<&'static str> =
        Some("Change one object with a merge patch or a JSON patch.");

    fn check(spec: PatchSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let Some(name) = spec.target.name.clone() else {
            return refuse(
                &["for"],
                "a patch is for one object; write Kind/name or Kind/namespace/name",
            );
        };
        let document = match (spec.merge, spec.json) {
            (Some(Manifest(merge)), None) => Value::Object(merge),
            (None, Some(Manifest(json))) => Value::Array(json),
            _ => return refuse(&[], "give either `merge` or `json`"),
        };
        if document.is_object() {
            cx.check_object(&spec.target.kind, &document)
                .map_err(|error| error.under(&["merge"]))?;
        }
        for (index, operation) in document.as_array().into_iter().flatten().enumerate() {
            let known = ["add", "remove", "replace", "move", "copy", "test"]
                .contains(&operation.text("op"));
            if !known || !operation.text("path").starts_with('/') {
                return refuse(
                    &["json", &index.to_string()],
                    "write an operation such as { op: replace, path: /spec/replicas, value: 2 }",
                );
            }
        }
        cx.select_to_write(&spec.target, spec.cluster, spec.namespace.as_ref(), None)?;
        let title = format!("patch {}", spec.target);
        let namespace = spec.target.namespace.or(spec.namespace).unwrap_or_default();
        let patch = Patch {
            cluster: cx.role(spec.cluster)?,
            kind: spec.target.kind,
            namespace,
            name,
            document,
        };
        Ok(vec![NewStep::new(patch, title, WAIT_TIMEOUT)])
    }
}

impl Step for Patch {
    fn facts(&self) -> StepFacts {
        let text = self.document.to_string();
        let spec = &self.document["spec"];
        let paused = spec["paused"] == true || spec["pausedUntil"] == "true";
        StepFacts {
            pause: self.subject().map(|subject| Pause { subject, paused }),
            may_upgrade: ["release", "desiredUpdate"].iter().any(|key| text.contains(key)),
            brief: true,
            needs_one_hosted: self.name.is_empty() || self.cluster == Role::Hosted,
            ..StepFacts::new(Action::Patch, self.cluster)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("in {}", self.cluster)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.patch(cx).map(|patched| patched.map(|()| Outputs::default())).boxed_local()
    }
}

impl Patch {
    /// What could not be upgraded while the object is paused.
    fn subject(&self) -> Option<Subject> {
        if self.kind.matches(&kinds::HOSTED_CLUSTER) {
            Some(Subject::Cluster(Role::Hosted))
        } else if self.kind.matches(&kinds::NODE_POOL) {
            Some(Subject::NodePool(self.name.clone()))
        } else {
            let masters = self.kind.matches(&kinds::CONFIG_POOL) && self.name == "master";
            masters.then_some(Subject::Cluster(Role::Hub))
        }
    }

    /// The object to patch.
    async fn locate(&self, cx: &StepCx<'_>) -> Result<ObjectRef, StepError> {
        let api = cx.api(self.cluster)?;
        let kind = cx.retry(|| api.kind(&self.kind)).await.map_err(StepError::inconclusive)?;
        let kind = kind.ok_or_else(|| {
            StepError::failed(format!("this cluster has no kind {}", self.kind), Vec::new())
        })?;
        let own = cx.inventory.hosted_cluster.as_ref();
        let own = own.filter(|_| self.name.is_empty() && kind == kinds::HOSTED_CLUSTER);
        let name = own.map_or(&self.name, |own| &own.name);
        let namespace = cx.inventory.namespace_of(&kind, &self.namespace);
        Ok(ObjectRef::new(&cx.inventory.name(self.cluster), &kind, &namespace, name))
    }

    async fn patch(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let api = cx.api(self.cluster)?;
        let at = self.locate(cx).await?;
        let now =
            cx.retry(|| api.get(&at)).await.map_err(|error| StepError::rejected(&at, &error))?;
        let earlier = cx.writer.first_found(&at).unwrap_or(now.clone());
        cx.writer.intend(&at, Some(&earlier), None);
        let patched = if cx.writer.accepted(Action::Patch, &at).next().is_some() {
            now
        } else {
            let patched = if !self.document.is_array() {
                cx.writer.merge(&at, &self.document).await?
            } else if same_but_for_status(&earlier, &now) {
                cx.writer.json_patch(&at, &self.document).await?
            } else {
                return Err(StepError::inconclusive(format!(
                    "{at} has changed, so the JSON patch may have been applied before the run stopped"
                )));
            };
            let kept = redact_patch(&at.kind, &self.document);
            cx.writer.record(Action::Patch, &at, patched.generation(), kept);
            patched
        };
        let asks_to_pause = self.document.to_string().contains("paused");
        if !is_paused(&patched) {
            cx.upgrades.note_unpaused(&at);
        } else if asks_to_pause || !is_paused(&earlier) {
            cx.upgrades.note_paused(&at);
        }
        let releases = ["spec.release", "spec.desiredUpdate"];
        if releases.iter().any(|path| patched.at(path) != earlier.at(path)) {
            cx.upgrades.note_retarget(&at, earlier);
        }
        Ok(())
    }
}

fn is_paused(object: &Object) -> bool {
    object.flag("spec.paused") || !matches!(object.text("spec.pausedUntil"), "" | "false")
}

fn same_but_for_status(one: &Object, other: &Object) -> bool {
    let written = |object: &Object| {
        let mut json = object.json().clone();
        json["status"] = Default::default();
        json["metadata"]["resourceVersion"] = Default::default();
        json
    };
    written(one) == written(other)
}
