//! Drains a node through the eviction API, so that disruption budgets have their say.

use std::{cell::RefCell, time::Duration};

use futures::future::try_join_all;
use serde_json::json;

use super::{Progress, StepCx, StepError, poll_until};
use crate::{
    journal::{
        Action, Missing, View,
        relations::{DRAINING, evictable},
    },
    model::{ObjectRef, kinds},
    observe::{Api, ApiError},
};

/// A budget does not say when it will open, so it is asked again this often.
const EVICTION_INTERVAL: Duration = Duration::from_secs(1);

/// Cordons the node and evicts its pods. The node stays cordoned.
pub async fn drain(cx: &StepCx<'_>, node: &ObjectRef) -> Result<(), StepError> {
    let cordon =
        json!({"metadata": {"annotations": {DRAINING: "true"}}, "spec": {"unschedulable": true}});
    cx.writer.request(Action::Drain, node, &cordon).await?;
    let api = cx.api_of(&node.cluster)?;
    let left = RefCell::new(Vec::new());
    let evicted = poll_until(EVICTION_INTERVAL, async || match evict(cx, api, node).await {
        Ok(Some(pods)) if pods.is_empty() => Some(Ok(())),
        Ok(pods) => {
            pods.into_iter().for_each(|pods| *left.borrow_mut() = pods);
            None
        }
        Err(error) => Some(Err(error)),
    });
    let report = |_: View| {
        let what = format!("still runs {}", left.borrow().join(", "));
        let missing = (!left.borrow().is_empty()).then(|| Missing { object: node.clone(), what });
        Ok(Progress::Waiting(Vec::from_iter(missing)))
    };
    let reads = vec![(cx.inventory.role(&node.cluster), (&kinds::NODE).into())];
    tokio::select! {
        outcome = evicted => outcome?,
        Err(error) = cx.wait(&reads, report) => return Err(error),
    }
    cx.writer.merge(node, &json!({"metadata": {"annotations": {DRAINING: null}}})).await.map(drop)
}

/// Asks once for the eviction of each pod on the node. Returns their names, or `None` if they cannot
/// be listed just now. They are listed afresh, because the journal leaves out those of other hosted
/// clusters.
async fn evict(
    cx: &StepCx<'_>,
    api: &Api,
    node: &ObjectRef,
) -> Result<Option<Vec<String>>, StepError> {
    // The pods of a namespace that is being deleted go by themselves.
    let lasting =
        |error: &ApiError| !error.is_transient() && !error.to_string().contains("being terminated");
    let there = format!("spec.nodeName={}", node.name);
    let mut pods = match api.list(&(&kinds::POD).into(), "", &[("fieldSelector", &there)]).await {
        Err(error) if lasting(&error) => {
            return Err(StepError::inconclusive(format!(
                "cannot list the pods of {node}: {error}"
            )));
        }
        Err(_) => return Ok(None),
        Ok(pods) => pods,
    };
    pods.retain(|pod| evictable(pod));
    let evictions = pods.iter().filter(|pod| !pod.deleting()).map(|pod| async move {
        let at = pod.reference(&node.cluster);
        match cx.writer.evict(api, &at, pod.uid()).await {
            Err(error) if lasting(&error) => {
                Err(StepError::inconclusive(format!("cannot evict {at}: {error}")))
            }
            _ => Ok(()),
        }
    });
    try_join_all(evictions).await?;
    Ok(Some(pods.iter().map(|pod| format!("{}/{}", pod.namespace(), pod.name())).collect()))
}
