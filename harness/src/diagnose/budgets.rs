//! Finds the disruption budgets that stand in the way of a drain.

use std::sync::Arc;

use crate::{
    journal::{ClusterView, Fields, Object, Seen, relations::evictable},
    model::kinds,
};

/// The budgets that keep a node's pods from being evicted.
pub fn budgets_blocking<'a>(
    cluster: ClusterView<'a>,
    node: &'a Object,
) -> Seen<impl Iterator<Item = &'a Arc<Object>>> {
    let evicted = |pod: &Arc<Object>| {
        pod.text("spec.nodeName") == node.name()
            && matches!(pod.text("status.phase"), "Running" | "Unknown")
            && !pod.deleting()
            && evictable(pod)
    };
    let mut blocking = Vec::new();
    for budget in cluster.list(&kinds::BUDGET)? {
        if budget.number("status.disruptionsAllowed") == 0
            && cluster.selected_pods(budget)?.any(evicted)
        {
            blocking.push(budget);
        }
    }
    Ok(blocking.into_iter())
}
