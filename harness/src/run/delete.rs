//! The `delete` step.

use std::time::Duration;

use serde_json::Value;

use super::{Runner, StepError, calls::rejected, wait::Deadline};
use crate::{
    journal::{Action, Fields, Missing, StepId},
    model::{Json, Role, backoff::Backoff},
    rules::Selection,
};

impl Runner<'_> {
    /// What has gone already is no failure, so that a `finally` can delete what may never have been made.
    pub(super) async fn delete(
        &self,
        step: StepId,
        objects: &Selection,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let role = objects.cluster.unwrap_or(Role::Hub);
        let target = &objects.target;
        let api = self.api(role)?;
        let cluster = self.name(role);
        let Some(kind) = self.served(role, &target.kind, limit).await? else { return Ok(()) };
        let namespace = self.namespace_of(&kind, target.namespace.as_deref().unwrap_or_default());
        let labels = objects.selector.as_ref().map(ToString::to_string).unwrap_or_default();
        let name =
            target.name.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default();
        let query = [("labelSelector", &*labels), ("fieldSelector", &*name)];
        let listed = self.retry(limit, || api.list(&target.kind, &namespace, &query)).await;
        let mut doomed =
            listed.map_err(|error| StepError::unknown(format!("cannot list {target}: {error}")))?;
        if doomed.iter().any(|object| object.namespace() != namespace && namespace.is_empty()) {
            return Err(StepError::unknown(format!(
                "a {kind} has a namespace, and none is given; add `namespace`"
            )));
        }
        // When the step is resumed, what it has deleted may have successors.
        let meant: Vec<_> = self
            .past
            .intents(step)
            .filter_map(|intent| Some(intent.earlier.as_ref()?.uid()))
            .collect();
        let spared =
            |uid: &&str| doomed.iter().any(|object| object.uid() == *uid && !object.deleting());
        if self.past.unfinished.contains_key(&step) && !meant.iter().all(spared) {
            doomed.retain(|object| meant.contains(&object.uid()));
        }
        doomed
            .iter()
            .for_each(|object| self.intend(step, &object.reference(&cluster), Some(object), None));
        if doomed.is_empty() {
            self.session.console.note(&format!("there is no {target} to delete"));
        }
        for object in &doomed {
            let at = object.reference(&cluster);
            self.created.borrow_mut().0.retain(|(made, _)| *made != at);
            if self.past.resumed && object.deleting() {
                continue;
            }
            self.retry(limit, || api.delete(&at, object.uid()))
                .await
                .map_err(|error| rejected(&at, &error))?;
            self.note_write(step, Action::Delete, &at, object.generation(), Value::Null);
        }
        // The kind need not be among those watched, so it is polled.
        for object in &doomed {
            let at = object.reference(&cluster);
            let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
            let gone = async {
                while api
                    .get(&at)
                    .await
                    .map_or_else(|error| error.code() != Some(404), |now| now.uid() == object.uid())
                {
                    tokio::time::sleep(backoff.delay()).await;
                }
            };
            let what = match object.at("metadata.finalizers") {
                Json::Null => "has not gone".to_owned(),
                finalizers => format!("has not gone; it had the finalizers {finalizers}"),
            };
            self.attend(limit, vec![Missing { object: at.clone(), what }], gone).await?;
        }
        Ok(())
    }
}
