//! Journals the end of a crashing container's log, so that a chain can quote it, in a replay too.
//! Only pods that some rule is timing are read: other people's logs are none of the run's business.

use std::collections::BTreeSet;

use futures::{FutureExt, future::BoxFuture};

use super::{Signal, SignalCx};
use crate::{
    diagnose::crashing,
    journal::{Event, Fields, Header},
    model::{ObjectRef, kinds},
    observe::{Api, scrub_output},
};

const LINES: &str = "3";
const LONGEST_LINE: usize = 300;

/// The signal that reads crashing containers' logs.
struct CrashLogs(SignalCx);

pub fn start(cx: SignalCx, _: &Header) -> Box<dyn Signal> {
    Box::new(CrashLogs(cx))
}

impl Signal for CrashLogs {
    fn follow(&self) -> BoxFuture<'_, ()> {
        follow(self.0.clone()).boxed()
    }
}

/// Reads each crash once.
async fn follow(SignalCx { cluster, api, recorder, mut judged }: SignalCx) {
    let mut read = BTreeSet::new();
    while judged.changed().await.is_ok() {
        let timed: BTreeSet<_> = judged
            .borrow()
            .timers
            .iter()
            .map(|timer| &timer.object)
            .filter(|at| at.kind == kinds::POD && at.cluster == cluster)
            .cloned()
            .collect();
        let world = recorder.world();
        for at in timed {
            let Some(pod) = world.get(&at) else { continue };
            let Some(status) = crashing(pod) else { continue };
            let pod_uid = pod.uid().to_owned();
            let container = status.text("name").to_owned();
            if !read.insert((pod_uid.clone(), container.clone(), status.number("restartCount"))) {
                continue;
            }
            // Between two crashes the current log is a fresh one.
            let running = !status.at("state.running").is_null();
            let lines = tail(&api, &at, &container, running).await;
            if !lines.is_empty() {
                recorder.append(Event::CrashLog { cluster: at.cluster, pod_uid, container, lines });
            }
        }
    }
}

/// The last lines of a container's log, or of its previous run's.
async fn tail(api: &Api, pod: &ObjectRef, container: &str, previous: bool) -> Vec<String> {
    let query = [
        ("container", container),
        ("tailLines", LINES),
        ("previous", if previous { "true" } else { "" }),
    ];
    let log = scrub_output(&api.pod_log(pod, &query).await.unwrap_or_default());
    // A kubelet that has removed the container says so with a status of 200.
    let lines = log.lines().filter(|line| {
        !line.trim().is_empty() && !line.starts_with("unable to retrieve container logs")
    });
    lines.map(|line| line.chars().take(LONGEST_LINE).collect()).collect()
}
