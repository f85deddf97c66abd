//! Reads the logs that rules are about, and journals the lines that their patterns match.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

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
    /// How many reads of each log have failed in a row.
    failing: BTreeMap<String, u32>,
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
            let SignalCx { cluster, recorder, .. } = &self.cx;
            recorder.until(|world| world.cluster(cluster).is_some_and(|one| one.baselined)).await;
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
}

impl Logs {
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
            let failures = positions.failing.entry(source.name.clone()).or_default();
            let text = match cx.api.pod_log(&pod.reference(&cluster.name), &query).await {
                Ok(text) => text,
                Err(error) => {
                    let denied = error.code() == Some(403) && *failures < MOST_FAILURES;
                    *failures = if denied { MOST_FAILURES } else { *failures + 1 };
                    if *failures == MOST_FAILURES {
                        let object =
                            Some(ObjectRef::new(&cluster.name, &kinds::LOG, "", &source.name));
                        let why = format!("the log of {} could not be read: {error}", pod.name());
                        cx.recorder.append(Event::Gap {
                            cluster: cluster.name.clone(),
                            kind: Some(kinds::LOG),
                            object,
                            why,
                        });
                    }
                    continue;
                }
            };
            *failures = 0;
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
