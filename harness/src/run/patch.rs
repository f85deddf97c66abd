//! The `patch` step.

use super::{
    Runner, Stop,
    wait::{Limit, rejected},
};
use crate::{
    journal::{Action, Fields, StepId},
    model::{ObjectRef, kinds},
    observe::redact_patch,
    plan::Patch,
};

impl Runner<'_> {
    pub(super) async fn patch(
        &mut self,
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
        // The run's own HostedCluster and NodePools can be named without their namespace.
        let own = self
            .survey
            .hosted_cluster
            .as_ref()
            .filter(|_| [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(&kind));
        let namespace = own
            .filter(|_| patch.namespace.is_empty())
            .map_or(&patch.namespace, |cluster| &cluster.namespace);
        let at = ObjectRef::new(&self.name(patch.cluster), &kind, namespace, &patch.name);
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
            self.paused.retain(|pool| *pool != at);
        } else if asks || !paused(&earlier) {
            self.paused.push(at.clone());
        }
        // A patch that retargets an object replaces what this run had asked of it.
        if ["spec.release", "spec.desiredUpdate"]
            .iter()
            .any(|path| patched.at(path) != earlier.at(path))
        {
            self.asked.remove(&at);
            self.retargeted.insert(at.clone(), earlier.clone());
        }
        let (generation, patch) = (patched.generation(), redact_patch(&kind, &patch.document));
        self.note_write(step, Action::Patch, &at, generation, patch);
        Ok(())
    }
}
