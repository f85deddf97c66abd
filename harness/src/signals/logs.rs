//! Reads the logs that rules are about, and journals the lines that their patterns match.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;

use super::{Signal, SignalCx};
use crate::{
    journal::{Cluster, Event, Facts, Fields, Header, Phase},
    model::{ObjectRef, Time, TimeScale, kinds, parse_time},
    observe::LogSource,
    rules::LogSpec,
};

/// How far each log has been read.
#[derive(Default)]
struct Positions {
    /// Whether the cluster was being installed at the first read.
    began_installing: Option<bool>,
    /// The time of the last line read from each pod.
    read_until: BTreeMap<(String, String), Time>,
    /// Where each log stood in the journal when reading began.
    resumed: Arc<BTreeMap<String, Time>>,
    /// The pods' logs whose latest read failed, by the log's name and the pod's UID.
    failing: BTreeMap<(String, String), Failure>,
    /// The logs that some pod has given.
    opened: BTreeSet<String>,
}

/// The reads of one pod's log that have failed in a row. The next to succeed makes up for them.
#[derive(Default)]
struct Failure {
    count: u32,
    why: String,
}

/// The signal that reads one cluster's logs. They are fetched rather than followed: that needs no
/// reconnecting, and can be forced.
struct Logs {
    cx: SignalCx,
    sources: Vec<LogSource>,
    started: Time,
    period: Duration,
    positions: Mutex<Positions>,
}

pub fn start(cx: SignalCx, header: &Header) -> Box<dyn Signal> {
    Box::new(Logs {
        cx,
        sources: LogSource::all(header),
        started: header.started,
        period: Duration::from_secs(if header.time_scale == TimeScale::REAL { 5 } else { 1 }),
        positions: Mutex::default(),
    })
}

impl Signal for Logs {
    fn follow(&self) -> BoxFuture<'_, ()> {
        async {
            self.cx.baselined().await;
            loop {
                self.read().await;
                tokio::time::sleep(self.period).await;
            }
        }
        .boxed()
    }

    fn catch_up(&self) -> BoxFuture<'_, ()> {
        self.read().boxed()
    }

    fn finish(&self) -> BoxFuture<'_, ()> {
        async {
            self.read().await;
            let positions = self.positions.lock().await;
            let world = self.cx.recorder.world();
            let pods =
                world.cluster(&self.cx.cluster).into_iter().flat_map(|one| one.list(&kinds::POD));
            let present: BTreeSet<_> =
                pods.filter(|pod| !pod.deleting()).map(|pod| pod.uid()).collect();
            // A pod's last read fails as it goes, which matters only if no read of the log ever worked.
            for ((source, uid), failure) in &positions.failing {
                if present.contains(&**uid) || !positions.opened.contains(source) {
                    self.journal_gap(source, &failure.why);
                }
            }
        }
        .boxed()
    }
}

impl Logs {
    fn journal_gap(&self, source: &str, why: &str) {
        let cluster = self.cx.cluster.clone();
        let object = Some(ObjectRef::new(&cluster, &kinds::LOG, "", source));
        self.cx.recorder.append(Event::Gap {
            cluster,
            kind: Some(kinds::LOG),
            object,
            why: why.into(),
        });
    }

    /// Journals the lines that are new since the last read.
    async fn read(&self) {
        let cx = &self.cx;
        let world = cx.recorder.world();
        let mut positions = self.positions.lock().await;
        let Some(cluster) = world
            .cluster(&cx.cluster)
            .filter(|cluster| cluster.baselined && cluster.blind.is_none())
        else {
            return;
        };
        if positions.began_installing.is_none() {
            positions.resumed = cluster.logged.clone();
        }
        let installing = *positions
            .began_installing
            .get_or_insert_with(|| Facts::of(cluster).phase == Phase::Installing);
        for source in
            self.sources.iter().filter(|source| source.role.is_none_or(|role| role == cluster.role))
        {
            if installing || !source.pods.installing {
                self.read_source(cluster, source, &mut positions).await;
            }
        }
    }

    async fn read_source(&self, cluster: &Cluster, source: &LogSource, positions: &mut Positions) {
        /// A kubelet is away for a while whenever its node reboots.
        const MOST_FAILURES: u32 = 120;
        let cx = &self.cx;
        let LogSpec { namespace: Some(namespace), selector, container, installing, .. } =
            &source.pods
        else {
            return;
        };
        for pod in cluster.list_in(&kinds::POD, namespace) {
            if pod.text("status.phase") == "Pending"
                || selector.as_ref().is_some_and(|s| !s.matches(pod.labels()))
            {
                continue;
            }
            // An install is judged from its beginning, and anything else from the run's.
            let key = (source.name.clone(), pod.uid().to_owned());
            let from = positions
                .read_until
                .get(&key)
                .copied()
                .or(positions.resumed.get(&source.name).copied())
                .or(Some(self.started + cluster.skew).filter(|_| !installing));
            let since = from.map(|time| time.format("%FT%TZ").to_string()).unwrap_or_default();
            let container = container.as_deref().unwrap_or(pod.text("spec.containers.0.name"));
            let query = [("container", container), ("timestamps", "true"), ("sinceTime", &since)];
            let text = match cx.api.pod_log(&pod.reference(&cluster.name), &query).await {
                Ok(text) => text,
                Err(error) => {
                    let Failure { count, why } = positions.failing.entry(key).or_default();
                    let denied = error.code() == Some(403) && *count < MOST_FAILURES;
                    *count = if denied { MOST_FAILURES } else { *count + 1 };
                    *why = format!("the log of {} could not be read: {error}", pod.name());
                    if *count == MOST_FAILURES {
                        self.journal_gap(&source.name, why);
                    }
                    continue;
                }
            };
            positions.failing.remove(&key);
            if positions.opened.insert(source.name.clone()) {
                let source = source.name.clone();
                cx.recorder.append(Event::LogRead { cluster: cluster.name.clone(), source });
            }
            let stamped = text.lines().filter_map(|line| {
                line.split_once(' ').and_then(|(time, line)| Some((parse_time(time)?, line)))
            });
            for (time, line) in stamped.filter(|(time, _)| from.is_none_or(|from| *time > from)) {
                positions.read_until.insert(key.clone(), time);
                if let Some(line) = source.keep(line) {
                    cx.recorder.append(Event::Log {
                        cluster: cluster.name.clone(),
                        source: source.name.clone(),
                        line,
                        written: Some(time),
                    });
                }
            }
        }
    }
}
