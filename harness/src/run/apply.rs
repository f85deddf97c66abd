//! The `apply` step, and the cleaning up after it.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Runner, Stop, calls::rejected, wait::Limit};
use crate::{
    journal::{Action, Fields, StepId},
    model::{ClusterName, ObjectRef},
    observe::{Api, ApiError},
    plan::Apply,
};

/// A new CRD's kind, and a new namespace's service account, take a moment to appear.
const NOVELTY: Duration = Duration::from_secs(30);

/// What a run created, oldest first, each with its UID.
#[derive(Default)]
pub struct Created(Vec<(ObjectRef, String)>);

impl Created {
    /// Asks for each to be deleted, newest first. Returns what is wrong with those that remain.
    pub async fn delete(&self, apis: &BTreeMap<ClusterName, Api>) -> Vec<String> {
        let mut left = Vec::new();
        for (at, uid) in self.0.iter().rev() {
            let Some(api) = apis.get(&at.cluster) else { continue };
            left.extend(api.delete(at, uid).await.err().map(|error| format!("{at}: {error}")));
        }
        left
    }
}

impl Runner<'_> {
    pub(super) async fn apply(
        &self,
        step: StepId,
        apply: &Apply,
        limit: &Limit,
    ) -> Result<(), Stop> {
        let api = self.api(apply.cluster)?.clone();
        for manifest in &apply.objects {
            let at = self.place(&api, apply, manifest, limit).await?;
            let earlier = match self.persist(limit, || api.get(&at)).await {
                Err(error) if error.code() != Some(404) => return Err(rejected(&at, &error)),
                read => read.ok(),
            };
            let patience = Instant::now() + NOVELTY;
            let too_soon = |error: &ApiError| {
                error.to_string().contains("error looking up service account")
                    && Instant::now() < patience
            };
            let applied = loop {
                match self.persist(limit, || api.apply(&at, manifest)).await {
                    Err(error) if too_soon(&error) => sleep(Duration::from_millis(100)).await,
                    outcome => break outcome.map_err(|error| rejected(&at, &error))?,
                }
            };
            if earlier.is_none() && apply.cleanup {
                self.created.borrow_mut().0.push((at.clone(), applied.uid().to_owned()));
            }
            self.note_write(step, Action::Apply, &at, applied.generation(), Value::Null);
        }
        Ok(())
    }

    async fn place(
        &self,
        api: &Api,
        apply: &Apply,
        manifest: &Value,
        limit: &Limit,
    ) -> Result<ObjectRef, Stop> {
        let (cluster, patience) = (
            self.name(apply.cluster),
            limit.at_most(crate::model::Span::seconds(NOVELTY.as_secs())),
        );
        loop {
            match self.persist(limit, || api.place(&cluster, manifest, &apply.namespace)).await {
                Ok(Some(at)) => return Ok(at),
                Ok(None) if patience.passed() => {
                    let (kind, version) = (manifest.text("kind"), manifest.text("apiVersion"));
                    return Err(Stop::failed(
                        format!("this cluster does not serve {kind} in {version}"),
                        Vec::new(),
                    ));
                }
                Ok(None) => api.forget_discovery().await,
                Err(error) => return Err(Stop::unknown(error.to_string())),
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}
