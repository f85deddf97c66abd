//! Reads the logs that rules are about, and journals the lines that their patterns match.

use std::{collections::BTreeMap, sync::Arc};

use regex::Regex;
use tokio::sync::Mutex;

use super::{context::FeedContext, scrub_output};
use crate::{
    journal::{Cluster, Event, Facts, Fields, Header, Phase},
    model::{ObjectRef, Role, Time, kinds, parse_time},
    rules::LogSpec,
};

/// One named log, with the patterns of every rule about it.
pub struct Source {
    pub name: String,
    role: Option<Role>,
    pods: LogSpec,
    patterns: Vec<Regex>,
}

impl Source {
    pub fn all(header: &Header) -> Vec<Self> {
        let mut sources: Vec<Self> = Vec::new();
        for rule in header.rules.iter().map(|recorded| &recorded.rule) {
            let Some((log, name)) = rule.log.as_ref().zip(rule.target.name.as_ref()) else {
                continue;
            };
            match sources.iter_mut().find(|source| source.name == *name) {
                Some(source) => {
                    let installing = source.pods.installing && log.installing;
                    let fuller = if source.pods.namespace.is_none() { log } else { &source.pods };
                    source.pods = LogSpec { installing, ..fuller.clone() };
                    source.role = source.role.filter(|role| rule.cluster == Some(*role));
                    source.patterns.extend(log.regex());
                }
                None => sources.push(Self {
                    name: name.clone(),
                    role: rule.cluster,
                    pods: log.clone(),
                    patterns: Vec::from_iter(log.regex()),
                }),
            }
        }
        sources
    }

    /// The line as the journal keeps it, if any rule wants it.
    pub fn keep(&self, line: &str) -> Option<String> {
        self.patterns.iter().any(|pattern| pattern.is_match(line)).then(|| scrub_output(line))
    }
}

#[derive(Default)]
struct Progress {
    began_installing: Option<bool>,
    /// The time of the last line read from each pod.
    read_until: BTreeMap<(String, String), Time>,
    /// Where each log stood in the journal when reading began.
    resumed: Arc<BTreeMap<String, Time>>,
    failing: BTreeMap<String, u32>,
}

/// Logs are fetched rather than followed: that needs no reconnecting, and can be forced.
pub struct Tails {
    sources: Vec<Source>,
    started: Time,
    progress: Mutex<Progress>,
}

impl Tails {
    pub fn new(header: &Header) -> Self {
        Self { sources: Source::all(header), started: header.started, progress: Mutex::default() }
    }

    pub async fn read(&self, cx: &FeedContext) {
        let world = cx.recorder.world();
        let mut progress = self.progress.lock().await;
        let Some(cluster) = world
            .cluster(&cx.cluster)
            .filter(|cluster| cluster.baselined && cluster.blind.is_none())
        else {
            return;
        };
        if progress.began_installing.is_none() {
            progress.resumed = cluster.logged.clone();
        }
        let installing = *progress
            .began_installing
            .get_or_insert_with(|| Facts::of(cluster).phase == Phase::Installing);
        for source in
            self.sources.iter().filter(|source| source.role.is_none_or(|role| role == cluster.role))
        {
            if installing || !source.pods.installing {
                self.read_source(cx, cluster, source, &mut progress).await;
            }
        }
    }

    async fn read_source(
        &self,
        cx: &FeedContext,
        cluster: &Cluster,
        source: &Source,
        progress: &mut Progress,
    ) {
        /// A kubelet is away for a while whenever its node reboots.
        const MOST_FAILURES: u32 = 120;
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
            let from = progress
                .read_until
                .get(&key)
                .copied()
                .or(progress.resumed.get(&source.name).copied())
                .or(Some(self.started + cluster.skew).filter(|_| !installing));
            let since = from.map(|time| time.format("%FT%TZ").to_string()).unwrap_or_default();
            let container = container.as_deref().unwrap_or(pod.text("spec.containers.0.name"));
            let query = [("container", container), ("timestamps", "true"), ("sinceTime", &since)];
            let failures = progress.failing.entry(source.name.clone()).or_default();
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
                progress.read_until.insert(key.clone(), time);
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
