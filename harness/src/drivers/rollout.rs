//! Waits for Deployments, StatefulSets and DaemonSets to roll out.

use super::{stall::wait_while_moving, unmet::Unmet};
use crate::{
    journal::{Fields, Object, View, relations::pod_counts},
    model::{GroupKind, HumanDuration, Role, kinds},
    run::{CATCH_UP_TIMEOUT, ReadCx, StepError},
};

const WORKLOADS: [GroupKind; 3] = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET];

/// What a workload still lacks, if anything.
fn lacks(workload: &Object) -> Option<String> {
    let [desired, updated, available] = pod_counts(workload);
    // These replace no pod, or only some, until somebody else acts.
    let by_hand =
        workload.flag("spec.paused") || workload.text("spec.updateStrategy.type") == "OnDelete";
    let due = if by_hand {
        0
    } else {
        desired - workload.number("spec.updateStrategy.rollingUpdate.partition")
    };
    let surplus = workload.number("status.replicas") - desired;
    if workload.number("status.observedGeneration") < workload.generation() {
        Some("has a spec that its controller has not seen".into())
    } else if updated < due || available < desired {
        Some(format!("has {available} of {desired} pods available, and {updated} up to date"))
    } else {
        // A Deployment's old pods count as available until they have gone.
        (surplus > 0 && !by_hand).then(|| format!("still has {surplus} old pod(s)"))
    }
}

/// Waits for the workloads that `is_meant` picks, for as long as one of them moves within `stall`.
pub async fn await_rollouts(
    cx: ReadCx<'_>,
    role: Role,
    stall: HumanDuration,
    is_meant: impl Fn(&Object) -> bool,
) -> Result<(), StepError> {
    cx.observers.catch_up(CATCH_UP_TIMEOUT).await;
    let name = cx.inventory.name(role);
    let test = |view: View| {
        let cluster = view.cluster(&name)?.live()?;
        let (mut unmet, mut score) = (Unmet::default(), [0; 3]);
        for kind in &WORKLOADS {
            for workload in cluster.list(kind)?.filter(|one| is_meant(one) && !one.deleting()) {
                lacks(workload)
                    .into_iter()
                    .for_each(|what| unmet.note(&workload.reference(&name), what));
                let [_, updated, available] = pod_counts(workload);
                score = [
                    score[0] + updated,
                    score[1] + available,
                    score[2] - workload.number("status.replicas"),
                ];
            }
        }
        Ok((unmet.into(), score.map(|count| count as f64).into()))
    };
    wait_while_moving(cx, &WORKLOADS.iter().map(|kind| (role, kind.into())).collect(), stall, test)
        .await
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    #[rstest]
    #[case(json!({}), [2, 3, 3, 3], true)]
    #[case(json!({}), [1, 3, 3, 3], false)]
    #[case(json!({}), [2, 4, 3, 3], false)]
    #[case(json!({}), [2, 3, 2, 3], false)]
    #[case(json!({}), [2, 3, 3, 2], false)]
    #[case(json!({"rollingUpdate": {"partition": 1}}), [2, 3, 2, 3], true)]
    #[case(json!({"type": "OnDelete"}), [2, 3, 0, 3], true)]
    #[case(json!({"type": "OnDelete"}), [2, 3, 0, 2], false)]
    fn a_rollout_is_done_when_its_strategy_has_nothing_left_to_do(
        #[case] strategy: Value,
        #[case] status: [i64; 4],
        #[case] done: bool,
    ) {
        let [seen, all, updated, available] = status;
        let workload = json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "a", "generation": 2},
            "spec": {"replicas": 3, "updateStrategy": strategy},
            "status": {"observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "availableReplicas": available},
        });
        assert_eq!(lacks(&Object::new(workload).unwrap()).is_none(), done);
    }
}
