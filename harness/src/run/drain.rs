//! Drains a node through the eviction API, so that disruption budgets have their say.

use std::{cell::RefCell, time::Duration};

use futures::future::try_join_all;
use serde_json::json;

use super::{Runner, StepError, wait::Deadline};
use crate::{
    driver::Progress,
    journal::{
        Action, Missing, StepId, World,
        relations::{DRAINING, evictable},
    },
    judge::select,
    model::{ObjectRef, Role, kinds},
    observe::ApiError,
    plan::Drain,
};

/// A budget does not say when it will open, so it is asked again and again.
const RETRY: Duration = Duration::from_secs(1);

impl Runner<'_> {
    pub(super) async fn drain_nodes(
        &self,
        step: StepId,
        Drain { nodes, undo }: &Drain,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let cluster = self.name(nodes.cluster.unwrap_or(Role::Hub));
        let world = self.world();
        self.api_of(&cluster)?;
        let found = world.cluster(&cluster).into_iter().flat_map(|home| select(nodes, home));
        let found: Vec<_> = found.map(|node| node.reference(&cluster)).collect();
        if found.is_empty() {
            let object = ObjectRef::new(
                &cluster,
                &kinds::NODE,
                "",
                nodes.target.name.as_deref().unwrap_or("*"),
            );
            return Err(StepError::failed(
                "there is no such node",
                vec![Missing {
                    object,
                    what: format!(
                        "matches nothing{}",
                        nodes
                            .selector
                            .iter()
                            .map(|labels| format!(" with labels `{labels}`"))
                            .collect::<String>()
                    ),
                }],
            ));
        }
        for node in &found {
            if *undo {
                let patch = json!({"metadata": {"annotations": {DRAINING: null}}, "spec": {"unschedulable": null}});
                self.request((step, Action::Patch), node, &patch, limit).await?;
            } else {
                self.drain(step, node, limit).await?;
            }
        }
        Ok(())
    }

    /// The node stays cordoned.
    pub(super) async fn drain(
        &self,
        step: StepId,
        node: &ObjectRef,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let cordon = json!({"metadata": {"annotations": {DRAINING: "true"}}, "spec": {"unschedulable": true}});
        self.request((step, Action::Drain), node, &cordon, limit).await?;
        let left = RefCell::new(Vec::new());
        let report = |_: &World| {
            let what = format!("still runs {}", left.borrow().join(", "));
            Progress::Waiting(Vec::from_iter(
                (!left.borrow().is_empty()).then(|| Missing { object: node.clone(), what }),
            ))
        };
        let reads = vec![(self.role(&node.cluster), (&kinds::NODE).into())];
        tokio::select! {
            outcome = self.evict_all(node, &left) => outcome?,
            Err(stop) = self.wait(&reads, limit, report) => return Err(stop),
        }
        self.write(node, &json!({"metadata": {"annotations": {DRAINING: null}}}), limit)
            .await
            .map(drop)
    }

    /// The pods are listed afresh, because the journal leaves out those of other hosted clusters.
    async fn evict_all(
        &self,
        node: &ObjectRef,
        left: &RefCell<Vec<String>>,
    ) -> Result<(), StepError> {
        let api = self.api_of(&node.cluster)?;
        let pods = (&kinds::POD).into();
        let there = format!("spec.nodeName={}", node.name);
        // The pods of a namespace that is being deleted go by themselves.
        let lasting =
            |error: &ApiError| !error.passing() && !error.to_string().contains("being terminated");
        loop {
            match api.list(&pods, "", &[("fieldSelector", &there)]).await {
                Err(error) if lasting(&error) => {
                    return Err(StepError::unknown(format!(
                        "cannot list the pods of {node}: {error}"
                    )));
                }
                Err(_) => {}
                Ok(mut pods) => {
                    pods.retain(|pod| evictable(pod));
                    if pods.is_empty() {
                        return Ok(());
                    }
                    left.replace(
                        pods.iter()
                            .map(|pod| format!("{}/{}", pod.namespace(), pod.name()))
                            .collect(),
                    );
                    let evictions = pods
                        .iter()
                        .filter(|pod| !pod.deleting() && self.may_write().is_ok())
                        .map(|pod| async move {
                            let at = pod.reference(&node.cluster);
                            let error = api.evict(&at, pod.uid()).await.err().filter(lasting);
                            error.map_or(Ok(()), |error| {
                                Err(StepError::unknown(format!("cannot evict {at}: {error}")))
                            })
                        });
                    try_join_all(evictions).await?;
                }
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}
