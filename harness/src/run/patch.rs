//! The `patch` step.

use std::sync::Arc;

use serde_json::Value;

use super::{Runner, StepError, calls::rejected, wait::Deadline};
use crate::{
    journal::{Action, Fields, Object, StepId},
    model::{ObjectRef, kinds},
    observe::{Api, redact_patch},
    plan::Patch,
};

impl Runner<'_> {
    pub(super) async fn patch(
        &self,
        step: StepId,
        patch: &Patch,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let api = self.api(patch.cluster)?;
        let kind = self
            .retry(limit, || api.kind(&patch.kind))
            .await
            .map_err(|error| StepError::unknown(error.to_string()))?;
        let kind = kind.ok_or_else(|| {
            StepError::failed(format!("this cluster has no kind {}", patch.kind), Vec::new())
        })?;
        let own = self
            .inventory
            .hosted_cluster
            .as_ref()
            .filter(|_| patch.name.is_empty() && kind == kinds::HOSTED_CLUSTER);
        let name = own.map_or(&patch.name, |own| &own.name);
        let namespace = self.namespace_of(&kind, &patch.namespace);
        let at = ObjectRef::new(&self.name(patch.cluster), &kind, &namespace, name);
        let read = || async {
            self.retry(limit, || api.get(&at)).await.map_err(|error| rejected(&at, &error))
        };
        let now = read().await?;
        let intended = self.first_found(step, &at);
        let earlier = intended.clone().unwrap_or(now.clone());
        self.intend(step, &at, Some(&earlier), None);
        let patched = if self.past.accepted(step, &at, Action::Patch).next().is_some() {
            now
        } else {
            let patched = match patch.document.is_array() {
                true if intended.is_some_and(|earlier| !same_but_for_status(&earlier, &now)) => {
                    return Err(StepError::unknown(format!(
                        "{at} has changed, so the JSON patch may have been applied before the run stopped"
                    )));
                }
                true => self.send_once(api, &at, &patch.document, limit).await?,
                false => self.write(&at, &patch.document, limit).await?,
            };
            let kept = redact_patch(&kind, &patch.document);
            self.note_write(step, Action::Patch, &at, patched.generation(), kept);
            patched
        };
        let paused = |object: &Object| {
            object.flag("spec.paused") || !matches!(object.text("spec.pausedUntil"), "" | "false")
        };
        let asks = patch.document.to_string().contains("paused");
        if !paused(&patched) {
            self.paused.borrow_mut().retain(|pool| *pool != at);
        } else if asks || !paused(&earlier) {
            self.paused.borrow_mut().push(at.clone());
        }
        // A patch that retargets an object replaces what this run had asked of it.
        if ["spec.release", "spec.desiredUpdate"]
            .iter()
            .any(|path| patched.at(path) != earlier.at(path))
        {
            self.asked.borrow_mut().remove(&at);
            self.unawaited.borrow_mut().remove(&at);
            self.retargeted.borrow_mut().insert(at.clone(), earlier.clone());
        }
        Ok(())
    }

    /// A JSON patch may not be safe to apply twice, so it is repeated only if it was turned away.
    async fn send_once(
        &self,
        api: &Api,
        at: &ObjectRef,
        patch: &Value,
        limit: &Deadline,
    ) -> Result<Arc<Object>, StepError> {
        let attempt = || async {
            match api.patch(at, patch).await {
                Err(error) if !error.ambiguous() => Err(error),
                outcome => Ok(outcome),
            }
        };
        self.retry(limit, attempt).await.flatten().map_err(|error| rejected(at, &error))
    }
}

fn same_but_for_status(one: &Object, other: &Object) -> bool {
    let written = |object: &Object| {
        let mut json = object.json().clone();
        (json["status"], json["metadata"]["resourceVersion"]) = Default::default();
        json
    };
    written(one) == written(other)
}
