//! The `patch` step.

use super::{Runner, Stop, calls::rejected, wait::Limit};
use crate::{
    journal::{Action, Fields, StepId},
    model::{ObjectRef, kinds},
    observe::redact_patch,
    plan::Patch,
};

impl Runner<'_> {
    pub(super) async fn patch(
        &self,
        step: StepId,
        patch: &Patch,
        limit: &Limit,
    ) -> Result<(), Stop> {
        let api = self.api(patch.cluster)?;
        let kind = self
            .persist(limit, || api.kind(&patch.kind))
            .await
            .map_err(|error| Stop::unknown(error.to_string()))?;
        let kind = kind.ok_or_else(|| {
            Stop::failed(format!("this cluster has no kind {}", patch.kind), Vec::new())
        })?;
        let own = self
            .survey
            .hosted_cluster
            .as_ref()
            .filter(|_| patch.name.is_empty() && kind == kinds::HOSTED_CLUSTER);
        let (name, namespace) =
            (own.map_or(&patch.name, |own| &own.name), self.namespace_of(&kind, &patch.namespace));
        let at = ObjectRef::new(&self.name(patch.cluster), &kind, &namespace, name);
        let earlier =
            self.persist(limit, || api.get(&at)).await.map_err(|error| rejected(&at, &error))?;
        let patched = match patch.document.is_array() {
            // A JSON patch may not be safe to apply twice, so it is sent once.
            true => api.patch(&at, &patch.document).await.map_err(|error| rejected(&at, &error))?,
            false => self.write(&at, &patch.document, limit).await?,
        };
        let paused = |object: &crate::journal::Object| {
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
        let (generation, patch) = (patched.generation(), redact_patch(&kind, &patch.document));
        self.note_write(step, Action::Patch, &at, generation, patch);
        Ok(())
    }
}
