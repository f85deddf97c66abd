//! `delete`: deletes objects, and waits until they are gone. What has gone already is no failure, so
//! that a `finally` can delete what may never have been made.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    journal::{Action, Fields, Missing, Object},
    model::{GroupKind, Json, Release, Role, Selector},
    plan::{Checked, Context, NewStep, StepKind, WAIT_TIMEOUT, refuse},
    rules::{Selection, Target},
    run::{Outputs, Step, StepCx, StepError, StepFacts, StepFuture, poll_until},
};

use super::assert::describe_selection;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteSpec {
    cluster: Option<Role>,
    /// Kind/name or Kind/namespace/name; or Kind, with a `selector`.
    #[serde(rename = "for")]
    target: Target,
    namespace: Option<String>,
    selector: Option<Selector>,
}

/// The objects to delete.
#[derive(Debug)]
pub struct Delete(Selection);

impl StepKind for Delete {
    type Spec = DeleteSpec;

    const KEY: &'static str = "delete";
    const ABOUT: Option<&'static str> = Some("Delete objects, and wait until they are gone.");
    const LEAVES_ORDER_ALONE: bool = true;

    fn check(spec: DeleteSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let selector = spec.selector.filter(|selector| *selector != Selector::default());
        if spec.target.name.is_none() && selector.is_none() {
            return refuse(&["for"], "this would delete every one; add a name, or a `selector`");
        }
        let objects = cx.select_to_write(
            &spec.target,
            spec.cluster,
            spec.namespace.as_ref(),
            selector.as_ref(),
        )?;
        Ok(vec![NewStep::new(Self(objects), format!("delete {}", spec.target), WAIT_TIMEOUT)])
    }
}

impl Step for Delete {
    fn facts(&self) -> StepFacts {
        StepFacts::without_side_effects(Action::Delete, self.role())
    }

    fn describe(&self, _: Option<&Release>) -> String {
        describe_selection(&self.0)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let Some(kind) = cx.served(self.role(), &self.0.target.kind).await? else {
                return Ok(Outputs::default());
            };
            let cluster = cx.inventory.name(self.role());
            let doomed = self.find(&kind, cx).await?;
            for object in &doomed {
                cx.writer.intend(&object.reference(&cluster), Some(object), None);
            }
            if doomed.is_empty() {
                cx.session.console.note(&format!("there is no {} to delete", self.0.target));
            }
            for object in &doomed {
                let at = object.reference(&cluster);
                cx.writer.forget_created(&at);
                if !(cx.past.resumed && object.deleting()) {
                    cx.writer.delete(&at, object.uid()).await?;
                    cx.writer.record(Action::Delete, &at, object.generation(), Value::Null);
                }
            }
            for object in &doomed {
                self.await_gone(object, cx).await?;
            }
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}

impl Delete {
    fn role(&self) -> Role {
        self.0.cluster.unwrap_or(Role::Hub)
    }

    /// The objects to delete.
    async fn find(&self, kind: &GroupKind, cx: &StepCx<'_>) -> Result<Vec<Arc<Object>>, StepError> {
        let Selection { target, selector, .. } = &self.0;
        let api = cx.api(self.role())?;
        let namespace =
            cx.inventory.namespace_of(kind, target.namespace.as_deref().unwrap_or_default());
        let labels = selector.as_ref().map(ToString::to_string).unwrap_or_default();
        let name =
            target.name.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default();
        let query = [("labelSelector", &*labels), ("fieldSelector", &*name)];
        let listed = cx.retry(|| api.list(&target.kind, &namespace, &query)).await;
        let mut found = listed
            .map_err(|error| StepError::inconclusive(format!("cannot list {target}: {error}")))?;
        if namespace.is_empty() && found.iter().any(|object| !object.namespace().is_empty()) {
            return Err(StepError::inconclusive(format!(
                "a {kind} has a namespace, and none is given; add `namespace`"
            )));
        }
        // When the step is resumed, what it has deleted may have successors.
        let intents = cx.writer.earlier_intents();
        let meant: Vec<_> = intents.filter_map(|one| Some(one.earlier.as_ref()?.uid())).collect();
        let spared = |uid: &&str| found.iter().any(|one| one.uid() == *uid && !one.deleting());
        if cx.past.unfinished.contains_key(&cx.id) && !meant.iter().all(spared) {
            found.retain(|object| meant.contains(&object.uid()));
        }
        Ok(found)
    }

    /// Waits until an object has gone. Its kind need not be among those watched, so it is polled.
    async fn await_gone(&self, object: &Object, cx: &StepCx<'_>) -> Result<(), StepError> {
        let api = cx.api(self.role())?;
        let at = object.reference(&cx.inventory.name(self.role()));
        let gone = poll_until(Duration::from_secs(5), async || match api.get(&at).await {
            Ok(now) => (now.uid() != object.uid()).then_some(()),
            Err(error) => (error.code() == Some(404)).then_some(()),
        });
        let what = match object.at("metadata.finalizers") {
            Json::Null => "has not gone".to_owned(),
            finalizers => format!("has not gone; it had the finalizers {finalizers}"),
        };
        cx.supervise(vec![Missing { object: at.clone(), what }], gone).await
    }
}
