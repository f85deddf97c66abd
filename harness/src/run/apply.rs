//! The `apply` step, and the cleaning up after it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Runner, StepError,
    calls::{rejected, retry_briefly},
    wait::Deadline,
};
use crate::{
    journal::{Action, Fields, Object, StepId},
    model::{ClusterName, ObjectRef},
    observe::{Api, ApiError},
    plan::Apply,
};

/// A new CRD's kind, and a new namespace's service account, take a moment to appear.
const NOVELTY: Duration = Duration::from_secs(30);

/// What a run created, oldest first, each with its UID.
#[derive(Clone, Default)]
pub struct Created(pub Vec<(ObjectRef, String)>);

impl Created {
    /// Asks for each to be deleted, newest first. Returns what is wrong with those that remain.
    pub async fn delete(&self, apis: &BTreeMap<ClusterName, Api>) -> Vec<String> {
        let mut left = Vec::new();
        for (at, uid) in self.0.iter().rev() {
            let Some(api) = apis.get(&at.cluster) else { continue };
            left.extend(
                retry_briefly(|| api.delete(at, uid))
                    .await
                    .err()
                    .map(|error| format!("{at}: {error}")),
            );
        }
        left
    }
}

impl Runner<'_> {
    pub(super) async fn apply(
        &self,
        step: StepId,
        apply: &Apply,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let api = self.api(apply.cluster)?.clone();
        for manifest in &apply.objects {
            let at = self.place(&api, apply, manifest, limit).await?;
            // A step that has ended is here only to put back what an interrupt deleted.
            let created = self.created.borrow().0.iter().any(|(made, _)| *made == at);
            if self.past.ended.contains_key(&step) && !created {
                continue;
            }
            let ours = self.past.intent(step, &at).is_some();
            let earlier = loop {
                match self.retry(limit, || api.get(&at)).await {
                    Err(error) if error.code() != Some(404) => return Err(rejected(&at, &error)),
                    Ok(going) if ours && going.deleting() && !limit.passed() => {
                        sleep(Duration::from_millis(250)).await
                    }
                    read => break read.ok(),
                }
            };
            let creates = ours || earlier.is_none();
            let accepted = self.past.accepted(step, &at, Action::Apply).next().is_some();
            let applied = match earlier.clone().filter(|_| ours || accepted) {
                Some(applied) => applied,
                None => {
                    if creates {
                        self.intend(step, &at, None, None);
                    }
                    self.send_manifest(&api, &at, manifest, limit).await?
                }
            };
            if creates && apply.cleanup {
                let mut all = self.created.borrow_mut();
                let uid = applied.uid().to_owned();
                match all.0.iter_mut().find(|(made, _)| *made == at) {
                    Some(made) => made.1 = uid,
                    None => all.0.push((at.clone(), uid)),
                }
            }
            if !accepted || earlier.is_none() {
                self.note_write(step, Action::Apply, &at, applied.generation(), Value::Null);
            }
        }
        Ok(())
    }

    async fn send_manifest(
        &self,
        api: &Api,
        at: &ObjectRef,
        manifest: &Value,
        limit: &Deadline,
    ) -> Result<Arc<Object>, StepError> {
        let patience = Instant::now() + NOVELTY;
        let too_soon = |error: &ApiError| {
            error.to_string().contains("error looking up service account")
                && Instant::now() < patience
        };
        loop {
            match self.retry(limit, || api.apply(at, manifest)).await {
                Err(error) if too_soon(&error) => sleep(Duration::from_millis(100)).await,
                outcome => return outcome.map_err(|error| rejected(at, &error)),
            }
        }
    }

    async fn place(
        &self,
        api: &Api,
        apply: &Apply,
        manifest: &Value,
        limit: &Deadline,
    ) -> Result<ObjectRef, StepError> {
        let cluster = self.name(apply.cluster);
        let patience = limit.at_most(crate::model::HumanDuration::seconds(NOVELTY.as_secs()));
        loop {
            match self.retry(limit, || api.place(&cluster, manifest, &apply.namespace)).await {
                Ok(Some(at)) => return Ok(at),
                Ok(None) if patience.passed() => {
                    let kind = manifest.text("kind");
                    let version = manifest.text("apiVersion");
                    return Err(StepError::failed(
                        format!("this cluster does not serve {kind} in {version}"),
                        Vec::new(),
                    ));
                }
                Ok(None) => api.forget_discovery(),
                Err(error) => return Err(StepError::unknown(error.to_string())),
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}
