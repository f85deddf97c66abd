//! OpenShift's administrator's gates: acknowledgements that are due before a minor upgrade.

use serde_json::{Map, Value, json};

use super::{Driver, concerns::Gates};
use crate::{
    journal::{Action, Fields, Missing, PreflightCheck, View},
    model::{ClusterName, ObjectRef, Version, kinds, unknown},
    run::{ReadCx, StepCx, StepError, UpgradeRequest},
};

/// A ConfigMap's data. One that is absent, or may not be read, leaves its check to the cluster.
pub async fn config_data(at: &ObjectRef, cx: ReadCx<'_>) -> Option<Value> {
    let api = cx.api_of(&at.cluster).ok()?;
    Some(cx.retry(|| api.get(at)).await.ok()?.at("data").into())
}

fn acknowledgements(cluster: &ClusterName) -> ObjectRef {
    ObjectRef::new(cluster, &kinds::CONFIG_MAP, "openshift-config", "admin-acks")
}

fn gate_list(cluster: &ClusterName) -> ObjectRef {
    ObjectRef::new(cluster, &kinds::CONFIG_MAP, "openshift-config-managed", "admin-gates")
}

/// The gates that are due on leaving the minor `from`, less those that were acknowledged or that are
/// about to be. `read` gives a ConfigMap's data.
pub async fn due(
    cluster: &ClusterName,
    acknowledging: &[String],
    from: Option<&Version>,
    read: impl AsyncFn(&ObjectRef) -> Option<Value>,
) -> Result<Option<Gates>, StepError> {
    let list = gate_list(cluster);
    let gates = read(&list).await;
    let mut due: Vec<_> =
        gates.iter().flat_map(Value::as_object).flat_map(|data| data.keys().cloned()).collect();
    if let Some(stray) = acknowledging.iter().find(|gate| !due.contains(gate)) {
        return Err(StepError::inconclusive(unknown(
            "gate",
            stray,
            due.iter().map(String::as_str),
        )));
    }
    let Some(acks) = read(&acknowledgements(cluster)).await else { return Ok(None) };
    let Some(from) = from else { return Ok(None) };
    let prefix = format!("ack-{}.{}-", from.major(), from.minor());
    due.retain(|gate| {
        gate.starts_with(&prefix) && acks[gate] != "true" && !acknowledging.contains(gate)
    });
    Ok(gates.as_ref().and_then(Value::as_object).map(|gates| {
        let others = gates.iter().filter(|(gate, _)| !due.contains(gate));
        let cleared =
            others.filter_map(|(_, text)| Some(text.as_str()?.trim().to_owned())).collect();
        Gates { list, due, cleared }
    }))
}

/// Acknowledges the gates that the step names, and waits for the cluster to notice: it would refuse
/// a request that was sent sooner.
pub async fn acknowledge(
    cluster: &ClusterName,
    request: &UpgradeRequest,
    driver: &dyn Driver,
    cx: &StepCx<'_>,
) -> Result<(), StepError> {
    if request.acknowledge.is_empty() {
        return Ok(());
    }
    let data: Map<_, _> =
        request.acknowledge.iter().map(|gate| (gate.clone(), "true".into())).collect();
    cx.writer.request(Action::Patch, &acknowledgements(cluster), &json!({"data": data})).await?;
    if request.allow.contains(&PreflightCheck::GATES) {
        return Ok(());
    }
    let noticed = |view: View| {
        let object = view.get(driver.object())?;
        let conditions = object.map_or(&[][..], |object| object.items("status.conditions"));
        let closed = conditions.iter().any(|condition| {
            condition.text("type").ends_with("Upgradeable")
                && condition.to_string().contains("AdminAck")
                && condition["status"] == "False"
        });
        let what = "has not noticed the acknowledgement".into();
        Ok(Vec::from_iter(closed.then(|| Missing { object: driver.object().clone(), what })).into())
    };
    cx.wait(&driver.reads(), noticed).await
}
