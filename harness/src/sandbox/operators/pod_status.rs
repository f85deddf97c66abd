//! The status that a kubelet would report for a pod, had it run its containers.

use serde_json::{Value, json};

use crate::sandbox::{
    images::{BrokenImages, Fate},
    json_ext::{JsonExt, Status, hash, now},
};

/// The last words of a container whose image is listed as broken.
const LISTED: &str = "this container is modelled, and the suite lists its image as broken";

/// What has become of one container.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// It waits for an init container.
    Held,
    Unpulled,
    /// With the last line of its log.
    CrashLoop(&'static str),
    Exited(u8),
    Running,
}

impl Outcome {
    fn is_well(self) -> bool {
        matches!(self, Self::Running | Self::Exited(0))
    }

    fn status(self, container: &Value, pod: &Value) -> Value {
        let (name, image) = (container.str("/name"), container.str("/image"));
        let mut status = json!({"name": name, "image": image, "imageID": "", "restartCount": 0, "ready": self == Self::Running});
        status["state"] = match self {
            Self::Held => json!({"waiting": {"reason": "PodInitializing"}}),
            Self::Unpulled => {
                let message = format!("Back-off pulling image \"{image}\"");
                json!({"waiting": {"reason": "ImagePullBackOff", "message": message}})
            }
            Self::CrashLoop(last_line) => {
                status["lastState"] = json!({"terminated": {"exitCode": 1, "reason": "Error", "message": last_line, "finishedAt": now()}});
                status["restartCount"] = 21.into();
                let message =
                    format!("back-off 5m0s restarting failed container={name} pod={}", pod.name());
                json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}})
            }
            Self::Exited(0) => json!({"terminated": {"exitCode": 0, "reason": "Completed"}}),
            Self::Exited(code) => {
                json!({"terminated": {"exitCode": code, "reason": "Error", "message": LISTED}})
            }
            Self::Running => json!({"running": {"startedAt": now()}}),
        };
        status
    }
}

/// The status of a pod whose containers have yet to be reported. `crash` is the last log line of its
/// first container, if a fault has that crash.
pub fn started(pod: &Value, images: &BrokenImages, crash: Option<&'static str>) -> Value {
    let policy = pod.str("/spec/restartPolicy");
    // A task has nothing to do, so it is done at once. A pod with no owner is one only if it is a hook.
    let finite = matches!(policy, "Never" | "OnFailure")
        && !(pod.all("/metadata/ownerReferences").is_empty()
            && pod.annotation("helm.sh/hook").is_empty());
    let outcome = |container: &Value, ends: bool| {
        let listed = |fate| images.has(fate, container.str("/image"));
        match (listed(if ends { Fate::Fails } else { Fate::Crashes }), policy) {
            _ if listed(Fate::Missing) => Outcome::Unpulled,
            (true, "Never") => Outcome::Exited(1),
            (true, _) => Outcome::CrashLoop(LISTED),
            (false, _) if ends => Outcome::Exited(0),
            (false, _) => Outcome::Running,
        }
    };
    let (init, main) = (pod.all("/spec/initContainers"), pod.all("/spec/containers"));
    let mut outcomes: Vec<Outcome> = Vec::new();
    for (index, container) in init.iter().chain(main).enumerate() {
        let is_init = index < init.len();
        let held = !outcomes.iter().take(init.len()).all(|earlier| earlier.is_well());
        outcomes.push(match crash.filter(|_| index == init.len()) {
            _ if held => Outcome::Held,
            Some(last_line) => Outcome::CrashLoop(last_line),
            None => outcome(
                container,
                if is_init { container["restartPolicy"].is_null() } else { finite },
            ),
        });
    }
    let (of_init, of_main) = outcomes.split_at(init.len());
    let mut status = Status::of(pod);
    for (key, containers, outcomes) in
        [("initContainerStatuses", init, of_init), ("containerStatuses", main, of_main)]
    {
        if !containers.is_empty() {
            status.fields[key] = containers
                .iter()
                .zip(outcomes)
                .map(|(one, outcome)| outcome.status(one, pod))
                .collect();
        }
    }
    let phase = match () {
        () if outcomes.contains(&Outcome::Exited(1)) => "Failed",
        () if outcomes.iter().any(|one| matches!(one, Outcome::Held | Outcome::Unpulled)) => {
            "Pending"
        }
        () if of_main.iter().all(|one| *one == Outcome::Exited(0)) => "Succeeded",
        () => "Running",
    };
    status.fields["phase"] = phase.into();
    // Nothing dials this address. Endpoints may not hold one on loopback.
    let [a, b, c, ..] = hash(pod.uid()).to_be_bytes();
    let address = format!("10.{}.{b}.{}", 128 + a % 64, c.clamp(2, 254));
    status.fields["podIPs"] = json!([{"ip": address}]);
    status.fields["podIP"] = address.into();
    status.set("Initialized", of_init.iter().all(|one| one.is_well()), "", "");
    let serves = of_main.iter().all(|one| *one == Outcome::Running);
    let reason = if outcomes.iter().all(|one| one.is_well()) { "" } else { "ContainersNotReady" };
    status.set("ContainersReady", serves, reason, "");
    with_readiness(&json!({"spec": pod["spec"], "status": status.fields}))
}

/// A pod's status, with `Ready` as its containers and its readiness gates have it.
pub fn with_readiness(pod: &Value) -> Value {
    let gates = pod.all("/spec/readinessGates").iter().map(|gate| gate.str("/conditionType"));
    let closed: Vec<_> = gates.filter(|gate| !pod.is(gate)).collect();
    let mut status = Status::of(pod);
    if pod.is("ContainersReady") && !closed.is_empty() {
        let message = format!("the readiness gate {} is not True", closed.join(", "));
        status.set("Ready", false, "ReadinessGatesNotReady", &message);
    } else {
        let reason = pod.condition("ContainersReady").str("/reason");
        status.set("Ready", pod.is("ContainersReady"), reason, "");
    }
    status.fields
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({}), "Running True")]
    #[case(json!({"readinessGates": [{"conditionType": "a"}]}), "Running False")]
    #[case(json!({"containers": [{"image": "gone:1"}]}), "Pending False")]
    #[case(json!({"containers": [{"image": "crash"}]}), "Running False")]
    #[case(json!({"containers": [{"image": "fail"}]}), "Running True")]
    #[case(json!({"initContainers": [{"image": "fail"}]}), "Pending False")]
    #[case(json!({"initContainers": [{"image": "crash"}]}), "Running True")]
    #[case(json!({"restartPolicy": "Never", "containers": [{"image": "crash"}]}), "Succeeded False")]
    #[case(json!({"restartPolicy": "Never", "containers": [{"image": "fail"}]}), "Failed False")]
    fn a_pod_fares_as_its_images_and_gates_say(#[case] mut spec: Value, #[case] expected: &str) {
        let mut images = BrokenImages::default();
        images.add(Fate::Missing, "other, gone:*");
        images.add(Fate::Crashes, "crash");
        images.add(Fate::Fails, "fail");
        if spec["containers"].is_null() {
            spec["containers"] = json!([{"image": "fine"}]);
        }
        let pod = json!({"metadata": {"ownerReferences": [{}]}, "spec": spec});
        let pod = json!({"status": started(&pod, &images, None)});
        assert_eq!(
            format!("{} {}", pod.str("/status/phase"), pod.condition("Ready").str("/status")),
            expected
        );
    }
}
