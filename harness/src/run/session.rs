//! A journal that is being written, and judged as it grows.

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
};

use super::identity;
use crate::{
    analysis::{Digest, Report, Reported},
    journal::{Departed, Ending, Entry, Event, Header, World, Writer},
    model::{ClusterName, HumanDuration, ObjectRef, Role, Time, TimeScale},
    observe::{Api, ApiError, Recorder},
    report::{Console, Reports, remove_reports},
    signals::{Judged, OpenTimer},
};

/// How long to wait for a cluster's entries before carrying on without them.
pub const CATCH_UP_TIMEOUT: HumanDuration = HumanDuration::minutes(10);

/// Why a cluster cannot be confirmed to be the one that the run began on.
#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("cannot read `{cluster}`: {error}")]
    Unreadable { cluster: ClusterName, error: ApiError },
    #[error("{server} is not the cluster that `{cluster}` was; resume with that one's kubeconfig")]
    Another { cluster: ClusterName, server: String },
}

/// The findings that end a running step.
fn halts(found: &[Reported]) -> Vec<Reported> {
    found.iter().filter(|finding| finding.halts && finding.fails()).cloned().collect()
}

/// A journal, and what its entries so far add up to.
pub struct Record {
    pub header: Header,
    pub world: World,
    /// The time of the last entry.
    pub latest: Time,
    departed: Departed,
    digest: Digest,
    writer: Writer,
    halts: Vec<Reported>,
}

impl Record {
    pub fn new(header: Header, digest: Digest, writer: Writer) -> Self {
        Self {
            latest: header.started,
            header,
            world: World::default(),
            departed: Departed::default(),
            digest,
            writer,
            halts: Vec::new(),
        }
    }

    /// The report of the entries so far.
    pub fn report(&self) -> Report {
        self.digest.report()
    }

    /// Adds the next entry.
    pub fn take(&mut self, entry: Entry) {
        let replaced = self.world.apply(&entry.event);
        self.departed.note(&entry.event, replaced.as_deref());
        self.halts.extend(halts(self.digest.feed(entry)));
    }
}

/// The journal of a run or a watch, with the judge that reads it as it is written.
pub struct Session {
    pub header: Header,
    pub recorder: Recorder,
    pub console: Console,
    pub folder: PathBuf,
    pub judged: watch::Receiver<Judged>,
    report: oneshot::Receiver<Report>,
    early: mpsc::Sender<Ending>,
    _ticker: JoinSet<()>,
}

impl Session {
    /// Starts a new journal.
    pub fn open(header: Header, folder: &Path, console: Console) -> Result<Self> {
        let digest = Digest::new(header.clone())?;
        let writer = std::fs::create_dir_all(folder).and_then(|()| Writer::create(folder, &header));
        let writer = writer.with_context(|| {
            format!("cannot start a journal in {}; choose another --artifacts", folder.display())
        })?;
        Self::start(Record::new(header, digest, writer), folder, console, Vec::new())
    }

    /// Carries on a journal. The time away counts as time in which the clusters could not be seen,
    /// and the observers recover what they can of it.
    pub fn resume(mut record: Record, folder: &Path, console: Console) -> Result<Self> {
        record
            .writer
            .repair_tail()
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let away = record.world.clusters().filter(|one| !one.left).map(|one| Event::Blind {
            cluster: one.name.clone(),
            why: "uplevel was not running".into(),
            since: Some(record.latest),
        });
        let opening = [Event::Resumed {}].into_iter().chain(away).collect();
        Self::start(record, folder, console, opening)
    }

    fn start(record: Record, folder: &Path, console: Console, opening: Vec<Event>) -> Result<Self> {
        let Record { header, world, latest, departed, mut digest, writer, halts: earlier } = record;
        remove_reports(folder);
        let (entries, received) = mpsc::channel();
        let recorder = Recorder::new(writer, world, departed, latest, entries);
        opening.into_iter().for_each(|event| recorder.append(event));
        let (progress, judged) = watch::channel(Judged { halts: earlier, ..Judged::default() });
        let (done, report) = oneshot::channel();
        let printer = console.clone();
        let (early, wanted_early) = mpsc::channel();
        let folder = folder.to_owned();
        let destination = folder.clone();
        let want_freshness = recorder.freshness_asker();
        console.expect(header.steps.iter().map(|step| step.name.clone()).collect());
        // A thread of its own, so that a slow rule cannot delay a watch or a wait.
        let judge = move || {
            for entry in received {
                let ticked = matches!(
                    entry.event,
                    Event::Tick {} | Event::Mark { .. } | Event::Fresh { .. }
                );
                printer.entry(&entry);
                let found = digest.feed(entry);
                found.iter().for_each(|finding| printer.finding(finding));
                let halts = halts(found);
                if let Ok(ending) = wanted_early.try_recv() {
                    // The last reports say so, if they cannot be written either.
                    digest.report_as_if(ending).write(&destination).ok();
                }
                digest.awaited().into_iter().for_each(&want_freshness);
                if ticked || !halts.is_empty() {
                    progress.send_modify(|judged| {
                        judged.until = digest.judged_until();
                        judged.halts.extend(halts);
                        judged.timers = digest
                            .judge()
                            .timers()
                            .map(|(rule, at, span)| OpenTimer {
                                rule: rule.clone(),
                                object: at.clone(),
                                opened: span.start,
                                deadline: span.end,
                            })
                            .collect();
                    });
                }
            }
            done.send(digest.report()).ok();
        };
        std::thread::Builder::new()
            .name("judge".into())
            .stack_size(crate::rules::STACK_SIZE)
            .spawn(judge)?;
        // Ticks let timers fire on a silent cluster, and a replay agree on when they did.
        let period =
            Duration::from_millis(if header.time_scale == TimeScale::REAL { 2000 } else { 250 });
        let mut ticker = JoinSet::new();
        let ticked = recorder.clone();
        ticker.spawn(async move {
            loop {
                tokio::time::sleep(period).await;
                ticked.append(Event::Tick {});
            }
        });
        Ok(Self { header, recorder, console, folder, judged, report, early, _ticker: ticker })
    }

    /// Whether `resume` can take this run up again, as it can on a cluster that exists.
    pub fn resumable(&self) -> bool {
        self.header.invocation.is_some()
    }

    /// Journals a cluster, unless it is there from before the run was resumed.
    pub fn introduce(&self, cluster: &ClusterName, hosted_by: Option<&ObjectRef>) {
        if self.recorder.world().cluster(cluster).is_none() {
            let role = if hosted_by.is_some() { Role::Hosted } else { Role::Hub };
            let cluster = cluster.clone();
            let hosted_by = hosted_by.cloned();
            self.recorder.append(Event::Cluster { cluster, role, hosted_by });
        }
    }

    /// Journals which cluster this is, and fails if the run began on another.
    pub async fn identify(
        &self,
        cluster: &ClusterName,
        api: &Api,
    ) -> Result<Option<String>, IdentityError> {
        if !self.resumable() {
            return Ok(None);
        }
        let cluster = cluster.clone();
        let found = match identity(api).await {
            Ok(found) => found,
            Err(error) => return Err(IdentityError::Unreadable { cluster, error }),
        };
        match (self.recorder.world().cluster(&cluster).and_then(|known| known.id.clone()), &found) {
            (None, Some(id)) => self.recorder.append(Event::Identity { cluster, id: id.clone() }),
            (known, _) if known == found => {}
            _ => return Err(IdentityError::Another { cluster, server: api.server() }),
        }
        Ok(found)
    }

    /// Writes the reports as they stand, since a CI system may not wait for a tidy end.
    pub fn report_early(&self, ending: Ending) {
        self.early.send(ending).ok();
        self.recorder.append(Event::Tick {});
    }

    /// Ends the journal, and returns the verdict on it. Once `impatient` resolves, a judge that is far
    /// behind gets only a moment more.
    pub async fn close(
        self,
        ending: Ending,
        impatient: impl Future<Output = ()>,
    ) -> Result<Report> {
        /// How long that moment is.
        const GRACE: Duration = Duration::from_secs(5);
        self.console.clear_status();
        self.recorder.append(Event::End { ending });
        let report = tokio::select! {
            report = self.report => report,
            () = async { impatient.await; tokio::time::sleep(GRACE).await } => {
                bail!("stopped before the rules had caught up; `uplevel check {}` judges the journal", self.folder.display())
            }
        };
        let report =
            report.context("the judge failed, which is a bug in uplevel; the journal is whole")?;
        Ok(Report { journal_lost: self.recorder.lost().is_some(), ..report })
    }
}
