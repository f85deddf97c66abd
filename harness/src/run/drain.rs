//! Drains a node through the eviction API, so that disruption budgets have their say.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;

use super::{Runner, Stop, wait::Limit};
use crate::{
    driver::kubeadm,
    journal::{Action, Missing, StepId, relations::DRAINING},
    judge::select,
    model::{ObjectRef, Role, kinds},
    plan::Drain,
};

/// A budget does not say when it will open, so it is asked again and again.
const RETRY: Duration = Duration::from_secs(1);

impl Runner<'_> {
    pub(super) async fn drain_nodes(
        &self,
        step: StepId,
        Drain { nodes, undo }: &Drain,
        limit: &Limit,
    ) -> Result<(), Stop> {
        let (cluster, world) = (self.name(nodes.cluster.unwrap_or(Role::Hub)), self.world());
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
            return Err(Stop::failed(
                "there is no such node",
                vec![Missing { object, what: "matches nothing".into() }],
            ));
        }
        for node in &found {
            if *undo {
                let patch = json!({"metadata": {"annotations": {DRAINING: null}}, "spec": {"unschedulable": null}});
                let generation = self.write(node, &patch, limit).await?.generation();
                self.note_write(step, Action::Patch, node, generation, patch);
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
        limit: &Limit,
    ) -> Result<(), Stop> {
        let cordon = json!({"metadata": {"annotations": {DRAINING: "true"}}, "spec": {"unschedulable": true}});
        let generation = self.write(node, &cordon, limit).await?.generation();
        self.note_write(step, Action::Drain, node, generation, cordon);
        // A pod that was placed just before the cordon must not be overlooked.
        self.catch_up(limit.span).await;
        let (role, reads) = (self.role(&node.cluster), [kinds::POD]);
        let drained =
            self.wait_on(role, &reads, limit, |cluster| kubeadm::drained(cluster, &node.name));
        tokio::select! {
            outcome = drained => outcome?,
            stop = self.keep_evicting(node) => return Err(stop),
        }
        self.write(node, &json!({"metadata": {"annotations": {DRAINING: null}}}), limit)
            .await
            .map(drop)
    }

    /// Resolves only if an eviction is refused for good.
    async fn keep_evicting(&self, node: &ObjectRef) -> Stop {
        let api = match self.api_of(&node.cluster) {
            Ok(api) => api,
            Err(stop) => return stop,
        };
        loop {
            let world = self.world();
            let pods = world
                .cluster(&node.cluster)
                .into_iter()
                .flat_map(|cluster| kubeadm::tenants(cluster, &node.name));
            let evictions = pods.filter(|pod| !pod.deleting()).map(|pod| async move {
                let at = pod.reference(&node.cluster);
                let error = api.evict(&at, pod.uid()).await.err();
                // The pods of a namespace that is being deleted go by themselves.
                let error = error.filter(|error| {
                    !error.passing() && !error.to_string().contains("being terminated")
                });
                error.map(|error| Stop::unknown(format!("cannot evict {at}: {error}")))
            });
            if let Some(stop) = join_all(evictions).await.into_iter().flatten().next() {
                return stop;
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}
